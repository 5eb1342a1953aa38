import random

import numpy as np
import pytest

from nirverify.smt.sampling import sample
from nirverify.smt.solvers import ask_bitwuzla, ask_z3
from nirverify.terms import BOOL, FLOATS, bv, core, fp, hardware, logic
from nirverify.terms.core import ROUNDING, bits, intern
from nirverify.terms.evaluate import evaluate
from nirverify.terms.vector import evaluate_lanes, from_lanes
from tests.support.terms import MODES, WIDTHS, random_term, shapes, simplified

SORTS = [BOOL, *map(bits, WIDTHS), *FLOATS.values()]


def applications(sort):
    """Each operator on plain variables, in each rounding mode."""
    extra = [("fp.to_integer", (kind,), (sort.width, s)) for kind in FLOATS.values() for s in (False, True)]
    for op, sorts, value in dict.fromkeys([*shapes(sort), *extra * (sort.kind == "bv" and sort.width > 1)]):
        for mode in MODES if ROUNDING in sorts else MODES[:1]:
            args = [mode if kind == ROUNDING else operand(kind, f"x{i}") for i, kind in enumerate(sorts)]
            yield intern(op, sort, tuple(args), value)


def operand(sort, name):
    return fp.from_bits(bv.var(name, sort.width)) if sort.kind == "fp" else core.var(name, sort)


def rows(inputs, lanes):
    return [{variable: values[lane].item() for variable, values in inputs.items()} for lane in range(lanes)]


@pytest.mark.parametrize("sort", SORTS, ids=str)
def test_both_evaluators_agree(sort):
    for term in applications(sort):
        inputs, _ = sample(term, 1200)
        together = from_lanes(sort, evaluate_lanes([term], inputs, 1200)[term])
        assert together == [evaluate(term, row) for row in rows(inputs, 1200)], term


@pytest.mark.parametrize("ask", [ask_bitwuzla, ask_z3])
@pytest.mark.parametrize("sort", SORTS, ids=str)
def test_the_solvers_read_each_operator_as_we_evaluate_it(ask, sort):
    for term in applications(sort):
        cases = []
        for row in rows(sample(term, 48)[0], 48)[8::2]:
            args = [core.const(arg.sort, evaluate(arg, row)) for arg in term.args]
            expected = core.const(sort, evaluate(term, row))
            if term.op != "fp.to_integer" or expected.value:  # out of range, SMT-LIB leaves it open
                cases.append(logic.ne(intern(term.op, sort, tuple(args), term.value), expected))
        assert ask(logic.any_of(cases), 20).status == "unsat", term


@pytest.mark.parametrize("sort", SORTS, ids=str)
def test_simplification_keeps_every_value(sort):
    rng = random.Random(sort.width)
    for _ in range(700):
        written = random_term(rng, sort, rng.choice((2, 3, 3, 4)))
        same = intern("eq", BOOL, (written, simplified(written)))
        assert evaluate_lanes([same], sample(written, 192)[0], 192)[same].all(), written


def test_fused_doubles_round_once_where_the_sum_cancels():
    a, b = (operand(FLOATS[64], name) for name in "ab")
    for mode in MODES:
        term = intern("fp.fma", FLOATS[64], (mode, a, b, -fp.mul(fp.RNE, a, b)))
        inputs, _ = sample(term)
        together = from_lanes(term.sort, evaluate_lanes([term], inputs, 1536)[term])
        assert together == [evaluate(term, row) for row in rows(inputs, 1536)]


@pytest.mark.parametrize("name", hardware.FUNCTIONS)
@pytest.mark.parametrize("sort", FLOATS.values(), ids=str)
def test_reference_values_obey_the_stated_facts(name, sort):
    x, y = operand(sort, "x"), operand(sort, "y")
    extra = [y] * (name in ("div", "pow"))
    for mode in (fp.RNE, fp.RTZ):
        call, mirrored = fp.hardware(name, mode, x, *extra), fp.hardware(name, mode, -x, *extra)
        claim = hardware.facts(call) & hardware.relation(call, mirrored)
        assert np.all(evaluate_lanes([claim], sample(claim)[0], 1536)[claim])
