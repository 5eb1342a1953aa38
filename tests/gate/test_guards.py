import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from nirverify.checker.judge import judge
from nirverify.checker.results import Judgement, Result, Verdict
from nirverify.errors import Place
from nirverify.repair import candidates, guards
from nirverify.repair import covers as by_variables
from nirverify.repair.suggestions import repaired
from nirverify.repair.triviality import is_trivial
from nirverify.repair.variants import reread
from nirverify.rules.parse import parse_text
from nirverify.rules.text import rule_text
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context


def guard(text, dialect):
    rule = parse_text(text, dialect)
    judgement = judge(rule, Context(10))
    assert not judgement.verdict.passes
    return guards.weakest_guard(rule, judgement, Context(10))


BELOW_ZERO = "(('flt', 0.0, ('fabs', {})), ('fneu', a, 0.0))"
TWICE = "(('iand', ('fneu', {}, 0.0), ('flt', a, 1.0)), ('iand', ('fneu', a, 0.0), ('inot', ('fge', a, 1.0))))"
SELECTED = "(('bcsel', b, {}, ('b2f32', ('flt', 0.0, ('fabs', {})))), ('bcsel', b, a, ('b2f32', ('fneu', a, 0.0))))"


@pytest.mark.parametrize(
    ("version", "template", "before", "after"),
    [
        ("25.1", "(('ushr', {}, 16), ('extract_u16', a, 1))", ["a"], ["'a@32'"]),
        ("25.1", "(('inot', ('ieq', {}, b)), ('ieq', ('inot', a), b))", ["a"], ["'a@1'"]),
        ("25.1", BELOW_ZERO, ["a"], ["'a(is_a_number)'"]),
        ("21.0", BELOW_ZERO, ["a"], ["'a(is_finite)'"]),
        ("25.1", "(('fadd', ('fneg', {}), a), 0.0)", ["'a@32'"], ["'a@32(is_finite)'"]),
        ("25.1", "(('inot', ('flt', {}, {})), ('fge', a, b))", ["a", "b"], ["'a(is_a_number)'", "'b(is_a_number)'"]),
        ("25.1", "(('fge', {}, 0.0), True)", ["'a(is_not_negative)'"], ["'a(is_a_number_not_negative)'"]),
        ("25.1", TWICE, ["a"], ["'a(is_a_number)'"]),
        ("26.2", SELECTED, ["a", "a"], ["a", "'a(is_a_number)'"]),
        ("25.1", "(('ubfe', a, 0, {}), ('iand', a, ('ushr', -1, ('ineg', b))))", ["'#b'"], ["'#b(is_5lsb_not_zero)'"]),
        ("25.1", "(('ushr', 'a@32', ('umin', {}, 31)), ('ushr', a, b))", ["b"], ["'#b(is_ult_32)'"]),
        ("25.1", "(({}, a, 1.0), a)", ["'fmul@32'"], ["'fmul@32(is_only_used_as_float)'"]),
        ("25.1", "(('ilt', a, ({}, a, 1)), True)", ["'iadd'"], ["'iadd(no_signed_wrap)'"]),
        (
            "26.2",
            "(('iand', ('umin', {}, 199), a), ('iand', b, a){})",
            ["'#b@32'", ""],
            ["'#b@32(uint)'", ", when('b < 200')"],
        ),
        (
            "26.2",
            "(('ult', {}, ('bit_count', ('ior', 'a', -1))), True{})",
            ["'#b'", ""],
            ["'#b(uint)'", ", when('b < a->bit_size')"],
        ),
    ],
)
def test_the_weakest_guard(version, template, before, after):
    dialect = Dialect.parse(version)
    assert guard(template.format(*before), dialect) == rule_text(parse_text(template.format(*after), dialect))


KEEPS = "!nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, {})".format
NEAREST = "!nir_is_rounding_mode_rtz(info->float_controls_execution_mode, {})".format
COMPARES_A_SUM = "('flt', ('fadd', {}, b), 0.0), ('flt', a, ('fneg', b))"
FLOORS = "('fadd@16(nnan)', a, ('fneg', ('ffract', a))), ('ffloor', a)"


@pytest.mark.parametrize(
    ("sides", "own", "wanted"),
    [
        (COMPARES_A_SUM.format("'a@32'"), "true", KEEPS(32)),
        (COMPARES_A_SUM.format("a"), "true", f"{KEEPS(16)} && {KEEPS(32)} && {KEEPS(64)}"),
        (COMPARES_A_SUM.format("'a@64'"), "options->x || options->y", f"(options->x || options->y) && {KEEPS(64)}"),
        (FLOORS, "!options->lower_ffloor", f"!options->lower_ffloor && {NEAREST(16)}"),
    ],
)
def test_a_rule_that_fails_in_some_modes_is_kept_out_of_just_those(sides, own, wanted):
    dialect = Dialect.parse("26.1")
    assert parse_text(guard(f"({sides}, {own!r})", dialect), dialect).condition == wanted


