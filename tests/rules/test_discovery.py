"""No rule goes unseen: it is loaded, or the run is refused with the cause."""

import os

import pytest

from nirverify.errors import InputError
from nirverify.rules.discovery import Sign, rule_files
from nirverify.rules.text import rule_text
from tests.rules.test_load import ADD, MUL, as_declared, write
from tests.support.loading import load_rules

BAD = "(('iadd', 'a', 1), 'a')"
HELPER = "import nir_algebraic\ndef emit(name, rules):\n    nir_algebraic.AlgebraicPass(name, rules)\n"
PASS = "nir_algebraic.AlgebraicPass('p', rules)"
PARSER = "import argparse, sys, nir_algebraic\nparser = argparse.ArgumentParser()\n"


def found(*paths):
    return [rule_text(rule) for rule in load_rules(paths, as_declared)]


@pytest.fixture(params=["plain", "tree"])
def folder(request, tmp_path):
    """It has one good file, so that the run would pass."""
    if request.param == "tree":
        write(tmp_path / "src/compiler/nir/nir_opcodes.py", "")
    write(tmp_path / "src/good.py", f"import nir_algebraic\nnir_algebraic.AlgebraicPass('good', [{MUL}])")
    return tmp_path / "src"


@pytest.mark.parametrize(
    "source",
    [
        f"from nir_algebraic import AlgebraicPass as P\nP('p', [eval({BAD!r})])",
        f"import nir_algebraic as n\ngetattr(n, 'Algebraic' + 'Pass')('p', [eval({BAD!r})])",
        f"from lib.second import emit\nemit('p', [eval({BAD!r})])",
        f"import sys; sys.path.append(sys.path[0] + '/..')\nimport above\nabove.emit('p', [eval({BAD!r})])",
        "table = []\nfor name in ['iadd']:\n    table.append(((name, 'a', 1), 'a'))",
        f"import good\nmine = [{BAD}]",
    ],
)
def test_a_directory_gives_up_its_rules(folder, source):
    write(folder / "x.py", source)
    write(folder.parent / "above.py", HELPER)
    if "lib." in source:
        write(folder / "lib/first.py", HELPER)
        write(folder / "lib/second.py", "from lib.first import emit")
    assert set(found(folder)) == {BAD, MUL}


def test_outside_a_tree_an_opcode_is_reason_enough_to_run_a_file(tmp_path):
    write(
        tmp_path / "x.py", "table = []\nfor n in [1]:\n    search = ('iadd', 'a', n)\n    table.append((search, 'a'))"
    )
    assert found(tmp_path) == [BAD]


def test_what_only_resembles_a_rule_file_is_harmless(folder):
    write(folder / "other.py", "'x'.startswith(('a', 'b'))\nraise SystemExit('was run')")
    write(folder / "table.py", "costs = [('iadd', 1), ('imul', 4)]")
    write(folder / "user.py", "import good")
    write(folder / "test_names.py", "import absent\nassert absent.knows('fadd')")
    write(folder / "lint.py", "lint_rules = ['E501']\nraise SystemExit('was run')")
    (folder / ".#good.py").symlink_to("nobody@host")
    assert found(folder) == [MUL]


def test_a_list_that_a_pass_of_the_tree_imports_counts_once(tmp_path):
    write(tmp_path / "src/compiler/nir/nir_opcodes.py", "")
    write(tmp_path / "src/common.py", f"shared = [{ADD}]")
    write(tmp_path / "src/x.py", "import common, nir_algebraic\nnir_algebraic.AlgebraicPass('x', common.shared)")
    assert [rule.pass_name for rule in load_rules([tmp_path], as_declared)] == ["x"]


def test_links_are_followed_once(folder, tmp_path_factory):
    elsewhere = write(tmp_path_factory.mktemp("elsewhere") / "x.py", f"x = [{BAD}]").parent
    for name, target in ("a", elsewhere), ("b", elsewhere), ("circle", folder):
        (folder / name).symlink_to(target)
    assert found(folder) == [MUL, BAD]


def test_a_virtual_environment_hides_only_its_own_folders(tmp_path):
    write(tmp_path / "pyvenv.cfg", "")
    write(tmp_path / "lib/x.py", f"x = [{MUL}]")
    write(tmp_path / "src/x.py", f"x = [{BAD}]")
    assert found(tmp_path) == [BAD]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text(f"x = [{BAD}]", "utf-16"), "UTF-16"),
        (lambda path: path.write_text(f"x = [{BAD}]", "utf-16-be"), "UTF-16"),
        (lambda path: path.symlink_to("gone.py"), "cannot follow the link"),
        (lambda path: path.with_suffix("").symlink_to("gone"), "cannot follow the link"),
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_text(HELPER), "no rules"),
        (lambda path: path.write_text(HELPER + "emit('p', [])"), "no rules"),
        (lambda path: path.write_text(f"def main():\n    x = [{BAD}]\nmain()"), "no rules"),
        (lambda path: path.write_text(f"x = [{BAD}"), "syntax error"),
        (lambda path: path.write_text("import nir_algebraic, absent"), "'absent' .it was run because"),
    ],
)
def test_what_cannot_be_read_is_an_error(folder, make, cause):
    make(folder / "x.py")
    with pytest.raises(InputError, match=rf"src/x\b.*{cause}"):
        found(folder)


