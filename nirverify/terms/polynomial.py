"""Polynomials whose unknowns are terms, with integer or rational coefficients and exponents."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from nirverify.terms.core import Term

Monomial = tuple[tuple[Term, Any], ...]  # each factor with its exponent, in the order of rank
Polynomial = dict[Monomial, Any]  # no coefficient is zero

MOST_MONOMIALS = 256


class TooLarge(Exception):
    pass


def constant(value: Any) -> Polynomial:
    return {(): value} if value else {}


def atom(term: Term, exponent: Any = 1) -> Polynomial:
    return {((term, exponent),): 1}


def _collected(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    sums: dict[Any, Any] = {}
    for key, amount in pairs:
        sums[key] = sums.get(key, 0) + amount
    return {key: amount for key, amount in sums.items() if amount}


def add(*summands: Polynomial) -> Polynomial:
    return _collected(pair for summand in summands for pair in summand.items())


def scale(p: Polynomial, factor: Any) -> Polynomial:
    return {monomial: coefficient * factor for monomial, coefficient in p.items()} if factor else {}


def multiply(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) > MOST_MONOMIALS:
        raise TooLarge
    return _collected(
        (tuple(sorted(_collected(m + n).items(), key=lambda factor: factor[0].rank)), c * d)
        for m, c in p.items()
        for n, d in q.items()
    )


def in_order(p: Polynomial) -> list[tuple[Monomial, Any]]:
    """The same order in every process."""
    return sorted(p.items(), key=lambda item: [(factor.rank, exponent) for factor, exponent in item[0]])
