import itertools
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nirverify.errors import InputError
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.guards import read_guard, when_premise
from nirverify.semantics.machine import (
    ASKS_FOR_NEAREST,
    ASKS_TO_PRESERVE,
    FLUSHES,
    FLUSHES_UNASKED,
    TOWARD_ZERO,
    FloatMode,
)
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.terms import bv, core, logic
from nirverify.terms.evaluate import evaluate

NEWEST = Dialect.of()


def guard(text):
    return read_guard(text.replace("MODE", "info->float_controls_execution_mode"), NEWEST)


def is_equivalent(a, b):
    return satisfy(a ^ b, Context(5)).status == "unsat"


@pytest.mark.parametrize(
    ("text", "modes"),
    [
        ("true", logic.TRUE),
        ("options->a && !nir_is_denorm_flush_to_zero(MODE, 32)", ~FLUSHES[32] | FLUSHES_UNASKED[32]),
        ("options->a || nir_is_denorm_flush_to_zero(MODE, 32)", logic.TRUE),
        ("nir_is_denorm_preserve(MODE, 16)", ~FLUSHES[16] & ASKS_TO_PRESERVE[16]),
        ("!nir_is_denorm_preserve(MODE, 16)", FLUSHES[16] | ~ASKS_TO_PRESERVE[16]),
        ("nir_is_rounding_mode_rtne(MODE, 64)", ~TOWARD_ZERO[64] & ASKS_FOR_NEAREST[64]),
        ("nir_is_rounding_mode_rtz(MODE, 64) && driver_wants(shader)", TOWARD_ZERO[64]),
        ("nir_is_rounding_mode_rtz(another_mode, 64)", logic.TRUE),
        ("nir_is_denorm_preserve(MODE, 32) && nir_is_denorm_flush_to_zero(MODE, 32)", logic.FALSE),
    ],
)
def test_modes(text, modes):
    assert is_equivalent(guard(text).modes, modes)


@pytest.mark.parametrize(
    ("text", "tests"),
    [
        ("options->lower_fdiv", True),
        ("options->lower_a && !options->has_b /* or */ || \\\n options->lower_c", True),
        ("(options->lower_int64_options & nir_lower_shift64) != 0", True),
        ("options->lower_doubles_options & nir_lower_something_new", True),
        ("!options->lower_fdiv", True),
        ("!options->has_fsub", True),
        ("options->lower_a || options->has_b", True),
        ("options->lower_a || lower_if_needed(shader)", True),
        ("options->lower_a && false", False),
        ("options->lower_a || true", False),
        ("!nir_is_denorm_flush_to_zero(MODE, 32)", False),
        ("info->stage == MESA_SHADER_FRAGMENT", False),
    ],
)
def test_whether_a_guard_tests_an_option(text, tests):
    assert guard(text).tests_an_option == tests


def test_holds():
    assert guard("!options->has_x").holds({}) is True
    assert guard("options->lower_int64_options & nir_lower_shift64").holds({"lower_int64_options": 1 << 11}) is True
    assert guard("gpu_arch >= 11").holds({}) is None
    assert guard("gpu_arch >= 11").holds({"gpu_arch": 9}) is False
    assert guard("options->x && unknown(shader)").holds({}) is False
    assert guard("options->x && unknown(shader)").holds({"x": 1}) is None
    assert guard("nir_is_denorm_flush_to_zero(MODE, 32)").holds({}, FloatMode(flush=frozenset({32}))) is True


def test_simple_conditions_mean_the_same_without_the_parser():
    assert guard("!options->a").formula is guard("(!options->a)").formula
    program = "from nirverify.semantics.guards import *; import sys"
    program += "; read_guard('!options->a', Dialect.of()).modes; sys.exit('pycparser' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def conditions(atoms):
    def grow(parts):
        return st.builds("!({})".format, parts) | st.builds(
            "({} {} {})".format, parts, st.sampled_from(["&&", "||"]), parts
        )

    return st.recursive(atoms, grow, max_leaves=8)


small = st.integers(0, 4)
relations = st.sampled_from(["==", "!=", "<", ">=", ">"])
option_tests = (
    st.sampled_from(["options->a", "options->m", "arch"])
    | st.builds("arch {} {}".format, relations, small)
    | st.builds("(options->m & {}) {} {}".format, small, relations, small)
)


@given(conditions(option_tests))
def test_satisfiable_agrees_with_trying_every_value(text):
    formula = guard(text).formula
    names = core.variables(formula)
    inputs = itertools.product([*range(9), 2**64 - 1], repeat=len(names))
    assert guard(text).satisfiable == any(evaluate(formula, dict(zip(names, row, strict=True))) for row in inputs)


