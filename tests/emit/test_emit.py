"""What `nirverify emit` refuses. test_emit_live.py runs what it writes."""

import itertools
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from nirverify.cli import main
from nirverify.emit.tables import Interface, comment, emit
from nirverify.errors import InputError
from nirverify.rules.extras import IgnoreExact, When
from tests.support.nir import rules_of

RIGHT, WRONG = "(('iadd', 'a', 0), 'a')", "(('iadd', 'a', 1), 'a')"
TWO_PASSES = f"import nir_algebraic as n\nn.AlgebraicPass('early', [{RIGHT}])\nn.AlgebraicPass('late', [{WRONG}])\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(text, *arguments, command="emit"):
    Path("rules.py").write_bytes(text.encode())
    return CliRunner().invoke(main, [command, "rules.py", "--jobs=1", *arguments], catch_exceptions=False)


def test_a_failing_rule_is_reported_and_the_old_output_kept():
    Path("out.c").write_text("old")
    for arguments in (), ("-o", "out.c"):
        result = run(f"rules = [{RIGHT},\n{WRONG}]", *arguments)
        assert (result.exit_code, result.stdout, Path("out.c").read_text()) == (1, "", "old")
        assert "rules.py:2" in result.stderr and "wrong" in result.stderr


@pytest.mark.parametrize(
    ("rule", "fact", "status"),
    [
        ("(('u2f32', ('u2u32', 'a')), ('u2f32', 'a'))", "no-integers = [64]", 0),
        ("(('isub', 'a', 'b'), ('iadd', 'a', ('ineg', 'b')))", """backend = ["(('ineg', a), ('inot', a))"]""", 1),
    ],
)
def test_the_facts_of_the_settings_decide_as_for_check(rule, fact, status):
    Path("nirverify.toml").write_text(f'[[facts]]\nname = "it is so"\nbecause = "driver.c:1"\n{fact}\n')
    assert run(f"rules = [{rule}]", command="check").exit_code == status
    assert run(f"rules = [{rule}]").exit_code == status
    assert run(f"rules = [{rule}]", "--no-config").exit_code == 1 - status


def test_the_settings_are_not_overwritten():
    Path("nirverify.toml").write_text("jobs = 1\n")
    assert run(f"rules = [{RIGHT}]", "-o", "nirverify.toml").exit_code == 2
    assert Path("nirverify.toml").read_text() == "jobs = 1\n"


def test_the_baseline_of_check_accepts_that_rule_and_no_other():
    run(f"rules = [{WRONG}]", "--baseline=accepted", "--update-baseline", "--reason=on purpose", command="check")
    result = run(f"rules = [{RIGHT}, {WRONG}]", "--baseline=accepted")
    assert result.exit_code == 0
    assert result.stdout.count("NOT PROVED") == 1 and "wrong; accepted: on purpose" in result.stdout
    assert "1 accepted rule without a proof" in result.stderr
    assert run("rules = [(('iadd', 'a', 2), 'a')]", "--baseline=accepted").exit_code == 1


def test_only_the_chosen_pass_is_judged_and_written():
    result = run(TWO_PASSES, "--pass=early", "--include=driver/nir.h", "--param=const struct chip *chip")
    assert result.exit_code == 0
    assert "early(nir_shader *shader, const struct chip *chip)" in result.stdout and "late" not in result.stdout
    assert result.stdout.index('"driver/nir.h"') < result.stdout.index('"nir.h"')


def test_the_output_is_the_same_however_the_file_was_saved():
    text = f"rules = [\n\t{RIGHT},  # é\n]\n"
    clean = run(text).stdout
    assert run("\ufeff" + text.replace("\n", "\r\n"), "-o", "out.c").exit_code == 0
    assert Path("out.c").read_text() == clean and "rules.py:2: (('iadd', 'a', 0), 'a')" in clean


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        (TWO_PASSES, ["--name=one"], "--name needs one pass"),
        (TWO_PASSES, ["--name=a b"], "not a C identifier"),
        (TWO_PASSES, ['--include=a"\n#error'], "not a header's path"),
        (TWO_PASSES, ["--param=int a) {"], "not a C parameter"),
        (TWO_PASSES, ["--dialect=25.1"], "rules.py:2: this rule is read as one of Mesa 25.1"),
        (TWO_PASSES, ["--dialect=26.3"], "the tables are for 26.1 and 26.2"),
        (TWO_PASSES, ["-o", "./rules.py"], "would overwrite"),
        (TWO_PASSES, ["--baseline=missing"], "missing"),
        (TWO_PASSES.replace("late", "la;te"), [], "'la;te' is not a C identifier"),
        (f"rules = [{RIGHT}]", ["-o", "no/folder.c"], "cannot write"),
    ],
)
def test_a_faulty_call(text, arguments, cause):
    result = run(text, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def chain(opcode, leaves):
    return leaves[0] if len(leaves) == 1 else (opcode, leaves[0], chain(opcode, leaves[1:]))


@pytest.mark.parametrize(
    ("raw", "feature"),
    [
        ((("ishl", "a", "#b"), "a", When("b == 0")), "when"),
        ((("ineg", "a@int"), "a"), "a@int"),
        ((IgnoreExact("fneg", "a"), "a"), "ignore_exact"),
        ((("fneg(is_used_once,is_not_used_by_if)", "a"), "a"), "more than one condition"),
        ((("fdot2", "a", "a"), ("fmul(vec2).x", "a", "a")), "vec2"),
        ((("fnot", "a@32"), "a"), "fnot, an opcode of another era"),
        ((chain("isub", [f"v{index}" for index in range(25)]), 0), "more than 24 variables"),
    ],
)
def test_what_the_layout_cannot_express(raw, feature):
    with pytest.raises(InputError, match=f"rules.py:1: .* cannot express .*{feature}"):
        emit(rules_of(raw), Interface(), {})


def test_a_pass_with_more_values_than_an_index_reaches(monkeypatch):
    monkeypatch.setattr("nirverify.emit.values.MAX_INDEX", 99)
    rules = rules_of(*[(("ineg", "a"), number) for number in range(99)])
    assert "[99].constant" in emit(rules[:-1], Interface(), {})
    with pytest.raises(InputError, match=r"rules\.py:99: .* 16-bit indices"):
        emit(rules, Interface(), {})


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_TABLE_ENTRIES", 24, "transitions for isub"), ("MAX_INDEX", 9, "states"), ("MAX_INDEX", 30, "transforms")],
)
def test_an_automaton_that_is_too_large(monkeypatch, limit, value, cause):
    unary = [(opcode, "a") for opcode in ("ineg", "inot", "iabs", "isign")]
    rules = rules_of(*[(("isub", *sources), "a") for sources in itertools.product(unary, unary)])
    monkeypatch.setattr(f"nirverify.emit.tables.{limit}", value)
    with pytest.raises(InputError, match=f"the automaton of pass needs more than [0-9]+ {cause}"):
        emit(rules, Interface(), {})


@given(st.text("*/?\\\n\r\0 aé\u202e"))
def test_any_text_stays_inside_a_comment(text):
    safe = comment(text)
    assert safe.isascii() and safe.isprintable()
    assert not any(pair in safe for pair in ("*/", "/*", "??"))
