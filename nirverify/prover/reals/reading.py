"""Reads terms over floats as terms over the reals."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from fractions import Fraction
from typing import Any

from nirverify.prover.reals import extended
from nirverify.prover.reals.extended import Number
from nirverify.semantics.choices import OUTSIDE_DOMAIN
from nirverify.terms import Term, bv, fp, logic, real
from nirverify.terms import softfloat as soft
from nirverify.terms.core import rebuild, walk
from nirverify.terms.logic import TRUE, ite
from nirverify.terms.plain_reals import number
from nirverify.terms.taint import tainted

_PI = Fraction("3.14159265358979323846264338327950288")


def _literal(value: float | Fraction, rounded: Term) -> Number:
    """1/255 and multiples of pi have no exact literal. Each stands for the constant that is nearest to it, if meant."""

    def is_nearest(meant: Fraction) -> bool:
        return bool(soft.encode(rounded.sort, meant) == rounded.value)

    if isinstance(value, Fraction):  # it is known what was meant
        return extended.of(number(value))
    ratio = Fraction(value).limit_denominator(1 << 17)
    if float(ratio) == value and is_nearest(ratio):
        return extended.of(number(ratio))
    for exponent in (1, -1):
        multiple = (Fraction(value) / _PI**exponent).limit_denominator(180)
        meant = multiple * _PI**exponent
        if abs(multiple.numerator) <= 360 and math.isclose(meant, value, rel_tol=1e-6) and is_nearest(meant):
            return extended.of(number(multiple) * real.power(real.PI, Fraction(exponent)))
    return extended.constant(soft.decode(rounded.sort, rounded.value))


def _to_bits(t: Term, x: Number, payload: Term) -> Term:
    sort = t.args[0].sort
    infinity = ite(x.negative, fp.to_bits(fp.const(-math.inf, sort)), fp.to_bits(fp.const(math.inf, sort)))
    return ite(x.nan, bv.const(soft.quiet_nan(sort), t.width), ite(x.infinite, infinity, real.encode(x.value, sort)))


def _is_subnormal(t: Term, x: Number) -> Term:
    sort = t.args[0].sort
    least_normal = extended.constant(soft.decode(sort, 1 << sort.fraction))
    return ~x.zero & extended.less(extended.absolute(x), least_normal)


def _quantize(t: Term, mode: Term, x: Number) -> Number:
    largest = Fraction(soft.decode(t.sort, soft.infinity(t.sort) - 1))
    halfway_to_infinity = number((largest + 2 ** (1 << t.sort.exponent - 1)) / 2)
    overflows = ~real.is_negative(extended.absolute(x).value - halfway_to_infinity) & logic.eq(mode, fp.RNE)
    return x._replace(value=real.quantize(x.value, (t.sort, mode.value)), infinite=x.infinite | overflows)


_OPERATORS: dict[str, Callable[..., Any]] = {
    "fp.literal": lambda t, rounded: _literal(t.value, t.args[0]),
    "fp.to_bits": _to_bits,
    "fp.neg": lambda t, x: extended.negate(x),
    "fp.abs": lambda t, x: extended.absolute(x),
    "fp.flush": lambda t, enabled, x: x,
    "fp.add": lambda t, mode, a, b: extended.add(a, b),
    "fp.mul": lambda t, mode, a, b: extended.multiply(a, b),
    "fp.fma": lambda t, mode, a, b, c: extended.add(extended.multiply(a, b), c),
    "fp.div": lambda t, mode, a, b: extended.FUNCTIONS["div"](a, b),
    "fp.integral": lambda t, mode, x: x._replace(value=extended.whole(mode.value, x.value)),
    "fp.convert": lambda t, mode, x: x,
    "fp.quantize": _quantize,
    "fp.from_integer": lambda t, mode, x: extended.of(real.from_bv(x, t.value[1])),
    "fp.to_integer": lambda t, x: real.to_bv(extended.whole("rtz", x.value), t.width),
    "fp.hardware": lambda t, mode, *operands: extended.FUNCTIONS[t.value](*operands),
    "fp.lt": lambda t, a, b: extended.less(a, b),
    "fp.eq": lambda t, a, b: extended.equal(a, b),
    "fp.is_nan": lambda t, x: x.nan,
    "fp.is_inf": lambda t, x: x.infinite & ~x.nan,
    "fp.is_zero": lambda t, x: x.zero,
    "fp.is_negative": lambda t, x: x.negative & ~x.nan,
    "fp.is_subnormal": _is_subnormal,
}


class Reading:
    """With `specials`, the sign of a zero counts. Bits may stand for infinity or NaN, unless they are `finite`."""

    def __init__(self, specials: bool, finite: Collection[Term] = ()) -> None:
        self.specials, self._finite = specials, finite
        self._meanings: dict[Term, Any] = {}

    def formula(self, term: Term) -> Term:
        for part in walk(term):
            if part not in self._meanings:
                self._meanings[part] = self._read(part, [self._meanings[arg] for arg in part.args])
        meaning: Term = self._meanings[term]
        return meaning

    def number(self, x: Term) -> Number:
        self.formula(x)
        meaning: Number = self._meanings[x]
        return meaning

    def _read(self, term: Term, args: list[Any]) -> Any:
        if term.op == "fp.from_bits":
            return self._input(term, args[0])
        if term.op == "fp.to_bits" and term.args[0].op == "fp.quantize" and term.args[0].args[0] is fp.RNE:
            args[0] = self._meanings[term.args[0].args[1]]  # encoding rounds to nearest by itself
        if term.op == "fp.to_bits" and self.specials:
            return ite(
                args[0].zero & args[0].negative, fp.to_bits(fp.const(-0.0, term.args[0].sort)), _to_bits(term, *args)
            )
        if term.op in _OPERATORS:
            return _OPERATORS[term.op](term, *args)
        if term.sort.kind == "fp":
            return extended.select(*args) if args else extended.constant(soft.decode(term.sort, term.value))
        if term.op == "eq" and term.args[0].sort.kind == "fp":
            a, b = args
            same_sign = logic.eq(a.negative, b.negative) | ~a.zero if self.specials else TRUE
            return (a.nan & b.nan) | (extended.equal(a, b) & same_sign)
        return rebuild(term, args)

    def _input(self, term: Term, encoding: Term) -> Number:
        value = real.decode(encoding, term.sort)
        if term in self._finite:
            return extended.of(value)
        x = fp.from_bits(encoding, term.sort)
        unknown = logic.all_of(logic.ne(encoding, self.formula(y.args[0])) for y in self._finite if y.sort == x.sort)
        infinite = fp.is_inf(x) & unknown
        negative = ite(infinite | real.is_zero(value), fp.is_negative(x), real.is_negative(value))
        return Number(value, negative, infinite, fp.is_nan(x) & unknown)

    def undefined(self, *roots: Term) -> Term:
        """Where a term's value hangs on an undefined result."""
        return logic.any_of(self._tainted(root, lambda term: logic.FALSE) for root in roots)

    def outside_domain(self, root: Term) -> Term:
        """Where the term's value hangs on an undefined result or, among finite numbers, on a pole."""
        return self._tainted(root, self._is_singular)

    def _is_singular(self, term: Term) -> Term:
        if term.op == "fp.hardware" and term.value == "pow":
            return extended.outside_power(*[self._meanings[arg] for arg in term.args[1:]])
        if self.specials or term.op not in ("fp.hardware", "fp.div", "fp.add", "fp.mul", "fp.fma"):
            return logic.FALSE
        result: Number = self._meanings[term]
        # Sums and products make a NaN only of an infinite constant.
        return ~result.finite if term.op in ("fp.hardware", "fp.div") else result.nan

    def _tainted(self, root: Term, taints: Callable[[Term], Term]) -> Term:
        self.formula(root)
        return tainted(
            root,
            lambda term: taints(term) | logic.truth(term.op == "var" and term.value == OUTSIDE_DOMAIN),
            self._meanings.__getitem__,
        )
