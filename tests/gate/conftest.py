"""A git checkout with rule files, and `check` run in it."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from nirverify.cli import main

HEADER = "NIRVERIFY_DIALECT = '{}'\nfrom nir_algebraic import TestStatus, when\na, b, c = 'a', 'b', 'c'\n"


class Checked(NamedTuple):
    status: int
    report: dict
    messages: str

    @property
    def rules(self):
        return self.report["rules"]

    @property
    def failing(self):
        findings = [x for x in self.rules if x["verdict"] not in ("proved", "inexact", "lowering")]
        return [x["rule"] for x in findings if x["accepted"] is None]

    def remarks(self, kind):
        return [x["message"] for x in self.report["remarks"] if x["kind"] == kind]


class Project:
    def __init__(self, root):
        self.root = root

    def write(self, *rules, name="rules.py", dialect="25.1", before=""):
        """The first rule stands on line 5."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        body = "".join(f"    {rule},\n" for rule in rules)
        path.write_text(f"{HEADER.format(dialect)}{before}rules = [\n{body}]\n", encoding="utf-8")
        return path

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True, text=True).stdout

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=rules")

    def run(self, *arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def check(self, *arguments):
        result = self.run("check", "--format=json", "--jobs=1", *arguments)
        return Checked(result.exit_code, json.loads(result.stdout or "{}"), result.stderr)

    def refusal(self, *arguments):
        result = self.check(*arguments)
        assert (result.status, result.report) == (2, {})
        return result.messages


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = Path(tmp_path, "a project é")
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    for role in "AUTHOR", "COMMITTER":
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    return Project(root)
