"""The bundled rules pass and simplify; the examples fail as they say."""

from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest

from nirverify.checker.judge import judge
from nirverify.checker.results import Verdict
from nirverify.engine.matcher import RuleSet
from nirverify.engine.rewriter import Setup, rewrite_shader
from nirverify.ir import Kind, read_dump
from nirverify.loading import load
from nirverify.rules.discovery import bundled_files
from nirverify.rules.identity import rule_id
from nirverify.smt.context import Context
from nirverify.workers.settings import DEFAULT_TIMEOUT

EXAMPLES = Path(__file__).parents[2] / "examples"
STATED = {"integer_slips.py": Verdict.WRONG, "missing_marks.py": Verdict.NEEDS_FLAG, "shift_merge.py": Verdict.WRONG}


@pytest.fixture(scope="module")
def bundled():
    return load([])


def test_there_are_200_different_rules(bundled):
    assert len({rule_id(rule) for rule in bundled}) == len(bundled) >= 200


@pytest.mark.parametrize("file", bundled_files(), ids=lambda file: file.stem)
def test_each_rule_passes_without_a_needless_mark(bundled, file):
    assert "\nNIRVERIFY_DIALECT = " in file.read_text()
    judged = [
        (rule, judge(rule, Context(DEFAULT_TIMEOUT))) for rule in bundled if Path(rule.place.file).name == file.name
    ]
    assert judged
    assert [(str(rule.place), x) for rule, x in judged if not x.verdict.passes or x.notes or x.needless_inexact] == []


@pytest.mark.parametrize(("name", "verdict"), STATED.items())
def test_examples_fail_as_stated(name, verdict):
    judgements = [judge(rule, Context(DEFAULT_TIMEOUT)) for rule in load([EXAMPLES / name])]
    assert {judgement.verdict for judgement in judgements} == {verdict}
    assert all(judgement.counterexample for judgement in judgements)


def arithmetic(shader):
    return sum(line.kind is Kind.ALU for function in shader.functions for line in function.lines())


def test_the_rules_shrink_real_shaders_and_come_to_rest(bundled, shared):
    by_dialect = sorted(bundled, key=lambda rule: rule.dialect.version)
    passes = [RuleSet(list(rules)) for _, rules in groupby(by_dialect, lambda rule: rule.dialect)]
    fired, saved = Counter(), 0
    for file in sorted((shared / "nir-corpus" / "pairs").glob("*.pre.nir")):
        for shader in read_dump(file.read_text()).shaders:
            before = arithmetic(shader)
            fired += rewrite_shader(shader, passes, Setup()).fired
            assert arithmetic(shader) <= before, file.name
            saved += before - arithmetic(shader)
    assert len(fired) >= 10 and saved > 0
