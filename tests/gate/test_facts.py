"""What the settings state of a rule's context, and what earlier rules take away. Each proof has a twin that fails."""

import json
from functools import reduce
from pathlib import Path

import pytest

import nirverify

WIDENS = "(('u2f32', ('u2u32', a)), ('u2f32', a))"
INVERTS = "(('inot', ('flt', 'a@32', b)), ('fge(preserve_nan_inf)', a, b))"
EITHER_LESS = "(('ior', ('flt', 'a@32', b), ('flt', a, 'c@32')), ('flt', a, ('fmax', b, c)))"
SHIFTS = "(('ishl', 'a@16', b), ('u2u16', ('ishl', ('u2u32', a), b)))"
SCALES = "(('fsin@32', a), ('fsin', ('fmul', a, 0.15915494309189535)), 'options->scaled')"
TURNS = "(('fsin', a), ('fsin_normalized_2_pi', a))"
TRUNCATES = "(('pack_half_2x16_split', a, b), ('pack_half_2x16_rtz_split', a, b))"
TRUNCATES_ONE = "(('pack_half_2x16_split', a, b), ('pack_32_2x16_split', ('f2f16_rtz', a), ('f2f16_rtne', b)))"
CONVERTS = "(('pack_half_2x16_split', a, b), ('pack_32_2x16_split', ('f2f16', a), ('f2f16', b)))"
PACKS = "('vec2', ('pack_half_2x16_rtz_split', a, 0), ('pack_half_2x16_rtz_split', b, 0))"
JOINS_PACKS = f"(('pack_uint_2x16', {PACKS}), ('pack_half_2x16_rtz_split', a, b))"
DAMPS = "(('fsin', 'a@32'), ('fmul', ('fsin', a), 0.99))"
EMPTY_FIELD = "(('ubfe', a, 0, '#b(is_ult_32)'), ('iand', a, ('ushr', 0xffffffff, ('ineg', b))))"


def state(*facts):
    tables = [{"name": f"fact {number}", "because": "driver.c:1"} | fact for number, fact in enumerate(facts)]
    lines = [x for table in tables for x in ["[[facts]]", *(f"{k} = {json.dumps(v)}" for k, v in table.items())]]
    Path("nirverify.toml").write_text("\n".join(lines))


def last(project, *rules, arguments=()):
    return project.check(project.write(*rules, dialect="26.1").name, *arguments).rules[-1]


PACKED = "('pack_half_2x16_rtz_split', 'a(is_not_negative)', 0)"
IN_BOTH_ARMS = f"""(('bcsel', ('iand', ('fneu', a, 0x7f800000), ('ieq', ('iand', {PACKED}, 0x7fff), 0x7c00)),
    ('iadd', {PACKED}, -1), {PACKED}), ('pack_half_2x16_rtz_split(preserve_nan_inf_sz)', a, 0))"""
SHIFTS_A_PACK = "(('ishl', ('pack_half_2x16_split', a, 0), 16), ('pack_half_2x16_split(preserve_nan_inf)', 0, a))"
HOMOGENEOUS = "(('fdot4', ('vec4', 'a@32', b, c, 1.0), 'd'), ('fdph', ('vec3', a, b, c), 'd'))"
DOTS = """(('fadd', ('fadd', ('fmul', 'a@32', b), ('fmul', c, 'd')), ('fmul', 'e', 'f')),
    ('fdot3', ('vec3', a, 'e', c), ('vec3', b, 'f', 'd')))"""


def summed(opcode, order):
    products = [("fmul", f"a.{x}", f"b.{x}") for x in order]
    return repr(((opcode, "a", "b"), reduce(lambda total, x: ("fadd", total, x), products)))


def shift_below(limit, x="'x@16'"):
    return {"assume": [f"(('ishl', {x}, n), ('ult', n, {limit}))"]}


def unflushed(size):
    return {"no-modes": [f"denorm_flush_to_zero_fp{size}"]}


