import fcntl
import signal
import subprocess
import sys
import textwrap
import time

import pytest

from nirverify.errors import InputError
from nirverify.rules import limits
from nirverify.rules.load import find_tree
from nirverify.rules.text import rule_text
from nirverify.rules.tree import nodes
from nirverify.semantics.dialect import Dialect
from tests.support.loading import load_rules

ADD, MUL = "(('iadd', 'a', 0), 'a')", "(('imul', 'a', 1), 'a')"


def as_declared(path, declared):
    return Dialect.parse(declared or "26.2")


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(textwrap.dedent(source).lstrip("\n").encode())
    return path


@pytest.fixture
def load(tmp_path):
    return lambda source: load_rules([write(tmp_path / "my rulés.py", source)], as_declared)


def test_each_rule_knows_its_line(load):
    rules = load(f"""
        def twice(rule):
            return [tuple(list(tuple(list(part)) for part in rule)) for _ in range(2)]
        def zero(op):
            return ((op, 'a', 0), 'a')
        rules = [
            {ADD},
            {ADD},
            zero('ior'),
            *twice((('ineg', 'a'), ('inot', 'a'))),
            (('ixor', 'a', 0), 'a') + ('options->x',),
        ]
        for op in ('ishl', 'ushr'):
            rules.append(
                ((op, 'a', 0),
                 'a'))
        rules += [((op, 'a', 'a'), 'a') for op in ('imin', 'imax')]
    """)
    assert [rule.place.line for rule in rules] == [6, 7, 4, 9, 9, 10, 14, 14, 16, 16]


def test_spans(load):
    source = """import nir_algebraic; a = 'a'; op = 'fneg'; ign = nir_algebraic.ignore_exact
rules = ['é' and (('fadd@{}'.format(32), (op, a), nir_algebraic.ignore_exact('fabs', "#b")), ('f' + 'neg', a))]"""
    (rule,) = load(source)
    line = source.split("\n")[1].encode()
    spans = [node.span for side in (rule.search, rule.replace) for node in nodes(side)]
    written = [span and line[span.column : span.end].decode() for span in spans]
    assert written == ["'fadd@{}'", "op", "a", "'fabs'", '"#b"', "'f' + 'neg'", "a"]


def test_a_driver_file_runs_and_writes_nothing(load, tmp_path):
    write(tmp_path / "common.py", f"shared = [{MUL}]")
    rules = load(f"""
        import argparse, pathlib, sys
        from common import shared
        def main():
            parser = argparse.ArgumentParser()
            parser.add_argument('-p', '--import-path', required=True)
            parser.add_argument('--gen', type=int, required=True)
            parser.add_argument('--out-tests')
            parser.add_argument('output')
            args = parser.parse_args()
            sys.path.insert(0, args.import_path)
            import nir_algebraic
            status, when = nir_algebraic.TestStatus.XFAIL, nir_algebraic.TransformCondExpr
            late = nir_algebraic.AlgebraicPass('late', [{ADD} + (when('1'), status)], [('int', 'x')], build_tests=True)
            with open(args.output, 'w') as f:
                f.write(late.render() + late.render_tests())
            pathlib.Path(__file__).with_name('out.c').write_text('x')
            print(nir_algebraic.AlgebraicPass('early', shared).render(), sys.stdin.read())
        if __name__ == '__main__':
            sys.exit(main())
    """)
    assert [(rule.pass_name, rule.place.line, rule.when, rule.test_status) for rule in rules] == [
        ("late", 13, "1", "XFAIL"),
        ("early", 17, None, None),
    ]
    assert {path.name for path in tmp_path.iterdir()} == {"common.py", "my rulés.py"}


@pytest.mark.parametrize(
    ("source", "passes"),
    [
        (f"x = [{ADD}]\ny = [{ADD}]", ["x", "y"]),
        (f"x = [{ADD}]\ny = [{MUL}]\nboth = x + y\nalias = both", ["both", "both"]),
        (f"x = ({ADD}, {MUL})", ["x", "x"]),
        (f"one = {ADD}\nx = [one]", ["x"]),
        (f"x = {{'early': [{ADD}], 'late': [{MUL}]}}", ["early", "late"]),
        ("units = [('iadd', 0), ('imul', 1)]\nx = [((op, 'a', unit), 'a') for op, unit in units]", ["x", "x"]),
        ("_t = [(('iadd', 'ior'), 0)]\nx = [((op, 'a', z), 'a') for ops, z in _t for op in ops]", ["x", "x"]),
        ("import collections\nx = [collections.namedtuple('R', 's r')(('iadd', 'a', 0), 'a')]", ["x"]),
        (f"\ufeff# naïve\r\nif True:\r\n\tx = [{ADD}]\r\n", ["x"]),
    ],
)
def test_plain_lists(load, source, passes):
    assert [rule.pass_name for rule in load(source)] == passes


