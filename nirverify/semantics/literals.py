"""The bits that Mesa builds for a literal in a rule."""

from __future__ import annotations

import math
from functools import lru_cache

from nirverify.terms import FLOATS
from nirverify.terms import softfloat as soft


def literal_bits(value: float, size: int) -> int:
    """The Python type sets the encoding. A NaN keeps its sign."""
    if not isinstance(value, float):
        return (-1 if value is True else value) % (1 << size)
    return _magnitude(abs(value), size) | (math.copysign(1, value) < 0) << size - 1


@lru_cache(maxsize=1024)
def _magnitude(value: float, size: int) -> int:
    if size == 16:  # _mesa_float_to_half takes a float, so the double is rounded twice
        value = soft.decode(FLOATS[32], soft.encode(FLOATS[32], value))
    return soft.encode(FLOATS[size], value)