@pytest.mark.parametrize(
    ("rule", "enough", "too_little"),
    [
        (WIDENS, {"no-integers": [64]}, {"no-integers": [8, 16]}),
        (WIDENS, {"absent": ["('u2u32', 'x@64')"]}, {"absent": ["('i2i32', 'x@64')"]}),
        ("(('iadd@32', a, 0), 'a.x')", {"scalar": True}, {"no-integers": [64]}),
        ("(('flt', a, 0.0), ('flt', ('f2f32', a), 0.0))", {"no-floats": [16, 64]}, {"no-floats": [16]}),
        (INVERTS, {"no-values": ["nan"]}, {"no-values": ["infinity", "denormal", "negative-zero"]}),
        ("(('fsub@32', a, a), 0.0)", {"no-values": ["nan"]}, {"no-values": ["infinity"]}),
        ("(('fmul@32', a, 1.0), a)", {"no-values": ["denormal"]}, {"no-values": ["nan"]}),
        ("(('fmul@32', a, 1.0), a)", unflushed(32), unflushed(16)),
        ("(('fneg', ('b2f32', 'a@1')), ('bcsel', a, -1.0, 0.0))", {"no-values": ["negative-zero"]}, {"scalar": True}),
        ("(('bcsel@32', a, 1.0, 0.0), ('b2f', a))", {"ignores-controls": True}, {"no-values": ["nan"]}),
        (EITHER_LESS, {"no-disclaimed-values": True}, {"no-values": ["nan"]}),
        (SHIFTS_A_PACK, {"keeps-literal-zeros": True}, {"no-disclaimed-values": True}),
        (IN_BOTH_ARMS, {"no-disclaimed-values": True}, {"no-values": ["nan"]}),
        (JOINS_PACKS, {"no-disclaimed-values": True}, {"no-values": ["nan"]}),
        (TRUNCATES, {"may-be": [TRUNCATES]}, {"may-be": [TRUNCATES_ONE]}),
        (TRUNCATES, {"may-be": [TRUNCATES, TRUNCATES_ONE]}, {"backend": [TRUNCATES]}),
        (f"{CONVERTS[:-1]}, 'options->lower_pack_split')", {"may-be": [CONVERTS]}, {"may-be": [TRUNCATES]}),
        (SHIFTS, shift_below(16), shift_below(17)),
        (HOMOGENEOUS, {"may-be": [summed("fdot4", "xyzw")]}, {"may-be": [summed("fdot4", "wzyx")]}),
        (DOTS, {"backend": [summed("fdot3", "xzy")]}, {"backend": [summed("fdot3", "yzx")]}),
        (DAMPS, {"extra-error": 0.01}, {"extra-error": 0.009}),
        (DAMPS.replace("'a@32'", "'a(is_not_const)'"), {"extra-error": 0.011}, {"extra-error": 0.005}),
        (SHIFTS, shift_below(16, "x"), shift_below(16, "'x@32'")),
        (EMPTY_FIELD, {"absent": ["('ubfe', x, y, 0)"]}, {"absent": ["('ubfe', x, 1, 0)", "('ubfe', x, x, 0)"]}),
        (SCALES, {"backend": [TURNS]}, {"backend": ["(('fcos', a), ('fcos_normalized_2_pi', a))"]}),
        ("(('b2b32', 'a@1'), ('b2i32', a))", {"backend": ["(('b2i32', a), ('b2b32', a))"]}, {"scalar": True}),
    ],
)
def test_a_fact_is_a_premise(project, rule, enough, too_little):
    assert last(project, rule)["verdict"] in ("wrong", "needs-flag")
    state(enough)
    judged = last(project, rule)
    assert judged["verdict"] in ("proved", "lowering") and judged["facts"] == ["fact 0"]
    state(too_little)
    assert last(project, rule)["verdict"] in ("wrong", "needs-flag")


