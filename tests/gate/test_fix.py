import os
import subprocess
from pathlib import Path

import pytest

from nirverify.repair import fix

CANCELS = "(({}, ('fneg', {}), a), 0.0)"
WORD = "(('ushr', {}, 16), ('extract_u16', a, 1))"
BYTE = "(('ushr', {}, 24), ('extract_u8', a, 3){})"
FLIPS = "(('ieq', ('fneg', 'b@32(is_a_number)'), c), ('ieq', ('ixor', b, 1 << 31), c){})"
KEEPS = "!nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, 32)"
HELPER = """def negated(x):
    return tuple(map(negated, x)) if isinstance(x, tuple) else ('fneg', a) if x == 'ma' else x
"""
IN_A_PASS = "import nir_algebraic\nnir_algebraic.AlgebraicPass({!r}, rules)\n"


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
        ("25.1", f"*[{CANCELS} for s in ('16', '32')]", ["'fadd@' + s", "a"], ["'fadd@' + s + '(nnan)'", "a"]),
        (
            "25.1",
            f"*[{CANCELS} for op in ['fadd']]",
            ["op + '(is_used_once)'", "a"],
            ["op + '(is_used_once,nnan)'", "a"],
        ),
        ("25.1", "(({}, ('fmul', a, b), c), ('ffma', a, b, c))", ["'fadd@' + str(32)"], ["'~fadd@' + str(32)"]),
        ("26.1", "(('b2f32', ('flt', a, 'b@32')), ({}, a, b))", ["'slt'"], ["'slt(preserve_nan_inf)'"]),
        (
            "26.1",
            "*[(('b2f32', ('f' + slt[1:], a, 'b@32')), ({}, a, b)) for slt in ('slt', 'sge')]",
            ["slt"],
            ["slt + '(preserve_nan_inf)'"],
        ),
        ("26.1", FLIPS, [""], [f", '{KEEPS}'"]),
        ("26.1", FLIPS, [", 'options->x'"], [f", 'options->x && {KEEPS}'"]),
        ("26.1", FLIPS, [", 'true', TestStatus.XFAIL"], [f", '{KEEPS}'"]),
        ("25.1", BYTE, ["a", ", 'true', TestStatus.XFAIL"], ["'a@32'", ""]),
        ("25.1", BYTE, ["a", ", 'options->x',\n  TestStatus.XFAIL"], ["'a@32'", ", 'options->x'"]),
        ("25.1", BYTE, ["a", ",  # why\n  'true', TestStatus.XFAIL,"], ["'a@32'", ",  # why\n  "]),
        ("25.1", "(('ushr', {}, 24), (('extract_u8', a, 3)){})", ["a", ", 'true', (TestStatus.XFAIL)"], ["'a@32'", ""]),
        ("25.1", BYTE + ",{}\n*[]", ["a", ", 'true', TestStatus.XFAIL", " # XFAIL is that..."], ["'a@32'", "", ""]),
        ("25.1", BYTE + ", # A byte.{}\n*[]", ["a", ", 'true', TestStatus.XFAIL", "  XFAIL: 64."], ["'a@32'", "", ""]),
        (
            "26.2",
            "(('iand', ('umin', {}, 199), a), ('iand', b, a){})",
            ["'#b@32'", ", TestStatus.XFAIL"],
            ["'#b@32(uint)'", ", when('b < 200')"],
        ),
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
        ("tag = (TestStatus.XFAIL,)\n", BYTE.format("a", ", 'true'") + " + tag", "put together by code"),
        ("", "((''.join(['fadd', '@32']), ('fneg', a), a), 0.0)", "put together by code"),
    ],
)
def test_a_line_is_left_alone_unless_all_its_rules_come_right(project, before, rule, obstacle):
    expected = project.write(rule, WORD.format("'a@32'"), before=before).read_bytes()
    path = project.write(rule, WORD.format("a"), before=before)
    result = project.check("rules.py", "--fix")
    assert (path.read_bytes(), result.status) == (expected, int("XFAIL" not in before))
    assert obstacle in result.messages


def test_accepted_and_unselected_findings_are_not_edited(project):
    accepted = "(('ushr', a, 24), ('extract_u8', a, 3))"
    project.write(accepted)
    project.check("rules.py", "--baseline=known.txt", "--update-baseline")
    expected = project.write(accepted, WORD.format("'a@32'"), WORD.format("a")).read_bytes()
    path = project.write(accepted, WORD.format("a"), WORD.format("a"))
    assert (project.check("rules.py:5-6", "--baseline=known.txt", "--fix").status, path.read_bytes()) == (0, expected)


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
    saved, judge_rules = path.read_bytes() + b"# more\n", fix.judge_in_passes
    monkeypatch.setattr(fix, "judge_in_passes", lambda *arguments: path.write_bytes(saved) and judge_rules(*arguments))
    assert "changed while it was checked" in project.refusal("rules.py", "--fix")
    assert path.read_bytes() == saved


def test_marks_reach_a_replacement_that_a_helper_copies(project):
    rule = "negated((('b2f32', ('flt', 'ma', 'b@32')), ({}, 'ma', b)))"
    expected = project.write(rule.format("'slt(preserve_nan_inf)'"), dialect="26.1", before=HELPER).read_bytes()
    path = project.write(rule.format("'slt'"), dialect="26.1", before=HELPER)
    assert (project.check("rules.py", "--fix").status, path.read_bytes()) == (0, expected)


