"""The facts and the baseline that are shipped for Mesa 26.1.6."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from nirverify.cli import main
from nirverify.gate.baseline import Baseline
from nirverify.gate.config import read_config
from nirverify.gate.facts import with_facts
from nirverify.loading import load
from nirverify.rules.identity import rule_id

EXAMPLES = Path(__file__).parent.parent / "examples"
SETTINGS, BASELINE = EXAMPLES / "mesa.toml", EXAMPLES / "mesa-baseline.txt"
# Each driver that has a fact. Of the slower files, only the lines that their facts are for.
QUICK = [
    "asahi/compiler/agx_nir_algebraic.py:26-86",
    "freedreno/ir3/ir3_nir_opt_algebraic_late.py",
    "freedreno/ir3/ir3_nir_trig.py",
    "gallium/auxiliary/draw/draw_nir_lower_opcodes.py",
    "gallium/drivers/lima/ir/lima_nir_algebraic.py",
    "gallium/drivers/r300/compiler/r300_nir_algebraic.py:20-32",
    "gallium/drivers/r300/compiler/r300_nir_algebraic.py:49-64",
    "gallium/drivers/r300/compiler/r300_nir_algebraic.py:71-93",
    "gallium/drivers/r300/compiler/r300_nir_algebraic.py:104",
    "gallium/drivers/r300/compiler/r300_nir_algebraic.py:141-145",
    "gallium/drivers/r600/sfn/sfn_nir_algebraic.py:39-47",
    "imagination/pco/pco_nir_algebraic.py:55-67",
    "intel/compiler/brw/brw_nir_lower_fsign.py:19",
    "intel/compiler/brw/brw_nir_workarounds.py",
    "kosmickrisp/compiler/msl_nir_algebraic.py",
    "microsoft/compiler/dxil_nir_algebraic.py:96-104",
    "nouveau/compiler/nak_nir_algebraic.py",
    "panfrost/compiler/bifrost/bifrost_nir_algebraic.py",
    "panfrost/compiler/midgard/midgard_nir_algebraic.py",
]
DENORMAL = "(('iand@32', a, 0x7fffff), ('!fcanonicalize(preserve_nan_inf_sz)', ('iand', a, 0x7fffff)))"


def check(*arguments):
    result = CliRunner().invoke(
        main, ["check", "--format=json", "--jobs=1", *map(str, arguments)], catch_exceptions=False
    )
    return result.exit_code, json.loads(result.stdout)


@pytest.fixture(scope="module")
def drivers(mesa_26_1):
    return check(*(mesa_26_1 / "src" / x for x in QUICK), "--config", SETTINGS, "--baseline", BASELINE)


def test_the_baseline_leaves_no_failure_and_nothing_stale(drivers):
    status, report = drivers
    assert status == 0 and any(rule["accepted"] for rule in report["rules"])
    assert [remark for remark in report["remarks"] if not remark["accepted"]] == []


def test_each_fact_about_a_driver_bears_on_a_verdict(drivers):
    stated = {x.fact.name for x in read_config(SETTINGS)["facts"] if not x.files[0].startswith("src/compiler")}
    assert stated and stated <= {name for rule in drivers[1]["rules"] for name in rule["facts"]}


@pytest.mark.parametrize(
    ("file", "line", "verdict"),
    [
        ("agx_nir_algebraic.py", 43, "proved"),
        ("ir3_nir_opt_algebraic_late.py", 28, "proved"),
        ("lima_nir_algebraic.py", 31, "lowering"),
        ("msl_nir_algebraic.py", 16, "proved"),
        ("bifrost_nir_algebraic.py", 64, "proved"),
        ("r300_nir_algebraic.py", 52, "proved"),
        ("r300_nir_algebraic.py", 144, "proved"),
        ("sfn_nir_algebraic.py", 39, "proved"),
        ("sfn_nir_algebraic.py", 41, "proved"),
        ("bifrost_nir_algebraic.py", 76, "proved"),
        ("brw_nir_workarounds.py", 20, "lowering"),
        # Real faults, in passes that have facts.
        ("dxil_nir_algebraic.py", 103, "wrong"),
        ("r300_nir_algebraic.py", 30, "wrong"),
        ("r300_nir_algebraic.py", 141, "wrong"),
        ("sfn_nir_algebraic.py", 47, "needs-flag"),
        ("bifrost_nir_algebraic.py", 145, "wrong"),
        ("draw_nir_lower_opcodes.py", 18, "wrong"),
        ("midgard_nir_algebraic.py", 40, "wrong"),
        ("nak_nir_algebraic.py", 71, "needs-flag"),
    ],
)
def test_verdicts_under_the_facts(drivers, file, line, verdict):
    rules = [rule for rule in drivers[1]["rules"] if (Path(rule["file"]).name, rule["line"]) == (file, line)]
    assert {rule["verdict"] for rule in rules} == {verdict}
    assert all(rule["facts"] for rule in rules if verdict in ("proved", "lowering"))


def test_disclaimed_values_excuse_a_merged_comparison_but_not_an_open_coded_fmulz(mesa_26_1):
    core = mesa_26_1 / "src/compiler/nir/nir_opt_algebraic.py"
    _, report = check(f"{core}:366", f"{core}:1086", "--config", SETTINGS, "--no-warnings")
    assert {(rule["line"], rule["verdict"]) for rule in report["rules"]} == {(366, "needs-flag"), (1086, "proved")}
    assert all(rule["facts"] for rule in report["rules"] if rule["line"] == 1086)


def test_what_an_opcode_may_be_leaves_its_real_faults(mesa_26_1):
    core = mesa_26_1 / "src/compiler/nir/nir_opt_algebraic.py"
    excused, faulty = {204, 501, 1510, 2163, 2728, 2778}, {502, 1511, 4230}
    _, report = check(*(f"{core}:{line}" for line in excused | faulty), "--config", SETTINGS, "--no-warnings")
    assert {rule["line"] for rule in report["rules"] if rule["verdict"] != "proved"} == faulty
    assert {rule["line"] for rule in report["rules"] if rule["verdict"] == "proved" and rule["facts"]} == excused


def test_the_findings_that_the_docs_list_by_line_are_to_fix(mesa_26_1):
    page = (EXAMPLES.parent / "docs" / "findings.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+\.py)` \| ([\d, ]+) \|", page, re.MULTILINE)
    listed = {(name, int(line)) for name, lines in rows for line in lines.split(",")}
    entries = Baseline.read(BASELINE).entries
    to_fix = {(key.file, key.id) for key, entry in entries.items() if entry.reason.startswith("to fix")}
    files = {file for file, _ in to_fix if Path(file).name in dict(listed)}
    rules = [(file, rule) for file in files for rule in load([mesa_26_1 / file])]
    assert listed and listed <= {(Path(file).name, x.place.line) for file, x in rules if (file, rule_id(x)) in to_fix}


def test_every_fact_is_about_some_rule(mesa_26_1):
    stated = read_config(SETTINGS)["facts"]
    rules = with_facts(load([mesa_26_1 / file for file in sorted({file for x in stated for file in x.files})]), stated)
    assert {fact for rule in rules for fact in rule.facts} == {x.fact for x in stated}


def test_the_settings_hold_nothing_but_facts():
    assert list(read_config(SETTINGS)) == ["facts"]


def test_every_entry_has_a_reason():
    baseline = Baseline.read(BASELINE)
    assert baseline.entries and "model-labelled" in " ".join(baseline.preamble)
    for key, entry in baseline.entries.items():
        kind, _, why = entry.reason.partition(": ")
        assert kind in ("to fix", "tolerated", "unreachable") and len(why.split()) > 3, key


@pytest.mark.parametrize(
    ("rule", "fact", "verdict"),
    [
        ("(('fmul@32', a, 1.0), a)", 'never-asked = ["denorm_flush_to_zero_fp32"]', "proved"),
        ("(('fmul@32', a, 1.0), a)", 'never-asked = ["denorm_flush_to_zero_fp16"]', "needs-flag"),
        # The hardware may still flush, or narrow toward zero, of its own accord.
        (DENORMAL, 'never-asked = ["denorm_flush_to_zero_fp32"]', "wrong"),
        (DENORMAL, 'no-modes = ["denorm_flush_to_zero_fp32"]', "proved"),
        ("(('f2f16_rtne', 'a@32'), ('f2f16', a))", 'never-asked = ["rounding_mode_rtz_fp16"]', "needs-flag"),
        ("(('f2f16_rtne', 'a@32'), ('f2f16', a))", "nearest-unless-asked = true", "needs-flag"),
        (
            "(('f2f16_rtne', 'a@32'), ('f2f16', a))",
            'never-asked = ["rounding_mode_rtz_fp16"]\nnearest-unless-asked = true',
            "proved",
        ),
    ],
)
def test_what_is_never_asked_for_may_still_happen(tmp_path, rule, fact, verdict):
    (tmp_path / "rules.py").write_text(f"a = 'a'\nrules = [{rule}]\n")
    (tmp_path / "facts.toml").write_text(f'[[facts]]\nname = "it is so"\nbecause = "driver.c:1"\n{fact}\n')
    _, report = check(tmp_path / "rules.py", "--dialect=26.1", "--config", tmp_path / "facts.toml")
    assert report["rules"][0]["verdict"] == verdict
