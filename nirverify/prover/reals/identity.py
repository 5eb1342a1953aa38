"""Decides a Refinement over the reals, with or without zeros' signs, infinities and NaNs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nirverify.prover.exact import ExactProof
from nirverify.prover.reals.axioms import Axiomatised
from nirverify.prover.reals.reading import Reading
from nirverify.semantics.refinement import Refinement, SymbolicValue, values_of
from nirverify.smt.context import Context, Goal
from nirverify.smt.ladder import Rung, guarded, normal_form
from nirverify.smt.query import Answer, Model, Status
from nirverify.smt.sampling import LANES, sample
from nirverify.smt.solvers import ask_z3
from nirverify.terms import BOOL, Term, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms import vector_floats as floats
from nirverify.terms.evaluate import evaluate, surely_holds
from nirverify.terms.polynomial import TooLarge
from nirverify.terms.smtlib import script
from nirverify.terms.vector import evaluate_lanes

_MOST_TRIALS = 120
_BRIEFLY = 30  # a first try gets this small a part of the budget
_MOST_CHOICES = 4  # beyond that, only one at a time is changed


def _yields_floats(claim: Refinement) -> bool:
    """Whether the source's result is a float. Only then may it be read as a number, and not as bits."""
    read_as_float = {value.lanes[0] for value in values_of(claim.source) if value.read_as == "float"}
    read_as_float = {x for x in read_as_float if not x.is_const}

    def is_float(value: SymbolicValue) -> bool:
        is_literal = isinstance(value.literal, float)
        return is_literal or value.type == "float" or value.lanes[0] in read_as_float

    def is_no_number(value: SymbolicValue) -> bool:
        x = value.lanes[0]
        return isinstance(value.literal, int) and soft.is_nan(core.FLOATS[x.width], x.value)

    arms = [claim.source]
    for value in arms:
        arms += [source for source in value.sources if value.type is None and source.read_as != "bool"]
    return any(map(is_float, arms)) and not any(map(is_no_number, arms))


def _seen(claim: Refinement, side: SymbolicValue) -> list[Term]:
    as_floats = _yields_floats(claim)
    return [fp.from_bits(x) if as_floats and claim.observed(x) is x else claim.observed(x) for x in side.lanes]


def _source_floats(claim: Refinement) -> list[Term]:
    """The bits that the source reads as numbers. `~` takes these to be finite, and no others."""
    operands = [fp.from_bits(x) for value in values_of(claim.source) if value.read_as == "float" for x in value.lanes]
    return [term for term in core.walk(*operands, *_seen(claim, claim.source)) if term.op == "fp.from_bits"]


def _strategies(choices: list[Term]) -> list[dict[Term, Term]]:
    """Ways for the source to settle its choices, the first being to follow the target."""
    most = len(choices) if len(choices) <= _MOST_CHOICES else 1
    subsets = (chosen for count in range(most + 1) for chosen in itertools.combinations(choices, count))
    return [{}, *({choice: logic.truth(choice in chosen) for choice in choices} for chosen in subsets if choices)]


def _failure(claim: Refinement, specials: bool) -> Term:
    """Holds exactly where the sides differ without any rounding."""
    reading = Reading(specials, () if specials else _source_floats(claim))

    def differs(source: Term, target: Term) -> Term:
        return ~reading.outside_domain(source) & reading.formula(logic.ne(source, target))

    used = set(core.variables(*claim.source.lanes))
    return reading.formula(claim.premise) & logic.all_of(
        logic.any_of(
            differs(core.substitute(source, strategy), target)
            for source, target in zip(_seen(claim, claim.source), _seen(claim, claim.target), strict=True)
        )
        for strategy in _strategies(
            [choice for choice in claim.source_choices if choice.sort == BOOL and choice in used]
        )
    )


class _Solved(NamedTuple):
    formula: Term  # as z3 got it
    status: Status
    near: list[Model]  # inputs near z3's solution, which need not be solutions themselves

    def record(self, goal: Goal, context: Context) -> Answer:
        return context.record(goal, self.formula, Answer(self.status, "reals"))


def _solve(failure: Term, context: Context, integers: bool = False) -> _Solved:
    if failure.is_const:
        return _Solved(failure, normal_form(failure, context.seconds).status, [{}])
    axiomatised, seconds = Axiomatised(failure), context.seconds
    formula, stand_ins = axiomatised.with_integers() if integers else (axiomatised.formula, {})
    # Remembered by its text, since the same query comes up at each bit size.
    answer, asked = context.worker.remembered(
        (script(formula)[0], seconds),
        lambda: (guarded(context, Rung("reals", ask_z3, seconds), formula, seconds), core.variables(formula)),
    )
    values = {ours: answer.model.get(theirs, 0) for ours, theirs in zip(core.variables(formula), asked, strict=True)}
    values |= {term: values[whole] for term, whole in stand_ins.items() if term.op == "var" and whole in values}
    bits = {term: value for term, value in values.items() if term.sort.kind in ("bool", "bv")}
    numbers = {
        term.args[0]: soft.encode(term.value, values[plain] or 0.0)
        for term, plain in axiomatised.plain.items()
        if term.op == "real.decode" and term.args[0].op == "var" and plain in values
    }
    return _Solved(formula, answer.status, [bits | numbers, numbers | bits] if answer.status == "sat" else [])


