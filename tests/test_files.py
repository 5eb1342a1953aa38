"""No command loses a file."""

import errno
import os
import py_compile
import resource
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import nirverify
from nirverify import files
from nirverify.cli import main
from nirverify.errors import InputError
from nirverify.files import refuse_overwrite, replace_atomically

RULES = "rules = [(('iadd', 'a@32', 1), 'a')]\n"
SHADER = "shader: MESA_SHADER_COMPUTE\nimpl main {\n    block b0:  // preds:\n    // succs: b1\n    block b1:\n}\n"


def run(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/r.py").write_text(RULES)


@pytest.mark.parametrize(
    "command",
    [
        "check src/r.py --report json=src/r.py",
        "check src/r.py:1 --report json=absent/../src/r.py",
        "check src --report html=src/r.py",
        "check src --fix --report html=soft",
        "check src --report junit=hard",
        "check src --baseline known --report json=known",
        "check src --baseline new --update-baseline --report json=./new",
        "check src --baseline new --update-baseline --report json=src/r.py",
        "check src --config own.toml --report json=own.toml",
        "check src --report json=out --report html=out",
        "check src --shaders dumps --report json=dumps/s.nir",
        "check src --shaders dumps/s.nir --report json=dumps/s.nir",
        "explain src/r.py:1 --reproducer hard",
        "merge whole.json --report html=whole.json",
        "merge whole.json --report html=src/r.py",
        "emit src -o soft",
        "emit src --baseline known -o known",
    ],
)
def test_an_output_never_replaces_an_input(command):
    Path("soft").symlink_to("src/r.py")
    os.link("src/r.py", "hard")
    Path("known").write_text("# nirverify baseline, version 1\n")
    Path("own.toml").write_text("jobs = 1\n")
    Path("dumps").mkdir()
    Path("dumps/s.nir").write_text(SHADER)
    if command.startswith("merge"):
        run("check src --report json=whole.json")
    before, result = contents(), run(command)
    assert (result.exit_code, contents()) == (2, before)
    assert "would overwrite" in result.stderr


def test_an_earlier_report_is_replaced_also_after_a_command_that_read_it():
    for command in "check src --report json=src/r.json", "merge src/r.json", "check src --report json=src/r.json":
        assert run(command).exit_code == 1


def test_a_query_does_not_replace_an_input():
    run("explain src/r.py:1 --smtlib-dir queries")
    query = min(Path("queries").iterdir())
    query.unlink()
    query.symlink_to("../src/r.py")
    assert (run("explain src/r.py:1 --smtlib-dir queries").exit_code, Path("src/r.py").read_text()) == (2, RULES)


def test_devices_may_be_named_twice():
    refuse_overwrite([Path(os.devnull)] * 2, [Path(os.devnull)])


def test_an_open_file_is_added_to():
    Path("log").write_text("old ")
    with open("log", "a") as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")
        refuse_overwrite([Path("link"), Path(f"/dev/fd/{log.fileno()}")], [])
        replace_atomically(Path("link"), b"new")
        for outputs, inputs in ([Path("link"), Path("log")], []), ([Path("link")], [Path("log")]):
            with pytest.raises(InputError, match="would overwrite"):
                refuse_overwrite(outputs, inputs)
    assert Path("log").read_text() == "old new"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("check src --fix", "src/r.py"),
        ("check src --baseline out --update-baseline", "out"),
        ("check src --report json=out", "out"),
    ],
)
def test_a_read_only_file_stays(command, name):
    Path("src/r.py").write_text("rules = [(('ushr', 'a', 16), ('extract_u16', 'a', 1))]\n")
    Path("out").touch()
    Path(name).chmod(0o444)
    before, result = contents(), run(command)
    assert (result.exit_code, contents()) == (2, before)
    assert f"{name}: cannot write: the file is read-only" in result.stderr


@given(old=st.binary(), new=st.binary(), linked=st.booleans(), mode=st.sampled_from([0o600, 0o664, 0o755]))
def test_only_the_content_changes(old, new, linked, mode):
    path, names = Path("src", "n" * 250), [Path("src/other")] * linked
    path.write_bytes(old)
    path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    for name in names:
        os.link(path, name)
    before = path.stat()
    replace_atomically(path, new)
    after = path.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert contents() == {Path("src/r.py"): RULES.encode(), **dict.fromkeys([path, *names], new)}
    for name in path, *names:
        name.unlink()


@pytest.mark.parametrize("fills_after_the_copy", [False, True])
def test_a_full_disk_leaves_the_old_content(monkeypatch, fills_after_the_copy):
    os.link("src/r.py", "hard")
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(*_):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))

    monkeypatch.setattr(os, "fsync", fill)
    try:
        fills_after_the_copy or fill()
        with pytest.raises(InputError, match=os.strerror(errno.EFBIG)):
            replace_atomically(Path("hard"), bytes(200))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents() == before


def test_a_signal_waits_until_the_file_is_whole(monkeypatch):
    os.link("src/r.py", "hard")
    extend = files._extend
    monkeypatch.setattr(files, "_extend", lambda *arguments: extend(*arguments) or signal.raise_signal(signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        replace_atomically(Path("hard"), bytes(200))
    signal.signal(signal.SIGINT, before)
    assert contents() == dict.fromkeys([Path("hard"), Path("src/r.py")], bytes(200))


@pytest.mark.parametrize("name", ["lib/helper.py", "lib/table.csv"])
@pytest.mark.parametrize("command", ["check src --report json=", "explain src/r.py:4 --reproducer ", "emit src -o "])
def test_an_output_never_replaces_what_a_rule_file_reads(command, name):
    Path("lib").mkdir()
    Path("lib/helper.py").write_text("size = 32\n")
    py_compile.compile("lib/helper.py")
    Path("lib/table.csv").write_text("1\n")
    reads = (
        f"import sys; sys.path.append({os.path.abspath('lib')!r})\nimport helper\nopen(sys.path[-1] + '/table.csv')\n"
    )
    Path("src/r.py").write_text(reads + RULES)
    before, result = contents(), run(command + name)
    assert (result.exit_code, contents(), "would overwrite" in result.stderr) == (2, before, True)


def test_a_fix_makes_no_file_that_a_kill_could_leave():
    listing = "import os; assert os.listdir(os.path.dirname(__file__)) == ['r.py']\n"
    Path("src/r.py").write_text(listing + "rules = [(('ushr', 'a', 16), ('extract_u16', 'a', 1))]\n")
    assert run("check src --fix").exit_code == 0


def test_python_refuses_a_tree_without_a_path():
    with pytest.raises(nirverify.InputError, match="bundled"):
        nirverify.check(mesa=".")


@pytest.mark.parametrize("name", ["other.py", "other.toml", "fails.txt"])
@pytest.mark.parametrize("command", ["merge all.json --report html=", "explain src/r.py:1 --reproducer "])
def test_an_output_never_replaces_what_another_run_reads(command, name):
    run("check src --report json=all.json --baseline fails.txt --update-baseline")
    Path("other.py").write_text(RULES)
    Path("other.toml").write_text("jobs = 1")
    before, result = contents(), run(command + name)
    assert (result.exit_code, contents(), "would overwrite" in result.stderr) == (2, before, True)
