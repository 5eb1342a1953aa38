"""Whether a rule is an identity of real arithmetic, and whether it also keeps zeros' signs, infinities and NaNs."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from nirverify.prover.built import Built, subtrees
from nirverify.prover.obligation import Obligation
from nirverify.prover.reals.axioms import Axiomatised
from nirverify.prover.reals.reading import Reading
from nirverify.prover.sides import Sides, Unrounded
from nirverify.rules.marks import exact_leaves, grants
from nirverify.rules.tree import Constant, Expression, Rule, Sizes, Variable, nodes
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.smt.ladder import Rung, guarded
from nirverify.smt.query import Answer, Model
from nirverify.smt.sampling import LANES, sample
from nirverify.smt.solvers import ask_z3
from nirverify.terms import BOOL, Term, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms import vector_floats as floats
from nirverify.terms.evaluate import evaluate
from nirverify.terms.polynomial import TooLarge
from nirverify.terms.real_values import surely_holds
from nirverify.terms.smtlib import script
from nirverify.terms.vector import evaluate_lanes

NO_DOMAIN, BEYOND_SCOPE = "no domain", "beyond scope"  # the `method` of a refusal that comes without a model
_MOST_TRIALS = 120
_MOST_SUBSETS = 256
_MOST_CHOICES = 4  # beyond that, only one at a time is changed


def _yields_floats(sides: Sides) -> bool:
    """Whether the search's result is a float. Only then may it be read as a number, and not as bits."""
    read_as_float = {part.lanes[0] for part in subtrees(sides.search) if part.read_as == "float"}
    read_as_float = {x for x in read_as_float if not x.is_const}

    def is_float(part: Built) -> bool:
        is_literal = isinstance(part.node, Constant) and isinstance(part.node.value, float)
        return is_literal or part.type == "float" or part.lanes[0] in read_as_float

    def is_no_number(part: Built) -> bool:
        x = part.lanes[0]
        return (
            isinstance(part.node, Constant)
            and isinstance(part.node.value, int)
            and soft.is_nan(core.FLOATS[x.width], x.value)
        )

    arms = [sides.search]
    for part in arms:
        arms += [source for source in part.sources if part.type is None and source.read_as != "bool"]
    return any(map(is_float, arms)) and not any(map(is_no_number, arms))


def _seen(sides: Sides, side: Built) -> list[Term]:
    as_floats = _yields_floats(sides)
    return [fp.from_bits(x) if as_floats and sides.observed(x) is x else sides.observed(x) for x in side.lanes]


def _searched_floats(sides: Sides) -> list[Term]:
    """The bits that the search reads as numbers. `~` takes these to be finite, and no others."""
    operands = [fp.from_bits(x) for part in subtrees(sides.search) if part.read_as == "float" for x in part.lanes]
    return [term for term in core.walk(*operands, *_seen(sides, sides.search)) if term.op == "fp.from_bits"]


def _strategies(choices: list[Term]) -> list[dict[Term, Term]]:
    """Ways for the search to settle its choices, the first being to follow the replacement."""
    most = len(choices) if len(choices) <= _MOST_CHOICES else 1
    subsets = (chosen for count in range(most + 1) for chosen in itertools.combinations(choices, count))
    return [{}, *({choice: logic.truth(choice in chosen) for choice in choices} for chosen in subsets if choices)]


def _failure(sides: Sides, specials: bool) -> Term:
    """Holds exactly where the sides differ without any rounding."""
    reading = Reading(specials, () if specials else _searched_floats(sides))

    def differs(search: Term, replace: Term) -> Term:
        return ~reading.outside_domain(search) & reading.formula(logic.ne(search, replace))

    used = set(core.variables(*sides.search.lanes))
    return reading.formula(sides.premise) & logic.all_of(
        logic.any_of(
            differs(core.substitute(search, strategy), replace)
            for search, replace in zip(_seen(sides, sides.search), _seen(sides, sides.replace), strict=True)
        )
        for strategy in _strategies(
            [choice for choice in sides.search_choices if choice.sort == BOOL and choice in used]
        )
    )


class _Text(str):
    """A query's text, which is all that tells it apart: the same one comes up at each bit size."""

    formula: Term


@lru_cache(maxsize=256)
def _solve_once(query: _Text, seconds: float) -> tuple[Answer, list[Term]]:
    return guarded(Rung("reals", ask_z3, seconds), query.formula, seconds), core.variables(query.formula)


def _solve(failure: Term, seconds: float, integers: bool = False) -> tuple[str, list[Model]]:
    """The status, and inputs near z3's solution. They need not be solutions themselves."""
    if failure.is_const:
        return "sat" if failure.value else "unsat", [{}]
    axiomatised = Axiomatised(failure)
    formula, stand_ins = axiomatised.with_integers() if integers else (axiomatised.formula, {})
    query = _Text(script(formula)[0])
    query.formula = formula
    answer, asked = _solve_once(query, seconds)
    values = {
        ours: answer.model.get(theirs, 0) for ours, theirs in zip(core.variables(query.formula), asked, strict=True)
    }
    values |= {term: values[whole] for term, whole in stand_ins.items() if term.op == "var" and whole in values}
    bits = {term: value for term, value in values.items() if term.sort.kind in ("bool", "bv")}
    numbers = {
        term.args[0]: soft.encode(term.value, values[plain] or 0.0)
        for term, plain in axiomatised.plain.items()
        if term.op == "real.decode" and term.args[0].op == "var" and plain in values
    }
    return answer.status, [bits | numbers, numbers | bits] if answer.status == "sat" else []


