"""Changes that give a wrong rule more shaders, or another meaning, though its text looks as it did."""

import os
import shutil
from pathlib import Path

import pytest

from nirverify.audit.source import CONDITIONS, Source

RIGHT = "(('iadd', 'a', 0), 'a')"
BAD = "(('iadd', 'a', 1), 'a')"
SINCE, USE = "--since=HEAD", "--baseline=known.txt"
NO_SIGNED_ZEROS = "!nir_is_float_control_signed_zero_preserve(info->float_controls_execution_mode, 32)"


def bad(option=None, opcode="iadd@32", a="a"):
    return repr(((opcode, a, 1), "a", *[option] * bool(option)))


NARROWER = [
    (bad(), bad("options->x")),
    (bad("options->x || options->y"), bad("options->y")),
    (bad("arch > 6"), bad("arch > 7")),
    (bad(), bad(NO_SIGNED_ZEROS)),
    (bad(), bad(opcode="iadd@32(is_used_once)")),
    (bad(), bad(opcode="iadd@32(some_test)")),
    (bad(), bad(a="a(some_test)")),
    (bad(), bad(a="a(is_not_const)")),
    (bad(), bad(a="#a")),
    (bad(), bad(opcode="~iadd@32")),
    (bad(a="#a(is_unsigned_multiple_of_2)"), bad(a="#a(is_unsigned_multiple_of_4)")),
    (bad(a="a(is_not_negative)"), bad(a="a(is_gt_zero)")),
    ("(('iadd@32', a, '#b'), a)", "(('iadd@32', a, '#b'), a, when('some_test(b)'))"),
    ("(('iadd@32', a, 1), a)", "(('iadd@32', 1, 'a(is_not_const)'), a)"),
]
UNRELATED = [
    (bad("options->x"), bad("options->y")),
    (bad("options->x"), bad("!options->x")),
    (bad("options->x"), bad("options->y", a="#a")),
    (bad(a="a(some_test)"), bad(a="a(other_test)")),
    (bad(opcode="iadd@32(some_test)"), bad(opcode="iadd@32(other_test)")),
    (bad(opcode="iadd@32(is_used_once)"), bad(opcode="iadd@32(is_used_by_if)")),
    ("(('isub@32', 'a(some_test)', b), a)", "(('isub@32', a, 'b(some_test)'), a)"),
    ("(('iadd@32', a, '#b'), a, when('f(b)'))", "(('iadd@32', a, '#b'), a, when('g(b)'))"),
    ("(('isub@32', '#a', '#b'), a, when('f(b)'))", "(('isub@32', '#b', '#a'), b, when('f(b)'))"),
    ("(('iadd@32', ('inot', ('inot', a)), 1), a)", bad()),
]


def status_after(project, old, new, **options):
    project.write(old, **options)
    project.commit()
    project.write(new, **options)
    return project.check("rules.py", SINCE, "--no-warnings").status


@pytest.mark.parametrize(("wide", "narrow"), NARROWER)
def test_a_wrong_rule_may_only_be_narrowed(project, wide, narrow):
    assert (status_after(project, wide, narrow), status_after(project, narrow, wide)) == (0, 1)


@pytest.mark.parametrize(("old", "new"), UNRELATED)
def test_another_test_is_no_narrower(project, old, new):
    assert status_after(project, old, new) == 1


def test_a_guard_that_stood_for_a_mark(project):
    guarded, bare = (f"(('fmul@32', a, 0.0), 0.0{tail})" for tail in (f", {NO_SIGNED_ZEROS!r}", ""))
    assert status_after(project, guarded, bare, dialect="24.0") == 1


def test_the_rule_that_hid_a_wrong_one_goes(project):
    general = "(('iadd', a, b), ('isub', a, ('ineg', b)))"
    project.write(general, BAD, "(('ineg', a), a)")
    project.commit()
    for rules, failing in ([BAD], [BAD]), ([BAD, general], [BAD]), ([general, BAD], []):
        project.write(*rules)
        assert project.check("rules.py", SINCE).failing == failing


CORE, DRIVER = "src/compiler/nir/nir_opt_algebraic.py", "src/gallium/drivers/one/rules.py"
START = {CORE: {"nir_opt_algebraic": [], "late": []}, DRIVER: {"one_early": [], "one_late": []}}


@pytest.fixture
def tree(project, mesa_26_1):
    for name in Source.read(mesa_26_1).texts:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(mesa_26_1 / name, name)


def lay_out(files, bad_in):
    Path(DRIVER).unlink(missing_ok=True)
    for name, passes in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        calls = [f"AlgebraicPass({x!r}, [{RIGHT}, {BAD * ((name, x) == bad_in)}])\n" for x in passes]
        Path(name).write_text("from nir_algebraic import AlgebraicPass\n" + "".join(calls))


def renamed(name):
    return {CORE: START[CORE], name: START[DRIVER]}


SIBLING, STRANGER = "src/gallium/drivers/one/compiler/new.py", "src/gallium/drivers/two/rules.py"


