"""Functions, shaders, and the dump that holds them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nirverify.errors import Place
from nirverify.ir.instruction import CONSTANT, IDENTITY, NOT_INSTRUCTIONS, Instruction, Kind, Source, Swizzle, alu_of
from nirverify.semantics.dialect import Dialect

Operand = Instruction | tuple[Instruction, Swizzle]


class Function:
    """A ring of lines in program order. The methods that make an instruction put it before `before`, or last."""

    def __init__(self, name: str = "main") -> None:
        self.name = name
        self.end = Instruction(Kind.MARKUP, "}")
        self.end.next = self.end.previous = self.end
        self.next_number = 0
        self.changed = False
        self.first_line = 0  # of `impl`, in the dump; the closing brace is at end.line
        self.sigil = "%"  # or 'ssa_'
        self.old_style = False  # `vec4 32 ssa_1`, as before Mesa 23.2
        self.debug_names: dict[int, str] = {}  # '.color' for %7.color

    def lines(self) -> Iterator[Instruction]:
        line, end = self.end.next, self.end
        while line is not end:
            yield line
            line = line.next

    def instructions(self) -> list[Instruction]:
        """What Mesa counts as instructions: no ifs, block labels or markup."""
        return [line for line in self.lines() if line.kind not in NOT_INSTRUCTIONS]

    def insert(self, instruction: Instruction, before: Instruction | None = None) -> Instruction:
        following = before or self.end
        previous = following.previous
        instruction.previous, instruction.next, instruction.block = previous, following, previous.block
        previous.next = following.previous = instruction
        if instruction.bits:
            instruction.number = self.next_number
            self.next_number += 1
        self.changed = True
        return instruction

    def constant(self, bits: int, values: Sequence[int], before: Instruction | None = None) -> Instruction:
        instruction = Instruction(CONSTANT, "load_const", bits, len(values))
        instruction.values = tuple([value & ((1 << bits) - 1) for value in values])
        return self.insert(instruction, before)

    def alu(
        self,
        opcode: str,
        bits: int,
        *operands: Operand,
        components: int = 1,
        flags: int = 0,
        before: Instruction | None = None,
    ) -> Instruction:
        """An operand without a swizzle is read whole."""
        reads = [x if isinstance(x, tuple) else (x, IDENTITY[x.components]) for x in operands]
        return self.insert(alu_of(opcode, bits, components, reads, flags), before)

    def intrinsic(self, name: str, *operands: Instruction, bits: int = 0, components: int = 1) -> Instruction:
        """With `bits`, a value of which nothing is known. Without, a use that keeps its operands alive."""
        instruction = Instruction(Kind.INTRINSIC, name, bits, components if bits else 0)
        instruction.sources = [Source(instruction, operand) for operand in operands]
        return self.insert(instruction)


@dataclass
class Shader:
    dialect: Dialect
    functions: list[Function] = field(default_factory=list)
    stage: str = "MESA_SHADER_COMPUTE"
    info: dict[str, str] = field(default_factory=dict)  # the header's `name: value` lines
    place: Place = field(default=Place("<shader>"))
    rivals: Sequence[Dialect] = ()  # releases that print the same text as `dialect`, and mean something else by it

    @property
    def changed(self) -> bool:
        return any(function.changed for function in self.functions)

    def instruction_count(self) -> int:
        return sum(len(function.instructions()) for function in self.functions)


@dataclass
class Dump:
    """A file, or a run of its lines, with its shaders. What lies outside their functions is kept only as text."""

    name: str
    lines: list[str]  # as in the file, split at each line feed
    shaders: list[Shader]
    skipped: int = 0  # the lines of the file that come before these

    def line(self, number: int) -> str:
        return self.lines[number - self.skipped - 1]
