"""Opcodes of one vendor's hardware that belong to no other family."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes import bitfields, integers, packing, words
from nirverify.semantics.opcodes.registry import AFTER_26_2, UNDATED, alias, define, formerly, plain
from nirverify.terms import FLOATS, Term, bv, fp, logic
from nirverify.terms.logic import ite

Binary = Callable[[Term, Term], Term]
WORD, TWO_WORDS, THREE_WORDS = "uint32 -> uint32", "uint32, uint32 -> uint32", "uint32, uint32, uint32 -> uint32"
THREE_INTS = "int32, int32, int32 -> int32"


def _masked(shift: Binary) -> Binary:
    return lambda x, count: shift(x, words.masked_count(count, x.width))


def _shift_then(shift: Binary, combine: Binary, call: Call, x: Term, count: Term, other: Term) -> Term:
    return combine(shift(x, count), other)


def _sign_byte(byte: Term) -> Term:
    return bv.ashr(byte, 7)


# AMD


def cube(call: Call, direction: list[Term]) -> list[Term]:
    """The two coordinates on a cube map's face, twice the major axis, and the face. Later axes win ties."""
    x, y, z = direction
    zero, two = fp.const(0.0, x.sort), fp.const(2.0, x.sort)
    result = [zero] * 4
    for index, (axis, front, back) in enumerate(((x, (-y, -z), (-y, z)), (y, (z, x), (-z, x)), (z, (-y, x), (-y, -x)))):
        major = logic.all_of(fp.le(fp.abs_(other), fp.abs_(axis)) for other in direction)
        faces = (fp.const(2.0 * index + side, x.sort) for side in (0, 1))
        t, s, face = (ite(fp.lt(axis, zero), b, a) for a, b in (*zip(front, back, strict=True), faces))
        result = [ite(major, new, old) for new, old in zip((t, s, call.mul(axis, two), face), result, strict=True)]
    return result


def cube_face_coordinates(call: Call, direction: list[Term]) -> list[Term]:
    t, s, major, _ = cube(call, direction)
    return [call.add(call.mul(x, call.hardware("rcp", major)), fp.const(0.5, x.sort)) for x in (s, t)]


def permute_bytes_amd(high: Term, low: Term, selectors: Term) -> Term:
    data = words.split(bv.concat(high, low), 8)
    options = [*data, *map(_sign_byte, data[1::2]), bv.const(0, 8)]
    return words.join([words.pick(selector, options, bv.const(-1, 8)) for selector in words.split(selectors, 8)])


define("cube_amd", "float32[3] -> float32[4]", cube, since=(23, 2))
alias("cube_r600", "cube_amd", (21, 1), (23, 2))
define("cube_face_coord", "float32[3] -> float32[2]", cube_face_coordinates, since=(18, 1), until=(21, 2))
define("cube_face_index", "float32[3] -> float32[1]", lambda call, v: cube(call, v)[3], since=(18, 1), until=(21, 2))
for name in ("cube_face_coord", "cube_face_index"):
    alias(f"{name}_amd", name, (21, 2), (23, 2))
define("alignbyte_amd", THREE_WORDS, lambda call, a, b, count: words.funnel(a, b, (count & 3) << 3), since=(25, 0))
define("byte_perm_amd", THREE_WORDS, plain(permute_bytes_amd), since=(25, 2))

# Apple


def extract_from_pair(call: Call, low: Term, high: Term, offset: Term, count: Term) -> Term:
    call.undefined_if(bv.ult(32, count))
    field = words.funnel(high, low, offset & 0x7F)
    return ite(logic.eq(count, 0), field, field & bitfields.ones(count, 32))


def product_and_shifted(combine: Binary, call: Call, a: Term, b: Term, c: Term, count: Term) -> Term:
    call.undefined_if(bv.ult(4, bv.resize(count, 64, True)))
    return combine(a * b, c << count)


def address(signed: bool, call: Call, base: Term, index: Term, count: Term) -> Term:
    call.undefined_if(bv.ult(63, count))
    return base + (bv.resize(index, 64, signed) << words.masked_count(count, 64))


