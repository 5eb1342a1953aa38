"""One real run of `check` on the rules that Mesa 26.2.3 ships, held against that Mesa's constant folder."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from nirverify.checker.batch import judge_rules
from nirverify.loading import load
from nirverify.rules.identity import rule_id
from nirverify.workers.settings import Settings
from tests.support.folding import Status, confirm
from tests.support.mesa26 import PASSES

KNOWN = {
    "(('ishl', 'a', -32), 'a')": "a@64",
    "(('imad24_ir3', 'a@32', 1, 'b@32'), ('iadd@32', 'a', 'b'))": "a@32",
    "(('ffract', ('ffract', 'a')), ('ffract', 'a'))": "a@32",
}


@pytest.fixture(scope="module")
def rule_file(mesa, tmp_path_factory):
    path = tmp_path_factory.mktemp("mesa26") / "rules.py"
    path.write_text(mesa.rule_file())
    return path


@pytest.fixture(scope="module")
def entries(rule_file):
    command = [sys.executable, "-m", "nirverify", "check", rule_file.name, "--format=json", "--cache-dir=cache"]
    done = subprocess.run(command, cwd=rule_file.parent, stdout=subprocess.PIPE, check=False)
    assert done.returncode == 1
    return json.loads(done.stdout)["rules"]


@pytest.fixture(scope="module")
def confirmations(mesa, rule_file, entries):
    """By the rule's text, for each that has a counterexample. The cache holds the run's own counterexamples."""
    refuted = {rule: entry for rule, entry in zip(load([rule_file]), entries, strict=True) if entry["counterexample"]}
    results = judge_rules(list(refuted), Settings(jobs=1, cache_dir=rule_file.parent / "cache"))
    assert all(result.cached for result in results)
    return {refuted[x.rule]["rule"]: mesa.run(confirm, x.rule, x.judgement) for x in results}


def test_no_rule_is_dropped(mesa, rule_file, entries):
    assert Counter(entry["pass"] for entry in entries) == {name: len(mesa.rules(name)) for name in PASSES}
    assert [entry["id"] for entry in entries] == [rule_id(rule) for rule in load([rule_file])]
    assert len(entries) == 3404


def test_every_rule_is_decided(entries):
    assert [(x["rule"], x["reason"]) for x in entries if x["verdict"] == "unknown" or x["internal_error"]] == []


@pytest.mark.parametrize("rule", KNOWN)
def test_a_known_miscompile_is_found_and_confirmed(entries, confirmations, rule):
    (entry,) = (entry for entry in entries if entry["rule"] == rule)
    assert entry["verdict"] in ("wrong", "needs-flag")
    assert (entry["counterexample"]["sizes"], entry["counterexample"]["mode"]) == (KNOWN[rule], "default")
    assert confirmations[rule].status is Status.CONFIRMED


def test_the_folder_contradicts_no_counterexample(entries, confirmations):
    counts = Counter(confirmation.status for confirmation in confirmations.values())
    print({status.value: count for status, count in counts.items()})
    failed = (Status.CONTRADICTED, Status.UNSUPPORTED)
    assert {rule: found for rule, found in confirmations.items() if found.status in failed} == {}
    assert {x["rule"] for x in entries if x["verdict"] in ("wrong", "needs-flag")} <= confirmations.keys()
    # The folder ignores float controls. The referee is what runs shaders without them.
    assert counts[Status.CONFIRMED] > (len(confirmations) - counts[Status.CONTROLS]) / 2, (
        "the excuses are to be exceptions"
    )
