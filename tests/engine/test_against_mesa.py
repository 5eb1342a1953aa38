"""Against Mesa 26.2.3's own matcher. benchmarks/opt_live.py does the same for every rule."""

import itertools
from random import Random

import pytest

from tests.support import live
from tests.support.mesa26 import PASSES, spawn


@pytest.fixture(scope="module")
def mesa(mesa26_prefix):
    with spawn(mesa26_prefix) as child:
        yield child


@pytest.fixture(scope="module")
def rule_sets(mesa):
    return dict(zip(PASSES, live.rule_sets(mesa.rule_file()), strict=True))


def test_each_pair_of_the_corpus_byte_for_byte(shared, rule_sets):
    paths = sorted((shared / "nir-corpus" / "pairs").glob("*.pre.nir"))
    assert len(paths) > 60
    for path in paths:
        after = path.with_name(path.name.replace(".pre.", ".post.")).read_text()
        assert live.compare(path.read_text(), after, rule_sets[PASSES[0]])[1] == [], path.name


@pytest.mark.parametrize("name", PASSES)
def test_generated_shaders_with_conditions_switched_on(mesa, rule_sets, name):
    rule_set, fired = rule_sets[name], set()
    rules = rule_set.rules[::4]
    for label, source, conditions in live.generated_cases(rule_set, rules, Random(0), copies=1):
        for before, after in itertools.pairwise(mesa.run(live.mesa_steps, source, conditions, name, runs=2)):
            record, difference = live.compare(before, after, rule_set, conditions)
            assert not difference or live.only_constants_differ(difference), "\n".join([label, *difference])
            fired.update(record.fired)
    assert len(fired.intersection(rules)) > 0.9 * len(rules)
