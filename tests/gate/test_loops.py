"""A loop that needs no option fails the gate."""

from pathlib import Path
from xml.etree import ElementTree

THERE, BACK = "(('ineg', a), ('isub', 0, a))", "(('isub', 0, a), ('ineg', a))"
SINCE, USE = "--since=HEAD", "--baseline=known.txt"


def fatal_lines(result):
    lines = [x["line"] for x in result.report["remarks"] if x.get("fatal") and x["accepted"] is None]
    assert result.status == bool(lines)
    return lines


def test_a_new_loop_fails_at_each_of_its_rules_and_in_every_report(project):
    project.write(BACK)
    project.commit()
    project.write(THERE, BACK)
    assert fatal_lines(project.check(".", SINCE)) == [5, 6]
    result = project.run("check", ".", "--report=junit=a.xml", "--report=json=a.json", "--report=codequality=b.json")
    assert "rules.py:5: error (loop)" in result.stdout and "FAILED" in result.stdout
    assert len(ElementTree.parse("a.xml").findall(".//failure")) == 2
    assert Path("b.json").read_text().count('"critical"') == 2
    assert project.run("merge", "a.json").exit_code == 1
    project.commit()
    project.write(THERE, BACK, "(('iadd', a, 0), a)")
    assert fatal_lines(project.check(".", SINCE)) == []


def test_removing_or_moving_the_rule_that_broke_a_loop(project):
    breaker = "(('isub', 0, a), ('iadd', ('inot', a), 1))"
    project.write(breaker, THERE, BACK)
    project.commit()
    for rules in [THERE, BACK], [THERE, BACK, breaker]:
        project.write(*rules)
        assert fatal_lines(project.check(".", SINCE)) == [5, 6]


def test_an_entry_for_a_loop_under_an_option_does_not_accept_one_without(project):
    project.write(THERE[:-1] + ", 'options->x')", BACK)
    assert fatal_lines(project.check(".")) == []
    project.check(".", USE, "--update-baseline")
    project.write(THERE, BACK)
    assert fatal_lines(project.check(".", USE)) == [5, 6]
    project.check(".", USE, "--update-baseline")
    result = project.check(".", USE)
    assert (fatal_lines(result), result.remarks("stale")) == ([], [])
