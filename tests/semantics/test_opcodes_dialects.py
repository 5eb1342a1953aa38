"""Which opcodes each Mesa release has, against that release's nir_opcodes.py."""

import subprocess

import pytest

from nirverify.semantics.dialect import Dialect, TreeOpcode
from nirverify.semantics.opcodes import native_opcodes, opcodes_of, unsized_conversions

OPCODES_PY = "src/compiler/nir/nir_opcodes.py"


def declared(source):
    scope = {"xrange": range}
    exec(source, scope)
    return {
        name: (
            [opcode.output_type, *opcode.input_types],
            [opcode.output_size, *opcode.input_sizes],
            "commutative" in opcode.algebraic_properties,
        )
        for name, opcode in scope["opcodes"].items()
    }


def modelled(dialect):
    def describe(opcode):
        kinds = (opcode.output, *opcode.inputs)
        return [f"{kind.base}{kind.bits or ''}" for kind in kinds], [k.components for k in kinds], opcode.commutative

    return {name: describe(opcodes_of(dialect)[name]) for name in native_opcodes(dialect)}


def test_a_release(mesa_source):
    dialect = Dialect.parse((mesa_source / "VERSION").read_text())
    theirs = declared((mesa_source / OPCODES_PY).read_text())
    assert len(theirs) == {"25.0": 468, "26.1": 497}[str(dialect)]
    assert modelled(dialect) == theirs


def test_every_branch_point_from_17_0_to_25_0(mesa_git):
    def git(*args):
        return subprocess.check_output(["git", f"--git-dir={mesa_git}", *args], text=True)

    versions = set()
    for bump in git("log", "--format=%H", "--since=2017-01-01", "--until=2025-03-01", "--", "VERSION").split():
        dialect = Dialect.parse(git("show", f"{bump}^:VERSION"))
        assert modelled(dialect) == declared(git("show", f"{bump}^:{OPCODES_PY}")), dialect
        versions.add(dialect.version)
    assert versions >= {(17, 0), (19, 2), (20, 3), (22, 3), (24, 0), (25, 0)}


@pytest.mark.parametrize(("version", "name"), [((26, 2), "fne"), ((26, 2), "umul_low"), ((19, 2), "fneu")])
def test_an_opcode_of_another_era_is_accepted_but_not_native(version, name):
    assert opcodes_of(Dialect.of(version))[name].meaning
    assert name not in native_opcodes(Dialect.of(version))


def test_conversions_are_real_opcodes_until_they_are_unsized():
    old, new = Dialect.of((17, 0)), Dialect.of((19, 2))
    assert not unsized_conversions(old)
    assert opcodes_of(old)["b2f"].inputs[0].bits == opcodes_of(old)["flt"].output.bits == 32
    assert unsized_conversions(new)["b2f"] == ("bool", "float")
    for name, (source, result) in unsized_conversions(new).items():
        assert name not in opcodes_of(new)
        sized = opcodes_of(new)[f"{name}32"]
        assert (sized.inputs, sized.output) == (((source, 0, 0),), (result, 32, 0))


def test_a_tree_replaces_and_adds_opcodes():
    unreadable = [TreeOpcode(name, "int", 0, ("int",), (0,), False, None) for name in ("ineg", "inovel")]
    stock = Dialect.of()
    tree = Dialect(stock.version, stock.features, tuple(unreadable))
    assert [opcodes_of(tree)[name].meaning for name in ("ineg", "inovel")] == [None, None]
    assert native_opcodes(tree) - native_opcodes(stock) == {"inovel"}
    assert opcodes_of(stock)["ineg"].meaning
