"""What Mesa's constant folder gives for the functions whose precision is left to the hardware."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from nirverify.terms import softfloat as soft
from nirverify.terms.core import FLOATS, Term


def _in_double(name: str) -> Callable[..., Any]:
    return lambda np, *args: getattr(np, name)(*[x.astype(np.float64) for x in args])


def _sinusoid(name: str, scale: float) -> Callable[..., Any]:
    return lambda np, x: getattr(np, name)((x.astype(np.float64) * scale).astype(x.dtype).astype(np.float64))


# Each takes the NumPy module, which is loaded on first use, and float32 or float64 arrays.
_REFERENCES: dict[str, Callable[..., Any]] = {
    "div": lambda np, a, b: a / b,
    "rcp": lambda np, x: 1 / x,
    "sqrt": lambda np, x: np.sqrt(x),
    "rsq": lambda np, x: 1 / np.sqrt(x),
    "exp2": _in_double("exp2"),
    "log2": _in_double("log2"),
    "pow": _in_double("float_power"),
    "tanh": _in_double("tanh"),
    "sin": _sinusoid("sin", 1.0),
    "cos": _sinusoid("cos", 1.0),
    "sin_turns": _sinusoid("sin", 6.2831853),
    "cos_turns": _sinusoid("cos", 6.2831853),
    "sin_half_turns": _sinusoid("sin", math.pi),
    "cos_half_turns": _sinusoid("cos", math.pi),
    "sin_quarter_turns": _sinusoid("sin", 6.2831853 / 4),
}


def reference_lanes(call: Term, operands: Sequence[Any]) -> Any:
    """Doubles in and out. A 16-bit result still needs its final rounding."""
    import numpy as np

    working = np.float64 if call.sort == FLOATS[64] else np.float32
    with np.errstate(all="ignore"):
        result = _REFERENCES[call.value](np, *[np.where(np.isnan(x), np.nan, x).astype(working) for x in operands])
        return result.astype(working).astype(np.float64)


def reference_bits(call: Term, mode: str, operands: Sequence[int]) -> int:
    (result,) = reference_lanes(call, [[soft.decode(call.sort, x)] for x in operands])
    return soft.encode(call.sort, float(result), mode)
