"""IEEE 754 without rounding: real numbers, with infinities, NaN and the sign of zero."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from nirverify.terms import Term, logic, real
from nirverify.terms.logic import FALSE, ite
from nirverify.terms.plain_reals import ONE, ZERO, number
from nirverify.terms.real import HALF, PI


class Number(NamedTuple):
    """`infinite` means nothing for a NaN, and `value` nothing unless the number is finite."""

    value: Term
    negative: Term  # the sign, also of a zero or an infinity
    infinite: Term = FALSE
    nan: Term = FALSE

    @property
    def finite(self) -> Term:
        return ~(self.nan | self.infinite)

    @property
    def zero(self) -> Term:
        return self.finite & real.is_zero(self.value)

    @property
    def below_zero(self) -> Term:
        return ~self.nan & ite(self.infinite, self.negative, real.is_negative(self.value))


def of(value: Term) -> Number:
    return Number(value, real.is_negative(value))


def constant(value: float) -> Number:
    flags = math.copysign(1, value) < 0, math.isinf(value), math.isnan(value)
    return Number(number(value) if math.isfinite(value) else ZERO, *map(logic.truth, flags))


def select(condition: Term, a: Number, b: Number) -> Number:
    return Number(*[ite(condition, x, y) for x, y in zip(a, b, strict=True)])


def negate(a: Number) -> Number:
    return a._replace(value=-a.value, negative=~a.negative)


def absolute(a: Number) -> Number:
    return a._replace(value=ite(real.is_negative(a.value), -a.value, a.value), negative=FALSE)


def add(a: Number, b: Number) -> Number:
    total = a.value + b.value
    finite_sign = ite(real.is_zero(total), a.negative & b.negative, real.is_negative(total))
    negative = ite(a.infinite, a.negative, ite(b.infinite, b.negative, finite_sign))
    nan = a.nan | b.nan | (a.infinite & b.infinite & (a.negative ^ b.negative))
    return Number(total, negative, a.infinite | b.infinite, nan)


def multiply(a: Number, b: Number) -> Number:
    nan = a.nan | b.nan | (a.infinite & b.zero) | (a.zero & b.infinite)
    return Number(a.value * b.value, a.negative ^ b.negative, a.infinite | b.infinite, nan)


def reciprocal(a: Number) -> Number:
    return Number(ite(a.infinite, ZERO, real.power(a.value, Fraction(-1))), a.negative, a.zero, a.nan)


def square_root(a: Number) -> Number:
    return a._replace(value=ite(a.zero, ZERO, real.power(a.value, HALF)), nan=a.nan | a.below_zero)


def exp2(a: Number) -> Number:
    return Number(ite(a.infinite, ZERO, real.exp2(a.value)), FALSE, a.infinite & ~a.negative, a.nan)


def log2(a: Number) -> Number:
    negative = ~a.infinite & real.is_negative(a.value - ONE)
    return Number(real.log2(a.value), negative, a.infinite | a.zero, a.nan | a.below_zero)


def outside_power(a: Number, b: Number) -> Term:
    """Where the shading languages leave pow undefined, or where C has 1 and the exponential of the logarithm NaN."""
    is_one = (b.zero & ~a.finite) | (equal(a, of(ONE)) & ~b.finite)
    return a.below_zero | (a.zero & ~negate(b).below_zero) | is_one


def power(a: Number, b: Number) -> Number:
    return exp2(multiply(log2(a), b))


def _sinusoid(scale: Term, phase: Term = ZERO) -> Callable[[Number], Number]:
    def wave(a: Number) -> Number:
        value = real.sin(a.value * scale + phase)
        keeps_sign = a.zero & logic.truth(phase is ZERO)
        return Number(value, ite(keeps_sign, a.negative, real.is_negative(value)), nan=~a.finite)

    return wave


def _tanh(a: Number) -> Number:
    return Number(ite(a.infinite, ite(a.negative, -ONE, ONE), real.tanh(a.value)), a.negative, nan=a.nan)


_QUARTER_TURN = number(HALF) * PI

FUNCTIONS: dict[str, Callable[..., Number]] = {
    "div": lambda a, b: multiply(a, reciprocal(b)),
    "rcp": reciprocal,
    "sqrt": square_root,
    "rsq": lambda a: reciprocal(square_root(a)),
    "exp2": exp2,
    "log2": log2,
    "pow": power,
    "tanh": _tanh,
    "sin": _sinusoid(ONE),
    "cos": _sinusoid(ONE, _QUARTER_TURN),
    "sin_turns": _sinusoid(PI + PI),
    "cos_turns": _sinusoid(PI + PI, _QUARTER_TURN),
    "sin_half_turns": _sinusoid(PI),
    "cos_half_turns": _sinusoid(PI, _QUARTER_TURN),
    "sin_quarter_turns": _sinusoid(_QUARTER_TURN),
}


def whole(mode: str, x: Term) -> Term:
    if mode == "rtz":
        return ite(real.is_negative(x), whole("rtp", x), whole("rtn", x))
    if mode == "rne":
        shifted = x + number(HALF)
        return ite(
            real.is_zero(real.floor(shifted) - shifted),
            number(2) * real.floor(shifted * number(HALF)),
            real.floor(shifted),
        )
    return real.floor(x) if mode == "rtn" else -real.floor(-x)


def less(a: Number, b: Number) -> Term:
    with_infinity = ite(a.infinite, a.negative & ~(b.infinite & b.negative), ~b.negative)
    return ~a.nan & ~b.nan & ite(a.infinite | b.infinite, with_infinity, real.is_negative(a.value - b.value))


def equal(a: Number, b: Number) -> Term:
    same_infinity = a.infinite & b.infinite & logic.eq(a.negative, b.negative)
    return ~a.nan & ~b.nan & ite(a.infinite | b.infinite, same_infinity, real.is_zero(a.value - b.value))
