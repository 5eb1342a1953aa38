"""Real Mesa trees: each release's core file loads in its dialect, and Mesa's own fixes remove our findings."""

import json
import subprocess
from functools import cache

import pytest

from nirverify.audit.source import CONDITIONS, FOLDER, MATCHER, NIR, OPCODES, VERSION
from nirverify.checker.batch import judge_rules
from nirverify.checker.results import Verdict
from nirverify.loading import load
from nirverify.rules.identity import rule_id
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.workers.settings import Settings

CORE = f"{NIR}/nir_opt_algebraic.py"
FILES = (VERSION, CORE, OPCODES, FOLDER, MATCHER, CONDITIONS, f"{NIR}/nir_algebraic.py")
REFUTED = (Verdict.WRONG, Verdict.NEEDS_FLAG)
BRANCH_POINTS = {"19.2": "e6c0b493d22^", "20.3": "a706bac098f^", "22.3": "53c109944dd^", "24.0": "8dc234b36bf^"}
FIXES = (
    "ushr16-to-extract-64bit",
    "bitfield-insert-full-width",
    "sign-test-mask-64bit",
    "fabs-into-dot-product",
    "fneg-as-zero-minus",
    "aligned-add-reassoc-64bit",
    "fmax-of-negated-fmin",
    "shift-merge-ishl-mask",
    "ufind-msb-via-rev-64bit",
    "iabs-ishr-int-min",
    "high-word-of-noop-u2u64",
    "fsat-one-plus-nonnegative",
)


@pytest.fixture(scope="module")
def rules_at(mesa_git, tmp_path_factory):
    @cache
    def rules(commit):
        root = tmp_path_factory.mktemp("mesa")
        (root / NIR).mkdir(parents=True)
        for name in FILES:
            (root / name).write_bytes(
                subprocess.check_output(["git", "--git-dir", mesa_git, "show", f"{commit}:{name}"])
            )
        return load([root / CORE])

    return rules


def judged(rules):
    return judge_rules(rules, Settings(jobs=1))


def without(rules, others):
    known = set(map(rule_id, others))
    return [rule for rule in rules if rule_id(rule) not in known]


@pytest.mark.parametrize("name", FIXES)
def test_the_tree_before_a_fix_has_the_finding_and_the_tree_after_has_not(shared, rules_at, name):
    (case,) = (x for x in json.loads((shared / "cases" / "historic.json").read_text()) if x["id"] == name)
    root = parse_text(case["broken"], Dialect.of((25, 1))).search.opcode
    before, after = (
        [rule for rule in rules_at(case["fix_commit"] + parent) if rule.search.opcode == root] for parent in ("^", "")
    )
    removed, added = judged(without(before, after)), judged(without(after, before))
    assert any(result.verdict in REFUTED and result.judgement.counterexample for result in removed)
    assert [(result.rule.place.line, result.verdict) for result in added if result.fails] == []


@pytest.mark.parametrize("release", BRANCH_POINTS)
def test_a_sample_of_each_older_core_file_is_decided_in_its_own_dialect(rules_at, release):
    rules = rules_at(BRANCH_POINTS[release])
    assert {str(rule.dialect) for rule in rules} == {release}
    results = judged(rules[::40])
    reasons = [result.judgement.reason for result in results if result.verdict is Verdict.UNKNOWN]
    assert [reason for reason in reasons if "no model of the opcode fdd" not in reason] == []  # derivatives have none
    assert sum(result.verdict.passes for result in results) > 0.75 * len(results) > 15


def test_a_sample_of_a_released_core_file_has_a_model_in_its_own_dialect(mesa_source):
    rules = load([mesa_source / CORE])
    assert {str(rule.dialect) for rule in rules} == {(mesa_source / VERSION).read_text()[:4]}
    results = judged(rules[::40])
    assert len(results) > 60
    assert [x.rule.place for x in results if x.judgement.internal_error] == []
    unknown = [x for x in results if x.verdict is Verdict.UNKNOWN and not x.judgement.out_of_budget]
    assert [(x.rule.place, x.judgement.reason) for x in unknown] == []


@pytest.mark.parametrize(
    ("release", "text", "verdict"),
    [
        ("25.1", "(('fadd(contract)', ('fmul', a, b), c), ('ffma', a, b, c))", "needs-flag"),
        ("25.2", "(('fadd(contract)', ('fmul', a, b), c), ('ffma', a, b, c))", "inexact"),
        ("26.2", "(('f2e5m2', ('bcsel', c, '#a(is_nan)', '#b(is_nan)')), 0x7D)", "proved"),
        ("26.2", "(('f2e5m2', ('bcsel', c, '#a(is_nan)', '#b(is_nan)')), 0x7C)", "wrong"),
        ("26.2", "(('f2e4m3fn_sat', '#a(is_nan)'), 0x7F)", "proved"),
        ("26.2", "(('u2u8', ('ior', 'a@16', -1)), ('f2e4m3fn', float('nan')))", "wrong"),
        ("26.3", "(('extract_u8', ('ushr', a, '#b(uint)'), 0), ('extract_u8', a, 1), when('b == 8'))", "wrong"),
        (
            "26.3",
            "(('extract_u8', ('ushr', a, '#b(uint)'), 0), ('extract_u8', a, ('ushr', b, 3)),"
            " when('b % 8 == 0 && b < a->bit_size'))",
            "proved",
        ),
    ],
)
def test_what_changed_after_may_2025(release, text, verdict):
    (result,) = judged([parse_text(text, Dialect.parse(release))])
    assert result.verdict.value == verdict
