"""Duplicates, shadowed rules and loops."""

import itertools
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nirverify.analysis.policy import AS_MESA
from nirverify.checker.fatal import FatalRemark
from nirverify.engine.matcher import RuleSet
from nirverify.engine.pattern import Match
from nirverify.errors import Place
from nirverify.ir import Function, Kind, Shader
from nirverify.ir import instruction as ir
from nirverify.ir.controls import float_mode
from nirverify.lint import index, warnings
from nirverify.lint.drivers import driver_for, guard_of
from nirverify.loading import load
from nirverify.rules.extras import IgnoreExact, When
from nirverify.rules.identity import rule_id
from nirverify.rules.shapes import shape_of
from tests.support.instances import Instance
from tests.support.nir import rules_of

a, b, c = "abc"
FLUSHES = "nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, 32)"


def found(*tuples, release="26.2"):
    return [(remark.line, remark.kind, remark.message) for remark in warnings(rules_of(*tuples, release=release))]


def rule(search, *extras, result=a):
    return search, result, *extras


def test_a_remark_has_its_rules_id_and_names_the_other():
    rules = rules_of((("iadd", a, 0), a), (("imul", a, 1), a), (("iadd", 0, b), b))
    (remark,) = warnings(rules)
    assert (remark.kind, remark.file, remark.line, remark.rule_id) == ("duplicate", "rules.py", 3, rule_id(rules[2]))
    assert remark.message == "repeats the rule at rules.py:1"


def test_each_pass_and_each_file_stands_alone():
    first, second = rules_of(*[(("iadd", a, 0), a)] * 2)
    assert warnings([first, replace(second, pass_name="late")]) == []
    assert warnings([first, replace(second, place=Place("other.py", 1))]) == []


@pytest.mark.parametrize(
    "duplicated",
    [
        rule(("fadd(is_only_used_by_fadd)", ("fneg(is_used_more_than_once)", a), "b(is_fmul)")),
        rule(("iadd(only_lower_8_bits_used)", a, "#b(is_neg_power_of_two)")),
        rule(("iand(is_used_by_if)", "a@1", "b(is_undef)")),
        rule(("iadd(no_signed_wrap)", a, "#b"), When("b == 64")),
        rule(("fdot3", a, "b(is_a_number_not_negative)"), result=0.0),
        rule(("fabs", a), f"{FLUSHES} && arch >= 9 && (options->lower_int64_options & nir_lower_iadd64)"),
    ],
    ids=str,
)
def test_a_duplicate_is_confirmed_whatever_it_takes_to_match(duplicated):
    assert [kind for _, kind, _ in found(duplicated, duplicated)] == ["duplicate"]


# The first of each pair matches wherever the second does, and not the other way round.
WIDER = [
    (rule(("iadd", a, b)), rule(("iadd", ("ineg", a), 1))),
    (rule(("iadd", a, b)), rule(("iadd", a, a))),
    (rule(("iadd", a, b)), rule(("iadd@32", a, b))),
    (rule(("iadd", a, "#b")), rule(("iadd", 7, a))),
    (rule(("iadd", a, "#b(is_pos_power_of_two)")), rule(("iadd", a, 8))),
    (rule(("isub", a, "b(is_not_const)")), rule(("isub", a, ("ineg", b)))),
    (rule(("iand", a, -1)), rule(("iand@16", a, 0xFFFF))),
    (rule(("fadd", a, b)), rule(("~fadd", a, b))),
    (rule(("fadd(contract)", a, b)), rule(("~fadd", a, b))),
    (rule(("fadd(nsz)", a, b)), rule(("fadd(nsz,nnan)", a, b))),
    (rule(("fneg", ("fabs", a))), rule(("fneg", ("fabs(is_used_once)", a)))),
    (rule(("fneg", a)), rule(("fneg", "a(is_not_negative)"))),
    (rule(("i2f", a), result=0.0), rule(("i2f32", a), result=0.0)),
    (rule(("ishl", a, "#b")), rule(("ishl", a, "#b"), When("b < 5"))),
    (rule(("ineg", a)), rule(("ineg", a), "options->x")),
    (rule(("ineg", a), "options->x || options->y"), rule(("ineg", a), "options->y")),
    (rule(("ineg", a), "arch > 6"), rule(("ineg", a), "arch == 9")),
    (rule(("imul", a, a)), rule(("imul", "a(is_not_const)", a))),
]


