import shutil

import pytest

RIGHT = "(('iadd', 'a', 0), 'a')"
WRONG = "(('ineg', 'a'), 'a')"
OTHER = "(('inot', 'a'), 'a')"


def test_only_a_new_finding_fails_and_the_checkout_is_left_alone(project):
    project.write(RIGHT, WRONG)
    project.commit()
    project.write(RIGHT, OTHER, WRONG)

    def state():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in project.root.rglob("*")
        }

    before = state()
    result = project.check("rules.py", "--since=HEAD")
    assert (result.status, [x["rule"] for x in result.rules]) == (1, [OTHER])
    assert state() == before
    assert project.run("check", ".", "--since=HEAD").stdout.endswith("; not judged: 2 rules unchanged since HEAD\n")


def test_reordering_reformatting_and_renaming_a_file_are_no_change(project):
    project.write(RIGHT, WRONG, OTHER)
    project.commit()
    project.write('( ( "ineg",\n b ), b )', OTHER, RIGHT)
    result = project.check(".", "--since=HEAD")
    assert (result.status, result.rules) == (0, [])
    project.git("mv", "rules.py", "renamed.py")
    assert project.check("renamed.py", "--since=HEAD").rules == []


def test_a_copy_of_a_wrong_rule_is_new(project):
    project.write(WRONG, RIGHT)
    project.commit()
    project.write(WRONG)
    project.write(WRONG, name="driver.py")
    for path in ".", "driver.py":
        assert [x["file"] for x in project.check(path, "--since=HEAD").rules] == ["driver.py"]


def test_an_edited_helper_in_another_module_changes_its_rules(project):
    helper = project.root / "masks.py"
    helper.write_text("def mask(size): return size - 1\n")
    loop = "*[((f'ishl@{s}', a, ('iand', b, mask(s))), ('ishl', a, b)) for s in (16, 32)]"
    project.write(WRONG, loop, before="from masks import mask\n")
    project.commit()
    helper.write_text("def mask(size): return 15\n")
    assert project.check("rules.py", "--since=HEAD").failing == [
        "(('ishl@32', 'a', ('iand', 'b', 15)), ('ishl', 'a', 'b'))"
    ]


FLUSH = "'!nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, 32)'"


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (WRONG, "(('ineg', a), a, 'options->has_x')", 0),
        ("(('ineg(is_used_once)', a), a, 'options->has_x')", WRONG, 1),
        ("(('iadd', '#a(is_not_const)', b), b)", "(('iadd(is_used_once)', '#a(is_not_const)', b), b)", 0),
        (WRONG, "(('ineg', 'a@32'), a)", 0),
        (WRONG, "(('ineg', '#a(is_odd)'), a)", 0),
        ("(('fmul@32', a, 0.0), 0.0)", "(('fmul@32(nsz)', a, 0.0), 0.0)", 0),
        ("(('fne@1', 'a@32', a), False)", "(('fneu', 'a@32', a), False)", 0),
        ("(('ineg', 'a@32'), a)", WRONG, 1),
        ("(('ineg', '#a(is_odd)'), a)", WRONG, 1),
        ("(('ineg(only_lower_8_bits_used)', a), a)", WRONG, 1),
        (WRONG, "(('ineg', a), ('inot', a))", 1),
        (WRONG, "(('ineg', '#a(is_not_const)'), a)", 1),
        ("(('fmul@32(nsz)', a, 0.0), 0.0)", "(('fmul@32', a, 0.0), 0.0)", 1),
        (f"(('fadd@32', a, 0.0), a, {FLUSH})", "(('fadd@32', a, 0.0), a)", 1),
        (
            "(('fdiv@32', a, b), ('fmul', a, ('frcp', b)), 'options->lower_fdiv')",
            "(('fdiv@32', a, b), ('fmul', a, ('frcp', b)))",
            1,
        ),
    ],
)
def test_an_edited_finding_fails_only_if_it_got_worse(project, old, new, status):
    project.write(old)
    project.commit()
    project.write(new)
    result = project.check("rules.py", "--since=HEAD")
    assert (result.status, result.rules[0]["accepted"]) == (status, None if status else "no worse than at HEAD")