def _float_inputs(sides: Sides) -> list[Term]:
    terms = core.walk(*sides.search.lanes, *sides.replace.lanes)
    return [term for term in terms if term.op == "fp.from_bits" and term.args[0].op == "var"]


def _ieee_failures(obligation: Obligation, specials: bool) -> Iterator[Model]:
    formula = obligation.formula
    if not specials:
        formula &= logic.all_of(map(fp.is_finite, _searched_floats(obligation.sides)))
    inputs, cost = sample(formula)
    lanes = np.flatnonzero(evaluate_lanes([formula], inputs, LANES)[formula])
    lanes = lanes[np.argsort(cost[lanes], kind="stable")]
    # The plainest ones, then a spread of the rest.
    picked = [*lanes[: _MOST_TRIALS // 3], *lanes[:: 1 + len(lanes) // _MOST_TRIALS]]
    rows = dict.fromkeys(tuple(values[lane].item() for values in inputs.values()) for lane in picked)
    return (dict(zip(inputs, row, strict=True)) for row in rows)


def _decide(sides: Sides, specials: bool, seconds: float) -> Answer:
    """sat comes with an input at which the sides differ both without rounding and in IEEE arithmetic."""
    failure = _failure(sides, specials)
    status, near = _solve(failure, seconds / 30)
    if status == "unsat":
        return Answer("unsat", "reals")
    ieee = Obligation(Sides(sides.rule, sides.sizes, grants(sides.rule, sides.sizes), DEFAULT_MODE))
    # The folder's pow takes some negative bases, and hardware does not.
    powers = [x for x in core.walk(*ieee.sides.replace.lanes) if x.op == "fp.hardware" and x.value == "pow"]
    near += [
        model | {x: soft.quiet_nan(x.sort) for x in powers if evaluate(fp.is_negative(x.args[1]), model)}
        for model in near
    ]

    def refutes(model: Model) -> bool:
        return surely_holds(failure, model) and evaluate(ieee.formula, model) and ieee.defeats_search(model, seconds)

    for model in filter(refutes, itertools.chain(_ieee_failures(ieee, specials), near)):
        return Answer("sat", "reals", model)
    tied, near = _solve(failure, seconds / 30, integers=True)
    for model in filter(refutes, near):
        return Answer("sat", "reals", model)
    proved = tied == "unsat" or (status == "unknown" and _solve(failure, seconds)[0] == "unsat")
    return Answer("unsat" if proved else "unknown", "reals")


def _has_a_domain(sides: Sides, seconds: float) -> bool:
    """Whether any finite input matches and counts. An identity that holds of no number says nothing."""
    reading = Reading(False, _searched_floats(sides))
    inside = [~reading.outside_domain(x) for x in sides.search.lanes]
    return _solve(reading.formula(sides.premise) & logic.all_of(inside), seconds)[0] == "sat"


def _holds_in_context(sides: Sides, roots: Collection[Expression], seconds: float) -> bool:
    """Whether the operations outside the marked subtrees keep their roundings and their special values."""
    rule = sides.rule
    inside = {node for root in roots for node in nodes(root)}
    free_names = {node.name for node in inside if isinstance(node, Variable)}
    searched = set(nodes(rule.search))
    kept = {node for node in sides.rounding_nodes if node in searched and node not in inside}
    # Exact arithmetic takes floats, so it may not be fused with a freed result. A narrowing may.
    operands = {x for node in kept if not node.opcode.startswith("f2f") for x in nodes(node)}
    kept.update(node for node in sides.rounding_nodes if node in roots and node in operands)
    # The replacement may round as it likes only where it recomputes a marked subtree, below all that is kept.
    rounding = [node for node in sides.rounding_nodes if node not in searched]
    open_nodes = [x for x in rounding if all(y.name in free_names for y in nodes(x) if isinstance(y, Variable))]
    subsets = (
        set(chosen) for count in range(len(open_nodes), -1, -1) for chosen in itertools.combinations(open_nodes, count)
    )
    for loose in itertools.islice(subsets, _MOST_SUBSETS):
        if all(x in loose or x not in rounding for node in loose for x in nodes(node)):
            reading = Unrounded(True, roots, kept.union(rounding) - loose)
            partly = Sides(rule, sides.sizes, grants(rule, sides.sizes), unrounded=reading)
            if _solve(_failure(partly, specials=True), seconds / 30)[0] == "unsat":
                return True
    return False


def over_reals(rule: Rule, sizes: Sizes, seconds: float, roots: Collection[Expression] = ()) -> Answer:
    """unsat if the rule is an identity when the subtrees at `roots`, by default the whole search, do not round."""
    try:
        overflows = {node: marks & {"ninf"} for node, marks in grants(rule, sizes).items()}
        sides = Sides(rule, sizes, overflows, unrounded=Unrounded())
        answer = _decide(sides, False, seconds)
        if answer.status != "unsat":
            return answer
        if not _has_a_domain(sides, seconds):
            return Answer("sat", NO_DOMAIN)
        whole = not roots or (rule.search in roots and not exact_leaves(rule, sizes, rule.search))
        return answer if whole or _holds_in_context(sides, roots, seconds) else Answer("sat", BEYOND_SCOPE)
    except TooLarge:
        return Answer("unknown", "reals")


def loses_specials(rule: Rule, sizes: Sizes, seconds: float) -> Answer:
    """sat if, even without rounding, the replacement loses a zero's sign, an infinity or a NaN."""
    try:
        return _decide(Sides(rule, sizes, grants(rule, sizes), unrounded=Unrounded(specials=True)), True, seconds)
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
