"""A rule that its tree cannot build is an error, and a tree beyond our model is named as one."""

import shutil

import pytest

import nirverify
from nirverify.audit.source import GENERATOR, NIR, VERSION, Source
from nirverify.errors import InputError
from nirverify.loading import load

HEADERS = (f"{NIR}/nir.h", f"{NIR}/nir_shader_compiler_options.h", "src/compiler/shader_info.h")
MANY = "a"
for _ in range(9):
    MANY = f"('iadd', {MANY}, b)"

# Each rule, and what Mesa 26.1 and 25.0 have against it.
CASES = [
    ("(('ineg(is_used_onse)', a), a)", "'is_used_onse'; did you mean 'is_used_once'", ...),
    ("(('ineg', '#a(is_pos_power_of_too)'), a)", "did you mean 'is_pos_power_of_two'", ...),
    ("(('ineg(is_only_used_by_terminate_if)', a), a)", "no condition", ...),
    ("(('ineg', 'a(is_used_once)'), a)", "on an opcode only", ...),
    ("(('ineg', 'a(instr)'), a)", "no condition", ...),
    ("(('ineg(is_mine)', 'a(is_in_header)'), a, 'gen > 1 && MINE')", None, None),
    ("(('ineg', a), a, '!options->lower_bitop')", "did you mean 'options->lower_bitops'", ...),
    ("(('ineg', a), a, 'option->lower_bitops')", "did you mean 'options'", ...),
    ("(('ineg', a), a, 'info->stag == 0')", "did you mean 'info->stage'", ...),
    ("(('ineg', a), a, 'options->lower_int64_options & nir_lower_imul46')", "did you mean 'nir_lower_imul64'", ...),
    ("(('ineg', a), a, 'options->lower_int64_options & nir_lower_imul64')", None, None),
    ("(('fne', a, b), ('fneu', a, b))", "no opcode 'fne'; did you mean", ...),
    ("(('b2i32', ('i2b', 'a@32')), a)", "no opcode 'i2b'", ...),
    ("(('inot', 'a@bool'), a)", "Malformed variable name", None),
    ("(('fneg(contract)', a), a)", None, "no mark 'contract'"),
    ("(('fneg(nsz, nnan)', a), a)", "a space", ...),
    ("(('fneg(is_used_once,is_used_by_if)', a), a)", "assert len(cond) <= 1", ...),
    ("(('ineg', 'a1'), 'a1')", "isalpha", ...),
    ("(('ineg', '#a'), a, when('a > 0'))", "no when", ...),
    ("(ignore_exact('fneg', a), a)", "no ignore_exact", None),
    ("(('ineg', a), a, 'true', TestStatus.XFAIL)", None, "no TestStatus"),
    ("(('ineg', a), a, TestStatus.XFAIL)", "third element", "no TestStatus"),
    (f"({MANY}, a)", "too many commutative", ...),
]
START = """from nir_algebraic import *; a, b = 'ab'
print('#include "mine.h"\\nstatic bool\\nis_mine(const nir_alu_instr *instr) { return true; }')
AlgebraicPass('mine', params=[('unsigned', 'gen')], transforms=[
"""


def copy_of(original, root, *others):
    for name in (*Source.read(original).texts, *others):
        if (original / name).exists():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original / name, root / name)
    return root


def driver(root, rules):
    (root / "src/mine").mkdir()
    (root / "src/mine/mine.h").write_text("#define MINE 1\nbool is_in_header(void *, const nir_alu_instr *, int, int);")
    (root / "src/mine/x.py").write_text(START + "".join(f"{rule},\n" for rule in rules) + "])")
    return root / "src/mine/x.py"


def test_each_rule_that_cannot_be_built_is_listed(mesa_source, tmp_path):
    file = driver(copy_of(mesa_source, tmp_path, *HEADERS), [case[0] for case in CASES])
    with pytest.raises(InputError) as caught:
        load([file])
    errors = dict(line.removeprefix(f"{file}:").split(": ", 1) for line in str(caught.value).splitlines())
    is_new = (mesa_source / VERSION).read_text().startswith("26")
    for line, (rule, new, old) in enumerate(CASES, 4):
        expected, error = new if is_new or old is ... else old, errors.get(str(line))
        assert expected in (error or "") if expected else error is None, (rule, errors)
    assert len(load([file], is_past=True)) == len(CASES)


def test_a_declared_dialect_or_a_pasted_rule_is_no_way_around(mesa_26_1, tmp_path):
    root, (rule, cause, _) = copy_of(mesa_26_1, tmp_path, *HEADERS), CASES[0]
    with pytest.raises(InputError, match=cause):
        load([driver(root, [rule])], dialect="26.1")
    with pytest.raises(InputError, match=cause):
        nirverify.prove(rule, mesa=root)


def test_what_a_partial_checkout_lacks_is_not_held_against_a_rule(mesa_25_0, tmp_path):
    root = copy_of(mesa_25_0, tmp_path)
    (root / GENERATOR).unlink()
    for name in "nir.h", "nir_shader_compiler_options.h":
        (root / "src/compiler/nir" / name).unlink(missing_ok=True)
    file = driver(root, ["(('ineg', 'a(is_in_header)'), a, 'options->x && MINE')", "(('fneg(contract)', a), a)"])
    file.with_name("mine.h").unlink()
    with pytest.raises(InputError, match=r"^[^\n]*x.py:5: .*25.0 has no mark 'contract'$"):
        load([file])


def test_a_name_from_a_header_that_the_checkout_lacks_is_not_held_against_a_rule(mesa_26_1, tmp_path):
    root = copy_of(mesa_26_1, tmp_path)
    file = driver(root, ["(('ineg', 'a(is_in_header)'), a, 'IN_THAT_HEADER')"])
    with pytest.raises(InputError, match="IN_THAT_HEADER"):
        load([file])
    file.with_name("mine.h").unlink()
    assert len(load([file])) == 1


def test_a_whole_tree_has_no_such_rule(mesa_26_1):
    assert len({rule.place.file for rule in load([mesa_26_1])}) == 23


@pytest.mark.parametrize(("version", "notices"), [("26.2.1", 0), ("27.0.0-devel", 1)])
def test_a_newer_tree_is_named(mesa_26_1, tmp_path, caplog, version, notices):
    root = copy_of(mesa_26_1, tmp_path)
    (root / VERSION).write_text(version)
    load([driver(root, ["(('ineg', a), a)"])])
    assert caplog.text.count("is newer than 26.2") == notices
