"""Random rules at 8 and 16 bits: the verdict must be that of a run over every input on Mesa's folder."""

from collections import Counter
from contextlib import nullcontext

import pytest
from hypothesis import assume, given, seed, settings

from nirverify.checker.judge import judge
from nirverify.checker.results import Verdict
from nirverify.errors import InputError
from nirverify.rules.parse import parse_rule
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context
from nirverify.workers.settings import DEFAULT_TIMEOUT
from tests.support.distinguish import holds_on_every_input
from tests.support.folding import Status, confirm
from tests.support.mutants import without_testing
from tests.support.random_rules import half_rules, integer_rules

EXAMPLES = 60
FAMILIES = {"int8": integer_rules(8), "int16": integer_rules(16), "float16": half_rules()}


def parsed(raw):
    """None where a comparison or a shift count of literals alone has no width."""
    try:
        rule = parse_rule(raw, Dialect.of((26, 2)))
    except InputError:
        return None
    return rule if len(rule.assignments) == 1 and raw[0] != raw[1] else None


@pytest.mark.parametrize("ladder", [nullcontext, without_testing])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_verdict_is_that_of_brute_force(mesa, family, ladder):
    truths = Counter()

    @seed(ladder.__name__)
    @settings(max_examples=EXAMPLES)
    @given(FAMILIES[family])
    def compare(raw):
        assume(rule := parsed(raw))
        with ladder():
            judgement = judge(rule, Context(DEFAULT_TIMEOUT))
        holds = mesa.run(holds_on_every_input, rule)
        truths[holds] += 1
        assert not judgement.internal_error, judgement.reason
        if holds is not None:
            assert judgement.verdict in ([Verdict.PROVED] if holds else [Verdict.WRONG, Verdict.NEEDS_FLAG])
        if judgement.counterexample:
            assert mesa.run(confirm, rule, judgement).status is not Status.CONTRADICTED

    compare()
    assert min(truths[True], truths[False]) >= EXAMPLES // 10
