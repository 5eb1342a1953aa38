"""Decides a rule's conditions on a shader. One that cannot be decided is false, and counted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

from nirverify.analysis import uses
from nirverify.analysis.bits import LowZeros
from nirverify.analysis.policy import Policy
from nirverify.engine.alu import Values, compile_terms
from nirverify.engine.pattern import Match, Search
from nirverify.ir.instruction import CONSTANT, Instruction, Source, Swizzle
from nirverify.rules.signatures import when_types
from nirverify.rules.tree import Rule
from nirverify.semantics.condition import Operand, VariableCondition
from nirverify.semantics.conditions import expression_conditions, variable_conditions
from nirverify.semantics.decisions import ComponentIsZero, EvaluatePremise, InRange, LowZerosAtLeast, OfReader
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import bv, core

if TYPE_CHECKING:
    from nirverify.analysis.ranges import RangeAnalysis

_LOW_ZEROS = re.compile(r"known low zeros of (\w+) ")


class Conditions:
    """The rules' dialect says what a condition means, and the dump's what its opcodes are."""

    def __init__(
        self, rules: Dialect, dump: Dialect, mode: FloatMode, options: Mapping[str, int | None], policy: Policy
    ):
        self.dialect, self.mode, self.options, self.policy = rules, mode, options, policy
        self.opcodes = opcodes_of(dump)
        # The one opcode whose range depends on the dialect must be read as the dump has it.
        self._analysed_as = replace(rules, features=rules.features - ({Feature.FSAT_CLEARS_NAN} - dump.features))
        self.undecided: Counter[str] = Counter()
        self._instruction_tests = {
            name: uses.instruction_test(condition.decision, self.opcodes, policy)
            for name, condition in expression_conditions(rules).items()
            if condition.decision is not None
        }
        self.source_test = cache(self._find_source_test)
        self.low_zeros = LowZeros()
        self._ranges: RangeAnalysis | None = None
        self._when_on_lane = lru_cache(maxsize=4096)(self._decide_when)

    def forget(self, replaced: Instruction | None = None) -> None:
        """Drops what the analyses derived from a value whose uses have moved, or else all that they know."""
        if self._ranges:
            self._ranges.forget(replaced)
        if replaced is None:
            self.low_zeros.known.clear()

    def holds(self, name: str, search: Search, value: Instruction, swizzle: Swizzle, source: Source | None) -> bool:
        if search.children:
            if test := self._instruction_tests.get(name):
                return test(value)
        elif source and (source_test := self.source_test(name)):
            return bool(source_test(source, swizzle))
        self.undecided[name] += 1
        return False

    def _find_source_test(self, name: str) -> uses.SourceTest | None:
        """For a variable's condition, or its `@type`."""
        if name[0] == "@":
            return lambda source, swizzle: uses.has_producer_type(self.opcodes, source.value, name[1:])
        condition = variable_conditions(self.dialect).get(name)
        if condition is None or condition.decision is None:
            return None
        match condition.decision:
            case EvaluatePremise():
                return self._constant_test(condition)
            case InRange():
                return self._range_test(condition.name)
            case LowZerosAtLeast(count):
                return lambda source, swizzle: all(self.low_zeros.of(source.value, lane) >= count for lane in swizzle)
            case ComponentIsZero(index):
                return partial(uses.component_is_zero, index)
            case OfReader(decision):
                of_reader = uses.instruction_test(decision, self.opcodes, self.policy)
                return lambda source, swizzle: of_reader(source.user)
            case decision:
                of_value = uses.instruction_test(decision, self.opcodes, self.policy)
                return lambda source, swizzle: of_value(source.value)

    def _range_test(self, name: str) -> uses.SourceTest:
        from nirverify.analysis.ranges import RangeAnalysis

        ranges = self._ranges = self._ranges or RangeAnalysis(self._analysed_as, self.policy, self.mode)
        if name not in ranges.conditions:
            return lambda source, swizzle: False
        return partial(ranges.domain.holds, name)

    def _constant_test(self, condition: VariableCondition) -> uses.SourceTest:
        @cache
        def compiled(opcode: str, index: int, bits: int, count: int) -> Callable[[Values], tuple[Any, ...]] | None:
            assert condition.premise is not None
            components = [bv.var(f"component {lane}", bits) for lane in range(count)]
            operand = Operand(components, self.opcodes[opcode].inputs[index].base, constant=True, whole=True)
            if condition.doubt(operand):
                return None
            return compile_terms(components, [condition.premise(Machine(self.dialect, self.mode), operand)])

        def test(source: Source, swizzle: Swizzle) -> bool:
            value, user = source.value, source.user
            if value.kind is not CONSTANT:
                return not condition.constants_only
            values = (
                value.values if len(swizzle) == value.components == 1 else tuple([value.values[i] for i in swizzle])
            )
            if premise := compiled(user.opcode, user.sources.index(source), value.bits, len(swizzle)):
                return bool(premise(values)[0])
            self.undecided[condition.name] += 1
            return False

        return test

    def when_holds(self, rule: Rule, match: Match) -> bool:
        """Tests `when(...)` on each lane of the matched variables."""
        assert rule.when is not None
        constants = when_types(rule)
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
        from nirverify.semantics.guards import Guard, when_premise

        assert rule.when is not None
        types = when_types(rule)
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
