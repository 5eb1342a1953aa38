"""Concrete values of real terms: a Fraction, or an interval once an irrational function went into it."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from nirverify.terms import softfloat as soft
from nirverify.terms.core import Sort, Term, signed

_LARGEST_EXPONENT = 1 << 70


class Undetermined(ArithmeticError):
    """An interval is too wide to say."""


def _intervals() -> Any:
    from mpmath import iv

    return iv


def _is_exact(x: Any) -> bool:
    return isinstance(x, (Fraction, int))


def _interval(x: Any) -> Any:
    return _intervals().mpf(x.numerator) / x.denominator if _is_exact(x) else x


def _sign(x: Any) -> int:
    if not _is_exact(x) and 0 in x:
        raise Undetermined
    return 1 if x > 0 else -1 if x < 0 else 0


def _exp2(x: Any) -> Any:
    if (abs(x) < _LARGEST_EXPONENT) is not True:
        raise Undetermined
    return _intervals().exp(_interval(x) * _intervals().ln2)


def _log2(x: Any) -> Any:
    return _intervals().log(abs(_interval(x))) / _intervals().ln2 if _sign(x) else 0


def _power(base: Any, exponent: Fraction) -> Any:
    if exponent.denominator == 1 and 0 < exponent <= 64:
        return base ** int(exponent)
    if exponent.denominator == 1 and -64 <= exponent < 0:
        return (Fraction(base) if _is_exact(base) else base) ** int(exponent) if _sign(base) else 0
    return _exp2(_interval(exponent) * _log2(base)) if _sign(base) else 0


def _polynomial(t: Term, *atoms: Any) -> Any:
    products = [[coefficient, *[_power(atoms[i], n) for i, n in factors]] for factors, coefficient in t.value]
    products = [factors for factors in products if not any(_is_exact(x) and x == 0 for x in factors)]
    if not all(_is_exact(x) for factors in products for x in factors):
        products = [list(map(_interval, factors)) for factors in products]
    return sum(map(math.prod, products))


def _stepwise(function: Callable[[Term, Fraction], Any]) -> Callable[[Term, Any], Any]:
    """A monotonic function is known on an interval if both ends give the same."""

    def value(t: Term, x: Any) -> Any:
        low, high = (x, x) if _is_exact(x) else (float(x.a), float(x.b))
        if not (_is_exact(x) or 1e-300 < abs(low) < 1e300 > abs(high)) or function(t, Fraction(low)) != function(
            t, Fraction(high)
        ):
            raise Undetermined
        return function(t, Fraction(low))

    return value


def _finite(sort: Sort, x: int) -> Fraction:
    return Fraction(soft.decode(sort, x)) if soft.is_finite(sort, x) else Fraction(0)


REAL_OPERATORS: dict[str, Callable[..., Any]] = {
    "real.polynomial": _polynomial,
    "real.pi": lambda t, _: +_intervals().pi,
    "real.abs": lambda t, x: abs(x),
    "real.log2": lambda t, x: _log2(x),
    "real.exp2": lambda t, x: _exp2(x),
    "real.sin": lambda t, x: _intervals().sin(_interval(x)) if not _is_exact(x) or x else 0,
    "real.floor": _stepwise(lambda t, x: Fraction(math.floor(x))),
    "real.is_negative": lambda t, x: _sign(x) < 0,
    "real.is_zero": lambda t, x: _sign(x) == 0,
    "real.decode": lambda t, x: _finite(t.value, x),
    "real.encode": _stepwise(lambda t, x: soft.encode(t.value, x)),
    "real.quantize": _stepwise(lambda t, x: _finite(t.value[0], soft.encode(t.value[0], x, t.value[1]))),
    "real.from_bv": lambda t, x: Fraction(signed(x, t.args[0].width) if t.value else x),
    "real.to_bv": _stepwise(lambda t, x: int(x) % (1 << t.width)),
}
