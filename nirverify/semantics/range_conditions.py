"""The conditions that Mesa's range analysis decides. A relation speaks only of values that are not NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from nirverify.semantics.condition import Operand, VariableCondition
from nirverify.semantics.dialect import Dialect, Version
from nirverify.semantics.machine import Machine
from nirverify.terms import FLOATS, Term, bv, fp, logic

Test = Callable[[Term], Term]

FLOAT_CLASSES: Version = (26, 1)  # the analysis reads every value as a float, and takes over two tests of constants


def _anything(x: Term) -> Term:
    return logic.TRUE


class _Range(NamedTuple):
    """The test for each type that the consumer may read."""

    floats: Test
    signed: Test = _anything
    unsigned: Test = _anything

    def also(self, test: Test) -> _Range:
        return self._replace(floats=lambda x: self.floats(x) & test(x))


def _at_least(bound: float) -> Test:
    return lambda x: ~fp.lt(x, fp.const(bound, x.sort))


def _at_most(bound: float) -> Test:
    return lambda x: ~fp.lt(fp.const(bound, x.sort), x)


def _other_than(value: float) -> Test:
    return lambda x: ~fp.eq(x, fp.const(value, x.sort))


def _number(x: Term) -> Term:
    return ~fp.is_nan(x)


def _integral(x: Term) -> Term:
    return logic.eq(fp.integral(fp.RTZ, x), x)


def _below_zero(x: Term) -> Term:
    return bv.slt(x, 0)


def _up_to_zero(x: Term) -> Term:
    return bv.sle(x, 0)


def _nonzero(x: Term) -> Term:
    return logic.ne(x, 0)


# An unsigned consumer still gets the signed range of a signed producer, so it can see "negative" values.
_NOT_NEGATIVE = _Range(_at_least(0), lambda x: ~_below_zero(x))
_NOT_POSITIVE = _Range(_at_most(0), _up_to_zero, _up_to_zero)
_NOT_ZERO = _Range(_other_than(0), _nonzero, _nonzero)
_ZERO_TO_ONE = _Range(_at_least(0)).also(_at_most(1))

_RELATIONS = {
    "lt_zero": _Range(_at_most(0), _below_zero, _below_zero).also(_other_than(0)),
    "gt_zero": _Range(_at_least(0), lambda x: ~_up_to_zero(x), _nonzero).also(_other_than(0)),
    "not_negative": _NOT_NEGATIVE,
    "ge_zero": _NOT_NEGATIVE,
    "not_positive": _NOT_POSITIVE,
    "le_zero": _NOT_POSITIVE,
    "not_zero": _NOT_ZERO,
    "ne_zero": _NOT_ZERO,
    "not_negative_or_negative_zero": _Range(lambda x: ~fp.is_negative(x)),
    "zero_to_one": _ZERO_TO_ONE,
    "gt_0_and_lt_1": _ZERO_TO_ONE.also(_other_than(0)).also(_other_than(1)),
    "le_pos_one": _Range(_at_most(1)),
    "ge_pos_one": _Range(_at_least(1)),
}
_RANGES = {
    **{f"is_{name}": relation for name, relation in _RELATIONS.items()},
    **{f"is_a_number_{name}": relation.also(_number) for name, relation in _RELATIONS.items()},
    "is_a_number": _Range(_number),
    "is_finite": _Range(fp.is_finite),
    "is_finite_not_zero": _NOT_ZERO.also(fp.is_finite),
    "is_integral": _Range(_integral),
    "is_integral_not_negative": _NOT_NEGATIVE.also(_integral),
}


def _premise(tests: _Range) -> Callable[[Machine, Operand], Term]:
    def holds(machine: Machine, base_type: str, x: Term) -> Term:
        if base_type != "float" and machine.dialect.version < FLOAT_CLASSES:
            return (tests.unsigned if base_type == "uint" else tests.signed)(x)
        if x.width not in FLOATS:
            return logic.TRUE
        value = fp.from_bits(x)
        return tests.floats(value) & tests.floats(fp.flush(machine.flushes(x.width), value))

    return lambda machine, operand: logic.all_of(holds(machine, operand.base_type, x) for x in operand.components)


def range_conditions(dialect: Dialect) -> list[VariableCondition]:
    of_constants = () if dialect.version >= FLOAT_CLASSES else ("is_zero_to_one", "is_gt_0_and_lt_1")
    return [VariableCondition(name, _premise(tests)) for name, tests in _RANGES.items() if name not in of_constants]
