"""What a lowering of a loosely specified operation may lose: precision within Vulkan's bound, and nothing else."""

from __future__ import annotations

import re
from typing import NamedTuple

from nirverify.checker.inexact import OVER_REALS, rounded_claim
from nirverify.checker.reasons import Reason
from nirverify.prover.error_bounds import find_miss
from nirverify.prover.reals.identity import has_a_domain, prove_identity
from nirverify.prover.reals.queries import briefly
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.semantics.refinement import Refinement
from nirverify.smt.context import Context
from nirverify.smt.query import Answer

WITH_SPECIALS = Encoding(over_reals=True, specials=True)
_LOOSE = re.compile(
    r"f(div|rcp|rsq|sqrt|exp2|log2|pow|tanh|lrp|mod|rem|fmaz?|fma_weak)|f(sin|cos|dot|dph|sum)\w*"
    r"|unpack_[su]norm_\dx\d+|pack_[su]norm_\dx(?P<code_bits>\d+)"
)


class Lowered(NamedTuple):
    answer: Answer  # unsat: it passes; sat: it fails on this input
    reason: Reason | None = None
    claim: Refinement | None = None  # that the input is of, where it needs another float mode


def is_loose(opcode: str) -> bool:
    """Whether Vulkan asks for less than the correctly rounded result."""
    return _LOOSE.fullmatch(opcode) is not None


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
    name = _LOOSE.fullmatch(instance.rule.search.opcode)
    assert name is not None
    code_bits = int(name["code_bits"] or 0)
    if (miss := find_miss(rounded, code_bits)) is not None:
        return Lowered(Answer("sat", "testing", miss), Reason.LOWERING_MISSES_BOUND)
    in_any_mode = encode(instance)
    if (miss := find_miss(in_any_mode, code_bits)) is not None:
        return Lowered(Answer("sat", "testing", miss), Reason.LOWERING_MISSES_BOUND, claim=in_any_mode)
    return Lowered(specials, None if specials.status == "unsat" else Reason.SPECIALS_UNDECIDED)
