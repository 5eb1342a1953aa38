"""The referee against the prover, on many rules. The functions that take `mesa` run in its process."""

import itertools
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nirverify.checker.judge import passes
from nirverify.errors import InputError
from nirverify.loading import load
from nirverify.rules.parse import parse_rule, parse_text
from nirverify.rules.text import rule_text
from nirverify.smt.context import Context
from tests.referee.generator import generate
from tests.referee.inputs import DIALECT
from tests.referee.referee import referee
from tests.support.mesa26 import PASSES

PROVER_SECONDS = 1.0


class Disagreement(NamedTuple):
    origin: str
    kind: str
    rule: str
    witness: str

    def __str__(self):
        return f"{self.rule}  # {self.origin}: {self.kind}\n    " + self.witness.replace("\n", "\n    ")


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    seconds: Counter = field(default_factory=Counter)
    disagreements: list = field(default_factory=list)


def prover_passes(rule):
    return passes(rule, Context(PROVER_SECONDS))


def as_26_2(rules):
    """Those that can be written for 26.2, which is how both the referee and the prover then read them."""
    for rule in rules:
        try:
            yield replace(parse_text(rule_text(rule), DIALECT), place=rule.place, pass_name=rule.pass_name)
        except InputError:
            continue


def shipped_rules(mesa):
    return [parse_rule(raw, DIALECT, pass_name=name) for name in PASSES for raw in mesa.rules(name)]


def near_misses(parents, count, seed):
    return itertools.islice(generate(parents, seed), count)


def hold_against_prover(mesa, rules, seed=0, report=lambda disagreement: None):
    """`rules` are pairs of an origin and a rule. The prover is slow, so it sees only those that are refuted."""
    tally = Tally()
    for origin, rule in rules:
        start = time.process_time()
        outcome = referee(mesa, rule, seed)
        refereed = time.process_time()
        tally.counts.update(
            rules=1,
            inexpressible=int(bool(outcome.inexpressible)),
            fired=int(outcome.fired),
            compared=int(outcome.fired and outcome.compared > 0),
            inputs=outcome.compared,
            refuted=int(bool(outcome.witness)),
        )
        if outcome.witness and prover_passes(rule):
            tally.disagreements.append(Disagreement(origin, outcome.kind, rule_text(rule), outcome.witness))
            report(tally.disagreements[-1])
        tally.seconds.update(referee=refereed - start, prover=time.process_time() - refereed)
    return tally


def seeded_run(mesa, count, seed):
    return hold_against_prover(mesa, near_misses([*as_26_2(load([])), *shipped_rules(mesa)], count, seed), seed)


def outcomes(mesa, texts):
    return [referee(mesa, parse_text(text, DIALECT)) for text in texts]
