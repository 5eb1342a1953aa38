"""Memory as a value: a chain of writes, which a load looks through as far as it can tell what they touch.

Every access is cut into units of one size, so that two of them are either the same or apart.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from nirverify.equiv.calls import Symbol
from nirverify.equiv.pair import Pair
from nirverify.equiv.symbolic.graph import ALU, CONSTANT, FUNCTION, LOAD, MEMORY, UNDEFINED, WRITE, Graph, Node, walk
from nirverify.equiv.symbolic.sums import Sums

_PAGE = 256  # one node holds the writes to this many neighbouring offsets, in any order
ZEROS = "zeros"
_RACED = (Symbol("what an ordered access leaves"), 0, None)
VISIBLE = ("buffer", "shared", "task_payload", "image")  # to other invocations


class Area(NamedTuple):
    root: tuple[object, ...]  # as a Place's area, and the width of its offsets
    members: tuple[object, ...]
    bits: int  # of a unit


class Cell(NamedTuple):
    area: Area
    handle: Node  # a constant where there is but one such memory
    base: Node
    offset: int


class Memory:
    """A load looks through at most `reach` writes and selections, and is a function of what lies behind them."""

    def __init__(self, graph: Graph, pair: Pair, reach: int) -> None:
        self.graph, self.sums, self._pair, self._reach = graph, Sums(graph), pair, reach
        self.bindings: dict[Node, object] = {}  # of handles
        self.shared_heads: set[Node] = set()  # memories at the head of a loop that others can see
        self.was_cut_short = False
        self._read: dict[tuple[Node, Cell], Node] = {}

    def cell(self, area: Area, handle: Node, offset: Node) -> Cell:
        return Cell(area, handle, *self.sums.split(offset))

    def _offset(self, cell: Cell) -> Node:
        return self.graph.alu("iadd", cell.base, cell.offset)

    def raced(self, value: Node) -> Node:
        """To write in place of the value, for an access that others may race with. That is no plain store."""
        return self.graph.node(FUNCTION, value.bits, _RACED, (value,))

    def write(self, memory: Node, cell: Cell, value: Node) -> Node:
        area, handle, base, offset = cell
        held = {offset: value}
        if _is_beside(cell, memory) and memory.detail[1][0] // _PAGE == offset // _PAGE:
            earlier = dict(zip(memory.detail[1], memory.operands[3:], strict=True))
            # A store that an atomic follows is not dead: another invocation's atomic may come between.
            if _is_stored(value) or offset not in earlier or not _is_stored(earlier[offset]):
                held, memory = earlier | held, memory.operands[0]
        offsets = tuple(sorted(held))
        return self.graph.node(WRITE, 0, (area, offsets), (memory, handle, base, *[held[x] for x in offsets]))

    def written(self, write: Node) -> Iterator[tuple[Cell, Node]]:
        (area, offsets), (_, handle, base, *values) = write.detail, write.operands
        return ((Cell(area, handle, base, offset), value) for offset, value in zip(offsets, values, strict=True))

    def cells_of(self, nodes: Sequence[Node]) -> list[Cell]:
        return list({cell: None for node in nodes if node.kind is WRITE for cell, _ in self.written(node)})

    def read(self, memory: Node, cell: Cell, reach: int | None = None) -> Node:
        found = self._read.get((memory, cell))
        if found is None:
            found = self._read[memory, cell] = self._look(memory, cell, self._reach if reach is None else reach)
        return found

    def _look(self, memory: Node, cell: Cell, reach: int) -> Node:
        graph = self.graph
        if memory.kind is UNDEFINED:
            return graph.undefined(cell.area.bits)
        if memory.kind is MEMORY and memory.detail == ZEROS:
            return graph.constant(0, cell.area.bits)
        if held := _held(cell, memory):
            return _value_of(held)
        if reach > 0 and memory.kind is ALU:
            return graph.select(memory.operands[0], *[self.read(arm, cell, reach - 1) for arm in memory.operands[1:]])
        if reach > 0 and memory.kind is WRITE:
            if self._are_apart(cell, memory):
                return self.read(memory.operands[0], cell, reach - 1)
            if memory.detail[0].bits == cell.area.bits and len(memory.detail[1]) <= 4 * reach:
                found = self.read(memory.operands[0], cell, reach - 1 - len(memory.detail[1]) // 4)
                for other, value in self.written(memory):
                    found = graph.select(self._is_same(cell, other), _value_of(value), found)
                return found
        self.was_cut_short |= memory.kind in (ALU, WRITE)
        return graph.node(LOAD, cell.area.bits, cell.area, (memory, cell.handle, self._offset(cell)))

    def _are_apart(self, cell: Cell, write: Node) -> bool:
        area, handle, base = write.detail[0], *write.operands[1:3]
        if handle is not cell.handle:
            return self._pair.are_apart(self.bindings.get(handle), self.bindings.get(cell.handle))
        if area == cell.area:
            return base is cell.base
        if area.root == cell.area.root:
            return bool(area.members != cell.area.members)
        return handle.kind is CONSTANT and len(area.root) > 1 and len(cell.area.root) > 1  # two variables

    def _is_same(self, one: Cell, other: Cell) -> Node:
        if one[:2] == other[:2]:
            return self.graph.equal(self._offset(one), self._offset(other))
        # Nothing is known of where a buffer lies, or of a layout that the dump does not print.
        addresses = (
            self.graph.node(FUNCTION, 32, (Symbol("address", x.area), 0, None), (x.handle, self._offset(x)))
            for x in (one, other)
        )
        return self.graph.equal(*addresses)

    def since_common(self, one: Node, other: Node) -> list[Node] | None:
        """The writes and selections by which two memories grew out of one, operands first. None if they did not."""
        first, second = (walk([x], lambda node: bool(node.bits)) for x in (one, other))
        common = set(first).intersection(second)
        apart = walk([one, other], lambda node: bool(node.bits) or node in common)
        if len(common.intersection([one, other, *[x for node in apart for x in node.operands]])) > 1:
            apart = walk([one, other], lambda node: bool(node.bits))
            return (
                [x for x in apart if x.kind in (ALU, WRITE)]
                if sum(x.kind not in (ALU, WRITE) for x in apart) == 1
                else None
            )
        return apart if all(x.kind in (ALU, WRITE) for x in apart) else None

    def is_shared(self, memory: Node) -> bool:
        while memory.kind in (ALU, WRITE):
            memory = memory.operands[memory.kind is ALU]
        return memory in self.shared_heads or (memory.kind is MEMORY and memory.detail in (*VISIBLE, "shader_out"))

    def where_written(self, cell: Cell, nodes: Sequence[Node], *memories: Node) -> list[Node]:
        """For each memory, the condition under which one of these nodes stores to the cell."""
        graph, found = self.graph, dict[Node, Node]()
        for node in nodes:
            earlier = [found.get(x, graph.false) for x in node.operands[:3]]
            if node.kind is ALU:
                found[node] = graph.select(node.operands[0], *earlier[1:])
            elif _is_beside(cell, node):
                found[node] = graph.true if (held := _held(cell, node)) and _is_stored(held) else earlier[0]
            else:
                stores = () if self._are_apart(cell, node) else self.written(node)
                found[node] = reduce(
                    graph.or_, [self._is_same(cell, x) for x, v in stores if _is_stored(v)], earlier[0]
                )
        return [found.get(x, graph.false) for x in memories]

    def rebuilt(self, node: Node, operands: Sequence[Node]) -> Node:
        """Any node, on other operands."""
        if node.kind is ALU:
            return self.graph.operate(node.detail, operands)
        if node.kind is LOAD:
            return self.read(operands[0], self.cell(node.detail, *operands[1:]), 1 - (operands[0].kind in (ALU, WRITE)))
        if node.kind is not WRITE:
            return self.graph.node(node.kind, node.bits, node.detail, tuple(operands))
        memory, handle, base, *values = operands
        for offset, value in zip(node.detail[1], values, strict=True):
            memory = self.write(memory, self.cell(node.detail[0], handle, self.graph.alu("iadd", base, offset)), value)
        return memory


def _held(cell: Cell, memory: Node) -> Node | None:
    """What the memory's last writes put in the cell."""
    if not _is_beside(cell, memory) or cell.offset not in memory.detail[1]:
        return None
    position: int = memory.detail[1].index(cell.offset)
    return memory.operands[3 + position]


def _is_stored(value: Node) -> bool:
    return value.detail is not _RACED


def _value_of(written: Node) -> Node:
    return written if _is_stored(written) else written.operands[0]


def _is_beside(cell: Cell, memory: Node) -> bool:
    """Whether the memory's last writes lie a constant away from the cell."""
    return memory.kind is WRITE and (memory.detail[0], *memory.operands[1:3]) == cell[:3]
