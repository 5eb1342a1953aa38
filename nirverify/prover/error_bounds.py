"""Searches for an input on which a target misses the precision that Vulkan asks of the source.

A compound operation inherits its bound from its steps.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nirverify.prover.accuracy import precision
from nirverify.prover.accuracy.precision import least_normal, true_value, vulkan, vulkan_ulp
from nirverify.semantics.refinement import Refinement
from nirverify.smt.query import Model
from nirverify.smt.sampling import LANES, find_model, plainest, sample
from nirverify.terms import Sort, Term, bv, core, fp, logic
from nirverify.terms.vector import evaluate_lanes
from nirverify.terms.vector_floats import Lanes

_SAMPLES = 8 * LANES
_TO_WHOLE: dict[str, Callable[[Lanes], Lanes]] = {"rne": np.rint, "rtz": np.trunc, "rtn": np.floor, "rtp": np.ceil}


class Codes(NamedTuple):
    """The fields of a packed result."""

    bits: int
    signed: bool


def codes_of(opcode: str) -> Codes | None:
    found = re.fullmatch(r"pack_([su])norm_\dx(\d+)", opcode)
    return Codes(int(found[2]), found[1] == "s") if found else None


class _Ball(NamedTuple):
    value: Lanes  # without any rounding
    radius: Lanes  # of the results that are allowed; infinite or NaN outside Vulkan's range
    size: Lanes  # for a sum, that of its terms' magnitudes, since it may be taken in any order
    terms: Lanes = np.ones(1)  # of that sum


def _rounded(sort: Sort, value: Lanes, radius: Lanes, ulps: Lanes | float = 1, size: Lanes | None = None) -> _Ball:
    size = np.abs(value) if size is None else size
    radius = radius + ulps * vulkan_ulp(size + radius, sort)
    radius += np.where(np.abs(value) - radius < least_normal(sort), least_normal(sort), 0)  # it may be flushed
    return _Ball(value, np.where(size + radius <= precision.largest(sort), radius, np.inf), size)


def _spread(function: Callable[[Lanes], Lanes], x: _Ball) -> tuple[Lanes, Lanes]:
    """A monotonic function's value, and how far it moves within the ball."""
    value = function(x.value)
    return value, np.maximum(*[np.abs(function(x.value + side * x.radius) - value) for side in (1, -1)])


def _add(sort: Sort, a: _Ball, b: _Ball) -> _Ball:
    terms = a.terms + b.terms
    return _rounded(sort, a.value + b.value, a.radius + b.radius, terms - 1, a.size + b.size)._replace(terms=terms)


def _multiply(sort: Sort, a: _Ball, b: _Ball, *, ulps: float = 1) -> _Ball:
    radius = np.abs(a.value) * b.radius + np.abs(b.value) * a.radius + a.radius * b.radius
    return _rounded(sort, a.value * b.value, radius, ulps)


def _divide(sort: Sort, a: _Ball, b: _Ball) -> _Ball:
    inverse, radius = _spread(np.reciprocal, b)
    in_range = (np.abs(b.value) - b.radius >= least_normal(sort)) & (np.abs(inverse) >= least_normal(sort))
    return _multiply(
        sort,
        a,
        _Ball(inverse, np.where(in_range, radius, np.inf), np.abs(inverse)),
        ulps=vulkan("fdiv", sort.width).ulps,
    )


def _hardware(name: str, sort: Sort, x: _Ball, *others: _Ball) -> _Ball:
    one = _Ball(*np.array([[1.0], [0.0], [1.0]]))
    if name in ("div", "rcp"):
        return _divide(sort, *((x, *others) if others else (one, x)))
    if name == "sqrt":
        return _divide(sort, one, _hardware("rsq", sort, x))
    if name == "pow":
        return _hardware("exp2", sort, _multiply(sort, _hardware("log2", sort, x), *others))
    ulps, absolute, growth = vulkan(precision.function_of(name), sort.width)
    if half_turn := precision.half_turn(name):
        return _rounded(sort, true_value(name, x.value), np.where(np.abs(x.value) <= half_turn, absolute, np.inf))
    if name == "tanh":
        return _rounded(sort, true_value(name, x.value), x.radius + absolute)
    value, radius = _spread(partial(true_value, name), x)
    return _rounded(sort, value, radius + (np.abs(value) <= 1) * absolute, ulps + growth * np.abs(x.value))


def _allowed(root: Term, computed: dict[Term, Lanes]) -> _Ball:
    """`computed` has each term's value in IEEE arithmetic."""
    balls: dict[Term, _Ball] = {}
    for term in (term for term in core.walk(root) if term.sort.kind == "fp"):
        args, sort = [balls[arg] for arg in term.args if arg.sort.kind == "fp"], term.sort
        if not args:
            x = computed[term]
            ball = _Ball(
                x, np.where(np.isfinite(x) & ((x == 0) | (np.abs(x) >= least_normal(sort))), 0, np.inf), abs(x)
            )
        elif term.op == "ite":
            ball = _Ball(*[np.where(computed[term.args[0]], x, y) for x, y in zip(*args, strict=True)])
        elif term.op in ("fp.neg", "fp.abs"):
            ball = args[0]._replace(value=-args[0].value if term.op == "fp.neg" else np.abs(args[0].value))
        elif term.op == "fp.flush":  # each rounding allows for it, and a denormal input is out of range
            ball = args[0]
        elif term.op == "fp.integral":
            value, radius = _spread(_TO_WHOLE[term.args[0].value], args[0])
            ball = _Ball(value, radius, np.abs(value))
        elif term.op == "fp.fma":
            ball = _add(sort, _multiply(sort, *args[:2]), args[2])
        elif term.op == "fp.hardware":
            ball = _hardware(term.value, sort, *args)
        elif len(args) == 2:
            ball = {"fp.add": _add, "fp.mul": _multiply, "fp.div": _divide}[term.op](sort, *args)
        else:
            ball = _rounded(sort, args[0].value, args[0].radius)
        balls[term] = ball
    return balls[root]


