"""Turns a search into straight Python code that rejects most instructions far sooner than the matcher does.

It only ever saves time: it passes whatever could match, and ignores swizzles and the deeper conditions.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from types import CodeType

from nirverify.engine.conditions import Conditions
from nirverify.engine.pattern import ExpressionSearch, LiteralSearch, Search, VariableSearch
from nirverify.ir.instruction import ALU, Instruction

Prefilter = Callable[[Instruction], bool]


def compile_prefilter(root: ExpressionSearch, conditions: Conditions) -> Prefilter:
    writer = _Writer()
    sources = writer.expression(root, "root")
    # The root reads all of its own sources, so here the swizzles are known.
    for child, index, _ in root.children:
        if isinstance(child, VariableSearch) and child.is_tested:
            for test in filter(None, map(conditions.source_test, child.conditions)):
                writer.reject_if(f"not {writer.passed(test)}({sources[index]}, {sources[index]}.swizzle)")
    if not writer.is_useful:
        return bool  # which passes any instruction
    writer.emit("return True")
    exec(_compiled("\n".join([*writer.lines, " return False"])), writer.names)
    prefilter: Prefilter = writer.names["prefilter"]  # type: ignore[assignment]
    return prefilter


@lru_cache(maxsize=1 << 12)
def _compiled(text: str) -> CodeType:
    """Searches of one shape share their code."""
    return compile(text, "<prefilter>", "exec")


class _Writer:
    """No text of a rule enters the code; whatever it needs is passed by a generated name."""

    def __init__(self) -> None:
        self.lines = ["def prefilter(root):"]
        self.names: dict[str, object] = {"ALU": ALU}
        self.variables: dict[str, str] = {}
        self.loops = 0  # one for each commutative expression, over its two directions
        self.is_useful = False

    def emit(self, line: str) -> None:
        self.lines.append(" " * (self.loops + 1) + line)

    def reject_if(self, test: str, settled: bool = False) -> None:
        """A test that is `settled` has passed in some direction, so it only tells the directions apart."""
        self.is_useful |= not settled
        self.emit(f"if {test}: {'continue' if self.loops else 'return False'}")

    def passed(self, value: object) -> str:
        name = f"k{len(self.names)}"
        self.names[name] = value
        return name

    def node(self, search: Search, value: str, of_root: bool) -> None:
        if isinstance(search, ExpressionSearch):
            self.expression(search, value)
        elif isinstance(search, LiteralSearch):
            encodings = frozenset(bits for accepted in search.encodings.values() for bits in accepted)
            self.reject_if(f"{self.passed(encodings)}.isdisjoint({value}.values)", settled=of_root)
        elif isinstance(search, VariableSearch):
            if self.variables.setdefault(search.name, value) != value:
                self.reject_if(f"{value} is not {self.variables[search.name]}")
            if search.is_constant is not None:
                self.reject_if(f"{'not ' * search.is_constant}{value}.values", settled=of_root)

    def expression(self, search: ExpressionSearch, value: str) -> list[str]:
        """Returns the names of its sources."""
        if value != "root":
            opcodes = self.passed(search.opcodes)
            self.reject_if(f"{value}.opcode not in {opcodes} or {value}.kind is not ALU", settled=True)
        if "is_used_once" in search.conditions:
            self.reject_if(f"len({value}.uses) != 1")
        sources = [f"s{len(self.lines)}_{index}" for index in range(len(search.children))]
        self.emit(f"{', '.join(sources)}, = {value}.sources")
        if search.commuted:
            a, b = sources[:2]
            self.emit(f"for {a}, {b} in (({a}, {b}), ({b}, {a})):")
            self.loops += 1
        # Leaves first, since they cost least.
        for child, index, _ in sorted(search.children, key=lambda entry: isinstance(entry[0], ExpressionSearch)):
            self.node(child, f"{sources[index]}.value", of_root=value == "root")
        return sources