def test_another_dialect_is_another_meaning(project):
    rules = (
        WRONG,
        "(('iand', ('fneu', 'a@32', 0.0), ('flt', 'a(is_a_number)', 1.0)),"
        " ('iand', ('fneu', a, 0.0), ('inot', ('fge', a, 1.0))))",
    )
    project.write(*rules, dialect="26.2")
    project.commit()
    project.write(*rules, dialect="25.1")
    result = project.check("rules.py", "--since=HEAD")
    assert [x["accepted"] for x in result.rules] == ["no worse than at HEAD", None]
    assert len(result.failing) == 1


def test_an_opcode_that_changed_its_meaning(project, mesa_source):
    from nirverify.audit.source import OPCODES, Source

    for name in Source.read(mesa_source).texts:
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(mesa_source / name, project.root / name)
    rule = "(('ixor', 'a', 'a'), 0)"
    (project.root / "rules.py").write_text(f"rules = [{rule}, {WRONG}]")
    project.commit()
    opcodes = project.root / OPCODES
    opcodes.write_text(opcodes.read_text().replace('"src0 ^ src1"', '"src0 | src1"'))
    for options in [], ["--mesa=."]:
        result = project.check("rules.py", "--since=HEAD", *options)
        assert (result.failing, result.report["not_judged"]["unchanged"]) == ([rule], 1)


def test_three_dots_compare_with_the_fork_point(project):
    project.write(RIGHT, WRONG)
    project.commit()
    project.git("branch", "topic")
    project.write(RIGHT)
    project.commit()
    project.git("switch", "topic")
    names = "main", "main...", "main...HEAD", "main...topic"
    assert [project.check(".", f"--since={name}").status for name in names] == [1, 0, 0, 0]
    assert "not what is checked out" in project.refusal(".", "--since=topic...main")


def test_a_revision_that_does_not_load_excuses_nothing(project):
    project.write(WRONG, "(")
    project.commit()
    project.write(WRONG)
    result = project.check("rules.py", "--since=HEAD")
    assert result.failing == [WRONG]
    assert "does not load at HEAD" in result.remarks("since")[0]


def test_it_explains_itself_without_the_revision(project, tmp_path):
    project.write(WRONG)
    assert "git checkout" in project.refusal("rules.py", "--since=HEAD")
    project.git("init")
    assert project.check("rules.py", "--since=HEAD").failing == [WRONG]
    project.commit()
    project.commit()
    for name in "nowhere", "", "--all", "HEAD~1..HEAD", "^HEAD":
        assert "git knows no commit" in project.refusal("rules.py", f"--since={name}")
    project.git("clone", "--depth=1", project.root.as_uri(), str(tmp_path / "shallow"))
    assert "git fetch --unshallow" in project.refusal(tmp_path / "shallow", "--since=HEAD~1")


@pytest.mark.parametrize(("commit", "status"), [("0e6581b87dc", 1), ("66e917fff694", 0)])
def test_the_shift_merge_fails_and_its_fix_passes(mesa_git, tmp_path, commit, status):
    from benchmarks.history import CORE, Replay

    report, actual = Replay(mesa_git, tmp_path).check(commit, CORE, "--opcode=?sh?")
    assert actual == status
    assert len(report["rules"]) == 12
    assert {x["verdict"] for x in report["rules"]} <= ({"wrong", "proved"} if status else {"proved"})


def test_a_new_rule_that_shadows_an_old_one_brings_a_warning(project):
    old = ["(('ixor', a, a), 0)", "(('ixor', a, a), 0)", "(('isub', a, 1), ('iadd', a, -1))"]
    project.write(*old)
    project.commit()
    project.write("(('isub', a, b), ('iadd', a, ('ineg', b)))", *old)
    assert [(x["kind"], x["line"]) for x in project.check(".", "--since=HEAD").report["remarks"]] == [("shadowed", 8)]
