"""What changes a query before a solver sees it, and the diagrams, against evaluation."""

import itertools
import random

import numpy as np
import pytest

from nirverify.smt.diagrams import _Circuit, ask_diagrams, suits_diagrams
from nirverify.smt.methods import lanes
from nirverify.smt.methods.trivial_steps import without_trivial_steps
from nirverify.smt.sampling import find_model
from nirverify.smt.solvers import ask_solver
from nirverify.terms import BOOL, FLOATS, bv, core, fp, logic
from nirverify.terms.evaluate import evaluate
from nirverify.terms.taint import tainted
from nirverify.terms.vector import evaluate_lanes
from tests.support.terms import random_term, simplified

WORDS = [bv.var(name, 4) for name in "abcd"]
EVERYTHING = {x: np.arange(1 << 16, dtype=np.uint64) >> np.uint64(4 * i) & np.uint64(15) for i, x in enumerate(WORDS)}


def can_hold(formula):
    return bool(evaluate_lanes([formula], EVERYTHING, 1 << 16)[formula].any())


def word(rng, words, depth):
    if not depth:
        return rng.choice([*words, *words, bv.const(rng.randrange(16), 4)])
    x, y = word(rng, words, depth - 1), word(rng, words, rng.randrange(depth))
    moved = [x << y, bv.lshr(x, y), bv.ashr(x, y), bv.resize(bv.extract(x, 3, 1), 4, rng.random() < 0.5)]
    return rng.choice([x & y, x | y, x ^ y, x + y, -x, ~x, x * 11, *moved, logic.ite(bv.bit(y, 0), x, ~x)])


def comparison(rng, words, depth):
    holds = rng.choice([logic.eq, bv.ult, bv.slt])(word(rng, words, depth), word(rng, words, rng.randrange(depth + 1)))
    return rng.choice([holds, ~holds])


def test_diagrams_prove_exactly_what_never_holds():
    rng, outcomes = random.Random(0), []
    for _ in range(700):
        conditions = [comparison(rng, [x], 1) for x in WORDS[:2]]
        formula = logic.all_of([*conditions, *[comparison(rng, WORDS[:3], 2) for _ in range(3)]])
        if suits_diagrams(formula):
            outcomes.append(can_hold(formula))
            assert ask_diagrams(formula, 5).status == ("unknown" if outcomes[-1] else "unsat"), formula
    assert min(outcomes.count(True), outcomes.count(False)) > 60


@pytest.mark.parametrize("width", [8, 32, 64])
def test_a_diagram_has_the_bits_of_its_term(width):
    rng, compared = random.Random(width), 0
    for _ in range(1500):
        term = random_term(rng, core.bits(width), 1)
        if suits_diagrams(logic.ne(core.intern("bv.neg", term.sort, (term,)), bv.var("any", width))):
            circuit = _Circuit([], set(), 5)
            model = {x: rng.getrandbits(rng.choice([3, x.width]) if x.width else 1) for x in core.variables(term)}
            circuit.bits |= {x: circuit.constant(core.const(x.sort, value)) for x, value in model.items()}
            circuit.of(term)
            assert sum(bit.valid() << i for i, bit in enumerate(circuit.bits[term])) == evaluate(term, model), term
            compared += 1
    assert compared > 500


def test_a_diagram_that_would_be_huge_is_given_up():
    a, b = bv.var("a", 64), bv.var("b", 64)
    swapped = bv.concat(bv.extract(b, 31, 0), bv.extract(b, 63, 32))
    assert ask_diagrams(logic.ne(a + swapped + b, b + a + swapped), 0.05).status == "unknown"


def test_some_lane_can_hold_if_the_formula_can():
    rng, outcomes = random.Random(0), []
    decide = lanes.lanes(ask_solver)
    for seed in range(400):
        # The same in both lanes, or nearly.
        twins = [random.Random(seed + (rng.random() < 0.3)) for _ in range(2)]
        pairs = list(zip(twins, (WORDS[:2], WORDS[2:]), strict=True))
        differs = logic.any_of(comparison(x, words, 2) & comparison(x, words, 1) for x, words in pairs)
        formula = logic.all_of([differs, *[comparison(x, words, 0) for x, words in pairs], comparison(rng, WORDS, 0)])
        answer = decide(formula, 5)
        outcomes.append(answer.status)
        assert answer.status != "unsat" or not can_hold(formula), formula
        assert answer.status != "sat" or evaluate(formula, answer.model), formula
    assert min(outcomes.count("sat"), outcomes.count("unsat")) > 15


