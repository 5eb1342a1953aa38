"""Decides a Refinement over the reals, with or without zeros' signs, infinities and NaNs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from nirverify.prover.exact import ExactProof
from nirverify.prover.reals.queries import briefly, counts, difference, finite_inputs, float_inputs, solve
from nirverify.prover.reals.reading import Reading
from nirverify.semantics.refinement import Refinement
from nirverify.smt.context import Context, Goal
from nirverify.smt.query import Answer, Model
from nirverify.smt.sampling import LANES, sample
from nirverify.terms import Term, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.evaluate import evaluate, surely_holds
from nirverify.terms.polynomial import TooLarge
from nirverify.terms.vector import evaluate_lanes

_MOST_TRIALS = 120


def sampled_models(formula: Term, variables: Sequence[Term] = ()) -> Iterator[Model]:
    """Some inputs on which the formula holds, with values for `variables` too."""
    inputs, cost = sample(formula, also=variables)
    lanes = np.flatnonzero(evaluate_lanes([formula], inputs, LANES)[formula])
    lanes = lanes[np.argsort(cost[lanes], kind="stable")]
    # The plainest ones, then a spread of the rest.
    picked = [*lanes[: _MOST_TRIALS // 3], *lanes[:: 1 + len(lanes) // _MOST_TRIALS]]
    rows = dict.fromkeys(tuple(values[lane].item() for values in inputs.values()) for lane in picked)
    return (dict(zip(inputs, row, strict=True)) for row in rows)


def _decide(unrounded: Refinement, rounded: Refinement, specials: bool, context: Context) -> Answer:
    goal = Goal.SPECIAL_DIFFERENCE if specials else Goal.REAL_DIFFERENCE
    failure = difference(unrounded, specials)
    first = solve(failure, briefly(briefly(context)))  # most take no more, and testing refutes most of the rest
    if first.status == "unsat":
        return first.record(goal, context)
    ieee = ExactProof(rounded)
    finite = () if specials else finite_inputs(unrounded)
    # The target's choices are other variables than in IEEE arithmetic. Try zero, and then true or 2.0.
    others = {x: 1 << max(0, x.width - 2) for x in unrounded.target_choices}
    guesses: list[Model] = [{}, others] if others else [{}]

    def refutes(model: Model) -> bool:
        return (
            any(surely_holds(failure, model | undefined) for undefined in guesses)
            and evaluate(ieee.formula, model)
            and ieee.defeats_source(model, context.unlogged())
        )

    for model in filter(refutes, sampled_models(ieee.formula & logic.all_of(map(fp.is_finite, finite)))):
        return context.record(goal, first.formula, Answer("sat", "reals", model))
    if first.status == "unknown" and (first := solve(failure, briefly(context))).status == "unsat":
        return first.record(goal, context)
    # The folder's pow takes some negative bases, and hardware does not.
    powers = [x for x in core.walk(*rounded.target.lanes) if x.op == "fp.hardware" and x.value == "pow"]
    near = first.near + [
        model | {x: soft.quiet_nan(x.sort) for x in powers if evaluate(fp.lt(x.args[1], fp.const(0.0, x.sort)), model)}
        for model in first.near
    ]
    for model in filter(refutes, near):
        return context.record(goal, first.formula, Answer("sat", "reals", model))
    last = solve(failure, briefly(context), integers=True)
    for model in filter(refutes, last.near):
        return context.record(goal, last.formula, Answer("sat", "reals", model))
    if last.status != "unsat" and first.status == "unknown":
        last = solve(failure, context)
    return last._replace(status="unsat" if last.status == "unsat" else "unknown").record(goal, context)


def prove_identity(unrounded: Refinement, rounded: Refinement, context: Context, specials: bool = False) -> Answer:
    """`unrounded` is the claim as encoded for the reals, and `rounded` the same in IEEE arithmetic.

    sat comes with an input at which the sides differ in both.
    """
    try:
        return _decide(unrounded, rounded, specials, context)
    except TooLarge:
        return Answer("unknown", "reals")


def is_identity(claim: Refinement, context: Context) -> bool:
    """A brief attempt, which looks for no counterexample."""
    solved = solve(difference(claim), briefly(context))
    return solved.status == "unsat" and bool(solved.record(Goal.REAL_DIFFERENCE, context))


def has_a_domain(claim: Refinement, context: Context) -> bool:
    """Whether any finite input counts. An identity that holds of no number says nothing."""
    reading = Reading(False, float_inputs(claim))
    inside = logic.all_of(counts(claim, reading, lane, x) for lane, x in enumerate(claim.source.lanes))
    return solve(reading.formula(claim.premise) & inside, context).record(Goal.REAL_DOMAIN, context).status == "sat"