@pytest.mark.parametrize(
    "rule",
    [
        INVERTS,
        "(('f2f16', ('fmax', 'a@32', '#b')), ('fmax', ('f2f16', a), ('f2f16', b)))",
        "(('bcsel', ('feq', b, 0.0), 1.0, ('fexp2', ('fmulz', a, b))), ('fexp2', ('fmulz', a, b)))",
        "(('fmul@32(nsz)', ('bcsel', ('feq', b, 0.0), 0.0, a), ('bcsel', ('feq', a, 0.0), 0.0, b)), ('fmulz', a, b))",
        "(('bcsel(is_only_used_as_float_nsz)', ('flt', b, 'a(is_a_number)'), b, a), ('fmin', a, b))",
        "(('inot', ('vec2.y', ('flt', 'a@32', b), ('ieq', a, 0x3f800000))), ('fneu', a, 1.0))",
        # One text in both arms, but only the half overflows.
        """(('bcsel@32', c, ('f2f32', ('fneg@16', ('u2f', 'a@32'))), ('fneg@32', ('u2f', 'a@32'))),
            ('fneg(preserve_sz)', ('fadd(preserve_sz)', ('fmulz(preserve_sz)', ('b2f32', c), ('f2f32', ('u2f16', a))),
                ('fmulz(preserve_sz)', ('b2f32', ('inot', c)), ('u2f32', a)))))""",
    ],
)
def test_a_value_that_is_preserved_new_or_left_aside_is_not_disclaimed(project, rule):
    state({"no-disclaimed-values": True})
    assert last(project, rule)["verdict"] == "needs-flag"


@pytest.mark.parametrize(
    ("rule", "alternative"),
    [
        ("(('pack_half_2x16_rtz_split', a, b), ('pack_half_2x16_split', a, b))", TRUNCATES),  # only in a search
        ("(('pack_half_2x16_split', a, b), ('pack_half_2x16_rtz_split', b, a))", TRUNCATES),
        ("(('ineg', a), ('inot', a))", "(('ineg', 'a@32'), ('inot', a))"),  # only at its size
        ("(('ineg', 'a@32'), 7)", "(('ineg', a), ('udiv', a, 0))"),  # poison is no value
    ],
)
def test_an_alternative_excuses_nothing_else(project, rule, alternative):
    state({"may-be": [alternative]})
    assert last(project, rule)["verdict"] == "wrong"


@pytest.mark.parametrize(
    "rule",
    [
        "(('bcsel@32', 'a@1', 1.0, 0.0), ('b2f32', a))",  # a result
        "(('bcsel@32', 'a@1', 1.0, 0.0), ('bcsel', a, 1.0, ('fabs', ('b2f32', a))))",
        "(('bcsel@32', 'a@1', 0x3c00, 0), ('pack_half_2x16_split', ('b2f32', a), 0.0))",  # an operand that is computed
        "(('bcsel@32', 'a@1', 0x80003c00, 7), ('bcsel', a, ('pack_half_2x16_split', 1.0, -0.0), 7))",  # a literal -0
    ],
)
def test_only_a_literal_positive_zero_is_kept(project, rule):
    state({"keeps-literal-zeros": True})
    assert last(project, rule)["suggestion"] == "preserve_sz"


def test_only_a_sum_of_products_takes_a_reductions_freedoms(project):
    state({"may-be": ["(('fsum2', a), ('fmin', ('fadd', 'a.x', 'a.y'), 1e999))"]})
    assert last(project, "(('fsum2(ninf)', 'a@32'), 42.0)")["verdict"] == "wrong"


def test_an_alternative_must_serve_in_both_orders_of_a_commutative_opcode(project):
    state({"may-be": ["(('imul', a, b), ('isub', a, b))", "(('imin', a, b), ('iadd', a, b))"]})
    assert last(project, "(('imul', 'a@32', '#b'), ('isub', a, b))")["verdict"] == "wrong"
    assert last(project, "(('imin', 'a@32', '#b'), ('iadd', a, b))")["verdict"] == "proved"


def test_an_alternative_may_depend_on_the_order_in_just_one_mode(project):
    narrowly = "('fadd', ('f2f32', ('f2f16', a)), ('f2f32', ('f2f16_rtne', b)))"
    state({"may-be": [f"(('fadd', 'a@32', b), {narrowly})"], "ignores-controls": True})
    assert last(project, f"(('fadd', 'a@32', '#b'), {narrowly})")["verdict"] in ("wrong", "needs-flag")