def _codes_apart(source: Term, target: Term, codes: Codes) -> Term:
    """Whether some field of a packed result is off by more than one."""

    def field(word: Term, low: int) -> Term:
        return bv.resize(bv.extract(word, low + codes.bits - 1, low), codes.bits + 2, codes.signed)

    return logic.any_of(bv.ult(2, field(source, x) - field(target, x) + 1) for x in range(0, source.width, codes.bits))


def _results(claim: Refinement) -> tuple[list[Term], list[Term]]:
    """The source chooses as the folder does. The target's choices are sampled with the inputs."""
    return [core.substitute(x, claim.source_choices) for x in claim.source.lanes], list(claim.target.lanes)


def find_lost_special(claim: Refinement) -> Model | None:
    """An input on which the source gives an infinity or a NaN, and the target something else."""
    pairs = zip(*[map(fp.from_bits, side) for side in _results(claim)], strict=True)
    return find_model(claim.premise & logic.any_of(~fp.is_finite(x) & logic.ne(x, y) for x, y in pairs), _SAMPLES)


def adds_poison(claim: Refinement) -> Term:
    lanes = range(len(claim.target.lanes))
    only_target = logic.any_of(claim.target.poison_in(x) & ~claim.source.poison_in(x) for x in lanes)
    return core.substitute(only_target, claim.source_choices)


def _is_modest(x: Term) -> Term:
    """A product or quotient of two such numbers is a normal number."""
    bound = 2.0 ** (2 ** (x.sort.exponent - 2) - 2)
    return fp.lt(fp.const(1 / bound, x.sort), fp.abs_(x)) & fp.lt(fp.abs_(x), fp.const(bound, x.sort))


def _is_limit(result: Term) -> Term:
    """Such as sqrt(0), which no bound that is inherited from steps covers. The other operands are far from overflow."""
    operands = [x for x in core.walk(result) if x.op == "fp.from_bits"]
    extreme = {x: fp.is_zero(x) | fp.is_inf(x) for x in operands}
    # Vulkan's power is exp2(y * log2(x)), which has no value at these.
    powers = [x.args[1:] for x in core.walk(result) if x.op == "fp.hardware" and x.value == "pow"]
    invalid = logic.any_of(
        (fp.is_negative(x) & (~fp.is_zero(x) | fp.is_negative(y))) | fp.is_zero(y) | fp.eq(x, fp.const(1.0, x.sort))
        for x, y in powers
    )
    return logic.any_of(extreme.values()) & logic.all_of(extreme[x] | _is_modest(x) for x in operands) & ~invalid


def _excess(claim: Refinement) -> tuple[dict[Term, Lanes], Lanes, Lanes]:
    """Inputs, their costs, and by how much each misses the bound. That is -inf for one that does not count."""
    pairs = [(fp.from_bits(x), fp.from_bits(y)) for x, y in zip(*_results(claim), strict=True)]
    results = [x for pair in pairs for x in pair]
    lost_limits = [_is_limit(wanted) & logic.ne(wanted, given) for wanted, given in pairs]
    inputs, cost = sample(claim.premise, _SAMPLES, also=results)
    computed = evaluate_lanes([claim.premise, *results, *lost_limits], inputs, _SAMPLES)
    excess = np.full(_SAMPLES, -np.inf)
    with np.errstate(all="ignore"):
        for (wanted, given), lost_limit in zip(pairs, lost_limits, strict=True):
            ball = _allowed(wanted, computed)
            in_range = np.isfinite(ball.radius)
            beyond = np.abs(computed[given] - np.where(in_range, ball.value, computed[wanted]))
            beyond = np.nan_to_num(beyond - np.where(in_range, ball.radius, 0), nan=np.inf)
            counts = computed[claim.premise] & (in_range | computed[lost_limit])
            excess = np.maximum(excess, np.where(counts, beyond, -np.inf))
    return inputs, cost, excess


def can_be_tested(claim: Refinement) -> bool:
    """Whether enough of the inputs that are tried meet its conditions, and lie in Vulkan's range."""
    return bool(np.count_nonzero(_excess(claim)[2] > -np.inf) >= LANES // 2)


def find_miss(claim: Refinement, codes: Codes | None = None, extra: float = 0) -> Model | None:
    """An input on which the target is poison, or misses the bound by more than `extra`."""
    if (poisoned := find_model(claim.premise & adds_poison(claim), _SAMPLES)) is not None:
        return poisoned
    if not codes:
        inputs, cost, excess = _excess(claim)
        return plainest(inputs, cost, excess > extra)
    source, target = (side[0] for side in _results(claim))
    inputs, cost = sample(claim.premise, _SAMPLES, also=[source, target])
    read = [x for x in core.walk(source) if x.op == "fp.from_bits"]
    apart = claim.premise & logic.all_of(map(fp.is_finite, read)) & _codes_apart(source, target, codes)
    return plainest(inputs, cost, evaluate_lanes([apart], inputs, _SAMPLES)[apart])
