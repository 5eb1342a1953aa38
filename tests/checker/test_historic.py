"""Rules that Mesa shipped wrong, and their fixes."""

import json

import pytest

from nirverify.checker.judge import judge
from nirverify.checker.results import Verdict
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context
from nirverify.workers.settings import DEFAULT_TIMEOUT

NEEDS_POSITIVE_ZERO = "fsat-bounds-swapped"  # through 2025, its 0.0 also matches -0.0


@pytest.fixture(scope="module")
def cases(shared):
    return json.loads((shared / "cases" / "historic.json").read_text())


def judged(text):
    return judge(parse_text(text, Dialect.of((25, 1))), Context(DEFAULT_TIMEOUT))


def test_every_broken_rule_is_refuted(cases):
    judgements = {case["id"]: judged(case["broken"]) for case in cases}
    refuted = (Verdict.WRONG, Verdict.NEEDS_FLAG)
    assert judgements
    assert {name: x.verdict for name, x in judgements.items() if x.verdict not in refuted or not x.counterexample} == {}


def test_the_fixes_that_still_fail_are_these(cases):
    judgements = {case["id"]: judged(case["fixed"]) for case in cases if case.get("fixed")}
    assert {name: x.marking and x.marking.marks for name, x in judgements.items() if not x.verdict.passes} == {
        NEEDS_POSITIVE_ZERO: ("nsz",),
        "round-even-lowering-ties": ("nsz",),
        "minus-fract-to-floor": ("~",),  # toward zero
        "funnel-shift-zero-count": None,  # a count of 32
    }


def in_default_mode(judgement):
    return {size.holds_in_default_mode for size in judgement.sizes if size.verdict is not Verdict.DEAD}


def test_every_exact_fix_holds_in_the_default_mode(cases):
    fixes = {case["id"]: case["fixed"] for case in cases if case.get("exactly_fixed")}
    failing = {name for name, text in fixes.items() if in_default_mode(judged(text)) != {True}}
    assert fixes and failing <= {NEEDS_POSITIVE_ZERO}


def test_the_clamp_holds_once_its_literal_cannot_match_negative_zero(cases):
    (fixed,) = (case["fixed"] for case in cases if case["id"] == NEEDS_POSITIVE_ZERO)
    assert in_default_mode(judged(fixed.replace(" 0.0", " 0"))) == {True}
