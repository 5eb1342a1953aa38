"""True facts about costly operations, for queries that leave those uninterpreted.

The tests prove each in a small format, and try it in the real ones.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from nirverify.terms import Term, bv, fp, hardware
from nirverify.terms.fp import abs_, is_inf, is_nan, is_negative, is_zero
from nirverify.terms.logic import TRUE, all_of, eq, implies, ite


def _number(value: float, like: Term) -> Term:
    return fp.const(value, like.sort)


def _not_above(a: Term, b: Term) -> Term:
    """Also true where either is NaN."""
    return ~fp.lt(b, a)


def _sum(r: Term, mode: Term, a: Term, b: Term) -> Iterator[Term]:
    yield eq(is_nan(r), is_nan(a) | is_nan(b) | (is_inf(a) & eq(a, -b)))
    yield implies(is_zero(r), eq(is_negative(r), is_negative(a) & is_negative(b)))
    yield is_nan(r) | (eq(is_zero(r), fp.eq(a, -b)) & eq(fp.lt(r, _number(0.0, r)), fp.lt(a, -b)))
    for x, y in ((a, b), (b, a)):
        yield implies((is_zero(y) & ~is_zero(x)) | (is_inf(x) & ~is_nan(r)), eq(r, x))
        yield implies(is_negative(y), _not_above(r, x)) & (is_negative(y) | _not_above(x, r))


def _product(r: Term, mode: Term, a: Term, b: Term) -> Iterator[Term]:
    yield eq(is_nan(r), is_nan(a) | is_nan(b) | (is_zero(a) & is_inf(b)) | (is_inf(a) & is_zero(b)))
    yield is_nan(r) | eq(is_negative(r), is_negative(a) ^ is_negative(b))
    one = _number(1.0, r)
    for x, y in dict.fromkeys(((a, b), (b, a))):
        yield is_nan(r) | (implies(is_zero(x), is_zero(r)) & implies(is_inf(x), is_inf(r)))
        yield fp.lt(one, abs_(x)) | _not_above(abs_(r), abs_(y))
        yield fp.lt(abs_(x), one) | _not_above(abs_(y), abs_(r))


def _fused(r: Term, mode: Term, a: Term, b: Term, c: Term) -> Iterator[Term]:
    negative = is_negative(a) ^ is_negative(b)
    infinite, zero = is_inf(a) | is_inf(b), is_zero(a) | is_zero(b)
    cancels = is_inf(c) & (negative ^ is_negative(c))
    yield eq(is_nan(r), is_nan(a) | is_nan(b) | is_nan(c) | (infinite & (zero | cancels)))
    yield is_nan(r) | implies((zero & ~is_zero(c)) | is_inf(c), eq(r, c))
    yield is_nan(r) | implies(zero & is_zero(c), eq(r, fp.signed_zero(negative & is_negative(c), r.sort)))
    yield is_nan(r) | implies(infinite, is_inf(r) & eq(is_negative(r), negative))
    yield is_nan(r) | implies(eq(negative, is_negative(c)), eq(is_negative(r), negative))
    yield implies(negative, _not_above(r, c)) & (negative | _not_above(c, r))
    yield implies(is_zero(c) & ~zero, eq(r, fp.mul(mode, a, b)))
    # A product of magnitude at most 1 cannot outweigh an addend of at least 1.
    one = _number(1.0, r)
    small = fp.le(abs_(a), one) & fp.le(abs_(b), one) & fp.le(one, abs_(c))
    yield implies(small, is_zero(r) | eq(is_negative(r), is_negative(c)))


def _either_order(same: Callable[[Term, Term], Term], one: Term, other: Term) -> Term:
    (a, b), (c, d) = (term.args[1:3] if term.sort.kind == "fp" else term.args for term in (one, other))
    return (same(a, c) & same(b, d)) | (same(a, d) & same(b, c))


def _same_magnitude(a: Term, b: Term) -> Term:
    return eq(abs_(a), abs_(b))


def _two_sums(r: Term, s: Term) -> Iterator[Term]:
    yield implies(_either_order(fp.le, r, s), _not_above(r, s))
    yield implies(_either_order(fp.le, s, r), _not_above(s, r))
    yield implies(_either_order(eq, r, s), eq(r, s))
    yield implies(_either_order(lambda a, b: fp.eq(a, -b), r, s), is_nan(r) | fp.eq(r, -s))


def _two_products(r: Term, s: Term) -> Iterator[Term]:
    yield implies(_either_order(_same_magnitude, r, s), _same_magnitude(r, s))


def _two_fused(r: Term, s: Term) -> Iterator[Term]:
    same_product = _either_order(_same_magnitude, r, s)
    same_sign = eq(*[is_negative(t.args[1]) ^ is_negative(t.args[2]) for t in (r, s)])
    c, d = r.args[3], s.args[3]
    yield implies(same_product & same_sign & eq(c, d), eq(r, s))
    yield implies(same_product & ~same_sign & fp.eq(c, -d), is_nan(r) | fp.eq(r, -s))


def _keeps_sign_and_nan(r: Term, x: Term) -> Term:
    """`is_nan` and its kin look through a rounding, and so would say nothing of what stands in for it."""
    negative = fp.lt(r, _number(0.0, r)) | eq(r, _number(-0.0, r))
    return eq(eq(r, _number(math.nan, r)), is_nan(x)) & eq(negative, is_negative(x))


def _whole(r: Term, mode: Term, x: Term) -> Iterator[Term]:
    one = _number(1.0, r)
    yield _keeps_sign_and_nan(r, x) & eq(eq(abs_(r), _number(math.inf, r)), is_inf(x))
    yield implies(is_zero(x), is_zero(r)) & (is_zero(r) | _not_above(one, abs_(r)))
    yield implies(fp.le(abs_(x), one), fp.le(abs_(r), one)) & implies(is_zero(r), fp.lt(abs_(x), one))
    yield implies(eq(mode, fp.RTN), _not_above(r, x)) & implies(eq(mode, fp.RTP), _not_above(x, r))
    yield implies(eq(mode, fp.RTZ), _not_above(abs_(r), abs_(x)))


def _converted(r: Term, mode: Term, x: Term) -> Iterator[Term]:
    yield _keeps_sign_and_nan(r, x)
    yield implies(is_zero(x), is_zero(r)) & implies(is_inf(x), is_inf(r))
    if r.sort.exponent > x.sort.exponent and r.sort.fraction > x.sort.fraction:
        yield implies(is_zero(r), is_zero(x)) & implies(is_inf(r), is_inf(x))
    one, other_one = _number(1.0, r), _number(1.0, x)
    yield implies(fp.lt(abs_(r), one), fp.lt(abs_(x), other_one)) & implies(
        fp.lt(one, abs_(r)), fp.lt(other_one, abs_(x))
    )


def _two_roundings(r: Term, s: Term) -> Iterator[Term]:
    (mode, x), (other_mode, y) = r.args, s.args
    same_mode = eq(mode, other_mode)
    yield implies(same_mode, implies(fp.le(x, y), _not_above(r, s)) & implies(fp.le(y, x), _not_above(s, r)))


def _integer_product(r: Term, a: Term, b: Term) -> Iterator[Term]:
    for x, y in ((a, b), (b, a)):
        yield implies(eq(x, 0), eq(r, 0)) & implies(eq(x, 1), eq(r, y)) & implies(eq(x, -1), eq(r, -y))
    yield eq(bv.bit(r, 0), bv.bit(a, 0) & bv.bit(b, 0))
    if a.op == b.op == "bv.sext" and (bits := a.args[0].width + b.args[0].width) <= r.width:
        # Only the two least numbers give the greatest product.
        most, least = 1 << bits - 2, all_of(eq(x.args[0], 1 << x.args[0].width - 1) for x in (a, b))
        yield bv.slt(-most, r) & bv.sle(r, most) & eq(eq(r, most), least)


def _two_integer_products(r: Term, s: Term) -> Iterator[Term]:
    if r.sort == s.sort:
        yield implies(_either_order(eq, r, s), eq(r, s))


def _congruence(r: Term, s: Term) -> Iterator[Term]:
    yield implies(all_of(map(eq, r.args, s.args)), eq(r, s))


def _two_divisions(r: Term, s: Term) -> Iterator[Term]:
    """Extending both operands leaves the low bits of the result alone."""
    narrow, wide = sorted((r, s), key=lambda term: term.width)
    extended = [bv.resize(x, wide.width, signed=r.op.startswith("bv.s")) for x in narrow.args]
    yield implies(all_of(map(eq, extended, wide.args)), eq(narrow, bv.resize(wide, narrow.width)))


def _remainder(r: Term, a: Term, b: Term) -> Iterator[Term]:
    yield bv.ule(r, a) & (eq(b, 0) | bv.ult(r, b)) & implies(bv.ult(a, b), eq(r, a))


def _signed_remainder(r: Term, a: Term, b: Term) -> Iterator[Term]:
    size, limit = (ite(bv.slt(x, 0), -x, x) for x in (r, b))
    yield (eq(b, 0) | bv.ult(size, limit)) & (eq(r, 0) | eq(bv.slt(r, 0), bv.slt(a, 0)))


def _signed_quotient(r: Term, a: Term, b: Term) -> Iterator[Term]:
    """Division undoes a product that did not overflow."""
    for x, y in (a.args, a.args[::-1]) if a.op == "bv.mul" else ():
        yield implies(eq(y, b) & ~eq(b, 0) & ~bv.signed_product_overflows(x, y), eq(r, x))


def _nothing(*terms: Term) -> Iterator[Term]:
    yield TRUE


ROUNDINGS = ("fp.integral", "fp.convert")  # a solver copes with these, but not in a small format
Lemmas = Callable[..., Iterator[Term]]

LEMMAS: dict[str, tuple[Lemmas, Lemmas]] = {
    "fp.add": (_sum, _two_sums),
    "fp.mul": (_product, _two_products),
    "fp.fma": (_fused, _two_fused),
    "fp.div": (_nothing, _congruence),
    "fp.hardware": (lambda r, *operands: iter(hardware.each_fact(r)), lambda r, s: iter([hardware.relation(r, s)])),
    "fp.integral": (_whole, _two_roundings),
    "fp.convert": (_converted, _two_roundings),
    "bv.mul": (_integer_product, _two_integer_products),
    "bv.urem": (_remainder, _two_divisions),
    "bv.sdiv": (_signed_quotient, _two_divisions),
    "bv.srem": (_signed_remainder, _two_divisions),
    "bv.udiv": (_nothing, _two_divisions),
}
"""By operator: the facts about one application, given it and its operands, and those about two in the same mode.

Those of the arithmetic operators take for granted that rounding is to nearest or toward zero.
"""