def test_a_backend_may_only_add_poison(project):
    state({"backend": ["(('imul', 'a@32', b), ('imul24_relaxed', a, b))"]})
    assert last(project, "(('ishl', 'a@32', 2), ('imul', a, 4))")["verdict"] == "wrong"


@pytest.mark.parametrize(("b", "verdict"), [("b", "wrong"), ("'b(is_not_const)'", "proved"), ("('inot', b)", "proved")])
def test_a_plain_variable_may_be_a_constant_that_is_folded(project, b, verdict):
    state({"backend": ["(('umul24', a, b), ('imul', a, b))"]})
    again = b.replace("(is_not_const)", "")
    assert (
        last(project, f"(('imul', ('imul', 'a@32', {b}), 3), ('imul', a, ('umul24', {again}, 3)))")["verdict"]
        == verdict
    )


def test_a_plain_variable_may_be_folded_in_an_inexact_rule_too(project):
    state({"backend": ["(('umul24', a, b), ('imul', a, b))"]})
    rule = "(('~fmul', ('u2f32', ('imul', ('imul', 'a@32', b), 3)), 1.0), ('u2f32', ('imul', a, ('umul24', b, 3))))"
    assert last(project, rule)["verdict"] == "wrong"


def test_a_backend_may_see_the_sign_of_a_zero(project):
    state({"backend": ["(('fsign', 'a@32'), ('ior', ('iand', a, 0x80000000), 0x3f800000))"]})
    judged = last(project, "(('fadd', ('b2f32', 'a@1'), ('b2f32', ('inot', a))), ('fsign', ('b2f32', a)))")
    assert (judged["verdict"], judged["suggestion"]) == ("needs-flag", "preserve_sz")


def test_an_alternative_leaves_the_opcode_its_own_meaning(project):
    state({"may-be": ["(('ineg', a), ('inot', a))"]})
    judged = last(project, "(('ineg', a), ('bcsel', ('ilt', a, 0), ('inot', a), ('isub', 0, a)))")
    assert (judged["verdict"], judged["facts"]) == ("proved", ["fact 0"])


def test_a_literal_in_a_fact_says_nothing_of_a_variable(project):
    state({"absent": ["('iadd', x, 1)"]})
    assert last(project, "(('ieq', ('iadd@32', 0, 'b'), 1), False)")["verdict"] == "wrong"


def test_a_missing_control_is_not_blamed_on_the_float_mode(project):
    summed_up = "('fneu', ('fadd', ('fabs', a), ('fabs', b)), 0.0)"
    project.write(f"(('ior', ('fneu', 'a@16', 0.0), ('fneu', 'b@16', 0.0)), {summed_up})", dialect="26.1")
    state({"no-disclaimed-values": True})
    shown = project.run("check", "rules.py").stdout
    assert "preserve_nan_inf" in shown and "in the default float mode\n" in shown and "it holds in the" not in shown


def test_the_verdict_names_only_the_facts_that_it_needs(project):
    state({"no-values": ["nan"]}, {"no-integers": [64]}, {"no-integers": [8]}, {"scalar": True})
    assert last(project, WIDENS)["facts"] == ["fact 1"]
    assert "the proof assumes that fact 1\n    rules.py:5" in project.run("check", "rules.py").stdout
    assert "the proof assumes that fact 1" in project.run("explain", "rules.py:5").stdout
    assert project.check("rules.py", "--no-config").status == 1
    assert [x.verdict for x in nirverify.check("rules.py", config="nirverify.toml")] == ["proved"]


def test_a_counterexample_meets_the_facts(project):
    rule = "(('fsub@32', a, a), ('fmul', a, 2.0))"
    state({"no-values": ["nan", "infinity"], "assume": ["(('fsub', x, y), ('flt', 100.0, x))"]})
    judged = last(project, rule)
    assert (judged["impact"], judged["facts"]) == ("value", ["fact 0"])
    assert float(judged["counterexample"]["inputs"]["a"]["decoded"][0]) > 100


