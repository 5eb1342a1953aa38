"""Which classes each range condition admits, read off the premise that the prover assumes of it."""

from __future__ import annotations

import math
from functools import cache

from nirverify.analysis.ranges.classes import Classes, class_of, union
from nirverify.semantics.condition import Operand
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.range_conditions import analysed_conditions
from nirverify.terms import FLOATS, bv, softfloat
from nirverify.terms.evaluate import evaluate

_ONE_OF_EACH = (0.0, 1e-40, 0.5, 1.0, 1.5, 2.0, math.inf, math.nan)


@cache
def admitted(condition: str) -> Classes:
    """A condition holds of all of a class or none of it, so one member of each is tested."""
    dialect = Dialect.of()
    premise = next(each.premise for each in analysed_conditions(dialect) if each.name == condition)
    assert premise is not None
    flushing = Machine(dialect, FloatMode(flush=frozenset({32})))
    members = [softfloat.encode(FLOATS[32], sign * value) for value in _ONE_OF_EACH for sign in (1, -1)]
    return union(
        class_of(member, 32)
        for member in members
        if evaluate(premise(flushing, Operand([bv.const(member, 32)], "float", constant=False)), {})
    )
