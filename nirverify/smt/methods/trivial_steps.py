"""Moves operations into the arms of selections, where many round nothing and the rest are often the same.

The builders do not, since the reading over the reals must see each operation that a rule has.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

from nirverify.terms import Term, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.logic import ite

_ARITHMETIC = ("fp.add", "fp.mul", "fp.fma")
_ROUNDINGS = ("fp.integral", "fp.convert")
_MOST_CONSTANTS = 8
_remembered = lru_cache(maxsize=1 << 12)


def _size(x: Term) -> float | None:
    return abs(soft.decode(x.sort, x.value)) if x.is_const else None


@_remembered
def _constants(x: Term) -> float:
    """How many it selects among; infinity if it may be anything else."""
    return 1 if x.is_const else _constants(x.args[1]) + _constants(x.args[2]) if x.op == "ite" else math.inf


def _selects(x: Term, *sizes: float) -> bool:
    """Whether an arm is such a constant. Deeper ones count only among constants, so that the cases stay few."""
    return x.op == "ite" and any(
        _size(arm) in sizes or (_constants(arm) <= _MOST_CONSTANTS and _selects(arm, *sizes)) for arm in x.args[1:]
    )


def _flips_a_zero(x: Term) -> bool:
    return x.op == "ite" and x.args[1] is -x.args[2] and fp.is_zero(x.args[2]) in logic.conjuncts_of(x.args[0])


def _times_zero(x: Term, zero: Term) -> Term:
    product = fp.signed_zero(fp.is_negative(x) ^ fp.is_negative(zero), x.sort)
    return ite(fp.is_finite(x), product, fp.const(math.nan, x.sort))


@_remembered
def _arithmetic(op: str, mode: Term, *operands: Term) -> Term:
    by_constant = op == "fp.mul" and any(x.is_const for x in operands)
    for index, x in enumerate(operands[:2]):
        if _selects(x, 0, *[1] * (op != "fp.add")) or (by_constant and x.op == "ite"):
            cases = [(*operands[:index], arm, *operands[index + 1 :]) for arm in x.args[1:]]
            return ite(x.args[0], *[_arithmetic(op, mode, *case) for case in cases])
    for x, y in (operands[:2], operands[1::-1]):
        if op == "fp.fma" and _size(y) in (0, 1):
            return _arithmetic("fp.add", mode, _arithmetic("fp.mul", mode, x, y), operands[2])
        if _size(y) == 0 and op == "fp.add":
            return ite(fp.is_negative(y), x, fp.unsigned_zero(x))
        if _size(y) == 0:
            return _times_zero(x, y)
    return core.BUILDERS[op](mode, *operands)


@_remembered
def _rounding(op: str, mode: Term, x: Term, *sort: Any) -> Term:
    if _flips_a_zero(x):
        result = _rounding(op, mode, x.args[2], *sort)
        return ite(x.args[0], -result, result)
    if x.op == "ite":
        return ite(x.args[0], *[_rounding(op, mode, arm, *sort) for arm in x.args[1:]])
    return core.BUILDERS[op](mode, x, *sort)


@_remembered
def _to_integer(x: Term, width: int, signed: bool) -> Term:
    if x.op == "fp.flush" or _flips_a_zero(x) or (x.op == "fp.convert" and fp.holds(x.sort, x.args[1].sort)):
        return _to_integer(x.args[-1], width, signed)
    if x.op == "ite":
        return ite(x.args[0], *[_to_integer(arm, width, signed) for arm in x.args[1:]])
    if x.op == "fp.integral" and x.args[0] in (fp.RTZ, fp.RTN):
        truncated, rounds_away = _to_integer(x.args[1], width, signed), fp.lt(x.args[1], fp.const(0.0, x.sort))
        return ite(rounds_away & logic.eq(x.args[0], fp.RTN), fp.to_integer(x, width, signed), truncated)
    return fp.to_integer(x, width, signed)


def _on_constants(term: Term, args: list[Term]) -> Term:
    for index, x in enumerate(args):
        if x.op == "ite" and x.sort.kind == "bv":
            return ite(
                x.args[0], *[_on_constants(term, [*args[:index], arm, *args[index + 1 :]]) for arm in x.args[1:]]
            )
    return core.rebuild(term, args)


def _is_sign(x: Term) -> bool:
    """Whether it selects among -1, 0 and 1."""
    return all(map(_is_sign, x.args[1:])) if x.op == "ite" else abs(core.signed(x.value, x.width)) <= 1


def _times_sign(x: Term, sign: Term) -> Term:
    if sign.op == "ite":
        return ite(sign.args[0], *[_times_sign(x, arm) for arm in sign.args[1:]])
    return -x if sign.value > 1 else x * sign


def _step(term: Term, args: list[Term]) -> Term:
    if term.op in _ARITHMETIC and fp.is_symmetric(args[0]):
        return _arithmetic(term.op, *args)
    if term.op in _ROUNDINGS:
        return _rounding(term.op, *args, *[term.value] * (term.op == "fp.convert"))
    if term.op == "fp.to_integer":
        return _to_integer(args[0], *term.value)
    if term.op in ("fp.from_integer", "bv.add", "bv.neg") and math.prod(map(_constants, args)) <= 2 * _MOST_CONSTANTS:
        return _on_constants(term, args)
    for x, y in (args, args[::-1]) if term.op == "bv.mul" else ():
        if 1 < _constants(y) <= _MOST_CONSTANTS and _is_sign(y):
            return _times_sign(x, y)
    return core.rebuild(term, args)


@lru_cache(maxsize=8)
def without_trivial_steps(formula: Term) -> Term:
    """It has the same value on every input."""
    done: dict[Term, Term] = {}
    for term in core.walk(formula):
        done[term] = _step(term, [done[x] for x in term.args]) if term.args else term
    return done[formula]
