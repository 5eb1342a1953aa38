"""Decides a rule's conditions on a shader. One that cannot be decided is false, and counted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from nirverify.engine import uses
from nirverify.engine.bits import LowZeros
from nirverify.engine.folding import Values, compile_terms
from nirverify.engine.pattern import ExpressionSearch, Match, Search
from nirverify.ir.instruction import CONSTANT, Instruction, Source, Swizzle
from nirverify.rules.signatures import signatures_of
from nirverify.rules.tree import Expression, Rule, Variable, nodes
from nirverify.semantics.condition import Operand
from nirverify.semantics.conditions import expression_conditions, variable_conditions
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import bv, core

if TYPE_CHECKING:
    from nirverify.engine.ranges import RangeAnalysis

_MULTIPLE = "is_unsigned_multiple_of_"
_LOW_ZEROS = re.compile(r"known low zeros of (\w+) ")


class Conditions:
    """The rules' dialect says what a condition means, and the dump's what its opcodes are."""

    def __init__(self, rules: Dialect, dump: Dialect, mode: FloatMode, options: Mapping[str, int], as_mesa: bool):
        self.dialect, self.mode, self.options, self.as_mesa = rules, mode, options, as_mesa
        self.opcodes = opcodes_of(dump)
        self.undecided: Counter[str] = Counter()
        self._of_variables = variable_conditions(rules)
        tests = uses.instruction_tests(self.opcodes, as_mesa)
        self._instruction_tests = {name: tests[name] for name in expression_conditions(rules).keys() & tests}
        self._source_tests = {n: test for n, test in uses.source_tests(self.opcodes).items() if n in self._of_variables}
        self._premises: dict[tuple[str, str, int, int], Callable[[Values], tuple[Any, ...]]] = {}
        self.low_zeros = LowZeros()
        self._analysed = False
        self._when_on_lane = lru_cache(maxsize=4096)(self._decide_when)

    @cached_property
    def _ranges(self) -> RangeAnalysis:
        from nirverify.engine.ranges import RangeAnalysis

        return RangeAnalysis(self.dialect, self.as_mesa, self.mode)

    def forget(self, replaced: Instruction | None = None) -> None:
        """Drops what the analyses derived from a value whose uses have moved, or else all that they know."""
        if self._analysed:
            self._ranges.forget(replaced)
            self._analysed = replaced is not None
        if replaced is None:
            self.low_zeros.known.clear()

    def holds(self, name: str, search: Search, value: Instruction, swizzle: Swizzle, source: Source | None) -> bool:
        if isinstance(search, ExpressionSearch):
            test = self._instruction_tests.get(name)
            answer = test(value) if test else None
        else:
            assert source is not None
            answer = self._of_source(name, source, swizzle)
        if answer is None:
            self.undecided[name] += 1
        return bool(answer)

    def _of_source(self, name: str, source: Source, swizzle: Swizzle) -> bool | None:
        value = source.value
        if name in self._source_tests:
            return self._source_tests[name](source, swizzle)
        if name[0] == "@":
            return uses.has_producer_type(self.opcodes, value, name[1:])
        condition = self._of_variables.get(name)
        if condition is None:
            return None
        if condition.constants_only or name == "is_not_const_zero":
            return self._of_constant(name, source, swizzle) if value.kind is CONSTANT else not condition.constants_only
        if name.startswith(_MULTIPLE):
            factor = int(name.removeprefix(_MULTIPLE))
            return all(1 << self.low_zeros.of(value, component) >= factor for component in swizzle)
        self._analysed = True
        return self._ranges.holds(name, source.user, source.user.sources.index(source), swizzle)

    def _of_constant(self, name: str, source: Source, swizzle: Swizzle) -> bool:
        constant, base_type = source.value, uses.read_as(self.opcodes, source)
        key = (name, base_type, constant.bits, len(swizzle))
        if key not in self._premises:
            components = [bv.var(f"component {index}", constant.bits) for index in range(len(swizzle))]
            premise = self._of_variables[name].premise
            assert premise is not None
            operand = Operand(components, base_type, constant=True, whole=True)
            self._premises[key] = compile_terms(components, [premise(Machine(self.dialect, self.mode), operand)])
        return bool(self._premises[key](tuple([constant.values[component] for component in swizzle]))[0])

    def when_holds(self, rule: Rule, match: Match) -> bool:
        """Tests `when(...)` on each lane of the matched variables."""
        assert rule.when is not None
        constants = _when_types(rule)
        for lane in range(max(len(swizzle) for _, swizzle in match.variables.values())):
            matched = []
            for name, (value, swizzle) in match.variables.items():
                component = swizzle[lane] if lane < len(swizzle) else 0
                if name in constants:
                    matched.append((name, value.bits, value.values[component]))
                elif "nir_def_num_lsb_zero" in rule.when:
                    matched.append((name, value.bits, self.low_zeros.of(value, component)))
                else:
                    matched.append((name, value.bits, 0))
            answer = self._when_on_lane(rule, tuple(matched))
            if answer is None:
                self.undecided[f"when({rule.when!r})"] += 1
            if not answer:
                return False
        return True

    def _decide_when(self, rule: Rule, matched: tuple[tuple[str, int, int], ...]) -> bool | None:
        """`matched` has each variable's name, width, and value if it is a constant or else its known low zeros."""
        from nirverify.semantics.c.guards import Guard, when_premise

        assert rule.when is not None
        types = _when_types(rule)
        variables = {
            name: (bv.const(number * (name in types), bits), name in types, types.get(name, "uint"))
            for name, bits, number in matched
        }
        premise = when_premise(rule.when, self.dialect, variables).premise
        zeros = {name: number for name, _, number in matched}
        known = {
            variable: bv.const(zeros[found[1]], variable.width)
            for variable in core.variables(premise)
            if (found := _LOW_ZEROS.match(variable.value))
        }
        return Guard(core.substitute(premise, known)).holds(self.options, self.mode)


@lru_cache(maxsize=1024)
def _when_types(rule: Rule) -> dict[str, str]:
    """The type in which `when` sees each `#` variable: as stated, or else float if it is only read as one."""
    reads = [
        (source, kind.base)
        for node in nodes(rule.search)
        if isinstance(node, Expression)
        for source, kind in zip(node.sources, signatures_of(rule.dialect)[node.opcode].inputs, strict=True)
        if isinstance(source, Variable)
    ]
    integers = {variable.name for variable, base in reads if base != "float"}
    types = {x.name: "uint" if x.name in integers else "float" for x, _ in reads if x.constant}
    return types | {x.name: x.constant_type for x, _ in reads if x.constant_type}
