"""Cuts out the part of the graph in which two values differ, in a form that is the same wherever it occurs."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container
from typing import Any, NamedTuple

from nirverify.equiv.operations import DIVISIONS
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.graph import Node

SOURCE, TARGET, BOTH, PREMISE = 1, 2, 3, 4
INPUT = "input"
LONGEST_LOWERING = 6000  # nodes: a division of 64 bits in halves has some 2,000


class Entry(NamedTuple):
    kind: str  # INPUT, or that of a node
    bits: int
    detail: Any  # an input's largest value; for a function or a load, that and a number which those of one kind share
    operands: tuple[int, ...]  # the places of earlier entries
    sides: int


class Cone(NamedTuple):
    """The claim that one entry refines another wherever a third is true, for any values of the inputs."""

    entries: tuple[Entry, ...]
    source: int
    target: int
    premise: int


class Reach(NamedTuple):
    depth: int  # of what is opened below the values that both sides share
    size: int
    functions: bool = False  # functions and loads are opened too, so that equal operands give equal results


def is_iterated(node: Node) -> bool:
    """Whether Mesa may lower it to a long run of steps that each get nearer."""
    if node.kind is not g.ALU or node.operands[-1].kind is g.CONSTANT:
        return False
    return node.detail.name in DIVISIONS or (node.bits == 64 and node.detail.name in ("frcp", "frsq", "fsqrt"))


def cut(
    source: Node,
    target: Node,
    premise: Node,
    reach: Reach,
    settled: Container[Node],
    closed: Callable[[Node, int], bool] | None = None,
) -> tuple[Cone, dict[int, Node]] | None:
    """With the node behind each input. None if the part is too large.

    `settled` nodes are known to both shaders. One that only one side uses is opened a little further, since it
    may lead to what the other uses.
    """
    sides: dict[Node, int] = {}
    depths: dict[Node, int] = {}
    waiting: list[tuple[int, Node]] = []
    opened: set[Node] = set()

    def reached(node: Node, side: int, depth: int) -> None:
        if node not in sides:
            heapq.heappush(waiting, (-node.id, node))
        sides[node], depths[node] = sides.get(node, 0) | side, max(depths.get(node, -9), depth)

    for root, side in ((source, SOURCE), (target, TARGET), (premise, PREMISE)):
        reached(root, side, reach.depth)
    while waiting:
        _, node = heapq.heappop(waiting)
        side, depth = sides[node], depths[node]
        if not (node.kind is g.ALU or (reach.functions and node.kind in (g.FUNCTION, g.LOAD) and node.operands)):
            continue
        if side & BOTH == BOTH or side == PREMISE or node in settled:
            is_logic = node.bits == 1 and node.operands[0].bits == 1 and side & BOTH != BOTH
            if depth <= (0 if side & BOTH == BOTH else -2) and not (is_logic and len(opened) < reach.size // 2):
                continue
            depth -= not is_logic
        if closed and closed(node, side):
            continue
        opened.add(node)
        if len(opened) > reach.size:
            return None
        for operand in node.operands:
            if operand.bits:
                reached(operand, side, depth)
    return _written((source, target, premise), sides, opened)


def _written(roots: tuple[Node, Node, Node], sides: dict[Node, int], opened: set[Node]) -> tuple[Cone, dict[int, Node]]:
    entries: list[Entry] = []
    places: dict[Node, int] = {}
    inputs: dict[int, Node] = {}
    kinds: dict[object, int] = {}

    def place(node: Node, side: int) -> int:
        if node.kind is g.UNDEFINED:  # each use may see another value
            entries.append(Entry(g.UNDEFINED, node.bits, None, (), side))
            return len(entries) - 1
        return places[node]

    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, is_ready = stack.pop()
        if node in places or node.kind is g.UNDEFINED:
            continue
        operands = [x for x in node.operands if x.bits] if node in opened else []
        if operands and not is_ready:
            stack += [(node, True), *[(x, False) for x in reversed(operands)]]
            continue
        kind, detail, largest = node.kind, node.detail, node.detail[2] if node.kind is g.FUNCTION else None
        if kind is not g.CONSTANT and not operands:
            kind, detail = INPUT, largest
        elif kind in (g.FUNCTION, g.LOAD):
            shape = (node.detail, node.bits, *[x.bits or x for x in node.operands])
            kind, detail = g.FUNCTION, (largest, kinds.setdefault(shape, len(kinds)))
        entry = Entry(
            kind, node.bits, detail, tuple([place(x, sides[node]) for x in operands]), sides[node] * bool(operands)
        )
        places[node] = len(entries)
        entries.append(entry)
        if kind in (INPUT, g.FUNCTION):
            inputs[places[node]] = node
    ends = [place(root, side) for root, side in zip(roots, (SOURCE, TARGET, PREMISE), strict=True)]
    return Cone(tuple(entries), *ends), inputs
