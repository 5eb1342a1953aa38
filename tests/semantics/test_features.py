"""A tree's source outranks its VERSION."""

from dataclasses import replace

import pytest

from nirverify.audit.features import probed_dialect
from nirverify.audit.source import CONDITIONS, MATCHER, VERSION, Source
from nirverify.semantics.dialect import Dialect, Feature

PROBES = [
    (Feature.UNION_OF_CONTROLS, MATCHER, "void f() { state->fp_math_ctrl |= instr->fp_math_ctrl; }"),
    (Feature.INEXACT_PASSES_DOWN, MATCHER, "void f() { expr->fp_math_ctrl_exclude; }"),
    (Feature.OPCODE_CONTROLS, MATCHER, "void f() { nir_op_valid_fp_math_ctrl(op, bits); }"),
    (Feature.PRESERVE_MARKS, MATCHER, "void f() { expr->fp_math_ctrl_add; }"),
    (Feature.REPLACEMENT_SWIZZLES, MATCHER, "void construct_value() { expr->swizzle; }"),
    (Feature.RANGES_FOLLOW_CONTROLS, CONDITIONS, "bool is_a_number() { nir_alu_instr_is_nan_preserve(instr); }"),
    (Feature.ZERO_EXTENDED, CONDITIONS, "bool f() { nir_src_comp_as_uint(); } bool is_16_bits() { f(); }"),
]


@pytest.mark.parametrize(("feature", "path", "code"), PROBES, ids=[feature.name for feature, _, _ in PROBES])
def test_a_probe_corrects_the_release_either_way(tmp_path, feature, path, code):
    plain = "void construct_value() { } bool is_a_number() { } bool is_16_bits() { }"
    assert probed_dialect(Source(tmp_path, {VERSION: "25.0", path: code}), []).has(feature)
    assert not probed_dialect(Source(tmp_path, {VERSION: "26.2", path: plain}), []).has(feature)


def test_a_missing_function_leaves_it_to_the_release(tmp_path):
    assert probed_dialect(Source(tmp_path, {VERSION: "26.1", CONDITIONS: ""}), []) == Dialect.of((26, 1))


@pytest.mark.parametrize("version", ["19.0", "26.2"])
def test_a_real_tree_shows_the_newer_features_whatever_its_version_says(mesa_source, version):
    source = Source.read(mesa_source)
    misdated = replace(source, texts={**source.texts, VERSION: version})
    features = {feature for feature, _, _ in PROBES}
    assert probed_dialect(misdated, []).features & features == probed_dialect(source, []).features & features
