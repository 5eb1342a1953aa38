"""The impact of a finding, and that its counterexample and its words are of that kind."""

import math

import pytest

import nirverify
from nirverify.checker.results import Run
from nirverify.report.document import document
from nirverify.report.terminal import plain_text
from nirverify.terms import FLOATS
from nirverify.terms import softfloat as soft

KEEPS = "nir_is_denorm_preserve(info->float_controls_execution_mode, 32)"
CASES = {
    "value": [
        "(('ishl', a, -32), a)",
        "(('fmul@32', a, b), ('fadd', a, b))",
        "(('fadd@32', a, 0.0009765625), a)",
        "(('fsqrt@32', ('fmul', a, a)), a)",
        "(('fsqrt@32', ('fmin', a, 100.0)), ('fsqrt', a))",
        "(('fsin@32', a), ('fsin', ('fmul', a, 0.5)))",
        "(('~fadd@32', a, 1.0), a)",
        "(('fge', 'a@32', b), ('flt', b, a))",
        "(('ifind_msb', ('f2i32', 'a@32')), ('ufind_msb', ('f2i32', ('fabs', a))))",
        "(('bcsel', ('flt', 0, 'a@32'), 'b@32', c), ('fcsel_gt', a, b, c))",
        "(('unpack_64_2x32', a), ('vec2', ('u2u32', a), ('u2u32', a)))",
        "(('extract_u8', ('ushr', 'a@8', 8), 0), ('extract_u8', a, 1))",
    ],
    "rounding": [
        "(('fadd@32', ('fadd', a, b), c), ('fadd', a, ('fadd', b, c)))",
        "(('flt(nnan,ninf)', ('fadd', 'a@32', b), a), ('flt', b, 0.0))",
        "(('ffract', ('ffract', 'a@32')), ('ffract', a))",
        "(('f2f32', ('u2f64', 'a@64')), ('u2f32', a))",
        "(('fsin@32', a), ('fmul', ('fsin', a), 0.99997))",
        "(('f2bf', 'a@32'), ('bcsel', ('fneu', a, a), -1, ('unpack_32_2x16_split_y', a)))",
        "(('pack_half_2x16_split', 'a@32', b), ('pack_half_2x16_rtz_split', a, b))",
    ],
    "special": [
        "(('fmul@32(nsz)', a, 0.0), 0.0)",
        "(('inot', ('flt', 'a@32', b)), ('fge', a, b))",
        "(('fsub@32', a, a), 0.0)",
        "(('fge', ('fsqrt', 'a@32'), 0.0), True)",
        "(('fpow@32', 1.0, '#b(is_nan)'), float('nan'))",
        "(('ffloor@16', a), ('fsub', a, ('!ffract', a)), 'options->lower_ffloor')",
        "(('flrp@32', a, b, c), ('ffma', b, c, ('ffma', ('fneg', a), c, a)), 'options->lower_flrp32')",
        "(('fsqrt', 'a@32'), ('bcsel', ('feq', a, -2.0), 0.0, ('frcp', ('frsq', a))), 'options->x')",  # a NaN comes out
    ],
    "zero-sign": [
        "(('fadd@32', a, 0.0), ('fcanonicalize', a))",
        "(('fadd@32', a, 0.0), a)",
        "(('fneg', ('b2f32', 'a@1')), ('bcsel', a, -1.0, 0.0))",
        "(('frcp@32', ('fadd', a, 0.0)), ('frcp', a))",
        "(('ftrunc@32', a), ('bcsel', ('flt', a, 0.0), ('fneg', ('ffloor', ('fabs', a))), ('ffloor', ('fabs', a))))",
    ],
    "mode": [
        "(('fmul@32', a, 1.0), a)",
        "(('flt', ('fadd', 'a@32', b), 0.0), ('flt', a, ('fneg', b)))",
        "(('fadd@16(nnan)', a, ('fneg', ('ffract', a))), ('ffloor', a))",
    ],
    "vector": ["(('iadd@32', a, 0), 'a.x')"],
    "fragile": [
        "(('bcsel', a, 1.0, 0.0), ('b2f', a))",
        "(('fisfinite', 'a@32'), ('flt', ('fabs', a), float('inf')))",
        # It changes a NaN's bits too, but the infinity that the select passes on is worse.
        "(('bcsel', ('feq', 'a@32', 0), b, ('fadd', a, 'b(is_not_zero)')), ('fadd', a, b))",
    ],
    "nan-bits": [
        "(('bcsel', ('fneu', a, a), 'a@32', ('fadd', a, 1.0)), ('fadd(preserve_nan_inf_sz)', a, 1.0))",
        "(('bcsel', ('feq', 'a@32', 0), b, ('fadd', a, 'b(is_not_zero)')), ('fadd(preserve_nan_inf)', a, b))",
    ],
}


