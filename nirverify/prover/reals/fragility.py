"""Whether a target that is right bit for bit is so only because of a rounding that later rewrites may take out."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from itertools import chain

from nirverify.prover.counterexample import Counterexample, counterexample
from nirverify.prover.reals.identity import sampled_models
from nirverify.prover.reals.queries import briefly, difference, finite_inputs, solve
from nirverify.prover.reals.reading import Reading
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context, Goal
from nirverify.smt.query import Answer, Model
from nirverify.terms import bv, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.evaluate import evaluate, evaluate_all, sure_value, surely_holds
from nirverify.terms.polynomial import TooLarge

_REMARK = "the replacement is shown as a later `~` rule may compute it: without the roundings that lack `!`"


def _with_stored_literals(claim: Refinement) -> Refinement:
    """Later rules see a literal as it is stored, and that may be 1.0 where the rule wrote 0.99997."""
    literals = (x for x in core.walk(*claim.source.lanes, *claim.target.lanes) if x.op == "fp.literal")
    # Still wrapped, or rebuilding would fold the roundings away.
    stored = {x: core.intern(x.op, x.sort, x.args, Fraction(soft.decode(x.sort, x.args[0].value))) for x in literals}
    source, target = (
        replace(side, lanes=tuple(core.substitute(x, stored) for x in side.lanes))
        for side in (claim.source, claim.target)
    )
    return replace(claim, source=source, target=target)


def _find(unrounded: Refinement, partly: Refinement, rounded: Refinement, context: Context) -> Answer:
    failures = list(dict.fromkeys(map(difference, (unrounded, _with_stored_literals(unrounded), partly))))
    for failure in failures:
        if (solved := solve(failure, briefly(context))).status == "unsat":
            return solved.record(Goal.RELIED_ROUNDING, context)
    results = [bv.var(f"rounded result {lane}", x.width) for lane, x in enumerate(rounded.target.lanes)]
    failures.append(difference(replace(partly, source=replace(partly.source, lanes=tuple(results), poison=()))))
    in_range = rounded.premise & logic.all_of(map(fp.is_finite, finite_inputs(rounded)))
    near = solved.near or solve(difference(partly), briefly(context), integers=True).near
    for model in chain(near, sampled_models(in_range, rounded.target.lanes)):
        values = evaluate_all([in_range, *rounded.target.lanes], model)
        with_results = model | {result: values[x] for result, x in zip(results, rounded.target.lanes, strict=True)}
        if values[in_range] and all(surely_holds(failure, with_results) for failure in failures):
            return context.record(Goal.RELIED_ROUNDING, solved.formula, Answer("sat", "reals", model))
    return Answer("unknown", "reals")


def relies_on_rounding(unrounded: Refinement, partly: Refinement, rounded: Refinement, context: Context) -> Answer:
    """One claim three times: over the reals, likewise but with the target's exact roundings, and in IEEE arithmetic.

    sat comes with an input at which the partly rounded target gives neither the real result nor the IEEE one.
    """
    try:
        return _find(unrounded, partly, rounded, context)
    except TooLarge:
        return Answer("unknown", "reals")


def without_roundings(partly: Refinement, rounded: Refinement, model: Model) -> Counterexample:
    reading = Reading(False, finite_inputs(partly))
    shown = {}
    for real, ieee in zip(values_of(partly.target), values_of(rounded.target), strict=True):
        for x, y in zip(real.lanes, ieee.lanes, strict=True):
            value = sure_value(reading.formula(x), model)
            shown[y] = evaluate(y, model) if value is None else value
    return counterexample(rounded, model, _REMARK, shown)