def unflushed_extreme(beats: Binary, call: Call, *_: Term) -> Term:
    """Compares as floats, and passes the winner's bits on."""
    a, b = (call.flush(fp.from_bits(x)) for x in call.operands)
    return ite(beats(a, b) | fp.is_nan(b), *call.operands)


define("extr_agx", f"uint32, {THREE_WORDS}", extract_from_pair, since=(23, 1))
define("imadshl_agx", "int, int, int, int -> int", partial(product_and_shifted, operator.add), since=(23, 2))
define("imsubshl_agx", "int, int, int, int -> int", partial(product_and_shifted, operator.sub), since=(23, 2))
define("ilea_agx", "uint64, int32, uint32 -> uint64", partial(address, True), since=(25, 0))
define("ulea_agx", "uint64, uint32, uint32 -> uint64", partial(address, False), since=(25, 0))
define(
    "bounds_agx",
    "int, int, int -> int",
    lambda call, data, end, bound: ite(bv.sle(end, bound), data, bv.const(0, data.width)),
    since=(24, 3),
)
for name, beats in (("fmin_agx", fp.lt), ("fmax_agx", lambda a, b: fp.lt(b, a))):
    define(name, TWO_WORDS, partial(unflushed_extreme, beats), since=(24, 3), commutative=True, controls="nnan ninf")
    formerly(name, UNDATED, "float32, float32 -> uint32")

# Arm

define(
    "b32fcsel_mdg",
    "bool32, float, float -> uint",
    lambda call, c, a, b: ite(c, *call.operands[1:]),
    since=(23, 2),
    selection=True,
)
for name, base, shift in (
    ("arshift", "int", _masked(bv.ashr)),
    ("lshift", "uint", _masked(bv.shl)),
    ("rshift", "uint", _masked(bv.lshr)),
    ("lrot", "uint", words.rotate_left),
    ("rrot", "uint", words.rotate_right),
):
    for suffix, combine in (("and", operator.and_), ("or", operator.or_), ("xor", operator.xor)):
        signature = f"{base}, uint8, uint -> {base}"
        define(f"{name}_{suffix}_pan", signature, partial(_shift_then, shift, combine), since=(26, 2))

# Broadcom


def _halves(x: Term) -> list[Term]:
    return [fp.from_bits(half) for half in words.split(x, 16)]


def normalise_halves(widths: tuple[int, int], signed: bool, x: Term) -> Term:
    """Each half keeps its place. NaN becomes 0."""
    parts = [
        ite(fp.is_nan(half), bv.const(0, width), packing.to_normalised(fp.RNE, half, width, signed))
        for half, width in zip(_halves(x), widths, strict=True)
    ]
    return words.join([bv.resize(part, 16, signed) for part in parts])


def to_unsigned_float(half: Term, width: int) -> Term:
    """From the bits of a half, which has the same five exponent bits."""
    infinity = 31 << width - 5
    value = fp.from_bits(half)
    finite = words.minimum(words.drop_rounding(half, 15 - width), bv.const(infinity - 1, 16))
    code = ite(fp.is_negative(value), bv.const(0, 16), ite(fp.is_inf(value), bv.const(infinity, 16), finite))
    return bv.resize(ite(fp.is_nan(value), bv.const(infinity + 1, 16), code), width)


def _pack_halves(
    narrow: Callable[[Term, int], Term], widths: tuple[int, ...], call: Call, low: Term, high: Term
) -> Term:
    return words.join(list(map(narrow, words.split(bv.concat(high, low), 16), widths)))


def _single_to_normalised(signed: bool, call: Call, x: Term) -> Term:
    return bv.resize(packing.to_normalised(fp.RNE, fp.from_bits(x, FLOATS[32]), 16, signed), 32)


def _normalised_to_single(signed: bool, call: Call, x: Term) -> Term:
    return fp.to_bits(packing.from_normalised(fp.RNE, bv.resize(x, 16), signed))