def test_a_condition_too_hard_to_decide_counts_as_satisfiable():
    assert guard("a * a == 49 && a + b == 3").satisfiable


@pytest.mark.parametrize(
    "text",
    [
        "",
        " ",
        "a &&",
        "a; b",
        "1; } void f(void) { return 1",
        "(a",
        "a @ b",
        "#define x",
        "(" * 5000,
        "a" + "||a" * 9000,
    ],
    ids=range(10),
)
def test_malformed_conditions_are_refused(text):
    with pytest.raises(InputError, match="cannot read the C text"):
        guard(text)


WORDS = """options info a b b_def -> . bit_size lower_x ( ) [ ] { } , ; ? : ! ~ - + * / % & | ^ << >> < >= == && || = +=
    ++ sizeof int float bool uint8_t nir_def void struct 0 1 64 077 0x 1.5f 1e999 99999999999999999999999 0b1 'c'
    "s" /* */ // # \\ true MIN2 ffs isnan u_uintN_max nir_is_denorm_preserve nir_def_num_lsb_zero MODE é"""
atoms = st.sampled_from(
    ["a", "b", "b_def->bit_size", "options->x", "0", "64", "1.5", "-1", "~0ull", "'c'", "f()", "MODE"]
)
calls = "ffs MIN2 isnan fabs BITFIELD64_MASK nir_is_denorm_preserve nir_def_num_lsb_zero"
calls += " sizeof (int) (float) (T) - ~ * & ++"
expressions = st.recursive(
    atoms,
    lambda parts: (
        st.builds(
            "({} {} {})".format,
            parts,
            st.sampled_from(["+", "-", "*", "/", "%", "<<", ">>", "&", "<", "==", "&&", "||", ",", "=", "|="]),
            parts,
        )
        | st.builds("{}({})".format, st.sampled_from(calls.split()), st.lists(parts, max_size=2).map(", ".join))
        | st.builds("({} ? {} : {})".format, parts, parts, parts)
        | st.builds("{}[{}]".format, parts, parts)
    ),
)


@settings(max_examples=600)
@given(st.text() | st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join) | expressions)
def test_any_text_gives_a_result_or_a_clear_error(text):
    with suppress(InputError):
        read = guard(text)
        assert read.holds({}) is not True or read.satisfiable
        assert not read.tests_an_option or read.satisfiable
        assert when(text).premise.sort == core.BOOL


A, B = bv.var("a", 16), bv.var("b", 16)
LOW_ZEROS = "nir_def_num_lsb_zero(state->numlsb_ht, nir_get_scalar((nir_def *)a, a_var->src.swizzle[{}])) >= 3"


def when(text, base="uint", b=B):
    return when_premise(text, NEWEST, {"a": (A, False, "uint"), "b": (b, True, base)})


@pytest.mark.parametrize(
    ("base", "text"),
    [
        ("uint", "b == 0xbc00 && b > 0 && util_last_bit64(~b & u_uintN_max(a->bit_size)) == 15"),
        ("int", "b == -0x4400 && ffs(b) == 11 && b_def->bit_size == 16"),
        ("float", "b == -1.0"),
        ("bool", "b == 1"),
    ],
)
def test_a_constant_is_widened_by_its_type(base, text):
    assert when(text, base, bv.const(0xBC00, 16)) == (logic.TRUE, ())
    assert when(text, base, bv.const(0, 16)) == (logic.FALSE, ())


def test_known_low_zeros_are_a_lower_bound():
    premise, unreadable = when(LOW_ZEROS.format("component"))
    assert not unreadable
    assert satisfy(premise & logic.ne(A & 7, 0), Context(30)).status == "unsat"
    assert satisfy(premise & logic.eq(A, 8), Context(30)).status == "sat"
    assert satisfy(~premise & logic.eq(A, 8), Context(30)).status == "sat"


@pytest.mark.parametrize("text", ["is_nice(b)", LOW_ZEROS.format(0), "a->num_components == 1"])
def test_what_cannot_be_read_is_reported_and_never_assumed(text):
    premise, unreadable = when(text)
    assert unreadable
    assert not {A, B} & set(core.variables(premise))
    assert not set(core.variables(premise)) & set(core.variables(when(text, b=bv.var("b.y", 16)).premise))


def test_when_can_fix_a_mode():
    text = "!nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, a->bit_size)"
    assert when(text).premise is ~(FLUSHES[16] & ~FLUSHES_UNASKED[16])


def test_where_c_is_undefined_the_condition_may_hold():
    assert when("(1ull << b) == 0", b=bv.const(64, 16)).premise is logic.TRUE
    assert when("(1ull << b) == 0", b=bv.const(63, 16)).premise is logic.FALSE
