import re

import pytest
import z3

RULES = """\
a, b = 'a', 'b'
rules = [
    (('iabs', ('ishr', ('iabs', a), b)), ('ishr', ('iabs', a), b)),
    (('ishl', ('ishl', a, 4), 4), ('ishl', a, 8)),
    (('fneg', ('fmul@16', a, 1.0)), ('fneg', a)),
    (('fabs', ('fexp2@16', a)), ('fexp2', a)),
    (('fmul', a, 1.0), a),
]
for op in 'iand', 'iadd':
    rules.append(((op, a, a), a))
"""


@pytest.fixture
def explain(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my: rules.py").write_text(RULES)
    return lambda line, *options: cli("explain", f"my: rules.py:{line}", "--no-cache", "-j1", *options)


def test_each_size_is_listed_with_its_verdict(explain):
    result = explain(4)
    assert result.exit_code == 1
    assert result.stdout.startswith("my: rules.py:4: wrong")
    rows = re.findall(r"^    (a@\d+) +(\w+) ", result.stdout, re.MULTILINE)
    assert rows == [("a@8", "wrong"), ("a@16", "proved"), ("a@32", "proved"), ("a@64", "proved")]
    assert "modes: denormals kept or flushed" in result.stdout
    assert "modes: only the default one" in explain(4, "--dialect=19.2").stdout


def test_the_rules_of_a_loop(explain):
    proved, _ = re.findall(r"id: (\w+)", explain(10).stdout)
    result = explain(10, "--id", proved[:6])
    assert (result.exit_code, re.findall(r"id: (\w+)", result.stdout)) == (0, [proved])


@pytest.mark.parametrize(
    ("line", "answers"), [(4, ["sat", "unsat", "unsat", "unsat"]), (5, ["unsat"] * 2), (6, ["unsat"] * 3)]
)
def test_z3_reads_the_script_and_agrees(explain, line, answers):
    script = explain(line, "--smtlib").stdout
    assert re.findall(r"Expected: (\w+)", script) == answers
    context = z3.Context()
    assert z3.Z3_eval_smtlib2_string(context.ref(), script).split() == answers


@pytest.mark.parametrize(
    ("rule", "goals"),
    [
        ("(('~fsub@16', ('fadd', a, b), b), a)", [("bit for bit", "sat"), ("the reals", "unsat"), ("domain", "sat")]),
        ("(('fadd@16', a, 0.0), ('fcanonicalize', a))", [("bit for bit", "sat"), ("bit for bit", "unsat")]),
        ("(('~fadd@16', a, a), ('fmul', a, 3.0))", [("bit for bit", "sat"), ("the reals", "sat")]),
        ("(('iand@8', '#a(is_odd)', 1), 1)", [("matches", "sat"), ("bit for bit", "unsat")]),
    ],
)
def test_every_query_behind_a_verdict_is_a_file_that_z3_runs(explain, tmp_path, rule, goals):
    (tmp_path / "my: rules.py").write_text(f"a, b = 'ab'; rules = [{rule}]")
    explain(1, "--smtlib-dir", "queries")
    scripts = [path.read_text() for path in sorted((tmp_path / "queries").iterdir())]
    assert len(scripts) == len(goals)
    for script, (goal, answer) in zip(scripts, goals, strict=True):
        assert f"{goal}.\n; Expected: {answer} " in script
        assert z3.Z3_eval_smtlib2_string((context := z3.Context()).ref(), script).split() == [answer], context


def test_a_reproducer_is_written_for_the_finding_of_a_line(explain, tmp_path):
    assert explain(10, "--reproducer=t.shader_test").exit_code == 1
    assert "'iadd'" in (tmp_path / "t.shader_test").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1,), "no rule is written here; the nearest is on line 3"),
        (("x",), "is not FILE:LINE"),
        ((3, "--id=zz"), "no rule of this line has an id"),
        ((7, "--reproducer=t.shader_test"), "no reproducer: it fails only in a float mode"),
    ],
)
def test_faults_of_the_call(explain, arguments, message, tmp_path):
    result = explain(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "t.shader_test").exists()
