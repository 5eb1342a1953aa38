import json
import math
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nirverify.errors import InputError, Place
from nirverify.rules.identity import canonical_text, rule_id
from nirverify.rules.parse import parse_rule, parse_text
from nirverify.rules.shapes import shape_of
from nirverify.rules.text import rule_text, source_text, with_marks
from nirverify.semantics.dialect import Dialect


def parse(text, version="26.2"):
    return parse_text(text, Dialect.parse(version))


@pytest.mark.parametrize(
    "text",
    [
        "(('ushr', 'x@32', 0), 0)",
        "(('~fadd@32(is_used_once,nsz,nnan)', '#a(is_finite)', -0.0), ('!fneg(preserve_sz)', 'a'), 'options->x')",
        "(('iand', 'a@bool32', 'b@int'), ('iand', 'b', 'a'))",
        "(('~fmul', ignore_exact('fneg', 'a'), float('inf')), -float('nan'))",
        "(('fdot2', 'a', 'b'), ('fmul(vec2).y', 'a.yx', 'b'), 'true', TestStatus.XFAIL)",
        "(('u2u16', ('unpack_32_4x8(xz_components_unused).w', 'a')), ('u2u16', ('unpack_32_2x16.y', 'a')))",
        "(('ishl', 'a', '#b(uint,is_odd)'), 'a', when('b > a->bit_size'))",
        "(('fadd(contract,many-comm-expr)', 'a', 1), 'a')",
        "(('ieq', 'a', True), 'a')",
    ],
)
def test_text_round_trips(text):
    assert rule_text(parse(text)) == text
    assert rule_text(pickle.loads(pickle.dumps(parse(text)))) == text


def test_fields():
    rule = parse(
        "(('~ishl@32(nsz,is_used_once)', 'a@bool32', '#b(is_odd,int)'), 'a.d', when('b'), 'c', TestStatus.PASS)"
    )
    a, b = rule.search.sources
    assert (rule.search.bits, rule.search.marks, rule.search.conditions) == (32, {"~", "nsz"}, ("is_used_once",))
    assert (a.producer_type, a.bits, a.constant) == ("bool", 32, False)
    assert (b.constant, b.constant_type, b.condition) == (True, "int", "is_odd")
    assert (rule.replace.swizzle, rule.when, rule.condition, rule.test_status) == ((3,), "b", "c", None)


def test_prefixes_of_17_0():
    old = parse("(('~%!fmul', a, b), a)", "17.0").search
    assert (old.marks, old.conditions) == ({"~"}, ("is_used_more_than_once", "is_not_used_by_if"))
    new = parse("(('%!fmul', a, b), a)", "25.1").search
    assert (new.marks, new.conditions) == ({"!"}, ("is_used_more_than_once",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(('idd', a, 0), a)", "unknown opcode 'idd'; did you mean 'iadd'"),
        ("(('iadd', a), a)", "iadd takes 2 operands"),
        ("(('iadd', a, 0), b)", "variable 'b' of the replacement is not in the search, which binds a"),
        ("(('iadd', 'a@32', 'b@64'), a)", "'a@32' has 32 bits, but 'b@64' has 64 bits"),
        ("(('iadd', a, '1'), a)", "without quotes"),
        ("(('iadd', a, 'True'), a)", "without quotes"),
        ("(('iadd', a, None), a)", "None is not a tuple"),
        ("(('iadd', a, ['ineg', a]), a)", "is not a tuple"),
        ("(('iadd', a, 1 << 64), a)", "does not fit"),
        ("(('iadd(is_used_once)@32', a, 0), a)", "is not of the form"),
        ("(('iadd', 'a(is_odd', 0), a)", "is not of the form"),
        ("(('iadd', 'a(is_odd,is_bitcount2)', 0), a)", "more than one condition"),
        ("(('iadd', 'a(uint)', 0), a)", "only a constant"),
        ("(('iadd', 'a.x', 0), a)", "ignores the swizzle"),
        ("(('iadd', '#a', 0), '#a')", "in the replacement cannot have"),
        ("(('iadd(vec2)', a, 0), a)", "belongs in a replacement"),
        ("(('~!fadd', a, b), a)", "both inexact"),
        ("(('i2f@32', a), a)", "write 'i2f32'"),
        ("(('iadd', a, b), ('ineg', a), ('ineg', b))", "is a parenthesis misplaced"),
        ("(('iadd', a, b), a, 'x', 'y')", "one condition string"),
        ("('iadd', a, 0)", "is not a rule"),
        ("((), a)", "does not start with an opcode"),
        ("(('iadd', a, 0), a", "do not balance"),
        ("(('iadd', a, 0), a), (('imul', a, 1), a)", "more than one rule"),
        ("# nothing", "no rule given"),
        ("(('ishl', a, s - 1), a)", "s has no value"),
        ("(('iadd', a, 9 ** 9 ** 9), a)", "too large"),
        ("(('iadd', a, 1 // 0), a)", "cannot evaluate"),
        ("(('iadd', 'a' * 99, 0), a)", "not all numbers"),
        ("(('iadd', a, print(1)), a)", "needs the rest of its file"),
        pytest.param("(" + "('ineg', " * 150 + "a" + ")" * 150 + ", a)", "100 levels", id="deep"),
        pytest.param("-" * 100_000 + "1", "syntax error|nested", id="deeper"),
        pytest.param(" " * 2_000_000, "over the limit", id="long"),
    ],
)
def test_faults_name_their_cause(text, message):
    with pytest.raises(InputError, match=message) as caught:
        parse(text)
    assert caught.value.place == Place("<rule>")