def test_a_replacements_mark_does_not_leak_into_a_search(project):
    before = "less = ('slt', a, 'b@32')\n"
    path = project.write(
        "(('b2f32', ('flt', a, 'b@32')), less)", "(('fabs', less), less)", dialect="26.1", before=before
    )
    saved = path.read_bytes()
    assert "more than marks and guards" in project.check("rules.py", "--fix").messages
    assert path.read_bytes() == saved


@pytest.mark.parametrize(
    ("name", "rule", "relied_on"),
    [
        ("gpu_nir_late", "(('ffma@32', a, b, c), ('fadd', ('fmul', a, b), c))", True),
        ("gpu_nir_late", "(('fge', 'a@32', '#b'), ('inot', ('flt', a, b)))", True),
        ("gpu_nir_late", "(('fneg', ('fneg', 'a@32')), a)", True),
        ("gpu_nir_lower_16bit_conv", "(('u2u32', ('u2u16', a)), ('u2u32', a))", True),
        ("gpu_nir_lower_fma", "(('fadd@32', ('fmul(is_used_once)', a, b), c), ('ffma', a, b, c))", False),
        ("gpu_nir_lower_algebraic", "(('fadd@32', ('fmul', a, b), c), ('ffma', a, b, c))", False),
        ("nir_opt_algebraic", "(('f2f16', 'a@16'), a)", True),
        ("nir_opt_algebraic", "(('fge', 'a@32', '#b'), ('inot', ('flt', a, b)), 'options->lower_fge')", True),
        ("nir_opt_algebraic", "(('fge', 'a@32', '#b'), ('inot', ('flt', a, b)), '!options->has_fge')", True),
        ("nir_opt_algebraic", "(('fge', 'a@32', '#b'), ('inot', ('flt', a, b)), '!options->lower_flt')", False),
    ],
)
def test_what_a_backend_may_rely_on_is_never_narrowed(project, name, rule, relied_on):
    path = project.write(rule, dialect="26.1")
    path.write_text(saved := path.read_text() + IN_A_PASS.format(name))
    result = project.check("rules.py", "--fix")
    assert (result.status, path.read_text() == saved, "must always fire" in result.messages) == (relied_on,) * 3
    assert result.rules[0]["suggestion"] is None


def test_a_lowering_gets_marks_on_its_replacement(project):
    rule = "(('fisfinite', 'a@32'), ({}, ('fabs', a), float('inf')), 'options->lower_fisfinite')"
    path = project.write(rule.format("'flt'"), dialect="26.1")
    assert project.check("rules.py", "--fix").status == 0
    assert "(('fisfinite', 'a@32'), ('flt(preserve_nan_inf)'" in path.read_text()


def test_a_shared_search_is_not_narrowed_for_another_line(project):
    before = "high = ('ushr', a, 16)\n"
    path = project.write("(high, ('extract_u16', a, 1))", "(('inot', ('inot', high)), ('ushr', a, 16))", before=before)
    saved = path.read_bytes()
    assert "line 7, which would then fire less" in project.check("rules.py", "--fix").messages
    assert path.read_bytes() == saved


def test_text_that_a_lowering_shares_stays(project):
    cases = "[(('fneg', a), 0.0, 'true'), (b, ('fsub', a, ('fneg', b)), 'options->lower_fadd')]"
    path = project.write(f"*[(('fadd@32', a, x), y, c) for x, y, c in {cases}]")
    saved = path.read_bytes()
    assert "must always fire" in project.check("rules.py", "--fix").messages
    assert path.read_bytes() == saved


@pytest.mark.parametrize("apply", [["git", "apply"], ["patch", "-p1"]])
@pytest.mark.parametrize("name", ["rules.py", 'sub/my "é"\t\\.py'])
def test_the_patch_makes_the_same_edit(project, apply, name):
    def saved(variable):
        return f"a = 'a'; x = [{WORD.format(variable)},\r\n#\f\r\n\r\n{WORD.format(variable)}]".encode("utf-8-sig")

    project.commit()
    os.makedirs("folder/sub")
    os.chdir("folder")
    Path(name).write_bytes(saved("a"))
    result = project.run("check", "--jobs=1", "--fix", "--diff", Path(name).absolute())
    assert (result.exit_code, Path(name).read_bytes()) == (1, saved("a"))
    subprocess.run(apply, input=result.stdout_bytes, check=True)
    assert Path(name).read_bytes() == saved("'a@32'")
    again = project.run("check", "--jobs=1", "--fix", "--diff", name)
    assert (again.exit_code, again.stdout) == (0, "")


def test_a_patch_for_files_elsewhere_says_where_it_applies(project):
    project.write(WORD.format("a"), name="there/rules.py").chmod(0o444)
    os.mkdir("here")
    os.chdir("here")
    result = project.run("check", "--jobs=1", "--fix", "--diff", "../there/rules.py")
    assert result.stdout.startswith("--- a/rules.py\n")
    assert f"apply it in {project.root / 'there'}" in result.stderr


def test_an_empty_patch_is_no_pass(project):
    project.write("(('ushr', 'a@32', 0), 0)")
    result = project.run("check", "--jobs=1", "--fix", "--diff", "rules.py")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "--diff goes with --fix" in project.refusal("rules.py", "--diff")
    assert "only a patch" in project.refusal("rules.py", "--fix", "--diff")
