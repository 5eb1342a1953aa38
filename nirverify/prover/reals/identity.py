"""Whether a rule is an identity of real arithmetic, and whether it also keeps zeros' signs, infinities and NaNs."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from nirverify.prover.built import subtrees
from nirverify.prover.ladder import guarded
from nirverify.prover.marks import Grants
from nirverify.prover.obligation import Obligation, arms
from nirverify.prover.query import Answer, Model
from nirverify.prover.reals.axioms import Axiomatised
from nirverify.prover.reals.reading import Reading
from nirverify.prover.sampling import LANES, sample
from nirverify.prover.sides import Sides
from nirverify.prover.solvers import ask_z3
from nirverify.rules.tree import Expression, Rule, Sizes
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.terms import FLOATS, Term, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms import vector_floats as floats
from nirverify.terms.evaluate import evaluate
from nirverify.terms.polynomial import TooLarge
from nirverify.terms.smtlib import script
from nirverify.terms.vector import evaluate_lanes

NO_DOMAIN, BEYOND_SCOPE = "no domain", "beyond scope"  # the `method` of a refusal that comes without a model
_MOST_TRIALS = 120
_MOST_ROUNDED_SETS = 32


def _compared(sides: Sides, search: Term, replace: Term) -> tuple[Term, Term]:
    """Results are compared as floats if either side can give one."""
    search, replace = sides.observed(search), sides.observed(replace)
    if search.sort.kind != "bv" or search.width not in FLOATS:
        return search, replace
    read_as_float = {term.args[0] for term in core.walk(search, replace) if term.op == "fp.from_bits"}
    leaves = arms(search)[1] + arms(replace)[1]
    computes_floats = "float" in (sides.search.type, sides.replace.type)
    if computes_floats or any(leaf.op == "fp.to_bits" or leaf in read_as_float for leaf in leaves):
        return fp.from_bits(search), fp.from_bits(replace)
    return search, replace


def _failure(sides: Sides, specials: bool) -> Term:
    """Holds exactly where the sides differ without any rounding."""
    reading = Reading(specials)
    pairs = [_compared(sides, *lanes) for lanes in zip(sides.search.lanes, sides.replace.lanes, strict=True)]
    differs = logic.any_of(~reading.outside_domain(a) & reading.formula(logic.ne(a, b)) for a, b in pairs)
    return reading.formula(sides.premise) & differs


class _Text(str):
    """A query's text, which is all that tells it apart: the same one comes up at each bit size."""

    formula: Term


@lru_cache(maxsize=256)
def _solve_once(query: _Text, seconds: float) -> tuple[Answer, list[Term]]:
    return guarded("reals", ask_z3, query.formula, seconds), core.variables(query.formula)


def _solve(failure: Term, seconds: float) -> Answer:
    """A model gives the inputs nearest to z3's real numbers, and may be none at all."""
    if failure.is_const:
        return Answer("sat" if failure.value else "unsat", "normal form")
    axiomatised = Axiomatised(failure)
    query = _Text(script(axiomatised.formula)[0])
    query.formula = axiomatised.formula
    answer, asked = _solve_once(query, seconds)
    model = {
        ours: answer.model.get(theirs, 0) for ours, theirs in zip(core.variables(query.formula), asked, strict=True)
    }
    for term, plain in axiomatised.plain.items():
        if term.op == "real.decode" and term.args[0].op == "var" and plain in model:
            model[term.args[0]] = soft.encode(term.value, model[plain] or 0.0)
    return Answer(answer.status, "reals", {term: value for term, value in model.items() if term.sort.kind != "real"})


def _float_inputs(sides: Sides) -> list[Term]:
    terms = core.walk(*sides.search.lanes, *sides.replace.lanes)
    return [term for term in terms if term.op == "fp.from_bits" and term.args[0].op == "var"]


