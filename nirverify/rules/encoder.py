"""Encodes a rule, at one assignment of bit sizes, as a Refinement of its search by its replacement."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from nirverify.rules.marks import Grants, exact_leaves, grants
from nirverify.rules.shapes import widest_shape
from nirverify.rules.signatures import when_types
from nirverify.rules.sizes import resolve
from nirverify.rules.text import node_label, source_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Sizes, Variable, nodes
from nirverify.semantics import mediump
from nirverify.semantics.choices import FreshVariables, OpenMachine, RealMachine
from nirverify.semantics.condition import Operand
from nirverify.semantics.conditions import expression_conditions, producer_premise, variable_conditions
from nirverify.semantics.dialect import Feature
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode, Machine
from nirverify.semantics.opcode import Component, Opcode, Type, apply, grant
from nirverify.semantics.refinement import Refinement, SymbolicValue, all_bits, values_of
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic
from nirverify.terms import softfloat as soft

_ROUNDS = frozenset(("fp.add", "fp.mul", "fp.fma", "fp.div", "fp.convert", "fp.from_integer", "fp.hardware"))


class Unrounded(NamedTuple):
    """How to encode a rule for the reading over the reals."""

    specials: bool = False  # zeros have signs, and inputs may be infinite or NaN
    freed: Collection[Expression] = ()  # subtrees of the search whose own special values do not count even so
    rounded: Collection[Expression] = ()  # nodes that keep their rounding


class EncodedSearch(NamedTuple):
    root: SymbolicValue
    inputs: Mapping[str, tuple[Term, ...]]
    premises: Mapping[str, Term]  # what a match guarantees, by the text of the condition or literal that gives it
    unmodelled: tuple[str, ...]

    @property
    def premise(self) -> Term:
        return logic.all_of(self.premises.values())


def encode(
    rule: Rule,
    sizes: Sizes,
    granted: Grants | None = None,
    mode: FloatMode | None = None,
    unrounded: Unrounded | None = None,
) -> Refinement:
    """By default with the marks that count, in all float modes. Each value's `origin` is its node."""
    return _Encoder(rule, sizes, granted, mode, unrounded).refinement()


def encode_search(rule: Rule, sizes: Sizes, granted: Grants | None = None) -> EncodedSearch:
    """For where the replacement does not matter, or cannot be built."""
    return _Encoder(rule, sizes, granted, None, None).search()


