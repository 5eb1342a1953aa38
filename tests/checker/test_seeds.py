"""Two patches that Mesa took: the merging of shifts, and comparisons that range analysis settles."""

import pytest

from nirverify.checker.judge import judge
from nirverify.checker.results import Verdict
from nirverify.rules.parse import parse_rule
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context
from nirverify.workers.settings import DEFAULT_TIMEOUT

SHIFTS = [(shift, size) for shift in ("ishl", "ushr", "ishr") for size in (8, 16, 32, 64)]
RANGES = ("a(is_not_negative)", "b(is_not_positive)")
NEVER = [
    ("fge", "b(is_not_positive)", "a(is_gt_zero)"),
    ("fge", "a(is_lt_zero)", "b(is_not_negative)"),
    ("flt", *RANGES),
    ("feq", "a(is_not_zero)", 0.0),
]


def judged(rule, version):
    return judge(parse_rule(rule, Dialect.parse(version)), Context(DEFAULT_TIMEOUT))


def shift_merge(shift, size, mask):
    total = ("iadd", ("iand", "b", mask), ("iand", "c", mask))
    clamped = (shift, "a", ("imin", total, size - 1))
    selected = ("bcsel", ("ult", total, size), (shift, "a", ("iadd", "b", "c")), 0)
    return (f"{shift}@{size}", (shift, "a", "#b"), "#c"), clamped if shift == "ishr" else selected


@pytest.mark.parametrize(("shift", "size"), SHIFTS)
def test_shifts_merge_only_with_the_mask_of_the_count(shift, size):
    broken = judged(shift_merge(shift, size, (1 << size) - 1), "19.2")
    assert broken.verdict is Verdict.WRONG
    assert max(broken.counterexample.inputs[count].bits[0] for count in "bc") >= size
    assert judged(shift_merge(shift, size, size - 1), "19.2").verdict is Verdict.PROVED


@pytest.mark.parametrize(
    ("version", "opcode", "verdict", "marks"),
    [
        ("19.2", "fge", Verdict.NEEDS_FLAG, ("~",)),
        ("19.2", "~fge", Verdict.INEXACT, None),
        ("25.1", "fge", Verdict.NEEDS_FLAG, ("~",)),
        ("25.1", "~fge", Verdict.INEXACT, None),
        ("26.2", "fge", Verdict.NEEDS_FLAG, ("nnan",)),
        ("26.2", "~fge", Verdict.NEEDS_FLAG, ("nnan",)),
        ("26.2", "fge(nnan)", Verdict.PROVED, None),
    ],
)
def test_a_range_rule_that_yields_true_needs_the_mark_of_its_era(version, opcode, verdict, marks):
    judgement = judged(((opcode, *RANGES), True), version)
    assert (judgement.verdict, judgement.marking and judgement.marking.marks) == (verdict, marks)


@pytest.mark.parametrize("version", ["19.2", "25.1", "26.2"])
@pytest.mark.parametrize("search", NEVER, ids=str)
def test_a_range_rule_that_yields_false_is_proved(version, search):
    assert judged((search, False), version).verdict is Verdict.PROVED
