"""Encodes an instance of a rule as a Refinement of its search by its replacement."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from nirverify.rules.context import (
    SearchFacts,
    as_the_backend_computes,
    depends_on_order,
    left_to_the_hardware,
    of_modes,
    with_alternatives,
)
from nirverify.rules.instances import Instance
from nirverify.rules.marks import FINE_MARKS, Grants, grants, known_floats, unpreserved
from nirverify.rules.premises import Premises, constant_names
from nirverify.rules.shapes import shape_of
from nirverify.rules.sizes import resolve
from nirverify.rules.text import node_label, source_text
from nirverify.rules.tree import Constant, Expression, Node, Variable, nodes
from nirverify.semantics import mediump
from nirverify.semantics.choices import ClaimMachine, FreshVariables, OpenMachine, RealMachine, unasked_modes
from nirverify.semantics.conditions import expression_conditions, producer_premise
from nirverify.semantics.dialect import Feature
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.machine import FLUSHES, FLUSHES_UNASKED, FloatMode, Machine
from nirverify.semantics.opcode import Component, Opcode, Type, apply, grant
from nirverify.semantics.opcodes.faults import FALSE_PROPERTIES
from nirverify.semantics.poison import inherited_poison
from nirverify.semantics.refinement import Refinement, SymbolicValue, all_bits, values_of
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic
from nirverify.terms import softfloat as soft

StandIn = Callable[[SymbolicValue], SymbolicValue]
"""Finds, in the encoded replacement, the value that takes the place of a part of the search."""


@dataclass(frozen=True)
class Encoding:
    """Which claim to make. By default: bit for bit in every float mode, with a replacement that has all controls."""

    granted: Grants | None = None  # None: the marks that count
    mode: FloatMode | None = None
    missing: Mapping[str, Term] = field(default_factory=dict)  # by nsz, nnan, ninf: no matched instruction forbids it
    stand_ins: Mapping[Expression, StandIn] = field(default_factory=dict)
    unflushed: int = 0  # a float size at which the matcher refuses a shader that asks to flush
    over_reals: bool = False
    specials: bool = False  # over the reals, zeros have signs
    rounded: Collection[Expression] = ()  # over the reals, these keep their rounding


EXACT = Encoding()


class EncodedSearch(NamedTuple):
    root: SymbolicValue
    inputs: Mapping[str, tuple[Term, ...]]
    premises: Mapping[str, Term]  # by the text of the condition or literal that gives each
    unmodelled: tuple[str, ...]

    @property
    def premise(self) -> Term:
        return logic.all_of(self.premises.values())


def encode(instance: Instance, how: Encoding = EXACT) -> Refinement:
    """Each value's `origin` is its node."""
    return _Encoder(instance, how).refinement()


def encode_search(instance: Instance, how: Encoding = EXACT) -> EncodedSearch:
    """For where the replacement does not matter, or cannot be built."""
    return _Encoder(instance, how).search()


