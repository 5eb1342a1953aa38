"""Every transfer function is proved against the opcode semantics, and Mesa's are held to the same standard."""

import itertools
from functools import partial

import pytest

from nirverify.analysis.ranges import mesa_classes, mesa_signs
from nirverify.analysis.ranges.classes import (
    ANYTHING,
    class_of,
    letters_of,
    mapping,
    named,
    singles,
    union,
)
from nirverify.analysis.ranges.conditions import admitted
from nirverify.analysis.ranges.mesa_signs import ABOVE, ANY_SIGN, BELOW, ZERO, Signs, signs_of
from nirverify.analysis.ranges.proof import Evaluation, arithmetic_lemma, is_in, refute
from nirverify.analysis.ranges.proved import UNKNOWN
from nirverify.analysis.ranges.steps import DOTS, WAVES, Factors, Step
from nirverify.analysis.ranges.transfers import TRANSFERS, transfer
from nirverify.semantics.condition import Operand
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import FLOAT_SIZES, FLUSHES, Machine
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.range_conditions import analysed_conditions
from nirverify.smt.solvers import ask_solver
from nirverify.terms import BOOL, bv, core, fp, logic
from nirverify.terms.evaluate import evaluate
from tests.support.ranges import SOURCE_SIZES, members, sighted, sightings, steps_of

NEW, OLD = Dialect.of((26, 2)), Dialect.of((25, 1))
DIALECTS = [
    Dialect.of(version) for version in sorted({feature.value[0] for feature in Feature} | {(18, 3)}, reverse=True)
]
HARDWARE = {"frcp", "fsqrt", "frsq", "fexp2", "flog2", "fpow", "ftanh", *WAVES}


def is_impossible(formula):
    return ask_solver(formula, 600).status == "unsat"


@pytest.mark.parametrize("bits", FLOAT_SIZES)
@pytest.mark.parametrize(("operation", "count"), [(fp.add, 2), (fp.mul, 2), (fp.fma, 3)])
def test_arithmetic_tables_are_proved(operation, count, bits):
    operands = [fp.from_bits(bv.var(name, bits)) for name in "abc"[:count]]
    result = operation(Machine(NEW, None).rounding(bits), *operands)
    assert is_impossible(~arithmetic_lemma(result, result))


@pytest.fixture(scope="module")
def proved():
    """Dialects and opcodes that give the same term share a proof."""
    return set()


@pytest.mark.parametrize("name", TRANSFERS)
def test_transfer_is_proved_at_every_size_and_in_every_dialect(name, proved):
    for dialect in DIALECTS:
        if name == "fsat" and not dialect.has(Feature.FSAT_CLEARS_NAN):
            continue  # the analysis knows nothing of it
        carries_nsz = "nsz" in opcodes_of(dialect)[name].controls
        for step, nsz in itertools.product(steps_of(name, dialect), (False, True)):
            if (nsz and not carries_nsz) or (carries_nsz and not nsz and not dialect.has(Feature.FP_MATH_CTRL)):
                continue
            step = step._replace(nsz=nsz)
            evaluation = Evaluation(step, dialect)
            claim = TRANSFERS[name], step._replace(opcode=name.removesuffix("_replicated")), evaluation.result
            if claim not in proved:
                assert refute(evaluation, partial(transfer, step)).status == "unsat", (step, dialect)
                proved.add(claim)


@pytest.mark.parametrize("name", ["fadd", "fmul", "fmin", "fsat", "ffloor", "fround_even", "ffract", "f2f16", "u2f16"])
def test_tables_are_the_best_possible(name):
    """Each class that a table gives does occur, at some size. Denormal sources are left out: the tables
    let one source be flushed and another not.
    """
    occurs, claimed = {}, {}
    for step in steps_of(name, NEW):
        if step.factors is Factors.UNRELATED:
            for given, results in sightings(step, NEW).items():
                occurs[given] = occurs.get(given, 0) | union(results)
                claimed[given] = claimed.get(given, 0) | transfer(step, *given)
    for given, classes in claimed.items():
        assert not occurs[given] & ~classes
        if not union(given) & named("dD") and (unseen := classes & ~occurs[given]):
            steps = [step for step in steps_of(name, NEW) if step.factors is Factors.UNRELATED]
            for single in singles(unseen):

                def without(*sources, given=given, single=single):
                    return ANYTHING & ~single if sources == given else ANYTHING

                assert any(refute(Evaluation(step, NEW), without).status == "sat" for step in steps), (
                    [*map(letters_of, given)],
                    letters_of(single),
                )


