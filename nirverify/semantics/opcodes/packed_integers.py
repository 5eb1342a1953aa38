"""Arithmetic on the bytes or halves of a 32-bit word."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes import words
from nirverify.semantics.opcodes.integers import add_saturating
from nirverify.semantics.opcodes.registry import OLDEST, UNDATED, alias, define, formerly, plain
from nirverify.terms import Term, bv, logic


def _products(a: Term, b: Term, width: int, signs: tuple[bool, bool]) -> list[Term]:
    left, right = (
        [bv.resize(part, 32, signed) for part in words.split(x, width)] for x, signed in zip((a, b), signs, strict=True)
    )
    return list(map(bv.mul, left, right))


def dot(call: Call, a: Term, b: Term, c: Term, width: int, signs: tuple[bool, bool]) -> Term:
    return reduce(bv.add, _products(a, b, width, signs)) + c


def saturating_dot(call: Call, a: Term, b: Term, c: Term, width: int, signs: tuple[bool, bool]) -> Term:
    products = _products(a, b, width, signs)
    total = reduce(bv.add, products)
    if not signs[0]:
        if width == 16:
            call.poison_if(words.carries(*products))
        return words.add_unsigned_saturating(total, c)
    if width == 8:
        return add_saturating(total, c)
    # The only signed sum that does not fit is 2^31.
    wrapped = logic.ite(words.negative(c), total + c, bv.const((1 << 31) - 1, 32))
    return logic.ite(logic.eq(total, 1 << 31), wrapped, add_saturating(total, c))


def sum_of_distances(reference: Term, x: Term, total: Term, masked: bool = True) -> Term:
    for a, b in zip(words.split(bv.resize(reference, 32), 8), words.split(bv.resize(x, 32), 8), strict=True):
        distance = logic.ite(logic.eq(a, 0) & logic.truth(masked), a, words.distance(a, b))
        total += bv.resize(distance, total.width)
    return total


def sliding_distances(reference: Term, window: list[Term], totals: list[Term]) -> list[Term]:
    both = words.join(window)
    return [sum_of_distances(reference, bv.extract(both, 8 * i + 31, 8 * i), total) for i, total in enumerate(totals)]


def _bytewise(operation: Callable[[Term, Term], Term], call: Call, a: Term, b: Term) -> Term:
    return words.join(list(map(operation, words.split(a, 8), words.split(b, 8))))


def _unorm_product(a: Term, b: Term) -> Term:
    return bv.resize(bv.udiv(words.wide_product(a, b), 255), 8)


for name, width, signs in (
    ("sdot_4x8_iadd", 8, (True, True)),
    ("udot_4x8_uadd", 8, (False, False)),
    ("sudot_4x8_iadd", 8, (True, False)),
    ("sdot_2x16_iadd", 16, (True, True)),
    ("udot_2x16_uadd", 16, (False, False)),
):
    base = "int" if signs[0] else "uint"
    for suffix, meaning in (("", dot), ("_sat", saturating_dot)):
        output = "int" if name + suffix == "udot_4x8_uadd_sat" else base  # as Mesa declares it
        define(
            name + suffix,
            f"uint32, uint32, {base}32 -> {output}32",
            partial(meaning, width=width, signs=signs),
            since=(21, 3),
            commutative=signs[0] == signs[1],
        )
for name in ("udot_4x8_uadd_sat", "udot_2x16_uadd_sat"):
    formerly(name, UNDATED, "uint32, uint32, int32 -> int32")

define("msad_4x8", "uint32, uint32, uint32 -> uint32", plain(sum_of_distances), since=(24, 0))
define("mqsad_4x8", "uint32[1], uint32[2], uint32[4] -> uint32[4]", plain(sliding_distances), since=(24, 1))
define(
    "sad_u8x4",
    "uint[1], uint[1], uint[1] -> uint[1]",
    plain(partial(sum_of_distances, masked=False)),
    since=(21, 2),
    until=(24, 0),
)

for name, base, operation in (
    ("usadd_4x8_vc4", "int32", words.add_unsigned_saturating),
    ("ussub_4x8_vc4", "int32", words.subtract_unsigned_saturating),
    ("umin_4x8_vc4", "int32", words.minimum),
    ("umax_4x8_vc4", "int32", words.maximum),
    ("umul_unorm_4x8_vc4", "uint32", _unorm_product),
):
    commutative = operation is not words.subtract_unsigned_saturating
    define(name, f"{base}, {base} -> {base}", partial(_bytewise, operation), since=(21, 2), commutative=commutative)
    if base == "uint32":
        formerly(name, (24, 2), "int32, int32 -> int32")
    alias(name.removesuffix("_vc4"), name, OLDEST, (21, 2))
