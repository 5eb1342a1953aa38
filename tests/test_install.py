"""The product without its optional parts, and as a wheel away from the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def without(module, *arguments):
    program = f"import sys; sys.modules[{module!r}] = None; from nirverify.cli import main; main()"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)


def test_z3_alone_decides():
    done = without("bitwuzla", "prove", "(('flt', ('fmin', 'a@32', b), a), ('flt', b, a))", "--format=json")
    assert (done.returncode, '"methods": ["z3"]' in done.stdout) == (0, True), done.stderr
    assert without("bitwuzla", "check", "--pass=*", "--opcode=fsat").returncode == 0


def test_a_missing_extra_is_named():
    done = without("distributed", "check", "--no-cache", "--scheduler", "tcp://127.0.0.1:1")
    assert (done.returncode, "`dask` extra" in done.stderr) == (2, True)


def test_the_wheel_has_every_file_that_is_needed(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    program = "import nirverify.cli; assert nirverify.cli.__file__.startswith(sys.argv.pop()); nirverify.cli.main()"
    command = [sys.executable, "-c", f"import sys; {program}"]
    for arguments in (["check", "--opcode=fsat", "--report=json=r.json"], ["merge", "r.json", "--report=html=r.html"]):
        subprocess.run([*command, *arguments, tmp_path], cwd=tmp_path, check=True)
    assert "fsat" in (tmp_path / "r.html").read_text()


def test_a_full_disk_under_standard_output_is_an_error_and_no_finding():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "nirverify", "prove", "(('iadd', a, 0), a)"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "error: [Errno 28] No space left on device\n")