def test_eras():
    assert parse("(('fne', 'a@bool32(no_such_condition)', a), False)").search.opcode == "fne"
    with pytest.raises(InputError, match=r"--dialect 26\.2"):
        parse("(('u2u', a), a)", "17.0")
    with pytest.raises(InputError, match=r"Mesa 25\.1 ignores the swizzle"):
        parse("(('unpack_64_2x32_split_y', a), ('unpack_64_2x32.y', a))", "25.1")


def test_shared_tuples_cannot_blow_up():
    doubled = "a"
    for _ in range(60):
        doubled = ("iadd", doubled, doubled)
    with pytest.raises(InputError, match="nodes"):
        parse_rule((doubled, "a"), Dialect.of())


@pytest.mark.parametrize(
    "text",
    [
        "('iand', 'a@32', -1), a, 'x && y'",
        "\ufeff   (('iand',\t'a@32', ~0), a, 'x && y'),  # naïve\r\n",
        "+   (('iand', 'a@32',\n+     ~0), a,\n+    'x && ' +\n+    'y'),",
        "    (('iand', 'a@32',\n-     0), a,\n+     -1), a,\n     'x && y'),",
        "-   (('iand', 'a@32', -1), a, 'x && y'),",
        "> > +   (('iand', 'a at 32', -1),\n> > +    a, 'x && y'),\n",
        "(('iand', 'a@32',\n   -1), a, 'x && '\n   + 'y')",
    ],
)
def test_pasted_forms(text):
    assert rule_text(parse(text)) == "(('iand', 'a@32', -1), 'a', 'x && y')"


@pytest.mark.parametrize(
    ("text", "value"),
    [("(1 << 4) - 1", 15), ("0.5 / pi", 0.5 / math.pi), ("math.e", math.e), ("intBitsToFloat(0x3f800000)", 1.0)],
)
def test_pasted_numbers(text, value):
    constant = parse(f"(('fneg', e), {text})").replace.value
    assert (constant, type(constant)) == (value, type(value))


def test_marks_go_where_the_paths_say():
    rule = parse("(('!fadd', ('fmul(is_used_once)', a, b), ('fneg', c)), c)")
    assert source_text(with_marks(rule, ("nsz", "~"), [(), (0,)]).search) == (
        "('~fadd(nsz)', ('~fmul(is_used_once,nsz)', 'a', 'b'), ('fneg', 'c'))"
    )
    assert rule.search.marks == {"!"}


def test_identity_ignores_spelling():
    one = parse("(('ishl(nsz,nnan)', a, '#b(uint)'), a, 'x&&!o->a', when('b < a->bit_size && b_def && o->a'))")
    two = parse(
        "(('ishl(nnan,nsz)', b, '#n(uint)'), b, when('n<b -> bit_size&&n_def&&o->a'), 'x /**/ && \\n !o->a', "
        "TestStatus.XFAIL)"
    )
    assert canonical_text(one) == canonical_text(two)
    assert rule_id(one) == rule_id(two)


def test_identity_tells_meanings_apart():
    literals = ["0", "0.0", "-0.0", "nan", "-nan", "intBitsToFloat(0x7fc00001)", "a", "b", "'#b'", "'b@16'", "'b(x)'"]
    rules = [f"(('fadd', a, {literal}), a)" for literal in literals]
    rules += [f"(('fadd', a, b), {rest})" for rest in ("b", "a, 'x&&y'", "a, 'x& &y'", "a, when('a')", "a, when('b')")]
    rules += ["(ignore_exact('fadd', a, b), a)", "(('~fadd', a, b), a)", "(('fsub', a, b), a)"]
    assert len({rule_id(parse(rule)) for rule in rules}) == len(rules)


def test_historic_cases_parse(shared):
    cases = json.loads((shared / "cases/historic.json").read_text())
    for case in cases["cases"] if isinstance(cases, dict) else cases:
        for text in filter(None, (case["broken"], case["fixed"])):
            assert parse(text, "25.1").assignments, text


def rule_or_clear_error(read):
    try:
        rule = read()
    except InputError as error:
        assert error.cause.isprintable() and error.place
    else:
        assert canonical_text(parse(rule_text(rule))) == canonical_text(rule)
        assert shape_of(rule).root


def spliced(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=7).map("".join)


SUFFIXES = spliced("@", "32", "1", "bool", "(", ")", "(nsz)", "(vec2)", "(uint)", ",", ".x", ".q", "\n", "é", "٣")
HEADS = st.tuples(spliced("~", "!", "%"), st.sampled_from(["fneg", "iadd", "b2f", "fdot2"]), SUFFIXES).map("".join)
LEAVES = st.one_of(
    st.sampled_from(["a", "b", "#a", None, b"a", ()]),
    SUFFIXES.map("a".__add__),
    st.integers(),
    st.floats(allow_nan=False),
)
TREES = st.recursive(
    LEAVES,
    lambda inner: st.tuples(st.just("iadd") | HEADS, inner, inner) | st.tuples(st.just("fneg") | HEADS, inner),
    max_leaves=4,
)


@settings(max_examples=300)
@given(TREES, TREES, st.lists(st.text(max_size=5), max_size=1))
def test_fuzzed_tuples(search, replace, extras):
    rule_or_clear_error(lambda: parse_rule((search, replace, *extras), Dialect.of()))


@settings(max_examples=400)
@given(
    st.integers(0, 60),
    st.integers(0, 2),
    spliced(*"()[]',+-~*>#.\\\n\0a1", "<<", "**", "1e999", "float(", "when(", "1j", "\ud800") | st.text(max_size=4),
)
def test_fuzzed_text(position, dropped, insert):
    text = "(('~fadd@32(nsz)', '#a(is_odd)', 1 << 2), ('fneg', a), 'x')"
    rule_or_clear_error(lambda: parse(text[:position] + insert + text[position + dropped :]))
