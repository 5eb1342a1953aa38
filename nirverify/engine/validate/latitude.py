"""How much a rule's `~`, `contract` or standing as a lowering excuses. That takes a proof, so `check` is asked."""

from __future__ import annotations

from enum import Enum, auto
from functools import lru_cache

from nirverify.checker.inexact import prove_inexact
from nirverify.checker.lowering import prove_lowering
from nirverify.checker.reasons import Reason
from nirverify.rules.encoder import EXACT
from nirverify.rules.instances import Instance
from nirverify.rules.lowerings import is_loose, is_lowering
from nirverify.rules.marks import inexact_roots
from nirverify.smt.context import Context

_SECONDS = 2
_ONLY_AT_SPECIALS = (Reason.NOT_FINITE, Reason.CONTRACT_LOSES_NAN, Reason.LOWERING_LOSES_SPECIALS)


class Excused(Enum):
    EVERYTHING = auto()
    ORDINARY_VALUES = auto()  # where no infinity, NaN or zero's sign is involved
    NOTHING = auto()


def claims_latitude(instance: Instance) -> bool:
    rule, sizes, _ = instance
    return bool(inexact_roots(rule, sizes)) or (is_lowering(rule) and is_loose(rule.search.opcode))


@lru_cache(maxsize=1024)
def excused(instance: Instance) -> Excused:
    """A rule that stays undecided has the benefit of the doubt."""
    if inexact_roots(instance.rule, instance.sizes):
        answer, reason, _ = prove_inexact(instance, EXACT, Context(_SECONDS))
        refused = answer.status == "sat" or (answer.status == "unsat" and reason is not None)
    else:
        answer, reason, *_ = prove_lowering(instance, Context(_SECONDS))
        refused = answer.status == "sat"
    if not refused:
        return Excused.EVERYTHING
    return Excused.ORDINARY_VALUES if reason in _ONLY_AT_SPECIALS else Excused.NOTHING
