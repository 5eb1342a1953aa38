import os
from pathlib import Path

import pytest

from nirverify.repair import fix

CANCELS = "(({}, ('fneg', {}), a), 0.0)"
WORD = "(('ushr', {}, 16), ('extract_u16', a, 1))"


@pytest.mark.parametrize(
    ("dialect", "template", "before", "after"),
    [
        ("25.1", CANCELS, ["'fadd@32'", "a"], ["'fadd@32(nnan)'", "a"]),
        ("25.1", CANCELS, ['"fadd(is_used_once)"', "'a@32'"], ['"fadd(is_used_once,nnan)"', "'a@32'"]),
        ("25.1", "(({}, ('fmul', a, b), c), ('ffma', a, b, c))", ["'fadd@32'"], ["'~fadd@32'"]),
        ("25.1", WORD, ["a"], ["'a@32'"]),
        ("25.1", WORD, ["'a(is_not_const)'"], ["'a@32(is_not_const)'"]),
        ("25.1", WORD, ["'a@int'"], ["'a@int32'"]),
        ("25.1", "(('iabs', {}), a)", ["'a@32'"], ["'a@32(is_not_negative)'"]),
        ("25.1", f"*[{CANCELS} for s in (16, 32)]", ["f'fadd@{s}'", "a"], ["f'fadd@{s}(nnan)'", "a"]),
        ("25.1", f"*[{CANCELS} for s in (16, 32)]", ["'fadd@%d' % s", "a"], ["'fadd@%d(nnan)' % s", "a"]),
        ("25.1", f"*[{CANCELS} for op in ('fadd@16', 'fadd@32')]", ["op", "a"], ["op + '(nnan)'", "a"]),
        (
            "26.2",
            "*[(({}, a, x), y) for op, x, y in [('fsub@32', a, 0.0), ('fadd@32', 0.0, ('fcanonicalize', a))]]",
            ["op"],
            ["op + '(nsz,nnan)'"],
        ),
        (
            "26.2",
            "(('iand', ('umin', {}, 199), a),\n ('iand', b, a){})",
            ["'#b@32'", ""],
            ["'#b@32(uint)'", ", when('b < 200')"],
        ),
    ],
)
def test_only_the_characters_concerned_change(project, dialect, template, before, after):
    expected = project.write(template.format(*after), dialect=dialect).read_bytes()
    path = project.write(template.format(*before), dialect=dialect)
    result = project.check("rules.py", "--fix")
    assert (path.read_bytes(), result.status) == (expected, 0)
    assert "rules.py:5: fixed: " in result.messages
    assert os.listdir() == ["rules.py"]


def test_a_file_stays_as_it_was_saved(project):
    def saved(name):
        text = f"é = 'é'; a = 'a'; rules = [\t{WORD.format(name)},  # für später\r\n\t{WORD.format(name)}]\r\n"
        return text.encode("utf-8-sig")

    real = Path("my rules.py")
    real.write_bytes(saved("a"))
    real.chmod(0o755)
    Path("link.py").symlink_to(real)
    assert project.check("link.py", "--fix", "--no-cache").status == 0
    assert (real.read_bytes(), real.stat().st_mode & 0o777, Path("link.py").is_symlink()) == (
        saved("'a@32'"),
        0o755,
        True,
    )


@pytest.mark.parametrize(
    ("before", "rule", "obstacle"),
    [
        ("", "*[(('ushr', a, n), ('extract_u16', a, 1)) for n in (16, 17)]", "which is wrong"),
        ("", "*[(('ushr', a, n), ('extract_u8', a, i)) for n, i in ((8, 1), (24, 3))]", "which is wrong"),
        ("size = ('iabs', 'a@32')\n", "(size, a), (('iabs', ('ineg', 'a@32')), size)", "no longer load"),
        ("", "((''.join(['fadd', '@32']), ('fneg', a), a), 0.0)", "put together by code"),
    ],
)
def test_a_line_is_left_alone_unless_all_its_rules_come_right(project, before, rule, obstacle):
    expected = project.write(rule, WORD.format("'a@32'"), before=before).read_bytes()
    path = project.write(rule, WORD.format("a"), before=before)
    result = project.check("rules.py", "--fix")
    assert (path.read_bytes(), result.status) == (expected, 1)
    assert obstacle in result.messages


def test_accepted_and_unselected_findings_are_not_edited(project):
    tagged = "(('ushr', a, 24), ('extract_u8', a, 3), 'true', TestStatus.XFAIL)"
    expected = project.write(tagged, WORD.format("'a@32'"), WORD.format("a")).read_bytes()
    path = project.write(tagged, WORD.format("a"), WORD.format("a"))
    assert (project.check("rules.py:5-6", "--fix").status, path.read_bytes()) == (0, expected)


def test_finer_marks_are_listed_and_applied_only_when_asked(project):
    needed = "(('~fsub@32', ('fadd', a, b), b), a)"
    negated = "(({}, ('fneg', ('fabs', a))), ('fabs', a))"
    finer = project.write(needed, CANCELS.format("'fadd@32(nnan)'", "a"), negated.format("'fneg'")).read_bytes()
    path = project.write(needed, CANCELS.format("'~fadd@32'", "a"), negated.format("'~fneg'"))
    coarse = path.read_bytes()
    assert project.check("rules.py", "--fix").remarks("finer-mark") == []
    listed = project.check("rules.py", "--finer-marks")
    lines = [x["line"] for x in listed.report["remarks"] if x["kind"] == "finer-mark"]
    assert (listed.status, lines, path.read_bytes()) == (0, [6, 7], coarse)
    assert project.check("rules.py", "--finer-marks", "--fix").remarks("finer-mark") == []
    assert path.read_bytes() == finer


def test_a_file_that_is_saved_meanwhile_is_not_overwritten(project, monkeypatch):
    path = project.write(WORD.format("a"))
    saved, judge_rules = path.read_bytes() + b"# more\n", fix.judge_rules
    monkeypatch.setattr(fix, "judge_rules", lambda *arguments: path.write_bytes(saved) and judge_rules(*arguments))
    assert "changed while it was checked" in project.refusal("rules.py", "--fix")
    assert path.read_bytes() == saved
