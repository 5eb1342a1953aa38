"""Writes NIR as Mesa prints it. A line that nothing has touched comes back as it was read."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from nirverify.ir import syntax
from nirverify.ir.constants import definition_text, inline_text
from nirverify.ir.instruction import (
    ALU,
    CONSTANT,
    EXACT,
    IDENTITY,
    NOT_INSTRUCTIONS,
    PARALLEL_COPY,
    Instruction,
    Kind,
    Source,
)
from nirverify.ir.read import plain
from nirverify.ir.shader import Dump, Function, Shader
from nirverify.ir.types import AS_FLOAT, AS_INTEGER, Types
from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms.core import signed

_SUCCESSORS = "// succs:"
_INDEX = re.compile(rf"\[(?:{syntax.REFERENCE.pattern}|-?\d+)\]")


def write_dump(dump: Dump, renumber: bool = False) -> str:
    return "\n".join([text for _, text in dump_lines(dump, renumber)])


def dump_lines(dump: Dump, renumber: bool = False) -> Iterator[tuple[Instruction | int, str]]:
    """Each line of the output, with its instruction or else its line number in the dump.

    `renumber` numbers the values of changed functions in order, as Mesa 26 does whenever it prints.
    """
    done = skipped = dump.skipped
    for shader in dump.shaders:
        for function in shader.functions:
            if function.changed:
                yield from enumerate(dump.lines[done - skipped : function.first_line - skipped], done + 1)
                yield from Printer(shader, function, renumber).lines(dump)
                done = function.end.line - 1
    yield from enumerate(dump.lines[done - skipped :], done + 1)


@lru_cache(maxsize=256)
def _flag_comment(flags: int) -> str:
    words = [word for word, bits in syntax.EXACTNESS.items() if flags & bits == bits][:1]
    if preserved := [word for word, bit in syntax.PRESERVATION.items() if flags & bit]:
        words.append(f"preserve:{','.join(preserved)}")
    return f" // {', '.join(words)}" if words else ""


class Printer:
    """Prints one function."""

    def __init__(self, shader: Shader, function: Function, renumber: bool = False) -> None:
        self.function = function
        self.opcodes = opcodes_of(shader.dialect)
        self.types = Types(self.opcodes)
        self.old_style = function.old_style
        self.flags_in_comments = shader.dialect.has(Feature.OPCODE_CONTROLS) and not self.old_style
        self.numbers: dict[Instruction, int] = {}
        first = next((line for line in function.lines() if line.bits and line.text), None)
        self.has_divergence = bool(first and first.divergence)
        if renumber:
            self.numbers = {line: i for i, line in enumerate(line for line in function.lines() if line.bits)}
            self.digits = len(str(len(self.numbers)))
        elif first:
            name = first.text.partition(" = ")[0].partition(".")[0]
            self.digits = max(1, len(name) - len(first.divergence) - len("32x4  ") - len(function.sigil))
        else:
            self.digits = len(str(function.next_number))

    def lines(self, dump: Dump) -> Iterator[tuple[Instruction, str]]:
        """The dump gives margins and untouched lines."""
        margin = ending = ""
        padding: int | None = None
        for line in self.function.lines():
            raw = dump.line(line.line) if line.line else ""
            if line.kind is Kind.BLOCK:
                margin, ending = self._margin(raw, line), "\r" * raw.endswith("\r")
                padding = self._padding(line)
                yield line, raw if padding is None else self._block_label(line, raw, padding, ending)
            elif line.text.startswith(_SUCCESSORS) and line.previous.kind is Kind.BLOCK:
                continue  # the label of an empty block has taken it over
            elif line.bits and line.opcode == PARALLEL_COPY:
                continue  # the copy that follows prints it
            elif not raw:
                yield line, margin + self.text(line) + ending
            elif line.bits or line.kind is Kind.IF or line.opcode == PARALLEL_COPY:
                text = self.text(line) if self._is_stale(line) else line.text
                yield line, raw if text == line.text else self._margin(raw, line) + text + self._tail(raw)
            elif line.kind is not Kind.MARKUP or line.text.startswith(_SUCCESSORS):
                text = self.text(line) if self._is_stale(line) else line.text
                indent = self._margin(raw, line)
                if padding is not None:
                    indent = indent.rstrip() + margin[len(margin.rstrip()) :] + " " * padding
                yield line, raw if plain(raw) == indent + text else indent + text + ending
            else:
                yield line, raw

    def text(self, line: Instruction) -> str:
        """An instruction without its margin."""
        if line.kind is ALU:
            body = self._alu(line)
        elif line.kind is CONSTANT:
            types = None if self.old_style else self.types.of(line)
            body = f"load_const {definition_text(line.bits, line.values, types)}"
        elif not line.text:
            body = f"@{line.opcode} ({', '.join([self._reference(source.value) for source in line.sources])})"
        else:
            body = self._unmodelled(line, line.text.partition(" = ")[2] if line.bits else line.text)
        if line.kind in (ALU, CONSTANT) and (pass_flags := syntax.PASS_FLAGS.search(line.text)):
            body += pass_flags[0]
        return f"{self._head(line)} = {body}" if line.bits else body

    def name(self, value: Instruction) -> str:
        number = self.numbers[value] if self.numbers else value.number
        return f"{self.function.sigil}{number}{self.function.debug_names.get(value.number, '')}"

    def _is_stale(self, line: Instruction) -> bool:
        if line.edited or self.numbers:
            return True
        if line.kind is CONSTANT:  # how it is printed depends on how it is used
            return line.uses_changed and not self.old_style
        return line.kind is Kind.DEREF and "[" in line.text  # its comment repeats the indices of its parents

    @staticmethod
    def _margin(raw: str, line: Instruction) -> str:
        return plain(raw)[: -len(line.text)]

    @staticmethod
    def _tail(raw: str) -> str:
        return raw[len(raw.rstrip()) :]

    def _padding(self, label: Instruction) -> int | None:
        """The padding that aligns a line without a value with its block's opcodes. None if it is unchanged."""
        if self.old_style:
            return None
        line = label.next
        while not line.bits:
            if line.kind is Kind.BLOCK or line is self.function.end:
                return 0
            line = line.next
        return len("32x4  % = ") + self.digits + len("div ") * self.has_divergence if self.numbers else None

    def _block_label(self, label: Instruction, raw: str, padding: int, ending: str) -> str:
        name, found, comment = label.text.partition("// preds:")
        if not found or (label.next.kind in NOT_INSTRUCTIONS and not label.next.text.startswith("//")):
            return raw
        if label.next.text.startswith(_SUCCESSORS):
            text = f"{name.rstrip()}  {found}{comment},{label.next.text[2:]}"
        else:
            text = f"{name.rstrip()}{' ' * (padding - len(f'block {label.opcode}:'))}{found}{comment}"
        return raw if text == label.text else self._margin(raw, label) + text + ending

    def _head(self, value: Instruction) -> str:
        divergence = value.divergence or (_divergence(value) if self.has_divergence else "")
        if self.old_style:
            return f"vec{value.components} {value.bits:2} {divergence}{self.name(value)}"
        shape = f"{value.bits}x{value.components}" if value.components > 1 else str(value.bits)
        name, dot, debug_name = self.name(value).partition(".")
        return f"{divergence}{shape:5} {name:>{self.digits + len(self.function.sigil)}}{dot}{debug_name}"

    def _reference(self, value: Instruction, base_type: str | None = None) -> str:
        if value.kind is not CONSTANT or self.old_style:
            return self.name(value)
        base_type = base_type or ("float" if self.types.of(value) == AS_FLOAT else "uint")
        return f"{self.name(value)} {inline_text(value.bits, value.values, base_type)}"

    def _typed_reference(self, source: Source) -> str:
        if source.value.kind is not CONSTANT:
            return self.name(source.value)
        return self._reference(source.value, {AS_FLOAT: "float", AS_INTEGER: "int"}.get(self.types.of_source(source)))

    def _alu(self, line: Instruction) -> str:
        opcode = self.opcodes.get(line.opcode)
        operands = []
        for index, source in enumerate(line.sources):
            value = source.value
            operand = self._reference(value, opcode.inputs[index].base if opcode else None)
            if source.swizzle != IDENTITY[value.components]:
                letters = syntax.WIDE_LETTERS if value.components > 4 else syntax.NARROW_LETTERS
                operand += "." + "".join([letters[component] for component in source.swizzle])
            operands.append(operand)
        if not line.flags:
            return f"{line.opcode} {', '.join(operands)}"
        marks = "!" if line.flags & EXACT and not self.flags_in_comments else ""
        marks += "".join(mark for mark, flag in syntax.WRAPPING.items() if line.flags & flag)
        comment = _flag_comment(line.flags) if self.flags_in_comments else ""
        return f"{line.opcode}{marks} {', '.join(operands)}{comment}"

    def _unmodelled(self, line: Instruction, text: str) -> str:
        """The printed text, with each reference brought up to date."""
        if line.opcode == "deref_var" or not line.sources:
            return text
        if self.function.debug_names:
            text = syntax.without_debug_names(text, self.function.debug_names)
        code = syntax.code_of(text)
        comment = text[len(code) :]
        sources = iter(line.sources)
        if line.kind is not Kind.DEREF:
            return syntax.REFERENCE.sub(lambda _: self._typed_reference(next(sources)), code) + comment
        code = syntax.REFERENCE.sub(lambda _: self._reference(next(sources).value), code, count=1)
        return self._with_indices(code, line.sources[1:]) + (comment and self._deref_comment(line, comment))

    def _with_indices(self, text: str, indices: list[Source]) -> str:
        """Prints the first array indices of a deref anew."""
        remaining = iter(indices)

        def index(_: re.Match[str]) -> str:
            value = next(remaining).value
            return f"[{signed(value.values[0], value.bits) if value.kind is CONSTANT else self.name(value)}]"

        return _INDEX.sub(index, text, count=len(indices)) if indices else text

    def _deref_comment(self, deref: Instruction, comment: str) -> str:
        """It spells out the whole chain: the pointer that a cast starts from, then every index."""
        indices: list[Source] = []
        while deref.kind is Kind.DEREF and deref.sources and deref.opcode != "deref_cast":
            indices[:0] = deref.sources[1:2]
            deref = deref.sources[0].value
        if deref.opcode == "deref_cast" and deref.sources:
            pointer = self._reference(deref.sources[0].value)
            comment = re.sub(rf"(?<=\*\)){syntax.REFERENCE.pattern}", lambda _: pointer, comment, count=1)
        return self._with_indices(comment, indices) if len(_INDEX.findall(comment)) == len(indices) else comment


def _divergence(value: Instruction) -> str:
    """A value that we made is as divergent as its sources, which are printed before it."""
    value.divergence = "div " if any(source.value.divergence == "div " for source in value.sources) else "con "
    return value.divergence