def test_lanes_have_one_shape_only_if_they_are_alike():
    a, b, c, d = WORDS
    shapes = {}
    one = lanes._shape((bv.ult(a, b) & bv.bit(a, 0)) & bv.bit(b, 1), shapes)
    assert lanes._shape(bv.ult(c, d) & (bv.bit(d, 1) & bv.bit(c, 0)), shapes) == one
    assert lanes._shape((bv.ult(d, c) & bv.bit(c, 0)) & bv.bit(d, 1), shapes) != one
    assert lanes._shape((bv.ult(c, d) | bv.bit(c, 0)) & bv.bit(d, 1), shapes) != one


@pytest.mark.parametrize("width", FLOATS)
def test_trivial_steps_keep_the_value(width):
    rng, changed = random.Random(width), 0
    sort, flags = FLOATS[width], [core.var(name, BOOL) for name in "pqr"]
    nearest_or_zero = logic.ite(core.var("rtz", BOOL), fp.RTZ, fp.RNE)

    def number(depth):
        if not depth:
            constant = fp.const(rng.choice([0.0, -0.0, 1.0, -1.0, 127.0]), sort)
            return rng.choice([constant, *[fp.from_bits(bv.var(name, width)) for name in "ab"]])
        x, y, flag = number(depth - 1), number(rng.randrange(depth)), rng.choice(flags)
        mode = rng.choice([nearest_or_zero, nearest_or_zero, fp.RNE, fp.RTZ, fp.RTN, fp.RTP])
        other = FLOATS[rng.choice(list(FLOATS))]
        signs = bv.from_bool(flag, 8) + -bv.from_bool(fp.lt(x, y), 8, 3)
        return rng.choice(
            [
                *[logic.ite(flag, x, y)] * 4,
                logic.ite(rng.choice([fp.is_zero(x), fp.is_zero(y), logic.TRUE]) & flag, -x, x),
                fp.flush(flag, x),
                fp.add(mode, x, y),
                fp.mul(mode, x, y),
                fp.fma(mode, x, y, number(0)),
                fp.integral(mode, x),
                fp.convert(mode, fp.convert(mode, x, other), sort),
                fp.from_integer(mode, signs, sort, rng.random() < 0.5),
            ]
        )

    for _ in range(1200):
        term = number(rng.randint(2, 3))
        if rng.random() < 0.4:
            widened = fp.convert(fp.RNE, term, FLOATS[rng.choice(list(FLOATS))])
            term = fp.to_integer(rng.choice([term, widened]), rng.choice([8, 32]), rng.random() < 0.5)
        if (simpler := without_trivial_steps(term)) is not term:
            changed += 1
            assert find_model(logic.ne(simpler, term), 768) is None, term
    assert changed > 200


@pytest.mark.parametrize("width", [1, 2, 8, 64])
def test_a_product_with_a_sign_keeps_its_value(width):
    x, p, q = bv.var("x", width), core.var("p", BOOL), core.var("q", BOOL)
    for a, b, c in itertools.product([-2, -1, 0, 1, 2], repeat=3):
        product = x * logic.ite(p, bv.const(a, width), logic.ite(q, bv.const(b, width), bv.const(c, width)))
        simpler = without_trivial_steps(product)
        assert find_model(logic.ne(simpler, product), 96) is None, product
        assert max(map(abs, (a, b, c))) > 1 or a == b == c or "bv.mul" not in core.operators(simpler)


def test_what_is_not_tainted_does_not_depend_on_the_variable():
    rng, clean = random.Random(0), 0
    source, other = core.var("a8", core.bits(8)), bv.var("other", 8)
    for _ in range(3000):
        term = simplified(random_term(rng, rng.choice([BOOL, core.bits(8)]), 3))
        if source in core.variables(term):
            untainted = ~tainted(term, lambda x: logic.truth(x is source))
            clean += find_model(untainted, 192) is not None
            assert find_model(untainted & logic.ne(term, core.substitute(term, {source: other})), 192) is None, term
    assert clean > 30


def test_terms_that_are_in_use_outlive_a_sweep():
    kept = bv.var("kept", 32) + 12345
    dropped = len([bv.var("dropped", 32) + value for value in range(1, 1000)])
    before = len(core._interned)
    core._table.sweep()
    assert len(core._interned) < before - dropped
    assert bv.var("kept", 32) + 12345 is kept