@pytest.mark.parametrize(
    ("step", "dropped"),
    [
        (Step("fmul", 64, 64, Factors.EQUAL), "z"),  # underflow
        (Step("fadd", 32, 32), "Z"),
        (Step("ffma", 16, 16), "n"),
        (Step("fdot3", 32, 32, Factors.OPPOSITE), "I"),
        (Step("fabs", 32, 32, nsz=True), "Z"),
        (Step("fsqrt", 32, 32), "Z"),
        (Step("b2i32", 32, 1), "d"),
        (Step("flt", 1, 32, reading="int"), "O"),
    ],
)
def test_a_broken_table_is_refuted(step, dropped):
    assert refute(Evaluation(step, NEW), lambda *given: transfer(step, *given) & ~named(dropped)).status == "sat"


@pytest.mark.parametrize("reading", ["float", "int", "uint"])
def test_each_value_is_in_the_one_class_that_constants_get(reading):
    for bits in SOURCE_SIZES[reading]:
        x = bv.var("x", bits)
        assert is_impossible(~is_in(x, UNKNOWN[reading], reading))
        for value in members(bits, reading, False):
            found = [single for single in singles(ANYTHING) if evaluate(is_in(x, single, reading), {x: value})]
            assert found == [class_of(value, bits, reading)]


def test_looking_through_flushes_and_selections_changes_no_class():
    a, b, plain = (fp.from_bits(bv.var(name, 32)) for name in "abc")
    wrapped = logic.ite(core.var("first", BOOL), -fp.flush(FLUSHES[32], a), fp.abs_(b))
    differs = logic.any_of(logic.ne(is_in(wrapped, single), is_in(plain, single)) for single in singles(ANYTHING))
    assert is_impossible(logic.eq(wrapped, plain) & differs)


@pytest.mark.parametrize(("dialect", "reading"), [(NEW, "float"), (OLD, "float"), (OLD, "int"), (OLD, "uint")])
def test_the_admitted_classes_give_what_the_prover_assumes(dialect, reading):
    for bits in SOURCE_SIZES[reading]:
        x = bv.var("x", bits)
        assert is_impossible(
            logic.any_of(
                is_in(x, admitted(each.name), reading)
                & ~each.premise(Machine(dialect, None), Operand([x], reading, False))
                for each in analysed_conditions(dialect)
            )
        )


def refute_old(name, rule):
    """A transfer function of the sign analysis, on a source of which Mesa knows all that it can."""
    evaluation = Evaluation(Step(name, 32, 32), OLD)
    answer = refute(evaluation, lambda a: ANYTHING if a & named("dD") else rule(signs_of(a)).classes())
    if answer.status == "sat":
        terms = evaluation.sources[0][0], evaluation.result
        return [letters_of(class_of(evaluate(term, answer.model), 32)) for term in terms]
    return answer.status


def test_the_fault_that_mesa_fixed_in_966a455bb912_is_refuted():
    """fexp2 of a whole number was taken to be whole."""
    fixed = partial(mesa_signs.transfer, Step("fexp2", 32, 32))
    assert refute_old("fexp2", lambda a: fixed(a)._replace(integral=a.integral)) == ["O", "s"]
    assert not any(
        union(results) & ~fixed(signs_of(a)).classes()
        for (a,), results in sightings(Step("fexp2", 32, 32), OLD).items()
        if not a & named("dD")
    )


