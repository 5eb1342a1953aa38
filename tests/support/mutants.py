"""Mutates rules that pass, and holds the prover's verdict on each mutant against Mesa's folder."""

import random
from collections import Counter, defaultdict
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from unittest import mock

from nirverify.checker.judge import judge
from nirverify.checker.results import Verdict
from nirverify.errors import InputError
from nirverify.rules.parse import parse_rule, parse_text
from nirverify.rules.shapes import shape_of
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Constant, Expression, Variable
from nirverify.semantics.dialect import Dialect
from nirverify.smt import ladder, sampling
from nirverify.smt.context import Context
from tests.support.distinguish import Difference, tell_apart
from tests.support.folding import Status, confirm
from tests.support.mesa26 import PASSES


@cache
def _siblings(mesa):
    """For each opcode, the others that fit in its place, those with the most similar names first."""

    def outline(info):
        return tuple(
            (base if base in ("float", "bool") else "int", *rest) for base, *rest in (info["output"], *info["inputs"])
        )

    groups = defaultdict(list)
    for name, info in mesa.opcode_infos().items():
        groups[outline(info)].append(name)
    groups["unsized"] = ["i2f", "u2f", "f2i", "f2u", "i2i", "u2u"]
    return {
        name: sorted(set(group) - {name}, key=lambda other: (len(set(other) ^ set(name)), other))[:4]
        for group in groups.values()
        for name in group
    }


def _changes(node, siblings, searching):
    """Each kind of mutation, with a node to stand in this one's place."""
    if isinstance(node, Constant):
        values = [not node.value] if isinstance(node.value, bool) else [node.value + 1, node.value - 1, -node.value]
        yield from (("constant", replace(node, value=value)) for value in values)
    elif isinstance(node, Variable):
        if node.condition:
            yield "condition", replace(node, condition=None)
        if node.bits and searching:
            yield "size", replace(node, bits=None, producer_type=None)
        if node.swizzle:
            yield "swizzle", replace(node, swizzle=(node.swizzle[0] ^ 1, *node.swizzle[1:]))
    else:
        yield from (("opcode", replace(node, opcode=name)) for name in siblings.get(node.opcode, ()))
        for first in range(len(node.sources) - 1):
            before, (one, other, *after) = node.sources[:first], node.sources[first:]
            yield "operands", replace(node, sources=(*before, other, one, *after))
        if node.conditions and not node.conditions[0].startswith("is_used"):
            yield "condition", replace(node, conditions=())
        if node.bits and searching:
            yield "size", replace(node, bits=None)
        for mark in sorted(node.marks & {"~", "contract", "nsz", "nnan", "ninf"}):
            yield "mark", replace(node, marks=node.marks - {mark})


def _variants(node, siblings, searching):
    yield from _changes(node, siblings, searching)
    for index, source in enumerate(node.sources if isinstance(node, Expression) else ()):
        for kind, changed in _variants(source, siblings, searching):
            yield kind, replace(node, sources=(*node.sources[:index], changed, *node.sources[index + 1 :]))


def mutants(mesa, rule, rng):
    """At most one of each kind: a rule that parses, and whose replacement can be built."""
    by_kind = defaultdict(list)
    for side in ("search", "replace"):
        for kind, changed in _variants(getattr(rule, side), _siblings(mesa), side == "search"):
            by_kind[kind].append(replace(rule, **{side: changed}))
    for kind, candidates in by_kind.items():
        try:
            mutant = parse_text(rule_text(rng.choice(candidates)), rule.dialect)
        except InputError:
            continue
        shape = shape_of(mutant)
        if mutant.assignments and not (mutant.unbuildable or shape.mismatch or shape.overread):
            yield kind, mutant


def _forget():
    for function in vars(ladder).values():
        getattr(function, "cache_clear", lambda: None)()


@contextmanager
def without_testing():
    """Testing refutes most false rules before any method that could wrongly prove them gets a turn."""
    blind = dict.fromkeys(("find_model", "find_model_on_other_hardware"), lambda *args: None)
    _forget()
    try:
        with mock.patch.multiple(sampling, **blind):
            yield
    finally:
        _forget()


@dataclass
class Tally:
    rules: int = 0
    mutants: int = 0
    kinds: Counter = field(default_factory=Counter)  # of those told apart, as are the next two
    verdicts: Counter = field(default_factory=Counter)
    methods: Counter = field(default_factory=Counter)
    confirmations: Counter = field(default_factory=Counter)  # of every counterexample
    survivors: list = field(default_factory=list)
    faults: list = field(default_factory=list)  # internal errors, and counterexamples that the folder contradicts
    undecided: list = field(default_factory=list)

    @property
    def told_apart(self):
        return self.kinds.total()

    def add(self, mesa, kind, mutant, seconds, testing):
        difference, where = tell_apart(mesa, mutant)
        with nullcontext() if testing else without_testing():
            judgement = judge(mutant, Context(seconds))
        verdict, text = judgement.verdict, f"{mutant.dialect} {rule_text(mutant)}"
        self.mutants += 1
        if difference is Difference.FATAL:
            self.kinds[kind] += 1
            self.verdicts[verdict.value] += 1
            self.methods.update({method for size in judgement.sizes for method in size.methods})
            self.undecided += [f"{text}: {judgement.reason}"] * (verdict is Verdict.UNKNOWN)
        denies_difference = verdict in (Verdict.PROVED, Verdict.DEAD)
        if difference is not Difference.NONE and (
            denies_difference or (verdict.passes and difference is Difference.FATAL)
        ):
            self.survivors.append(f"{verdict.value}: {text} at {where}")
        if judgement.internal_error:
            self.faults.append(f"{text}: {judgement.reason}")
        if judgement.counterexample:
            status, detail = confirm(mesa, mutant, judgement)
            self.confirmations[status.value] += 1
            self.faults += [f"{text}: {detail}"] * (status is Status.CONTRADICTED)


def try_mutants(mesa, rules, wanted, seed=0, seconds=1.0, testing=True):
    """Mutates the rules that pass, in a seeded order, until `wanted` mutants were told apart. For `mesa.run`."""
    rng, tally = random.Random(seed), Tally()
    for rule in rng.sample(rules, len(rules)):
        if tally.told_apart >= wanted:
            break
        if judge(rule, Context(seconds)).verdict.passes:
            tally.rules += 1
            for kind, mutant in mutants(mesa, rule, rng):
                tally.add(mesa, kind, mutant, seconds, testing)
    return tally


def shipped_rules(mesa, count, seed=0):
    """A sample of Mesa 26.2.3's own rules. For `mesa.run`."""
    tuples = [raw for name in PASSES for raw in mesa.rules(name)]
    return [parse_rule(raw, Dialect.of((26, 2))) for raw in random.Random(seed).sample(tuples, min(count, len(tuples)))]
