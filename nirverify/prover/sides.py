"""Both sides of a rule as terms, at one assignment of bit sizes, with what a match guarantees."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from nirverify.prover import mediump
from nirverify.prover.built import Built, subtrees
from nirverify.prover.machines import Chooser, Names, OverReals
from nirverify.rules.marks import Grants, exact_leaves, selects
from nirverify.rules.shapes import widest_shape
from nirverify.rules.signatures import when_types
from nirverify.rules.sizes import resolve
from nirverify.rules.text import source_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Sizes, Variable, nodes
from nirverify.semantics.condition import Operand
from nirverify.semantics.conditions import expression_conditions, producer_premise, variable_conditions
from nirverify.semantics.dialect import Feature
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode, Machine
from nirverify.semantics.opcode import Component, Opcode, Type, apply, grant
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic
from nirverify.terms import softfloat as soft

_ROUNDS = frozenset(("fp.add", "fp.mul", "fp.fma", "fp.div", "fp.convert", "fp.from_integer", "fp.hardware"))


class Unrounded(NamedTuple):
    """How to build the sides for the reading over the reals."""

    specials: bool = False  # zeros have signs, and inputs may be infinite or NaN
    freed: Collection[Expression] = ()  # subtrees of the search whose own special values do not count even so
    rounded: Collection[Expression] = ()  # nodes that keep their rounding


class Sides:
    """In all float modes, unless one is given. Without `both`, only the search is built."""

    def __init__(
        self,
        rule: Rule,
        sizes: Sizes,
        grants: Grants,
        mode: FloatMode | None = None,
        unrounded: Unrounded | None = None,
        both: bool = True,
    ) -> None:
        self.rule, self.sizes, self.grants, self._unrounded = rule, sizes, grants, unrounded
        self._shape = widest_shape(rule)
        self._names = Names()
        self.inputs: dict[str, list[Term]] = {}
        self.guarantees: dict[str, Term] = {}  # by the text of the condition or literal that gives each
        self.unmodelled: list[str] = []
        self.rounding_nodes: list[Expression] = []
        self._undefined_inputs: list[Term] = []
        tested = [node for node in nodes(rule.search) if isinstance(node, Variable)]
        if not rule.dialect.has(Feature.EVERY_OCCURRENCE):
            tested = list({node.name: node for node in reversed(tested)}.values())
        self._constants = {node.name for node in tested if node.constant}
        mode = mode if rule.dialect.has(Feature.FLOAT_MODES) else DEFAULT_MODE
        self.machine, other = (
            OverReals(rule.dialect, self._names, searching, unrounded.specials)
            if unrounded
            else Chooser(rule.dialect, mode, self._names)
            for searching in (True, False)
        )
        self.search = self._build(rule.search, self.machine, Type("uint"))
        self._assume_guards()
        self.premise = logic.all_of(self.guarantees.values())
        self.search_choices = self.machine.choices | {x: x for x in core.variables(*self._undefined_inputs)}
        if both:
            self.replace = self._build(rule.replace, other, Type("uint"))
            self.replace_choices = other.choices

    @property
    def computes_floats(self) -> bool:
        """Whether the search has to do with floats. No mark frees any other."""
        parts, root = subtrees(self.search), self.search.lanes[0]
        has_literal = any(isinstance(part.node, Constant) and isinstance(part.node.value, float) for part in parts)
        typed = any("float" in (part.type, part.read_as) for part in parts)
        return has_literal or typed or self.observed(root).sort.kind != "bv"

    def observed(self, bits: Term) -> Term:
        """All that the users of the root can see of a result."""
        known = expression_conditions(self.rule.dialect)
        observers = [known[name].observed for name in self.rule.search.conditions if name in known]
        observe = next(filter(None, observers), None)
        return observe(self.machine, bits) if observe else bits

    def _assume(self, source: str, fact: Term) -> None:
        if fact is not logic.TRUE:
            self.guarantees[source] = self.guarantees.get(source, logic.TRUE) & fact

    def _assume_guards(self) -> None:
        if self.rule.when is not None:
            from nirverify.semantics.guards import when_premise

            matched = {
                name: (lanes[0], name in self._constants, when_types(self.rule).get(name, "uint"))
                for name, lanes in self.inputs.items()
            }
            premise, unread = when_premise(self.rule.when, self.rule.dialect, matched)
            self._assume(f"when({self.rule.when!r})", self._in_our_mode(premise))
            self.unmodelled += [f"part of when({self.rule.when!r})"] * bool(unread)
        if self.rule.condition is not None:
            from nirverify.semantics.guards import read_guard

            modes = read_guard(self.rule.condition, self.rule.dialect).modes
            self._assume(repr(self.rule.condition), logic.TRUE if self.machine.over_reals else self._in_our_mode(modes))

    def _in_our_mode(self, formula: Term) -> Term:
        return formula if self.machine.mode is None else core.substitute(formula, self.machine.mode.as_terms())

    def _build(self, node: Node, machine: Machine, kind: Type) -> Built:
        if isinstance(node, Expression):
            built = self._expression(node, machine)
        elif isinstance(node, Variable):
            built = Built(node, self._variable(node, machine, kind))
        else:
            built = Built(node, [self._constant(node, machine) for _ in self._shape.lanes[node]])
        built.read_as = kind.base
        if kind.base == "bool" and built.type != "bool" and built.lanes[0].width > 1:
            # A shader's booleans are 0 or all ones, so a replacement that makes one of anything else is undefined.
            canonical = logic.all_of(producer_premise("bool", x) for x in built.lanes)
            if machine is self.machine:
                self._assume(f"{source_text(node)} is a boolean", canonical)
            elif canonical is not logic.TRUE:
                built.undefined |= ~canonical
                built.lanes = [machine.undefined("boolean", ~canonical, x, (x,)) for x in built.lanes]
        return built

    def _constant(self, node: Constant, machine: Machine) -> Term:
        width = self.sizes[node.size_class]
        if not isinstance(node.value, float):
            return bv.const(-1 if node.value is True else node.value, width)
        sort = FLOATS[width]
        value = (fp.literal if machine.over_reals else fp.const)(node.value, sort)
        if machine is self.machine:
            matches = soft.decode(sort, soft.encode(sort, node.value)) == node.value
            self._assume(f"no {width}-bit constant equals {node.value!r}", logic.truth(matches))
            if node.value == 0 and not self.rule.dialect.has(Feature.SIGNED_ZERO_LITERALS):
                value = fp.signed_zero(self._names.value("zero", BOOL, object()), sort)
        return fp.to_bits(value)

    def _variable(self, node: Variable, machine: Machine, kind: Type) -> list[Term]:
        first = node.name not in self.inputs
        if first:
            # Named by position, so that rules which differ only in names share their queries.
            sort, count = core.bits(self.sizes[node.size_class]), self._shape.variables[node.name]
            self.inputs[node.name] = [self._names.value("input", sort, (node.name, lane)) for lane in range(count)]
        lanes = [self.inputs[node.name][lane] for lane in self._shape.lanes[node]]
        if machine is self.machine and (first or self.rule.dialect.has(Feature.EVERY_OCCURRENCE)):
            self._assume_of_variable(node, lanes, kind)
        return lanes

    def _assume_of_variable(self, node: Variable, lanes: list[Term], kind: Type) -> None:
        if node.producer_type:
            self._assume(source_text(node), logic.all_of(producer_premise(node.producer_type, x) for x in lanes))
        if node.condition is None:
            return
        condition = variable_conditions(self.rule.dialect).get(node.condition)
        if condition is None:
            self.unmodelled.append(f"the condition {node.condition}")
            return
        constant = node.name in self._constants or condition.constants_only
        if constant and condition.never_constant:
            self._assume(f"{source_text(node)} must be a constant and must not", logic.FALSE)
        if condition.premise:
            operand = Operand(lanes, kind.base, constant, whole=kind.components > 0)
            self._assume(source_text(node), condition.premise(self.machine, operand))
        self._undefined_inputs += lanes if condition.undefined else []

    def _expression(self, node: Expression, machine: Machine) -> Built:
        opcode, size = resolve(node, self.sizes, self.rule.dialect)
        sources = [self._build(source, machine, kind) for source, kind in zip(node.sources, opcode.inputs, strict=True)]
        moves = selects(opcode) or opcode.name == "mov" or opcode.name.startswith("vec")
        built = Built(node, [], None if moves else opcode.output.base, sources=sources)
        outcomes = self._outcomes(node, opcode, size, sources, machine)
        if machine is self.machine:
            self._assume_of_expression(node, opcode, sources)
            if opcode.full_precision:
                outcomes = mediump.relaxed(machine, opcode, size, built, outcomes, self._shape.lanes[node])
        if machine.over_reals and opcode.output.base == "float":
            outcomes = [outcome._replace(bits=self._keep_rounding(node, outcome.bits, sources)) for outcome in outcomes]
        if self._unrounded and node in self._unrounded.freed:
            outcomes = [self._freed(built, outcome) for outcome in outcomes]
        for lane in self._shape.lanes[node]:
            if lane < len(outcomes):
                built.lanes.append(outcomes[lane].bits)
                built.undefined |= outcomes[lane].undefined
            else:
                built.lanes.append(self._names.value("missing component", outcomes[0].bits.sort, object()))
        return built

    def _outcomes(
        self, node: Expression, opcode: Opcode, size: int, sources: list[Built], machine: Machine
    ) -> list[Component]:
        operands, count = [source.lanes for source in sources], self._shape.computed[node]
        if opcode.meaning is None:
            self.unmodelled.append(f"the opcode {opcode.name}")
            sort, key = core.bits(self.sizes[node.size_class]), (opcode.name, *map(tuple, operands))
            return [Component(self._names.value(opcode.name, sort, (key, lane)), logic.FALSE) for lane in range(count)]
        marks = self.grants.get(node, frozenset())
        outcomes = apply(opcode, machine, size, operands, count, marks)
        if marks and selects(opcode):
            outcomes = [grant(machine, opcode.name, outcome.bits, marks) for outcome in outcomes]
        return mediump.seen_unrounded(machine, opcode, sources, outcomes, marks)

    def _freed(self, built: Built, outcome: Component) -> Component:
        """The result of a marked subtree among exact operations: of finite numbers only, and its zero has any sign."""
        bits = outcome.bits
        exact = exact_leaves(self.rule, self.sizes, built.node)
        parts = [part for part in subtrees(built)[1:] if not any(leaf in exact for leaf in nodes(part.node))]
        floats = [x for part in parts if part.read_as == "float" for x in part.lanes]
        if built.type == "float":
            floats += [] if exact else [bits]
            bits = grant(self.machine, "inexact", bits, frozenset(["nsz"])).bits
        special = logic.any_of(~fp.is_finite(fp.from_bits(x)) for x in floats)
        return outcome._replace(bits=self.machine.undefined("inexact", special, bits, ()))

    def _keep_rounding(self, node: Expression, bits: Term, sources: list[Built]) -> Term:
        result = fp.from_bits(bits)
        given = set(core.walk(*[x for source in sources for x in source.lanes]))
        if not any(term.op in _ROUNDS and term not in given for term in core.walk(result)):
            return bits
        self.rounding_nodes.append(node)
        return (
            fp.to_bits(fp.quantize(fp.RNE, result, result.sort))
            if self._unrounded and node in self._unrounded.rounded
            else bits
        )

    def _assume_of_expression(self, node: Expression, opcode: Opcode, sources: list[Built]) -> None:
        for name in node.conditions:
            condition = expression_conditions(self.rule.dialect).get(name)
            if condition is None:
                self.unmodelled.append(f"the condition {name}")
            elif condition.premise:
                for lane in zip(*[source.lanes for source in sources], strict=False):
                    self._assume(f"{node.opcode}({name})", condition.premise(opcode.name, lane))
