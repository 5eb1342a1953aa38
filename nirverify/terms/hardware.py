"""Functions whose precision NIR leaves to the hardware: the facts that a proof may use, and reference values."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from nirverify.terms import fp
from nirverify.terms import softfloat as soft
from nirverify.terms.core import FLOATS, Term
from nirverify.terms.logic import FALSE, TRUE, all_of, eq, implies


def _number(value: float, like: Term) -> Term:
    return fp.const(value, like.sort)


def _at(x: Term, point: float, result: Term, value: float) -> Term:
    return implies(fp.eq(x, _number(point, x)), eq(result, _number(value, x)))


def _no_root(x: Term) -> Term:
    return fp.is_nan(x) | fp.lt(x, _number(0.0, x))


def _quotient(r: Term, a: Term, b: Term) -> Term:
    invalid = fp.is_nan(a) | fp.is_nan(b) | (fp.is_zero(a) & fp.is_zero(b)) | (fp.is_inf(a) & fp.is_inf(b))
    otherwise = (
        eq(fp.is_negative(r), fp.is_negative(a) ^ fp.is_negative(b))
        & implies(fp.is_zero(a) | fp.is_inf(b), fp.is_zero(r))
        & implies(fp.is_inf(a) | fp.is_zero(b), fp.is_inf(r))
    )
    return eq(fp.is_nan(r), invalid) & (invalid | otherwise)


def _root(r: Term, x: Term, reciprocal: bool = False) -> Term:
    zero, infinite = (fp.is_inf(x), fp.is_zero(x)) if reciprocal else (fp.is_zero(x), fp.is_inf(x))
    otherwise = eq(fp.is_negative(r), fp.is_negative(x)) & eq(fp.is_zero(r), zero) & eq(fp.is_inf(r), infinite)
    return eq(fp.is_nan(r), _no_root(x)) & (_no_root(x) | (otherwise & ~fp.is_subnormal(r)))


def _same_side_of_one(r: Term, x: Term) -> Term:
    one = _number(1.0, x)
    return implies(fp.lt(r, one), fp.lt(x, one)) & implies(fp.lt(one, r), fp.lt(one, x))


def _exponential(r: Term, x: Term) -> Term:
    points = _at(x, -math.inf, r, 0.0) & _at(x, 0.0, r, 1.0) & _at(x, math.inf, r, math.inf)
    return eq(fp.is_nan(r), fp.is_nan(x)) & ~fp.is_negative(r) & points


def _logarithm(r: Term, x: Term) -> Term:
    points = _at(x, 0.0, r, -math.inf) & _at(x, 1.0, r, 0.0) & _at(x, math.inf, r, math.inf)
    return eq(fp.is_nan(r), _no_root(x)) & implies(fp.is_inf(r), fp.is_zero(x) | fp.is_inf(x)) & points


def _within_one(r: Term) -> Term:
    return ~fp.lt(_number(1.0, r), fp.abs_(r))


class HardwareFunction(NamedTuple):
    reference: Callable[..., Any]  # of the NumPy module and float32 or float64 arrays, as the constant folder has it
    facts: Callable[..., Term]  # of the result and the operands
    parity: str | None = None  # "odd" or "even", in every operand


def _sinusoid(name: str, scale: float) -> HardwareFunction:
    def reference(np: Any, x: Any) -> Any:
        return getattr(np, name)((x.astype(np.float64) * scale).astype(x.dtype).astype(np.float64))

    def wave(r: Term, x: Term) -> Term:
        largest = soft.decode(x.sort, soft.infinity(x.sort) - 1)
        scales_safely = fp.le(fp.abs_(x), _number(largest / (1 if scale == 1 else 8), x))
        return implies(scales_safely, ~fp.is_nan(r)) & (fp.is_finite(x) | fp.is_nan(r)) & _within_one(r)

    return HardwareFunction(reference, wave, "odd" if name == "sin" else "even")


def _in_double(name: str) -> Callable[..., Any]:
    return lambda np, *args: getattr(np, name)(*[x.astype(np.float64) for x in args])


FUNCTIONS = {
    "div": HardwareFunction(lambda np, a, b: a / b, _quotient, "odd"),
    "rcp": HardwareFunction(lambda np, x: 1 / x, lambda r, x: _quotient(r, _number(1.0, x), x), "odd"),
    "sqrt": HardwareFunction(lambda np, x: np.sqrt(x), lambda r, x: _root(r, x) & _same_side_of_one(r, x)),
    "rsq": HardwareFunction(lambda np, x: 1 / np.sqrt(x), lambda r, x: _root(r, x, reciprocal=True)),
    "exp2": HardwareFunction(_in_double("exp2"), _exponential),
    "log2": HardwareFunction(_in_double("log2"), _logarithm),
    "pow": HardwareFunction(_in_double("float_power"), lambda r, x, y: implies(fp.is_negative(r), fp.is_negative(x))),
    "tanh": HardwareFunction(_in_double("tanh"), lambda r, x: eq(fp.is_nan(r), fp.is_nan(x)) & _within_one(r), "odd"),
    "sin": _sinusoid("sin", 1.0),
    "cos": _sinusoid("cos", 1.0),
    "sin_turns": _sinusoid("sin", 6.2831853),
    "cos_turns": _sinusoid("cos", 6.2831853),
    "sin_half_turns": _sinusoid("sin", math.pi),
    "cos_half_turns": _sinusoid("cos", math.pi),
    "sin_quarter_turns": _sinusoid("sin", 6.2831853 / 4),
}


def facts(call: Term) -> Term:
    return FUNCTIONS[call.value].facts(call, *call.args[1:])


def relation(one: Term, other: Term) -> Term:
    """What ties two calls of one function together: equal operands give equal results, and its symmetry."""
    if (one.value, one.sort) != (other.value, other.sort):
        return TRUE
    parity = FUNCTIONS[one.value].parity
    pairs = list(zip(one.args[1:], other.args[1:], strict=True))
    same_mode = eq(one.args[0], other.args[0])
    if parity is None:
        return implies(same_mode & all_of(eq(a, b) for a, b in pairs), eq(one, other))
    flipped = FALSE
    for a, b in pairs if parity == "odd" else ():
        flipped ^= fp.is_negative(a) ^ fp.is_negative(b)
    same_magnitudes = same_mode & all_of(eq(fp.abs_(a), fp.abs_(b)) for a, b in pairs)
    return implies(same_magnitudes, implies(flipped, eq(one, -other)) & (flipped | eq(one, other)))


def all_facts(calls: Sequence[Term]) -> Term:
    return all_of([*map(facts, calls), *[relation(*pair) for pair in combinations(calls, 2)]])


def reference_lanes(call: Term, operands: Sequence[Any]) -> Any:
    """Doubles in and out. A 16-bit result still needs its final rounding."""
    import numpy as np

    working = np.float64 if call.sort == FLOATS[64] else np.float32
    with np.errstate(all="ignore"):
        result = FUNCTIONS[call.value].reference(
            np, *[np.where(np.isnan(x), np.nan, x).astype(working) for x in operands]
        )
        return result.astype(working).astype(np.float64)


def reference_bits(call: Term, mode: str, operands: Sequence[int]) -> int:
    (result,) = reference_lanes(call, [[soft.decode(call.sort, x)] for x in operands])
    return soft.encode(call.sort, float(result), mode)
