"""Case splits. Each case is simplified anew, which often leaves nothing to solve."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from functools import cache

from nirverify.semantics.machine import MODE_VARIABLES
from nirverify.smt.methods.divisions import DIVISIONS
from nirverify.smt.query import Answer, Method
from nirverify.smt.solvers import ask_solver
from nirverify.terms import Term, bv, core, logic
from nirverify.terms.evaluate import evaluate
from nirverify.terms.logic import conjuncts_of

Case = tuple[Term, dict[Term, Term]]
"""What is left of a formula, and what its variables stand for there."""
Split = Callable[[Term, float], Iterable[Case] | None]

_MOST_VALUES = 600
_LONGEST_CONDITION = 48  # in terms; a longer one is the claim itself
_MOST_SELECTORS = 3
_ARITHMETIC = ("fp.add", "fp.mul", "fp.fma")
_DIVISIONS = ("bv.smulo", *DIVISIONS)


def _assigned(formula: Term, values: dict[Term, Term]) -> Case:
    return core.substitute(formula, values), values


def by_selectors(formula: Term, seconds: float) -> Iterable[Case] | None:
    """On the booleans that select between values, where there are few."""
    selects = [term for term in core.walk(formula) if term.op == "ite" and term.sort.kind in ("fp", "bv")]
    selectors = {x.args[0]: None for x in selects if x.args[0].op == "var" and x.args[0] not in MODE_VARIABLES}
    if not 0 < len(selectors) <= _MOST_SELECTORS:
        return None
    return (
        _assigned(formula, {x: logic.truth(bool(case >> i & 1)) for i, x in enumerate(selectors)})
        for case in range(1 << len(selectors))
    )


def by_conditions(formula: Term, seconds: float) -> Iterable[Case] | None:
    """On a condition that selects an operand of float arithmetic."""
    for term in core.walk(formula):
        for arg in term.args[1:] if term.op in _ARITHMETIC else ():
            if arg.op == "ite":
                on, off = (core.substitute(formula, {arg.args[0]: value}) for value in (logic.TRUE, logic.FALSE))
                return [(on & arg.args[0], {}), (off & ~arg.args[0], {})]
    return None


def _by_halves(claim: Term) -> list[Term]:
    joined = [x for x in claim.args if x.op == "bv.concat"] if claim.op == "eq" else []
    if not joined or any(x.is_const for x in claim.args):
        return [claim]
    top, low = joined[0].width - 1, joined[0].args[1].width
    halves = (logic.eq(*[bv.extract(x, *span) for x in claim.args]) for span in ((top, low), (low - 1, 0)))
    return [part for half in halves for part in claims_of(half)]


def claims_of(claim: Term) -> list[Term]:
    """They all hold if it does."""
    return [part for x in conjuncts_of(claim) for part in _by_halves(x)]


def by_parts(formula: Term, seconds: float) -> Iterable[Case] | None:
    """On which component or field of the results differs."""
    conjuncts = conjuncts_of(formula)
    for denied in (x for x in conjuncts if x.op == "bool.not"):
        if len(parts := claims_of(denied.args[0])) > 1:
            return [(logic.all_of(x for x in conjuncts if x is not denied) & ~part, {}) for part in parts]
    return None


@cache
def _runs_of_ones(width: int) -> list[int]:
    runs = [(1 << high) - (1 << low) for high in range(width + 1) for low in range(high)]
    return list(dict.fromkeys([*range(64), *runs, *(run ^ (1 << width) - 1 for run in runs)]))


def by_values(formula: Term, seconds: float, most: int = _MOST_VALUES) -> Iterable[Case] | None:
    """On a variable that its conditions leave few values, such as a power of two."""
    import numpy as np

    from nirverify.terms.vector import evaluate_lanes

    conditions: dict[Term, Term] = {}
    for conjunct in conjuncts_of(formula):
        terms = core.walk(conjunct)
        variables = [term for term in terms if term.op == "var"]
        if (
            len(variables) == 1
            and len(terms) <= _LONGEST_CONDITION
            and 8 <= variables[0].width <= 64
            and not any(x.op == "fp.hardware" for x in terms)
        ):
            conditions[variables[0]] = conditions.get(variables[0], logic.TRUE) & conjunct
    for variable, condition in conditions.items():
        candidates = np.array(_runs_of_ones(variable.width), np.uint64)
        values = candidates[evaluate_lanes([condition], {variable: candidates}, len(candidates))[condition]].tolist()
        if len(values) <= most:
            others = condition & logic.all_of(logic.ne(variable, value) for value in values)
            if ask_solver(others, seconds).status == "unsat":
                return (_assigned(formula, {variable: bv.const(value, variable.width)}) for value in values)
    return None


def by_divisors(formula: Term, seconds: float) -> Iterable[Case] | None:
    """`by_values`, where that is the first thing to try: under a wide division or overflow test."""
    divides = any(term.op in _DIVISIONS and term.args[0].width > 8 for term in core.walk(formula))
    return by_values(formula, seconds) if divides else None


def by_shift_counts(formula: Term, seconds: float) -> Iterable[Case] | None:
    for shift in core.walk(formula):
        count = shift.args[1] if shift.op in bv.SHIFTS else shift
        if shift.op in bv.SHIFTS and count.op == "bv.concat" and count.args[0].is_const:
            field = count.args[1]
            if field.op == "bv.extract" and field.value[1] == 0 and field.args[0].op == "var" and field.width <= 6:
                variable = field.args[0]
                high = bv.extract(variable, variable.width - 1, field.width)
                values = (bv.concat(high, bv.const(low, field.width)) for low in range(1 << field.width))
                return (_assigned(formula, {variable: value}) for value in values)
    return None


def splitting(split: Split, decide: Method) -> Method:
    """The method that decides each case of the split with `decide`."""

    def method(formula: Term, seconds: float) -> Answer:
        deadline = time.process_time() + seconds
        cases = split(formula, seconds)
        if cases is None:
            return Answer("unknown", "cases")
        for rest, values in cases:
            left = deadline - time.process_time()
            answer = decide(rest, left) if left > 0 else Answer("unknown", "cases")
            if answer.status == "sat":
                if any(term.op != "var" for term in answer.model):  # its hardware results name terms of the case
                    return Answer("unknown", "cases")
                return Answer(
                    "sat", "cases", answer.model | {x: evaluate(value, answer.model) for x, value in values.items()}
                )
            if answer.status == "unknown":
                return Answer("unknown", "cases")
        return Answer("unsat", "cases")

    return method