@pytest.mark.parametrize(
    "source",
    [
        f"x = {{{BAD}}}",
        f"x = (rule for rule in [{BAD}])",
        f"x = map(tuple, [{BAD}])",
        f"def x():\n    yield {BAD}",
        f"import collections\nx = collections.deque([{BAD}])",
        f"x = {{'late': {{'int': frozenset([{BAD}])}}}}",
        f"x = {{'one': {BAD}}}",
        f"x = dict([{BAD}])",
        f"class X:\n    rules = [{BAD}]",
        f"x = {BAD}",
    ],
)
def test_any_collection_holds_rules(tmp_path, source):
    prelude = f"from itertools import count\nfrom sys import stdout\nendless = count()\nrules = [{MUL}]\n"
    assert found(write(tmp_path / "x.py", prelude + source)) == [MUL, BAD]


@pytest.mark.parametrize(
    ("declaration", "test"),
    [
        ("parser.add_argument('--gen', type=int, choices=[9, 11, 12], required=True)", "args.gen == 12"),
        ("parser.add_argument('gen', choices=['x', 'y'])", "args.gen == 'y'"),
        ("parser.add_argument('--gen', choices='xy', default='x'); parser.add_argument('--z', action='store_true')",
         "args.gen == 'y' and args.z"),
        ("g = parser.add_mutually_exclusive_group(required=True)\n"
         "for x in 'yz': g.add_argument('--' + x, action='store_true')", "args.z"),
        ("s = parser.add_subparsers(required=True, dest='c'); s.add_parser('x')\n"
         "s.add_parser('y').add_argument('n', choices='12')", "args.c == 'y' and args.n == '2'"),
    ],
)  # fmt: skip
def test_every_command_line_is_tried(tmp_path, declaration, test):
    body = f"args = parser.parse_args(sys.argv[1:])\nnir_algebraic.AlgebraicPass('p', [{MUL}] + [{BAD}] * bool({test}))"
    assert found(write(tmp_path / "x.py", f"{PARSER}{declaration}\n{body}")) == [MUL, BAD]


def test_rules_of_one_line_that_python_holds_equal_are_both_kept(tmp_path):
    body = "parser.add_argument('n', choices=['1', '1.0'])\nx = [(('fmul', 'a', eval(parser.parse_args().n)), 'a')]"
    assert len(found(write(tmp_path / "x.py", PARSER + body))) == 2


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"if args.gen >= 12:\n    rules.append({BAD})", ":7: this cannot be checked"),
        (f"def add(n):\n    if n < 12:\n        return\n    rules.append({BAD})\nadd(args.gen)", ":9: this cannot"),
        ("nir_algebraic.AlgebraicPass('p', rules)\nif args.gen > 1: nir_algebraic.AlgebraicPass('q', [])", ":7: this"),
        (f"extra = [{BAD}]\nif args.gen >= 12:\n    rules += extra\n{PASS}", ":6: this cannot"),
        (f"extra = [{BAD}]\nrules += extra if args.gen >= 12 else []\n{PASS}", ":6: this cannot"),
        (f"import os\nextra = [{BAD}]\nif os.environ.get('NEW'): rules.extend(extra)\n{PASS}", ":7: this cannot"),
        (f"table = {{1: [], 12: [{BAD}]}}\nrules += table[args.gen]\n{PASS}", ":6: this cannot"),
        (f"rules += [rule for gen, rule in [(12, {BAD})] if gen <= args.gen]\n{PASS}", ":6: this cannot"),
        ("rules += [(('iadd', 'a', args.gen // 12), 'a')]", ":6: .*its text depends"),
        (f"try:\n    import absent\n    rules.append({BAD})\nexcept ImportError: pass", ":8: .*caught an error"),
        (f"def more():\n    return [{BAD}]", r":7: .*nothing calls more\(\)"),
        ("parser.add_argument('--n', choices='01'); 1 / int(parser.parse_args().n or 1)", ":6: with --n 0: ZeroDiv"),
        ("parser.add_argument('--n', choices=range(999)); parser.parse_args()", "256 combinations"),
    ],
)
def test_rules_that_no_run_reaches_are_an_error(tmp_path, body, cause):
    start = f"parser.add_argument('--gen', type=int, required=True)\nargs = parser.parse_args()\nrules = [{MUL}]\n"
    with pytest.raises(InputError, match=cause):
        found(write(tmp_path / "x.py", PARSER + start + body))


def test_an_optional_output_path_withholds_nothing(tmp_path):
    start = f"parser.add_argument('--out')\nargs = parser.parse_args()\nrules = [{MUL}]\n"
    body = f"if args.out:\n    open(args.out, 'w').write({PASS}.render())\nelse:\n    print({PASS}.render())"
    assert found(write(tmp_path / "x.py", PARSER + start + body)) == [MUL]


@pytest.mark.parametrize("text", ["# {}", "'{}'", '"\\"{}"', "'''it's\n''{}'''", '"""\\"""{}"""'])
def test_a_call_in_a_comment_or_a_string_declares_no_pass(tmp_path, text):
    call = "x.AlgebraicPass(name, [])"
    (tmp_path / "mention.py").write_text(text.format(call))
    (tmp_path / "call.py").write_text(f"{text.format(call)}\n{call}")
    assert rule_files(tmp_path) == {tmp_path / "call.py": Sign.DECLARED}
