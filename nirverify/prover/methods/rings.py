"""Equations between integer polynomials, which bit-blasting finds hard and multiplying out finds easy."""

from __future__ import annotations

from functools import reduce

from nirverify.prover.methods.abstraction import abstracted, is_costly
from nirverify.prover.query import Answer
from nirverify.prover.solvers import ask_solver
from nirverify.terms import BOOL, Term, bv, core, logic
from nirverify.terms import polynomial as poly
from nirverify.terms.polynomial import Polynomial


class _Expansion:
    """Modulo 2**width."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._known: dict[Term, Polynomial] = {}

    def of(self, term: Term) -> Polynomial:
        """The term may be wider: sums and products keep their low bits under truncation."""
        if term not in self._known:
            self._known[term] = self.reduced(self._expand(term))
        return self._known[term]

    def reduced(self, p: Polynomial) -> Polynomial:
        return {monomial: low for monomial, coefficient in p.items() if (low := coefficient % (1 << self.width))}

    def _expand(self, term: Term) -> Polynomial:
        args = term.args
        if term.is_const:
            return poly.constant(term.value)
        if term.op == "bv.add":
            return poly.add(*map(self.of, args))
        if term.op == "bv.mul":
            return poly.multiply(*map(self.of, args))
        if term.op in ("bv.neg", "bv.not"):
            return poly.add(poly.scale(self.of(args[0]), -1), poly.constant(-(term.op == "bv.not")))
        if term.op == "bv.shl" and not (args[0].is_const and args[0].value == 1):
            return poly.multiply(self.of(args[0]), self.of(bv.shl(1, args[1])))
        if term.op == "bv.extract" and term.value[1] == 0:
            return self.of(args[0])
        low = bv.resize(term, self.width)
        return poly.atom(low) if low is term or (low.op == "bv.extract" and low.value[1] == 0) else self.of(low)

    def term(self, p: Polynomial) -> Term:
        products = (
            reduce(bv.mul, [x for x, n in monomial for _ in range(n)], bv.const(1, self.width))
            for monomial, _ in poly.in_order(p)
        )
        total = bv.const(0, self.width)
        for product, (_, coefficient) in zip(products, poly.in_order(p), strict=True):
            total += -product if coefficient == (1 << self.width) - 1 else product * coefficient
        return total


def _sufficient(equation: Term) -> Term:
    """Something simpler that implies the equation."""
    expansion = _Expansion(equation.args[0].width)
    try:
        difference = expansion.of(equation.args[0] - equation.args[1])
    except poly.TooLarge:
        return logic.FALSE
    if not difference:
        return logic.TRUE
    # A product is zero where one of its factors is.
    common = [x for x, _ in poly.in_order(difference)[0][0] if all(x in dict(monomial) for monomial in difference)]
    if not common or len(difference) == 1:
        return logic.FALSE
    return logic.eq(expansion.term(poly.multiply(difference, poly.atom(common[0], -1))), 0)


def rings(formula: Term, seconds: float) -> Answer:
    weakened = {}
    for term in core.walk(formula):
        is_equation = term.op == "eq" and term.args[0].sort.kind == "bv" and term.args[0].width > 1
        if is_equation and (sufficient := _sufficient(term)) is not logic.FALSE:
            weakened[term] = sufficient | core.var(f"equation {len(weakened)}", BOOL)
    if not weakened:
        return Answer("unknown", "rings")
    rest = abstracted(core.substitute(formula, weakened), is_costly)[0]
    proved = rest is logic.FALSE or ask_solver(rest, seconds).status == "unsat"
    return Answer("unsat" if proved else "unknown", "rings")
