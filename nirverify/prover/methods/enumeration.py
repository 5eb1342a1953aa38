"""A run over every input, for formulas with few input bits."""

from __future__ import annotations

import time

from nirverify.prover.query import Answer
from nirverify.terms import BOOL, Term, core

_CHUNK_BITS = 13  # the arrays stay in the processor's cache
_NANOSECONDS_PER_OPERATION = 2


def enumeration(formula: Term, seconds: float) -> Answer:
    """Gives up at once where the budget plainly does not suffice."""
    terms = core.walk(formula)
    widths = {term: term.width or 1 for term in terms if term.op == "var"}
    total = sum(widths.values())
    too_long = total > 40 or len(terms) * _NANOSECONDS_PER_OPERATION * 1e-9 * 2**total > seconds
    if too_long or any(term.op == "fp.hardware" for term in terms):  # a reference value is only one of those allowed
        return Answer("unknown", "enumeration")

    import numpy as np

    from nirverify.terms.vector import evaluate_lanes

    lanes, deadline = 1 << min(total, _CHUNK_BITS), time.process_time() + 3 * seconds
    for start in range(0, 1 << total, lanes):
        rest, inputs = np.arange(start, start + lanes, dtype=np.uint64), {}
        for variable, width in widths.items():
            value = rest & np.uint64((1 << width) - 1)
            inputs[variable], rest = value.astype(bool) if variable.sort == BOOL else value, rest >> np.uint64(width)
        hits = evaluate_lanes([formula], inputs, lanes)[formula]
        if hits.any():
            return Answer("sat", "enumeration", {x: values[hits.argmax()].item() for x, values in inputs.items()})
        if time.process_time() > deadline:
            return Answer("unknown", "enumeration")
    return Answer("unsat", "enumeration")
