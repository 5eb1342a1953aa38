"""What a lowering of a loosely specified operation may lose: precision within Vulkan's bound, and nothing else."""

from __future__ import annotations

from typing import NamedTuple

from nirverify.checker.inexact import OVER_REALS, rounded_claim
from nirverify.checker.reasons import Reason
from nirverify.prover.error_bounds import can_be_tested, codes_of, find_lost_special, find_miss
from nirverify.prover.reals.identity import has_a_domain, prove_identity
from nirverify.prover.reals.queries import briefly
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.rules.lowerings import extra_error
from nirverify.semantics.refinement import Refinement
from nirverify.smt.context import Context
from nirverify.smt.query import Answer

WITH_SPECIALS = Encoding(over_reals=True, specials=True)


class Lowered(NamedTuple):
    answer: Answer  # unsat: it passes; sat: it fails on this input
    reason: Reason | None = None
    claim: Refinement | None = None  # that the input is of, where it needs another float mode


def prove_lowering(instance: Instance, context: Context) -> Lowered:
    unrounded, rounded = encode(instance, OVER_REALS), rounded_claim(instance)
    identity = prove_identity(unrounded, rounded, context)
    if identity.status == "sat":
        return Lowered(identity, Reason.LOWERING_IS_FALSE)
    # Without the identity it fails anyway, and all that is left to find is a better reason.
    budget = context if identity.status == "unsat" else briefly(context)
    specials = prove_identity(encode(instance, WITH_SPECIALS), rounded, budget, specials=True)
    if specials.status == "sat":
        return Lowered(specials, Reason.LOWERING_LOSES_SPECIALS)
    if identity.status != "unsat" or not has_a_domain(unrounded, context):
        return Lowered(Answer("unknown", "reals"), Reason.LOWERING_UNPROVED)
    for claim in (rounded, encode(instance)):
        if (miss := find_miss(claim, codes_of(instance.rule.search.opcode))) is not None:
            missed = Answer("sat", "testing", miss)
            return Lowered(missed, Reason.LOWERING_MISSES_BOUND, None if claim is rounded else claim)
    return Lowered(specials, None if specials.status == "unsat" else Reason.SPECIALS_UNDECIDED)


def try_approximation(instance: Instance) -> Lowered:
    """Against the error that a fact allows. It is no identity, so only testing speaks for it."""
    for claim in (rounded_claim(instance), encode(instance)):
        if (miss := find_miss(claim, extra=extra_error(instance.rule))) is not None:
            return Lowered(Answer("sat", "testing", miss), Reason.MISSES_STATED_ERROR, claim)
        if (miss := find_lost_special(claim)) is not None:
            return Lowered(Answer("sat", "testing", miss), Reason.LOWERING_LOSES_SPECIALS, claim)
    return Lowered(Answer("unsat" if can_be_tested(rounded_claim(instance)) else "unknown", "testing"))
