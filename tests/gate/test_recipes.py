"""The recipes of docs/ci.md, taken from the page."""

import json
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


def shell(lines, **variables):
    return run("sh", "-ec", "\n".join(lines), **variables).returncode


def gitlab_jobs():
    return yaml.safe_load(recipe("# .gitlab-ci.yml") + recipe("# more for .gitlab-ci.yml"))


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
@pytest.mark.parametrize("is_push", [False, True])
def test_the_script_of_the_gitlab_job_in_a_shallow_clone(project, tmp_path, monkeypatch, added, status, is_push):
    job = yaml.safe_load(recipe("# .gitlab-ci.yml"))["nirverify"]
    project.write(KNOWN, name="src/rules.py")
    project.commit()
    base = project.git("rev-parse", "HEAD").strip()
    project.write(KNOWN, added, name="src/rules.py")
    project.commit()
    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "job"))
    monkeypatch.chdir(tmp_path / "job")
    event = {
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": "" if is_push else base,
        "CI_COMMIT_BEFORE_SHA": base if is_push else "0" * 40,
        "CI_COMMIT_BRANCH": "main" * is_push,
    }
    assert (shell(job["script"], **event), shell(job["after_script"], **event)) == (status, 0)
    assert len(json.loads(Path("nirverify.json").read_text())) == (0 if is_push else status)
    artifacts = job["artifacts"]
    assert all(map(os.path.exists, [*job["cache"]["paths"], *artifacts["paths"], *artifacts["reports"].values()]))


def test_a_nightly_run_of_the_gitlab_job_passes_known_findings(project):
    project.write(KNOWN, name="src/rules.py")
    project.commit()
    assert (
        shell(gitlab_jobs()["nirverify"]["script"], CI_MERGE_REQUEST_DIFF_BASE_SHA="", CI_COMMIT_BEFORE_SHA="0" * 40)
        == 0
    )


def test_the_shards_find_a_wrong_rule_of_the_tree(project):
    jobs = gitlab_jobs()
    project.write(RIGHT, NEW, name="src/rules.py")
    statuses = [shell(jobs["nirverify-shard"]["script"], CI_NODE_INDEX=index, CI_NODE_TOTAL="2") for index in "12"]
    assert (sorted(statuses), shell(jobs["nirverify-merge"]["script"])) == ([0, 1], 1)


def test_the_gitlab_jobs_fit_the_pipeline_of_mesa(mesa_26_1):
    jobs = gitlab_jobs()
    text = (mesa_26_1 / ".gitlab-ci.yml").read_text() + recipe("# .gitlab-ci.yml") + recipe("# more for .gitlab-ci.yml")
    pipeline = yaml.load(text, yaml.BaseLoader)  # which reads over GitLab's tag !reference
    for name, job in jobs.items():
        assert name in pipeline and job["stage"] in pipeline["stages"]
        assert job["timeout"] != pipeline["default"]["timeout"]
        assert {tag.removeprefix("$") for tag in job["tags"]} <= pipeline["variables"].keys()
        assert set(job["needs"]) <= jobs.keys()
