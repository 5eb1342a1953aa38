"""Leaves z3 only polynomials: each other function of reals becomes a variable, with true facts about it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce
from itertools import combinations

from nirverify.smt.methods.integers import translated
from nirverify.terms import BOOL, Term, bv, core, logic
from nirverify.terms.core import REAL, intern, rebuild, walk
from nirverify.terms.logic import implies, ite
from nirverify.terms.plain_reals import (
    ONE,
    ZERO,
    at_most,
    integer_range,
    less,
    no_fraction_near_zero,
    number,
    plus,
    times,
    within,
)

_LARGEST_POWER = 16


def _same_order(a: Term, b: Term, c: Term, d: Term) -> Term:
    return logic.eq(less(a, b), less(c, d)) & logic.eq(less(b, a), less(d, c))


def _magnitude(x: Term) -> Term:
    return ite(less(x, ZERO), intern("real.neg", REAL, (x,)), x)


def _integer(t: Term, r: Term, x: Term) -> Term:
    """Its range, its sign, whether it is small, and the gaps around zero and at either end."""
    low, high = integer_range(x.width, t.value)
    points = (
        ite(
            logic.eq(x, int(k.value)), logic.eq(r, k), at_most(r, number(k.value - 1)) | at_most(number(k.value + 1), r)
        )
        for k in (low, ZERO, high)
    )
    small = logic.all_of(
        logic.eq((bv.slt if t.value else bv.ult)(x, k), less(r, number(k))) for k in [1 << 14] * (x.width > 15)
    )
    return (
        small
        & within(r, low, high)
        & logic.eq(less(r, ZERO), bv.slt(x, 0) & logic.truth(t.value))
        & logic.all_of(points)
    )


def _floor(t: Term, r: Term, x: Term) -> Term:
    return logic.eq(r, intern("real.whole_part", REAL, (x,))) & no_fraction_near_zero(r)


def _exponential(t: Term, r: Term, x: Term) -> Term:
    """Its order against 1, and against where the widest floats overflow and underflow."""
    return less(ZERO, r) & logic.all_of(
        _same_order(x, number(n), r, number(Fraction(2) ** n)) for n in (-1024, 0, 1024)
    )


def _rounding(t: Term, r: Term, x: Term) -> Term:
    """Rounding is monotonic, and keeps 0, 1 and -1."""
    return logic.all_of(
        implies(at_most(x, k), at_most(r, k)) & implies(at_most(k, x), at_most(k, r)) for k in (ZERO, ONE, number(-1))
    )


# Each gets the term, its variable and its operand.
_FACTS: dict[str, Callable[[Term, Term, Term], Term]] = {
    "real.pi": lambda t, r, x: within(r, number(Fraction("3.14159265")), number(Fraction("3.14159266"))),
    "real.exp2": _exponential,
    "real.log2": lambda t, r, x: logic.eq(x, ZERO) | _same_order(_magnitude(x), ONE, r, ZERO),
    "real.sin": lambda t, r, x: within(r, number(-1), ONE) & implies(logic.eq(x, ZERO), logic.eq(r, ZERO)),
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
        yield implies(within(y, *integer_range(x.width, t.value)), logic.eq(logic.eq(x, s), logic.eq(r, y)))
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
            yield no_fraction_near_zero(plus(times(number(m), r), times(number(n), s)))
    elif t.op == "real.quantize":
        yield implies(less(x, y), at_most(r, s)) & implies(less(y, x), at_most(s, r))
    elif t.op == "real.from_bv":
        below = bv.slt if t.value else bv.ult
        yield logic.eq(below(x, y), less(r, s)) & logic.eq(below(y, x), less(s, r))


class Axiomatised:
    def __init__(self, formula: Term) -> None:
        self._facts: list[Term] = []
        self._calls: list[_Call] = []
        self._powers: dict[tuple[Term, Fraction], Term] = {}
        self.plain: dict[Term, Term] = {}  # what stands for each term of the formula
        for term in walk(formula):
            self.plain[term] = self._plain(term, [self.plain[arg] for arg in term.args])
        # Bits that are only read as one number can always differ from all others, and z3 is far quicker without them.
        reads = Counter(arg for term in walk(formula) for arg in term.args if arg.op == "var")
        tied = [x for x in self._calls if x[0].op != "real.decode" or reads[x[0].args[0]] != 1]
        relations = [fact for pair in combinations(tied, 2) for fact in _relations(*pair)]
        self.formula = logic.all_of([self.plain[formula], *self._facts, *relations])

    def with_integers(self) -> tuple[Term, dict[Term, Term]]:
        """The formula with bit vectors read as numbers, which ties them to the reals; and what stands for each term."""
        links = []
        for term, result, x in self._calls:
            if term.op == "real.from_bv":
                links.append(logic.eq(result, intern(term.op, REAL, (x,), term.value)))
            elif term.op == "real.to_bv":
                wraps = intern("real.whole_part", REAL, (times(number(Fraction(1, 1 << term.width)), x),))
                wrapped = plus(x, times(number(-1 << term.width), wraps))
                links.append(logic.eq(intern("real.from_bv", REAL, (result,), False), wrapped))
        return translated(self.formula & logic.all_of(links)) if links else (self.formula, {})

    def _fresh(self, sort: core.Sort) -> Term:
        return core.var(f"real{len(self.plain)}.{len(self._powers)}", sort)

    def _plain(self, term: Term, args: list[Term]) -> Term:
        if term.op == "real.polynomial":
            products = [[number(c), *[self._power(args[i], n) for i, n in factors]] for factors, c in term.value]
            return reduce(plus, [reduce(times, factors) for factors in products], ZERO)
        if term.op in _FACTS:
            result = self._fresh(term.sort)
            self._facts.append(_FACTS[term.op](term, result, args[0]))
            self._calls.append((term, result, args[0]))
            return result
        if term.op.startswith("fp.is_"):
            (read,), result = term.args, self._fresh(BOOL)
            self._calls.append((intern(term.op, BOOL, (), read.sort), result, self.plain[read.args[0]]))
            return result
        simple: dict[str, Callable[[Term], Term]] = {
            "real.abs": _magnitude,
            "real.is_negative": lambda x: less(x, ZERO),
            "real.is_zero": lambda x: logic.eq(x, ZERO),
        }
        return simple[term.op](args[0]) if term.op in simple else rebuild(term, args)

    def _power(self, base: Term, exponent: Fraction) -> Term:
        """The base of a fractional power is never negative."""
        if exponent.denominator == 1 and 0 < exponent <= _LARGEST_POWER:
            return reduce(times, [base] * int(exponent))
        if (base, exponent) not in self._powers:
            result = self._powers[base, exponent] = self._fresh(REAL)
            if exponent < 0:
                divisor = self._power(base, -exponent)
                self._facts.append(logic.eq(divisor, ZERO) | logic.eq(times(divisor, result), ONE))
            elif max(exponent.numerator, exponent.denominator) <= _LARGEST_POWER:
                sides = (
                    self._power(result, Fraction(exponent.denominator)),
                    self._power(base, Fraction(exponent.numerator)),
                )
                self._facts.append(at_most(ZERO, result) & logic.eq(*sides))
        return self._powers[base, exponent]
