"""The analysis on shaders: what it answers is true, and stays so through rewrites, at any depth."""

import random

import pytest

from nirverify.analysis.policy import AS_MESA, PROVED
from nirverify.analysis.ranges import RangeAnalysis
from nirverify.analysis.ranges.classes import class_of
from nirverify.analysis.ranges.transfers import TRANSFERS
from nirverify.ir import Function, Kind
from nirverify.ir.instruction import PRESERVE
from nirverify.ir.signatures import operating_size
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import bv
from nirverify.terms.evaluate import evaluate
from tests.support.range_shaders import build, generate, questions
from tests.support.ranges import MODES, members

NEW, OLD = Dialect.of((26, 2)), Dialect.of((25, 1))
ANALYSES = [(NEW, PROVED), (NEW, AS_MESA), (OLD, PROVED), (OLD, AS_MESA)]
NAMES = [*TRANSFERS]
NAMES += ["mov", "vec2", "vec3", "bcsel", "b32csel", "iadd", "fdiv", "fmul", "fneg"] * 3
ONE = 0x3F800000


def run(values, rng, dialect, mode):
    held = {}
    for value in values:
        if value.kind is Kind.ALU:
            opcode = opcodes_of(dialect)[value.opcode]
            sources = [[bv.const(held[s.value][lane], s.value.bits) for lane in s.swizzle] for s in value.sources]
            outcomes = apply(opcode, Machine(dialect, mode), operating_size(opcode, value), sources, value.components)
            held[value] = [evaluate(outcome.bits, {}) for outcome in outcomes]
        else:
            held[value] = value.values or [rng.choice(members(value.bits, "float" if value.bits > 8 else "int", False))]
    return held


@pytest.mark.parametrize("dialect", [NEW, OLD], ids=str)
def test_every_component_is_in_its_range_in_every_reading(dialect):
    for seed in range(80):
        rng, mode = random.Random(seed), MODES[seed % 4]
        values, domain = build(generate(rng, NAMES, dialect)), RangeAnalysis(dialect, PROVED, mode).domain
        for value, components in run(values, rng, dialect, mode).items():
            for lane, bits in enumerate(components):
                for reading in ["int", "uint", "bool"] + ["float"] * (value.bits > 8):
                    assert class_of(bits, value.bits, reading) & domain.range_of((value, reading, (lane,))), seed


@pytest.mark.parametrize(("dialect", "policy"), ANALYSES)
@pytest.mark.parametrize("share", [1, 0.3])  # with few questions, a rewrite also meets ranges that are still dropped
def test_after_rewrites_it_answers_as_a_fresh_analysis(dialect, policy, share):
    for seed in range(40):
        rng = random.Random(seed)
        lines = generate(rng, NAMES, dialect)
        values, kept = build(lines), RangeAnalysis(dialect, policy)
        asked = [(values[place], index, swizzle) for place, index, swizzle in questions(lines)]
        for _ in range(6):
            fresh = RangeAnalysis(dialect, policy)
            for question in [each for each in asked if not each[0].removed and rng.random() < share]:
                for name in ("is_not_negative", "is_not_positive", "is_integral", "is_finite_not_zero"):
                    assert kept.holds(name, *question) is fresh.holds(name, *question), seed
            old = rng.choice([value for value in values if value.kind is Kind.ALU and not value.removed])
            earlier = [value for value in values[: values.index(old)] if not value.removed]
            if fitting := [value for value in earlier if (value.bits, value.components) == (old.bits, old.components)]:
                old.replace_uses(rng.choice(fitting))
                old.remove()
                kept.forget(old if seed % 8 else None)


@pytest.mark.parametrize(("dialect", "policy"), ANALYSES)
def test_a_rewrite_behind_an_fneg_makes_a_square(dialect, policy):
    function, analysis = Function(), RangeAnalysis(dialect, policy)
    x = function.intrinsic("load_input", bits=32)
    copy = function.alu("mov", 32, x)
    reader = function.alu("fabs", 32, function.alu("fmul", 32, x, function.alu("fneg", 32, copy)), flags=PRESERVE)
    assert not analysis.holds("is_not_positive", reader, 0, (0,))
    copy.replace_uses(x)
    copy.remove()
    analysis.forget(copy)
    assert analysis.holds("is_not_positive", reader, 0, (0,))


@pytest.mark.parametrize(("dialect", "policy"), ANALYSES[:2] + ANALYSES[3:])
def test_rewriting_a_deep_chain_takes_a_few_steps_for_each_link(dialect, policy, monkeypatch):
    function, analysis, steps = Function(), RangeAnalysis(dialect, policy), []
    chain = [function.intrinsic("load_input", bits=32)]
    for _ in range(50_000):
        chain.append(function.alu("fabs", 32, chain[-1], flags=PRESERVE))
    combine = analysis.domain.combine
    monkeypatch.setattr(analysis.domain, "combine", lambda *arguments: steps.append(1) or combine(*arguments))
    for link in chain[2:-1:10]:
        assert analysis.holds("is_not_negative", chain[-1], 0, (0,))
        link.replace_uses(link.sources[0].value)
        link.remove()
        analysis.forget(link)
        assert len(steps) < 3 * len(chain)


def test_only_as_mesa_takes_a_missing_preserve_flag_for_a_fact():
    function = Function()
    reader = function.alu("fneg", 32, function.intrinsic("load_input", bits=32))
    assert [RangeAnalysis(NEW, policy).holds("is_finite", reader, 0, (0,)) for policy in (PROVED, AS_MESA)] == [
        False,
        True,
    ]


def test_components_are_told_apart():
    function = Function()
    pair = function.alu(
        "vec2", 32, function.constant(32, [ONE]), function.intrinsic("load_input", bits=32), components=2
    )
    reader = function.alu("fneg", 32, pair, components=2)
    answers = [RangeAnalysis(NEW, PROVED).holds("is_gt_zero", reader, 0, lanes) for lanes in ((0,), (1,), (0, 1))]
    assert answers == [True, False, False]


def test_the_fsat_that_kept_nan_is_not_taken_for_a_number():
    function = Function()
    reader = function.alu("fneg", 32, function.alu("fsat", 32, function.intrinsic("load_input", bits=32)))
    answers = [RangeAnalysis(Dialect.of(v), PROVED).holds("is_a_number", reader, 0, (0,)) for v in ((20, 1), (20, 2))]
    assert answers == [False, True]


@pytest.mark.parametrize(("dialect", "name"), [(NEW, "is_odd"), (OLD, "is_zero_to_one")])
def test_other_conditions_are_left_to_others(dialect, name):
    function = Function()
    assert (
        RangeAnalysis(dialect, PROVED).holds(name, function.alu("fneg", 32, function.constant(32, [ONE])), 0, (0,))
        is None
    )
