"""Bit vectors as the signed numbers that they stand for. That suits the question whether a product overflows."""

from __future__ import annotations

from collections.abc import Callable

from nirverify.prover.query import Answer
from nirverify.prover.solvers import ask_z3
from nirverify.terms import BOOL, Term, core, logic
from nirverify.terms.evaluate import signed
from nirverify.terms.plain_reals import ZERO, integer_range, less, no_fraction_near_zero, number, plus, times, within


def _unsigned(x: Term, width: int) -> Term:
    return logic.ite(less(x, ZERO), plus(x, number(1 << width)), x)


def _fits(x: Term, width: int) -> Term:
    return within(x, *integer_range(width, signed=True))


# The result, if it fits.
_UNWRAPPED: dict[str, Callable[..., Term | None]] = {
    "ite": lambda t, condition, a, b: logic.ite(condition, a, b),
    "bv.add": lambda t, a, b: plus(a, b),
    "bv.mul": lambda t, a, b: times(a, b),
    "bv.neg": lambda t, a: times(number(-1), a),
    "bv.sext": lambda t, a: a,
    "bv.shl": lambda t, a, b: times(a, number(1 << min(t.args[1].value, t.width))) if b.is_const else None,
    "bv.concat": lambda t, a, b: plus(times(a, number(1 << t.args[1].width)), _unsigned(b, t.args[1].width)),
}
_TESTS: dict[str, Callable[[int, Term, Term], Term]] = {
    "bv.smulo": lambda width, a, b: ~_fits(times(a, b), width),
    "bv.slt": lambda width, a, b: less(a, b),
    "bv.ult": lambda width, a, b: less(_unsigned(a, width), _unsigned(b, width)),
}


def integers(formula: Term, seconds: float) -> Answer:
    """Any other operation gives any number in range, so this only proves."""
    terms = core.walk(formula)
    if not any(term.op == "bv.smulo" for term in terms) or any(term.sort.kind == "fp" for term in terms):
        return Answer("unknown", "integers")
    facts: list[Term] = []
    value: dict[Term, Term] = {}
    for term in terms:
        args = [value[arg] for arg in term.args]
        if term.sort == BOOL:
            value[term] = _TESTS[term.op](term.args[0].width, *args) if term.op in _TESTS else core.rebuild(term, args)
        elif term.is_const:
            value[term] = number(signed(term.value, term.width))
        else:
            x = value[term] = core.var(f"integer {len(value)}", core.REAL)
            facts.append(_fits(x, term.width) & no_fraction_near_zero(x))
            if term.op in _UNWRAPPED and (exact := _UNWRAPPED[term.op](term, *args)) is not None:
                facts.append(logic.implies(_fits(exact, term.width), logic.eq(x, exact)))
    proved = ask_z3(logic.all_of([value[formula], *facts]), seconds).status == "unsat"
    return Answer("unsat" if proved else "unknown", "integers")
