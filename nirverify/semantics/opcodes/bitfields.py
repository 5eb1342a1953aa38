"""Shifts, bit scans and bit fields."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes import words
from nirverify.semantics.opcodes.integers import SIGNEDNESS
from nirverify.semantics.opcodes.registry import AFTER_26_2, define, formerly, plain
from nirverify.terms import Term, bv, logic
from nirverify.terms.logic import ite

NOT_FOUND = bv.const(-1, 32)


def shift(operation: Callable[[Term, Term], Term], call: Call, x: Term, count: Term) -> Term:
    if not call.dialect.has(Feature.MASKED_SHIFTS):
        call.undefined_if(bv.ult(x.width - 1, count))
    return operation(x, words.masked_count(count, x.width))


def _zeros_before_a_one(x: Term, from_top: bool) -> Term:
    """As a 32-bit count, found by halving. `x` must not be zero."""
    digits = []
    while x.width > 1:
        near, far = words.split(x, x.width // 2)[:: -1 if from_top else 1]
        digits.append(bv.from_bool(logic.eq(near, 0), 1))
        x = ite(logic.eq(near, 0), far, near)
    return bv.concat(bv.const(0, 32 - len(digits)), *digits)


def leading_zeros(x: Term, of_zero: Term = NOT_FOUND) -> Term:
    return ite(logic.eq(x, 0), of_zero, _zeros_before_a_one(x, True))


def lowest_one(x: Term) -> Term:
    return ite(logic.eq(x, 0), NOT_FOUND, _zeros_before_a_one(x, False))


def highest_one(x: Term) -> Term:
    return ite(logic.eq(x, 0), NOT_FOUND, _zeros_before_a_one(x, True) ^ (x.width - 1))


def _unlike_sign(x: Term) -> Term:
    return ite(words.negative(x), ~x, x)


def count_ones(x: Term) -> Term:
    if x.width == 1:
        return x
    low, high = (bv.resize(count_ones(half), x.width.bit_length()) for half in words.split(x, x.width // 2))
    return low + high


def interleave(a: Term, b: Term) -> Term:
    pairs = zip(*(words.split(bv.resize(x, 16), 1) for x in (a, b)), strict=True)
    return words.join([bit for pair in pairs for bit in pair])


def ones(count: Term, width: int) -> Term:
    """A mask of the lowest bits. The count may reach the width."""
    return ~(bv.const(-1, width) << bv.resize(count, width))


def blend(mask: Term, insert: Term, base: Term) -> Term:
    return mask & insert | ~mask & base


def exceeds(offset: Term, count: Term, width: int) -> Term:
    return bv.ult(width, offset) | bv.ult(width, count) | bv.ult(width, offset + count)


def _field(x: Term, offset: Term, count: Term, signed: bool) -> Term:
    """Of a field that lies within the word."""
    if not signed:
        return bv.lshr(x, bv.resize(offset, x.width)) & ones(count, x.width)
    above, unused = (bv.resize(bits, x.width) for bits in (x.width - count - offset, x.width - count))
    return ite(logic.eq(count, 0), bv.const(0, x.width), bv.ashr(x << above, unused))


def _within(call: Call, offset: Term, count: Term, width: int, result: Term) -> Term:
    outside = logic.ne(count, 0) & exceeds(offset, count, width)
    call.poison_if(outside)
    return ite(outside, bv.const(0, result.width), result)


def extract_field(call: Call, x: Term, offset: Term, count: Term, signed: bool) -> Term:
    return _within(call, offset, count, x.width, _field(x, offset, count, signed))


def insert_field(call: Call, base: Term, insert: Term, offset: Term, count: Term) -> Term:
    """In a narrow word, a field may overhang as far as bit 32."""
    width = max(base.width, 32)
    place = bv.resize(offset, width)
    merged = blend(ones(count, width) << place, bv.resize(insert, width) << place, bv.resize(base, width))
    return _within(call, offset, count, width, bv.resize(merged, base.width))


def extract_clipped_field(call: Call, x: Term, offset: Term, count: Term, signed: bool) -> Term:
    """Direct3D's form: the field ends at the top of the word."""
    if call.dialect.has(Feature.MASKED_BITFIELDS):
        offset, count = words.masked_count(offset, 32), words.masked_count(count, 32)
    else:
        call.undefined_if(logic.ne(count, 0) & (words.negative(count) | bv.ult(31, offset)))
    if not signed:
        return _field(x, offset, count, False)
    clipped = logic.ne(count, 0) & bv.ult(31, offset + count)
    return ite(clipped, bv.ashr(x, offset), _field(x, offset, count, True))


def field_mask(call: Call, count: Term, offset: Term) -> Term:
    mask = ones(words.masked_count(count, 32), 32) << words.masked_count(offset, 32)
    if call.dialect.has(Feature.MASKED_BITFIELDS):
        return mask
    outside = bv.ult(31, count | offset) | bv.ult(32, count + offset)
    call.undefined_if(outside)
    return ite(outside, bv.const(0, 32), mask)


