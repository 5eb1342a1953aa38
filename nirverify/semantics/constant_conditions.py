"""The conditions that inspect a constant. Each premise is exact on a constant's whole source, before any flushing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from nirverify.semantics.condition import Operand, VariableCondition
from nirverify.semantics.dialect import Dialect, Version
from nirverify.semantics.machine import Machine
from nirverify.semantics.range_conditions import FLOAT_CLASSES
from nirverify.terms import FLOATS, Term, bv, fp, logic

Premise = Callable[[Machine, Operand], Term]

INT_MIN_EXCLUDED: Version = (21, 3)  # from is_neg_power_of_two
WIDE_HALVES: Version = (23, 0)  # the masks of is_*_half_zero were 32-bit, and tested nothing at 64 bits
ONE_SIGNEDNESS: Version = (24, 2)  # is_16_bits wants all components int16, or all uint16
KNOWN_LOW_ZEROS: Version = (26, 0)  # is_unsigned_multiple_of_* take any source
ZERO_EXTENDED: Version = (26, 1)  # by is_16_bits


def is_float(test: Callable[[Term], Term], x: Term) -> Term:
    return test(fp.from_bits(x)) if x.width in FLOATS else logic.FALSE


def _each(test: Callable[[Term], Term], *base_types: str) -> Premise:
    """All components pass the test, and the consumer reads one of the types, if any are given."""

    def premise(machine: Machine, operand: Operand) -> Term:
        accepted = not base_types or operand.base_type in base_types
        return logic.all_of(map(test, operand.components)) if accepted else logic.FALSE

    return premise


def _each_float(test: Callable[[Term], Term], *base_types: str) -> Premise:
    return _each(partial(is_float, test), *base_types)


def _each_uint64(test: Callable[[Term], Term]) -> Premise:
    return _each(lambda x: test(bv.resize(x, 64)))


def _one_bit(x: Term) -> Term:
    return logic.ne(x, 0) & logic.eq(x & x - 1, 0)


def _not_int_min(x: Term) -> Term:
    return logic.ne(x, 1 << x.width - 1)


def _positive_power(machine: Machine, operand: Operand) -> Term:
    signed = operand.base_type == "int"
    return _each(lambda x: _one_bit(x) & _not_int_min(x) if signed else _one_bit(x), "int", "uint")(machine, operand)


def _negative_power(dialect: Dialect, x: Term) -> Term:
    power = bv.slt(x, 0) & _one_bit(-x)
    return power & _not_int_min(x) if dialect.version >= INT_MIN_EXCLUDED else power


def _half(dialect: Dialect, upper: bool, fill: int, x: Term) -> Term:
    half = x.width // 2
    if not half or (half == 32 and not fill and dialect.version < WIDE_HALVES):
        return logic.TRUE
    return logic.eq(bv.extract(x, x.width - 1, half) if upper else bv.resize(x, half), fill)


def _fits_16_bits(scale: int, machine: Machine, operand: Operand) -> Term:
    sign_extended = machine.dialect.version < ZERO_EXTENDED
    values = [bv.resize(x, 64, sign_extended) * scale for x in operand.components]
    if machine.dialect.version < ONE_SIGNEDNESS:
        return logic.all_of(bv.ult(x + 0x8000, 0x18000) for x in values)
    all_int16 = logic.all_of(bv.ult(x + 0x8000, 0x10000) for x in values)
    return all_int16 | logic.all_of(bv.ult(x, 0x10000) for x in values)


def _is_half(x: Term) -> Term:
    half = fp.quantize(fp.RNE, x, FLOATS[16])
    return fp.eq(fp.convert(fp.RNE, half, x.sort), x) & ~fp.is_subnormal(half)


def _any_nan(machine: Machine, operand: Operand) -> Term:
    return logic.any_of(is_float(fp.is_nan, x) for x in operand.components) if operand.whole else logic.TRUE


def _not_constant_zero(machine: Machine, operand: Operand) -> Term:
    if not operand.constant:
        return logic.TRUE
    nonzero = _each_float(lambda x: ~fp.is_zero(x)) if operand.base_type == "float" else _each(_nonzero)
    return nonzero(machine, operand)


def _nonzero(x: Term) -> Term:
    return logic.ne(x, 0)


def _between_0_and_1(below: Callable[[Term, Term], Term], x: Term) -> Term:
    return below(fp.const(0.0, x.sort), x) & below(x, fp.const(1.0, x.sort))


def _multiple(factor: int) -> Premise:
    return _each(lambda x: logic.eq(x & factor - 1, 0))


def constant_conditions(dialect: Dialect) -> list[VariableCondition]:
    premises: dict[str, Premise] = {
        "is_pos_power_of_two": _positive_power,
        "is_neg_power_of_two": _each(partial(_negative_power, dialect), "int"),
        "is_bitcount2": _each(lambda x: _one_bit(x & x - 1)),
        "is_odd": _each(lambda x: bv.bit(x, 0), "int", "uint"),
        "is_ult_32": _each_uint64(lambda x: bv.ult(x, 32)),
        "is_ult_0xfffc07fc": _each_uint64(lambda x: bv.ult(x, 0xFFFC07FC)),
        "is_first_5_bits_uge_2": _each(lambda x: _nonzero(x & 0x1E)),
        "is_5lsb_not_zero": _each(lambda x: _nonzero(x & 0x1F)),
        "is_16_bits": partial(_fits_16_bits, 1),
        "is_2x_16_bits": partial(_fits_16_bits, 2),
        "is_neg2x_16_bits": partial(_fits_16_bits, -2),
        "is_upper_half_zero": _each(partial(_half, dialect, True, 0)),
        "is_lower_half_zero": _each(partial(_half, dialect, False, 0)),
        "is_upper_half_negative_one": _each(partial(_half, dialect, True, -1)),
        "is_lower_half_negative_one": _each(partial(_half, dialect, False, -1)),
        "is_const_bitmask": _each(lambda x: logic.eq(x & x + 1, 0) & logic.ne(x, -1)),
        "is_const_bfm": _each(lambda x: logic.eq(x & x + (x & -x), 0) & _nonzero(x) & logic.ne(x, -1)),
        "is_not_uint_zero": _each(_nonzero),
        "is_not_uint_max": _each(lambda x: logic.ne(x, -1)),
        "is_not_int_min": _each(_not_int_min),
        "is_nan": _each_float(fp.is_nan),
        "is_any_comp_nan": _any_nan,
        "is_negative_zero": _each_float(lambda x: fp.is_zero(x) & fp.is_negative(x)),
        "is_representable_as_f16": _each_float(_is_half),
    }
    analysed = dialect.version >= KNOWN_LOW_ZEROS
    if dialect.version < FLOAT_CLASSES:
        premises["is_zero_to_one"] = _each_float(partial(_between_0_and_1, fp.le), "float")
        premises["is_gt_0_and_lt_1"] = _each_float(partial(_between_0_and_1, fp.lt), "float")
    return [
        *[VariableCondition(name, premise, constants_only=True) for name, premise in premises.items()],
        *[
            VariableCondition(f"is_unsigned_multiple_of_{factor}", _multiple(factor), constants_only=not analysed)
            for factor in (2, 4, 8, 16, 32, 64)
        ],
        VariableCondition("is_not_const_zero", _not_constant_zero),
    ]