class _Encoder:
    def __init__(
        self, rule: Rule, sizes: Sizes, granted: Grants | None, mode: FloatMode | None, unrounded: Unrounded | None
    ) -> None:
        self._rule, self._sizes, self._unrounded = rule, sizes, unrounded
        self._grants = grants(rule, sizes) if granted is None else granted
        self._shape = widest_shape(rule)
        self._fresh = FreshVariables()
        self._inputs: dict[str, tuple[Term, ...]] = {}
        self._premises: dict[str, Term] = {}
        self._unmodelled: list[str] = []
        self._undefined_inputs: list[Term] = []
        self._full_precision: dict[Node, list[Term]] = {}  # of the search's *mp opcodes
        tested = [node for node in nodes(rule.search) if isinstance(node, Variable)]
        if not rule.dialect.has(Feature.EVERY_OCCURRENCE):
            tested = list({node.name: node for node in reversed(tested)}.values())
        self._constants = {node.name for node in tested if node.constant}
        mode = mode if rule.dialect.has(Feature.FLOAT_MODES) else DEFAULT_MODE
        self._searching, self._replacing = (
            RealMachine(rule.dialect, self._fresh, is_source, unrounded.specials)
            if unrounded
            else OpenMachine(rule.dialect, mode, self._fresh)
            for is_source in (True, False)
        )

    def search(self) -> EncodedSearch:
        root = self._value(self._rule.search, self._searching, Type("uint"))
        self._assume_guards()
        return EncodedSearch(root, self._inputs, self._premises, tuple(self._unmodelled))

    def refinement(self) -> Refinement:
        search = self.search()
        choices = self._searching.choices | {x: x for x in core.variables(*self._undefined_inputs)}
        target = self._value(self._rule.replace, self._replacing, Type("uint"))
        known, machine = expression_conditions(self._rule.dialect), self._searching
        observe = next(filter(None, [known[x].observed for x in self._rule.search.conditions if x in known]), None)
        return Refinement(
            search.premise,
            search.root,
            target,
            choices,
            self._replacing.choices,
            self._inputs,
            (lambda bits: observe(machine, bits)) if observe else all_bits,
            tuple(dict.fromkeys(self._unmodelled)),
        )

    def _assume(self, source: str, fact: Term) -> None:
        if fact is not logic.TRUE:
            self._premises[source] = self._premises.get(source, logic.TRUE) & fact

    def _assume_guards(self) -> None:
        rule = self._rule
        if rule.when is not None:
            from nirverify.semantics.guards import when_premise

            matched = {
                name: (lanes[0], name in self._constants, when_types(rule).get(name, "uint"))
                for name, lanes in self._inputs.items()
            }
            premise, unread = when_premise(rule.when, rule.dialect, matched)
            self._assume(f"when({rule.when!r})", self._in_our_mode(premise))
            self._unmodelled += [f"part of when({rule.when!r})"] * bool(unread)
        if rule.condition is not None:
            from nirverify.semantics.guards import read_guard

            modes = read_guard(rule.condition, rule.dialect).modes
            self._assume(repr(rule.condition), logic.TRUE if self._unrounded else self._in_our_mode(modes))

    def _in_our_mode(self, formula: Term) -> Term:
        mode = self._searching.mode
        return formula if mode is None else core.substitute(formula, mode.as_terms())

    def _value(self, node: Node, machine: Machine, kind: Type) -> SymbolicValue:
        if isinstance(node, Expression):
            value = self._expression(node, machine, kind)
        elif isinstance(node, Variable):
            lanes = self._variable(node, machine, kind)
            value = SymbolicValue(node_label(node), lanes, kind.base, input=node.name, origin=node)
        else:
            lanes = tuple(self._constant(node, machine) for _ in self._shape.lanes[node])
            value = SymbolicValue(node_label(node), lanes, kind.base, literal=node.value, origin=node)
        if kind.base == "bool" and value.type != "bool" and value.lanes[0].width > 1:
            # A shader's booleans are 0 or all ones, so a replacement that makes one of anything else is undefined.
            canonical = logic.all_of(producer_premise("bool", x) for x in value.lanes)
            if machine is self._searching:
                self._assume(f"{source_text(node)} is a boolean", canonical)
            elif canonical is not logic.TRUE:
                lanes = tuple(machine.undefined("boolean", ~canonical, x, (x,)) for x in value.lanes)
                value = replace(value, lanes=lanes, undefined=value.undefined | ~canonical)
        return value

    def _constant(self, node: Constant, machine: Machine) -> Term:
        width = self._sizes[node.size_class]
        if not isinstance(node.value, float):
            return bv.const(-1 if node.value is True else node.value, width)
        sort = FLOATS[width]
        value = (fp.literal if machine.over_reals else fp.const)(node.value, sort)
        if machine is self._searching:
            matches = soft.decode(sort, soft.encode(sort, node.value)) == node.value
            self._assume(f"no {width}-bit constant equals {node.value!r}", logic.truth(matches))
            if node.value == 0 and not self._rule.dialect.has(Feature.SIGNED_ZERO_LITERALS):
                value = fp.signed_zero(self._fresh.get("zero", BOOL, object()), sort)
        return fp.to_bits(value)

    def _variable(self, node: Variable, machine: Machine, kind: Type) -> tuple[Term, ...]:
        first = node.name not in self._inputs
        if first:
            # Named by position, so that rules which differ only in names share their queries.
            sort, count = core.bits(self._sizes[node.size_class]), self._shape.variables[node.name]
            self._inputs[node.name] = tuple(self._fresh.get("input", sort, (node.name, i)) for i in range(count))
        lanes = tuple(self._inputs[node.name][lane] for lane in self._shape.lanes[node])
        if machine is self._searching and (first or self._rule.dialect.has(Feature.EVERY_OCCURRENCE)):
            self._assume_of_variable(node, lanes, kind)
        return lanes

    def _assume_of_variable(self, node: Variable, lanes: tuple[Term, ...], kind: Type) -> None:
        if node.producer_type:
            self._assume(source_text(node), logic.all_of(producer_premise(node.producer_type, x) for x in lanes))
        if node.condition is None:
            return
        condition = variable_conditions(self._rule.dialect).get(node.condition)
        if condition is None:
            self._unmodelled.append(f"the condition {node.condition}")
            return
        constant = node.name in self._constants or condition.constants_only
        if constant and condition.never_constant:
            self._assume(f"{source_text(node)} must be a constant and must not", logic.FALSE)
        if condition.premise:
            operand = Operand(lanes, kind.base, constant, whole=kind.components > 0)
            self._assume(source_text(node), condition.premise(self._searching, operand))
        self._undefined_inputs += lanes if condition.undefined else []

    def _expression(self, node: Expression, machine: Machine, read_as: Type) -> SymbolicValue:
        opcode, size = resolve(node, self._sizes, self._rule.dialect)
        sources = tuple(self._value(x, machine, kind) for x, kind in zip(node.sources, opcode.inputs, strict=True))
        result, rounds = self._result(node, opcode, size, sources, machine), False
        if machine is self._searching:
            self._assume_of_expression(node, opcode, sources)
            if opcode.full_precision:
                result, wide = mediump.relaxed(machine, opcode, size, sources[0], result)
                self._full_precision[node] = [wide[lane] for lane in self._shape.lanes[node]]
        if self._unrounded and opcode.output.base == "float":
            rounding = [_rounds(x.bits, sources) for x in result]
            rounds = any(rounding)
            if node in self._unrounded.rounded:
                result = [_rounded(x) if does else x for x, does in zip(result, rounding, strict=True)]
        if self._unrounded and node in self._unrounded.freed:
            result = [self._freed(node, sources, not opcode.moves and opcode.output.base == "float", x) for x in result]
        read = [
            result[lane]
            if lane < len(result)
            else Component(self._fresh.get("missing component", result[0].bits.sort, object()), logic.FALSE)
            for lane in self._shape.lanes[node]
        ]
        return SymbolicValue(
            node.opcode,
            tuple(x.bits for x in read),
            read_as.base,
            None if opcode.moves else opcode.output.base,
            sources,
            logic.any_of(x.undefined for x in read),
            rounds=rounds,
            origin=node,
        )

    def _result(
        self, node: Expression, opcode: Opcode, size: int, sources: tuple[SymbolicValue, ...], machine: Machine
    ) -> list[Component]:
        operands, count = [source.lanes for source in sources], self._shape.computed[node]
        if opcode.meaning is None:
            self._unmodelled.append(f"the opcode {opcode.name}")
            sort, key = core.bits(self._sizes[node.size_class]), (opcode.name, *operands)
            return [Component(self._fresh.get(opcode.name, sort, (key, lane)), logic.FALSE) for lane in range(count)]
        marks = self._grants.get(node, frozenset())
        result = apply(opcode, machine, size, operands, count, marks)
        if marks and opcode.selects:
            result = [grant(machine, opcode.name, component.bits, marks) for component in result]
        unrounded = [self._full_precision.get(source) for source in node.sources]
        return mediump.seen_unrounded(machine, opcode, sources, unrounded, result, marks)

    def _freed(
        self, node: Expression, sources: tuple[SymbolicValue, ...], is_float: bool, result: Component
    ) -> Component:
        """The result of a marked subtree among exact operations: of finite numbers only, and its zero has any sign."""
        bits = result.bits
        exact = exact_leaves(self._rule, self._sizes, node)
        values = [x for x in values_of(*sources) if not any(leaf in exact for leaf in nodes(x.origin))]
        floats = [x for value in values if value.read_as == "float" for x in value.lanes]
        if is_float:
            floats += [] if exact else [bits]
            bits = grant(self._searching, "inexact", bits, frozenset(["nsz"])).bits
        special = logic.any_of(~fp.is_finite(fp.from_bits(x)) for x in floats)
        return result._replace(bits=self._searching.undefined("inexact", special, bits, ()))

    def _assume_of_expression(self, node: Expression, opcode: Opcode, sources: tuple[SymbolicValue, ...]) -> None:
        for name in node.conditions:
            condition = expression_conditions(self._rule.dialect).get(name)
            if condition is None:
                self._unmodelled.append(f"the condition {name}")
            elif condition.premise:
                for lane in zip(*[source.lanes for source in sources], strict=False):
                    self._assume(f"{node.opcode}({name})", condition.premise(opcode.name, lane))


def _rounds(bits: Term, sources: tuple[SymbolicValue, ...]) -> bool:
    given = set(core.walk(*[x for source in sources for x in source.lanes]))
    return any(term.op in _ROUNDS and term not in given for term in core.walk(fp.from_bits(bits)))


def _rounded(component: Component) -> Component:
    x = fp.from_bits(component.bits)
    return component._replace(bits=fp.to_bits(fp.quantize(fp.RNE, x, x.sort)))
