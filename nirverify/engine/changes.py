"""What the rewrites changed in a dump, as hunks that name their rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from nirverify.engine.rewriter import Rewrite
from nirverify.ir.instruction import ALU, CONSTANT, Instruction
from nirverify.ir.shader import Dump, Shader
from nirverify.ir.types import COPIES
from nirverify.ir.write import dump_lines
from nirverify.rules.tree import Rule

CONTEXT = 2


class Measures(NamedTuple):
    instructions: int
    alu: int  # without the copies
    copies: int  # movs and vecs
    constants: int


def measure(shader: Shader) -> Measures:
    lines = [line for function in shader.functions for line in function.instructions()]
    opcodes = [line.opcode for line in lines if line.kind is ALU]
    copies = sum(opcode in COPIES for opcode in opcodes)
    return Measures(len(lines), len(opcodes) - copies, copies, sum(line.kind is CONSTANT for line in lines))


class Hunk(NamedTuple):
    old_start: int
    new_start: int
    lines: list[str]  # each after its ' ', '-' or '+'
    rules: list[int | None]  # None: constant folding


class _Line(NamedTuple):
    sign: str
    text: str
    old: int  # the number that it has, or would have, in each file
    new: int
    rewrite: Rewrite | None


def _compared(dump: Dump, rewrites: Sequence[Rewrite]) -> Iterator[_Line]:
    replaced = {rewrite.root.line: rewrite for rewrite in rewrites}
    made = {instruction: rewrite for rewrite in rewrites for instruction in rewrite.created}
    old = dump.skipped + 1
    for new, (origin, text) in enumerate(dump_lines(dump), old):
        number = origin.line if isinstance(origin, Instruction) else origin
        is_same = number > 0 and text == dump.line(number)
        while old < number + (not is_same):
            yield _Line("-", dump.line(old), old, new, replaced.get(old))
            old += 1
        if text or number < dump.skipped + len(dump.lines):
            yield _Line(" " if is_same else "+", text, old, new, made.get(origin))  # type: ignore[arg-type]
        old += is_same


def hunks(dump: Dump, rewrites: Sequence[Rewrite], numbers: Mapping[Rule, int]) -> list[Hunk]:
    lines = list(_compared(dump, rewrites))
    spans: list[list[int]] = []
    for index, line in enumerate(lines):
        if line.sign != " ":
            if not spans or index - CONTEXT > spans[-1][1]:
                spans.append([max(0, index - CONTEXT), 0])
            spans[-1][1] = index + CONTEXT + 1
    found = []
    for start, end in spans:
        rules = [rule for line in lines[start:end] for rule in _lineage(line.rewrite)]
        named = [None if rule is None else numbers[rule] for rule in dict.fromkeys(rules)]
        found.append(Hunk(lines[start].old, lines[start].new, [x.sign + x.text for x in lines[start:end]], named))
    return found


def _lineage(rewrite: Rewrite | None, most: int = 20) -> list[Rule | None]:
    """The rules that led to a rewrite, and its own."""
    return [*_lineage(rewrite.parent, most - 1), rewrite.rule] if rewrite and most else []
