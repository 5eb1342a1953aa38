"""A run over every input that can matter, for formulas with few of those."""

from __future__ import annotations

import math
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from nirverify.smt.methods.domains import Domain, domains
from nirverify.smt.query import Answer
from nirverify.terms import BOOL, Term, core

if TYPE_CHECKING:
    from nirverify.terms.vector_floats import Lanes

_CHUNK = 1 << 14  # the arrays stay in the processor's cache
_LARGEST_DOMAIN = 1 << 20
_SECONDS_PER_OPERATION = 1.5e-9


@lru_cache(maxsize=16)
def _values(domain: Domain) -> Lanes:
    import numpy as np

    values = np.zeros(1, np.uint64)
    for bit in domain.bits:
        values = np.concatenate([values, (values[:1] if domain.one_at_a_time else values) | np.uint64(1 << bit)])
    return values


def enumeration(formula: Term, seconds: float) -> Answer:
    """Gives up at once where the budget plainly does not suffice."""
    terms = core.walk(formula)
    # A hardware function's reference value is only one of those allowed.
    if any(term.op == "fp.hardware" or term.width > 64 for term in terms):
        return Answer("unknown", "enumeration")
    ranges = domains(terms)
    total = math.prod(domain.size for domain in ranges.values())
    if total > seconds / (len(terms) * _SECONDS_PER_OPERATION) or any(
        x.size > _LARGEST_DOMAIN for x in ranges.values()
    ):
        return Answer("unknown", "enumeration")

    import numpy as np

    from nirverify.terms.vector import evaluate_lanes

    deadline = time.process_time() + 3 * seconds
    for start in range(0, total, _CHUNK):
        rest, inputs = np.arange(start, min(total, start + _CHUNK)), {}
        for variable, domain in ranges.items():
            rest, index = np.divmod(rest, domain.size)
            inputs[variable] = index > 0 if variable.sort == BOOL else _values(domain)[index]
        hits = evaluate_lanes([formula], inputs, len(rest))[formula]
        if hits.any():
            return Answer("sat", "enumeration", {x: values[hits.argmax()].item() for x, values in inputs.items()})
        if time.process_time() > deadline:
            return Answer("unknown", "enumeration")
    return Answer("unsat", "enumeration")
