"""The two arguments that spare a rule the full claim without float controls, held against that claim."""

from collections import Counter

from nirverify.checker.cases import examine
from nirverify.checker.controls import without_signed_zeros, without_specials
from nirverify.loading import load
from nirverify.prover.exact import prove
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.rules.lowerings import is_lowering
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context
from nirverify.terms import logic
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
