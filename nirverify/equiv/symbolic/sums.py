"""Offsets as sums of multiples, so that two accesses can be seen to lie a constant apart."""

from __future__ import annotations

from typing import NamedTuple

from nirverify.equiv.operations import WRAPS, Operation
from nirverify.equiv.symbolic.graph import ALU, CONSTANT, FUNCTION, UNDEFINED, Graph, Node
from nirverify.ir.instruction import NO_UNSIGNED_WRAP

_MOST_TERMS = 12


class Sum(NamedTuple):
    """Modulo the width. It is the value only if none of the `unwrapped` operations breaks its promise not to wrap."""

    terms: dict[Node, int]
    constant: int = 0
    unwrapped: frozenset[Node] = frozenset()


class Sums:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._sums: dict[Node, Sum] = {}
        self._splits: dict[Node, tuple[Node, int]] = {}

    def of(self, root: Node) -> Sum:
        waiting = [root]
        while root not in self._sums:
            node = waiting[-1]
            parts = self._parts(node)
            if missing := [x for x, _ in parts if x not in self._sums]:
                waiting += missing
            else:
                self._sums[waiting.pop()] = self._combined(node, parts)
        return self._sums[root]

    def _parts(self, node: Node) -> list[tuple[Node, int]]:
        if node.kind is not ALU or any(x.kind is UNDEFINED for x in node.operands):  # two undefs do not cancel
            return []
        name, first, last = node.detail.name, node.operands[0], node.operands[-1]
        if name in ("iadd", "isub"):
            return [(first, 1), (last, 1 if name == "iadd" else -1)]
        if name == "ineg":
            return [(first, -1)]
        if name in ("imul", "amul", "ishl") and last.kind is CONSTANT:
            return [(first, 1 << last.detail % node.bits if name == "ishl" else last.detail)]
        if name == "u2u64" and first.is_a("iadd") and first.detail.flags & NO_UNSIGNED_WRAP:
            return [(self._graph.operate(node.detail, [x]), 1) for x in first.operands]
        return []

    def _combined(self, node: Node, parts: list[tuple[Node, int]]) -> Sum:
        if node.kind is CONSTANT:
            return Sum({}, node.detail)
        terms: dict[Node, int] = {}
        constant, mask = 0, (1 << node.bits) - 1
        flagged = node.operands[0] if node.is_a("u2u64") else node
        unwrapped = frozenset([flagged] if parts and flagged.detail.flags & WRAPS else [])
        for part, factor in parts:
            inner = self._sums[part]
            constant, unwrapped = constant + factor * inner.constant, unwrapped | inner.unwrapped
            for term, multiple in inner.terms.items():
                terms[term] = terms.get(term, 0) + factor * multiple & mask
        if not parts or max(len(terms), len(unwrapped)) > _MOST_TERMS:
            return Sum({node: 1})
        return Sum({term: multiple for term, multiple in terms.items() if multiple}, constant & mask, unwrapped)

    def _built(self, terms: dict[Node, int], bits: int) -> Node:
        total = self._graph.constant(0, bits)
        for term in sorted(terms, key=lambda term: term.id):
            total = self._graph.operate(Operation("iadd", bits), [total, self._graph.alu("imul", term, terms[term])])
        return total

    def split(self, offset: Node) -> tuple[Node, int]:
        """The part that varies, which is one node for equal sums, and the constant."""
        if offset not in self._splits:
            total = self.of(offset)
            self._splits[offset] = self._built(total.terms, offset.bits), total.constant
        return self._splits[offset]

    def canonical(self, offset: Node) -> Node:
        return self._graph.alu("iadd", *self.split(offset))

    def within_buffer(self, offset: Node, modulo: int = 0) -> Node:
        """Mesa states alignments and ranges without the offset that a descriptor brings. Optionally, the remainder."""
        total = self.of(offset)
        terms = {x: multiple for x, multiple in total.terms.items() if not _is_descriptor(x)}
        if not modulo:
            return self._graph.alu("iadd", self._built(terms, offset.bits), total.constant)
        terms = {x: multiple % modulo for x, multiple in terms.items() if multiple % modulo}
        return self._graph.alu(
            "iand", self._graph.alu("iadd", self._built(terms, offset.bits), total.constant % modulo), modulo - 1
        )


def _is_descriptor(node: Node) -> bool:
    return node.kind is FUNCTION and bool(node.detail[0].name == "@load_vulkan_descriptor")
