import json

import pytest
from click.testing import CliRunner

from nirverify.analysis.policy import AS_MESA
from nirverify.cli import main
from nirverify.engine import rewriter
from nirverify.engine.faults import Fault
from nirverify.engine.validate import Validator
from tests.support.nir import INPUTS, rules_of, run, shader_text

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


def faults(rule, body):
    return [found.fault for found in differences([rule], body, policy=AS_MESA, options=None)]


DOT = ("fadd", ("fadd", ("fmul", "a.z", "b.z"), ("fmul", "a.y", "b.y")), ("fmul", "a.x", "b.x"))
PAIR = "32x2 %5 = @load_d; 32x2 %6 = @load_e"
IS_NAN = ("ult", 0x7F800000, ("iand", "a@32", 0x7FFFFFFF))
IS_NAN_BODY = "32 %3 = load_const (0x7f800000); 32 %5 = load_const (0x7fffffff); 32 %6 = iand %0, %5; 1 %4 = ult %3, %6"
GUARDED = ("bcsel", ("ieq", b, 0), 0, ("udiv", a, b))
GUARDED_BODY = f"{ZERO}; 1 %5 = ieq %1, %3; 32 %6 = udiv %0, %1; 32 %4 = bcsel %5, %3, %6"
KEEP = "// preserve:sz,inf,nan"
POW = ("fexp2", ("fmul", ("flog2", a), b))
SUM = "32 %3 = fadd %0, %1; 32 %4 = fadd %3, %2"
KINDS = {
    "a swizzle of the result": (
        ("u2u32", "a@64"),
        ("unpack_64_2x32_split_x", a),
        ("unpack_64_2x32.x", a),
        "64x2 %3 = @load_d; 32x2 %4 = u2u32 %3",
        Fault.VALUE,
    ),
    "a swizzle of a variable": (
        ("fdot3_replicated", a, b),
        ("fdot3_replicated", b, a),
        DOT,
        "32x3 %3 = @load_d; 32x3 %5 = @load_e; 32x4 %4 = fdot3_replicated %3, %5",
        Fault.VALUE,
    ),
    "too few components": (
        ("ineg", ("vec3", a, b, c)),
        ("vec3", ("ineg", a), ("ineg", b), ("ineg", c)),
        ("vec2", ("ineg", a), ("ineg", b)),
        "32x3 %3 = vec3 %0, %1, %0; 32x3 %4 = ineg %3",
        Fault.INVALID,
    ),
    "a scalar rule on a vector": (
        ("iand", "a@32", a),
        a,
        ("pack_32_2x16", ("unpack_32_2x16", a)),
        f"{PAIR}; 32x2 %4 = iand %5, %5",
        Fault.INVALID,
    ),
    "two component counts": (
        ("fsub", ("fdot2", a, b), a),
        ("fadd", ("fneg", a), ("fdot2", a, b)),
        ("fadd", ("fneg", "a.y"), ("fdot2", a, b)),
        f"{PAIR}; 32 %3 = fdot2 %5, %6; 32 %4 = fsub %3, %5.x",
        Fault.VALUE,
    ),
    "poison with the same bits": (
        ("iand", "a@32", 0),
        0,
        ("iand", ("f2i32", a), 0),
        f"{ZERO}; 32 %4 = iand %0, %3",
        Fault.POISON,
    ),
    "poison in the other arm": (
        GUARDED,
        ("bcsel", ("ine", b, 0), ("udiv", a, b), 0),
        ("udiv", a, b),
        GUARDED_BODY,
        Fault.POISON,
    ),
    "a poison search": (
        ("udiv", a, b),
        ("bcsel", ("ieq", b, 0), 7, ("udiv", ("iand", a, a), b)),
        ("bcsel", ("ieq", b, 1), 7, ("udiv", a, b)),
        "32 %4 = udiv %0, %1",
        Fault.VALUE,
    ),
    "poison in one component": (
        ("vec2", ("udiv", a, b), c),
        ("vec2", ("udiv", a, ("umax", b, 1)), c),
        ("vec2", ("udiv", a, b), ("bcsel", ("ieq", b, 0), a, c)),
        "32 %3 = udiv %0, %1; 32x2 %4 = vec2 %3, %2",
        Fault.VALUE,
    ),
    "an unpreserved NaN": (IS_NAN, ("fneu(preserve_nan_inf)", a, a), ("fneu", a, a), IS_NAN_BODY, Fault.CONTROLS),
    "an unpreserved zero": (
        ("bcsel@32", "c@1", -1.0, -0.0),
        ("fneg(preserve_sz)", ("b2f(preserve_sz)", c)),
        ("fneg", ("b2f", c)),
        "1 %3 = ilt %0, %1; 32 %5 = load_const (0xbf800000); 32 %6 = load_const (0x80000000); 32 %4 = bcsel %3, %5, %6",
        Fault.CONTROLS,
    ),
    "contract that reassociates": (
        ("fadd(contract)", ("fadd", a, b), c),
        ("fadd", c, ("fadd", b, a)),
        ("fadd", a, ("fadd", b, c)),
        SUM,
        Fault.VALUE,
    ),
    "contract that loses a NaN": (
        ("fadd(contract)", ("fmul", a, b), c),
        ("ffma", a, b, c),
        ("bcsel", ("feq", c, c), ("ffma", a, b, c), 0.0),
        "32 %3 = fmul %0, %1; 32 %4 = fadd %3, %2",
        Fault.VALUE,
    ),
    "~ that narrows": (
        ("~fadd", ("fadd", "a@32", b), c),
        ("fadd", a, ("fadd", b, c)),
        ("fadd", a, ("f2f32", ("f2f16", ("fadd", b, c)))),
        SUM,
        Fault.VALUE,
    ),
    "~ beyond its scope": (
        ("f2f16_rtz", ("~fadd", "a@32", 0.0)),
        ("f2f16_rtz", a),
        ("f2f16_rtne", a),
        f"{ZERO}; 32 %5 = fadd %0, %3; 16 %4 = f2f16_rtz %5",
        Fault.VALUE,
    ),
}
LOWERINGS = {
    "an exact operation": (
        ("u2f32", "a@32"),
        ("u2f32", ("u2u64", a)),
        ("fadd", ("i2f32", ("iadd", a, 0x80000000)), 2147483648.0),
        "32 %4 = u2f32 %0",
    ),
    "beyond the bound": (
        ("fdiv", "a@32", b),
        ("fmul", a, ("frcp", b)),
        ("fmul", a, ("f2f32", ("frcp", ("f2f16", b)))),
        "32 %4 = fdiv %0, %1",
    ),
    "an infinity lost": (("fpow", a, b), POW, ("bcsel", ("fisfinite", a), POW, 0.0), f"32 %4 = fpow %0, %1 {KEEP}"),
}


