"""Against Mesa 26.2.3's own matcher. benchmarks/opt_live.py does the same for every rule."""

import itertools
from random import Random

import pytest

from nirverify.engine.folding import folder_for
from nirverify.engine.matcher import RuleSet
from nirverify.ir import Function
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import DEFAULT_MODE
from tests.support import live
from tests.support.mesa26 import PASSES


@pytest.fixture(scope="module")
def rule_sets(mesa):
    return dict(zip(PASSES, live.rule_sets(mesa.rule_file()), strict=True))


def test_each_pair_of_the_corpus_byte_for_byte(shared, rule_sets):
    paths = sorted((shared / "nir-corpus" / "pairs").glob("*.pre.nir"))
    assert len(paths) > 60
    for path in paths:
        after = path.with_name(path.name.replace(".pre.", ".post.")).read_text()
        assert live.compare(path.read_text(), after, rule_sets[PASSES[0]])[1] == [], path.name


@pytest.mark.parametrize("name", PASSES)
def test_generated_shaders_with_conditions_switched_on(mesa, rule_sets, name):
    rule_set, fired = rule_sets[name], set()
    rules = rule_set.rules[::4]
    for label, source, conditions in live.generated_cases(rule_set, rules, Random(0), copies=1):
        for before, after in itertools.pairwise(mesa.run(live.mesa_steps, source, conditions, name, runs=2)):
            record, difference = live.compare(before, after, rule_set, conditions)
            assert not difference, "\n".join([label, *difference])
            fired.update(record.fired)
    assert len(fired.intersection(rules)) > 0.9 * len(rules)


def test_the_full_automaton_has_as_many_states_as_mesa_s(mesa, rule_sets):
    automaton = RuleSet(rule_sets[PASSES[1]].rules).automaton
    automaton.tables()
    assert len(automaton.states) == len(mesa.table(f"{PASSES[1]}_transform_offsets", "<H"))


@pytest.mark.parametrize("opcode", ["fneg", "fabs", "fadd", "fmul", "f2f64", "pack_half_2x16_rtz_split"])
def test_folded_nans_have_the_bits_of_mesa_s(mesa, opcode):
    folder, function = folder_for(Dialect.of(), DEFAULT_MODE), Function()
    arity, bits = len(folder.opcodes[opcode].inputs), folder.opcodes[opcode].output.bits or 32
    for values in ([0xFFD23456, 0x3F800000], [0x7FC00000, 0], [0x7F800000, 0xFF800000], [0x7F800000, 0]):
        sources = [(function.constant(32, [value]), (0,)) for value in values[:arity]]
        assert list(folder.fold(opcode, bits, 1, sources)) == mesa.fold(opcode, 32, *[[x] for x in values[:arity]])[0]