def test_what_a_backend_computes_can_break_a_rule(project):
    rule = "(('fsin@32', ('fneg', a)), ('fneg', ('fsin', a)))"
    assert last(project, rule)["verdict"] == "proved"
    state({"backend": [TURNS]})
    assert last(project, rule)["verdict"] == "wrong"


def test_a_wrong_rule_of_which_nothing_is_left_does_not_pass(project):
    state({"no-integers": [64]})
    judged = last(project, "(('iadd@64', a, 1), a)")
    assert judged["verdict"] == "dead" and "fact 0" in judged["reason"]


@pytest.mark.parametrize(
    ("scope", "applies"),
    [
        ({"files": ["driver"]}, True),
        ({"files": ["./driver/"]}, True),
        ({"files": ["*/rul?s.py"]}, True),
        ({"files": ["drive"]}, False),
        ({"files": ["rules.py"]}, False),
        ({"passes": ["rul*"]}, True),
        ({"passes": ["other"]}, False),
        ({"option": "options->x"}, True),
        ({"option": "arch >= 7"}, True),
        ({"option": "arch >= 9"}, False),
        ({"option": "options->y"}, False),
    ],
)
def test_which_rules_a_fact_is_about(project, scope, applies):
    project.write(WIDENS[:-1] + ", 'options->x && arch > 7')", name="driver/rules.py")
    state({"no-integers": [64]} | scope)
    assert project.check("driver").status == (0 if applies else 1)


def test_a_fact_about_no_rule_of_its_file_gets_a_warning(project):
    project.write(WIDENS)
    state({"scalar": True, "files": ["rules.py"], "passes": ["old"]}, {"scalar": True, "files": ["elsewhere.py"]})
    assert project.check("rules.py").remarks("stale") == ["the fact 'fact 0' is about no rule of its files"]


@pytest.mark.parametrize(
    ("fact", "cause"),
    [
        ({"no-ints": [64]}, "no key 'no-ints'"),
        ({"no-integers": [63]}, "no-integers: must be a list of 8, 16, 32, 64"),
        ({"no-integers": 64}, "must be a list"),
        ({"no-values": ["NaN"]}, "'nan'"),
        ({"no-modes": ["flush"]}, "not a float mode"),
        ({"scalar": "yes"}, "true or false"),
        ({"scalar": False}, "states nothing"),
        ({"scalar": True, "because": " "}, "because: must be a string"),
        ({"scalar": True, "files": []}, "files: must be a list"),
        ({"scalar": True, "option": "options->"}, "option: "),
        ({"absent": ["('iaddd', a, b)"]}, "iaddd"),
        ({"absent": ["('iadd', a, b"]}, "brackets"),
        ({"absent": ["('iadd', a, 'b(is_odd)')"]}, "scalar opcodes, variables"),
        ({"absent": ["('fdot2', a, b)"]}, "scalar opcodes, variables"),
        ({"assume": ["(('iadd@32', a, b), ('iadd', a, b))"]}, "size"),
        ({"backend": ["(('fsin', ('fneg', a)), a)"]}, "distinct variables"),
        ({"may-be": ["(('fsin', ('fneg', a)), a)"]}, "distinct variables"),
        ({"may-be": ["(('fsin', a), 'a.x')"]}, "scalar opcodes, variables"),
        ({"may-be": ["(('fdot2', a, b), ('fdot2', b, a))"]}, "scalar opcodes, variables"),
        *[({"may-be": [f"(('fdot2', a, b), '{read}')"]}, "one of its 2 components") for read in ("a", "a.z", "a.xy")],
        *[({"extra-error": value}, "between 0 and 1") for value in (2.0, -0.1, True, "1e-3")],
    ],
)
def test_a_bad_fact_is_refused(project, fact, cause):
    project.write(WIDENS)
    state(fact)
    message = project.refusal("rules.py")
    assert "nirverify.toml" in message and "'fact 0'" in message and cause in message


