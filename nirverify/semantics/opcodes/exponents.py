"""Opcodes that take a float's exponent apart or add to it."""

from __future__ import annotations

from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes import words
from nirverify.semantics.opcodes.registry import AFTER_26_2, define, formerly
from nirverify.terms import FLOATS, Sort, Term, bv, fp
from nirverify.terms.logic import ite


def _bias(sort: Sort) -> int:
    return (1 << sort.exponent - 1) - 1


def _scalable(x: Term) -> Term:
    return fp.is_finite(x) & ~fp.is_zero(x)


def _normalised(x: Term) -> tuple[Term, Term]:
    """The bits of a normal float with the same sign and significand, and the 32-bit exponent of the leading one."""
    fraction, subnormal = x.sort.fraction, fp.is_subnormal(x)
    bits = fp.to_bits(ite(subnormal, fp.mul(fp.RNE, x, fp.const(2.0**fraction, x.sort)), x))
    field = bv.resize(bv.extract(bits, x.width - 2, fraction), 32)
    return bits, field - _bias(x.sort) - bv.from_bool(subnormal, 32, fraction)


def _with_exponent(bits: Term, exponent: Term) -> Term:
    sort = FLOATS[bits.width]
    field = bv.resize(exponent + _bias(sort), sort.exponent)
    return fp.from_bits(bv.concat(words.split(bits, 1)[-1], field, bv.resize(bits, sort.fraction)))


def scale(call: Call, rounding: Term, x: Term, power: Term) -> Term:
    """x * 2^power, rounded once."""
    sort, bias = x.sort, _bias(x.sort)
    if call.machine.over_reals:
        return call.mul(x, call.hardware("exp2", fp.from_integer(rounding, power, sort, True)))
    bits, exponent = _normalised(x)
    wanted = exponent + words.clamp(bv.resize(power, 32, True), -4 * bias, 4 * bias)
    normal = words.clamp(wanted, 1 - bias, bias)
    rest = _with_exponent(bv.const(0, x.width), words.clamp(wanted - normal, -sort.fraction - 2, 1))
    return ite(_scalable(x), fp.mul(rounding, _with_exponent(bits, normal), rest), x)


def load_exponent(call: Call, x: Term, power: Term) -> Term:
    """Above 16 bits Mesa's folder flushes a denormal result in every mode, and its lowering does not: both count."""
    result = scale(call, call.rounding(x.width), x, power)
    if x.width == 16 or call.machine.over_reals:
        return result
    return fp.flush(~call.choice("keeps denormals"), result)


def exponent_of(call: Call, x: Term) -> Term:
    if call.machine.over_reals:
        exponent = fp.to_integer(fp.integral(fp.RTN, call.hardware("log2", fp.abs_(x))), 32, True)
    else:
        exponent = _normalised(x)[1]
    return ite(_scalable(x), exponent + 1, bv.const(0, 32))


def significand_of(call: Call, x: Term) -> Term:
    if call.machine.over_reals:
        return scale(call, fp.RNE, x, -exponent_of(call, x))
    return ite(_scalable(x), _with_exponent(_normalised(x)[0], bv.const(-1, 32)), x)


def scaled_fma(call: Call, a: Term, b: Term, c: Term, power: Term) -> Term:
    """The sum is held wide, so that it can leave the 32-bit range and be scaled back."""
    wide = fp.fma(fp.RNE, *(fp.convert(fp.RNE, x, FLOATS[64]) for x in (a, b, c)))
    return fp.convert(fp.RNE, scale(call, fp.RNE, wide, power), a.sort)


define("ldexp", "float, int32 -> float", load_exponent)
define("ldexp16_pan", "float16, int16 -> float16", load_exponent, since=(25, 1))
define("frexp_exp", "float -> int32", exponent_of, since=(18, 1), controls="nnan ninf exact")
define("frexp_sig", "float -> float", significand_of, since=(18, 1))
formerly("frexp_exp", (19, 1), "float64 -> int32")
formerly("frexp_sig", (19, 1), "float64 -> float64")
define("fma_rscale_pan", "float32, float32, float32, int32 -> float32", scaled_fma, since=AFTER_26_2, commutative=True)
