import json
from pathlib import Path

import pytest

SOURCE = """import nir_algebraic
early = [
    (('iadd', 'a', 0), 'a'),
    (('imul', 'a', 2),
     ('iadd', 'a', 'a')),
]
late = [((op, 'a'), 'a') for op in ('ineg', 'inot')]
nir_algebraic.AlgebraicPass('opt_early', early)
nir_algebraic.AlgebraicPass('opt_late', late)
"""


@pytest.fixture(autouse=True)
def rules(project):
    Path("rules.py").write_text(SOURCE)


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (["rules.py:3"], [3]),
        (["rules.py:5"], [4]),
        (["rules.py:4-7"], [4, 7, 7]),
        (["rules.py:7", "./rules.py:3"], [3, 7, 7]),
        (["rules.py:3", "."], [3, 4, 7, 7]),
        (["rules.py", "--pass=*late"], [7, 7]),
        (["rules.py", "--opcode=iadd"], [3, 4]),
        (["rules.py", "--opcode=imul", "--opcode=in?g"], [4, 7]),
        (["rules.py", "--opcode=i*", "--pass=opt_early"], [3, 4]),
    ],
)
def test_selection(project, arguments, lines):
    result = project.check(*arguments)
    assert [x["line"] for x in result.rules] == lines
    assert result.report["not_judged"]["unselected"] == 4 - len(lines)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rules.py:1"], "the nearest is on line 3"),
        (["rules.py:7-3"], "names no line"),
        ([".:3"], "a directory"),
        (["rules.py", "--pass=late"], "the nearest are 'opt_late'"),
        (["rules.py", "--opcode=iadd", "--opcode=fadd"], "no rule has the opcode 'fadd'"),
        (["rules.py", "--opcode=iadd", "--pass=opt_late"], "no rule meets all"),
        (["rules.py", "--shard=0/2"], "not a shard"),
        (["rules.py", "--shard=3/2"], "not a shard"),
        (["rules.py", "--shard=1/2", "--fix"], "cannot go with"),
        (["rules.py", "--update-baseline"], "needs --baseline"),
        (["--fix"], "need a PATH"),
    ],
)
def test_a_call_that_picks_nothing_is_refused(project, arguments, cause):
    assert cause in project.refusal(*arguments)


def test_shards_merge_into_the_whole_run(project):
    shards = [project.check("rules.py", f"--shard={i}/5", f"--report=json={i}.json") for i in range(1, 6)]
    merged = project.run("merge", "--format=json", *[f"{i}.json" for i in range(1, 6)])
    whole = project.check("rules.py")

    def essence(rules):
        return [(x["id"], x["line"], x["verdict"], x["suggestion"]) for x in rules]

    assert (merged.exit_code, essence(json.loads(merged.stdout)["rules"])) == (1, essence(whole.rules))
    assert sum(len(shard.rules) for shard in shards) == 4
    project.check("rules.py", "--shard=1/5", "--opcode=iadd", "--report=json=1.json")
    assert "other rules" in project.run("merge", *[f"{i}.json" for i in range(1, 6)]).stderr


def test_settings_come_from_the_file_unless_given(project, monkeypatch):
    text = 'paths = ["rules.py"]\ndialect = "19.2"\nbaseline = "known.txt"\nreport = ["junit=out.xml"]\ntimeout = 5\n'
    Path("nirverify.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    Path("below").mkdir()
    monkeypatch.chdir("below")
    project.check("--update-baseline")
    result = project.check()
    assert (result.status, len(result.rules), result.rules[0]["dialect"]) == (0, 4, "19.2")
    assert {"known.txt", "out.xml"} < {path.name for path in project.root.iterdir()}
    assert project.check("--dialect=25.1").rules[0]["dialect"] == "25.1"
    assert project.check("../rules.py", "--no-config").status == 1
    monkeypatch.chdir(project.root.parent)
    assert project.check("--config", project.root / "nirverify.toml").status == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("baselin = 'x'", "no setting 'baselin'"),
        ("dialect = 25.1", "must be a string"),
        ("paths = 'rules.py'", "must be a list"),
        ("paths = [1]", "must be a list"),
        ("jobs = true", "must be an integer"),
        ("jobs = 0", "--jobs"),
        ("jobs =", "not TOML"),
    ],
)
def test_faulty_settings_are_refused(project, text, cause):
    Path("nirverify.toml").write_text(text)
    result = project.run("check", "rules.py")
    assert result.exit_code == 2
    assert cause in result.stderr


@pytest.mark.parametrize("option", ["--shard=1/2", "--baseline=known", "--since=HEAD", "--mesa=.", "--fix"])
def test_an_option_for_ones_own_rules_needs_a_path(project, option):
    assert f"{option.partition('=')[0]} you need a PATH" in project.refusal(option)


@pytest.mark.parametrize("text", ["", "jobs = 1", "paths = []"])
def test_settings_without_paths_need_a_path(project, text):
    Path("nirverify.toml").write_text(text)
    assert "nirverify.toml: no rules are named" in project.refusal()


def test_a_link_to_absent_settings_is_an_error(project):
    Path("nirverify.toml").symlink_to("absent")
    assert "cannot read" in project.refusal()


def test_a_run_on_the_bundled_rules_says_so(project):
    result = project.check("--opcode=ixor", "--report=json=r.json")
    assert result.report["bundled"] and "bundled rules" in result.messages
    assert "bundled rules" in project.run("merge", "r.json").stdout.splitlines()[-1]
    project.write("(('iadd', a, 0), a)")
    assert "bundled" not in project.run("check", ".").stdout
