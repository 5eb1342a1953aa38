"""The value of an operation on constants. Until Mesa has folded it, it is the hardware that computes it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from nirverify.equiv.operations import Mode, Operation, evaluator, template
from nirverify.rules.lowerings import is_loose
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import FLOATS, core, softfloat


@lru_cache(maxsize=4096)
def _hides_a_choice(operation: Operation, widths: tuple[int, ...], mode: Mode) -> bool:
    """One that its types do not show: it is `*mp`, or it computes with floats that are packed into integers."""
    opcode, shape = opcodes_of(mode.dialect).get(operation.name), template(operation, widths, mode, 0)
    if opcode and opcode.full_precision:
        return True
    packed = {x for x, is_float in zip(shape.operands, shape.reads_float, strict=True) if not is_float}
    floats = [x.args[0] for x in core.walk(shape.bits) if x.op == "fp.from_bits"]
    return not packed.isdisjoint(core.walk(*floats))


def fold(operation: Operation, constants: Sequence[tuple[int, int]], mode: Mode, choosing: bool) -> int | None:
    """The constant folder's value, of constants given as size and value. None for a NaN or an undefined result.

    Unless `choosing`, None also where the hardware may give another, but for -0 out of positive numbers.
    """
    widths, values = zip(*constants, strict=True)
    value, is_undefined = evaluator(operation, widths, mode, 0)(values)
    shape = template(operation, widths, mode, 0)
    if is_undefined or (shape.writes_float and softfloat.is_nan(FLOATS[operation.bits], value)):
        return None
    if choosing:
        return value
    if _hides_a_choice(operation, widths, mode):
        return None
    read = [x for x, is_float in zip(constants, shape.reads_float, strict=True) if is_float]
    floats = read + [(operation.bits, value)] * shape.writes_float
    if not floats:
        return value
    is_arithmetic = shape.computes and shape.writes_float
    is_narrowing = shape.rounds and not is_arithmetic and (bool(read) or widths[0] > operation.bits)
    numbers = [softfloat.decode(FLOATS[bits], x) for bits, x in floats]
    is_special = not all(map(math.isfinite, numbers)) or (0 in numbers and any(x >> n - 1 for n, x in floats))
    is_denormal = any(softfloat.is_subnormal(FLOATS[bits], x) for bits, x in floats)
    is_open = shape.approximates or is_loose(operation.name) or is_narrowing or is_special or is_denormal
    return None if is_open else value
