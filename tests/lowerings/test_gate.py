"""`lowerings` as a gate, with conda-forge's Mesa 26.2.3 in the place of a build."""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from click.testing import CliRunner

from nirverify.cli import lowerings as command
from nirverify.cli import main
from nirverify.lowerings.probe import Reply
from nirverify.semantics.dialect import Dialect
from tests.gate.test_recipes import gitlab_jobs, recipe

COUNTS = ("build", "--pass=nir_lower_alu", "--probe=bit_count(")
AT_64, AT_32 = (f"bit_count(a@{bits}) [lower_bit_count]" for bits in (64, 32))


@pytest.fixture(autouse=True)
def edits(conda_runner, make_build, monkeypatch):
    """Functions from a job and Mesa's reply to the reply that the command gets."""
    found = []

    def run(jobs):
        replies = conda_runner(jobs)
        for edit in found:
            replies = list(map(edit, jobs, replies))
        return replies

    make_build()
    monkeypatch.setattr(command, "Driver", lambda build, folder: run)
    monkeypatch.setattr(command, "choose_dialect", lambda *arguments: Dialect.of())
    return found


def corrupt(bits):
    def edit(job, reply):
        is_hit = job.shader.results[0].sources[0].bits == bits
        return reply._replace(after=reply.after.replace("33333333", "33333331")) if is_hit else reply

    return edit


def failing(result):
    steps = json.loads(result.stdout)["steps"]
    return [step["probe"] for step in steps if step["verdict"] != "proved" and not step["accepted"]]


def test_a_finding_names_its_pass_its_probe_and_a_witness(lowerings):
    result = lowerings(*COUNTS)
    assert result.exit_code == 1
    assert result.stdout.startswith(f"mesa/src/compiler/nir/nir.c:3: wrong: nir_lower_alu: {AT_64}: the result differs")
    assert "\n    a = " in result.stdout
    assert result.stdout.endswith("5 probes: 4 proved, 1 wrong\n")
    (step,) = [x for x in json.loads(lowerings(*COUNTS, "--format=json").stdout)["steps"] if x["counterexample"]]
    example = step["counterexample"]
    before, after = (int(example[side]["value"]["bits"], 16) for side in ("before", "after"))
    assert before == int(example["inputs"][0]["bits"], 16).bit_count() != after


def test_findings_of_one_cause_are_shown_once(lowerings, edits):
    edits.append(corrupt(32))
    text = lowerings(*COUNTS).stdout
    assert text.count("wrong:") == 1
    assert f"also: 1 more probe\n    {AT_64}" in text


def test_a_refuted_analysis_says_what_it_claimed(lowerings, edits):
    edits.append(lambda job, reply: reply._replace(answer=4))
    text = lowerings("build", "--pass=nir_unsigned_upper_bound", "--probe=iand(umin(a@32, 5), 33)").stdout
    assert "1 probe: 1 proved" in text
    text = lowerings("build", "--pass=nir_unsigned_upper_bound", "--probe=ior(umin(a@32, 5), 0)").stdout
    assert "its answer is refuted\n  it answers that: the result is at most 0x4\n" in text


def test_a_baseline_accepts_its_findings_and_no_others(lowerings, edits):
    gate = (*COUNTS, "--baseline=fails.txt", "--format=json")
    assert lowerings(*gate, "--update-baseline", "--reason=to fix").exit_code == 0
    assert Path("fails.txt").read_text().endswith(f" wrong  # to fix: {AT_64}\n")
    assert lowerings(*gate).exit_code == 0
    edits.append(corrupt(32))
    result = lowerings(*gate)
    assert (result.exit_code, failing(result), result.stderr) == (1, [AT_32], "")
    assert lowerings(*COUNTS, "--baseline=fails.txt").stdout.endswith("2 wrong; 1 accepted, 1 failing\n")


def test_an_entry_does_not_excuse_another_fault_in_its_probe(lowerings, edits):
    gate = (*COUNTS, "--baseline=fails.txt", "--format=json")
    lowerings(*gate, "--update-baseline")
    edits.append(corrupt(64))
    result = lowerings(*gate)
    assert (result.exit_code, failing(result)) == (1, [AT_64])
    assert "fails.txt:3: stale: " in result.stderr
    assert "1 added, 1 removed, 0 kept" in lowerings(*gate, "--update-baseline").stderr