def insert_at_mask(mask: Term, insert: Term, base: Term) -> Term:
    return blend(mask, insert << _zeros_before_a_one(mask, False), base)


def _indexed(call: Call, index: Term, results: list[Term]) -> Term:
    call.poison_if(bv.ult(len(results) - 1, index))
    return words.pick(index, results, bv.const(0, results[0].width))


def extract_part(call: Call, x: Term, index: Term, width: int, signed: bool) -> Term:
    parts = words.split(x, min(width, x.width))
    return _indexed(call, index, [bv.resize(part, x.width, signed) for part in parts])


def insert_part(call: Call, x: Term, index: Term, width: int) -> Term:
    part = words.low_bits(x, min(width, x.width))
    return _indexed(call, index, [part << offset for offset in range(0, x.width, width)])


def _test_bit(expected: int, call: Call, x: Term, index: Term) -> Term:
    return logic.eq(bv.resize(bv.lshr(x, words.masked_count(index, x.width)), 1), expected)


for name, base, operation in (("ishl", "int", bv.shl), ("ishr", "int", bv.ashr), ("ushr", "uint", bv.lshr)):
    define(name, f"{base}, uint32 -> {base}", partial(shift, operation))
    formerly(name, (17, 1), f"{base}, {base} -> {base}")
define("urol", "uint, uint32 -> uint", plain(words.rotate_left), since=(19, 2))
define("uror", "uint, uint32 -> uint", plain(words.rotate_right), since=(19, 2))
define(
    "shfr",
    "uint32, uint32, uint32 -> uint32",
    lambda call, high, low, count: words.funnel(high, low, words.masked_count(count, 32)),
    since=(24, 1),
)
for name, expected in (("bitz", 0), ("bitnz", 1)):
    define(name, "uint, uint32 -> bool1", partial(_test_bit, expected), since=(23, 2))
    for bits in (8, 16, 32):
        define(
            f"{name}{bits}", f"uint, uint32 -> bool{bits}", partial(_test_bit, expected), since=(23, 2), until=(26, 2)
        )

define("bit_count", "uint -> uint32", lambda call, x: bv.resize(count_ones(x), 32))
define("find_lsb", "int -> int32", plain(lowest_one))
define("ufind_msb", "uint -> int32", plain(highest_one))
define("ifind_msb", "int32 -> int32", lambda call, x: highest_one(_unlike_sign(x)))
define("ufind_msb_rev", "uint -> int32", plain(leading_zeros), since=(21, 1))
define("ifind_msb_rev", "int32 -> int32", lambda call, x: leading_zeros(_unlike_sign(x)), since=(21, 1))
define("uclz", "uint32 -> uint32", lambda call, x: leading_zeros(x, bv.const(32, 32)), since=(20, 0))
define("bitfield_reverse", "uint -> uint", lambda call, x: bv.concat(*words.split(x, 1)))
define("interleave", "uint, uint -> uint32", plain(interleave), since=(25, 3))
define("interleave_agx", "uint16, uint16 -> uint32", plain(interleave), since=(23, 2), until=(25, 3))
formerly("bit_count", (18, 1), "uint32 -> uint32")
formerly("find_lsb", (18, 1), "int32 -> int32")
formerly("ufind_msb", (18, 1), "uint32 -> int32")
formerly("ifind_msb_rev", (23, 1), "int -> int32")
formerly("ifind_msb_rev", (21, 3), "uint -> int32")
formerly("interleave", (26, 2), "uint16, uint16 -> uint32")
formerly("bitfield_reverse", (25, 2), "uint32 -> uint32")

define("bfm", "int32, int32 -> uint32", field_mask)
define("bfi", "uint32, uint32, uint32 -> uint32", plain(insert_at_mask))
define("bitfield_select", "uint, uint, uint -> uint", plain(blend), since=(19, 2))
define("bitfield_insert", "uint, uint, int32, int32 -> uint", insert_field)
formerly("bitfield_insert", (25, 2), "uint32, uint32, int32, int32 -> uint32")
for letter, base, signed in SIGNEDNESS:
    define(f"{letter}bitfield_extract", f"{base}, int32, int32 -> {base}", partial(extract_field, signed=signed))
    define(f"{letter}bfe", f"{base}32, uint32, uint32 -> {base}32", partial(extract_clipped_field, signed=signed))
    formerly(f"{letter}bitfield_extract", (25, 2), f"{base}32, int32, int32 -> {base}32")
    formerly(f"{letter}bfe", (19, 2), f"{base}32, int32, int32 -> {base}32")
    for bits in (8, 16):
        meaning = partial(extract_part, width=bits, signed=signed)
        define(f"extract_{letter}{bits}", f"{base}, uint32 -> {base}", meaning)
        formerly(f"extract_{letter}{bits}", AFTER_26_2, f"{base}, {base} -> {base}")
for bits in (8, 16):
    define(f"insert_u{bits}", "uint, uint -> uint", partial(insert_part, width=bits), since=(21, 2))
