"""Functions whose precision NIR leaves to the hardware, and the facts about them that a proof may use."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from nirverify.terms import bv, fp
from nirverify.terms import softfloat as soft
from nirverify.terms.core import Term
from nirverify.terms.logic import FALSE, TRUE, all_of, eq, implies, ite, truth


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


def _exact_powers(r: Term, x: Term) -> Term:
    bias = (1 << x.sort.exponent - 1) - 1
    is_normal_power = fp.eq(fp.integral(fp.RTZ, x), x) & fp.lt(_number(-bias, x), x) & fp.le(x, _number(bias, x))
    exponent = fp.to_integer(ite(is_normal_power, x, _number(0.0, x)), 16, True) + bias
    return implies(is_normal_power, eq(r, fp.from_bits(bv.resize(exponent, x.width) << x.sort.fraction)))


def _logarithm(r: Term, x: Term) -> Term:
    points = _at(x, 0.0, r, -math.inf) & _at(x, 1.0, r, 0.0) & _at(x, math.inf, r, math.inf)
    return eq(fp.is_nan(r), _no_root(x)) & implies(fp.is_inf(r), fp.is_zero(x) | fp.is_inf(x)) & points


def _within_one(r: Term) -> Term:
    return ~fp.lt(_number(1.0, r), fp.abs_(r))


class HardwareFunction(NamedTuple):
    facts: Callable[..., Term]  # of the result and the operands
    parity: str | None = None  # "odd" or "even", in every operand


def _sinusoid(parity: str, scaled: bool) -> HardwareFunction:
    def wave(r: Term, x: Term) -> Term:
        largest = soft.decode(x.sort, soft.infinity(x.sort) - 1)
        scales_safely = fp.le(fp.abs_(x), _number(largest / (8 if scaled else 1), x))
        return implies(scales_safely, ~fp.is_nan(r)) & (fp.is_finite(x) | fp.is_nan(r)) & _within_one(r)

    return HardwareFunction(wave, parity)


FUNCTIONS = {
    "div": HardwareFunction(_quotient, "odd"),
    "rcp": HardwareFunction(lambda r, x: _quotient(r, _number(1.0, x), x), "odd"),
    "sqrt": HardwareFunction(lambda r, x: _root(r, x) & _same_side_of_one(r, x)),
    "rsq": HardwareFunction(lambda r, x: _root(r, x, reciprocal=True)),
    "exp2": HardwareFunction(_exponential),
    "log2": HardwareFunction(_logarithm),
    "pow": HardwareFunction(lambda r, x, y: implies(fp.is_negative(r), fp.is_negative(x))),
    "tanh": HardwareFunction(lambda r, x: eq(fp.is_nan(r), fp.is_nan(x)) & _within_one(r), "odd"),
    "sin": _sinusoid("odd", scaled=False),
    "cos": _sinusoid("even", scaled=False),
    **dict.fromkeys(("sin_turns", "sin_half_turns", "sin_quarter_turns"), _sinusoid("odd", scaled=True)),
    **dict.fromkeys(("cos_turns", "cos_half_turns"), _sinusoid("even", scaled=True)),
}


# An operand, the exact value there, and whether the function rises through it.
_CROSSINGS = {"rcp": (1.0, 1.0, False), "rsq": (1.0, 1.0, False), "exp2": (0.0, 1.0, True), "log2": (1.0, 0.0, True)}


def each_fact(call: Term) -> list[Term]:
    """The first only compares floats."""
    exact = [_exact_powers(call, call.args[1])] if call.value == "exp2" else []
    return [FUNCTIONS[call.value].facts(call, *call.args[1:]), *exact]


def facts(call: Term) -> Term:
    return all_of(each_fact(call))


def if_faithful(call: Term) -> Term:
    """What else holds where a result is one of the two floats beside the exact one: it passes no exact value."""
    if call.value not in _CROSSINGS:
        return TRUE
    (at, value, rises), x, r = _CROSSINGS[call.value], call.args[1], call
    x, r = (fp.abs_(x), fp.abs_(r)) if call.value == "rcp" else (x, r)
    point, level = _number(at, x), _number(value, x)
    above, below = (fp.lt(level, r), fp.lt(r, level))[:: 1 if rises else -1]
    stays = implies(above, fp.lt(point, x)) & implies(below, fp.lt(x, point))
    if call.value == "rcp":  # no reciprocal of a finite float is below all the denormals
        stays &= implies(fp.is_zero(r), fp.is_inf(x)) & implies(fp.is_inf(r), fp.is_zero(x) | fp.is_subnormal(x))
    return stays | (fp.is_negative(x) & truth(call.value == "rsq"))


def by_symmetry(call: Term, other: Term, value: Term) -> tuple[Term, Term]:
    """Where the value of another call of the same function settles this call's, and what that is."""
    parity = FUNCTIONS[call.value].parity
    pairs = list(zip(call.args[1:], other.args[1:], strict=True))
    same_mode = eq(call.args[0], other.args[0])
    if parity is None:
        return same_mode & all_of(eq(a, b) for a, b in pairs), value
    flipped = FALSE
    for a, b in pairs if parity == "odd" else ():
        flipped ^= fp.is_negative(a) ^ fp.is_negative(b)
    return same_mode & all_of(eq(fp.abs_(a), fp.abs_(b)) for a, b in pairs), ite(flipped, -value, value)


def relation(one: Term, other: Term) -> Term:
    """What ties two calls of one function together: equal operands give equal results, and its symmetry."""
    if (one.value, one.sort) != (other.value, other.sort):
        return TRUE
    is_settled, value = by_symmetry(one, other, other)
    return implies(is_settled, eq(one, value))


def all_facts(calls: Sequence[Term]) -> Term:
    return all_of([*map(facts, calls), *[relation(*pair) for pair in combinations(calls, 2)]])
