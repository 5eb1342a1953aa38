"""IEEE 754 arithmetic on bit patterns of any format, exact in every rounding mode."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache, lru_cache

from nirverify.terms.core import Sort


@cache
def sign_bit(sort: Sort) -> int:
    return 1 << sort.width - 1


@cache
def infinity(sort: Sort) -> int:
    return (1 << sort.exponent) - 1 << sort.fraction


def quiet_nan(sort: Sort) -> int:
    return infinity(sort) | 1 << sort.fraction - 1


def magnitude(sort: Sort, x: int) -> int:
    return x & sign_bit(sort) - 1


def is_nan(sort: Sort, x: int) -> bool:
    return magnitude(sort, x) > infinity(sort)


def is_finite(sort: Sort, x: int) -> bool:
    return magnitude(sort, x) < infinity(sort)


def is_subnormal(sort: Sort, x: int) -> bool:
    return 0 < magnitude(sort, x) < 1 << sort.fraction


def _least_exponent(sort: Sort) -> int:
    return 2 - (1 << sort.exponent - 1) - sort.fraction


@lru_cache(maxsize=1 << 12)
def decode(sort: Sort, x: int) -> float:
    """The value as a double, which holds every format up to 64 bits exactly."""
    field, fraction = divmod(magnitude(sort, x), 1 << sort.fraction)
    if not is_finite(sort, x):
        value = math.nan if fraction else math.inf
    elif field:
        value = math.ldexp(fraction | 1 << sort.fraction, field - 1 + _least_exponent(sort))
    else:
        value = math.ldexp(fraction, _least_exponent(sort))
    return -value if x & sign_bit(sort) else value


def round_quotient(numerator: int, denominator: int, negative: bool, mode: str) -> int:
    """The magnitude of a quotient, rounded to an integer."""
    whole, rest = divmod(numerator, denominator)
    if mode == "rne":
        return whole + (2 * rest > denominator or (2 * rest == denominator and whole & 1))
    return whole + (rest > 0 and mode == ("rtn" if negative else "rtp"))


def encode(sort: Sort, value: float | Fraction, mode: str = "rne") -> int:
    """The value rounded to the format."""
    if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
        if math.isnan(value):
            return quiet_nan(sort)
        return (sign_bit(sort) if math.copysign(1, value) < 0 else 0) | (infinity(sort) if value else 0)
    numerator, denominator = value.as_integer_ratio()
    if not numerator:
        return 0
    negative, numerator = numerator < 0, abs(numerator)
    top = numerator.bit_length() - denominator.bit_length()
    top -= numerator << max(-top, 0) < denominator << max(top, 0)
    unit = max(top - sort.fraction, _least_exponent(sort))
    significand = round_quotient(numerator << max(-unit, 0), denominator << max(unit, 0), negative, mode)
    result = (unit - _least_exponent(sort) << sort.fraction) + significand
    if result >= infinity(sort):
        result = infinity(sort) - (mode not in ("rne", "rtn" if negative else "rtp"))
    return result | (sign_bit(sort) if negative else 0)


def fused(sort: Sort, mode: str, a: float, b: float, c: float) -> int:
    """a * b + c, rounded once."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return encode(sort, a * b + c)
    if not math.isfinite(c):
        return encode(sort, c)
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if exact:
        return encode(sort, exact, mode)
    signs = (math.copysign(1, a) != math.copysign(1, b), math.copysign(1, c) < 0)
    return sign_bit(sort) if all(signs) or (any(signs) and mode == "rtn") else 0


def multiply(sort: Sort, mode: str, a: float, b: float) -> int:
    return fused(sort, mode, a, b, 0.0 if mode == "rtn" else -0.0)


def divide(sort: Sort, mode: str, a: float, b: float) -> int:
    if a and b and math.isfinite(a) and math.isfinite(b):
        return encode(sort, Fraction(a) / Fraction(b), mode)
    return encode(sort, a / b if b else a * math.copysign(math.inf, b))


def integral(value: float, mode: str) -> float:
    if not math.isfinite(value):
        return value
    return math.copysign(round_quotient(*abs(value).as_integer_ratio(), value < 0, mode), value)