@pytest.mark.parametrize(("search", "right", "wrong", "body", "fault"), KINDS.values(), ids=KINDS)
def test_each_kind_of_fault_beside_a_right_rule(search, right, wrong, body, fault):
    assert faults((search, right), body) == []
    assert faults((search, wrong), body) == [fault]


@pytest.mark.parametrize(("search", "right", "wrong", "body"), LOWERINGS.values(), ids=LOWERINGS)
def test_an_option_excuses_only_a_true_lowering(search, right, wrong, body):
    assert faults((search, right, "options->lower_it"), body) == []
    assert faults((search, wrong, "options->lower_it"), body) == [Fault.VALUE]


def test_the_vector_rules_of_the_shared_cases(shared, tmp_path):
    cases = json.loads((shared / "cases" / "claims.json").read_text())
    rules = [case["rule"] for case in cases if case["kind"] == "vector"]
    (tmp_path / "rules.py").write_text(f"a, b, c, d = 'abcd'\noptimizations = [{', '.join(rules)}]\n")
    dump = shared / "cases" / "inputs" / "vector-roots.nir"
    call = [
        "opt",
        str(dump),
        f"--rules={tmp_path / 'rules.py'}",
        "--dialect=26.1",
        "--as-mesa",
        "--validate",
        "--jobs=1",
    ]
    result = CliRunner().invoke(main, call, catch_exceptions=False)
    assert (result.exit_code, result.stderr.count("a value differs")) == (1, 2)


def test_invalid_nir_is_reported_with_the_missing_component(tmp_path):
    (tmp_path / "rules.py").write_text("optimizations = [(('ineg', ('vec3', 'a', 'b', 'a')), ('vec2', 'a', 'b'))]\n")
    (tmp_path / "s.nir").write_text(shader_text(f"{INPUTS}; 32x3 %3 = vec3 %0, %1, %0; 32x3 %4 = ineg %3; @store (%4)"))
    call = ["opt", str(tmp_path / "s.nir"), f"--rules={tmp_path / 'rules.py'}", "--as-mesa", "--validate", "--jobs=1"]
    result = CliRunner().invoke(main, call, catch_exceptions=False)
    assert result.exit_code == 1
    assert "the NIR becomes invalid: @store (%4)\n    in the replacement, vec2 has no component z\n" in result.stderr


def test_poison_that_the_shader_never_selects_does_not_count():
    rule = (("iand", a, ("ine", b, 0)), ("iand", a, ("ieq", ("udiv", b, b), 1)))
    body = f"{ZERO}; 1 %5 = ine %1, %3; 1 %6 = ilt %0, %2; 1 %7 = iand %6, %5; 1 %4 = bcsel %5, "
    assert faults(rule, body + "%7, %6") == []
    assert faults(rule, body + "%6, %7") == [Fault.POISON]


def test_a_control_of_any_matched_instruction_serves_the_replacement():
    rule = (("ior", ("flt", a, b), ("flt", b, a)), ("iand", ("fneu", a, b), ("iand", ("feq", a, a), ("feq", b, b))))
    for flags in ("", KEEP):
        assert faults(rule, f"1 %3 = flt %0, %1 {flags}; 1 %5 = flt %1, %0; 1 %4 = ior %3, %5") == []


def test_poison_that_some_choice_of_the_search_has_too():
    assert faults((("f2u32", ("f2fmp", "a@32")), ("f2u32", a)), "16 %3 = f2fmp %0; 32 %4 = f2u32 %3") == []


def test_a_range_condition_lets_through_what_its_reader_does_not_preserve():
    rule = ("bcsel", c, ("flt", "a@32(is_a_number)", b), ("fneu", a, a)), ("iand", c, ("flt", a, b))
    body = f"1 %3 = ilt %1, %2; 1 %5 = flt %0, %1; 1 %6 = fneu %0, %0 {KEEP}; 1 %4 = bcsel %3, %5, %6"
    assert faults(rule, body) == [Fault.CONTROLS]
