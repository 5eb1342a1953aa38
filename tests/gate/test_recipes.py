"""The recipes of docs/ci.md, taken from the page."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
RIGHT = "(('iadd', 'a', 0), 'a')"
KNOWN = "(('ineg', 'a'), 'a')"
NEW = "(('inot', 'a'), 'a')"


def recipe(first_line):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    (block,) = [block for block in blocks if block.startswith(first_line)]
    return block


def run(*command, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, **variables}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_meson(project):
    project.write(RIGHT, KNOWN, name="src/rules.py")
    Path("nirverify.toml").write_text(recipe("# nirverify.toml"))
    Path("meson.build").write_text("project('mesa')\n" + recipe("# meson.build"))
    project.check("--update-baseline")
    assert run("meson", "setup", "build").returncode == 0
    assert re.search(r"nirverify +OK", run("meson", "test", "-C", "build").stdout)
    project.write(RIGHT, KNOWN, NEW, name="src/rules.py")
    failed = run("meson", "test", "-C", "build", "--print-errorlogs")
    assert failed.returncode == 1
    assert "rules.py:7: wrong" in failed.stdout


def test_pre_commit(project, tmp_path):
    hooks = type(project)(tmp_path / "hooks")
    hooks.root.mkdir()
    shutil.copy(ROOT / ".pre-commit-hooks.yaml", hooks.root)
    hooks.commit()
    config = yaml.safe_load(recipe("# .pre-commit-config.yaml"))
    config["repos"][0] |= {"repo": str(hooks.root), "rev": hooks.git("rev-parse", "HEAD").strip()}
    config["repos"][0]["hooks"][0]["id"] += "-system"  # the other would install this package anew
    Path(".pre-commit-config.yaml").write_text(yaml.safe_dump(config))
    project.write(KNOWN, name="src/nir_opt_algebraic.py")
    project.commit()
    assert run("pre-commit", "install").returncode == 0
    project.write(KNOWN, RIGHT, name="src/nir_opt_algebraic.py")
    passed = run("git", "commit", "--all", "--message=right")
    assert (passed.returncode, "Passed" in passed.stdout) == (0, True)
    project.write(KNOWN, RIGHT, NEW, name="src/nir_opt_algebraic.py")
    failed = run("git", "commit", "--all", "--message=wrong")
    assert failed.returncode == 1
    assert "algebraic.py:7: wrong" in failed.stdout


@pytest.mark.parametrize(("added", "status"), [(RIGHT, 0), (NEW, 1)])
def test_the_script_of_the_gitlab_job_in_a_shallow_clone(project, tmp_path, monkeypatch, added, status):
    job = yaml.safe_load(recipe("# .gitlab-ci.yml"))["nirverify"]
    project.write(KNOWN, name="src/rules.py")
    project.commit()
    base = project.git("rev-parse", "HEAD").strip()
    project.write(KNOWN, added, name="src/rules.py")
    project.commit()
    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "job"))
    monkeypatch.chdir(tmp_path / "job")
    assert run("sh", "-ec", "\n".join(job["script"]), CI_MERGE_REQUEST_DIFF_BASE_SHA=base).returncode == status
    artifacts = job["artifacts"]
    assert all(map(os.path.exists, [*job["cache"]["paths"], *artifacts["paths"], *artifacts["reports"].values()]))
