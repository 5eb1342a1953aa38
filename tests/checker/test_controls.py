"""The two arguments that spare a rule the full claim without float controls, held against that claim."""

from collections import Counter
from math import inf
from random import Random

from nirverify.checker.cases import examine
from nirverify.checker.controls import ignores_zero_signs, without_signed_zeros, without_specials
from nirverify.loading import load
from nirverify.prover.exact import prove
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.rules.lowerings import is_lowering
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.opcode import apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.context import Context
from nirverify.terms import FLOATS, bv, logic, softfloat
from nirverify.terms.evaluate import evaluate
from tests.checker.test_verdicts import CASES

ARGUMENTS = {
    "zero signs": (without_signed_zeros, [("nsz",)]),
    "undefined search": (without_specials, [("nnan",), ("ninf",), ("nnan", "ninf")]),
}


def test_testing_finds_nothing_that_an_argument_ruled_out():
    known = [parse_text(text, Dialect.of()) for dialect, _, text in CASES if dialect == "26.2"]
    rules = [rule for rule in load([]) + known if rule.dialect == Dialect.of() and rule.assignments]
    used, context = Counter(), Context(0.5)
    for rule in rules:
        instance = Instance(rule, min(rule.assignments, key=lambda sizes: sum(abs(x - 32) for x in sizes)))
        claim = encode(instance)
        if not claim.computes_floats or is_lowering(rule) or prove(claim, context, only_test=True).status == "sat":
            continue
        if not (proved := examine(instance, context, explain=False).proved):
            continue
        for method, (attempt, lacking) in ARGUMENTS.items():
            answer = attempt(instance, proved, context, False).answer
            if answer.status == "sat":
                break
            if answer.method == method:
                used[method] += 1
                for marks in lacking:
                    full = encode(instance, Encoding(proved.granted, missing=dict.fromkeys(marks, logic.TRUE)))
                    assert prove(full, context, only_test=True).status != "sat", (rule, marks)
    assert min(used[method] for method in ARGUMENTS) > 20


def computed(opcode, operands):
    """At 32 bits, and without the sign of a zero result."""
    sources = [
        [bv.const(softfloat.encode(FLOATS[width], x) if kind.base == "float" else x, width) for x in values]
        for kind, values in zip(opcode.inputs, operands, strict=True)
        for width in [kind.bits or 32]
    ]
    results = [
        (evaluate(x.bits, {}), x.bits.width) for x in apply(opcode, Machine(Dialect.of(), FloatMode()), 32, sources)
    ]
    return [0 if opcode.output.base == "float" and bits == 1 << width - 1 else bits for bits, width in results]


def test_no_opcode_that_is_said_to_ignore_zero_signs_sees_one():
    random, choices = Random(1), {True: [0.0, 0.0, 1.0, -1.0, inf], False: [0, 1]}
    reading = [x for x in opcodes_of(Dialect.of()).values() if any(kind.base == "float" for kind in x.inputs)]
    ignoring = [x for x in reading if ignores_zero_signs(x, 32, Dialect.of())]
    assert 100 < len(ignoring) < len(reading)
    for opcode in ignoring * 8:
        operands = [random.choices(choices[kind.base == "float"], k=kind.components or 1) for kind in opcode.inputs]
        flipped = [[-x if x == 0 and random.random() < 0.7 else x for x in values] for values in operands]
        assert computed(opcode, operands) == computed(opcode, flipped), (opcode.name, flipped)
