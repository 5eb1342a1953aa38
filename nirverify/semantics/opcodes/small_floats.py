"""bfloat16, the 8-bit formats and mixed dot products, all computed through the three formats that solvers take.

The small formats have no float modes: they round to nearest and keep denormals.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes import words
from nirverify.semantics.opcodes.comparisons import REDUCTION_SINCE
from nirverify.semantics.opcodes.registry import ALL_CONTROLS, UNDATED, define, plain
from nirverify.terms import FLOATS, Term, bv, fp, logic
from nirverify.terms.logic import ite

SINGLE = FLOATS[32]
E4M3_MAX, E4M3_NAN, E5M2_MAX, E5M2_INF, E5M2_NAN = 0x7E, 0xFF, 0x7B, 0x7C, 0xFE


def from_bfloat(x: Term) -> Term:
    """A source that is a float already passes through."""
    return x if x.sort == SINGLE else fp.from_bits(bv.concat(x, bv.const(0, 16)))


def to_bfloat(call: Call, x: Term) -> Term:
    bits = call.bits(x)
    rounded = bv.concat(bv.extract(bits, 31, 31), bv.resize(words.drop_rounding(words.low_bits(bits, 31), 16), 15))
    return ite(fp.is_nan(x), bv.extract(bits, 31, 16) | 0x40, rounded)


def bfloat_product(call: Call, a: Term, b: Term) -> Term:
    return to_bfloat(call, fp.mul(fp.RNE, from_bfloat(a), from_bfloat(b)))


def bfloat_fma(call: Call, a: Term, b: Term, c: Term) -> Term:
    return to_bfloat(call, fp.fma(fp.RNE, from_bfloat(a), from_bfloat(b), from_bfloat(c)))


def bfloat_dot(call: Call, a: list[Term], b: list[Term]) -> Term:
    products = [fp.mul(fp.RNE, from_bfloat(x), from_bfloat(y)) for x, y in zip(a, b, strict=True)]
    return to_bfloat(call, reduce(partial(fp.add, fp.RNE), reversed(products)))


def _accumulate(
    fma: Callable[[Term, Term, Term], Term], decode: Callable[[Term], Term], a: list[Term], b: list[Term], total: Term
) -> Term:
    for x, y in zip(a, b, strict=True):
        total = fma(decode(x), decode(y), total)
    return total


def from_e5m2(x: Term) -> Term:
    return fp.convert(fp.RNE, fp.from_bits(bv.concat(x, bv.const(0, 8))), SINGLE)


def from_e4m3(x: Term) -> Term:
    magnitude = bv.resize(x, 7)
    half = fp.from_bits(bv.concat(bv.extract(x, 7, 7), bv.const(0, 1), magnitude, bv.const(0, 7)))
    value = fp.convert(fp.RNE, fp.mul(fp.RNE, half, fp.const(256.0, half.sort)), SINGLE)
    return ite(logic.eq(magnitude, -1), fp.const(math.nan, SINGLE), value)


def _to_byte(x: Term, fraction: int, greatest: int, overflow: int, nan: int) -> Term:
    """Rounded to nearest. A magnitude past the code `greatest` takes the code `overflow`."""
    bias = (1 << 6 - fraction) - 1
    size = fp.abs_(x)
    normal = words.drop_rounding(fp.to_bits(size) - (127 - bias << 23), 23 - fraction)
    # Adding a power of two whose last place is the least denormal leaves the code in the low bits.
    denormal = fp.to_bits(fp.add(fp.RNE, size, fp.const(2.0 ** (24 - bias - fraction), SINGLE))) & 0xFF
    code = ite(fp.lt(size, fp.const(2.0 ** (1 - bias), SINGLE)), denormal, normal)
    code = ite(bv.ult(greatest, code), bv.const(overflow, 8), bv.resize(code, 8))
    return ite(fp.is_nan(x), bv.const(nan, 8), code | bv.from_bool(fp.is_negative(x), 8, 0x80))


def _any_nan(call: Call, code: Term, is_nan: Term, *flips: int) -> Term:
    """Which NaN a conversion yields is open, as for any float. `flips` lead from the folder's to the others."""
    chosen = code
    for flip in flips:
        chosen = ite(is_nan & call.choice(f"NaN {flip}"), code ^ flip, chosen)
    return chosen