@pytest.mark.parametrize(("wide", "narrow"), WIDER, ids=str)
def test_only_the_wider_rule_shadows(wide, narrow):
    ((line, kind, message),) = found(wide, narrow)
    assert (line, kind) == (2, "shadowed") and "the rule at rules.py:1 always matches first" in message
    assert found(narrow, wide) == []


@pytest.mark.parametrize(
    ("release", "first", "second"),
    [
        ("26.2", ("isub", a, a), ("isub", ("ineg", a), ("ineg", a))),  # two instructions may look alike
        ("26.2", ("isub", a, "#b"), ("isub", a, ("ineg", "#b"))),
        ("26.2", ("isub", a, 1), ("isub", 1, a)),
        ("26.2", ("iadd", a, "#b(is_pos_power_of_two)"), ("iadd", a, 256)),  # it is 0 at 8 bits
        ("26.2", ("fadd", a, 0.0), ("fadd", a, -0.0)),
        ("25.1", ("fadd", a, 0), ("fadd", a, 0.0)),  # which matches -0.0 too
        ("26.2", ("~fadd", ("fneg", a), b), ("fadd", ("~fneg", a), b)),
        ("25.1", ("~fneg", ("fabs", a)), ("fneg", ("~fabs", a))),  # only `~` on the root minds the float mode
        ("25.1", ("~fneg", ("fabs", a)), ("~fneg", IgnoreExact("fabs", a))),
        ("25.1", ("~fadd", ("fneg", a), b), ("~fadd", b, ("fneg", ("fabs", a)))),  # b may be an exact fneg
        ("25.1", ("isub", "a(is_not_const)", b), ("isub", a, "a(is_not_const)")),
        # Mesa does not swap sources that look alike.
        ("26.2", ("iadd", ("ineg(is_used_once)", a), ("ineg", a)), ("iadd", ("ineg", a), ("ineg(is_used_once)", a))),
    ],
    ids=str,
)
def test_near_misses(release, first, second):
    assert found(rule(first), rule(second), release=release) == []


def test_earlier_rules_may_share_the_work():
    by_options = [rule(("ineg", a), condition) for condition in ("options->x", "options->y", "!options->x")]
    ((line, _, message),) = found(*by_options, (("ineg", a), 0))
    assert line == 4 and "rules.py:1, rules.py:3 between them always match first, with another" in message
    by_sizes = [rule((f"fneg@{bits}", a)) for bits in (16, 32, 64)]
    assert "with the same replacement" in found(*by_sizes, rule(("fneg", a)))[0][2]
    assert found(*by_sizes[1:], rule(("fneg", a))) == []


def test_a_rule_that_never_matches_is_left_to_its_verdict():
    assert found(rule(("ineg", a)), rule(("ineg", "#a(is_not_const)")), rule(("ineg", a), "false")) == []


SPLIT, FUSE = (("ffma", a, b, c), ("fadd", ("fmul", a, b), c)), (("~fadd", ("fmul", a, b), c), ("ffma", a, b, c))


def test_a_loop_is_shown_with_its_options_and_an_expression():
    assert found((*SPLIT, "options->split && arch > 7"), (*FUSE, "!options->keep")) == [
        (
            2,
            "loop",
            "loops with the rule at rules.py:1: with arch = 8, options->split and no other option, "
            "repeating the pass rewrites ('ffma@32', 'a', 'b', 'c') for ever",
        )
    ]