def test_an_opcode_has_room_for_one_condition():
    dialect, sides = Dialect.parse("25.1"), "('fadd(is_used_once)', 'a@32(is_not_const)', ('fneg', 0)), a"
    assert guard(f"({sides})", dialect) == rule_text(parse_text(f"({sides}, {KEEPS(32)!r})", dialect))


def test_no_mode_is_offered_where_the_hardware_may_flush_unasked():
    text = "(('ine', ('iand', 'a@32(is_not_const)', 0x7fffffff), 0), ('fneu', a, 0.0))"
    rule = parse_text(text, Dialect.parse("25.1"))
    assert judge(rule, Context(10)).impact == "mode"
    assert guard(text, rule.dialect) is None


@pytest.mark.parametrize(
    ("version", "text"),
    [
        ("25.1", "(('ushr', 'a@32', 0), 0)"),
        ("25.1", "(('ushr', a, b), ('ushr', a, ('iand', b, 31)), 'options->lower_ushr')"),  # not even a size
        # Each of these has a guard that is proved, and leaves the rule nothing to do.
        ("26.1", "(('bcsel', ('feq', a, 0.0), 1.0, ('fneg', a)), ('fneg', a))"),
        ("26.1", "(('bcsel', b, a, ('b2f32', ('feq', a, a))), ('bcsel', b, a, 1.0))"),
        ("26.1", "(('fsqrt', ('fsqrt', 'a@32')), ('fsqrt', a))"),
        ("26.1", "(('iand', ('iand', a, 0xff00), 1 << 9), ('iand', a, -0x80))"),
        ("26.1", "(('iand', a, 1), a)"),
        ("26.1", "(('u2u8', ('ushr', a, 8)), ('u2u8', a))"),
        ("25.1", "(('iabs', 'a@32'), a, 'options->lower_iabs')"),  # a lowering must always fire
        ("25.1", SELECTED.format("a", "a")),  # its first occurrence is not read as a float
        ("25.1", BELOW_ZERO.format("'a(is_not_const)'")),  # a variable has room for one condition
        ("25.1", "(('iadd', 'a@32', '#b(is_odd)'), a)"),  # only a guard that nothing meets would do
        ("25.1", "(('iand', ('umin', '#b@32(is_odd)', 199), a), ('iand', b, a))"),  # no `when` yet
    ],
)
def test_no_guard(version, text):
    assert guard(text, Dialect.parse(version)) is None


@pytest.mark.parametrize(
    ("template", "guarded", "trivial"),
    [
        ("(('bcsel', ('feq', {}, 0.0), b, c), c)", "a(is_not_zero)", True),
        ("(('bcsel', ('feq', {}, 0.0), b, c), c)", "a(is_not_negative)", False),
        ("(('feq', {}, 0.0), False)", "a(is_not_zero)", False),  # the rule says itself that this is constant
        ("(('b2f32', ('fge', {}, 0.0)), ('f2f32', a))", "a(is_not_negative)", True),  # only a NaN would be false
        ("(('fsqrt', {}), a)", "a(is_not_positive)", True),
        ("(('fsqrt', {}), a)", "a(is_not_negative)", False),
        ("(('fneg', ('flog2', {})), a)", "a(is_not_positive)", True),
        ("(('fadd', ('ffract', {}), b), b)", "a(is_integral)", True),
        ("(('fadd', ('fsat', {}), b), b)", "a(is_not_positive)", True),
        ("(('fmin', {}, 'b(is_not_positive)'), ('fadd', a, b))", "a(is_gt_zero)", True),
        ("(('fmin', {}, 'b(is_not_positive)'), b)", "a(is_gt_zero)", False),
        ("(('iand', {}, 0x1ff), a)", "a@8", True),
        ("(('iand', {}, 0x1ff), a)", "a@16", False),
        ("(('ineg', ('ishl', {}, 16)), a)", "a@16", True),
        ("(('ior', ('inot', {}), b), ('ixor', a, b))", "a@1", False),
    ],
)
def test_what_is_trivial(template, guarded, trivial):
    old, new = (parse_text(template.format(repr(x)), Dialect.parse("26.1")) for x in ("a", guarded))
    assert is_trivial(new, old, Context(10)) == trivial


def test_a_condition_that_the_tree_lacks_is_not_used():
    dialect = replace(Dialect.parse("25.1"), stale_conditions=frozenset(["is_a_number"]))
    assert "'a(is_finite)'" in guard(BELOW_ZERO.format("a"), dialect)


