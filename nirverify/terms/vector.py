"""The value of a term on many inputs at once. It agrees with `evaluate` bit for bit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from nirverify.terms import softfloat as soft
from nirverify.terms import vector_floats as floats
from nirverify.terms.core import FLOATS, Sort, Term, walk
from nirverify.terms.evaluate import OPERATORS
from nirverify.terms.reference import reference_lanes
from nirverify.terms.vector_floats import MODES, Lanes


def to_lanes(sort: Sort, values: list[Any]) -> Lanes:
    """Values as `evaluate` holds them, as an array."""
    if sort.kind == "fp":
        return np.array([soft.decode(sort, value) for value in values])
    if sort.kind == "rounding":
        return np.array([MODES.index(value) for value in values], np.int8)
    return np.array(values, bool if sort.kind == "bool" else np.uint64 if sort.width <= 64 else object)


def from_lanes(sort: Sort, lanes: Lanes) -> list[Any]:
    values: list[Any] = lanes.tolist()
    if sort.kind == "fp":
        return [soft.encode(sort, value) for value in values]
    return [MODES[value] for value in values] if sort.kind == "rounding" else values


def _one_by_one(t: Term, *args: Lanes) -> Lanes:
    columns = [from_lanes(arg.sort, lanes) for arg, lanes in zip(t.args, np.broadcast_arrays(*args), strict=True)]
    return to_lanes(t.sort, [OPERATORS[t.op](t, *row) for row in zip(*columns, strict=True)])


def _mask(t: Term, x: Lanes) -> Lanes:
    return x if t.width == 64 else x & np.uint64((1 << t.width) - 1)


def _signed(x: Lanes, width: int) -> Lanes:
    return (x << np.uint64(64 - width)).view(np.int64) >> 64 - width


def _signed_division(t: Term, a: Lanes, b: Lanes) -> Lanes:
    a, b = _signed(a, t.width), _signed(b, t.width)
    top, bottom = np.abs(a).view(np.uint64), np.abs(b).view(np.uint64)
    if t.op == "bv.srem":
        result, negative = np.where(b == 0, top, top % bottom), a < 0
    else:
        result, negative = np.where(b == 0, ~bottom, top // bottom), (a < 0) != (b < 0)
    return _mask(t, np.where(negative, -result, result))


def _equal(t: Term, a: Lanes, b: Lanes) -> Any:
    if t.args[0].sort.kind != "fp":
        return a == b
    return (a.view(np.uint64) == b.view(np.uint64)) | (np.isnan(a) & np.isnan(b))


def _to_bits(t: Term, x: Lanes, payload: Lanes) -> Lanes:
    return np.where(np.isnan(x) & np.isnan(floats.from_bits(payload, t.width)), payload, floats.to_bits(x, t.width))


def _below_normal(sort: Sort, x: Lanes) -> Any:
    return np.abs(x) < 2.0 ** (2 - (1 << sort.exponent - 1))


def _fused(t: Term, *args: Lanes) -> Lanes:
    result, hard = floats.fused(t.width, *args)
    if hard.any():
        result, hard, *columns = np.broadcast_arrays(result, hard, *args)
        result = result.copy()
        result[hard] = _one_by_one(t, *[column[hard] for column in columns])
    return result


def _divide(t: Term, mode: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return _one_by_one(t, mode, a, b) if t.width == 64 and mode.any() else floats.rounded(t.width, mode, a / b)


def _from_integer(t: Term, mode: Lanes, x: Lanes) -> Lanes:
    x = _signed(x, t.args[1].width) if t.value[1] else x
    if t.args[1].width <= 53:
        return floats.rounded(t.width, mode, x.astype(np.float64))
    return floats.rounded(t.width, mode, *floats.two_sum((x >> 32) * 2.0**32, (x & 0xFFFFFFFF).astype(np.float64)))


def _to_integer(t: Term, x: Lanes) -> Lanes:
    width, signed = t.value
    x = np.trunc(x)
    low = -(2.0 ** (width - 1)) if signed else 0.0
    x = np.where((x >= low) & (x < low + 2.0**width), x, 0.0)
    return _mask(t, x.astype(np.int64).view(np.uint64) if signed else x.astype(np.uint64))


# NumPy's shifts by 64 or more give 0 or the sign, as SMT-LIB's do.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "ite": lambda t, c, a, b: b ^ (c & (a ^ b)) if t.sort.kind == "bool" else np.where(c, a, b),  # far faster on flags
    "eq": _equal,
    "bool.not": lambda t, a: ~a,
    "bool.and": lambda t, a, b: a & b,
    "bool.or": lambda t, a, b: a | b,
    "bv.add": lambda t, a, b: _mask(t, a + b),
    "bv.mul": lambda t, a, b: _mask(t, a * b),
    "bv.neg": lambda t, a: _mask(t, -a),
    "bv.not": lambda t, a: _mask(t, ~a),
    "bv.and": lambda t, a, b: a & b,
    "bv.or": lambda t, a, b: a | b,
    "bv.xor": lambda t, a, b: a ^ b,
    "bv.shl": lambda t, a, b: _mask(t, a << b),
    "bv.lshr": lambda t, a, b: a >> b,
    "bv.ashr": lambda t, a, b: _mask(t, (_signed(a, t.width) >> np.minimum(b, 63).view(np.int64)).view(np.uint64)),
    "bv.udiv": lambda t, a, b: _mask(t, np.where(b == 0, ~b, a // b)),
    "bv.urem": lambda t, a, b: np.where(b == 0, a, a % b),
    "bv.sdiv": _signed_division,
    "bv.srem": _signed_division,
    "bv.ult": lambda t, a, b: a < b,
    "bv.slt": lambda t, a, b: _signed(a, t.args[0].width) < _signed(b, t.args[0].width),
    "bv.smulo": _one_by_one,
    "bv.concat": lambda t, high, low: high << np.uint64(t.args[1].width) | low,
    "bv.extract": lambda t, a: _mask(t, a >> np.uint64(t.value[1])),
    "bv.sext": lambda t, a: _mask(t, _signed(a, t.args[0].width).view(np.uint64)),
    "fp.from_bits": lambda t, x: floats.from_bits(x, t.width),
    "fp.literal": lambda t, rounded: rounded,
    "fp.to_bits": _to_bits,
    "fp.neg": lambda t, x: -x,
    "fp.abs": lambda t, x: np.abs(x),
    "fp.flush": lambda t, on, x: np.where(on & _below_normal(t.sort, x), x * 0.0, x) if on.any() else x,
    "fp.add": lambda t, *args: floats.add(t.width, *args),
    "fp.mul": lambda t, *args: floats.multiply(t.width, *args),
    "fp.fma": _fused,
    "fp.div": _divide,
    "fp.integral": lambda t, mode, x: floats.integral(mode, x),
    "fp.convert": lambda t, mode, x: floats.rounded(t.width, mode, x),
    "fp.quantize": lambda t, mode, x: floats.rounded(t.width, mode, x),
    "fp.from_integer": _from_integer,
    "fp.to_integer": _to_integer,
    "fp.hardware": lambda t, mode, *args: floats.rounded(t.width, mode, reference_lanes(t, args)),
    "fp.lt": lambda t, a, b: a < b,
    "fp.eq": lambda t, a, b: a == b,
    "fp.is_nan": lambda t, x: np.isnan(x),
    "fp.is_inf": lambda t, x: np.isinf(x),
    "fp.is_zero": lambda t, x: x == 0,
    "fp.is_negative": lambda t, x: np.signbit(x) & ~np.isnan(x),
    "fp.is_subnormal": lambda t, x: _below_normal(t.args[0].sort, x) & (x != 0),
}


@cache
def is_native(sort: Sort) -> bool:
    """Whether processors compute in this sort."""
    return sort.width <= 64 and (sort.kind != "fp" or sort == FLOATS.get(sort.width))


@lru_cache(maxsize=1 << 10)
def _leaf(term: Term) -> Lanes:
    lanes = to_lanes(term.sort, [term.value if term.is_const else 0])
    lanes.flags.writeable = False
    return lanes


def apply_lanes(term: Term, args: Sequence[Lanes]) -> Lanes:
    """The term's own operator on these operands. A variable is zero."""
    if not args:
        return _leaf(term)
    native = is_native(term.sort) and is_native(term.args[0].sort) and is_native(term.args[-1].sort)
    result: Lanes = (_OPERATORS[term.op] if native else _one_by_one)(term, *args)
    return result


def evaluate_lanes(roots: list[Term], inputs: Mapping[Term, Lanes], lanes: int) -> dict[Term, Lanes]:
    """The value of every subterm. `inputs` may fix any term; a variable that it leaves out is zero.

    The roots have `lanes` values each; another term has a single one where it depends on no input.
    """
    values = dict(inputs)
    with np.errstate(all="ignore"):
        for term in walk(*roots):
            if term not in values:
                values[term] = apply_lanes(term, [values[x] for x in term.args])
    for root in roots:
        if values[root].shape != (lanes,):
            values[root] = np.broadcast_to(values[root], lanes)
    return values
