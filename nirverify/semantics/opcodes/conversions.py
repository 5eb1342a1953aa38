"""Conversions between integers, floats and booleans."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes import words
from nirverify.semantics.opcodes.comparisons import BOOLEAN_RELEASES, as_float
from nirverify.semantics.opcodes.integers import SIGNEDNESS
from nirverify.semantics.opcodes.registry import UNDATED, alias, define, formerly
from nirverify.terms import FLOATS, Term, bv, fp, logic, softfloat
from nirverify.terms.logic import ite

BASES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
SIZES = {"f": (16, 32, 64), "i": (1, 8, 16, 32, 64), "u": (1, 8, 16, 32, 64), "b": (1, 8, 16, 32)}


def _below(x: Term, bound: int) -> Term:
    """x < bound, for a power of two that the format may be too small to hold."""
    return fp.lt(x, fp.const(Fraction(bound), x.sort))


def _fits(x: Term, width: int, signed: bool, once_truncated: bool) -> Term:
    low, high = words.limits(width, signed)
    too_low = Fraction(low - 1)
    exact = softfloat.decode(x.sort, softfloat.encode(x.sort, too_low)) == too_low
    above = fp.lt(fp.const(too_low, x.sort), x) if once_truncated and exact else ~_below(x, low)
    return fp.is_finite(x) & above & _below(x, high + 1)


def truncate(call: Call, x: Term, width: int, signed: bool) -> Term:
    """Poison outside the range. Through 2025 the folder still took whatever fits once truncated, such as -0.5."""
    if call.machine.over_reals:  # a half cannot hold the bounds, but a real number can pass them
        x = fp.convert(fp.RNE, x, FLOATS[64])
    fits = _fits(x, width, signed, not call.dialect.has(Feature.RANGE_BEFORE_TRUNCATION))
    call.undefined_if(~fits)
    call.poison_if(~_fits(x, width, signed, once_truncated=False), folds=True)
    return ite(fits, fp.to_integer(x, width, signed), bv.const(0, width))


def truncate_saturating(call: Call, x: Term, width: int, signed: bool) -> Term:
    low, high = (bv.const(limit, width) for limit in words.limits(width, signed))
    outside = ite(fp.is_nan(x), bv.const(0, width), ite(fp.is_negative(x), low, high))
    return ite(_fits(x, width, signed, False), fp.to_integer(x, width, signed), outside)


def round_to_integer(call: Call, x: Term, signed: bool) -> Term:
    return truncate(call, fp.integral(fp.RNE, x), 32, signed)


def from_integer(call: Call, x: Term, width: int, signed: bool) -> Term:
    rounding = call.machine.narrowing(width) if width < x.width else call.rounding(width)
    return fp.from_integer(rounding, x, FLOATS[width], signed)


def to_half(toward: Term, call: Call, x: Term) -> Term:
    """Rounding up or down is meant, as a bound. Toward zero is merely what some hardware does."""
    return call.quantize(toward, x, 16) if toward in (fp.RTP, fp.RTN) else fp.convert(toward, x, FLOATS[16])


def quantize_to_half(call: Call, x: Term) -> Term:
    tiny = fp.lt(fp.abs_(x), fp.const(2.0**-14, x.sort))
    return ite(
        tiny, fp.signed_zero(fp.is_negative(x), x.sort), fp.convert(fp.RNE, call.quantize(fp.RNE, x, 16), x.sort)
    )


MEANINGS: dict[str, Callable[..., Term]] = {
    "f2f": lambda call, x, width: fp.convert(
        call.machine.narrowing(width) if width < x.width else fp.RNE, x, FLOATS[width]
    ),
    "f2i": partial(truncate, signed=True),
    "f2u": partial(truncate, signed=False),
    "i2f": partial(from_integer, signed=True),
    "u2f": partial(from_integer, signed=False),
    "i2i": lambda call, x, width: bv.resize(x, width, True),
    "u2u": lambda call, x, width: bv.resize(x, width),
    "b2f": lambda call, x, width: as_float(x, width),
    "b2i": lambda call, x, width: bv.from_bool(x, width, 1),
    "b2b": lambda call, x, width: x,
    "i2b": lambda call, x, width: logic.ne(x, 0),
    "f2b": lambda call, x, width: ~fp.is_zero(x),
}
CONTROLS = {"f2i": "exact", "f2u": "exact", "i2f": "nsz ninf exact", "u2f": "nsz ninf exact", "b2f": "nsz"}
UNSIZED = {kind: (BASES[kind[0]], BASES[kind[2]]) for kind in MEANINGS if kind != "b2b"}


def _conversion(name: str, kind: str, source_bits: int | str, width: int, **details: Any) -> None:
    signature = f"{BASES[kind[0]]}{source_bits} -> {BASES[kind[2]]}{width}"
    define(name, signature, partial(MEANINGS[kind], width=width), controls=CONTROLS.get(kind), **details)


for kind in ("f2f", "f2i", "f2u", "i2f", "u2f", "i2i", "u2u", "b2f", "b2i"):
    for width in SIZES[kind[2]]:
        since = (19, 0) if width == 1 or kind[0] == "b" else (17, 1)
        _conversion(f"{kind}{width}", kind, "", width, since=(18, 2) if (kind, width) == ("f2f", 16) else since)
for width, (since, until) in BOOLEAN_RELEASES.items():
    _conversion(f"b2b{width}", "b2b", "", width, since=(20, 1), until=until)
    _conversion(f"i2b{width}", "i2b", "", width, since=max(since, (19, 0)), until=(23, 0))
    _conversion(f"f2b{width}", "f2b", "", width, since=max(since, (19, 0)), until=(23, 1))

for suffix, toward, since in (
    ("rtne", fp.RNE, (17, 4)),
    ("rtz", fp.RTZ, (17, 4)),
    ("ru", fp.RTP, UNDATED),
    ("rd", fp.RTN, UNDATED),
):
    define(f"f2f16_{suffix}", "float -> float16", partial(to_half, toward), since=since)
alias("f2f16_undef", "f2f16", (17, 4), (18, 2))
alias("f2f16", "f2f16", (17, 1), (17, 4))
define("fquantize2f16", "float32 -> float32", quantize_to_half)
formerly("fquantize2f16", UNDATED, "float -> float")

for letter, base, signed in SIGNEDNESS:
    rounded = partial(round_to_integer, signed=signed)
    define(
        f"f2{letter}32_rtne", f"float32 -> {base}32", rounded, since=(25, 3) if signed else (26, 2), controls="exact"
    )
    for width in (8, 16, 32):
        saturated = partial(truncate_saturating, width=width, signed=signed)
        define(
            f"f2{letter}{width}_sat", f"float -> {base}{width}", saturated, since=UNDATED, controls="nnan ninf exact"
        )

for kind in ("f2i", "f2u", "i2f", "u2f"):
    _conversion(f"{kind}mp", kind, 32, 16, since=(20, 3), full_precision=f"{kind}32")
_conversion("f2fmp", "f2f", 32, 16, since=(20, 1), full_precision="mov")
_conversion("i2imp", "i2i", 32, 16, since=(20, 2), full_precision="mov")
_conversion("u2ump", "u2u", "", 16, since=(20, 2), until=(20, 3), full_precision="u2u32")
formerly("f2fmp", (20, 3), "float -> float16", full_precision="f2f32")
formerly("i2imp", (20, 3), "int -> int16", full_precision="i2i32")

# Before conversions had a width in their names, `d` stood for a 64-bit float.
for name in ("f2i", "f2u", "d2i", "d2u", "i2f", "i2d", "u2f", "u2d", "d2f", "f2d", "d2b"):
    source_bits, width = (64 if letter == "d" else 32 for letter in name[::2])
    _conversion(name, name.replace("d", "f"), source_bits, width, until=(17, 1))
for kind in ("i2b", "f2b"):
    _conversion(kind, kind, "", 32, until=(19, 0))
    formerly(kind, (17, 1), f"{BASES[kind[0]]}32 -> bool32")
define("b2f", "bool32 -> float", lambda call, x: as_float(x, call.size), until=(19, 0))
define("b2i", "bool32 -> int", lambda call, x: bv.from_bool(x, call.size, 1), until=(19, 0))
for kind in ("b2f", "b2i"):
    formerly(kind, (17, 1), f"bool32 -> {BASES[kind[2]]}32", meaning=partial(MEANINGS[kind], width=32))