@pytest.mark.parametrize(
    ("old", "files", "new", "status"),
    [
        ((DRIVER, "one_early"), START, (CORE, "nir_opt_algebraic"), 1),
        ((DRIVER, "one_early"), START, (DRIVER, "one_late"), 1),
        ((DRIVER, "one_early"), START | {SIBLING: {"one_early": []}}, (SIBLING, "one_early"), 1),
        ((DRIVER, "one_early"), renamed(STRANGER), (STRANGER, "one_early"), 1),
        ((DRIVER, "one_early"), renamed(SIBLING), (SIBLING, "one_early"), 0),
        ((CORE, "nir_opt_algebraic"), START, (DRIVER, "one_late"), 0),
    ],
)
def test_a_move(project, tree, old, files, new, status):
    lay_out(START, old)
    project.check("src", USE, "--update-baseline")
    project.commit()
    lay_out(files, new)
    assert [project.check(*way).status for way in (["src", SINCE], ["src", USE])] == [status] * 2


def test_an_older_baseline_learns_its_passes(project, tree):
    lay_out(START, (DRIVER, "one_early"))
    project.check("src", USE, "--update-baseline")
    known = Path("known.txt")
    noted = known.read_text()
    header, _, note, entry = noted.splitlines()
    assert note == f"# {entry.split()[1]} stands in: one_early"
    known.write_text(f"{header}\n{entry}\n")
    assert project.check("src", USE).status == 0
    project.check("src", USE, "--update-baseline")
    assert known.read_text() == noted
    lay_out(START, (DRIVER, "one_late"))
    assert "stands in one_late" in project.check("src", USE).remarks("stale")[0]
    lay_out(START, None)
    project.check("src", USE, "--update-baseline")
    assert known.read_text().split() == header.split()


def test_a_bumped_submodule(project, tmp_path, monkeypatch):
    project.write(RIGHT, "(('ineg', a), a)", name="sub/rules.py")
    inner = "-C", "sub"
    for command in ["init"], ["add", "."], ["commit", "-m", "first"]:
        project.git(*inner, *command)
    project.git("init")
    project.git("submodule", "add", "./sub", "sub")
    project.commit()
    project.write(RIGHT, "(('ineg', a), a)", BAD, name="sub/rules.py")
    project.git(*inner, "commit", "-am", "second")
    assert project.check("sub/rules.py", SINCE).failing == [BAD]
    project.commit()
    monkeypatch.chdir(tmp_path)
    assert project.check(project.root, "--since=HEAD~1").failing == [BAD]
    monkeypatch.chdir(project.root / "sub")
    assert project.check(".", SINCE).rules == []
    monkeypatch.chdir(project.root)
    project.git("update-index", "--cacheinfo", f"160000,{'1' * 40},sub")
    project.git("commit", "-m", "a commit that was never fetched")
    result = project.check(".", SINCE)
    assert (len(result.failing), "lacks 111111111111" in result.remarks("since")[0]) == (2, True)


@pytest.mark.parametrize("way", ["PYTHONPATH", "outside", "absolute"])
def test_a_helper_from_another_folder(project, tmp_path, monkeypatch, way):
    folder = tmp_path / "lib" if way == "outside" else project.root / "lib"
    folder.mkdir()
    (folder / "helper.py").write_text("ZERO = 0\n")
    if way != "absolute":
        monkeypatch.setenv("PYTHONPATH", os.path.relpath(folder), prepend=os.pathsep)
    insert = f"import sys; sys.path.append({str(folder)!r})\n" * (way == "absolute")
    project.write("(('iadd', a, ZERO), a)", before=f"{insert}from helper import ZERO\n")
    project.commit()
    environment = dict(os.environ)
    assert len(project.check("rules.py", SINCE).rules) == (way == "outside")
    (folder / "helper.py").write_text("ZERO = +1\n")
    assert project.check("rules.py", SINCE).failing == [BAD]
    assert dict(os.environ) == environment


@pytest.mark.parametrize(
    ("name", "old", "new", "options", "judged"),
    [
        ("nirverify.toml", "26.2", "25.1", [], 1),
        ("nirverify.toml", None, "25.1", [], 1),
        ("nirverify.toml", "25.1", None, [], 1),
        ("ci/gate.cfg", "26.2", "25.1", ["--config=ci/gate.cfg"], 1),
        ("nirverify.toml", "25.1", "25.1", [], 0),
        ("nirverify.toml", "26.2", "25.1", ["--dialect=24.0"], 0),
        ("nirverify.toml", "26.2", "25.1", ["--no-config"], 0),
    ],
)
def test_the_dialect_of_the_settings(project, name, old, new, options, judged):
    Path("rules.py").write_text(f"rules = [{RIGHT}]\n")
    Path("ci").mkdir()
    for dialect in old, new:
        project.commit()
        Path(name).write_text(f'dialect = "{dialect}"\n') if dialect else Path(name).unlink(missing_ok=True)
    assert len(project.check("rules.py", SINCE, *options).rules) == judged


def test_a_condition_that_no_model_vouches_for_is_edited(project, tree):
    helpers, header = Path(CONDITIONS), Path("src/compiler/nir/limits.h")
    parameters = "nir_search_state *state, nir_alu_instr *instr, unsigned src, unsigned count, uint8_t *swizzle"
    helpers.write_text(f"{helpers.read_text()}\nstatic bool some_test({parameters}) {{ return count < LIMIT; }}\n")
    header.write_text("#define LIMIT 1\n")
    Path("rules.py").write_text(f"rules = [{bad(a='a(some_test)')}, {bad(opcode='iadd@32(is_used_once)')}]")
    project.commit()
    header.write_text("#define LIMIT 2\n")
    assert [x["accepted"] for x in project.check("rules.py", SINCE).rules] == [None]
    helpers.write_text(helpers.read_text().replace("list_is_singular", "!list_is_empty"))
    assert len(project.check("rules.py", SINCE).failing) == 2
