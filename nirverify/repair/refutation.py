"""Whether a guarded rule still fails."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from nirverify.prover.exact import ExactProof
from nirverify.rules.encoder import encode
from nirverify.rules.instances import Instance, instances
from nirverify.rules.tree import Rule, Sizes
from nirverify.semantics.refinement import Refinement
from nirverify.smt.context import Context
from nirverify.smt.query import Model


class Refutation(NamedTuple):
    claim: Refinement
    model: Model


class Undecided(Exception):
    """Ends the search, since what it would find next may not be the weakest."""


def refute(
    rule: Rule, order: Sequence[Sizes], context: Context, stages: Sequence[bool] = (True, False)
) -> Refutation | None:
    """None if the rule holds bit for bit. Every size is tested before any is given to a solver."""
    proofs: dict[Instance, ExactProof] = {}
    for only_test in stages:
        for instance in (instance for sizes in order for instance in instances(rule, sizes)):
            proof = proofs[instance] = proofs.get(instance) or ExactProof(encode(instance))
            answer = proof.decide(context, only_test)
            if answer.status == "sat":
                return Refutation(proof.claim, answer.model)
            if answer.status == "unknown" and not only_test:
                raise Undecided
    return None
