"""Testing: seeded corner and random inputs for a formula. It refutes, and never proves."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from nirverify.semantics.machine import MODE_VARIABLES
from nirverify.smt.corners import corner_bits
from nirverify.smt.query import Model
from nirverify.terms import BOOL, FLOATS, Term, hardware
from nirverify.terms import vector_floats as floats
from nirverify.terms.core import walk
from nirverify.terms.vector import evaluate_lanes, from_lanes, to_lanes
from nirverify.terms.vector_floats import Lanes

LANES = 1536
_UNUSUAL = 64  # the cost of a value that is no corner
_OTHER_MODE = 10_000


def _mixed(rng: np.random.Generator, width: int, as_float: bool, lanes: int) -> Lanes:
    """Random values of the kinds that meet conditions and collide with each other."""
    uniform = rng.integers(0, 1 << 64, lanes, np.uint64)
    places = rng.integers(0, width, (2, lanes), np.uint64)
    if as_float:
        near_one = rng.standard_normal(lanes) * 2.0 ** rng.integers(-3, 6, lanes)
        with np.errstate(over="ignore"):
            reals = (near_one, np.rint(near_one * 4) / 4, rng.random(lanes), near_one * 2.0 ** places[0])
            kinds = [uniform, *[floats.to_bits(x, width) for x in reals]]
    else:
        one_bit, small = np.uint64(1) << places[0], rng.integers(0, 40, lanes, np.uint64)
        kinds = [uniform, uniform >> places[0], one_bit, -one_bit, one_bit - 1 << places[1], small, small, -small]
    result: Lanes = np.choose(rng.integers(0, len(kinds), lanes), kinds) & np.uint64((1 << width) - 1)
    return result


@lru_cache(maxsize=512)
def _column(width: int, as_float: bool, index: int, lanes: int) -> tuple[Lanes, Lanes]:
    """Values for the index-th variable, and how unusual each is."""
    rng = np.random.default_rng([width, as_float, index])
    corners = np.array(corner_bits(width, as_float), np.uint64)
    # The lanes run from the plainest corners, through all corners, to random values.
    limit = np.repeat([3, 9, 12, len(corners), len(corners), len(corners)], lanes // 6)
    rank = rng.integers(0, np.minimum(limit, len(corners)))
    is_corner = rng.random(lanes) < np.repeat([1, 1, 1, 1, 0.4, 0.05], lanes // 6)
    values = np.where(is_corner, corners[rank], _mixed(rng, width, as_float, lanes))
    return values, np.where(is_corner, rank, _UNUSUAL)


@cache
def _flags(index: int, lanes: int) -> Lanes:
    return np.random.default_rng([0, index]).random(lanes) < 0.4


def _correlated(values: Lanes, earlier: Lanes, width: int, index: int) -> Lanes:
    """Every seventh lane of the later half comes within a unit of the earlier variable or its negation."""
    near = np.arange(len(values) // 2 + index, len(values), 7)
    values = values.copy()
    values[near] = (
        earlier[near] ^ (near // 2 % 2).astype(np.uint64) ^ (near % 2).astype(np.uint64) << np.uint64(width - 1)
    )
    return values


def sample(formula: Term, lanes: int = LANES, also: Sequence[Term] = ()) -> tuple[dict[Term, Lanes], Lanes]:
    """Inputs for the formula and `also`, and how far each lane is from plain values in the default mode."""
    terms = walk(formula, *also)
    read_as_float = {term.args[0] for term in terms if term.op == "fp.from_bits"}
    inputs, cost = {}, np.zeros(lanes, np.int64)
    last_float: dict[int, Lanes] = {}
    for index, variable in enumerate(sorted((t for t in terms if t.op == "var"), key=lambda t: t.value)):
        if variable.sort == BOOL:
            inputs[variable] = _flags(index, lanes)
            cost += inputs[variable] * (_OTHER_MODE if variable in MODE_VARIABLES else 1)
            continue
        as_float = variable in read_as_float and variable.width in FLOATS
        inputs[variable], rank = _column(min(variable.width, 64), as_float, index, lanes)
        cost += rank
        if as_float:
            earlier = last_float.setdefault(variable.width, inputs[variable])
            if earlier is not inputs[variable]:
                inputs[variable] = _correlated(inputs[variable], earlier, variable.width, index)
                last_float[variable.width] = inputs[variable]
    return inputs, cost


def plainest(inputs: dict[Term, Lanes], cost: Lanes, hits: Lanes) -> Model | None:
    if not hits.any():
        return None
    lane = np.flatnonzero(hits)[cost[hits].argmin()]
    return {term: from_lanes(term.sort, values[lane : lane + 1])[0] for term, values in inputs.items()}


def find_model(formula: Term, lanes: int = LANES) -> Model | None:
    inputs, cost = sample(formula, lanes)
    return plainest(inputs, cost, evaluate_lanes([formula], inputs, lanes)[formula])


def plainer(formula: Term, model: Model) -> Model:
    """The model with as many of its values as can be replaced, one at a time, by plain ones."""
    terms = walk(formula)
    read_as_float = {term.args[0] for term in terms if term.op == "fp.from_bits"}
    inputs = {term: to_lanes(term.sort, [value]) for term, value in model.items()}
    for variable in [term for term in terms if term.op == "var"]:
        plain = [False] if variable.sort == BOOL else corner_bits(variable.width, variable in read_as_float)
        trials = to_lanes(variable.sort, plain)
        hits = evaluate_lanes([formula], {**inputs, variable: trials}, len(trials))[formula]
        if hits.any():
            inputs[variable] = trials[hits][:1]
    return {term: from_lanes(term.sort, values)[0] for term, values in inputs.items()}


def find_model_on_other_hardware(formula: Term) -> Model | None:
    """A model in which one hardware function is off from the reference by one unit in the last place."""
    inputs, cost = sample(formula)
    reference = evaluate_lanes([formula], inputs, LANES)
    calls = [term for term in walk(formula) if term.op == "fp.hardware"]
    allowed = formula & hardware.all_facts(calls)
    for call in calls:
        neighbour = floats.from_bits(floats.to_bits(reference[call], call.width) - np.uint64(1), call.width)
        changed = {**inputs, call: np.broadcast_to(neighbour, LANES)}
        hits = (
            evaluate_lanes([allowed], changed, LANES)[allowed] & (np.abs(neighbour) > 0) & np.isfinite(reference[call])
        )
        if model := plainest(changed, cost, hits):
            return model
    return None
