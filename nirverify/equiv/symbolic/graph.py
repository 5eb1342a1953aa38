"""The values of two shaders in one graph of scalars, numbered so that equal computations are one node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from nirverify.equiv.calls import Symbol
from nirverify.equiv.operations import ANY_ZERO, JOIN, SLICE, Mode, Operation, template
from nirverify.equiv.symbolic.folding import fold
from nirverify.ir.instruction import PRESERVE_SZ
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.opcodes.faults import FALSE_PROPERTIES

# The kinds of node, each with its detail and its operands. Those that stand for memory have no bits.
CONSTANT = "constant"  # its value
UNDEFINED = "undefined"  # a number, which only keeps its users apart
ALU = "alu"  # an Operation
FUNCTION = "function"  # (symbol, lane, largest value); of its operands alone
QUAD = "quad"  # the same; the first operand is where it runs
SUBGROUP = "subgroup"  # the same
EVENT = "event"  # a symbol; the event before it, then all that it can see
CARRIED = "carried"  # a number of its own: a value at the head of a loop, in any one iteration
MEMORY = "memory"  # a name; the event after which it holds what others left there, if there is one
WRITE = "write"  # (area, offsets); memory, handle, base, and a value for each offset
LOAD = "load"  # an area; memory, handle, offset
RECORD = "record"  # names; a value for each

FROZEN = Symbol("a branch on an undef")  # the function that gives the way that it goes
NOT, AND, OR = (Operation(name, 1) for name in ("inot", "iand", "ior"))


class Node:
    __slots__ = ("bits", "detail", "id", "kind", "operands")
    id: int  # greater than that of each operand
    kind: str
    bits: int
    detail: Any
    operands: tuple[Node, ...]

    def is_a(self, name: str) -> bool:
        return self.kind is ALU and bool(self.detail.name == name)

    def __repr__(self) -> str:
        return f"<{self.id}: {self.bits} {self.kind} {self.detail} {[x.id for x in self.operands]}>"


def walk(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """All that the roots are made of, operands first. Nothing at or behind a node to stop at."""
    found: dict[int, Node] = {}
    waiting = list(roots)
    while waiting:
        node = waiting.pop()
        if node.id not in found and not (stop and stop(node)):
            found[node.id] = node
            waiting += node.operands
    return [found[number] for number in sorted(found)]


class Graph:
    """It simplifies only moves, constants, selections and truth values. All else is left to proofs."""

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self._opcodes = opcodes_of(mode.dialect)
        self._nodes: dict[tuple[object, ...], Node] = {}
        self._loops: dict[Node, frozenset[Node]] = {}
        self._folds: dict[Node, Node] = {}
        self.false, self.true = self.constant(0, 1), self.constant(1, 1)

    def __len__(self) -> int:
        return len(self._nodes)

    def node(self, kind: str, bits: int, detail: object = None, operands: tuple[Node, ...] = ()) -> Node:
        key = (kind, bits, detail, operands)
        node = self._nodes.get(key)
        if node is None:
            node = Node()
            node.kind, node.bits, node.detail, node.operands = key
            node.id = len(self._nodes)
            self._nodes[key] = node
        return node

    def constant(self, value: int, bits: int) -> Node:
        return self.node(CONSTANT, bits, value & (1 << bits) - 1)

    def undefined(self, bits: int) -> Node:
        return self.node(UNDEFINED, bits, 0)

    def with_undef(self, node: Node, number: int) -> Node:
        """The same operation, on the undefs of that number."""
        operands = [self.node(UNDEFINED, x.bits, number) if x.kind is UNDEFINED else x for x in node.operands]
        return self.node(node.kind, node.bits, node.detail, tuple(operands))

    def _carried(self, bits: int) -> Node:
        return self.node(CARRIED, bits, len(self._nodes))

    def head(self, mark: Node, bits: int) -> Node:
        """A value at the head of the loop that has this mark."""
        node = self._carried(bits)
        self._loops[node] = self._loops[mark]
        return node

    def mark(self, outer: Iterable[Node]) -> Node:
        """Of a loop inside those. It runs anew in each of their iterations."""
        node = self._carried(1)
        self._loops[node] = frozenset([node, *outer])
        return node

    def loops_of(self, roots: Sequence[Node]) -> frozenset[Node]:
        """The marks of the loops in which these may differ from one iteration to the next."""
        found, none = self._loops, frozenset[Node]()
        for node in walk(roots, found.__contains__) if found else ():
            found[node] = none.union(*[found[x] for x in node.operands])
        return none.union(*[found.get(x, none) for x in roots])

    def placed(self, path: Node, values: Sequence[Node] = ()) -> Node:
        """The path, saying which loops it comes after, since their values are then those of the last iteration."""
        used = self.loops_of([path, *values])
        around = self.literals(path) if used else {}
        after = [self.not_(mark) for mark in sorted(used, key=lambda x: x.id) if mark not in around]
        return reduce(self.and_, after, path)

    def operate(self, operation: Operation, operands: Sequence[Node]) -> Node:
        name = operation.name
        if name == "bcsel":
            return self.select(*operands)
        for operand in operands:
            if operand.kind is not CONSTANT:
                break
        else:
            if name != ANY_ZERO and (folded := self._folded(operation, operands, choosing=False)):
                return folded
        if operation.bits == 1 and name in ("inot", "iand", "ior"):
            return self.not_(*operands) if name == "inot" else self._connect(AND if name == "iand" else OR, *operands)
        if name[0] == "@":
            return self._rearranged(operation, operands)
        if name == "fsub":  # it is defined as this, and Mesa rewrites every one back and forth
            negated = self.operate(operation._replace(name="fneg"), operands[1:])
            return self.operate(operation._replace(name="fadd"), [operands[0], negated])
        opcode = self._opcodes[name]
        if opcode.controls and not operation.flags & PRESERVE_SZ and any(x.is_a(ANY_ZERO) for x in operands):
            reads = template(operation, tuple([x.bits for x in operands]), self.mode).reads_float
            if "nsz" in opcode.controls or opcode.output.base == "bool":
                operands = [
                    x.operands[0] if as_float and x.is_a(ANY_ZERO) else x
                    for x, as_float in zip(operands, reads, strict=True)
                ]
        if self.commutes(operation):
            a, b = operands[:2]
            if (a.kind is CONSTANT, a.id) > (b.kind is CONSTANT, b.id):
                a, b, operands = b, a, (b, a, *operands[2:])
            if b.kind is CONSTANT and (name, b.detail) in (("iadd", 0), ("imul", 1)):
                return a
        return self.node(ALU, operation.bits, operation, tuple(operands))

    def commutes(self, operation: Operation) -> bool:
        """In its first two operands. Mesa declares it of a few opcodes of which it is not true."""
        opcode = self._opcodes.get(operation.name)
        if not opcode or not opcode.commutative or opcode.from_tree or opcode.inputs[0].components:
            return False
        return (opcode.name, "2src_commutative") not in FALSE_PROPERTIES

    def _folded(self, operation: Operation, constants: Sequence[Node], choosing: bool) -> Node | None:
        value = fold(operation, [(x.bits, x.detail) for x in constants], self.mode, choosing)
        return None if value is None else self.constant(value, operation.bits)

    def folded(self, root: Node) -> Node:
        """The constant that Mesa's folder would make of it, or else itself. Only the source may choose so."""
        found = self._folds
        for node in walk([root], lambda x: x in found or x.kind is not ALU):
            operands = [found.get(x, x) for x in node.operands]
            is_constant = node.detail.name != ANY_ZERO and all(x.kind is CONSTANT for x in operands)
            found[node] = (is_constant and self._folded(node.detail, operands, choosing=True)) or node
        return found.get(root, root)

    def _rearranged(self, operation: Operation, operands: Sequence[Node]) -> Node:
        first = operands[0]
        if operation.name in (SLICE, JOIN) and all(x.kind is UNDEFINED for x in operands):
            return self.undefined(operation.bits)
        if operation.name == SLICE and first.is_a(JOIN) and first.operands[0].bits == operation.bits:
            return first.operands[operation.lane // operation.bits]
        whole = first.operands[0] if operation.name == JOIN and first.is_a(SLICE) else None
        if whole and whole.bits == operation.bits and list(operands) == self.split(whole, first.bits):
            return whole
        return self.node(ALU, operation.bits, operation, tuple(operands))

    def split(self, value: Node, bits: int) -> list[Node]:
        if value.bits == bits:
            return [value]
        return [self.operate(Operation(SLICE, bits, low), [value]) for low in range(0, value.bits, bits)]

    def join(self, parts: Sequence[Node]) -> Node:
        return parts[0] if len(parts) == 1 else self.operate(Operation(JOIN, sum(x.bits for x in parts)), parts)

    def alu(self, name: str, a: Node, b: Node | int, bits: int = 0) -> Node:
        return self.operate(Operation(name, bits or a.bits), [a, self.constant(b, a.bits) if isinstance(b, int) else b])

    def equal(self, a: Node, b: Node) -> Node:
        return self.true if a is b and a.kind is not UNDEFINED else self.alu("ieq", a, b, 1)

    def not_(self, a: Node) -> Node:
        if a.kind is CONSTANT:
            return self.false if a.detail else self.true
        return a.operands[0] if a.detail == NOT else self.node(ALU, 1, NOT, (a,))

    def _connect(self, operation: Operation, a: Node, b: Node) -> Node:
        deciding = self.false if operation is AND else self.true
        a, b = (a, b) if a.id < b.id else (b, a)
        if a is deciding or (b.detail == NOT and b.operands[0] is a and a.kind is not UNDEFINED):
            return deciding
        return b if a is b or a.kind is CONSTANT else self.node(ALU, 1, operation, (a, b))

    def and_(self, a: Node, b: Node) -> Node:
        return self._connect(AND, a, b)

    def or_(self, a: Node, b: Node) -> Node:
        return self._connect(OR, a, b)

    def select(self, condition: Node, a: Node, b: Node) -> Node:
        if condition.kind is CONSTANT:
            return a if condition.detail else b
        if condition.detail == NOT:
            condition, a, b = condition.operands[0], b, a
        if condition.kind is not UNDEFINED:
            a = a.operands[1] if a.is_a("bcsel") and a.operands[0] is condition else a
            b = b.operands[2] if b.is_a("bcsel") and b.operands[0] is condition else b
        if a is b:
            return a
        if a.bits == 1:
            a, b = self.true if a is condition else a, self.false if b is condition else b
            if a.kind is CONSTANT:
                return self.or_(condition, b) if a.detail else self.and_(self.not_(condition), b)
            if b.kind is CONSTANT:
                return self.or_(self.not_(condition), a) if b.detail else self.and_(condition, a)
        return self.node(ALU, a.bits, Operation("bcsel", a.bits), (condition, a, b))

    def literals(self, condition: Node, holds: bool = True) -> dict[Node, Node]:
        """The truth values that follow at once from this one."""
        found: dict[Node, Node] = {}
        waiting = [(condition, holds)]
        while waiting:
            node, value = waiting.pop()
            if node.kind not in (CONSTANT, UNDEFINED) and node not in found:
                found[node] = self.true if value else self.false
                if node.detail == NOT or node.detail == (AND if value else OR):
                    waiting += [(x, value != (node.detail == NOT)) for x in node.operands]
        return found

    def implies(self, one: Node, other: Node) -> bool:
        """Plainly: by being a conjunction with all that the other is one of."""
        if one is self.false:
            return True
        known, waiting = self.literals(one), [other]
        while waiting:
            node = waiting.pop()
            if node is not self.true and known.get(node) is not self.true:
                if node.detail != AND:
                    return False
                waiting += node.operands
        return True
