"""An instruction, which is also the SSA value that it defines, and the sources that tie instructions together."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Final

Swizzle = tuple[int, ...]
IDENTITY: Final[tuple[Swizzle, ...]] = tuple(tuple(range(count)) for count in range(17))
"""The identity swizzle of each length."""

# The bits of Instruction.flags. The first six are Mesa's nir_fp_math_control; the older `!` is all of EXACT.
PRESERVE_SZ, PRESERVE_INF, PRESERVE_NAN = 1, 2, 4
NO_CONTRACT, NO_REASSOC, NO_TRANSFORM = 8, 16, 32
NO_SIGNED_WRAP, NO_UNSIGNED_WRAP = 64, 128
PRESERVE = PRESERVE_SZ | PRESERVE_INF | PRESERVE_NAN
EXACT = NO_CONTRACT | NO_REASSOC | NO_TRANSFORM
FLOAT_CONTROLS = PRESERVE | EXACT


class Kind(Enum):
    ALU = "alu"
    CONSTANT = "load_const"
    UNDEFINED = "undefined"
    PHI = "phi"
    INTRINSIC = "intrinsic"
    TEXTURE = "texture"
    DEREF = "deref"
    OPAQUE = "opaque"  # a jump, a call, a parallel copy, or an instruction with old registers or source modifiers
    IF = "if"  # the line that opens an if; its one source is the condition
    BLOCK = "block"  # the line that opens a block
    MARKUP = "markup"  # any other line: braces, comments, declarations


# Looking a member up on an Enum is slow, and these are tested in every inner loop.
ALU: Final = Kind.ALU
CONSTANT: Final = Kind.CONSTANT
PARALLEL_COPY: Final = "parallel_copy"
NOT_INSTRUCTIONS: Final = (Kind.IF, Kind.BLOCK, Kind.MARKUP)


class Source:
    """One use of a value. Only an ALU instruction's sources have a swizzle, as long as the components they read."""

    __slots__ = ("swizzle", "user", "value")

    def __init__(self, user: Instruction, value: Instruction, swizzle: Swizzle = ()) -> None:
        self.user = user
        self.value = value
        self.swizzle = swizzle
        value.uses[self] = None

    def redirect(self, value: Instruction, swizzle: Swizzle) -> None:
        del self.value.uses[self]
        self.value.uses_changed = value.uses_changed = self.user.edited = True
        self.value = value
        self.swizzle = swizzle
        value.uses[self] = None


class Instruction:
    """One line of a function. `bits` is 0 where it defines no value."""

    __slots__ = (
        "bits",
        "block",
        "components",
        "divergence",
        "edited",
        "flags",
        "kind",
        "line",
        "next",
        "number",
        "opcode",
        "previous",
        "removed",
        "sources",
        "state",
        "text",
        "uses",
        "uses_changed",
        "values",
    )
    next: Instruction
    previous: Instruction

    def __init__(self, kind: Kind, opcode: str, bits: int = 0, components: int = 0, number: int = -1) -> None:
        self.kind = kind
        self.opcode = opcode  # 'fadd', 'load_ubo', 'deref_array', 'txl', 'break'; for a block, its label
        self.bits = bits
        self.components = components
        self.number = number  # 7 for %7 or ssa_7
        self.sources: list[Source] = []
        self.uses: dict[Source, None] = {}  # a set in the order of Mesa's use list
        self.values: tuple[int, ...] = ()  # a constant's components, as unsigned bits
        self.flags = 0
        self.divergence = ""  # 'div ', 'con ', or nothing where the dump does not say
        self.block = ""  # the label of the block that holds it
        self.line = 0  # in the dump; 0 for an instruction that we made
        self.text = ""  # as printed, without indentation, time stamp or colour
        self.edited = False  # its sources are no longer those printed
        self.uses_changed = False
        self.removed = False
        self.state = 0  # of the automaton that last ran over it

    def replace_uses(self, value: Instruction) -> None:
        for use in list(self.uses):
            use.redirect(value, use.swizzle)

    def remove(self) -> None:
        """Takes it out of its function. It keeps its sources and its links, so a walk that stands on it goes on."""
        self.previous.next = self.next
        self.next.previous = self.previous
        self.removed = True
        for source in self.sources:
            del source.value.uses[source]
            source.value.uses_changed = True

    def __repr__(self) -> str:
        return f"<%{self.number} = {self.opcode}>" if self.bits else f"<{self.opcode}>"


def alu_of(
    opcode: str, bits: int, components: int, reads: Iterable[tuple[Instruction, Swizzle]], flags: int
) -> Instruction:
    """An ALU instruction that is in no function yet."""
    instruction = Instruction(ALU, opcode, bits, components)
    instruction.flags = flags
    for value, swizzle in reads:
        instruction.sources.append(Source(instruction, value, swizzle))
    return instruction
