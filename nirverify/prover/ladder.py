"""Decides a formula by climbing from the cheapest method to the dearest."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

from nirverify.errors import InternalError
from nirverify.prover.methods.abstraction import abstraction, is_costly, solve_with
from nirverify.prover.query import Answer
from nirverify.prover.solvers import ask_solver, ask_z3
from nirverify.prover.watchdog import watchdog
from nirverify.terms import Term, core
from nirverify.terms.evaluate import evaluate

Method = Callable[[Term, float], Answer]

LADDER: list[tuple[str, Method, float]] = [
    ("abstraction", abstraction, 0.1),
    ("bitwuzla", partial(solve_with, ask_solver), 0.2),
]


def guarded(name: str, method: Method, formula: Term, seconds: float) -> Answer:
    step = f"{name} {formula.rank} {seconds:g}"
    return watchdog.run(step, seconds, lambda: method(formula, seconds), Answer("unknown", name))


def _replayed(formula: Term, answer: Answer) -> Answer:
    if answer.status == "sat" and not evaluate(formula, answer.model):
        raise InternalError(f"a model found by {answer.method} did not replay")
    return answer


@lru_cache(maxsize=512)
def test(formula: Term) -> Answer:
    from nirverify.prover.sampling import find_model

    model = find_model(formula)
    return _replayed(formula, Answer("unknown", "testing") if model is None else Answer("sat", "testing", model))


@lru_cache(maxsize=4096)
def satisfy(formula: Term, seconds: float) -> Answer:
    if formula.is_const:
        return Answer("sat" if formula.value else "unsat", "normal form")
    if (answer := test(formula)).status == "sat":
        return answer
    from nirverify.prover.sampling import find_model_on_other_hardware, plainer

    if any(t.op == "fp.hardware" for t in core.walk(formula)) and (model := find_model_on_other_hardware(formula)):
        return _replayed(formula, Answer("sat", "testing", model))
    for name, method, share in LADDER:
        answer = _replayed(formula, guarded(name, method, formula, seconds * share))
        if answer.status == "sat":
            return _replayed(formula, answer._replace(model=plainer(formula, answer.model)))
        if answer.status == "unsat":
            return answer
    return answer
