"""The interpreter on Mesa's folder, which the other tests take as their oracle."""

from dataclasses import replace

import pytest

from nirverify.checker.judge import judge
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context
from tests.support.distinguish import Difference, tell_apart
from tests.support.folding import Status, confirm, evaluate


def rule_of(text, dialect="26.2"):
    return parse_text(text, Dialect.parse(dialect))


def test_both_sides_are_folded_with_poison(mesa):
    rule = rule_of("(('extract_u8', 'a@32', b), ('iand', a, 255))")
    result = evaluate(mesa, rule, rule.assignments[0], {"a": [0x1234] * 3, "b": [0, 1, 4]})
    assert result.search.bits[:2, 0].tolist() == [0x34, 0x12] and result.replace.bits[:, 0].tolist() == [0x34] * 3
    assert result.search.poison[:, 0].tolist() == [False, False, True]
    assert result.differs.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("(('fadd(nsz)', a, 0.0), ('fmul', a, 1.0))", Difference.NONE),
        ("(('fadd', a, 0.0), ('fmul', a, 1.0))", Difference.FATAL),
        ("(('fmul(is_only_used_as_float)', a, 1.0), a)", Difference.NONE),
        ("(('fmul', a, 1.0), a)", Difference.FATAL),
        ("(('inot', ('flt(nnan)', a, b)), ('fge', a, b))", Difference.NONE),
        ("(('inot', ('flt', a, b)), ('fge', a, b))", Difference.FATAL),
        ("(('iand', '#a(is_odd)', 1), 1)", Difference.NONE),
        ("(('iand', '#a', 1), 1)", Difference.FATAL),
        ("(('~fsub', ('fadd', a, b), b), a)", Difference.BITS),
        ("(('~fsub', ('fadd', a, b), b), b)", Difference.FATAL),
    ],
)
def test_sides_are_told_apart_within_what_the_rule_is_granted(mesa, text, difference):
    assert mesa.run(tell_apart, rule_of(text))[0] is difference


@pytest.mark.parametrize(
    ("dialect", "text", "status"),
    [
        ("26.2", "(('ishl', a, -32), a)", Status.CONFIRMED),
        ("26.2", "(('fmul', a, 1.0), a)", Status.CONFIRMED),
        ("26.2", "(('fdot2', a, b), ('fmul', 'a.y', 'b.y'))", Status.CONFIRMED),
        ("25.1", "(('ior', 'a@32', 0.0), a)", Status.CONFIRMED),
        ("26.2", "(('ffma@32', a, b, c), ('ffma_weak', a, b, c))", Status.CHOICE),
        ("26.2", "(('frcp@32', a), ('fdiv', 1.0, a))", Status.CHOICE),
        ("26.2", "(('ufind_msb_rev', ('ior', ('iand', 'a@64', 0), 1)), 31)", Status.FAULT),
        ("19.2", "(('iadd', a, 1), a)", Status.UNSUPPORTED),
    ],
)
def test_what_a_finding_rests_on(mesa, dialect, text, status):
    rule = rule_of(text, dialect)
    assert confirm(mesa, rule, judge(rule, Context(10))).status is status


@pytest.mark.parametrize(
    "sound", ["(('iand', 'a@32', 1), ('iand', a, 1))", "(('iand', '#a@32(is_odd)', 1), ('ior', a, 1))"]
)
def test_a_counterexample_with_false_values_or_premises_is_contradicted(mesa, sound):
    borrowed = judge(rule_of("(('iand', 'a@32', 1), ('ior', a, 1))"), Context(10))
    rule = rule_of(sound)
    assert confirm(mesa, rule, replace(borrowed, worst=rule.assignments[0])).status is Status.CONTRADICTED