def test_an_update_touches_only_what_ran_and_shares_its_file_with_check(lowerings):
    lowerings(*COUNTS, "--baseline=fails.txt", "--update-baseline")
    Path("rules.py").write_text("NIRVERIFY_DIALECT = '25.1'\nrules = [(('ineg', 'a'), 'a')]")
    check = ["check", "rules.py", "-j1", "--baseline=fails.txt"]
    assert "1 added, 0 removed, 1 kept" in CliRunner().invoke(main, [*check, "--update-baseline"]).stderr
    text = Path("fails.txt").read_text()
    for selection in ("--pass=nir_lower_pack", "--probe=bit_count(a@8) [lower"):
        assert lowerings("build", selection, "--baseline=fails.txt", "--update-baseline").exit_code == 0
    assert Path("fails.txt").read_text() == text


def test_an_entry_whose_probe_is_gone_is_stale(lowerings):
    Path("fails.txt").write_text("# nirverify baseline, version 1\nlowerings/nir_lower_pack 0123456789ab wrong\n")
    result = lowerings("build", "--pass=nir_lower_pack", "--baseline=fails.txt")
    assert result.exit_code == 0
    assert "its probe is gone" in result.stderr


def test_a_probe_that_stops_mesa_fails_and_a_lacking_one_does_not(lowerings, edits):
    replies = {8: Reply(lacks="lower_bit_count"), 64: Reply(failure="Mesa stops: <Aborted>")}
    edits.append(lambda job, reply: replies.get(job.shader.results[0].sources[0].bits, reply))
    result = lowerings(*COUNTS, "--report=html=a.html")
    assert result.exit_code == 1
    assert f"unknown: nir_lower_alu: {AT_64}: Mesa stops: <Aborted>" in result.stdout
    assert result.stdout.endswith("5 probes: 3 proved, 1 unknown, 1 lacking\n")
    assert "&lt;Aborted&gt;" in Path("a.html").read_text()
    del replies[64]
    assert lowerings("build", "--probe=bit_count(a@8) [lower").exit_code == 0


def test_a_pass_that_does_nothing_is_not_proved(lowerings, edits):
    edits.append(lambda job, reply: reply._replace(after=reply.before))
    result = lowerings("build", "--pass=nir_lower_64bit_phis")
    assert result.stdout.endswith("2 probes: 2 unchanged\n")
    assert "did nothing with any probe" in result.stderr


def test_a_source_that_is_newer_than_the_build(lowerings):
    os.utime("build/src/compiler/nir/libnir.a", (1, 1))
    assert "nir.c is newer than libnir.a" in lowerings(*COUNTS).stderr


def test_the_reports(lowerings):
    reports = [f"--report={kind}={kind}" for kind in ("json", "junit", "codequality", "html")]
    lowerings(*COUNTS, *reports)
    assert json.loads(Path("json").read_text())["summary"] == {"proved": 4, "wrong": 1}
    assert [x.get("name") for x in ElementTree.parse("junit").findall(".//testcase[failure]")] == [AT_64]
    (issue,) = json.loads(Path("codequality").read_text())
    assert (issue["severity"], issue["location"]["path"]) == ("critical", "mesa/src/compiler/nir/nir.c")
    assert AT_64 in Path("html").read_text()
    lowerings(*COUNTS, *reports, "--baseline=fails.txt", "--update-baseline")
    assert ElementTree.parse("junit").getroot().get("failures") == "0"
    assert [x["severity"] for x in json.loads(Path("codequality").read_text())] == ["info"]


def test_saved_pairs_are_logs_for_equiv(lowerings):
    lowerings(*COUNTS, "--save=pairs")
    result = CliRunner().invoke(main, ["equiv", "pairs", "-j1", "--format=json"])
    assert json.loads(result.stdout)["summary"] == {"proved": 4, "wrong": 1}


def test_the_gitlab_job(lowerings):
    text = recipe("# .gitlab-ci.yml") + recipe("# lowerings for .gitlab-ci.yml")
    job = yaml.safe_load(text)["nirverify-lowerings"]
    assert job["stage"] == gitlab_jobs()["nirverify"]["stage"]
    _, _, *arguments = job["script"][-1].split()
    Path("build").rename(arguments[0])
    Path("src").mkdir()
    assert lowerings(*arguments, *COUNTS[1:], "--update-baseline").exit_code == 0
    artifacts = job["artifacts"]
    assert all(map(os.path.exists, [*job["cache"]["paths"], *artifacts["paths"], *artifacts["reports"].values()]))
