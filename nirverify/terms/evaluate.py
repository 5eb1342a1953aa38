"""The value of a term on one input, in exact arithmetic. It folds constants and replays counterexamples."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from nirverify.terms import softfloat as soft
from nirverify.terms.core import Sort, Term, const, intern, signed, walk
from nirverify.terms.real_values import REAL_OPERATORS, Undetermined
from nirverify.terms.reference import reference_bits


def _wrapping(function: Callable[..., int]) -> Callable[..., int]:
    return lambda t, *args: function(*args) % (1 << t.width)


def _on_signed(function: Callable[[int, int], int]) -> Callable[..., int]:
    return lambda t, a, b: function(signed(a, t.width), signed(b, t.width)) % (1 << t.width)


def _quotient(a: int, b: int) -> int:
    if not b:
        return 1 if a < 0 else -1
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _product_overflows(t: Term, a: int, b: int) -> bool:
    width = t.args[0].width
    return not -(1 << width - 1) <= signed(a, width) * signed(b, width) < 1 << width - 1


def _on_floats(function: Callable[..., bool]) -> Callable[..., bool]:
    return lambda t, *args: function(*[soft.decode(t.args[0].sort, arg) for arg in args])


def _rounding(function: Callable[..., int]) -> Callable[..., int]:
    return lambda t, mode, *args: function(t.sort, mode, *[soft.decode(t.args[1].sort, arg) for arg in args])


def _to_bits(t: Term, x: int, payload: int) -> int:
    sort = t.args[0].sort
    return payload if soft.is_nan(sort, x) and soft.is_nan(sort, payload) else x


def _to_integer(t: Term, x: int) -> int:
    width, is_signed = t.value
    value = soft.decode(t.args[0].sort, x)
    low = -(1 << width - 1) if is_signed else 0
    return int(value) % (1 << width) if math.isfinite(value) and low <= int(value) < low + (1 << width) else 0


def _from_integer(t: Term, mode: str, x: int) -> int:
    return soft.encode(t.sort, Fraction(signed(x, t.args[1].width) if t.value[1] else x), mode)


_convert = _rounding(lambda sort, mode, x: soft.encode(sort, x, mode))

OPERATORS: dict[str, Callable[..., Any]] = {
    "ite": lambda t, c, a, b: a if c else b,
    "eq": lambda t, a, b: a == b,
    "bool.not": lambda t, a: not a,
    "bool.and": lambda t, a, b: a and b,
    "bool.or": lambda t, a, b: a or b,
    "bv.add": _wrapping(operator.add),
    "bv.mul": _wrapping(operator.mul),
    "bv.neg": _wrapping(operator.neg),
    "bv.not": _wrapping(operator.invert),
    "bv.and": lambda t, a, b: a & b,
    "bv.or": lambda t, a, b: a | b,
    "bv.xor": lambda t, a, b: a ^ b,
    "bv.shl": lambda t, a, b: (a << min(b, t.width)) % (1 << t.width),
    "bv.lshr": lambda t, a, b: a >> min(b, t.width),
    "bv.ashr": lambda t, a, b: (signed(a, t.width) >> min(b, t.width)) % (1 << t.width),
    "bv.udiv": _wrapping(lambda a, b: a // b if b else -1),
    "bv.urem": lambda t, a, b: a % b if b else a,
    "bv.sdiv": _on_signed(_quotient),
    "bv.srem": _on_signed(lambda a, b: a - b * _quotient(a, b)),
    "bv.ult": lambda t, a, b: a < b,
    "bv.slt": lambda t, a, b: signed(a, t.args[0].width) < signed(b, t.args[0].width),
    "bv.smulo": _product_overflows,
    "bv.concat": lambda t, high, low: high << t.args[1].width | low,
    "bv.extract": lambda t, a: (a >> t.value[1]) % (1 << t.width),
    "bv.sext": lambda t, a: signed(a, t.args[0].width) % (1 << t.width),
    "fp.from_bits": lambda t, x: soft.quiet_nan(t.sort) if soft.is_nan(t.sort, x) else x,
    "fp.literal": lambda t, rounded: rounded,
    "fp.to_bits": _to_bits,
    "fp.neg": lambda t, x: x if soft.is_nan(t.sort, x) else x ^ soft.sign_bit(t.sort),
    "fp.abs": lambda t, x: soft.magnitude(t.sort, x),
    "fp.flush": lambda t, on, x: x & soft.sign_bit(t.sort) if on and soft.is_subnormal(t.sort, x) else x,
    "fp.add": _rounding(lambda sort, mode, a, b: soft.fused(sort, mode, a, 1.0, b)),
    "fp.mul": _rounding(soft.multiply),
    "fp.fma": _rounding(soft.fused),
    "fp.div": _rounding(soft.divide),
    "fp.integral": _rounding(lambda sort, mode, x: soft.encode(sort, soft.integral(x, mode))),
    "fp.convert": _convert,
    "fp.quantize": _convert,
    "fp.from_integer": _from_integer,
    "fp.to_integer": _to_integer,
    "fp.hardware": lambda t, mode, *args: reference_bits(t, mode, args),
    "fp.lt": _on_floats(operator.lt),
    "fp.eq": _on_floats(operator.eq),
    "fp.is_nan": _on_floats(math.isnan),
    "fp.is_inf": _on_floats(math.isinf),
    "fp.is_zero": _on_floats(operator.not_),
    "fp.is_negative": lambda t, x: bool(x & soft.sign_bit(t.args[0].sort)),
    "fp.is_subnormal": lambda t, x: soft.is_subnormal(t.args[0].sort, x),
    **REAL_OPERATORS,
}


def make(op: str, sort: Sort, *args: Term, value: Any = None) -> Term:
    """An operator applied to operands, folded where all of them are constant."""
    term = intern(op, sort, args, value)
    for arg in args:
        if arg.op != "const":
            return term
    return const(sort, OPERATORS[op](term, *[arg.value for arg in args]))


def evaluate_all(roots: list[Term], inputs: Mapping[Term, Any]) -> dict[Term, Any]:
    """The value of every subterm. `inputs` may fix any term; a variable that it leaves out is zero."""
    values = dict(inputs)
    for term in walk(*roots):
        if term in values:
            continue
        if term.args:
            values[term] = OPERATORS[term.op](term, *[values[arg] for arg in term.args])
        else:
            values[term] = term.value if term.op == "const" else 0
    return values


def evaluate(root: Term, inputs: Mapping[Term, Any]) -> Any:
    return evaluate_all([root], inputs)[root]


def sure_value(formula: Term, inputs: Mapping[Term, Any]) -> Any:
    """For terms over the reals. None where the intervals leave a part open, unless the rest decides."""
    values: dict[Term, Any] = {}
    for term in walk(formula):
        args = [values[arg] for arg in term.args]
        deciding = {"bool.and": False, "bool.or": True}.get(term.op)
        if not args:
            values[term] = evaluate(term, inputs)
        elif term.op == "ite" and args[0] is not None:
            values[term] = args[1 if args[0] else 2]
        elif deciding is not None and any(arg is not None and bool(arg) is deciding for arg in args):
            values[term] = deciding
        else:
            try:
                values[term] = None if any(arg is None for arg in args) else OPERATORS[term.op](term, *args)
            except Undetermined:
                values[term] = None
    return values[formula]


def surely_holds(formula: Term, inputs: Mapping[Term, Any]) -> bool:
    return bool(sure_value(formula, inputs))