@pytest.mark.parametrize(
    "rules",
    [
        [(("iadd", a, b), ("iadd", b, a))],
        [(("fsin", a), ("fmul", ("fsin", a), 0.5))],
        [
            (("ineg", a), ("iadd", ("inot", a), 1)),
            (("inot", a), ("ixor", a, -1)),
            (("iadd", ("ixor", a, -1), 1), ("ineg", a)),
        ],
        [(("ineg", a), ("isub", 0, a)), (("isub@16", 0, a), ("ineg", a))],
        [(("imul", a, b), ("amul", a, b)), (("amul", a, "#b(is_pos_power_of_two)"), ("imul", a, b))],
        [(*SPLIT, FLUSHES), FUSE],
        [SPLIT, (("~fadd", ("fmul(is_used_more_than_once)", a, b), c), FUSE[1])],  # CSE joins the products
    ],
    ids=str,
)
def test_loops(rules):
    remarks = warnings(rules_of(*rules))
    assert [(x.line, x.kind, x.fatal) for x in remarks] == [(line + 1, "loop", True) for line in range(len(rules))]


@pytest.mark.parametrize(
    ("condition", "is_fatal"),
    [("!options->x", True), ("arch < 9", True), ("info->stage == 4 || options->x", True), ("options->x", False)],
)
def test_a_loop_is_fatal_unless_it_needs_an_option(condition, is_fatal):
    assert {isinstance(x, FatalRemark) for x in warnings(rules_of((*SPLIT, condition), FUSE))} == {is_fatal}


@pytest.mark.parametrize("release", ["25.1", "26.2"])
@pytest.mark.parametrize(
    ("rules", "shown"),
    [
        (
            [
                (("bcsel", True, a, b), a),
                (("bcsel", False, a, b), b),
                (("bcsel", "#p", a, b), ("bcsel", ("ine", "p", 0), a, b)),
            ],
            "[0x0, 0x1]",
        ),
        ([(("imul", a, 6), a), (("imul", a, "#b"), ("imul", a, ("iabs", b)))], "0x4"),
        ([(("ineg@32", a), a), (("ineg", a), ("ineg", ("ineg", ("ineg", a))))], "ineg@16"),
    ],
    ids=str,
)
def test_a_loop_behind_rules_that_take_the_plainest_case(rules, shown, release):
    ((line, kind, message),) = found(*rules, release=release)
    assert (line, kind, shown in message) == (len(rules), "loop", True)


@pytest.mark.parametrize(
    "rules",
    [
        [(*SPLIT, "options->split"), (*FUSE, "!options->split")],
        [(("ffma", a, b, c), ("!fadd", ("fmul", a, b), c)), FUSE],
        [(("ineg@32", a), ("isub", 0, a)), (("isub@16", 0, a), ("ineg", a))],
        [(("fadd", ("fmul", a, b), c), c), SPLIT, (*FUSE, "options->fuse")],  # an earlier rule breaks it
        [(("iadd", "#a", "b(is_not_const)"), ("isub", b, ("ineg", a))), (("isub", a, ("ineg", b)), ("iadd", a, b))],
    ],
    ids=str,
)
def test_no_loop(rules):
    assert "loop" not in [kind for _, kind, _ in found(*rules, release="25.1")]


def test_a_drivers_workaround_may_wrap_its_own_search(mesa_25_0):
    rules = load([mesa_25_0 / "src/freedreno/ir3/ir3_nir_trig.py"])
    assert warnings(rules) == []
    assert [x.kind for x in warnings([replace(rule, pass_name="nir_opt_algebraic") for rule in rules])] == ["loop"] * 2


def fires_behind(earlier, rule, random, tries):
    """Whether the rule is the first to match on some random instance of it, with any flags on any instruction."""
    rule_set = RuleSet([*earlier, rule])
    matcher = rule_set.matcher(Shader(rule.dialect), None, policy=AS_MESA)
    for _ in range(tries):
        seeds = {name: random.random() for name in (None, *shape_of(rule).variables)}
        root = Instance(rule, function := Function(), seeds).root
        for line in function.lines():
            if line.kind is Kind.ALU and random.random() < 0.1:
                line.flags |= random.choice((ir.EXACT, ir.PRESERVE_SZ, ir.PRESERVE_NAN))
        matcher.label(function)
        first = next((x for x in matcher.candidates(root) if matcher.match(x, root, Match())), None)
        if first and first.rule is rule:
            return True
    return False