@pytest.mark.parametrize(("now", "status"), [({"no-integers": [64], "name": "renamed"}, 0), ({"no-integers": [8]}, 1)])
def test_since_sees_a_fact_change(project, now, status):
    project.write(WIDENS)
    state({"no-integers": [64]})
    project.commit()
    state(now)
    checked = project.check("rules.py", "--since=HEAD")
    assert (checked.status, len(checked.rules)) == (status, status)


def test_a_rule_that_loses_a_fact_is_not_excused_as_no_worse(project):
    project.write("(('fsub@32', a, a), ('fmul', a, 0.0))")
    state({"no-values": ["nan"]})
    project.commit()
    assert project.check("rules.py").status == 1
    Path("nirverify.toml").unlink()
    assert project.check("rules.py", "--since=HEAD").status == 1


LOW_BIT = "(('find_lsb', a), ('ufind_msb', ('u2u32', ('iand', a, ('ineg', a)))), 'options->lower')"


def wide(opcode="find_lsb", a="a@64", *option):
    return repr(((opcode, a), ("ufind_msb", ("iand", "a", ("ineg", "a"))), *option))


@pytest.mark.parametrize(
    ("earlier", "protects"),
    [
        ([wide()], True),
        ([wide("find_lsb", "a@64", "options->lower || options->other")], True),
        ([wide("find_lsb", "a@64", "options->x"), wide("find_lsb", "a@64", "!options->x")], True),
        ([wide("find_lsb", "a@64", "options->other")], False),
        ([wide("find_lsb(is_used_once)")], False),
        ([wide(a="#a@64")], False),
        ([wide(a="a@64(is_not_const)")], False),
        ([wide(a="a@16")], False),
        ([wide()[:-1] + ", 'true', when('f(a)'))"], False),
        (["(('iand', 'a@64', a), a)"], False),
    ],
)
def test_an_earlier_rule_takes_a_size_away(project, earlier, protects):
    judged = last(project, *earlier, LOW_BIT)
    assert judged["verdict"] == ("proved" if protects else "wrong")
    assert not protects or "the earlier rule at line 5" in judged["facts"][0]


def test_a_later_rule_or_another_pass_takes_nothing(project):
    project.write(LOW_BIT, wide())
    assert project.check("rules.py").rules[0]["verdict"] == "wrong"
    project.write(LOW_BIT, before=f"others = [{wide()}]\n")
    assert project.check("rules.py").rules[1]["verdict"] == "wrong"


def test_a_selection_and_explain_see_the_earlier_rule(project):
    project.write(wide(), LOW_BIT)
    assert project.check("rules.py:6").status == project.run("explain", "rules.py:6").exit_code == 0


@pytest.mark.parametrize("earlier", ["(('ubfe', a, b, 0), 0)", "(('ubfe', a, b, 'c(is_lower_half_zero)'), 0)"])
def test_a_literal_is_taken_away_only_from_scalar_code(project, earlier):
    judged = last(project, earlier, EMPTY_FIELD)
    assert (judged["verdict"], judged["impact"]) == ("wrong", "vector")
    assert "0" in judged["counterexample"]["inputs"]["b"]["decoded"] != ["0", "0"]
    state({"scalar": True})
    assert last(project, earlier, EMPTY_FIELD)["verdict"] == "proved"
    assert last(project, "(('ubfe', a, b, 1), ('iand', ('ushr', a, b), 1))", EMPTY_FIELD)["impact"] == "value"
    assert last(project, earlier, EMPTY_FIELD.replace("#b(is_ult_32)", "b"))["impact"] == "value"


def test_a_rule_that_never_fires_keeps_its_own_verdict(project):
    assert last(project, "(('iadd', a, b), ('iadd', b, a))", "(('iadd', a, 1), a)")["verdict"] == "wrong"


