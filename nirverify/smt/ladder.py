"""Decides a formula by climbing from the cheapest method to the dearest."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import inf
from typing import NamedTuple

from nirverify.errors import InternalError
from nirverify.smt.context import Context
from nirverify.smt.diagrams import ask_diagrams
from nirverify.smt.methods import cases
from nirverify.smt.methods.abstraction import abstraction, is_costly, is_hardware, orders, solve_with
from nirverify.smt.methods.enumeration import enumeration
from nirverify.smt.methods.fixed_point import fixed_point
from nirverify.smt.methods.integers import integers
from nirverify.smt.methods.lanes import lanes
from nirverify.smt.methods.limbs import limbs
from nirverify.smt.methods.long_division import long_division
from nirverify.smt.methods.reciprocals import reciprocals
from nirverify.smt.methods.rings import rings
from nirverify.smt.methods.sweeping import sweeping
from nirverify.smt.methods.trivial_steps import without_trivial_steps
from nirverify.smt.query import Answer, Method
from nirverify.smt.solvers import ask_solver, ask_z3
from nirverify.terms import Term, bv, core, hardware
from nirverify.terms.encoding import only_compares
from nirverify.terms.evaluate import evaluate


class Rung(NamedTuple):
    name: str
    method: Method
    most_seconds: float
    share: float = 0.25  # at most this much of what is left of the budget


Runner = Callable[[Rung, Term, float], Answer]


def normal_form(formula: Term, seconds: float) -> Answer:
    return Answer("unknown" if not formula.is_const else "sat" if formula.value else "unsat", "normal form")


def _climb(
    rungs: Sequence[Rung], formula: Term, seconds: float, run: Runner = lambda rung, *query: rung.method(*query)
) -> Answer:
    deadline = time.process_time() + seconds
    answer = normal_form(formula, seconds)
    for rung in rungs:
        if answer.status == "unknown" and (left := deadline - time.process_time()) > 0:
            answer = run(rung, formula, min(rung.most_seconds, rung.share * left))
    return answer


@lru_cache(maxsize=16)
def test_more(formula: Term) -> Answer:
    from nirverify.smt.sampling import LANES, find_model

    model = find_model(formula, 32 * LANES)
    return _replayed(formula, Answer("unknown", "testing") if model is None else Answer("sat", "testing", model))


def _by_conditions(formula: Term, seconds: float) -> Answer:
    """Splits again and again, as long as a case is too hard for abstraction."""
    splits = cases.by_conditions(formula, seconds) is not None
    last = cases.splitting(cases.by_conditions, _by_conditions) if splits else _solver
    return _climb([Rung("abstraction", abstraction, inf), Rung("conditions", last, inf, 1)], formula, seconds)


_solver: Method = partial(solve_with, ask_solver)
_rings = rings(partial(_climb, [Rung("enumeration", enumeration, 0.1, 1), Rung("solver", _solver, inf, 1)]))
_in_turn: Method = partial(
    _climb,
    [
        Rung("rings", _rings, 0.2),
        Rung("enumeration", enumeration, 0.002),
        Rung("limbs", limbs, 0.5),
        Rung("integers", integers, 1),
        Rung("orders", orders, 0.2, 0.5),
        Rung("abstraction", abstraction, 1, 0.5),
        Rung("solver", _solver, inf, 1),
    ],
)

_SELECTORS = Rung("selectors", cases.splitting(cases.by_selectors, normal_form), 0.1)
_FIRST_TRIES = [_SELECTORS, Rung("solver", _solver, 0.03)]
_SMALL = 32  # terms

# First what is quick or plainly suits the formula; then the same again with time to spare.
LADDER: list[Rung] = [
    _SELECTORS,
    Rung("enumeration", enumeration, 0.02),
    Rung("lanes", lanes(lambda lane, seconds: _tested(lane, partial(_climb, _rungs(lane), lane, seconds))), inf, 0.8),
    Rung("limbs", limbs, 3, 0.8),
    Rung("rings", _rings, 0.3),
    Rung("reciprocals", reciprocals, inf, 0.9),
    Rung("long division", long_division, inf, 0.9),
    Rung("divisors", cases.splitting(cases.by_divisors, _in_turn), 3),
    Rung("orders", orders, 0.4),
    Rung("abstraction", abstraction, 2.5),
    Rung("integers", integers, 0.15),
    Rung("fixed point", fixed_point, inf, 0.7),
    Rung("solver", _solver, 0.08),
    Rung("diagrams", ask_diagrams, 0.5),  # its limit on nodes ends most tries sooner, and on every run alike
    Rung("testing", lambda formula, seconds: test_more(formula), inf),
    Rung("parts", cases.splitting(cases.by_parts, _in_turn), 0.6),
    Rung("conditions", cases.splitting(cases.by_conditions, _by_conditions), 0.15),
    Rung("sweeping", sweeping(_in_turn), 0.1),
    Rung("solver", _solver, 0.4),
    Rung("values", cases.splitting(partial(cases.by_values, most=2), _in_turn), 0.3),
    Rung("integers", integers, 2),
    Rung("enumeration", enumeration, 1),
    Rung("sweeping", sweeping(_in_turn), 0.6),
    Rung("parts", cases.splitting(cases.by_parts, _in_turn), 3),
    Rung("solver", _solver, 1.5),
    Rung("sweeping", sweeping(_in_turn), 3),
    Rung("abstraction", abstraction, inf),
    Rung("integers", integers, inf, 0.5),
    Rung("values", cases.splitting(cases.by_values, _in_turn), inf, 0.5),
    Rung("shift counts", cases.splitting(cases.by_shift_counts, _in_turn), inf, 0.5),
    Rung("enumeration", enumeration, inf, 0.3),
    Rung("conditions", cases.splitting(cases.by_conditions, _by_conditions), inf, 0.2),
    Rung("solver", _solver, inf, 0.7),
    Rung("z3", partial(solve_with, ask_z3), inf, 1),
]


def _rungs(formula: Term) -> list[Rung]:
    """Floats that are only compared are seldom hard, and no other method has much to say of them."""
    operators = core.operators(formula)
    only_orders = only_compares(core.walk(formula)) and not any(
        x.startswith("bv.") and x != "bv.xor" for x in operators
    )
    return [Rung("solver", _solver, 0.05), *LADDER] if only_orders else LADDER


def guarded(context: Context, rung: Rung, formula: Term, seconds: float) -> Answer:
    step = f"{rung.name} {rung.most_seconds:g} {formula.rank}"
    return context.worker.watchdog.run(
        step, seconds, lambda: rung.method(formula, seconds), Answer("unknown", rung.name)
    )


def _replayed(formula: Term, answer: Answer) -> Answer:
    if answer.status == "sat" and not evaluate(formula, answer.model):
        raise InternalError(f"a model found by {answer.method} did not replay")
    return answer


@lru_cache(maxsize=512)
def test(formula: Term) -> Answer:
    from nirverify.smt.sampling import find_model

    model = find_model(formula)
    return _replayed(formula, Answer("unknown", "testing") if model is None else Answer("sat", "testing", model))


def _tested(formula: Term, otherwise: Callable[[], Answer]) -> Answer:
    return answer if not formula.is_const and (answer := test(formula)).status == "sat" else otherwise()


def satisfy(formula: Term, context: Context) -> Answer:
    """Every model is replayed on exact values."""
    if formula.is_const:
        return normal_form(formula, context.seconds)
    return context.worker.remembered((formula, context.seconds), lambda: _satisfy(formula, context))


def _is_easy(terms: Sequence[Term]) -> bool:
    return len(terms) <= _SMALL and not any(
        is_costly(x) or (x.op in bv.SHIFTS and not x.args[1].is_const) or x.op == "fp.to_integer" for x in terms
    )


def proved_at_once(formula: Term, context: Context) -> Answer | None:
    """A solver settles a small query in less time than testing takes to load NumPy."""
    for rung in _FIRST_TRIES if not formula.is_const and _is_easy(core.walk(formula)) else ():
        if (answer := guarded(context, rung, formula, min(context.seconds, rung.most_seconds))).status == "unsat":
            return answer
    return None


def _satisfy(formula: Term, context: Context) -> Answer:
    if proof := proved_at_once(formula, context):
        return proof
    if (answer := test(formula)).status == "sat":
        return answer
    from nirverify.smt.sampling import find_model_on_other_hardware, plainer

    has_hardware = any(map(is_hardware, core.walk(formula)))
    if has_hardware and (model := find_model_on_other_hardware(formula)):
        return _replayed(formula, Answer("sat", "testing", model))
    # A model names each call of a hardware function by its term, so those must stay as they are.
    simpler = formula if has_hardware else without_trivial_steps(formula)
    answer = _replayed(formula, _climb(_rungs(simpler), simpler, context.seconds, partial(guarded, context)))
    if answer.status != "sat":
        return answer
    # Plainer operands must still suit the results that the model gives to hardware functions.
    facts = hardware.all_facts([term for term in answer.model if is_hardware(term)])
    return _replayed(formula, answer._replace(model=plainer(formula & facts, answer.model)))
