"""The walk that all analyses share: on demand, without recursion, and repaired in place after a rewrite."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Generic, TypeVar

from nirverify.ir.instruction import Instruction, Source, Swizzle
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import FloatMode
from nirverify.semantics.opcodes import opcodes_of

Node = tuple[Instruction, str, Swizzle]
"""A value, the type that it is read in, and the components that are read, where the analysis tells them apart."""

Range = TypeVar("Range")


class Domain(ABC, Generic[Range]):
    def __init__(self, dialect: Dialect, mode: FloatMode) -> None:
        self.dialect = dialect
        self.mode = mode
        self.opcodes = opcodes_of(dialect)
        self.has_math_controls = dialect.has(Feature.FP_MATH_CTRL)
        self.reads_all_as_floats = dialect.has(Feature.CLASS_ANALYSIS)
        self._known: dict[Node, Range] = {}
        self._readers: dict[Instruction, dict[Node, None]] = defaultdict(dict)
        self._dropped: set[Node] = set()

    @abstractmethod
    def holds(self, condition: str, source: Source, swizzle: Swizzle) -> bool: ...

    @abstractmethod
    def inputs(self, node: Node) -> Sequence[Node]: ...

    @abstractmethod
    def combine(self, node: Node, inputs: list[Range]) -> Range: ...

    def source_type(self, source: Source) -> str:
        return self.opcodes[source.user.opcode].inputs[source.user.sources.index(source)].base

    def range_of(self, node: Node) -> Range:
        known = self._known
        if (found := known.get(node)) is not None:
            return found
        waiting, readers, inputs = [], self._readers, self.inputs(node)
        while True:
            ranges = []
            for each in inputs:
                if (found := known.get(each)) is None:
                    waiting.append((node, inputs))
                    node, inputs = each, self.inputs(each)
                    break
                ranges.append(found)
            else:
                found = known[node] = self.combine(node, ranges)
                for each in inputs:
                    readers[each[0]][node] = None
                if not waiting:
                    return found
                node, inputs = waiting.pop()

    def clear(self) -> None:
        self._known.clear()
        self._readers.clear()
        self._dropped.clear()

    def repair(self, replaced: Instruction) -> None:
        """Drops the ranges that rest on a replaced value, since most are never asked for again.

        One that came back after a drop is recomputed instead, and its readers only if it changes. Dropping it each time
        would be quadratic on a chain.
        """
        readers, known, dropped = self._readers, self._known, self._dropped
        if replaced not in readers:
            return
        stale = list(readers.pop(replaced))
        for value, _, _ in tuple(stale):
            if value.opcode == "fneg":  # a product looks through it to see whether it is a square
                stale += readers.get(value, ())
        for node in stale:  # which grows
            if node in known and not node[0].removed:
                before = known.pop(node)
                if node not in dropped or before != self.range_of(node):
                    dropped.add(node)
                    stale += readers.get(node[0], ())
