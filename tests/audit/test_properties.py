import shutil

import pytest
from click.testing import CliRunner

from nirverify.audit.checkout import Audit
from nirverify.audit.properties import Standing, declared_properties, prove_property
from nirverify.audit.recording import features_read_by
from nirverify.audit.source import OPCODES, VERSION, Source
from nirverify.cli import main
from nirverify.semantics.audited import COMMUTATIVE
from nirverify.semantics.dialect import NEWEST, Dialect, Feature
from nirverify.semantics.opcodes.faults import FALSE_PROPERTIES
from nirverify.semantics.opcodes.registry import DEFINITIONS


@pytest.fixture
def tree_with(mesa_26_1, tmp_path):
    def make(*lines):
        for name in (VERSION, OPCODES):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(mesa_26_1 / name, tmp_path / name)
        with (tmp_path / OPCODES).open("a") as file:
            file.write("\n".join(["", *lines, ""]))
        return tmp_path

    return make


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_a_released_tree_has_just_the_listed_faults(mesa_source):
    audit = Audit(Source.read(mesa_source))
    standings = {
        (written.name, found.name): found.standing
        for written in audit.definitions
        for found in declared_properties(audit.examine(written, 5, trust_record=True).definition, audit.dialect, 10)
    }
    names = {written.name for written in audit.definitions}
    listed = [key for key, fault in FALSE_PROPERTIES.items() if key[0] in names and audit.dialect.version < fault.until]
    assert len(standings) > 200
    assert {key: x for key, x in standings.items() if x != Standing.PROVED} == dict.fromkeys(listed, Standing.FAULT)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ('binop("new", tint, _2src_commutative, "src0 - src1")', "op(src1, src0): 0x"),
        ('binop("new", tint, _2src_commutative, "bit_size == 8 ? src0 : src0 + src1")', "at 8 bits"),
        ('binop("new", tfloat, associative, "src0 + src1")', "op(src0, op(src1, next)): 0x"),
        ('triop("new", tint, selection, "src0 ? src1 : -src2")', "the arm that src0 picks: 0x"),
        ('binop("new", tint, selection, "src0 & src1")', "its types do not allow that"),
    ],
)
def test_a_false_property_is_shown(tree_with, line, shown):
    output = run("audit", tree_with(line), "--opcode=new").output
    assert "false: new is declared" in output
    assert shown in output


@pytest.mark.parametrize(("name", "declared"), [("isub", "_2src_commutative"), ("fadd", "associative")])
def test_a_new_false_property_alone_fails_the_audit(tree_with, name, declared):
    call = [f"--opcode={name}", "--opcode=amul", "--changed"]
    assert run("audit", tree_with(), *call).exit_code == 0
    result = run("audit", tree_with(f"opcodes['{name}'].algebraic_properties = {declared}"), *call)
    assert (result.exit_code, f"false: {name} is declared" in result.output) == (1, True)


def test_a_property_of_an_opcode_without_a_meaning_is_undecided(tree_with):
    output = run("audit", tree_with('binop("new", tint, _2src_commutative, "0")'), "--opcode=new").output
    assert "undecided: new is declared 2src_commutative" in output


@pytest.mark.parametrize("name", ["new", "isub"])
@pytest.mark.parametrize(("declared", "verdict"), [('""', "proved"), ("_2src_commutative", "wrong")])
def test_no_proof_rests_on_a_false_commutativity(tree_with, name, declared, verdict):
    tree = tree_with(f'opcodes.pop("{name}", None)', f'binop("{name}", tint, {declared}, "src0 - src1")')
    result = run("prove", f"(('{name}', a, 0), a)", "--mesa", tree)
    assert (result.exit_code, verdict in result.output) == (verdict == "wrong", True), result.output


def test_our_own_commutative_opcodes_in_every_dialect():
    """A definition is proved once for each setting of the features that it reads."""
    releases = sorted({(17, 0), NEWEST, *(feature.value[0] for feature in Feature)})
    cases = {
        (opcode, *features_read_by(opcode, dialect)): dialect
        for history in DEFINITIONS.values()
        for opcode, _, _ in history
        if opcode.commutative and opcode.meaning
        for dialect in map(Dialect.of, releases)
    }
    found = {(key[0].name, prove_property(key[0], COMMUTATIVE, x, 10).standing) for key, x in cases.items()}
    declared_falsely = {(name, Standing.FALSE) for name, declared in FALSE_PROPERTIES if declared == COMMUTATIVE}
    assert {x for x in found if x[1] != Standing.PROVED} == declared_falsely
