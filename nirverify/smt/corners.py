"""The values at which rules tend to fail, plainest first."""

from __future__ import annotations

import math
from functools import cache

from nirverify.terms import FLOATS
from nirverify.terms import softfloat as soft


@cache
def corner_bits(width: int, as_float: bool) -> list[int]:
    if as_float and width in FLOATS:
        return _float_corners(width)
    top = 1 << width - 1
    values = [0, 1, -1, 2, top, top - 1, 3, -2, 4, 8, 16, 32, 31, 33, 7, 15, 24, 63, 64, top + 1, -4, -32, 5, 255]
    values += [(1 << power) - less for power in (7, 8, 15, 16, 23, 24, 31, 32) for less in (0, 1)]
    for field in (8, 16):  # the extremes of every packed field at once
        values += [((1 << width) - 1) // ((1 << field) - 1) * ((1 << field - 1) - less) for less in (0, 1)]
    return list(dict.fromkeys(value % (1 << width) for value in values))


def _float_corners(width: int) -> list[int]:
    sort = FLOATS[width]
    sign, infinity, smallest_normal = soft.sign_bit(sort), soft.infinity(sort), 1 << sort.fraction
    one, half, digits = soft.encode(sort, 1.0), soft.encode(sort, 0.5), 2.0**sort.fraction
    plain = [0.0, 1.0, -1.0, 2.0, -0.0, 0.5, math.inf, -math.inf, math.nan, -2.0, 3.0, -0.5]
    others = [1.5, 2.5, 0.25, 0.1, 5.0, 255.0, digits, digits - 0.5, 2 * digits, 65504.0, 2.0**-14, 2.0**31, 2.0**32]
    magnitudes = [infinity - 1, 1, smallest_normal, smallest_normal - 1, one + 1, one - 1, half - 1]
    magnitudes += [soft.encode(sort, value) for value in others]
    values = [soft.encode(sort, value) for value in plain] + [x | s for x in magnitudes for s in (0, sign)]
    return list(dict.fromkeys([*values, infinity + 1, (1 << width) - 1]))