v3d = partial(define, since=(24, 0))
v3d("pack_32_to_r11g11b10_v3d", TWO_WORDS, partial(_pack_halves, to_unsigned_float, (11, 11, 10)))
v3d("pack_uint_32_to_r10g10b10a2_v3d", TWO_WORDS, partial(_pack_halves, bv.resize, (10, 10, 10, 2)))
v3d("pack_4x16_to_4x8_v3d", TWO_WORDS, partial(_pack_halves, bv.resize, (8, 8, 8, 8)))
v3d("pack_2x32_to_2x16_v3d", "uint32[1], uint32[1] -> uint32[1]", lambda call, *x: packing.pack_truncated(call, [*x]))
for name, widths in {"unorm_2x8": (8, 8), "snorm_2x8": (8, 8), "unorm_2x10": (10, 10), "unorm_10_2": (10, 2)}.items():
    v3d(f"pack_2x16_to_{name}_v3d", WORD, plain(partial(normalise_halves, widths, name.startswith("snorm"))))
for name, signed in (("snorm", True), ("unorm", False)):
    v3d(f"f2{name}_16_v3d", WORD, partial(_single_to_normalised, signed))
    define(f"{name}2f_16_v3d", WORD, partial(_normalised_to_single, signed), since=UNDATED)

# Imagination


def copy_sign(call: Call, x: Term, source: Term) -> Term:
    negative = ite(fp.is_nan(source), words.negative(call.operands[1]), fp.is_negative(source))
    return ite(negative, -fp.abs_(x), fp.abs_(x))


define("fcopysign_pco", "float, float -> float", copy_sign, since=UNDATED)

# Intel


def subtract_saturating_intel(call: Call, a: Term, b: Term) -> Term:
    call.undefined_if(logic.eq(b, 1 << b.width - 1))
    return integers.subtract_saturating(a, b)


def _multiply_add_32x16(signed: bool, call: Call, a: Term, b: Term, c: Term) -> Term:
    return integers.product_32x16(a, b, signed) + c


define("isub_sat_intel", "int, int -> int", subtract_saturating_intel, since=AFTER_26_2)
define("imad_32x16_intel", THREE_INTS, partial(_multiply_add_32x16, True), since=AFTER_26_2)
define("umad_32x16_intel", THREE_WORDS, partial(_multiply_add_32x16, False), since=AFTER_26_2)

# NVIDIA


def permute_bytes_nv(selectors: Term, low: Term, high: Term) -> Term:
    data = words.split(bv.concat(high, low), 8)

    def select(selector: Term) -> Term:
        byte = words.pick(bv.resize(selector, 3), data[:-1], data[-1])
        return ite(bv.bit(selector, 3), _sign_byte(byte), byte)

    return words.join([select(selector) for selector in words.split(selectors, 4)[:4]])


define("prmt_nv", THREE_WORDS, plain(permute_bytes_nv), since=(24, 2))
define("lea_nv", "uint, uint, uint32 -> uint", lambda call, a, b, count: a + _masked(bv.shl)(b, count), since=(25, 1))

# Qualcomm


def mixed_halves_product(a: Term, b: Term, c: Term) -> Term:
    return bv.concat(words.split(a, 16)[0] * words.split(b, 16)[1], bv.const(0, 16)) + c


define("imadsh_mix16", THREE_INTS, plain(mixed_halves_product), since=(19, 2))
formerly("imadsh_mix16", (20, 1), "int32[1], int32[1], int32[1] -> int32[1]")
define(
    "imad24_ir3", THREE_INTS, lambda call, a, b, c: integers.product_24(a, b, True) + c, since=(19, 3), commutative=True
)
define("andg_ir3", "uint, uint, uint -> uint", lambda call, a, b, c: a & b | c, since=(25, 0), commutative=True)
for name, shift in (("shr", _masked(bv.lshr)), ("shl", _masked(bv.shl))):
    for suffix, combine in (("m", operator.and_), ("g", operator.or_)):
        define(f"{name}{suffix}_ir3", "uint, uint32, uint -> uint", partial(_shift_then, shift, combine), since=(25, 0))

# Vivante

define(
    "bitfield_insert_etna",
    "uint, uint, int32[2] -> uint",
    lambda call, base, insert, field: bitfields.insert_field(call, base, insert, *field),
    since=(26, 2),
)
