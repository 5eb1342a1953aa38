from tests.support.nir import INPUTS, fires, rules_of, run

a, b = "ab"
OLD_INPUTS = "vec1 32 ssa_0 = intrinsic load_a () (); vec1 32 ssa_1 = intrinsic load_b () ()"


def on_old_dump(rule, instruction):
    return run(rules_of(rule), f"{OLD_INPUTS}; vec1 {instruction}; intrinsic store (ssa_2) ()", "22.3")


def test_new_rules_run_on_an_old_dump_in_its_syntax():
    _, lines = on_old_dump((("isub", a, b), ("iadd", a, ("imul", b, -1))), "32 ssa_2 = isub ssa_0, ssa_1")
    assert lines[2:5] == [
        "vec1 32 ssa_3 = load_const (0xffffffff = -nan)",
        "vec1 32 ssa_4 = imul ssa_1, ssa_3",
        "vec1 32 ssa_5 = iadd ssa_0, ssa_4",
    ]


def test_an_old_exact_mark_refuses_every_new_mark():
    for opcode in ("~fadd", "fadd(nsz)", "fadd(nnan)", "fadd(contract)"):
        outcomes = [on_old_dump(((opcode, a, b), a), f"32 ssa_2 = fadd{mark} ssa_0, ssa_1") for mark in ("", "!")]
        assert [bool(record.fired) for record, _ in outcomes] == [True, False]


def test_what_a_new_rule_preserves_is_exact_in_an_old_dump():
    _, lines = on_old_dump((("fneu", a, b), ("inot", ("feq(preserve_nan_inf)", a, b))), " 1 ssa_2 = fneu ssa_0, ssa_1")
    assert lines[2] == "vec1 1 ssa_3 = feq! ssa_0, ssa_1"


def test_a_rule_is_held_back_where_an_opcode_is_missing_or_means_something_else():
    for rule, reason in [
        ((("fmin", a, b), ("fmin", a, a)), "fmin has another meaning in Mesa 22.3 than in 26.2"),
        ((("fmul", a, b), ("fcanonicalize", a)), "Mesa 22.3 has no fcanonicalize"),
    ]:
        record, _ = on_old_dump(rule, f"32 ssa_2 = {rule[0][0]} ssa_0, ssa_1")
        assert (record.fired, [why for _, why in record.held_back]) == ({}, [reason])


def test_an_old_inexact_rule_respects_all_new_controls():
    rule = (("~flt", ("fadd", a, b), a), ("flt", b, 0.0))
    bodies = [f"32 %3 = fadd %0, %1; 1 %4 = flt %3, %0{comment}" for comment in ("", " // preserve:inf,nan")]
    assert [fires(rule, body, rules_release="25.1") for body in bodies] == [True, False]


def test_an_old_mark_that_nothing_can_refuse_any_more_is_no_licence():
    rules = rules_of((("bcsel(nnan)", ("flt", a, b), a, b), ("fmin", a, b)), release="25.1")
    record, _ = run(rules, f"{INPUTS}; 1 %3 = flt %0, %1; 32 %4 = bcsel %3, %0, %1; @store (%4)")
    assert [why for _, why in record.held_back] == ["in Mesa 26.2, nothing can refuse nnan on bcsel"]


def test_a_rule_from_before_float_modes_stays_out_of_them():
    rule, header = (("fneg", ("fneg", a)), a), "float_controls_execution_mode: 0x10\n"
    body = "32 %3 = fneg %0; 32 %4 = fneg %3"
    assert [fires(rule, body, rules_release="19.2", header=text) for text in ("", header)] == [True, False]