def test_the_fault_that_mesa_fixed_in_81b4629636ae_is_refuted():
    """frsq was taken to be never negative."""
    assert refute_old("frsq", lambda a: Signs(ZERO | ABOVE)) == ["Z", "I"]
    assert refute_old("frsq", partial(mesa_signs.transfer, Step("frsq", 32, 32))) == "unsat"


def computed_floats(transfers, dialect):
    """One of each kind of dot product stands for the rest."""
    names = [name for name in transfers if name in TRANSFERS and name not in DOTS[1:]]
    return [step for name in names for step in steps_of(name, dialect) if step.reading == "float"]


_unflushed = mapping("d:s")  # a denormal result shows that this size is not flushed


def exceeds(classes, mask):
    return bool(mesa_classes.mask_of(_unflushed(classes)) & ~mask)


def test_which_entries_of_mesa_26_are_wrong_and_which_are_proved():
    wrong, unproved = set(), set()
    for step in computed_floats(mesa_classes.TRANSFERS, NEW):
        for given, results in sightings(step, NEW).items():
            mask = mesa_classes.transfer(step, *map(mesa_classes.mask_of, given))
            if exceeds(union(results), mask):
                wrong.add(step.opcode)
            if not union(given) & named("dD") and exceeds(transfer(step, *given), mask):
                unproved.add(step.opcode)
    assert wrong == {"b2i16", "b2i32", "b2i64", "ffma", "flrp", "frcp", "frsq", *WAVES[2:]}
    assert unproved - wrong - HARDWARE == {"fdot2", "ffmaz"}


def test_which_entries_of_may_2025_are_wrong():
    flags = [(True, True), (True, False), (False, False)]
    signs = (BELOW, ZERO, ABOVE, BELOW | ZERO, ZERO | ABOVE, BELOW | ABOVE, ANY_SIGN)
    states = [Signs(each, integral, *rest) for each in signs for integral in (False, True) for rest in flags]
    wrong = set()
    for step in computed_floats(mesa_signs.TRANSFERS, OLD):
        inputs = opcodes_of(OLD)[step.opcode].inputs
        if step.bits != 32 or inputs[0].base != "float" or step.factors is not Factors.UNRELATED:
            continue
        seen, rule = sighted(step, OLD), mesa_signs.TRANSFERS[step.opcode]
        for given in itertools.product(states, repeat=len(inputs)):
            if seen(*map(Signs.classes, given)) & ~rule(step, *given).classes():
                wrong.add(step.opcode)
                break
    assert wrong == {"ffma", "ffmaz", "fmul", "fpow", "fsign"}


@pytest.mark.parametrize(
    ("dialect", "opcode", "bits", "given", "impossible"),
    [
        (NEW, "fadd", 32, "w W", "Z"),
        (NEW, "fadd", 32, "w S", "s"),
        (NEW, "f2f16", 32, "w", "o"),
        (NEW, "i2f32", 32, "zo", "OWw"),
        (NEW, "flrp", 32, "zso zso zso", "n"),
        (NEW, "fpow", 32, "zso w", "Z"),
        (NEW, "flog2", 32, "s", "I"),
        (NEW, "fsqrt", 64, "s", "SWn"),
        (NEW, "frcp", 64, "s", "SWn"),
        (NEW, "frsq", 64, "s", "SWn"),
        (OLD, "fexp2", 32, "zsSwW", "n"),
        (OLD, "fmul", 32, "w w", "zn"),
        (OLD, "fadd", 32, "z w", "i"),
        (OLD, "frcp", 32, "i", "s"),
    ],
)
def test_entries_that_are_more_precise_than_mesas(dialect, opcode, bits, given, impossible):
    step = next(step for step in steps_of(opcode, dialect) if step.source_bits == bits)
    sources = [named(letters) for letters in given.split()]
    if dialect is NEW:
        of_mesa = mesa_classes.transfer(step, *map(mesa_classes.mask_of, sources))
    else:
        of_mesa = mesa_signs.transfer(step, *map(signs_of, sources)).classes()
    assert of_mesa & named(impossible)
    assert not transfer(step, *sources) & named(impossible)
