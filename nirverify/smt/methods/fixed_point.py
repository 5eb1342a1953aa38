"""Sums and whole parts of one float input, as long fixed-point numbers.

There the bits of all operands line up and rounding is a mask, where a solver's own floats need shifters.
This serves inputs whose digits lie near the point. The tiny and the huge ones are easy for a solver as they are.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from nirverify.smt.methods.trivial_steps import without_trivial_steps
from nirverify.smt.query import Answer
from nirverify.smt.solvers import ask_solver
from nirverify.terms import Term, bv, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.evaluate import evaluate
from nirverify.terms.logic import FALSE, eq, ite


class _Unsupported(Exception):
    pass


class _Fixed(NamedTuple):
    size: Term
    negative: Term


def _zeros(a: _Fixed, b: _Fixed) -> Term:
    return eq(a.size, 0) & eq(b.size, 0)


def _less(a: _Fixed, b: _Fixed) -> Term:
    return ~_zeros(a, b) & ite(a.negative, ~b.negative | bv.ult(b.size, a.size), ~b.negative & bv.ult(a.size, b.size))


def _identical(a: _Fixed, b: _Fixed) -> Term:
    return eq(a.negative, b.negative) & eq(a.size, b.size)


class _Window:
    """The formula for inputs of a magnitude from 2**low up to 2**high, with room for all that it computes."""

    def __init__(self, formula: Term, variable: Term, low: int, high: int, negative: bool) -> None:
        terms = core.walk(formula)
        self.sort = variable.sort
        self.bound = max(high, 2)  # for constants too
        self.point = self.sort.fraction - low + sum(term.op == "fp.mul" for term in terms)
        # No operation more than doubles the greatest magnitude so far.
        above = self.bound + 1 + sum(term.op in ("fp.add", "fp.mul", "fp.integral") for term in terms)
        if max(above, self.point) >= (1 << self.sort.exponent - 1) - 2:  # it could overflow, or reach the denormals
            raise _Unsupported
        self.width = self.point + above
        self.input = x = _Fixed(bv.var("fixed size", self.width), logic.truth(negative))
        self._known: dict[Term, Any] = {variable: x}
        inside = bv.ule(1 << self.point + low, x.size) & bv.ult(x.size, 1 << self.point + high)
        self.formula = inside & eq(x.size & self._spare(x.size), 0) & self._of(formula)

    def _spare(self, size: Term) -> Term:
        """A mask of the bits that the format has no room for."""
        mask, step = bv.lshr(size, self.sort.fraction + 1), 1
        while step < self.width:
            mask, step = mask | bv.lshr(mask, step), 2 * step
        return mask

    def _cut(self, mode: Term, x: _Fixed, spare: Term) -> _Fixed:
        odd = logic.ne(x.size & spare << 1 & ~spare, 0)
        nearest = ite(odd, bv.lshr(spare, 1) + 1, bv.lshr(spare, 1))
        away = ite(x.negative, eq(mode, fp.RTN), eq(mode, fp.RTP))
        added = ite(eq(mode, fp.RNE), nearest, spare & bv.from_bool(away, self.width))
        return x._replace(size=x.size + added & ~spare)

    def _add(self, t: Term, mode: Term, a: _Fixed, b: _Fixed) -> _Fixed:
        if not fp.is_symmetric(mode):
            raise _Unsupported
        for x, y, value in ((t.args[1], t.args[2], a), (t.args[2], t.args[1], b)):
            if y is -fp.integral(fp.RTN, x):  # the fraction needs no comparison
                size = ite(value.negative, -value.size, value.size) & (1 << self.point) - 1
                return self._cut(mode, _Fixed(size, FALSE), self._spare(size))
        swapped = bv.ult(a.size, b.size)
        size = ite(eq(a.negative, b.negative), a.size + b.size, ite(swapped, b.size - a.size, a.size - b.size))
        negative = ite(eq(a.size, b.size), a.negative & b.negative, ite(swapped, b.negative, a.negative))
        return self._cut(mode, _Fixed(size, negative), self._spare(size))

    def _scale(self, t: Term, mode: Term, a: _Fixed, b: _Fixed) -> _Fixed:
        if t.args[2] not in (fp.const(0.5, t.sort), fp.const(2.0, t.sort)):
            raise _Unsupported
        return a._replace(size=a.size << 1 if t.args[2] is fp.const(2.0, t.sort) else bv.lshr(a.size, 1))

    def _constant(self, t: Term) -> _Fixed:
        value = soft.decode(t.sort, t.value)
        # No finer than the input, so that the bits kept for halving stay free.
        if not abs(value) < 2**self.bound or Fraction(value).denominator > 1 << self.sort.fraction:
            raise _Unsupported
        return _Fixed(
            bv.const(int(abs(Fraction(value)) * 2**self.point), self.width), logic.truth(math.copysign(1, value) < 0)
        )

    def _of(self, term: Term) -> Any:
        if term not in self._known:
            self._known[term] = self._translate(term)
        return self._known[term]

    def _translate(self, term: Term) -> Any:
        if term.op == "ite" and (condition := self._of(term.args[0])).is_const:
            return self._of(term.args[1 if condition.value else 2])
        if term.sort.kind == "fp" and term.sort != self.sort:
            raise _Unsupported
        args = [self._of(arg) for arg in term.args]
        if term.op in _OPERATORS:
            return _OPERATORS[term.op](self, term, *args)
        if term.op.startswith("fp."):
            raise _Unsupported
        if term.sort.kind == "fp":
            return (
                _Fixed(*[ite(args[0], x, y) for x, y in zip(*args[1:], strict=True)]) if args else self._constant(term)
            )
        return _identical(*args) if term.op == "eq" and term.args[0].sort.kind == "fp" else core.rebuild(term, args)


_OPERATORS: dict[str, Callable[..., Any]] = {
    "fp.neg": lambda window, t, x: x._replace(negative=~x.negative),
    "fp.abs": lambda window, t, x: x._replace(negative=FALSE),
    "fp.flush": lambda window, t, enabled, x: x,
    "fp.add": _Window._add,
    "fp.mul": _Window._scale,
    "fp.integral": lambda window, t, mode, x: window._cut(mode, x, bv.const((1 << window.point) - 1, window.width)),
    "fp.lt": lambda window, t, a, b: _less(a, b),
    "fp.eq": lambda window, t, a, b: _identical(a, b) | _zeros(a, b),
    "fp.is_zero": lambda window, t, x: eq(x.size, 0),
    "fp.is_negative": lambda window, t, x: x.negative,
    **dict.fromkeys(("fp.is_nan", "fp.is_inf", "fp.is_subnormal"), lambda window, t, x: FALSE),
}


def _for_whole(formula: Term, x: Term) -> Term:
    """The formula where x is a whole number and no denormal, or an infinity or NaN: no rounding changes it."""
    done: dict[Term, Term] = {}
    for term in core.walk(formula):
        args = [done[arg] for arg in term.args]
        stays = term.op in ("fp.flush", "fp.integral") and fp.abs_(args[1]) is fp.abs_(x)
        if term.op == "fp.add" and args[1] is -args[2] and fp.is_symmetric(args[0]):
            done[term] = ite(fp.is_finite(args[1]), fp.const(0.0, x.sort), fp.const(math.nan, x.sort))
        else:
            done[term] = args[1] if stays else core.rebuild(term, args)
    return without_trivial_steps(done[formula])


def fixed_point(formula: Term, seconds: float) -> Answer:
    deadline, terms, undecided = time.process_time() + seconds, core.walk(formula), Answer("unknown", "fixed point")
    inputs = [term for term in terms if term.op == "fp.from_bits"]
    if len(inputs) != 1 or inputs[0].args[0].op != "var" or not any(term.op == "fp.add" for term in terms):
        return undecided
    x, span = inputs[0], inputs[0].sort.fraction + 2
    try:
        windows = [
            _Window(formula, x, *ends, negative) for ends in ((-span, 0), (0, span)) for negative in (False, True)
        ]
    except _Unsupported:
        return undecided
    if any(term.op == "fp.hardware" for term in terms):
        return undecided
    tiny, below_huge = (fp.lt(fp.abs_(x), fp.const(2.0**exponent, x.sort)) for exponent in (-span, span))
    for query, window in [
        (formula & tiny, None),
        (_for_whole(formula, x) & ~below_huge, None),
        *[(w.formula, w) for w in windows],
    ]:
        answer = ask_solver(query, deadline - time.process_time())
        if answer.status == "unsat":
            continue
        model = {variable: answer.model.get(variable, 0) for variable in core.variables(formula)}
        if window and answer.status == "sat":
            size, negative = (evaluate(part, answer.model) for part in window.input)
            model[x.args[0]] = soft.encode(x.sort, Fraction(-size if negative else size, 1 << window.point))
        return Answer("sat", "fixed point", model) if evaluate(formula, model) else undecided
    return Answer("unsat", "fixed point")
