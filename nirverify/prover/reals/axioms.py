"""Leaves z3 only polynomials: each other function of reals becomes a variable, with true facts about it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import combinations

from nirverify.terms import BOOL, Term, bv, core, logic, real
from nirverify.terms.core import REAL, intern, rebuild, walk
from nirverify.terms.logic import implies, ite
from nirverify.terms.real import ONE, ZERO

_LARGEST_POWER = 16


def _sum(a: Term, b: Term) -> Term:
    return b if a is ZERO else intern("real.add", REAL, (a, b))


def _product(a: Term, b: Term) -> Term:
    return b if a is ONE else intern("real.mul", REAL, (a, b))


def _less(a: Term, b: Term) -> Term:
    return intern("real.lt", BOOL, (a, b))


def _at_most(a: Term, b: Term) -> Term:
    return ~_less(b, a)


def _same_order(a: Term, b: Term, c: Term, d: Term) -> Term:
    return logic.eq(_less(a, b), _less(c, d)) & logic.eq(_less(b, a), _less(d, c))


def _magnitude(x: Term) -> Term:
    return ite(_less(x, ZERO), intern("real.neg", REAL, (x,)), x)


def _range(width: int, signed: bool) -> tuple[Term, Term]:
    low = -(1 << width - 1) if signed else 0
    return real.const(low), real.const(low + (1 << width) - 1)


def _within(x: Term, low: Term, high: Term) -> Term:
    return _at_most(low, x) & _at_most(x, high)


def _integer(t: Term, r: Term, x: Term) -> Term:
    """Its range and sign, and that no other integer comes within 1 of zero or of either end, and whether it is small."""
    low, high = _range(x.width, t.value)
    points = (
        ite(logic.eq(x, int(k.value)), logic.eq(r, k), _at_most(r, k - ONE) | _at_most(k + ONE, r))
        for k in (low, ZERO, high)
    )
    small = logic.all_of(
        logic.eq((bv.slt if t.value else bv.ult)(x, k), _less(r, real.const(k))) for k in [1 << 14] * (x.width > 15)
    )
    return (
        small
        & _within(r, low, high)
        & logic.eq(_less(r, ZERO), bv.slt(x, 0) & logic.truth(t.value))
        & logic.all_of(points)
    )


def _no_fraction_near_zero(x: Term) -> Term:
    return logic.all_of(_at_most(x, real.const(k)) | _at_most(real.const(k + 1), x) for k in range(-2, 2))


def _floor(t: Term, r: Term, x: Term) -> Term:
    return logic.eq(r, intern("real.whole_part", REAL, (x,))) & _no_fraction_near_zero(r)


def _exponential(t: Term, r: Term, x: Term) -> Term:
    """Its order against 1, and against where the widest floats overflow and underflow."""
    return _less(ZERO, r) & logic.all_of(
        _same_order(x, real.const(n), r, real.const(Fraction(2) ** n)) for n in (-1024, 0, 1024)
    )


def _rounding(t: Term, r: Term, x: Term) -> Term:
    """Rounding is monotonic, and keeps 0, 1 and -1."""
    return logic.all_of(
        implies(_at_most(x, k), _at_most(r, k)) & implies(_at_most(k, x), _at_most(k, r)) for k in (ZERO, ONE, -ONE)
    )


# Each gets the term, its variable and its operand.
_FACTS: dict[str, Callable[[Term, Term, Term], Term]] = {
    "real.pi": lambda t, r, x: _within(r, real.const(Fraction("3.14159265")), real.const(Fraction("3.14159266"))),
    "real.exp2": _exponential,
    "real.log2": lambda t, r, x: logic.eq(x, ZERO) | _same_order(_magnitude(x), ONE, r, ZERO),
    "real.sin": lambda t, r, x: _within(r, -ONE, ONE) & implies(logic.eq(x, ZERO), logic.eq(r, ZERO)),
    "real.floor": _floor,
    "real.from_bv": _integer,
    "real.quantize": _rounding,
    "real.decode": lambda t, r, x: logic.TRUE,
    "real.encode": lambda t, r, x: logic.TRUE,
    "real.to_bv": lambda t, r, x: implies(logic.eq(x, ZERO), logic.eq(r, 0)),
}

_Call = tuple[Term, Term, Term]


def _relations(one: _Call, other: _Call) -> Iterator[Term]:
    (t, r, x), (u, s, y) = sorted((one, other), key=lambda call: call[0].op)
    if (t.op, u.op) == ("real.from_bv", "real.to_bv") and x.sort == s.sort:
        yield implies(_within(y, *_range(x.width, t.value)), logic.eq(logic.eq(x, s), logic.eq(r, y)))
    if (t.op, u.op) == ("real.exp2", "real.log2"):
        yield logic.eq(y, ZERO) | _same_order(r, _magnitude(y), x, s)
    if t.op == u.op == "real.from_bv":
        width = max(x.width, y.width) + 1
        yield logic.eq(logic.eq(bv.resize(x, width, t.value), bv.resize(y, width, u.value)), logic.eq(r, s))
    if (t.op, t.value, x.sort) != (u.op, u.value, y.sort):
        return
    yield implies(logic.eq(x, y), logic.eq(r, s))
    if t.op == "real.exp2":
        yield _same_order(x, y, r, s)
    elif t.op == "real.log2":
        yield logic.eq(x, ZERO) | logic.eq(y, ZERO) | _same_order(_magnitude(x), _magnitude(y), r, s)
    elif t.op == "real.floor":
        # z3 can search for ever among unbounded integers, so it is told where two of them cannot lie.
        for m, n in ((1, 1), (1, -1), (1, 2), (1, -2), (2, 1), (2, -1)):
            yield _no_fraction_near_zero(_sum(_product(real.const(m), r), _product(real.const(n), s)))
    elif t.op == "real.quantize":
        yield implies(_less(x, y), _at_most(r, s)) & implies(_less(y, x), _at_most(s, r))
    elif t.op == "real.from_bv":
        less = bv.slt if t.value else bv.ult
        yield logic.eq(less(x, y), _less(r, s)) & logic.eq(less(y, x), _less(s, r))


class Axiomatised:
    def __init__(self, formula: Term) -> None:
        self._facts: list[Term] = []
        self._calls: list[_Call] = []
        self._powers: dict[tuple[Term, Fraction], Term] = {}
        self.plain: dict[Term, Term] = {}  # what stands for each term of the formula
        for term in walk(formula):
            self.plain[term] = self._plain(term, [self.plain[arg] for arg in term.args])
        relations = [fact for pair in combinations(self._calls, 2) for fact in _relations(*pair)]
        self.formula = logic.all_of([self.plain[formula], *self._facts, *relations])

    def _fresh(self, sort: core.Sort) -> Term:
        return core.var(f"real{len(self.plain)}.{len(self._powers)}", sort)

    def _plain(self, term: Term, args: list[Term]) -> Term:
        if term.op == "real.polynomial":
            products = [[real.const(c), *[self._power(args[i], n) for i, n in factors]] for factors, c in term.value]
            return reduce(_sum, [reduce(_product, factors) for factors in products], ZERO)
        if term.op in _FACTS:
            result = self._fresh(term.sort)
            self._facts.append(_FACTS[term.op](term, result, args[0]))
            self._calls.append((term, result, args[0]))
            return result
        if term.op.startswith("fp.is_"):
            return self._fresh(BOOL)
        simple = {
            "real.abs": _magnitude,
            "real.is_negative": lambda x: _less(x, ZERO),
            "real.is_zero": lambda x: logic.eq(x, ZERO),
        }
        return simple[term.op](args[0]) if term.op in simple else rebuild(term, args)

    def _power(self, base: Term, exponent: Fraction) -> Term:
        """The base of a fractional power is never negative."""
        if exponent.denominator == 1 and 0 < exponent <= _LARGEST_POWER:
            return reduce(_product, [base] * int(exponent))
        if (base, exponent) not in self._powers:
            result = self._powers[base, exponent] = self._fresh(REAL)
            if exponent < 0:
                divisor = self._power(base, -exponent)
                self._facts.append(logic.eq(divisor, ZERO) | logic.eq(_product(divisor, result), ONE))
            elif max(exponent.numerator, exponent.denominator) <= _LARGEST_POWER:
                sides = (
                    self._power(result, Fraction(exponent.denominator)),
                    self._power(base, Fraction(exponent.numerator)),
                )
                self._facts.append(_at_most(ZERO, result) & logic.eq(*sides))
        return self._powers[base, exponent]
