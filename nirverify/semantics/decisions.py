"""How a condition is decided on IR, as plain values. engine/conditions.py turns each into a test."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class Property(Enum):
    """Of an instruction's uses, flags or producer."""

    USED_ONCE = auto()
    USED_MORE_THAN_ONCE = auto()
    USED_BY_IF = auto()
    USED_BY_CONDITIONAL = auto()
    ONLY_USED_BY_IF = auto()
    ONLY_USED_BY_FADD = auto()  # through any fneg and fabs
    ONLY_USED_AS_FLOAT = auto()
    ONLY_USED_AS_FLOAT_NSZ = auto()
    ALU_USES_ARE_FLOAT = auto()
    XZ_UNUSED = auto()
    NO_SIGNED_WRAP = auto()
    NO_UNSIGNED_WRAP = auto()
    NOT_CONSTANT = auto()
    NEITHER_CONSTANT_NOR_FSIGN = auto()
    UNDEFINED = auto()
    FMUL = auto()  # through any fneg
    FLOAT_RESULT = auto()
    FLOAT_RESULT_USED_ONCE = auto()
    REDUCED_ANGLE = auto()
    ALWAYS = auto()


@dataclass(frozen=True)
class Not:
    test: ValueDecision


@dataclass(frozen=True)
class OnlyUsedBy:
    """Every use but an `if` is by this opcode or intrinsic."""

    name: str
    at_least_once: bool = False


@dataclass(frozen=True)
class ProducedBy:
    names: tuple[str, ...]  # of opcodes or intrinsics


@dataclass(frozen=True)
class OnlyLowBitsUsed:
    count: int


ValueDecision = Property | Not | OnlyUsedBy | ProducedBy | OnlyLowBitsUsed
"""Needs only the instruction, so it serves an expression as well as a variable."""


@dataclass(frozen=True)
class EvaluatePremise:
    """On a constant. Any other source passes, unless the condition is for constants only."""


@dataclass(frozen=True)
class InRange:
    """Range analysis shows that the premise holds."""


@dataclass(frozen=True)
class LowZerosAtLeast:
    count: int


@dataclass(frozen=True)
class ComponentIsZero:
    index: int


@dataclass(frozen=True)
class OfReader:
    """Tests the instruction that reads the source."""

    test: ValueDecision


SourceDecision = ValueDecision | EvaluatePremise | InRange | LowZerosAtLeast | ComponentIsZero | OfReader
