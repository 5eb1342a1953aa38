"""Operations on bit vectors that several families share. None needs more than 64 bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from nirverify.terms import Term, bv, logic
from nirverify.terms.core import ordered
from nirverify.terms.logic import ite


def split(x: Term, width: int) -> list[Term]:
    """The fields of that width, least significant first."""
    return [bv.extract(x, low + width - 1, low) for low in range(0, x.width, width)]


def join(parts: Sequence[Term]) -> Term:
    """The inverse of `split`."""
    return bv.concat(*reversed(parts))


def low_bits(x: Term, count: int, signed: bool = False) -> Term:
    """The lowest bits, extended back to the full width."""
    return bv.resize(bv.resize(x, count), x.width, signed)


def negative(x: Term) -> Term:
    return bv.slt(x, 0)


def pick(index: Term, options: Sequence[Term], otherwise: Term) -> Term:
    for position, option in enumerate(options):
        otherwise = ite(logic.eq(index, position), option, otherwise)
    return otherwise


def less(signed: bool) -> Callable[[Term | int, Term | int], Term]:
    return bv.slt if signed else bv.ult


def shift_right(signed: bool) -> Callable[[Term, Term | int], Term]:
    return bv.ashr if signed else bv.lshr


def minimum(a: Term, b: Term, signed: bool = False) -> Term:
    a, b = ordered(a, b)
    return ite(less(signed)(a, b), a, b)


def maximum(a: Term, b: Term, signed: bool = False) -> Term:
    a, b = ordered(a, b)
    return ite(less(signed)(a, b), b, a)


def clamp(x: Term, low: int, high: int) -> Term:
    """Of a signed value."""
    return ite(bv.slt(x, low), bv.const(low, x.width), ite(bv.slt(high, x), bv.const(high, x.width), x))


def limits(width: int, signed: bool) -> tuple[int, int]:
    low = -(1 << width - 1) if signed else 0
    return low, low + (1 << width) - 1


def saturate(x: Term, width: int, signed: bool) -> Term:
    """Narrowed to the nearest value that fits."""
    low, high = limits(width, signed)
    return bv.resize(clamp(x, low, high) if signed else minimum(x, bv.const(high, x.width)), width)


def carries(a: Term, b: Term) -> Term:
    a, b = ordered(a, b)
    return bv.ult(a + b, a)


def add_unsigned_saturating(a: Term, b: Term) -> Term:
    return ite(carries(a, b), bv.const(-1, a.width), a + b)


def subtract_unsigned_saturating(a: Term, b: Term) -> Term:
    return ite(bv.ult(a, b), bv.const(0, a.width), a - b)


def distance(a: Term, b: Term, signed: bool = False) -> Term:
    return ite(less(signed)(a, b), b - a, a - b)


def wide_product(a: Term, b: Term, signed: bool = False) -> Term:
    return bv.resize(a, 2 * a.width, signed) * bv.resize(b, 2 * a.width, signed)


def masked_count(count: Term, width: int) -> Term:
    """A shift count modulo `width`, at that width."""
    if width == 1:
        return bv.const(0, 1)
    return bv.resize(bv.resize(count, width.bit_length() - 1), width)


def rotate_left(x: Term, count: Term) -> Term:
    return x << masked_count(count, x.width) | bv.lshr(x, masked_count(-count, x.width))


def rotate_right(x: Term, count: Term) -> Term:
    return rotate_left(x, -count)


def funnel(high: Term, low: Term, count: Term) -> Term:
    """The low word of the pair, shifted right."""
    return bv.resize(bv.lshr(bv.concat(high, low), bv.resize(count, 2 * low.width)), low.width)


def drop_rounding(x: Term, count: int) -> Term:
    """Shifted right, rounding to nearest even. The top bit must be clear."""
    return bv.lshr(x + ((1 << count - 1) - 1) + (bv.lshr(x, count) & 1), count)