@pytest.mark.parametrize(
    "now",
    [[LOW_BIT], [LOW_BIT, wide()], [wide(a="#a@64"), LOW_BIT], [LOW_BIT.replace("lower'", "lower && x'"), wide()]],
)
def test_since_fails_when_the_earlier_rule_no_longer_protects(project, now):
    project.write(wide(), LOW_BIT)
    project.commit()
    project.write(*now)
    assert any("u2u32" in rule for rule in project.check("rules.py", "--since=HEAD").failing)


def test_since_fails_on_a_copy_above_the_earlier_rule(project):
    later = LOW_BIT[:-1] + ", when('a->bit_size > 8'))"
    project.write(wide(), later)
    project.commit()
    assert project.check("rules.py").status == 0
    project.write(later, wide(), later)
    assert project.check("rules.py", "--since=HEAD").status == 1


def test_a_condition_that_says_less_than_it_tests_takes_nothing(project):
    earlier, later = "(('f2i32', '#a@64(is_any_comp_nan)'), 0)", "(('f2i32', '#a'), ('f2i32', ('f2f32', a)))"
    assert last(project, earlier, later)["verdict"] == "wrong"


def test_a_stated_meaning_takes_nothing_and_is_named(project):
    Path("nirverify.toml").write_text('[conditions]\nis_nought = { constant = "as_uint == 0" }')
    project.write("(('ubfe', a, b, '#c(is_nought)'), 0)", EMPTY_FIELD)
    earlier, later = project.check("rules.py").rules
    assert earlier["verdict"] == "proved" and "is_nought means a constant with" in earlier["assumptions"][0]
    assert later["impact"] == "value"


@pytest.mark.parametrize(("mark", "verdict"), [("ninf", "proved"), ("nnan", "needs-flag")])
def test_an_earlier_mark_takes_the_matches_that_lack_its_control(project, mark, verdict):
    earlier, later = f"(('fisfinite({mark})', a), ('feq', a, a))", "(('fisfinite', a), ('flt', ('fabs', a), 1e999))"
    assert last(project, earlier, later)["verdict"] == verdict


@pytest.mark.parametrize(
    "passes",
    [
        "early = [E, R]\nlate = [R]",
        "lists = [[E], [R]]",
        "nir_algebraic.AlgebraicPass('p', [E])\nnir_algebraic.AlgebraicPass('p', [R])",
        "p = argparse.ArgumentParser()\np.add_argument('--old', action='store_true')\n"
        "nir_algebraic.AlgebraicPass('p', [R] if p.parse_args().old else [E, R])",
    ],
)
def test_a_rule_that_also_stands_without_the_earlier_one_fails(project, passes):
    Path("rules.py").write_text(f"import argparse, nir_algebraic\na = 'a'\nE = {wide()}\nR = {LOW_BIT}\n{passes}\n")
    assert any("u2u32" in rule for rule in project.check("rules.py").failing)


def test_a_fix_does_not_uncover_a_later_rule(project):
    earlier = "(('inot', ('flt', 'a@64', b)), ('fge(preserve_nan_inf)', a, b))"
    later = "(('inot', ('flt', a, b)), ('inot', ('flt', ('f2f32', a), ('f2f32', b))))"
    state({"no-floats": [16], "ignores-controls": True})
    before = project.write(earlier, later, dialect="26.1").read_text()
    assert [x["verdict"] for x in project.check("rules.py").rules] == ["needs-flag", "proved"]
    assert "line 6 is right only behind it" in project.check("rules.py:5", "--fix").messages
    assert Path("rules.py").read_text() == before


@pytest.mark.parametrize("fact", [{"nearest-unless-asked": True}, {"no-modes": ["rounding_mode_rtz_fp16"]}])
def test_hardware_that_rounds_to_nearest_still_gets_shaders_that_do_not_ask(project, fact):
    state(fact)
    unasked = "!nir_is_rounding_mode_rtne(info->float_controls_execution_mode, 16)"
    assert last(project, f"(('f2f16_rtz', 'a@32'), ('f2f16', a), '{unasked}')")["verdict"] in ("wrong", "needs-flag")