@pytest.mark.parametrize(("version", "sizes"), [("19.2", [1, 32]), ("25.1", [1, 8, 16, 32]), ("26.2", [1, 32])])
def test_the_declared_dialect_reaches_the_file(load, version, sizes):
    rules = load(f"""
        NIRVERIFY_DIALECT = "{version}"
        from nir_opcodes import type_sizes
        rules = [(('iand', f'a@{{size}}', 'a'), 'a') for size in type_sizes('bool')]
    """)
    assert [(str(rule.dialect), rule.assignments) for rule in rules] == [(version, ((size,),)) for size in sizes]


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("", 0, "no rules"),
        ("\nx = = 1", 1, "syntax error"),
        ("x = 1\nrules = [(('iadd', a, 0), a)]", 2, "define a = 'a'"),
        (f"rules = [{ADD}\n{ADD}]", 1, "comma missing"),
        (f"rules = [{ADD},\n('iadd', 'a', 0)]", 2, "is not a rule"),
        (f"rules = [{ADD}]\nmore = [('iadd', 'a', 0), 'a']", 2, "is not a rule"),
        (f"rules = [{ADD}, None]", 1, "None is not a rule"),
        ("rules = [(('iadd', 'a', lambda: 0), 'a')]", 1, "<function> is not a tuple"),
        ("NIRVERIFY_DIALECT = 25.1", 1, "string literal"),
        ("x = 1\nNIRVERIFY_DIALECT = 'new'", 2, "not a Mesa version"),
        ("try:\n  1 / 0\nexcept Exception:\n  exit(1)", 2, "ZeroDivisionError"),
        ("raise ValueError('\\x1b[2J')", 1, r"\\x1b\[2J"),
        ("import os; os._exit(0)", 0, "ended its process"),
        ("import os; os.abort()", 0, r"with signal 6 \(Abort"),
        ("open('table.txt')", 1, "build the path from __file__"),
        ("x = 'a'\nfor _ in range(9999): x = ('ineg', x)\nrules = [(x, 'a')]", 0, "nested too deeply|100 levels"),
        ("x = bytearray(5 << 30)", 1, "more memory than the limit"),
        (f"rules = [{ADD}] * 200_001", 0, "over the limit of 200,000"),
        ("x = 'a'\nfor _ in range(13): x = ('iadd', x, x)\nrules = [(x, 'a')] * 999", 0, "5,000,000 nodes"),
    ],
)
def test_faults_name_their_place(load, source, line, message):
    with pytest.raises(InputError, match=message) as caught:
        load(source)
    assert caught.value.place.line == line or not line


def test_all_bad_rules_are_reported_once(load):
    with pytest.raises(InputError) as caught:
        load(f"rules = [(('idd', 'a', 0), 'a') for _ in range(3)]\nrules += [{ADD}, (('iadd', 'a', 0), 'b')]")
    first, second = str(caught.value).split("\n")
    assert ".py:1: unknown opcode" in first
    assert ".py:2: variable 'b'" in second


def test_limits(load, monkeypatch):
    monkeypatch.setattr(limits, "FILE_SECONDS", 1)
    with pytest.raises(InputError, match="over the limit of 1 seconds"):
        load("import time; time.sleep(30)")
    with pytest.raises(InputError, match="16 MiB"):
        load("#" * (limits.FILE_BYTES + 1))


def test_missing_paths(tmp_path):
    with pytest.raises(InputError, match=r"absent\.py: cannot read"):
        load_rules([tmp_path / "absent.py"], as_declared)
    with pytest.raises(InputError, match="no rule files"):
        load_rules([tmp_path], as_declared)


def test_directories(tmp_path):
    unrelated = "raise SystemExit('was run')  # AlgebraicPass\n"
    tree, plain = tmp_path / "mesa", tmp_path / "plain"
    write(tree / "src/compiler/nir/nir_opcodes.py", unrelated + "table = [(('fadd', 1), 2)]")
    write(tree / "src/compiler/nir/tests/algebraic_parser_test.py", unrelated + "AlgebraicPass('test', [])")
    driver = write(tree / "src/x/x.py", f"import nir_algebraic\nnir_algebraic.AlgebraicPass('x', [{MUL}])")
    write(plain / "setup.py", unrelated)
    write(plain / "deep/mine.py", f"x = [\n    {ADD}]")
    assert (find_tree(driver), find_tree(plain)) == (tree, None)
    assert [rule_text(rule) for rule in load_rules([tmp_path, driver], as_declared)] == [MUL, ADD]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_its_parent(tmp_path, stop):
    lock = tmp_path / "lock"
    lock.touch()
    file = write(
        tmp_path / "slow.py",
        f"import fcntl, os; f = open({str(lock)!r}); fcntl.flock(f, fcntl.LOCK_EX); os.mkdir('ready')\n"
        "sum(range(10 ** 12))",
    )
    program = (
        "import pathlib, signal, sys; from nirverify.rules.load import Dialect, load_files\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "import tempfile; tempfile.tempdir = sys.argv[2]\n"
        "load_files([pathlib.Path(sys.argv[1])], lambda *_: Dialect.of())"
    )
    with subprocess.Popen([sys.executable, "-c", program, file, tmp_path], stderr=subprocess.DEVNULL) as parent:
        while not any(tmp_path.glob("nirverify-*/*/ready")):
            assert parent.poll() is None
            time.sleep(0.02)
        parent.send_signal(stop)
    start = time.monotonic()
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
    assert time.monotonic() - start < limits.FILE_SECONDS / 2


@pytest.mark.parametrize(
    ("version", "commit", "count"),
    [
        ("19.2", "a410823b3ede", 1163),
        ("20.3", "fb1793bf9c89", 1707),
        ("22.3", "dcaaeb56ef29", 2258),
        ("24.0", "67ad1142cf6a", 2527),
    ],
)
def test_older_core_files(mesa_git, tmp_path, version, commit, count):
    show = ["git", "--git-dir", mesa_git, "show", f"{commit}:src/compiler/nir/nir_opt_algebraic.py"]
    (tmp_path / "core.py").write_bytes(subprocess.check_output(show))
    assert len(load_rules([tmp_path / "core.py"], lambda *_: Dialect.parse(version))) == count
