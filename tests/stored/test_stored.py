"""Files that users keep must open unchanged in every later release.

Commit 812551c read the rules and settings in v1/, and wrote its baselines, shards and merged reports. The reasons and
comments in baseline.txt were then edited, as a user would. Never regenerate them: a new format gets a new folder.
"""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from nirverify.cli import main
from nirverify.gate.baseline import Baseline
from nirverify.gate.config import read_config
from nirverify.report.formats import FORMATS

STORED = Path(__file__).with_name("v1")
SHARDS = ["shard-1.json", "shard-2.json", "shard-3.json"]
LAST_LINE = "FAILED: 1 finding in 18 rules, 8 more accepted"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "project"))
    monkeypatch.delenv("CI_PROJECT_DIR", raising=False)


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def report_of(*arguments, status=1):
    result = run(*arguments, "--format=json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def stored(name):
    return json.loads((STORED / name).read_bytes())


def stored_rules():
    shards = map(stored, SHARDS)
    rules = {at: rule for x in shards for at, rule in zip(x["shard"]["positions"], x["rules"], strict=True)}
    return [rules[at] for at in range(18)]


def stored_remarks():
    return [remark for name in SHARDS for remark in stored(name)["remarks"]]


def verdicts(rules):
    return [[x[key] for key in ("id", "file", "line", "pass", "dialect", "verdict", "accepted")] for x in rules]


def warnings(remarks):
    return sorted([x[key] for key in ("file", "line", "kind", "rule_id", "accepted")] for x in remarks)


def junit_cases(path):
    """What a CI server follows from run to run."""
    cases = ElementTree.parse(path).iter("testcase")
    return [(x.get("classname"), x.get("name"), [(part.tag, part.get("type")) for part in x]) for x in cases]


def quality_issues(path):
    issues = json.loads(Path(path).read_bytes())
    return {x["fingerprint"]: (x["check_name"], x["severity"], x["location"]) for x in issues}


def assert_same_ci_reports(junit, quality):
    assert junit_cases(junit) == junit_cases(STORED / "merged-junit.xml")
    assert quality_issues(quality) == quality_issues(STORED / "merged-quality.json")


def test_every_setting_is_read():
    assert read_config(Path("nirverify.toml")) == {
        "paths": ["rules"],
        "dialect": "26.2",
        "baseline": "baseline.txt",
        "timeout": 20.5,
        "jobs": 1,
        "cache_dir": "cache",
        "reports": ["junit=junit.xml", "codequality=quality.json"],
    }
    assert read_config(Path("tree.toml"))["mesa"] == "tree"


def test_check_gives_the_same_ids_and_accepts_the_same_findings():
    report = report_of("check")
    assert verdicts(report["rules"]) == verdicts(stored_rules())
    assert warnings(report["remarks"]) == warnings(stored_remarks())
    assert_same_ci_reports("junit.xml", "quality.json")
    assert any(Path("cache").iterdir())
    assert Path("baseline.txt").read_bytes() == (STORED / "baseline.txt").read_bytes()


def test_entries_count_from_the_top_of_a_tree():
    report = report_of("check", "--config=tree.toml", status=0)
    assert [(x["id"], x["dialect"], x["verdict"], x["accepted"]) for x in report["rules"]] == [
        ("de5df756a36f", "25.1", "proved", None),
        ("90966de77aad", "25.1", "wrong", "a slip"),
        ("f3b06a96c77e", "25.1", "wrong", "a slip"),
    ]
    assert report["remarks"] == []


def test_a_baseline_is_written_back_byte_for_byte():
    Baseline.read(Path("baseline.txt")).write()
    assert Path("baseline.txt").read_bytes() == (STORED / "baseline.txt").read_bytes()


def test_an_update_makes_the_same_entries_and_keeps_reasons_and_comments():
    def reviewed(path):
        """The text after `not reviewed` is ours to reword. An update adds passes, and marks the fatal loops."""
        lines = [
            x.replace(":loop:fatal", ":loop") for x in path.read_text("utf-8").splitlines() if " stands in: " not in x
        ]
        return [line.partition("# not reviewed: ")[:2] for line in lines]

    assert run("check", "--update-baseline").exit_code == 0
    assert reviewed(Path("baseline.txt")) == reviewed(STORED / "baseline-updated.txt")
    assert "warning:loop:fatal" in Path("baseline.txt").read_text("utf-8")
    assert run("check").exit_code == 0


def test_shards_merge_into_every_format():
    report = report_of("merge", *SHARDS[::-1], *[f"--report={kind}={kind}" for kind in FORMATS])
    for new, old in zip(report["rules"], stored_rules(), strict=True):
        assert {key: new[key] for key in old} == old
    assert report["remarks"] == stored_remarks()
    counts = {"proved": 8, "inexact": 1, "dead": 1, "needs-flag": 1, "unknown": 1, "wrong": 6}
    assert {verdict: count for verdict, count in report["summary"].items() if count} == counts
    assert json.loads(Path("json").read_bytes()) == report
    assert_same_ci_reports("junit", "codequality")
    page = Path("html").read_text("utf-8")
    assert [x["id"] for x in stored_rules() if x["id"] not in page] == []
    assert "négation: kept on purpose" in page

    text = run("merge", *SHARDS)
    assert (text.exit_code, text.stdout.splitlines()[-1]) == (1, LAST_LINE)
    assert "rules/integers.py:10" in text.stdout


def test_a_new_shard_holds_the_same_rules_and_merges_with_old_ones():
    new = report_of("check", "--shard=2/3", "--report=json=shard-2.json", status=0)
    assert new["shard"] == stored("shard-2.json")["shard"]
    assert verdicts(report_of("merge", *SHARDS)["rules"]) == verdicts(stored_rules())
