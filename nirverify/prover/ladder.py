"""Decides a formula by climbing from the cheapest method to the dearest."""

from __future__ import annotations

import time
from functools import lru_cache, partial
from typing import NamedTuple

from nirverify.errors import InternalError
from nirverify.prover.methods import cases
from nirverify.prover.methods.abstraction import abstraction, is_hardware, solve_with
from nirverify.prover.methods.enumeration import enumeration
from nirverify.prover.methods.rings import rings
from nirverify.prover.methods.sweeping import sweeping
from nirverify.prover.query import Answer, Method
from nirverify.prover.solvers import ask_solver, ask_z3, has_bitwuzla
from nirverify.prover.watchdog import watchdog
from nirverify.terms import Term, core
from nirverify.terms.evaluate import evaluate


class Rung(NamedTuple):
    name: str
    method: Method
    share: float  # of the budget


def normal_form(formula: Term, seconds: float) -> Answer:
    return Answer("unknown" if not formula.is_const else "sat" if formula.value else "unsat", "normal form")


def _in_turn(formula: Term, seconds: float) -> Answer:
    """Decides one part of a query."""
    deadline = time.process_time() + seconds
    for method in (normal_form, rings, abstraction, _solver):
        answer = method(formula, deadline - time.process_time())
        if answer.status != "unknown":
            break
    return answer


def _by_conditions(formula: Term, seconds: float) -> Answer:
    """Splits again and again, as long as a case is too hard for abstraction."""
    for method, share in ((normal_form, 0), (abstraction, 0.05)):
        if (answer := method(formula, seconds * share)).status != "unknown":
            return answer
    splits = cases.by_conditions(formula, seconds) is not None
    return (cases.splitting(cases.by_conditions, _by_conditions) if splits else _solver)(formula, seconds)


_solver: Method = partial(solve_with, ask_solver)

LADDER = [
    Rung("selectors", cases.splitting(cases.by_selectors, normal_form), 0.01),
    Rung("rings", rings, 0.02),
    Rung("enumeration", enumeration, 0.0001),
    Rung("values", cases.splitting(cases.by_divisors, _in_turn), 0.3),
    Rung("abstraction", abstraction, 0.1),
    Rung("conditions", cases.splitting(cases.by_conditions, _by_conditions), 0.02),
    Rung("solver", _solver, 0.03),
    Rung("enumeration", enumeration, 0.02),
    Rung("shift counts", cases.splitting(cases.by_shift_counts, _in_turn), 0.5),
    Rung("parts", cases.splitting(cases.by_parts, _in_turn), 0.2),
    Rung("sweeping", sweeping(_in_turn), 0.1),
    Rung("solver", _solver, 0.1),
    Rung("values", cases.splitting(cases.by_values, _in_turn), 0.8),
    Rung("conditions", cases.splitting(cases.by_conditions, _by_conditions), 0.3),
    Rung("abstraction", abstraction, 0.3),
    Rung("enumeration", enumeration, 0.5),
    Rung("solver", _solver, 0.5),
    *[Rung("z3", partial(solve_with, ask_z3), 0.2)] * has_bitwuzla(),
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
    """Every model is replayed, and testing has failed to contradict every proof."""
    if formula.is_const:
        return normal_form(formula, seconds)
    if (answer := test(formula)).status == "sat":
        return answer
    from nirverify.prover.sampling import find_model_on_other_hardware, plainer

    if any(map(is_hardware, core.walk(formula))) and (model := find_model_on_other_hardware(formula)):
        return _replayed(formula, Answer("sat", "testing", model))
    for name, method, share in LADDER:
        T0 = time.process_time()
        answer = _replayed(formula, guarded(name, method, formula, seconds * share))
        LOG.append((name + str(share), answer.status, time.process_time() - T0))
        if answer.status == "sat":
            return _replayed(formula, answer._replace(model=plainer(formula, answer.model)))
        if answer.status == "unsat":
            return answer
    return answer


LOG = []