def _ieee_failures(proof: ExactProof, specials: bool) -> Iterator[Model]:
    formula = proof.formula
    if not specials:
        formula &= logic.all_of(map(fp.is_finite, _source_floats(proof.claim)))
    inputs, cost = sample(formula)
    lanes = np.flatnonzero(evaluate_lanes([formula], inputs, LANES)[formula])
    lanes = lanes[np.argsort(cost[lanes], kind="stable")]
    # The plainest ones, then a spread of the rest.
    picked = [*lanes[: _MOST_TRIALS // 3], *lanes[:: 1 + len(lanes) // _MOST_TRIALS]]
    rows = dict.fromkeys(tuple(values[lane].item() for values in inputs.values()) for lane in picked)
    return (dict(zip(inputs, row, strict=True)) for row in rows)


def _decide(unrounded: Refinement, rounded: Refinement, specials: bool, context: Context) -> Answer:
    goal = Goal.SPECIAL_DIFFERENCE if specials else Goal.REAL_DIFFERENCE
    failure, briefly = _failure(unrounded, specials), context.within(context.seconds / _BRIEFLY)
    first = _solve(failure, briefly)
    if first.status == "unsat":
        return first.record(goal, context)
    ieee = ExactProof(rounded)
    # The folder's pow takes some negative bases, and hardware does not.
    powers = [x for x in core.walk(*rounded.target.lanes) if x.op == "fp.hardware" and x.value == "pow"]
    near = first.near + [
        model | {x: soft.quiet_nan(x.sort) for x in powers if evaluate(fp.is_negative(x.args[1]), model)}
        for model in first.near
    ]

    def refutes(model: Model) -> bool:
        return (
            surely_holds(failure, model)
            and evaluate(ieee.formula, model)
            and ieee.defeats_source(model, context.unlogged())
        )

    for model in filter(refutes, itertools.chain(_ieee_failures(ieee, specials), near)):
        return context.record(goal, first.formula, Answer("sat", "reals", model))
    last = _solve(failure, briefly, integers=True)
    for model in filter(refutes, last.near):
        return context.record(goal, last.formula, Answer("sat", "reals", model))
    if last.status != "unsat" and first.status == "unknown":
        last = _solve(failure, context)
    return last._replace(status="unsat" if last.status == "unsat" else "unknown").record(goal, context)


def prove_identity(unrounded: Refinement, rounded: Refinement, context: Context, specials: bool = False) -> Answer:
    """`unrounded` is the claim as encoded for the reals, and `rounded` the same in IEEE arithmetic.

    sat comes with an input at which the sides differ in both.
    """
    try:
        return _decide(unrounded, rounded, specials, context)
    except TooLarge:
        return Answer("unknown", "reals")


def holds_with_specials(claim: Refinement, context: Context) -> bool:
    """A brief attempt, which looks for no counterexample."""
    solved = _solve(_failure(claim, specials=True), context.within(context.seconds / _BRIEFLY))
    return solved.status == "unsat" and bool(solved.record(Goal.SPECIAL_DIFFERENCE, context))


def has_a_domain(claim: Refinement, context: Context) -> bool:
    """Whether any finite input counts. An identity that holds of no number says nothing."""
    reading = Reading(False, _source_floats(claim))
    inside = logic.all_of(~reading.outside_domain(x) for x in claim.source.lanes)
    return _solve(reading.formula(claim.premise) & inside, context).record(Goal.REAL_DOMAIN, context).status == "sat"


def largest_error(claim: Refinement) -> float:
    """For an approximation of a hardware function: how far apart the sides came on inputs between -8 and 8."""
    if claim.source.type != "float" or not any(term.op == "fp.hardware" for term in core.walk(*claim.source.lanes)):
        return 0
    source, target = fp.from_bits(claim.source.lanes[0]), fp.from_bits(claim.target.lanes[0])
    inputs, _ = sample(claim.premise & logic.ne(source, target))
    rng = np.random.default_rng(0)
    for term in core.walk(*claim.source.lanes, *claim.target.lanes):
        if term.op == "fp.from_bits" and term.args[0].op == "var":
            inputs[term.args[0]] = floats.to_bits(rng.uniform(-8, 8, LANES), term.width)
    values = evaluate_lanes([source, target, claim.premise], inputs, LANES)
    counted = values[claim.premise] & np.isfinite(values[source]) & np.isfinite(values[target])
    return float(np.abs(values[source][counted] - values[target][counted]).max(initial=0))
