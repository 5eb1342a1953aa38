"""Values and traces as the JSON document holds them."""

from __future__ import annotations

import math
from typing import Any

from nirverify.prover.counterexample import Trace, Value
from nirverify.terms import FLOATS
from nirverify.terms import softfloat as soft


def _float_text(bits: int, width: int) -> str:
    """The shortest decimal that rounds to these bits."""
    sort = FLOATS[width]
    value = soft.decode(sort, bits)
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "+Inf" if value > 0 else "-Inf"
    decimals = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    whole = value.is_integer() and abs(value) < 1e16
    shortest = value if whole else next(x for x in decimals if soft.encode(sort, x) == bits)
    return repr(shortest) + " (denormal)" * soft.is_subnormal(sort, bits)


def decoded(bits: int, width: int, kind: str) -> str:
    if kind == "float" and width in FLOATS:
        return _float_text(bits, width)
    if kind == "bool" and bits in (0, (1 << width) - 1):
        return "true" if bits else "false"
    if not bits >> width - 1:
        return str(bits)
    signed = bits - (1 << width)
    return str(signed) if kind == "int" else f"{bits} ({signed})"


def value_entry(value: Value) -> dict[str, Any]:
    width = value.bit_size
    return {
        "bit_size": width,
        "bits": [f"0x{bits:0{(width + 3) // 4}x}" for bits in value.bits],
        "type": value.type,
        "decoded": [decoded(bits, width, value.type) for bits in value.bits],
        "undefined": value.undefined,
    }


def _first_difference(search: Trace, replace: Trace) -> tuple[Trace, Trace]:
    """Where both sides apply one opcode and differ in a single source, the difference starts in that source."""
    if search.label == replace.label and len(search.sources) == len(replace.sources):
        pairs = [(x, y) for x, y in zip(search.sources, replace.sources, strict=True) if x.value.bits != y.value.bits]
        if len(pairs) == 1 and pairs[0][0].value.bit_size == pairs[0][1].value.bit_size:
            return _first_difference(*pairs[0])
    return search, replace


def trace_entries(search: Trace, replace: Trace) -> dict[str, Any]:
    def entry(trace: Trace, differing: Trace) -> dict[str, Any]:
        return {
            "label": trace.label,
            "value": value_entry(trace.value),
            "first_difference": trace is differing,
            "sources": [entry(source, differing) for source in trace.sources],
        }

    in_search, in_replace = _first_difference(search, replace)
    return {"search": entry(search, in_search), "replace": entry(replace, in_replace)}
