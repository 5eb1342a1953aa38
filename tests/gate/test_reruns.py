"""Under --since, a file runs at the old revision only where it could give other rules than today."""

import json
import py_compile
import subprocess
import sys

import pytest

from nirverify import lint
from nirverify.gate import reparses

RIGHT = "(('iadd', 'a', 0), 'a')"
WRONG = "(('iadd', 'a', 1), 'a')"
VARYING = "(('iadd', 'a', number), 'a')"
LOGGING_RUNS = """
import sys
from nirverify.gate import reruns
from nirverify.cli import main
run = reruns.read_every_way
reruns.read_every_way = lambda path, *rest: print("ran", path.name, file=sys.stderr) or run(path, *rest)
main()
"""


def test_an_unchanged_file_runs_once(project):
    """In a process of its own: in one that has run other tests, the file may run again."""
    project.write(RIGHT, name="edited.py")
    project.write(WRONG, name="same.py", before="import helper\n")
    (project.root / "helper.py").write_text("")
    project.commit()
    project.write(RIGHT, "(('ior', 'a', 0), 'a')", name="edited.py")
    call = ["check", "--format=json", "--jobs=1", "edited.py", "same.py", "--since=HEAD"]
    result = subprocess.run([sys.executable, "-c", LOGGING_RUNS, *call], capture_output=True, text=True)
    ran = sorted(line.removeprefix("ran ") for line in result.stderr.splitlines() if line.startswith("ran "))
    assert (result.returncode, len(json.loads(result.stdout)["rules"])) == (0, 1)
    assert ran == ["edited.py", "edited.py", "same.py"]


BESIDE = "import os, pathlib; here = pathlib.Path(__file__).parent\n"
EXISTS = "number = int((here / 'x.txt').exists())"
CHANGES = {
    "a helper": ("from x import number", {"x.py": "number = 0"}, {"x.py": "number = 1"}),
    "data": ("number = int((here / 'x.txt').read_text())", {"x.txt": "0"}, {"x.txt": "1"}),
    "a new file": (EXISTS, {}, {"x.txt": ""}),
    "a lost file": (EXISTS + " ^ 1", {"x.txt": ""}, {"x.txt": None}),
    "an ignored file": (
        "number = int((here / 'x.txt').read_text()) if (here / 'x.txt').exists() else 0",
        {".gitignore": "x.txt"},
        {"x.txt": "1"},
    ),
}


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_an_unchanged_file_is_judged_for_a_change_around_it(project, change, committed):
    code, before, after = CHANGES[change]
    project.write(VARYING, before=f"{BESIDE}{code}\n")
    for name, text in before.items():
        (project.root / name).write_text(text)
    project.commit()
    for name, text in after.items():
        (project.root / name).unlink() if text is None else (project.root / name).write_text(text)
    if committed:
        project.commit()
    assert project.check("rules.py", f"--since=HEAD~{int(committed)}").failing == [WRONG]


UNLISTED = {
    "loaded by its path": """
import importlib.util
spec = importlib.util.spec_from_file_location('x', here / 'x.py')
spec.loader.exec_module(x := importlib.util.module_from_spec(spec))
number = x.number
""",
    "forgotten": "import sys; from x import number; del sys.modules['x']",
}


@pytest.mark.parametrize("way", UNLISTED)
def test_a_helper_counts_though_only_its_bytecode_is_opened(project, way):
    project.write(VARYING, before=f"{BESIDE}{UNLISTED[way]}\n")
    (project.root / ".gitignore").write_text("__pycache__")
    (helper := project.root / "x.py").write_text("number = 0")
    project.commit()
    helper.write_text("number = 1")
    py_compile.compile(str(helper))  # as a build does
    assert not passes_since_head()


def test_data_counts_where_it_was_opened(project):
    project.write(VARYING, before=f"{BESIDE}os.chdir(here); number = int(open('x.py').read()); os.chdir('other')\n")
    (project.root / "other").mkdir()
    for name in "x.py", "other/x.py":
        (project.root / name).write_text("0")
    project.commit()
    (project.root / "x.py").write_text("1")
    assert not passes_since_head()


def passes_since_head():
    """In a process of its own, where a file is sure to be spared its second run."""
    call = [sys.executable, "-m", "nirverify", "check", "--jobs=1", "rules.py", "--since=HEAD"]
    result = subprocess.run(call, capture_output=True, text=True)
    assert result.returncode in (0, 1) and not result.stderr
    return result.returncode == 0


def test_an_old_warning_is_not_shown_for_a_new_rule_of_its_root(project):
    project.write(RIGHT, RIGHT)
    project.commit()
    project.write(RIGHT, RIGHT, "(('iadd', 'a', ('ineg', 'a')), 0)")
    assert project.check("rules.py", "--since=HEAD").report["remarks"] == []


@pytest.mark.parametrize(("before", "after"), [("1", "1.0"), ("1", "True"), ("0.0", "-0.0")])
def test_literals_that_python_takes_for_equal_are_a_change(project, before, after):
    project.write(f"(('ieq', 'a', {before}), ('ieq', {before}, 'a'))")
    project.commit()
    project.write(f"(('ieq', 'a', {after}), ('ieq', {after}, 'a'))")
    assert len(project.check("rules.py", "--since=HEAD").rules) == 1


def test_only_the_rules_that_differ_are_parsed_again(project, monkeypatch):
    project.write(RIGHT, WRONG)
    project.commit()
    project.write("(('ior', 'a', 0), 'a')", RIGHT)
    parsed, parse = [], reparses.parse_rule
    monkeypatch.setattr(reparses, "parse_rule", lambda raw, *rest: parsed.append(str(raw)) or parse(raw, *rest))
    assert len(project.check("rules.py", "--since=HEAD").rules) == 1
    assert parsed == ["(('ior', 'a', 0), 'a')", RIGHT, WRONG]


def test_fix_looks_for_warnings_once(project, monkeypatch):
    project.write(RIGHT)
    project.commit()
    project.write(RIGHT, "(('fadd', 'a', 0.0), 'a')")
    calls, brought = [], lint.brought
    monkeypatch.setattr(lint, "brought", lambda *arguments: calls.append(1) or brought(*arguments))
    assert "fixed" in project.check("rules.py", "--since=HEAD", "--fix").messages
    assert len(calls) == 1
