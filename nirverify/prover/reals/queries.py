"""Turns a Refinement into formulas over the reals, and puts those to z3."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from nirverify.prover.reals.axioms import Axiomatised
from nirverify.prover.reals.reading import Reading
from nirverify.semantics.refinement import Refinement, SymbolicValue, values_of
from nirverify.smt.context import Context, Goal
from nirverify.smt.ladder import Rung, guarded, normal_form
from nirverify.smt.query import Answer, Model, Status
from nirverify.smt.solvers import ask_z3
from nirverify.terms import BOOL, Term, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.smtlib import script

_BRIEFLY = 30  # a first try gets this small a part of the budget
_MOST_CHOICES = 4  # beyond that, only one at a time is changed


def seen(claim: Refinement, side: SymbolicValue) -> list[Term]:
    """A result is read as a number only where the source's is known to be a float."""
    as_floats = claim.source.is_float
    return [fp.from_bits(x) if as_floats and claim.observed(x) is x else claim.observed(x) for x in side.lanes]


def float_inputs(claim: Refinement) -> list[Term]:
    """The bits that the source reads as numbers."""
    operands = [fp.from_bits(x) for value in values_of(claim.source) if value.read_as == "float" for x in value.lanes]
    return [term for term in core.walk(*operands, *seen(claim, claim.source)) if term.op == "fp.from_bits"]


def finite_inputs(claim: Refinement) -> list[Term]:
    return [x for x in float_inputs(claim) if x.args[0] not in claim.not_finite]


def counts(claim: Refinement, reading: Reading, lane: int, source: Term) -> Term:
    """Whether the input lies in the domain of this lane of the source."""
    return ~reading.outside_domain(source) & ~reading.formula(claim.source.poison_in(lane))


def _strategies(choices: list[Term]) -> list[dict[Term, Term]]:
    """Ways for the source to settle its choices, the first being to follow the target."""
    most = len(choices) if len(choices) <= _MOST_CHOICES else 1
    subsets = (chosen for count in range(most + 1) for chosen in itertools.combinations(choices, count))
    return [{}, *({choice: logic.truth(choice in chosen) for choice in choices} for chosen in subsets if choices)]


def difference(claim: Refinement, specials: bool = False) -> Term:
    """Holds exactly where the sides differ without any rounding."""
    reading = Reading(specials, () if specials else finite_inputs(claim))

    def differs(lane: int, source: Term, target: Term) -> Term:
        unequal = reading.formula(logic.ne(source, target) | claim.target.poison_in(lane))
        return counts(claim, reading, lane, source) & unequal

    used = set(core.variables(*claim.source.lanes))
    pairs = list(zip(seen(claim, claim.source), seen(claim, claim.target), strict=True))
    return reading.formula(claim.premise) & logic.all_of(
        logic.any_of(differs(lane, core.substitute(x, strategy), y) for lane, (x, y) in enumerate(pairs))
        for strategy in _strategies([x for x in claim.source_choices if x.sort == BOOL and x in used])
    )


def briefly(context: Context) -> Context:
    return context.within(context.seconds / _BRIEFLY)


class Solved(NamedTuple):
    formula: Term  # as z3 got it
    status: Status
    near: list[Model]  # inputs near z3's solution, which need not be solutions themselves

    def record(self, goal: Goal, context: Context) -> Answer:
        return context.record(goal, self.formula, Answer(self.status, "reals"))


def solve(failure: Term, context: Context, integers: bool = False) -> Solved:
    if failure.is_const:
        return Solved(failure, normal_form(failure, context.seconds).status, [{}])
    axiomatised, seconds = Axiomatised(failure), context.seconds
    formula, stand_ins = axiomatised.with_integers() if integers else (axiomatised.formula, {})
    # Remembered by its text, since the same query comes up at each bit size.
    text, rung = script(formula)[0], Rung("reals", ask_z3, seconds)

    def ask() -> tuple[Answer, list[Term], float]:
        return guarded(context, rung, formula, seconds), core.variables(formula), seconds

    answer, asked, spent = context.worker.remembered(text, ask)
    if answer.status == "unknown" and spent < seconds:
        answer, asked, _ = context.worker.remembered((text, seconds), ask)
    values = {ours: answer.model.get(theirs, 0) for ours, theirs in zip(core.variables(formula), asked, strict=True)}
    values |= {term: values[whole] for term, whole in stand_ins.items() if term.op == "var" and whole in values}
    bits = {term: value for term, value in values.items() if term.sort.kind in ("bool", "bv")}
    numbers = {
        term.args[0]: soft.encode(term.value, values[plain] or 0.0)
        for term, plain in axiomatised.plain.items()
        if term.op == "real.decode" and term.args[0].op == "var" and plain in values
    }
    return Solved(formula, answer.status, [bits | numbers, numbers | bits] if answer.status == "sat" else [])