LEAVES = st.sampled_from([a, a, b, b, "#b", "a(is_not_const)", "b(is_not_negative)", "a@32", 0, 0.0, -0.0, 1.0])


def searches(sources):
    def opcodes(*names):
        forms = ("{}", "{}", "{}", "~{}", "{}(nsz)", "{}(is_used_once)")
        return st.sampled_from([form.format(name) for form in forms for name in names])

    return st.tuples(opcodes("fneg"), sources) | st.tuples(opcodes("fadd", "fsub"), sources, sources)


@settings(max_examples=40)
@given(st.lists(searches(LEAVES | searches(LEAVES)), min_size=25, max_size=25), st.sampled_from(["25.1", "26.2"]))
def test_no_shader_fires_a_rule_that_is_called_shadowed(all_searches, release):
    rules = rules_of(*[(search, 0.5) for search in sorted(all_searches, key=lambda x: len(str(x)))], release=release)
    for remark in warnings(rules):
        assert not fires_behind(rules[: remark.line - 1], rules[remark.line - 1], Random(0), tries=25)


def test_the_index_is_asked_a_bounded_number_of_times_for_each_rule(monkeypatch):
    hits = itertools.count()
    real = index.Hit
    monkeypatch.setattr(index, "Hit", lambda *fields: (next(hits), real(*fields))[1])
    assert found(*[(("imul@32", a, 1000 + n), ("ishl", ("imul", a, -1000 - n), 1)) for n in range(2000)]) == []
    assert next(hits) == 0
    assert len(found(*[(("imul@32", a, 1000 + n % 1000), a) for n in range(1100)])) == 100
    assert next(hits) < 500


def test_the_bundled_rules_are_clean():
    assert warnings(load([])) == []


def test_the_core_file_of_a_release(mesa_25_0):
    rules = load([mesa_25_0 / "src/compiler/nir/nir_opt_algebraic.py"])
    remarks = warnings(rules)
    loops = [remark.message for remark in remarks if remark.kind == "loop"]
    assert loops and all("options->lower_ffloor, options->lower_ffract" in message for message in loops)
    warned = {(remark.line, remark.rule_id) for remark in remarks if remark.kind != "loop"}
    last = {(rule.place.line, rule_id(rule)): number for number, rule in enumerate(rules)}
    assert len(warned) > 80
    for number in sorted(map(last.get, warned)):
        rule = rules[number]
        stem = rule.search.opcode.rstrip("0123456789")
        earlier = [x for x in rules[:number] if x.pass_name == rule.pass_name and x.search.opcode.startswith(stem)]
        assert not fires_behind(earlier, rule, Random(0), tries=20), rule.place


@pytest.mark.parametrize("negation", ["", "!"])
def test_a_driver_asks_for_the_mode_that_its_guard_needs(negation):
    text = f"options->a && {negation}nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, 32)"
    (rule,) = rules_of((("ineg", "a"), "a", text))
    driver = driver_for(guard_of(rule))
    assert list(driver.enabled([rule])) == [rule]
    assert float_mode(driver.shader(rule.dialect)).flush == (set() if negation else {32})
    assert "unasked" not in str(driver)


def test_copies_under_their_own_options_each_have_their_loop():
    copies = [(*each, f"options->copy_{copy}") for copy in range(12) for each in (SPLIT, FUSE)]
    assert [(line, kind) for line, kind, _ in found(*copies)] == [(line, "loop") for line in range(2, 25, 2)]


def test_a_loop_is_followed_through_the_twin_that_can_be_on():
    rules = (*FUSE, "!options->x"), (*FUSE, "options->x && options->y && options->z"), (*SPLIT, "options->x")
    assert [(line, kind) for line, kind, _ in found(*rules)] == [(3, "loop")]
