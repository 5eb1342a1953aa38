"""What a transfer function may know of an instruction, besides the ranges of its sources."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from nirverify.ir.constants import as_float
from nirverify.ir.instruction import ALU, CONSTANT, Instruction, Source, Swizzle

DOTS = tuple(f"fdot{count}{suffix}" for count in (2, 3, 4, 8, 16) for suffix in ("", "_replicated"))
MULTIPLYING = frozenset(("fmul", "fmul_rtz", "fmulz", "ffma", "ffma_weak", "ffmaz", "fmad", "fmadz", *DOTS))
NARROWING = ("f2f16", "f2f16_rtz", "f2f16_rtne", "f2f32", "f2f64")
WAVES = ("fsin", "fcos", "fsin_normalized_2_pi", "fcos_normalized_2_pi")
COMPARISONS = ("flt", "fge", "feq", "fneu", "ilt", "ige", "ieq", "ine", "ult", "uge")


class Factors(IntEnum):
    UNRELATED = 0
    EQUAL = 1
    OPPOSITE = 2


UNRELATED = Factors.UNRELATED  # the usual answer, and looking a member up on an Enum is slow


class Step(NamedTuple):
    opcode: str
    bits: int  # of the result
    source_bits: int  # of the first source
    factors: Factors = Factors.UNRELATED
    nsz: bool = False  # any zero that it reads or writes may have either sign
    rtz: bool = False  # the shader rounds toward zero at this size
    reading: str = "float"  # the type that the result is read in


def _behind_negation(source: Source) -> tuple[bool, Instruction, Swizzle]:
    value = source.value
    if value.kind is not ALU or value.opcode != "fneg":
        return False, value, source.swizzle
    inner = value.sources[0]
    return True, inner.value, tuple([inner.swizzle[lane] for lane in source.swizzle])


def factors_of(instruction: Instruction) -> Factors:
    """Whether it multiplies a value by itself, or by its own fneg."""
    if instruction.opcode not in MULTIPLYING:
        return UNRELATED
    a, b = instruction.sources[0], instruction.sources[1]
    if a.value is b.value and a.swizzle == b.swizzle:
        return Factors.EQUAL
    if "fneg" not in (a.value.opcode, b.value.opcode):
        return UNRELATED
    one, other = _behind_negation(a), _behind_negation(b)
    return Factors.OPPOSITE if one[0] != other[0] and one[1:] == other[1:] else UNRELATED


def factors_as_mesa(instruction: Instruction) -> Factors:
    """Mesa compares a constant first factor by value, and misses the fneg where the opcode's types have a size."""
    if instruction.opcode not in MULTIPLYING:
        return UNRELATED
    factors, a, b = factors_of(instruction), instruction.sources[0], instruction.sources[1]
    if factors is Factors.EQUAL:
        return factors
    if a.value.kind is not CONSTANT:
        return UNRELATED if instruction.opcode[-1] == "z" else factors
    opposite = b.value.kind is CONSTANT and _floats(a) == [-x for x in _floats(b)]
    return Factors.OPPOSITE if opposite else UNRELATED


def _floats(source: Source) -> list[float]:
    return [as_float(source.value.values[lane], source.value.bits) for lane in source.swizzle]
