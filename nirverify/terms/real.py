"""Real numbers. Every term is kept as a polynomial in normal form, so that most identities are found by `is`.

Where a function has a pole, its term has some value of no meaning, and the caller must not use it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from nirverify.terms import bv, core
from nirverify.terms import polynomial as poly
from nirverify.terms.core import BOOL, REAL, Sort, Term, bits, intern
from nirverify.terms.evaluate import make
from nirverify.terms.logic import FALSE, eq, ite
from nirverify.terms.plain_reals import ONE, ZERO, number
from nirverify.terms.polynomial import Monomial, Polynomial

HALF = Fraction(1, 2)


PI = intern("real.pi", REAL, (ONE,))


def monomials(x: Term) -> Polynomial:
    if x.is_const:
        return poly.constant(x.value)
    if x.op != "real.polynomial":
        return poly.atom(x)
    return {tuple((x.args[i], exponent) for i, exponent in factors): coefficient for factors, coefficient in x.value}


def _term(p: Polynomial) -> Term:
    if not p.keys() - {()}:
        return number(p.get((), 0))
    items = poly.in_order(p)
    atoms = list(dict.fromkeys(factor for monomial, _ in items for factor, _ in monomial))
    if p == poly.atom(atoms[0]):
        return atoms[0]
    shape = tuple((tuple((atoms.index(x), Fraction(n)) for x, n in m), Fraction(c)) for m, c in items)
    return intern("real.polynomial", REAL, tuple(atoms), shape)


def add(a: Term, b: Term) -> Term:
    return _term(poly.add(monomials(a), monomials(b)))


def mul(a: Term, b: Term) -> Term:
    product = poly.multiply(monomials(a), monomials(b))
    return _term(poly.add(*[poly.scale(_as_sum(monomial), coefficient) for monomial, coefficient in product.items()]))


def _as_sum(monomial: Monomial) -> Polynomial:
    """A product of sines is a sum of sines."""
    sines = [factor for factor, n in monomial if factor.op == "real.sin" and n > 0 for _ in range(min(int(n), 2))][:2]
    if len(sines) < 2:
        return {monomial: 1}
    x, y, quarter_turn = sines[0].args[0], sines[1].args[0], number(HALF) * PI
    rest = poly.multiply({monomial: HALF}, poly.multiply(*[poly.atom(sine, -1) for sine in sines]))
    return monomials(_term(rest) * (sin(x - y + quarter_turn) - sin(x + y + quarter_turn)))


def neg(a: Term) -> Term:
    return _term(poly.scale(monomials(a), -1))


def _only_monomial(x: Term) -> tuple[Monomial, Fraction] | None:
    p = monomials(x)
    return next((monomial, Fraction(coefficient)) for monomial, coefficient in p.items()) if len(p) == 1 else None


def power(x: Term, exponent: Fraction) -> Term:
    """Of |x| where the exponent is not whole."""
    if exponent.denominator != 1:
        return exp2(number(exponent) * log2(x)) if x is not ZERO else x
    if exponent >= 0:
        return reduce(mul, [x] * int(exponent), ONE)
    if single := _only_monomial(x):
        factors = [_factor_power(factor, n * exponent) for factor, n in single[0]]
        return reduce(mul, factors, number(single[1] ** int(exponent)))
    return x if x is ZERO else _term(poly.atom(x, exponent))


def _factor_power(factor: Term, exponent: Fraction) -> Term:
    if factor.op == "real.polynomial" and exponent > 0:
        return power(factor, exponent)
    return _term(poly.atom(factor, exponent))


def _rebuild(*parts: Any) -> Term:
    *atoms, shape = parts
    return reduce(add, [reduce(mul, [power(atoms[i], n) for i, n in m], number(c)) for m, c in shape])


def _by_cases(function: Callable[[Term], Term]) -> Callable[[Term], Term]:
    """Takes selections out of the operand, so that the function sees what they select."""

    def build(x: Term) -> Term:
        selection = next((a for a in (x.args if x.op == "real.polynomial" else (x,)) if a.op == "ite"), None)
        if selection is None:
            return function(x)
        return ite(selection.args[0], *[build(core.substitute(x, {selection: arm})) for arm in selection.args[1:]])

    return build


def _leading_sign(x: Term) -> int:
    return 1 if x is ZERO or poly.in_order(monomials(x))[-1][1] > 0 else -1


def _magnitude(x: Term) -> Term:
    return (
        x if x.op in ("real.exp2", "real.pi", "real.abs") else intern("real.abs", REAL, (number(_leading_sign(x)) * x,))
    )


@_by_cases
def log2(x: Term) -> Term:
    """Of |x|."""
    if x.op == "real.exp2":
        return x.args[0]
    if x.op == "real.abs":
        return log2(x.args[0])
    if x.is_const:
        exponent = math.log2(abs(x.value)) if x.value else 0.0
        if not x.value or Fraction(2) ** round(exponent) == abs(x.value):
            return number(round(exponent))
    elif x.op == "real.polynomial" and (single := _only_monomial(x)):
        return reduce(add, [number(n) * log2(factor) for factor, n in single[0]], log2(number(single[1])))
    return intern("real.log2", REAL, (number(_leading_sign(x)) * x,))


@_by_cases
def exp2(x: Term) -> Term:
    product = ONE
    for monomial, coefficient in monomials(x).items():
        exponent = _term({monomial: 1})
        if exponent is ONE and coefficient.denominator == 1 and abs(coefficient) < 4096:
            product *= number(Fraction(2) ** int(coefficient))
        else:
            base = (
                _magnitude(exponent.args[0]) if exponent.op == "real.log2" else intern("real.exp2", REAL, (exponent,))
            )
            product *= _term(poly.atom(base, coefficient))
    return product


def _is_whole(monomial: Monomial) -> bool:
    return all(factor.op in ("real.floor", "real.from_bv") and n > 0 for factor, n in monomial)


@_by_cases
def sin(x: Term) -> Term:
    rest, half_turns = {}, Fraction(0)
    for monomial, coefficient in monomials(x).items():
        others = tuple(factor for factor in monomial if factor != (PI, 1))
        if others == monomial or not _is_whole(others) or (others and coefficient % 2):
            rest[monomial] = coefficient
        elif not others:
            half_turns = Fraction(coefficient)
    sign = _leading_sign(_term(rest))
    whole, fraction = divmod(sign * half_turns, 1)
    angle = _term(poly.scale(rest, sign)) + number(fraction) * PI
    known = {ZERO: ZERO, number(HALF) * PI: ONE}
    return number(-sign if whole % 2 else sign) * known.get(angle, intern("real.sin", REAL, (angle,)))


def tanh(x: Term) -> Term:
    grown = exp2(number(2 / math.log(2)) * x)
    return (grown - ONE) * power(grown + ONE, Fraction(-1))


@_by_cases
def floor(x: Term) -> Term:
    whole = {m: math.floor(c) for m, c in monomials(x).items() if _is_whole(m) and (c.denominator == 1 or not m)}
    part = _term(poly.add(whole))
    return part + make("real.floor", REAL, x - part)


def is_negative(x: Term) -> Term:
    return make("real.is_negative", BOOL, x)


def is_zero(x: Term) -> Term:
    if x.op == "real.exp2":
        return FALSE
    return make("real.is_zero", BOOL, number(_leading_sign(x)) * x)


def decode(x: Term, sort: Sort) -> Term:
    """The value of a finite float, given its bits."""
    return make("real.decode", REAL, x, value=sort)


def encode(x: Term, sort: Sort) -> Term:
    """The bits of the nearest float."""
    if x.op == "ite":
        return ite(x.args[0], encode(x.args[1], sort), encode(x.args[2], sort))
    return make("real.encode", bits(sort.width), x, value=sort)


def quantize(x: Term, kind: tuple[Sort, str]) -> Term:
    """Rounded to a format in a mode."""
    if (x.op == "real.decode" and x.value == kind[0]) or (x.op == "real.quantize" and x.value[0] == kind[0]):
        return x
    if x.op == "ite":
        return ite(x.args[0], quantize(x.args[1], kind), quantize(x.args[2], kind))
    if _leading_sign(x) < 0 and kind[1] in ("rne", "rtz"):
        return -quantize(-x, kind)
    return make("real.quantize", REAL, x, value=kind)


def from_bv(x: Term, is_signed: bool) -> Term:
    if x.op == "ite":
        return ite(x.args[0], from_bv(x.args[1], is_signed), from_bv(x.args[2], is_signed))
    if x.op == "bv.neg" and is_signed:
        return ite(eq(x.args[0], 1 << x.width - 1), number(-(1 << x.width - 1)), -from_bv(x.args[0], True))
    return make("real.from_bv", REAL, x, value=is_signed)


def to_bv(x: Term, width: int) -> Term:
    """A whole number, wrapped to the width."""
    if x.op == "ite":
        return ite(x.args[0], to_bv(x.args[1], width), to_bv(x.args[2], width))
    return (
        bv.resize(x.args[0], width, x.value)
        if x.op == "real.from_bv"
        else make("real.to_bv", bits(width), x, value=width)
    )


CONSTRUCTORS: dict[str, Callable[..., Term]] = {
    "real.add": add,
    "real.mul": mul,
    "real.neg": neg,
    "real.polynomial": _rebuild,
    "real.abs": _magnitude,
    "real.log2": log2,
    "real.exp2": exp2,
    "real.sin": sin,
    "real.floor": floor,
    "real.is_negative": is_negative,
    "real.is_zero": is_zero,
    "real.decode": decode,
    "real.encode": encode,
    "real.quantize": quantize,
    "real.from_bv": from_bv,
    "real.to_bv": to_bv,
}
