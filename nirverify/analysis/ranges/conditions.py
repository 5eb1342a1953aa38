"""Which classes each range condition admits, read off the premise that the prover assumes of it."""

from __future__ import annotations

import math
from functools import cache

from nirverify.analysis.ranges.classes import Classes, class_of, union
from nirverify.semantics.condition import Operand
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.range_conditions import analysed_conditions
from nirverify.terms import FLOATS, Term, bv, softfloat
from nirverify.terms.evaluate import evaluate_all

_ONE_OF_EACH = (0.0, 1e-40, 0.5, 1.0, 1.5, 2.0, math.inf, math.nan)
_VALUE = bv.var("member", 32)
_MEMBERS = [softfloat.encode(FLOATS[32], sign * value) for value in _ONE_OF_EACH for sign in (1, -1)]
# The conditions are made of the same few tests, so their values at each member are kept.
_EVALUATED: dict[int, dict[Term, int]] = {member: {_VALUE: member} for member in _MEMBERS}


@cache
def admitted(condition: str) -> Classes:
    """A condition holds of all of a class or none of it, so one member of each is tested."""
    dialect = Dialect.of()
    premise = next(each.premise for each in analysed_conditions(dialect) if each.name == condition)
    assert premise is not None
    flushing = Machine(dialect, FloatMode(flush=frozenset({32})))
    holds = premise(flushing, Operand([_VALUE], "float", constant=False))
    for values in _EVALUATED.values():
        values |= evaluate_all([holds], values)
    return union(class_of(member, 32) for member, values in _EVALUATED.items() if values[holds])