def test_every_suggested_condition_exists_in_mesa(mesa_25_0, mesa_26_1, mesa26_prefix):
    def words(version):
        dialect = Dialect.parse(version)
        names = [*candidates.for_float_root(dialect), *candidates.for_opcode(dialect, "iadd")]
        return {*names, *[x for kind in ("float", "int") for x in candidates.for_variable(dialect, kind, True)]}

    from nirverify.audit.tree import dialect_of_tree

    for version, root in ("25.0", mesa_25_0), ("26.1", mesa_26_1):
        assert len(words(version)) > 30
        assert words(version) & dialect_of_tree(root, None).stale_conditions == set()
    symbols = set(re.findall(rb"\0(\w+)", (mesa26_prefix / "lib/libvulkan_lvp.so").read_bytes()[-4_000_000:]))
    assert {name for name in words("26.2") if name.encode() not in symbols} == set()


def test_check_suggests_only_for_what_fails_and_remembers_it(project, monkeypatch):
    project.write(
        "(('ushr', a, 16), ('extract_u16', a, 1))", "(('ushr', a, 8), ('extract_u8', a, 1), 'true', TestStatus.XFAIL)"
    )
    expected = ["(('ushr', 'a@32', 16), ('extract_u16', 'a', 1))", None]
    assert [x["repaired"] for x in project.check("rules.py").rules] == expected
    monkeypatch.delattr(guards, "weakest_guard")
    assert [x["repaired"] for x in project.check("rules.py").rules] == expected


def test_prove_suggests_a_guard_beside_the_mark(project):
    (entry,) = json.loads(project.run("prove", "--format=json", BELOW_ZERO.format("a")).stdout)["rules"]
    assert entry["suggestion"] == "nnan"
    assert "'a(is_a_number)'" in entry["repaired"]


def test_a_proved_rule_loads_nothing_of_the_gate():
    command = [sys.executable, "-v", "-m", "nirverify", "prove", "(('iadd', a, 0), a)"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "nirverify.checker.judge" in imports
    assert "nirverify.gate" not in imports


def test_a_guard_that_leaves_only_shifts_by_nothing_is_not_offered(project):
    project.write("(('ushr', ('ushr', 'a@8', '#b'), '#c'), ('ushr', a, ('iadd', b, c)))")
    (rule,) = project.check("rules.py", "--dialect=25.1").report["rules"]
    assert (rule["verdict"], rule["suggestion"]) == ("wrong", None)


@pytest.mark.parametrize(("kind", "verdict"), [("u", "proved"), ("i", "wrong")])
def test_an_index_out_of_range_is_poison_and_so_no_finding(project, kind, verdict):
    project.write(f"(('extract_u8', ('extract_u8', a, b), 0), ('extract_{kind}8', a, b))")
    (rule,) = project.check("rules.py").report["rules"]
    assert rule["verdict"] == verdict
    assert rule["suggestion"] is None  # at 8 bits, where it holds, an extract does nothing


def test_a_finding_that_needs_an_undefined_search_says_so_and_gets_no_size(project):
    project.write("(('iand', ('i2imp', a), 1), ('bcsel', ('ilt', a, 0x10000), ('iand', ('u2u16', a), 1), 2))")
    (rule,) = project.check("rules.py").report["rules"]
    assert rule["verdict"] == "wrong" and any("is defined" in note for note in rule["notes"])
    assert "@" not in (rule["suggestion"] or "")


def test_a_repair_keeps_all_that_the_text_does_not_say():
    rule = parse_text("(('ushr', a, 16), ('extract_u16', a, 1))", Dialect.parse("26.1"))
    rule = replace(rule, in_driver=True, pass_name="late", place=Place("gpu.py", 7))
    result = Result(rule, Judgement(Verdict.WRONG), suggestion="(('ushr', 'a@32', 16), ('extract_u16', a, 1))")
    for new in reread(rule), repaired(result):
        assert (new.in_driver, new.pass_name, new.place, new.source) == (True, "late", rule.place, rule.source)
    assert len(repaired(result).assignments) == 1


def test_of_two_guards_that_cost_the_same_the_order_of_discovery_decides_nothing(monkeypatch):
    text, dialect = "(('fge', ('fabs', ('fmax', a, b)), 0.0), True)", Dialect.parse("26.1")
    covers, found = by_variables._covers, set()
    for backward in False, True:

        def in_order(needs, chosen=(), backward=backward):
            return sorted(covers(needs, chosen), key=lambda cover: [x.position for x in cover], reverse=backward)

        monkeypatch.setattr(by_variables, "_covers", in_order)
        found.add(guard(text, dialect))
    assert found == {"(('fge', ('fabs', ('fmax', 'a(is_a_number)', 'b')), 0.0), True)"}
