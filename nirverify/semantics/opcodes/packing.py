"""Packing several values into one word, and unpacking them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes import floats, words
from nirverify.semantics.opcodes.registry import OLDEST, UNDATED, alias, define, formerly
from nirverify.terms import FLOATS, Term, bv, fp, logic


def to_normalised(rounding: Term, x: Term, width: int, signed: bool) -> Term:
    """NaN packs as the least value. A half is scaled as a single, since it cannot hold the factor."""
    x = fp.convert(fp.RNE, floats.clamp(x, -1.0 if signed else 0.0), FLOATS[max(x.width, 32)])
    scaled = fp.mul(rounding, x, fp.const(float(words.limits(width, signed)[1]), x.sort))
    return fp.to_integer(fp.integral(fp.RNE, scaled), width, signed)


def from_normalised(rounding: Term, x: Term, signed: bool) -> Term:
    greatest = fp.const(float(words.limits(x.width, signed)[1]), FLOATS[32])
    value = fp.div(rounding, fp.from_integer(rounding, x, FLOATS[32], signed), greatest)
    return logic.ite(logic.eq(x, 1 << x.width - 1), fp.const(-1.0, value.sort), value) if signed else value


def pack_normalised(call: Call, parts: list[Term], signed: bool) -> Term:
    rounding = call.rounding(max(parts[0].width, 32))
    return words.join([to_normalised(rounding, x, 32 // len(parts), signed) for x in parts])


def unpack_normalised(call: Call, x: Term, width: int, signed: bool) -> list[Term]:
    return [from_normalised(call.rounding(32), part, signed) for part in words.split(x, width)]


def pack_halves(toward: Term, call: Call, *parts: Term) -> Term:
    return words.join([call.bits(call.quantize(toward, x, 16)) for x in parts])


def unpack_halves(call: Call, x: Term, always_flush: bool = False) -> list[Term]:
    follows_mode = call.dialect.has(Feature.HALF_UNPACK_FLUSHES) and not always_flush
    flushes = call.machine.flushes(16) if follows_mode else logic.truth(always_flush)
    return [fp.convert(fp.RNE, fp.flush(flushes, fp.from_bits(half)), FLOATS[32]) for half in words.split(x, 16)]


def _component(meaning: Callable[..., list[Term]], index: int) -> Callable[..., Term]:
    return lambda *arguments: meaning(*arguments)[index]


def _unpack(call: Call, x: Term, width: int) -> list[Term]:
    return words.split(x, width)


def pack_truncated(call: Call, parts: list[Term]) -> Term:
    return words.join([bv.resize(x, 32 // len(parts)) for x in parts])


def pack_saturated(call: Call, parts: list[Term], signed: bool) -> Term:
    return words.join([words.saturate(x, 16, signed) for x in parts])


for total, width, since, split_since in (
    (64, 32, (17, 1), (17, 1)),
    (64, 16, (18, 2), None),
    (32, 16, (18, 2), (18, 2)),
    (32, 8, (20, 2), (21, 3)),
):
    count = total // width
    shape, unpack = f"{total}_{count}x{width}", partial(_unpack, width=width)
    define(f"pack_{shape}", f"uint{width}[{count}] -> uint{total}[1]", lambda call, x: words.join(x), since=since)
    define(f"unpack_{shape}", f"uint{total}[1] -> uint{width}[{count}]", unpack, since=since)
    if split_since:
        signature = f"{f'uint{width}, ' * count} -> uint{total}"
        define(f"pack_{shape}_split", signature, lambda call, *parts: words.join(parts), since=split_since)
    for index, axis in enumerate("xy" if count == 2 else ""):
        define(f"unpack_{shape}_split_{axis}", f"uint{total} -> uint{width}", _component(unpack, index), since=since)
for name in ("pack_{}", "pack_{}_split", "unpack_{}", "unpack_{}_split_x", "unpack_{}_split_y"):
    alias(name.format("double_2x32"), name.format("64_2x32"), OLDEST, (17, 1))
alias("pack_double_2x32_dxil", "pack_64_2x32", (21, 1))
alias("unpack_double_2x32_dxil", "unpack_64_2x32", (21, 1))

define("pack_uvec2_to_uint", "uint32[2] -> uint32[1]", pack_truncated)
define("pack_uvec4_to_uint", "uint32[4] -> uint32[1]", pack_truncated)
define("pack_uint_2x16", "uint32[2] -> uint32[1]", partial(pack_saturated, signed=False), since=(22, 1))
define("pack_sint_2x16", "int32[2] -> int32[1]", partial(pack_saturated, signed=True), since=(22, 1))

for kind, signed in (("snorm", True), ("unorm", False)):
    pack = partial(pack_normalised, signed=signed)
    define(f"pack_{kind}_2x16", "float[2] -> uint32[1]", pack, controls="nnan ninf exact")
    define(f"pack_{kind}_4x8", "float32[4] -> uint32[1]", pack, controls="nnan ninf exact")
    formerly(f"pack_{kind}_2x16", (23, 1), "float32[2] -> uint32[1]")
    for count, width in ((2, 16), (4, 8)):
        unpack = partial(unpack_normalised, width=width, signed=signed)
        define(f"unpack_{kind}_{count}x{width}", f"uint32[1] -> float32[{count}]", unpack, controls="nsz exact")

TWO_SINGLES = "float32[1], float32[1] -> uint32[1]"
define("pack_half_2x16", "float32[2] -> uint32[1]", lambda call, parts: pack_halves(fp.RNE, call, *parts))
define("pack_half_2x16_split", TWO_SINGLES, partial(pack_halves, fp.RNE))
define("pack_half_2x16_rtz_split", TWO_SINGLES, partial(pack_halves, fp.RTZ), since=(23, 1))

unpack_flushed = partial(unpack_halves, always_flush=True)
define("unpack_half_2x16", "uint32[1] -> float32[2]", unpack_halves)
define("unpack_half_2x16_flush_to_zero", "uint32[1] -> float32[2]", unpack_flushed, since=(19, 3), until=(24, 2))
define("unpack_half_x_dxil", "uint32 -> float32", _component(unpack_halves, 0), since=UNDATED)
for index, axis in enumerate("xy"):
    name = f"unpack_half_2x16_split_{axis}"
    define(name, "uint32 -> float32", _component(unpack_halves, index), until=(26, 1))
    formerly(name, (18, 3), "uint32[1] -> float32[1]")
    define(
        f"{name}_flush_to_zero", "uint32 -> float32", _component(unpack_flushed, index), since=(19, 3), until=(24, 2)
    )
