"""The referee tells right rules from wrong ones on its own, and the prover passes none that it refutes."""

import json

import pytest

from nirverify.loading import load
from nirverify.rules.text import rule_text
from tests.referee.campaign import outcomes, seeded_run
from tests.referee.inputs import DIALECT

# By the reason that the case gives.
BEYOND_THE_FOLDER = {
    "search always undefined": "a dead rule changes no result, so there is no difference to show",
    "in this era the condition is a fact": "it is right only under the matcher of 25.1",
}


@pytest.fixture(scope="module")
def claims(mesa, shared):
    cases = json.loads((shared / "cases" / "claims.json").read_text())
    assert BEYOND_THE_FOLDER.keys() <= {case["why"] for case in cases}
    cases = [case for case in cases if case["why"] not in BEYOND_THE_FOLDER]
    return list(zip(cases, mesa.run(outcomes, [case["rule"] for case in cases]), strict=True))


def test_each_wrong_claim_is_refuted(claims):
    assert [case["rule"] for case, outcome in claims if case["should"] == "fail" and not outcome.witness] == []


def test_each_right_claim_is_tried_and_stands(claims):
    right = {case["rule"]: outcome for case, outcome in claims if case["should"] == "pass"}
    assert {rule: x for rule, x in right.items() if x.witness or not (x.fired and x.compared)} == {}


def test_each_bundled_rule_is_tried_and_stands(mesa):
    texts = [rule_text(rule) for rule in load([]) if rule.dialect.version == DIALECT.version]
    found = dict(zip(texts, mesa.run(outcomes, texts), strict=True))
    assert len(found) > 150
    assert {rule: x.witness for rule, x in found.items() if x.witness or not (x.fired and x.compared)} == {}


def test_the_prover_passes_no_generated_rule_that_is_refuted(mesa):
    tally = mesa.run(seeded_run, 300, 0)
    assert tally.counts["compared"] > 200
    assert tally.counts["refuted"] > 50
    assert not tally.disagreements, "\n".join(map(str, tally.disagreements))