def test_constants_are_folded_before_a_backend_sees_them(project):
    state({"backend": ["(('b2i32', a), ('b2b32', a))"], "files": ["."]})
    assert last(project, "(('b2b32', 'a@1'), ('b2i32', a))")["verdict"] == "proved"
    assert last(project, "(('b2b32', '#a@1'), ('b2i32', a))")["verdict"] == "wrong"


@pytest.mark.parametrize(
    "rule",
    [
        "(('ffloor', 'a@32'), ('fadd', ('ffloor', a), 0.001))",  # specified exactly
        "(('fsin', ('fneg', 'a@32')), ('fmul', ('fsin', a), -0.999))",  # more than one operation
        "(('fsin', 'a@32'), ('fmax', ('fsin', a), -0.999))",  # a number for NaN
        "(('frcp', 'a@32'), ('fmin', ('frcp', a), 3e38))",  # a number for infinity
        "(('fsin', 'a@32'), ('bcsel', ('flt', a, 3.0), ('fsin', a), ('fsqrt', -1.0)))",  # NaN for a number
        "(('fsin', '#a@32'), ('fadd', ('fsin', a), 0.5), 'true', when('a > 1000.0'))",  # no input in Vulkan's range
        "(('fsin', 'a@32'), ('fadd', ('fsin', a), ('u2f32', ('udiv', 0, a))))",  # poison at 0
        "(('fsin', 'a@32'), ('fadd', ('fsin', a), ('fmul', 0.0, ('u2f32', ('f2u32', a)))))",  # and below 0
        "(('fsin', 'a@32'), ('fmul', ('fsin', a), ('fsat', ('f2f32', ('f2fmp', ('fadd', ('fabs', a), 1e6))))))",
        "(('fsqrt', 'a@32'), ('bcsel', ('feq', a, 1e999), a, ('fmul', a, ('frsq', a))))",  # NaN at 0
        "(('frcp', 'a@32'), ('bcsel', ('feq', a, 1e999), 42.0, ('frcp', a)))",
        "(('fpow', 'a@32', b), ('bcsel', ('iand', ('ieq', a, 0x80000000), ('flt', 0.0, b)), 7.0, ('fpow', a, b)))",
        """(('fpow', 'a@32', b),
            ('bcsel', ('iand', ('feq', a, 0.0), ('iand', ('flt', 64.0, b), ('flt', b, 1e30))), 7.0, ('fpow', a, b)))""",
    ],
)
def test_an_extra_error_excuses_only_an_approximation_that_was_tested(project, rule):
    state({"extra-error": 0.01})
    assert project.check(project.write(rule).name).rules[-1]["verdict"] == "wrong"


def test_an_extra_error_is_tested_in_every_lane(project):
    state({"extra-error": 0.01})
    project.write("(('unpack_unorm_2x16', a), ('vec2', ('unpack_unorm_2x16.x', a), 0.0))", dialect="26.2")
    assert project.check("rules.py").rules[-1]["verdict"] == "wrong"


def test_an_extra_error_does_not_stand_for_a_rounding_that_is_relied_on(project):
    state({"extra-error": 0.01})
    lost = "('feq', ('fsub', ('fadd', ('fsat', a), 1e10), 1e10), 0.0)"
    assert last(project, f"(('fsin', 'a@32'), ('bcsel', {lost}, ('fsin', a), 42.0))")["verdict"] == "needs-flag"


def test_an_approximation_says_that_it_was_tested(project):
    state({"extra-error": 0.01})
    judged = last(project, DAMPS)
    assert judged["verdict"] == "lowering"
    assert any("0.01 beyond Vulkan's bound" in x and "not proved" in x for x in judged["assumptions"])


@pytest.mark.parametrize("errors", [(0.01, 0.5), (0.5, 0.01)])
def test_a_verdict_is_that_under_the_facts_which_it_names(project, errors):
    state(*[{"name": f"it errs by {x}", "extra-error": x} for x in errors])
    judged = last(project, DAMPS)
    (named,) = judged["facts"]
    assert any(f"{named.split()[-1]} beyond Vulkan's bound" in x for x in judged["assumptions"])
