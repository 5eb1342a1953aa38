"""The probes, through the passes and analyses of conda-forge's Mesa 26.2.3."""

from random import Random

import pytest

from nirverify.equiv.step import Release
from nirverify.lowerings.pairs import pairs_of
from nirverify.lowerings.run import TABLE, decide, selected
from nirverify.semantics.dialect import Dialect
from nirverify.workers.settings import Settings

SETTINGS = Settings(jobs=1, timeout=5)


def verdicts(runner, name, *texts):
    outcomes = decide(selected([name], texts), runner, Release(Dialect.of()), SETTINGS)
    return {x.judged.result.verdict.value if x.judged else None for x in outcomes}


def test_no_two_probes_have_the_same_text():
    for name, probes in TABLE.items():
        found = {}
        for probe in probes():
            assert found.setdefault(str(probe), probe.job) == probe.job, (name, str(probe))


@pytest.mark.parametrize("name", [name for name in TABLE if name != "nir_analyze_range"])
def test_a_sample_reaches_each_pass(conda_runner, name):
    probes = [probe for _, probe in selected([name], [])]
    pairs = pairs_of(Random(0).sample(probes, min(40, len(probes))), conda_runner)
    assert sum(bool(pair.after) for pair in pairs) >= len(pairs) // 8 + 1


@pytest.mark.parametrize(
    ("name", "text", "right", "faulty"),
    [
        ("nir_lower_alu", "bitfield_reverse(a@32)", "0x00ff00ff", "0x00ff00fe"),
        ("nir_lower_alu_width", "ball_iequal3", "iand", "ior"),
        ("nir_lower_alu_vec8_16_srcs", "a@32x8", ".h", ".g"),
        ("nir_lower_pack", "unpack_32_4x8(a@32)", "extract_u8", "extract_u16"),
        ("nir_lower_int64", "iadd(a@64, b@64)", "ult", "ilt"),
        ("nir_lower_64bit_phis", "a@64x3", "split_y", "split_x"),
        ("nir_lower_bit_size", "iadd_sat(a@8, b@8)", "imin", "umin"),
        ("nir_opt_idiv_const", "udiv(a@16, 7)", "uadd_sat", "iadd"),
        ("nir_lower_flrp", "flrp(1.0, b@32, c@32)", "fneg", "fabs"),
        ("nir_lower_frexp", "frexp_sig(a@32) if a is normal", "0x3f000000", "0x3f800000"),
        ("nir_lower_doubles", "ftrunc(a@64) [preserve64] [rte64]", "0x00000034", "0x00000033"),
        ("nir_lower_fp16_casts", "f2f16_rtne(a@32) [all] [preserve16]", "0x00000fff", "0x000007ff"),
        ("nir_lower_convert_alu_types", "convert_float16_ru(uint16 a)", "uadd_sat", "usub_sat"),
        ("nir_format_convert", "sign_extend_ivec(a@32x3", "ishr", "ushr"),
    ],
)
def test_a_lowering_passes_and_its_faulty_twin_does_not(conda_runner, name, text, right, faulty):
    def with_fault(jobs):
        return [
            reply._replace(after=reply.after.replace(right, faulty)) if job in probed else reply
            for job, reply in zip(jobs, conda_runner(jobs), strict=True)
        ]

    probed = [probe.job for _, probe in selected([name], [text])]
    assert verdicts(conda_runner, name, text) - {None} in ({"proved"}, {"inexact"})
    assert "wrong" in verdicts(with_fault, name, text)


def test_an_iteration_passes_under_a_condition(conda_runner):
    probe = "frsq(a@64) if a is not below 0 [preserve64] [rte64]"
    assert verdicts(conda_runner, "nir_lower_doubles", probe) == {"inexact"}


@pytest.mark.parametrize(
    ("name", "text", "tightened"),
    [
        ("nir_unsigned_upper_bound", "iadd(umin(a@32, 5), umin(b@32, 3))", lambda bound: bound - 1),
        ("nir_def_bits_used", "iand(ibfe(a@32, 4, 8), 256)", lambda used: used & used - 1),
        ("nir_mod_analysis", "ishl(iadd(ishl(a@32, 4), 5), 1) [modulo 8]", lambda answer: answer - 1),
        ("nir_def_num_lsb_zero", "ishl(imul(a@32, 24), 2)", lambda count: count + 1),
        *(
            ("nir_analyze_fp_class", "fneg(fmax(a@32, 1.5)) [sz", lambda mask, at=at: mask & ~(1 << at))
            for at in (0, 1, 11)  # -Inf, below -1, a fraction
        ),
    ],
)
def test_an_answer_holds_and_a_tighter_one_does_not(conda_runner, name, text, tightened):
    def with_fault(jobs):
        return [reply._replace(answer=tightened(reply.answer)) for reply in conda_runner(jobs)]

    assert verdicts(conda_runner, name, text) == {"proved"}
    assert verdicts(with_fault, name, text) == {"wrong"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("nir_lower_alu", "bit_count(a@64)"),
        ("nir_lower_fp16_casts", "f2f16_rtne(a@64) if a is large [all]"),
        ("nir_lower_frexp", "frexp_sig(a@32) if a is a denormal [preserve32]"),
    ],
)
def test_faults_that_mesa_ships(conda_runner, name, text):
    assert verdicts(conda_runner, name, text) == {"wrong"}
