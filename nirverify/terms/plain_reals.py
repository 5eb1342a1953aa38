"""Arithmetic on reals or integers just as it is written, in the operators that z3 takes."""

from __future__ import annotations

from fractions import Fraction

from nirverify.terms import core
from nirverify.terms.core import BOOL, REAL, Term, intern
from nirverify.terms.logic import all_of


def number(value: Fraction | float) -> Term:
    return core.const(REAL, Fraction(value))


ZERO, ONE = number(0), number(1)


def plus(a: Term, b: Term) -> Term:
    return b if a is ZERO else intern("real.add", a.sort, (a, b))


def times(a: Term, b: Term) -> Term:
    return b if a is ONE else intern("real.mul", a.sort, (a, b))


def less(a: Term, b: Term) -> Term:
    return intern("real.lt", BOOL, (a, b))


def at_most(a: Term, b: Term) -> Term:
    return ~less(b, a)


def within(x: Term, low: Term, high: Term) -> Term:
    return at_most(low, x) & at_most(x, high)


def integer_range(width: int, signed: bool) -> tuple[Term, Term]:
    low = -(1 << width - 1) if signed else 0
    return number(low), number(low + (1 << width) - 1)


def no_fraction_near_zero(x: Term) -> Term:
    """As much of being an integer as most proofs need."""
    return all_of(at_most(x, number(k)) | at_most(number(k + 1), x) for k in range(-2, 2))