class _Encoder:
    def __init__(self, instance: Instance, how: Encoding) -> None:
        rule, sizes = self._rule, self._sizes = instance.rule, instance.sizes
        self._how, self._shape = how, shape_of(rule, instance.width)
        self._grants = grants(rule, sizes) if how.granted is None else how.granted
        self._floats = known_floats(rule, sizes)
        self._fresh, self._premises = FreshVariables(), Premises(rule)
        self._undefined_inputs: list[Term] = []
        self._full_precision: dict[Node, list[Term]] = {}  # of *mp opcodes
        self._lacking: dict[Node, dict[str, Term]] = {}  # the controls that each node of the search may lack
        self._target: SymbolicValue | None = None
        # Named by position, so that rules which differ only in names share their queries.
        self._inputs = {
            node.name: tuple(
                self._fresh.get("input", core.bits(sizes[node.size_class]), (node.name, lane))
                for lane in range(self._shape.variables[node.name])
            )
            for node in nodes(rule.search)
            if isinstance(node, Variable)
        }
        self._guards = self._premises.of_guards(self._inputs, self._shape.root)
        self._guards |= {f"the float modes of {fact.name!r}": of_modes(fact) for fact in rule.facts}
        if how.unflushed:
            self._guards["~"] = ~FLUSHES[how.unflushed] | FLUSHES_UNASKED[how.unflushed]
        unasked = unasked_modes(rule.dialect, how.mode, logic.all_of(self._guards.values()))
        unasked = left_to_the_hardware(unasked, rule.facts)
        self._searching, self._replacing = (
            RealMachine(rule.dialect, self._fresh, is_source, how.specials)
            if how.over_reals
            else ClaimMachine(rule.dialect, how.mode, self._fresh, is_source, unasked)
            for is_source in (True, False)
        )
        self._replacing.keeps_literal_zeros = any(fact.keeps_literal_zeros for fact in rule.facts)

    def search(self) -> EncodedSearch:
        root = self._value(self._rule.search, self._searching, Type("uint"), {})
        for source, fact in self._guards.items():
            if self._how.over_reals:  # C rounds whatever the marks, and the modes stay open
                fact = fp.with_roundings_kept(fact)
            self._premises.add(source, core.substitute(fact, self._how.mode.as_terms()) if self._how.mode else fact)
        if self._rule.facts:
            known = SearchFacts(self._rule, self._sizes, root, self._searching.choices, self._replacing)
            for each in self._rule.facts:
                self._premises.add(f"the fact {each.name!r}", known.premise(each, self._how.missing, self._lacking))
        return EncodedSearch(root, self._inputs, self._premises.facts, tuple(self._premises.unmodelled))

    def _replacement(self) -> SymbolicValue:
        self._target = self._target or self._value(self._rule.replace, self._replacing, Type("uint"), {})
        return self._target

    def refinement(self) -> Refinement:
        search = self.search()
        target, hardware = self._replacement(), self._replacing
        known = expression_conditions(self._rule.dialect)
        observe = next(filter(None, [known[x].observed for x in self._rule.search.conditions if x in known]), None)
        observed = partial(observe, hardware) if observe else all_bits
        if search.root.is_float and any("negative-zero" in fact.no_values for fact in self._rule.facts):
            observed = partial(_without_zero_signs, observed)
        return Refinement(
            search.premise,
            search.root,
            target,
            self._searching.choices | {x: x for x in core.variables(*self._undefined_inputs)},
            self._replacing.choices,
            self._inputs,
            observed,
            tuple(dict.fromkeys(self._premises.unmodelled)),
        )

    def _value(self, node: Node, machine: Machine, kind: Type, untested: Mapping[str, Term]) -> SymbolicValue:
        if isinstance(node, Expression):
            value = self._expression(node, machine, kind)
        elif isinstance(node, Variable):
            lanes, is_float = self._variable(node, machine, kind, untested), node in self._floats
            value = SymbolicValue(node_label(node), lanes, kind.base, is_float=is_float, input=node.name, origin=node)
        else:
            lanes = self._constant(node, machine)
            value = SymbolicValue(node_label(node), lanes, kind.base, literal=node.value, origin=node)
        if kind.base == "bool" and value.type != "bool" and value.lanes[0].width > 1:
            # A shader's booleans are 0 or all ones, so a replacement that makes one of anything else is undefined.
            canonical = logic.all_of(producer_premise("bool", x) for x in value.lanes)
            if machine is self._searching:
                self._premises.add(f"{source_text(node)} is a boolean", canonical)
            elif canonical is not logic.TRUE:
                lanes = tuple(machine.undefined("boolean", ~canonical, x, (x,)) for x in value.lanes)
                value = replace(value, lanes=lanes, undefined=value.undefined | ~canonical)
        if isinstance(node, Expression) and node in self._how.stand_ins:
            value = self._stood_in(value, self._how.stand_ins[node](self._replacement()))
        return value

    def _stood_in(self, part: SymbolicValue, other: SymbolicValue) -> SymbolicValue:
        lanes = other.lanes
        if self._how.missing:  # where the part is undefined for want of a control, so is what takes its place
            undefined = part.undefined | logic.any_of(value.undefined for value in values_of(other))
            lanes = tuple(self._searching.undefined("stand-in", undefined, x, (x,)) for x in lanes)
        poison = [part.poison_in(lane) | other.poison_in(lane) for lane in range(len(lanes))]
        return replace(part, lanes=lanes, poison=_unless_none(poison))

    def _constant(self, node: Constant, machine: Machine) -> tuple[Term, ...]:
        width, lanes = self._sizes[node.size_class], self._shape.lanes[node]
        bits = bv.const(literal_bits(node.value, width), width)
        if not isinstance(node.value, float):
            return (bits,) * len(lanes)
        sort = FLOATS[width]
        if machine is self._searching:
            matches = soft.decode(sort, bits.value) == node.value
            self._premises.add(f"no {width}-bit constant equals {node.value!r}", logic.truth(matches))
            if node.value == 0 and not self._rule.dialect.has(Feature.SIGNED_ZERO_LITERALS):
                return tuple(fp.to_bits(fp.signed_zero(self._fresh.get("zero", BOOL, object()), sort)) for _ in lanes)
        return (fp.to_bits(fp.literal(node.value, fp.from_bits(bits)), bits) if machine.over_reals else bits,) * len(
            lanes
        )

    def _variable(self, node: Variable, machine: Machine, kind: Type, untested: Mapping[str, Term]) -> tuple[Term, ...]:
        lanes = tuple(self._inputs[node.name][lane] for lane in self._shape.lanes[node])
        if machine is self._searching:
            self._premises.of_variable(node, lanes, kind, self._replacing, untested if kind.base == "float" else {})
            condition = self._premises.condition_of(node)
            self._undefined_inputs += lanes if condition and condition.undefined else []
        return lanes

    def _freedoms(self, node: Expression, opcode: Opcode, machine: Machine) -> dict[str, Term]:
        """By nsz, nnan and ninf: where the instruction lacks the control that would forbid it."""
        missing = self._how.missing
        if machine is self._replacing:
            return {mark: missing[mark] for mark in missing if mark in unpreserved(self._rule, self._sizes, node)}
        freedoms = {mark: missing[mark] for mark in missing if mark in opcode.controls}
        if self._rule.dialect.has(Feature.RANGES_FOLLOW_CONTROLS) and not machine.over_reals:
            # One instruction can lack a control that the others have. That matters where it weakens a condition.
            conditions = filter(None, map(self._premises.condition_of, node.sources))
            for mark in sorted({mark for condition in conditions for mark in condition.excludes} & opcode.controls):
                freedoms[mark] = freedoms.get(mark, logic.FALSE) | self._fresh.get(f"{mark} alone", BOOL, node)
        self._lacking[node] = freedoms
        return freedoms | dict.fromkeys(self._grants.get(node, ()), logic.TRUE)

    def _untested(self, opcode: Opcode, freedoms: Mapping[str, Term]) -> dict[str, Term]:
        """Where the range conditions on an instruction's sources let a NaN or an infinity through."""
        if not self._rule.dialect.has(Feature.RANGES_FOLLOW_CONTROLS):
            return {}
        never_preserved = {mark: logic.TRUE for mark in FINE_MARKS if mark not in opcode.controls}
        # Over the reals, a result that is undefined lies outside the domain, so those inputs need not be let in.
        return never_preserved if self._how.over_reals else {**freedoms, **never_preserved}

    def _expression(self, node: Expression, machine: Machine, read_as: Type) -> SymbolicValue:
        opcode, size = resolve(node, self._sizes, self._rule.dialect)
        freedoms = self._freedoms(node, opcode, machine)
        untested = self._untested(opcode, freedoms)
        sources = tuple(
            self._value(source, machine, kind, untested)
            for source, kind in zip(node.sources, opcode.inputs, strict=True)
        )
        result, rounds = self._result(node, opcode, size, sources, machine, freedoms), False
        if machine is self._searching:
            self._premises.of_expression(node, opcode, sources)
            is_doubted = opcode.from_tree or (opcode.name, "2src_commutative") in FALSE_PROPERTIES
            if opcode.commutative and (is_doubted or (self._rule.facts and depends_on_order(self._rule, opcode))):
                # The matcher believes the declaration, and tries both orders.
                swapped = self._result(node, opcode, size, (sources[1], sources[0], *sources[2:]), machine, freedoms)
                swaps = self._fresh.get("commuted", BOOL, node)
                result = [x.where(swaps, otherwise) for x, otherwise in zip(swapped, result, strict=True)]
        if opcode.full_precision:
            expected = self._expected_unrounded(node) if machine is self._replacing else None
            result, wide = mediump.relaxed(machine, opcode, size, sources[0], result, expected)
            self._full_precision[node] = [wide[lane] for lane in self._shape.lanes[node] if lane < len(wide)]
        if self._how.over_reals and opcode.output.base == "float":
            rounding = [_rounds(x.bits, sources) for x in result]
            rounds = any(rounding)
            if node in self._how.rounded:
                result = [_rounded(x) if does else x for x, does in zip(result, rounding, strict=True)]
        result = [
            x._replace(poison=x.poison | inherited_poison(opcode, machine, sources, i)) for i, x in enumerate(result)
        ]
        read = [
            result[lane]
            if lane < len(result)
            else Component(self._fresh.get("missing component", result[0].bits.sort, object()))
            for lane in self._shape.lanes[node]
        ]
        return SymbolicValue(
            node.opcode,
            tuple(x.bits for x in read),
            read_as.base,
            None if opcode.moves else opcode.output.base,
            sources,
            logic.any_of(x.undefined for x in read),
            _unless_none([x.poison for x in read]),
            is_float=node in self._floats,
            rounds=rounds,
            origin=node,
        )

    def _is_folded(self, node: Expression) -> bool:
        """Whether Mesa computes it at once, so that no backend ever does."""
        return constant_names(self._rule) >= _names(node)

    def _may_be_folded(self, node: Expression) -> bool:
        """Whether its plain variables can all be constants, in a search that has no operation left to fold."""
        constants, search = constant_names(self._rule), nodes(self._rule.search)
        plain = _names(node) - constants
        if any(isinstance(x, Variable) and x.name in plain and x.condition == "is_not_const" for x in search):
            return False
        operations = (_names(x) - constants for x in nodes(self._rule.search) if isinstance(x, Expression))
        return not any(names and names <= plain for names in operations)

    def _expected_unrounded(self, node: Expression) -> dict[int, Term] | None:
        """For a `*mp` node of the replacement, by lane, what the search lets a user see. None: any precision."""
        rule = self._rule

        def at_full_precision(node: Node) -> set[str]:
            if not isinstance(node, Expression):
                return {node.name} if isinstance(node, Variable) else set()
            is_relaxed = resolve(node, self._sizes, rule.dialect)[0].full_precision
            return set() if is_relaxed else set().union(*map(at_full_precision, node.sources))

        if node is rule.replace and rule.search in self._full_precision:
            return dict(zip(self._shape.lanes[node], self._full_precision[rule.search], strict=False))
        read = _names(node)
        return None if read and read.isdisjoint(at_full_precision(rule.search)) else {}

    def _result(
        self,
        node: Expression,
        opcode: Opcode,
        size: int,
        sources: tuple[SymbolicValue, ...],
        machine: Machine,
        freedoms: Mapping[str, Term],
    ) -> list[Component]:
        operands, count = [source.lanes for source in sources], self._shape.computed[node]
        if opcode.meaning is None:
            self._premises.unmodelled.append(f"the opcode {opcode.name}")
            sort, key = core.bits(self._sizes[node.size_class]), (opcode.name, *operands)
            return [Component(self._fresh.get(opcode.name, sort, (key, lane))) for lane in range(count)]
        if machine is self._replacing and self._rule.facts and not self._is_folded(node):
            width = self._sizes[node.size_class]
            if meant := as_the_backend_computes(self._rule, opcode, width, operands, machine, freedoms):
                if not self._may_be_folded(node):
                    return meant
                assert isinstance(machine, OpenMachine)  # this choice stays open over the reals too
                is_folded = OpenMachine.choose(machine, f"{opcode.name} folded", BOOL, sum(operands, ()))
                folded = apply(opcode, machine, size, operands, count, freedoms)
                return [x.where(is_folded, otherwise) for x, otherwise in zip(folded, meant, strict=True)]
        result = apply(opcode, machine, size, operands, count, freedoms)
        if machine is self._searching and self._rule.facts:
            result = with_alternatives(self._rule, opcode, operands, result, machine, freedoms)
        if freedoms and opcode.selects and result[0].bits.width in FLOATS:
            result = [grant(machine, opcode.name, component.bits, freedoms) for component in result]
        unrounded = [self._full_precision.get(source.origin) for source in sources]
        return mediump.seen_unrounded(machine, opcode, sources, unrounded, result, freedoms)


def _names(node: Node) -> set[str]:
    return {x.name for x in nodes(node) if isinstance(x, Variable)}


def _without_zero_signs(observed: Callable[[Term], Term], bits: Term) -> Term:
    seen = fp.from_bits(bits) if observed(bits) is bits else observed(bits)
    return fp.unsigned_zero(seen) if seen.sort.kind == "fp" else seen


def _unless_none(poison: list[Term]) -> tuple[Term, ...]:
    return tuple(poison) if any(x is not logic.FALSE for x in poison) else ()


def _rounds(bits: Term, sources: tuple[SymbolicValue, ...]) -> bool:
    given = set(core.walk(*[x for source in sources for x in source.lanes]))
    return any(term.op in fp.ROUNDING_OPERATORS and term not in given for term in core.walk(fp.from_bits(bits)))


def _rounded(component: Component) -> Component:
    return component._replace(bits=fp.to_bits(fp.with_rounding_kept(fp.from_bits(component.bits))))
