"""The program under odd streams, signals and systems."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
RIGHT, WRONG = "(('iadd', 'a', 0), 'a')", "(('ushr', 'a', 16), ('extract_u16', 'a', 1))"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    Path("right.py").write_text(f"rules = [{RIGHT}]")
    Path("wrong.py").write_text(f"rules = [{WRONG}]")


def shell(line, **options):
    script = f'nirverify() {{ "$0" -m nirverify "$@"; }}; {line}'
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(["sh", "-c", script, sys.executable], encoding="latin-1", **options)


def after(preparation, *arguments):
    program = f"import os, signal, sys\n{preparation}\nfrom nirverify.__main__ import main\nmain()"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(("name", "status"), [("right.py", 0), ("wrong.py", 1)])
def test_a_reader_that_leaves_changes_nothing(name, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = shell(f"nirverify check {name} --report junit=/dev/stdout --report json=r.json", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr, len(json.loads(Path("r.json").read_text())["rules"])) == (status, "", 1)


def test_a_log_is_kept():
    Path("log").write_text("earlier\n")
    assert shell("nirverify check right.py --report junit=/dev/stdout >> log").returncode == 0
    log = Path("log").read_text()
    assert log.startswith("earlier\npassed: 1 rule\n<?xml")
    assert (shell("nirverify check right.py --report junit=log >> log").returncode, Path("log").read_text()) == (2, log)


def test_output_that_is_cut_is_an_error_without_buffers_too():
    done = shell("ulimit -f 1; PYTHONUNBUFFERED=1 nirverify check --help > out")
    assert (done.returncode, done.stderr) == (2, "error: [Errno 27] File too large\n")
    assert shell("nirverify check absent.py 2> /dev/full").returncode == 2


def test_a_narrow_encoding():
    Path("wrong.py").rename("\u03b1.py")
    done = shell("PYTHONIOENCODING=latin-1 nirverify check .")
    assert (done.returncode, done.stderr, "\\u03b1.py:1: wrong" in done.stdout) == (1, "", True)


@pytest.mark.parametrize(
    "line", ["nirverify prove - <&-", "nirverify resolves - <&-", r"printf '\377' | nirverify prove -"]
)
def test_standard_input_that_cannot_be_read(line):
    done = shell(line)
    assert (done.returncode, done.stderr.count("\n"), "cannot read" in done.stderr) == (2, 1, True)


def test_a_run_without_any_stream():
    assert shell("nirverify check wrong.py --no-cache --report json=r.json <&- >&- 2>&-").returncode == 1
    assert json.loads(Path("r.json").read_text())["summary"]["wrong"] == 1


@pytest.mark.parametrize("module", ["click", "nirverify.gate.run"])
@pytest.mark.parametrize("action", ["signal.raise_signal(2)", "Dying()"])
def test_ctrl_c_at_start_up(module, action):
    done = after(
        "signal.signal(2, signal.default_int_handler)\n"
        "class Dying:\n    def __del__(self): signal.raise_signal(2)\n"
        f"sys.addaudithook(lambda event, details: event == 'import' and details[0] == {module!r} and {action})",
        *("check", "right.py"),
    )
    assert (done.returncode in (130, -signal.SIGINT), done.stdout, done.stderr) == (True, "", "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_fix_leaves_nothing_behind(tmp_path, monkeypatch, number):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    stop = f"import os, time; os.kill(int(os.environ['CHECK']), {number}); time.sleep(30)"
    text = f"rules = [{WRONG}]\nif '@' in rules[0][0][1]: {stop}\n"  # once it is the edited text that runs
    Path("wrong.py").write_text(text)
    setup = f"os.environ['CHECK'] = str(os.getpid()); signal.signal({number}, signal.SIG_DFL)"
    done = after(setup, "check", "wrong.py", "--fix", "--no-cache")
    assert (done.returncode, done.stderr, Path("wrong.py").read_text()) == (-number, "", text)
    assert (sorted(os.listdir()), os.listdir(scratch)) == (["right.py", "wrong.py"], [])


def test_windows_is_refused_in_one_line():
    done = after("sys.platform = 'win32'", "check", "right.py")
    assert (done.returncode, done.stderr) == (2, "error: nirverify does not support Windows; run it under WSL\n")


@pytest.mark.parametrize(
    ("system", "release", "machine", "wanted"),
    [
        ("darwin", "23.6.0", "arm64", False),
        ("darwin", "24.1.0", "arm64", True),
        ("linux", "6.1.0-13-amd64", "x86_64", True),
        ("linux", "6.1.24.1", "ppc64le", False),
    ],
)
def test_bitwuzla_is_asked_for_only_where_it_has_a_wheel(system, release, machine, wanted):
    tomllib = pytest.importorskip("tomllib", reason="needs Python 3.11")
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    host = {"sys_platform": system, "platform_release": release, "platform_machine": machine, "python_version": "3.12"}
    assert any(need.name == "bitwuzla" and need.marker.evaluate(host) for need in needs) == wanted


def test_run_starts_the_code_beside_it_after_a_move(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    for folder in "clone/.venv/bin", "clone/nirverify":
        Path(folder).mkdir(parents=True)
    shutil.copy(ROOT / "run", "clone")
    Path("clone/.venv/bin/python").symlink_to(sys.executable)
    for name in "pyproject.toml", ".venv/installed", "nirverify/__init__.py":
        Path("clone", name).touch()
    Path("clone/nirverify/__main__.py").write_text("import sys\ndef main(): print(__file__, sys.argv[1:])")
    moved = Path("clone").rename("moved clone").resolve()
    Path("link").symlink_to(moved / "run")
    assert shell("./link check 'a b'").stdout == f"{moved}/nirverify/__main__.py ['check', 'a b']\n"
