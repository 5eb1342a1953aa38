"""The conditions that inspect a constant. Each premise is exact on a constant's whole source, before any flushing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from nirverify.semantics.condition import Offer, Operand, Site, VariableCondition
from nirverify.semantics.decisions import EvaluatePremise, LowZerosAtLeast
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import Machine
from nirverify.terms import FLOATS, Term, bv, fp, logic

Premise = Callable[[Machine, Operand], Term]

_COUNT = Site.CONSTANT | Site.BIT_COUNT


def is_float(test: Callable[[Term], Term], x: Term) -> Term:
    return test(fp.from_bits(x)) if x.width in FLOATS else logic.FALSE


def _each(test: Callable[[Term], Term], *base_types: str) -> Premise:
    """All components pass the test, and the consumer reads one of the types, if any are given."""

    def premise(machine: Machine, operand: Operand) -> Term:
        accepted = not base_types or operand.base_type in base_types
        return logic.all_of(map(test, operand.components)) if accepted else logic.FALSE

    return premise


def each_float(test: Callable[[Term], Term], *base_types: str) -> Premise:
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
    return power & _not_int_min(x) if dialect.has(Feature.INT_MIN_EXCLUDED) else power


def _half(dialect: Dialect, upper: bool, fill: int, x: Term) -> Term:
    half = x.width // 2
    if not half or (half == 32 and not fill and not dialect.has(Feature.WIDE_HALVES)):
        return logic.TRUE
    return logic.eq(bv.extract(x, x.width - 1, half) if upper else bv.resize(x, half), fill)


def _fits_16_bits(scale: int, machine: Machine, operand: Operand) -> Term:
    sign_extended = not machine.dialect.has(Feature.ZERO_EXTENDED)
    values = [bv.resize(x, 64, sign_extended) * scale for x in operand.components]
    if not machine.dialect.has(Feature.ONE_SIGNEDNESS):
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
    nonzero = each_float(lambda x: ~fp.is_zero(x)) if operand.base_type == "float" else _each(_nonzero)
    return nonzero(machine, operand)


def _nonzero(x: Term) -> Term:
    return logic.ne(x, 0)


def on_constants(name: str, premise: Premise, offer: Offer | None = None) -> VariableCondition:
    return VariableCondition(name, premise, constants_only=True, decision=EvaluatePremise(), offer=offer)


def _multiple(dialect: Dialect, zeros: int) -> VariableCondition:
    name, premise = f"is_unsigned_multiple_of_{1 << zeros}", _each(lambda x: logic.eq(x & (1 << zeros) - 1, 0))
    offer = Offer(Site.CONSTANT, 210 + zeros, (20, 0))
    if dialect.has(Feature.KNOWN_LOW_ZEROS):
        return VariableCondition(name, premise, decision=LowZerosAtLeast(zeros), offer=offer)
    return on_constants(name, premise, offer)


def constant_conditions(dialect: Dialect) -> list[VariableCondition]:
    return [
        on_constants("is_pos_power_of_two", _positive_power, Offer(Site.CONSTANT, 270, (18, 3))),
        on_constants(
            "is_neg_power_of_two", _each(partial(_negative_power, dialect), "int"), Offer(Site.CONSTANT, 280, (18, 3))
        ),
        on_constants("is_bitcount2", _each(lambda x: _one_bit(x & x - 1))),
        on_constants("is_odd", _each(lambda x: bv.bit(x, 0), "int", "uint"), Offer(Site.CONSTANT, 200, (23, 2))),
        on_constants("is_ult_32", _each_uint64(lambda x: bv.ult(x, 32)), Offer(_COUNT, 260, (22, 3))),
        on_constants("is_ult_0xfffc07fc", _each_uint64(lambda x: bv.ult(x, 0xFFFC07FC))),
        on_constants(
            "is_first_5_bits_uge_2", _each(lambda x: _nonzero(x & 0x1E)), Offer(Site.CONSTANT, 40, (22, 0), (26, 0))
        ),
        on_constants("is_5lsb_not_zero", _each(lambda x: _nonzero(x & 0x1F)), Offer(_COUNT, 30, (24, 3))),
        on_constants("is_16_bits", partial(_fits_16_bits, 1), Offer(Site.CONSTANT, 220, (23, 2))),
        on_constants("is_2x_16_bits", partial(_fits_16_bits, 2)),
        on_constants("is_neg2x_16_bits", partial(_fits_16_bits, -2)),
        on_constants("is_upper_half_zero", _each(partial(_half, dialect, True, 0)), Offer(Site.CONSTANT, 230, (19, 2))),
        on_constants(
            "is_lower_half_zero", _each(partial(_half, dialect, False, 0)), Offer(Site.CONSTANT, 240, (19, 2))
        ),
        on_constants("is_upper_half_negative_one", _each(partial(_half, dialect, True, -1))),
        on_constants("is_lower_half_negative_one", _each(partial(_half, dialect, False, -1))),
        on_constants(
            "is_const_bitmask",
            _each(lambda x: logic.eq(x & x + 1, 0) & logic.ne(x, -1)),
            Offer(Site.CONSTANT, 290, (24, 3)),
        ),
        on_constants(
            "is_const_bfm",
            _each(lambda x: logic.eq(x & x + (x & -x), 0) & _nonzero(x) & logic.ne(x, -1)),
            Offer(Site.CONSTANT, 250, (25, 1)),
        ),
        on_constants("is_not_uint_zero", _each(_nonzero)),
        on_constants("is_not_uint_max", _each(lambda x: logic.ne(x, -1)), Offer(Site.CONSTANT, 20, (26, 2))),
        on_constants("is_not_int_min", _each(_not_int_min)),
        on_constants("is_nan", each_float(fp.is_nan)),
        on_constants("is_any_comp_nan", _any_nan),
        on_constants("is_negative_zero", each_float(lambda x: fp.is_zero(x) & fp.is_negative(x))),
        on_constants("is_representable_as_f16", each_float(_is_half)),
        *[_multiple(dialect, zeros) for zeros in range(1, 7)],
        VariableCondition(
            "is_not_const_zero", _not_constant_zero, decision=EvaluatePremise(), offer=Offer(Site.CONSTANT, 10, (19, 1))
        ),
    ]
