"""Constants as Mesa prints them."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable
from functools import lru_cache

from nirverify.ir.types import AS_FLOAT, AS_INTEGER
from nirverify.terms.core import signed

_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def as_float(value: int, bits: int) -> float:
    number: float = struct.unpack(_FORMATS[bits], value.to_bytes(bits // 8, "little"))[0]
    return number


def _float_text(value: int, bits: int, exponents: bool = True) -> str:
    number = as_float(value, bits)
    if math.isnan(number):
        return "-nan" if value >> bits - 1 else "nan"
    return f"{number:e}" if exponents and abs(number) >= 1e6 else f"{number:f}"


def _list(words: Iterable[str]) -> str:
    return f"({', '.join(words)})"


@lru_cache(maxsize=4096)
def inline_text(bits: int, values: tuple[int, ...], base_type: str) -> str:
    """What follows the name of a constant that is used as a source."""
    if bits == 1 or base_type == "bool":
        return _list("true" if value else "false" for value in values)
    if base_type == "float" and bits in _FORMATS:
        return _list(_float_text(value, bits) for value in values)
    return _list(map(hex, values))


@lru_cache(maxsize=4096)
def definition_text(bits: int, values: tuple[int, ...], types: int | None) -> str:
    """What follows `load_const`: the bits, then each reading that `types` allows. None: as before Mesa 23.2."""
    if bits == 1:
        return inline_text(bits, values, "bool")
    views = [[f"0x{value:0{bits // 4}x}" for value in values]]
    if bits > 8 and types != AS_INTEGER:
        views.append([_float_text(value, bits, exponents=types is not None) for value in values])
    if types not in (AS_FLOAT, None):
        if max(values) >> bits - 1:
            views.append([f"{signed(value, bits):+d}" for value in values])
        if max(values) >= 10:
            views.append([str(value) for value in values])
    return " = ".join(map(_list, views)) if len(values) > 1 else f"({' = '.join(view[0] for view in views)})"
