"""A seeded sample of benchmarks/mutants.py: each mutant that Mesa's folder tells apart must fail."""

import pytest

from nirverify.checker.judge import judge
from nirverify.checker.results import Judgement, Verdict
from nirverify.loading import load
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.smt import sampling
from nirverify.smt.context import Context
from tests.support import mutants
from tests.support.mutants import Tally, shipped_rules, try_mutants, without_testing

BROKEN = parse_text("(('imul', 'a@8', 3), ('ishl', a, 2))", Dialect.of())


@pytest.fixture(scope="module", params=["bundled", "mesa"])
def rules(request, mesa):
    return load([]) if request.param == "bundled" else mesa.run(shipped_rules, 400)


@pytest.mark.parametrize(("testing", "wanted"), [(True, 200), (False, 100)], ids=["with testing", "without testing"])
def test_no_mutant_survives(mesa, rules, testing, wanted):
    tally = mesa.run(try_mutants, rules, wanted, seed=testing, testing=testing)
    assert (tally.survivors, tally.faults) == ([], [])
    assert tally.told_apart >= wanted and len(tally.kinds) >= 4
    assert len(tally.undecided) <= wanted // 10
    assert ("testing" in tally.methods) == testing


def test_testing_comes_back_after_it_was_bypassed():
    find_model = sampling.find_model
    with without_testing():
        assert "testing" not in judge(BROKEN, Context(1)).sizes[0].methods
    assert sampling.find_model is find_model and judge(BROKEN, Context(1)).sizes[0].methods == ("testing",)


@pytest.mark.parametrize("verdict", [Verdict.PROVED, Verdict.INEXACT, Verdict.LOWERING, Verdict.DEAD])
def test_a_credulous_prover_is_caught(mesa, monkeypatch, verdict):
    monkeypatch.setattr(mutants, "judge", lambda rule, seconds: Judgement(verdict))
    tally = Tally()
    tally.add(mesa, "constant", BROKEN, 1, testing=True)
    assert len(tally.survivors) == 1