def to_e4m3(call: Call, x: Term, overflow: int, infinity: int | None = None) -> Term:
    code = _to_byte(x, 3, E4M3_MAX, overflow, E4M3_NAN)
    code = code if infinity is None else ite(fp.is_inf(x), bv.const(infinity, 8), code)
    return _any_nan(call, code, logic.eq(bv.resize(code, 7), -1), 0x80)


def to_e5m2(call: Call, x: Term, overflow: int) -> Term:
    return _any_nan(call, _to_byte(x, 2, E5M2_MAX, overflow, E5M2_NAN), fp.is_nan(x), 1, 3, 0x80, 0x81, 0x83)


def byte_dot(formats: Sequence[Callable[[Term], Term]], call: Call, a: Term, b: Term, total: Term) -> Term:
    left, right = (list(map(decode, words.split(x, 8))) for decode, x in zip(formats, (a, b), strict=True))
    return _accumulate(call.fma, lambda x: x, left, right, total)


bfloat = partial(define, since=(25, 1), controls=ALL_CONTROLS)
bfloat("bf2f", "uint16 -> float32", plain(from_bfloat))
bfloat("f2bf", "float32 -> uint16", to_bfloat)
bfloat("bfmul", "uint16, uint16 -> uint16", bfloat_product, commutative=True)
bfloat("bffma", "uint16, uint16, uint16 -> uint16", bfloat_fma, commutative=True)
for count in REDUCTION_SINCE:
    bfloat(f"bfdot{count}", f"uint16[{count}], uint16[{count}] -> uint16[1]", bfloat_dot, commutative=True)
bfloat(
    "bfdot2_bfadd",
    "int16[2], int16[2], int16[1] -> int16[1]",
    lambda call, a, b, c: to_bfloat(call, _accumulate(partial(fp.fma, fp.RNE), from_bfloat, a, b, from_bfloat(c))),
    commutative=True,
)

define("bfmul_mixed_intel", "uint16, float32 -> uint16", bfloat_product, since=(26, 2))
define("bffma_mixed_intel", "float32, uint16, uint16 -> uint16", bfloat_fma, since=(26, 2))

recent = partial(define, since=UNDATED)
recent(
    "bfdot2_fadd",
    "int16[2], int16[2], float32[1] -> float32[1]",
    lambda call, a, b, c: _accumulate(call.fma, from_bfloat, a, b, c),
    commutative=True,
)
recent(
    "f16dot2_fadd",
    "float16[2], float16[2], float[1] -> float[1]",
    lambda call, a, b, c: _accumulate(call.fma, lambda x: fp.convert(fp.RNE, x, c.sort), a, b, c),
    commutative=True,
)

fp8 = partial(define, since=(25, 2))
fp8("e4m3fn2f", "uint8 -> float32", plain(from_e4m3))
fp8("e5m22f", "uint8 -> float32", plain(from_e5m2))
fp8("f2e4m3fn", "float32 -> uint8", partial(to_e4m3, overflow=E4M3_NAN))
fp8("f2e4m3fn_sat", "float32 -> uint8", partial(to_e4m3, overflow=E4M3_MAX))
fp8("f2e4m3fn_satfn", "float32 -> uint8", partial(to_e4m3, overflow=E4M3_MAX, infinity=0x7F))
fp8("f2e5m2", "float32 -> uint8", partial(to_e5m2, overflow=E5M2_INF))
fp8("f2e5m2_sat", "float32 -> uint8", partial(to_e5m2, overflow=E5M2_MAX))
for name, formats in (
    ("e4m3fn", (from_e4m3, from_e4m3)),
    ("e5m2", (from_e5m2, from_e5m2)),
    ("e4m3fn_e5m2", (from_e4m3, from_e5m2)),
):
    signature = "uint32[1], uint32[1], float32[1] -> float32[1]"
    recent(f"{name}_dot4_fadd", signature, partial(byte_dot, formats), commutative=formats[0] is formats[1])
