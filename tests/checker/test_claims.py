"""Rules that test how the claim is stated: lowerings, marks, vectors, modes, poison and literals."""

import json

from nirverify.checker.judge import judge, passes
from nirverify.checker.results import Verdict
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context
from nirverify.workers.settings import DEFAULT_TIMEOUT


def test_each_case_passes_or_fails_as_it_should(shared):
    cases, context, misjudged = json.loads((shared / "cases" / "claims.json").read_text()), Context(DEFAULT_TIMEOUT), []
    for case in cases:
        rule = parse_text(case["rule"], Dialect.parse(case["dialect"]))
        judgement = judge(rule, context)
        assert passes(rule, context) == judgement.verdict.passes, case
        if judgement.verdict is Verdict.UNKNOWN or judgement.verdict.passes != (case["should"] == "pass"):
            misjudged.append((case["rule"], judgement.verdict, judgement.reason))
        if judgement.marking:
            assert passes(judgement.marking.applied_to(rule), context), case
    assert cases and misjudged == []
