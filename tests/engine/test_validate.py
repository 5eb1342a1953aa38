import pytest

from nirverify.analysis.policy import AS_MESA
from nirverify.engine import rewriter
from nirverify.engine.validate import Validator
from tests.support.nir import INPUTS, rules_of, run

a, b, c = "abc"
ZERO, ONE = "32 %3 = load_const (0x00000000)", "32 %3 = load_const (0x3f800000)"
FACTORED = "32 %3 = fmul %0, %1; 32 %5 = fmul %0, %2; 32 %4 = fadd %3, %5"


def differences(tuples, body, release="26.2", **setup):
    validator = Validator()
    record, _ = run(
        rules_of(*tuples, release=release), f"{INPUTS}; {body}; @store (%4)", release, observers=[validator], **setup
    )
    assert record.fired
    return list(validator.differences())


@pytest.mark.parametrize(
    ("good", "bad", "body"),
    [
        ((("fadd(nsz)", a, 0.0), a), (("fadd", a, 0.0), a), f"{ZERO}; 32 %4 = fadd %0, %3"),
        ((("fmul(nsz,nnan)", a, 0.0), 0.0), (("fmul(nsz)", a, 0.0), 0.0), f"{ZERO}; 32 %4 = fmul %0, %3"),
        ((("fmul", a, 1.0), a), (("fmul", a, 1.0), ("fabs", a)), f"{ONE}; 32 %4 = fmul %0, %3"),
        (
            (("~fadd", ("fmul", a, b), ("fmul", a, c)), ("fmul", a, ("fadd", b, c))),
            (("fadd", ("fmul", a, b), ("fmul", a, c)), ("fmul", a, ("fadd", b, c))),
            FACTORED,
        ),
        (
            (("~fadd", ("fmul", a, b), ("fmul", a, c)), ("fmul", ("fadd", c, b), a)),
            (("~fadd", ("fmul", a, b), ("fmul", a, c)), ("fmul", b, ("fadd", a, c))),
            FACTORED,
        ),
        (
            (("fdiv", a, b), ("fmul", a, ("frcp", b)), "options->lower_fdiv"),
            (("fdiv", a, b), ("fmul", b, ("frcp", a)), "options->lower_fdiv"),
            "32 %4 = fdiv %0, %1",
        ),
        (
            (("f2u32", ("fabs", a)), ("f2u32_sat", ("fabs", a))),
            (("f2u32", ("fabs", a)), ("f2u32_sat", a)),
            "32 %3 = fabs %0; 32 %4 = f2u32 %3",
        ),
        (
            (("isub", a, b), ("iadd", a, ("ineg", b))),
            (("isub", a, b), ("iadd", a, ("inot", b))),
            "32x2 %3 = @load_d; 32x2 %4 = isub %3, %3.yx",
        ),
    ],
)
def test_a_rewrite_is_held_to_what_its_rule_promises(good, bad, body):
    assert differences([good], body, options={"lower_fdiv": 1}) == []
    (found,) = differences([bad], body, options={"lower_fdiv": 1})
    assert found.rewrite.root.number == 4
    assert found.before != found.after


def test_the_wrong_rewrite_is_named_among_right_and_inexact_ones():
    tuples = [
        (("~fadd", ("fadd", a, b), c), ("fadd", a, ("fadd", b, c))),
        (("fneg", ("fabs", a)), a),
        (("inot", ("inot", a)), a),
    ]
    body = (
        "32 %3 = fadd %0, %1; 32 %5 = fadd %3, %2; 32 %6 = fabs %5; 32 %7 = fneg %6; 32 %8 = inot %7; 32 %4 = inot %8"
    )
    (found,) = differences(tuples, body, policy=AS_MESA)
    assert (found.rewrite.rule.place.line, found.rewrite.root.number, found.user.opcode) == (2, 7, "store")


def test_a_branch_counts_and_a_difference_that_reaches_no_use_does_not():
    wrong = (("ineg", a), ("inot", a))
    (found,) = differences([wrong], "32 %3 = ineg %0; 1 %5 = ieq %3, %1; if %5 {; } else {; }; 32 %4 = mov %2")
    assert found.user.opcode == "if"
    assert differences([wrong], "32 %3 = ineg %0; 32 %4 = isub %3, %3") == []


def test_zero_matching_negative_zero_in_2025_is_caught():
    body = "32 %3 = load_const (0x80000000); 32 %4 = fmax %3, %3"
    (found,) = differences([(("fmax", 0.0, 0.0), 0.0)], body, "25.1", policy=AS_MESA)
    assert (found.before, found.after, found.rewrite.root.number) == ((1 << 31,), (0,), 4)


def test_a_fault_in_the_engine_itself_is_seen(monkeypatch):
    def wrong_bypass(source):
        source.redirect(source.value.sources[0].value, (0,))
        return True

    monkeypatch.setattr(rewriter, "bypass_copies", wrong_bypass)
    body = "32x2 %3 = vec2 %0, %1; 32 %5 = ineg %3.y; 32 %6 = inot %5; 32 %4 = inot %6"
    (found,) = differences([(("inot", ("inot", a)), a)], body)
    assert found.rewrite is None