def _ieee_failures(obligation: Obligation, specials: bool) -> Iterator[Model]:
    formula = obligation.formula
    if not specials:
        formula &= logic.all_of(map(fp.is_finite, _float_inputs(obligation.sides)))
    inputs, cost = sample(formula)
    lanes = np.flatnonzero(evaluate_lanes([formula], inputs, LANES)[formula])
    lanes = lanes[np.argsort(cost[lanes], kind="stable")]
    # The plainest ones, then a spread of the rest.
    picked = [*lanes[: _MOST_TRIALS // 3], *lanes[:: 1 + len(lanes) // _MOST_TRIALS]]
    rows = dict.fromkeys(tuple(values[lane].item() for values in inputs.values()) for lane in picked)
    return (dict(zip(inputs, row, strict=True)) for row in rows)


def _holds_at(formula: Term, model: Model) -> bool:
    try:
        return bool(evaluate(formula, model))
    except (OverflowError, ValueError):  # an irrational function left the range of a double
        return False


def _decide(failure: Term, sides: Sides, specials: bool, seconds: float) -> Answer:
    """sat comes with an input at which the sides differ both without rounding and in IEEE arithmetic."""
    if failure is logic.FALSE:
        return _solve(failure, seconds)
    quick = _solve(failure, seconds / 20)
    if quick.status == "unsat":
        return quick
    ieee = Obligation(Sides(sides.rule, sides.sizes, {}, DEFAULT_MODE))
    for model in itertools.chain(_ieee_failures(ieee, specials), [quick.model] * (quick.status == "sat")):
        if _holds_at(failure, model) and _holds_at(ieee.formula, model) and ieee.defeats_search(model, seconds):
            return Answer("sat", "reals", model)
    if quick.status == "unknown" and (answer := _solve(failure, seconds)).status == "unsat":
        return answer
    return Answer("unknown", "reals")


def _has_a_domain(sides: Sides, seconds: float) -> bool:
    """Whether any finite input matches and counts. An identity that holds of no number says nothing."""
    reading = Reading(specials=False)
    inside = [~reading.outside_domain(x) for x in sides.search.lanes]
    return _solve(reading.formula(sides.premise) & logic.all_of(inside), seconds).status == "sat"


def over_reals(rule: Rule, sizes: Sizes, seconds: float, freed: Collection[Expression] | None = None) -> Answer:
    """unsat if the rule is an identity when the `freed` nodes of its search, by default all, do not round."""
    try:
        sides = Sides(rule, sizes, {}, over_reals=True)
        answer = _decide(_failure(sides, specials=False), sides, False, seconds)
        if answer.status == "unsat" and not _has_a_domain(sides, seconds):
            return Answer("sat", NO_DOMAIN)
        searched = {part.node for part in subtrees(sides.search)}
        kept = [node for node in sides.rounding_nodes if freed is not None and node in searched and node not in freed]
        if answer.status != "unsat" or not kept:
            return answer
        # Each rounding that the search keeps must have its like somewhere in the replacement.
        others = [node for node in sides.rounding_nodes if node not in searched]
        subsets = (chosen for count in range(len(others) + 1) for chosen in itertools.combinations(others, count))
        for chosen in itertools.islice(
            sorted(itertools.islice(subsets, 1024), key=lambda x: abs(len(x) - len(kept))), _MOST_ROUNDED_SETS
        ):
            partly = Sides(rule, sizes, {}, over_reals=True, rounded={*kept, *chosen})
            if _solve(_failure(partly, specials=False), seconds / 20).status == "unsat":
                return answer
        return Answer("sat", BEYOND_SCOPE)
    except TooLarge:
        return Answer("unknown", "reals")


def loses_specials(rule: Rule, sizes: Sizes, grants: Grants, seconds: float) -> Answer:
    """sat if, even without rounding, the replacement loses a zero's sign, an infinity or a NaN."""
    try:
        sides = Sides(rule, sizes, grants, over_reals=True)
        return _decide(_failure(sides, specials=True), sides, True, seconds)
    except TooLarge:
        return Answer("unknown", "reals")


def largest_error(rule: Rule, sizes: Sizes) -> str | None:
    """For an approximation: how far apart the sides came on ordinary inputs."""
    sides = Sides(rule, sizes, {}, DEFAULT_MODE)
    if sides.search.type != "float" or not any(term.op == "fp.hardware" for term in core.walk(*sides.search.lanes)):
        return None
    search, replace = fp.from_bits(sides.search.lanes[0]), fp.from_bits(sides.replace.lanes[0])
    inputs, _ = sample(sides.premise & logic.ne(search, replace))
    rng = np.random.default_rng(0)
    inputs |= {x.args[0]: floats.to_bits(rng.uniform(-8, 8, LANES), x.width) for x in _float_inputs(sides)}
    values = evaluate_lanes([search, replace, sides.premise], inputs, LANES)
    counted = values[sides.premise] & np.isfinite(values[search]) & np.isfinite(values[replace])
    error = np.abs(values[search][counted] - values[replace][counted]).max(initial=0)
    return f"the largest error found on inputs between -8 and 8 is {error:.3g}" if error else None