def numbers(value):
    return [soft.decode(FLOATS[value.bit_size], bits) for bits in value.bits] if value.type == "float" else []


def text_of(rule):
    return plain_text(document(Run((nirverify.prove(rule, dialect="26.1"),)))["rules"][0])


@pytest.mark.parametrize(("impact", "rule"), [(impact, rule) for impact, rules in CASES.items() for rule in rules])
def test_the_impact_and_its_counterexample(impact, rule):
    judgement = nirverify.prove(rule, dialect="26.1").judgement
    assert judgement.impact == impact, judgement.reason
    example = judgement.counterexample
    inputs = [x for value in example.inputs.values() for x in numbers(value)]
    results = numbers(example.search.value) + numbers(example.replace.value)
    if impact in ("value", "rounding", "special", "zero-sign"):
        assert example.mode == "default"
    if impact in ("value", "rounding") and "fcsel" not in rule:
        assert all(map(math.isfinite, inputs + results))
        assert not any(x == 0 and math.copysign(1, x) < 0 for x in inputs)
    if impact == "special" and "fsqrt" not in rule:
        assert not all(map(math.isfinite, inputs + results))
    if impact == "zero-sign":
        assert any(x == 0 and math.copysign(1, x) < 0 for x in inputs + results)
    if impact == "mode":
        assert example.mode != "default"
    if impact == "vector":
        assert example.search.value.bits[0] == example.replace.value.bits[0]
    if impact == "nan-bits":
        assert results and all(map(math.isnan, results))


def test_only_findings_with_a_difference_have_an_impact():
    rules = ["(('iadd', a, 0), a)", "(('iadd', '#a(is_not_const)', b), b)", "(('iadd', 'a(no_model)', b), b)"]
    assert [nirverify.prove(rule).judgement.impact for rule in rules] == [None] * 3


def test_what_is_worse_is_ruled_out_or_named():
    assert nirverify.prove(CASES["rounding"][0]).judgement.undecided_impacts == ()
    assert "`value` is not ruled out" in text_of(CASES["rounding"][4])


def test_a_lowering_that_is_poison_says_so():
    power = "('fexp2', ('fmul', ('flog2', a), b))"
    rule = f"(('fpow', 'a@32', b), ('bcsel', ('flt', a, 0.0), ('u2f32', ('f2u32', a)), {power}), 'options->x')"
    assert "this lowering is poison" in text_of(rule) and "impact: value" in text_of(rule)


def test_the_words_fit_the_case():
    assert "fails over the reals too" in text_of(CASES["value"][1])
    assert "an approximation" in text_of(CASES["rounding"][4])
    for rule in [*CASES["nan-bits"], CASES["value"][9]]:
        assert "reals" not in text_of(rule)
    assert "may be an integer" in text_of(CASES["value"][9])
    assert "the replacement is undefined" in text_of(CASES["value"][11])
    assert not any("only by rounding" in text_of(rule) for rule in CASES["special"])
