"""Each entry of the table of conditions is complete."""

from collections import Counter

import pytest

from nirverify.analysis.policy import PROVED
from nirverify.analysis.uses import instruction_test
from nirverify.engine.conditions import Conditions
from nirverify.engine.pattern import Pattern
from nirverify.ir.shader import Function
from nirverify.semantics.condition import Site
from nirverify.semantics.conditions import all_conditions, expression_conditions, variable_conditions
from nirverify.semantics.decisions import Property
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.semantics.opcodes import opcodes_of
from tests.support.nir import rules_of

DIALECTS = [Dialect.of(version) for version in sorted({feature.value[0] for feature in Feature})]


@pytest.mark.parametrize("dialect", DIALECTS, ids=str)
def test_every_condition_is_decided_on_ir(dialect):
    function = Function()
    root = function.alu("fneg", 32, function.constant(32, [0x3F800000]))
    search = Pattern(rules_of((("fneg", "a"), "a"))[0], False, PROVED).root
    conditions, source = Conditions(dialect, dialect, DEFAULT_MODE, {}, PROVED), root.sources[0]
    for name in expression_conditions(dialect):
        conditions.holds(name, search, root, (0,), None)
    for name in variable_conditions(dialect):
        conditions.holds(name, search.children[0][0], source.value, (0,), source)
    conditions.holds("is_unheard_of", search, root, (0,), None)
    assert list(conditions.undecided) == ["is_unheard_of"]


def test_every_property_has_a_test():
    assert all(callable(instruction_test(each, opcodes_of(Dialect.of()), PROVED)) for each in Property)


def test_no_two_offers_for_a_site_have_one_rank():
    offers = [condition.offer for condition in all_conditions(Dialect.of()) if condition.offer]
    ranks = Counter((site, offer.rank) for offer in offers for site in Site if site & offer.sites)
    assert max(ranks.values()) == 1
