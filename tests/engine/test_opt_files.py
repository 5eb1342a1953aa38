"""What `opt` reads and writes, and what it does where a dump leaves its era open."""

import bz2
import gzip
import io
import lzma
import os
import subprocess
import tarfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nirverify.engine import batch, dumps
from nirverify.engine.pieces import pieces_of
from tests.engine.test_opt_command import RULES, SHIFTS, SUBTRACTION, opt
from tests.support.nir import INPUTS, shader_text

TEXT = SHIFTS.encode()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.py").write_text(RULES)
    Path("logs").mkdir()
    Path("logs/a.nir").write_bytes(TEXT)


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".xz", lzma), (".bz2", bz2)])
def test_a_compressed_log_is_read_and_written_so(suffix, module):
    Path(f"logs/b.log{suffix}").write_bytes(module.compress(TEXT))
    assert "in 2 shaders" in opt("logs", "--as-mesa", "-o", "out").stderr
    assert module.decompress(Path(f"out/b.log{suffix}").read_bytes()) == Path("out/a.nir").read_bytes() != TEXT


def archive():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as tar:
        (member := tarfile.TarInfo("a.nir")).size = len(TEXT)
        tar.addfile(member, io.BytesIO(TEXT))
    return content.getvalue()


UNREADABLE = {
    "wide.log": (SHIFTS.encode("utf-16"), "UTF-16"),
    "unmarked.log": (SHIFTS.encode("utf-16-be"), "UTF-16"),
    "wide.log.gz": (gzip.compress(SHIFTS.encode("utf-32")), "UTF-32"),
    "cut.log.gz": (gzip.compress(TEXT)[:-12], "ended before"),
    "spoilt.log.gz": (gzip.compress(TEXT)[:10] + b"\xff" * 40, "invalid block"),
    "plain.log.xz": (TEXT, "format not supported"),
    "misnamed.log": (gzip.compress(TEXT), "must end in .gz"),
    "b.log.zst": (b"\x28\xb5\x2f\xfd\0\0", "zstd"),
    "logs.tar.gz": (gzip.compress(archive()), "tar archive"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_is_an_error_with_its_cause(name):
    content, cause = UNREADABLE[name]
    Path("logs", name).write_bytes(content)
    for argument in ("logs", f"logs/{name}"):
        message = opt(argument, "--as-mesa", status=2).stderr
        assert f"logs/{name}: cannot read: " in message
        assert cause in message


def test_links_are_followed_once_and_a_broken_one_is_an_error():
    Path("more").mkdir()
    Path("more/rotated.log").write_bytes(bytes(5000) + b"\n" + TEXT)
    Path("logs/more").symlink_to("../more")
    Path("more/back").symlink_to("../logs")
    assert "in 2 shaders" in opt("logs", "--as-mesa").stderr
    Path("logs/gone.log").symlink_to("nowhere")
    assert "gone.log: cannot read: No such file" in opt("logs", status=2).stderr


def test_a_folder_that_cannot_be_listed_is_an_error(monkeypatch):
    def scandir(path, listed=os.scandir):
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied", path)
        return listed(path)

    Path("logs/closed").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    assert "closed: cannot read the directory: Permission denied" in opt("logs", status=2).stderr


def test_unrelated_files_of_any_size_are_passed_over_and_named(monkeypatch):
    monkeypatch.setattr(dumps, "MAX_BYTES", 1000)
    Path("logs/core").write_bytes(b"\x7fELF\2\1\1\0" + TEXT * 20)
    Path("logs/noise").write_bytes(b"\xa5" * 10_000)
    Path("logs/notes.txt").write_text("no shaders", encoding="utf-16")
    assert "no NIR in 3 files: logs/core, logs/noise, logs/notes.txt" in opt("logs", "--as-mesa").stderr


def test_stray_zeros_before_the_first_shader_hide_no_log():
    Path("logs/stray.log").write_bytes(b"junk\0\0\n" + TEXT)
    assert "no NIR" not in opt("logs", "--as-mesa").stderr


@pytest.mark.parametrize("target", ["rules.py", "old.py", "helper.py", "driver.txt", "link", "logs/../driver.txt"])
def test_the_output_replaces_no_other_input(target):
    for name, text in {"old.py": RULES, "helper.py": "x = 1", "driver.txt": "lower_isub"}.items():
        Path(name).write_text(text)
    os.link("rules.py", "link")
    before = Path(target).read_bytes()
    result = opt("logs/a.nir", "--as-mesa", "--against", "old.py", "--options", "driver.txt", "-o", target, status=2)
    assert "would overwrite" in result.stderr
    assert Path(target).read_bytes() == before


def test_the_output_of_one_dump_does_not_replace_another():
    Path("logs/out").mkdir()
    Path("logs/out/a.nir").write_text(SUBTRACTION)
    assert "would overwrite the input logs/out/a.nir" in opt("logs", "-o", "logs/out", status=2).stderr


@pytest.mark.parametrize("path", ["logs", "logs/a.nir"])
def test_only_a_run_that_passes_replaces_its_dump(path):
    assert "not replaced" in opt(path, "--as-mesa", "--validate", "-o", path, status=1).stderr
    assert Path("logs/a.nir").read_bytes() == TEXT
    opt("logs/a.nir", "--as-mesa", "--validate", "-o", "wrong.nir", status=1)
    assert "iadd %5" not in Path("wrong.nir").read_text()
    opt(path, "--validate", "-o", path)
    assert "iadd" not in Path("logs/a.nir").read_text()


@settings(max_examples=40)
@given(st.lists(st.sampled_from([SHIFTS, SUBTRACTION, "other text\n" * 150, "x" * 900 + "\n"])), st.integers(200, 700))
def test_pieces_are_the_file_and_hold_one_shader_each(parts, block):
    Path("b.log").write_text(text := "".join(parts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dumps, "BLOCK_BYTES", block)
        patch.setattr(dumps, "MAX_BYTES", 5000)
        pieces = list(pieces_of(*dumps.find_dumps([Path("b.log")])))
    assert b"".join(piece.content for piece in pieces).decode() == text
    starts = [[number] for number, line in enumerate(text.split("\n"), 1) if line.startswith("shader")]
    assert [found for x in pieces if (found := [shader.place.line for shader in x.read().shaders])] == starts


def test_rounds_and_workers_do_not_show_in_the_results_of_a_log(monkeypatch):
    Path("b.log").write_text(f"start\n{SHIFTS}{SUBTRACTION}text\n" * 6)
    call = ("b.log", "--option", "lower_isub", "--validate", "--stats", "--why-not", "rules.py:5", "--diff")
    alone = opt(*call, "-o", "alone.log", "-j1")
    for name, value in {"_WORTH_WORKERS": 0, "_TASK": 1, "_ROUND": 3 * batch._LIGHTEST}.items():
        monkeypatch.setattr(batch, name, value)
    assert opt(*call, "-o", "shared.log", "-j2").output == alone.output
    subprocess.run(["patch", "--fuzz=0", "b.log"], input=alone.stdout_bytes, check=True, capture_output=True)
    assert Path("b.log").read_bytes() == Path("shared.log").read_bytes() == Path("alone.log").read_bytes()


def test_an_error_late_in_a_log_has_its_line_and_nothing_is_written():
    Path("b.log").write_text(SHIFTS * 2 + SHIFTS.replace("%7 =", "%6 ="))
    result = opt("b.log", "--as-mesa", status=2)
    assert (result.stdout, "b.log:43: %6 is already defined on line 42" in result.stderr) == ("", True)


def test_memory_does_not_grow_with_the_shaders_of_a_log(monkeypatch):
    monkeypatch.setattr(batch, "_ROUND", 10 * batch._LIGHTEST)

    def peak(count):
        Path("b.log").write_text(SHIFTS * count)
        tracemalloc.start()
        try:
            opt("b.log", "--validate", "--stats", "-j1")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(200) < peak(40) + (2 << 20)


ERA_RULES = """\
rules = [
    (("fadd(nsz)", "a", 0.0), "a"),
    (("fmul", "a", 1.0), "a", "!nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, 32)"),
    (("ineg", ("ineg", "a")), "a"),
]
"""


def in_mode(word, body, *more):
    Path("era.py").write_text(ERA_RULES)
    body = f"{INPUTS}; 32 %3 = ineg %0; 32 %4 = ineg %3; {body}; @store (%4, %9)"
    Path("b.nir").write_text(shader_text(body, header=f"float_controls_execution_mode: {word:#010x}\n"))
    result = opt("b.nir", *more, rules=("--rules", "era.py"))
    assert "ineg" not in result.stdout
    return result


@pytest.mark.parametrize(
    ("word", "opcode", "constant", "harmless_in"), [(0x2, "fadd", "0x0", "26.1"), (0x10, "fmul!", "0x3f800000", "25.3")]
)
def test_a_rule_that_depends_on_the_era_is_held_back_until_it_is_known(word, opcode, constant, harmless_in):
    body = f"32 %5 = load_const ({constant}); 32 %9 = {opcode} %1, %5"
    result = in_mode(word, body, "--as-mesa")
    assert opcode in result.stdout
    assert "held back at 1 instruction, since the dump may be of Mesa 25.3" in result.stderr
    assert opcode not in in_mode(word, body, "--as-mesa", "--dump-dialect", harmless_in).stdout


def test_26_0_cannot_show_that_zeros_are_free():
    result = in_mode(0, "32 %5 = load_const (0x0); 32 %9 = fadd %1, %5", "--as-mesa", "--dump-dialect", "26.0")
    assert "fadd" in result.stdout
    assert "Mesa 26.0 does not print" in result.stderr


def test_only_the_folds_that_depend_on_the_era_are_held_back():
    body = "32 %5 = load_const (0x3f800000); 32 %7 = fadd %5, %5; @store (%7);"
    body += "32x2 %8 = load_const (0x0, 0x33c00000); 32x2 %10 = mov %8; 32 %9 = fadd %5, %10.y"
    result = in_mode(0x400, body, "--validate")
    assert ("0x40000000" in result.stdout, result.stdout.count("fadd")) == (True, 1)
    assert "--dump-dialect): constant folding" in result.stderr
    for release, folded in {"26.1": "(0x3f800000))", "25.3": "(0x3f800001))"}.items():
        assert folded in in_mode(0x400, body, "--dump-dialect", release).stdout
