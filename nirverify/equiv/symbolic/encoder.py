"""Turns what a shader's instructions do to memory and to the world into nodes. `flow.py` adds control flow."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nirverify.equiv.accesses import ORDERED, Access
from nirverify.equiv.addresses import PRIVATE, Place
from nirverify.equiv.calls import Call, Meaning, Symbol
from nirverify.equiv.execution import Execution
from nirverify.equiv.operations import ANY_ZERO, FITS, Operation
from nirverify.equiv.pair import BUFFERS, SHARED_OUTPUTS, Pair, memory_of
from nirverify.equiv.program import Program
from nirverify.equiv.results import Unsupported
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.graph import Node
from nirverify.equiv.symbolic.memory import VISIBLE, ZEROS, Area, Cell, Memory
from nirverify.ir import operands
from nirverify.ir.instruction import Instruction
from nirverify.ir.intrinsics import Effects

State = dict[Hashable, Node]
"""By name: the last event, whether it is demoted, each memory, and the scalars and arrays that are its own.

What it lacks is undefined.
"""
WORLD, DEMOTED = "the order of effects", "whether it is demoted"


class Own(NamedTuple):
    """The name of an output or a private variable: one scalar of it, or without a cell the whole as memory."""

    space: str
    area: tuple[object, ...]
    cell: tuple[Any, ...] = ()


class Promise(NamedTuple):
    what: str
    path: Node
    condition: Node
    of_load: bool  # then a broken promise spoils only the value
    loops: tuple[Node, ...]  # the marks of those around it
    is_speculative: bool  # it may be broken where the value goes unused


class Site(NamedTuple):
    path: Node
    values: tuple[Node, ...]


@dataclass
class Notes:
    """What an encoding met."""

    promises: dict[Promise, None] = field(default_factory=dict)
    loads: dict[Cell, list[set[Node]]] = field(default_factory=dict)  # what each load of a cell promises
    risks: set[Site] = field(default_factory=set)  # the addresses of each load that may fault
    handles: set[Site] = field(default_factory=set)  # that must be dynamically uniform
    symbols: set[Symbol] = field(default_factory=set)
    outputs: set[Own] = field(default_factory=set)  # that others see, at an emit or at the end
    reads: dict[Hashable, Node] = field(default_factory=dict)  # inputs, by the names that a World takes hints by

    def facts(self) -> list[Promise]:
        """A load's promise counts only if every load of that value makes it."""
        doubted = {x for made in self.loads.values() for x in set.union(*made) - set.intersection(*made)}
        return [x for x in self.promises if not x.of_load or x.condition not in doubted]


class Encoder(Execution[Node]):
    def __init__(self, pair: Pair, program: Program, memory: Memory, indexed: set[tuple[object, ...]]) -> None:
        """`indexed` has the variables that must be kept as memory. If it grows, the encoding is void."""
        super().__init__(pair, program)
        self.memory, self.graph, self.notes, self._indexed = memory, memory.graph, Notes(), indexed
        self.path = self.graph.true
        self._promised: set[Node] = set()  # by the current instruction
        self._risked: list[Node] = []
        self._makers: dict[Node, dict[object, int]] = {}  # of each node that reads an undef
        self._lane = 0  # counts those of the current instruction
        self._arbitrary: set[Node] = set()  # made of an undef on every path
        self.open_loops: tuple[Node, ...] = ()
        self.visible = (*VISIBLE, *["shader_out"] * (program.shader.stage in SHARED_OUTPUTS))
        self.state: State = {name: self._initial(name) for name in self.visible}
        self.state |= {WORLD: self.graph.constant(0, 32), DEMOTED: self.graph.false}

    def execute(self, line: Instruction) -> None:
        self._promised, self._risked, self._lane = set(), [], 0
        super().execute(line)
        if self._risked:
            self.notes.risks.add(Site(self.path, tuple(self._risked)))

    def _initial(self, name: object) -> Node:
        return self.graph.node(g.MEMORY, 0, name)

    def constant(self, value: int, bits: int) -> Node:
        return self.graph.constant(value, bits)

    def undefined(self, bits: int) -> Node:
        return self.graph.undefined(bits)

    def known(self, value: Node) -> int | None:
        return value.detail if value.kind is g.CONSTANT else None

    def operate(self, operation: Operation, operands: Sequence[Node]) -> Node:
        return self._kept_apart(self.graph.operate(operation, operands))

    def _kept_apart(self, node: Node, maker: object = None) -> Node:
        """Two instructions or lanes that read an undef may differ, however alike they are."""
        for operand in node.operands:
            if operand.kind is g.UNDEFINED or operand in self._arbitrary:
                break
        else:
            return node
        if any(x.kind is g.UNDEFINED and not x.detail for x in node.operands):
            makers, self._lane = self._makers.setdefault(node, {}), self._lane + 1
            node = self.graph.with_undef(node, makers.setdefault(maker or (self.current, self._lane), len(makers)))
        if not node.is_a("bcsel"):
            self._arbitrary.add(node)
        return node

    def without_zero_sign(self, value: Node) -> Node:
        return value.operands[0] if value.is_a(ANY_ZERO) else value

    def function(
        self, symbol: Symbol, lane: int, bits: int, operands: Sequence[Node], largest: int | None = None
    ) -> Node:
        self.notes.symbols.add(symbol)
        node = self._kept_apart(self.graph.node(g.FUNCTION, bits, (symbol, lane, largest), tuple(operands)))
        self.notes.reads.setdefault((self.current if operands else symbol, lane), node)
        return node

    def convergent(self, call: Call, lane: int, operands: Sequence[Node]) -> Node:
        self.notes.symbols.add(call.symbol)
        # A demoted invocation goes on to help its quad.
        kind = g.QUAD if call.effects is Effects.QUAD else g.SUBGROUP
        more: tuple[Node, ...] = () if kind is g.QUAD else (self.state[DEMOTED],)
        if self.open_loops and any(
            x.kind is g.CARRIED for x in g.walk(operands, lambda x: x.id < self.open_loops[0].id)
        ):
            more += self.open_loops  # after a loop, the other invocations hold the values of other iterations
        path = self.graph.placed(self.path)
        return self.graph.node(kind, call.instruction.bits, (call.symbol, lane, None), (path, *operands, *more))

    def _promise(self, condition: Node, access: Access, what: str) -> None:
        if condition is not self.graph.true:
            self._promised.add(condition)
            is_speculative = not access.writes and "speculatable" in access.flags
            path, deref = self.path, access.sources.get("deref")
            space = self.pointer(deref).space if deref else access.space
            if access.writes and space not in (*PRIVATE, "scratch"):
                path = self.graph.and_(path, self.graph.not_(self.state[DEMOTED]))  # a helper makes no such store
            promise = Promise(what, path, condition, not access.writes, self.open_loops, is_speculative)
            self.notes.promises[promise] = None

    def promise_below(self, value: Node, limit: int, access: Access, what: str) -> None:
        if limit < 1 << value.bits:
            self._promise(self.graph.alu("ult", self.memory.sums.within_buffer(value), limit, 1), access, what)

    def promise_aligned(self, offset: Node, access: Access) -> None:
        divisor, remainder = access.alignment
        rest = self.memory.sums.within_buffer(self.alu("iadd", offset, -remainder), min(divisor, 1 << offset.bits))
        self._promise(self.graph.alu("ieq", rest, 0, 1), access, "its alignment")

    def promise_uniform(self, values: Sequence[Node]) -> None:
        if any(x.kind is not g.CONSTANT for x in values):
            self.notes.handles.add(Site(self.path, tuple(values)))

    def risk(self, values: Sequence[Node], area: tuple[object, ...] = ()) -> None:
        self._risked.append(self.graph.node(g.FUNCTION, 32, (Symbol("address", area), 0, None), tuple(values)))

    def _handle(self, parts: Sequence[Node], binding: object, flags: frozenset[str]) -> Node:
        if not parts:
            return self.graph.constant(0, 32)
        handle = self.graph.node(
            g.FUNCTION,
            32,
            (Symbol("handle", ("non-uniform" in flags, *[x.bits for x in parts])), 0, None),
            tuple(parts),
        )
        if binding:
            self.memory.bindings[handle] = binding
        return handle

    def _cells(self, place: Place[Node], access: Access) -> list[Cell]:
        self.notes.symbols.add(place.symbol)
        for node in self.memory.sums.of(place.offset).unwrapped:
            fits = Operation(FITS + node.detail.name, 1, 0, node.detail.flags)
            self._promise(self.graph.operate(fits, node.operands), access, "the wrap flags of its offset")
        if place.space in ("ssbo", "ubo") and "non-uniform" not in access.flags:
            self.promise_uniform(place.handle)
        is_cut = not place.area or bool(place.handle and self.pair.is_written(memory_of(place.space), None))
        unit = min(place.bits, self.pair.units.get(memory_of(place.space), 64)) if is_cut else place.bits
        handle, root = self._handle(place.handle, access.binding, access.flags), (*place.area, place.offset.bits)
        parts = range(place.bits // unit)
        if place.area:
            return [self.memory.cell(Area(root, (*place.members, x), unit), handle, place.offset) for x in parts]
        return [
            self.memory.cell(Area(root, (), unit), handle, self.alu("iadd", place.offset, x * unit // 8)) for x in parts
        ]

    def _own(self, place: Place[Node], cell: Cell) -> Own | None:
        """Where the state keeps it, unless others can see it."""
        if place.space not in (*PRIVATE, "scratch", "shader_out") or place.space in self.visible:
            return None
        if cell.base.kind is not g.CONSTANT or place.initializer:
            self._indexed.add((place.space, place.area))
        is_scalar = (place.space, place.area) not in self._indexed
        return Own(place.space, place.area, (cell.area, cell.offset) if is_scalar else ())

    def _whole(self, own: Own, place: Place[Node]) -> Node:
        if not place.initializer:
            return self.state.get(own) or self.graph.undefined(0)
        return self.state[own]

    def initialize(self, area: tuple[object, ...], initializer: str) -> None:
        """A dump prints floats with too few digits to compute with, so an initializer is only a name."""
        if initializer != "null":
            self.notes.symbols.add(Symbol("an initializer", (initializer,)))
        self.state[Own("temp", area)] = self._initial(ZEROS if initializer == "null" else initializer)

    def load(self, place: Place[Node], access: Access, lane: int) -> Node:
        cells, name = self._cells(place, access), memory_of(place.space)
        if place.outside:
            return self.undefined(place.bits)
        self.notes.loads.setdefault(cells[0], []).append(self._promised)
        if place.space in (*BUFFERS, "ubo") and "speculatable" not in access.flags:
            self.risk((cells[0].handle, self.memory.sums.canonical(place.offset)), cells[0].area)
        if place.space in ("scratch", "shader_out") and self.pair.has_unknown_writes:
            raise Unsupported(f"a load of {place.space} memory beside an intrinsic that may write it")
        if self._own(place, cells[0]) and "reorderable" not in access.flags:
            return self.graph.join([self._load_own(place, cell) for cell in cells])
        if name not in self.visible:
            memory = self._initial(name)
        elif not access.flags.isdisjoint(ORDERED) and not access.is_constant:
            return self._ordered(f"ordered loads of {name} memory", access, place, cells, ())
        elif not self.pair.is_written(name, access.binding):
            memory = self._initial(name)
        else:
            memory = self._initial(f"constant {name}") if access.is_constant else self.state[name]
        value = self.graph.join([self.memory.read(memory, cell) for cell in cells])
        self.notes.reads.setdefault((self.current, lane), value)
        return value

    def _load_own(self, place: Place[Node], cell: Cell) -> Node:
        own = self._own(place, cell)
        assert own
        if own.cell:
            return self.state.get(own) or self.undefined(cell.area.bits)
        return self.memory.read(self._whole(own, place), cell)

    def store(self, place: Place[Node], value: Node, access: Access) -> None:
        cells, name = self._cells(place, access), memory_of(place.space)
        if place.outside:
            return
        parts = list(zip(cells, self.graph.split(value, cells[0].area.bits), strict=True))
        if not self._own(place, cells[0]):
            if not access.flags.isdisjoint(ORDERED):
                self._ordered(f"ordered stores to {name} memory", access, place, cells, (value,))
                parts = [(cell, self.memory.raced(part)) for cell, part in parts]
            self._store_visible(name, parts)
            return
        for cell, part in parts:
            own = self._own(place, cell)
            assert own
            self.state[own] = part if own.cell else self.memory.write(self._whole(own, place), cell, part)

    def _store_visible(self, name: str, parts: Sequence[tuple[Cell, Node]]) -> None:
        if name not in self.visible:
            raise Unsupported(f"a store to {name} memory")
        memory = self.state[name]
        for cell, part in parts:
            memory = self.memory.write(memory, cell, part)
        self.state[name] = self.graph.select(self.state[DEMOTED], self.state[name], memory)

    def _event(self, symbol: Symbol, seen: Sequence[Node]) -> Node:
        self.notes.symbols.add(symbol)
        event = self.state[WORLD] = self.graph.node(
            g.EVENT, 32, symbol, (self.state[WORLD], self.state[DEMOTED], *seen)
        )
        return event

    def _outcome(self, event: Node, what: str, lane: int, bits: int) -> Node:
        return self.graph.node(g.FUNCTION, bits, (Symbol(what), lane, None), (event,))

    def _ordered(self, what: str, access: Access, place: Place[Node], cells: list[Cell], data: Sequence[Node]) -> Node:
        """An access that others may race with. It sees what this invocation left there, and may give anything."""
        name = memory_of(place.space)
        if name not in self.visible:
            raise Unsupported(f"an atomic on {name} memory")
        held = [self.memory.read(self.state[name], cell) for cell in cells]
        address = (cells[0].handle, self.memory.sums.canonical(place.offset))
        event = self._event(
            Symbol(what, (place.bits, cells[0].area, *sorted(access.flags & ORDERED))), (*address, *data, *held)
        )
        # What it saw may be what a later load sees.
        self._store_visible(
            name,
            [(x, self.memory.raced(self._outcome(event, "what is left", i, x.area.bits))) for i, x in enumerate(cells)],
        )
        result = self._outcome(event, "what is read", 0, place.bits)
        self.notes.reads.setdefault((self.current, 0), result)
        return result

    def atomic(self, place: Place[Node], data: Sequence[Node], access: Access) -> Node:
        return self._ordered(f"the atomic {access.action}", access, place, self._cells(place, access), data)

    def outputs(self, state: State) -> Node:
        owned = sorted((x for x in state if isinstance(x, Own) and x.space == "shader_out"), key=repr)
        names = tuple(name for name in owned if state[name].kind is not g.UNDEFINED)
        self.notes.outputs.update(names)
        return self.graph.node(g.RECORD, 0, names, tuple(state[name] for name in names))

    def effect(self, call: Call, sources: Sequence[Node], image: tuple[Node, ...]) -> Sequence[Node]:
        line = call.instruction
        if image and call.symbol.meaning is not Meaning.INVENTED:
            return self._image(call, sources, image)
        if line.opcode in ("is_helper_invocation", "load_helper_invocation"):
            return [self.function(call.symbol, 0, line.bits, [self.state[DEMOTED]])]
        emits = line.opcode.startswith(("emit_vertex", "end_primitive"))
        modes = operands.indices(line).get("mem_modes") if line.opcode == "barrier" else "" if emits else None
        names = [x for x in self.visible if modes is None or x in map(memory_of, modes.split("|"))]
        sees_outputs = modes is None or line.opcode.startswith("emit_vertex")
        # Who else runs it matters to a barrier, and may matter to anything unknown.
        sources = (*sources, *[self.path] * (not emits))
        event = self._event(
            call.symbol, (*sources, *[self.state[x] for x in names], *[self.outputs(self.state)] * sees_outputs)
        )
        for name in names:
            self.state[name] = self.graph.node(g.MEMORY, 0, name, (event,))
        for key in [x for x in self.state if isinstance(x, Own) and x.space == "shader_out" and sees_outputs]:
            value = self.state[key]
            left = self.graph.node(g.FUNCTION, value.bits, (Symbol("output", key), 0, None), (event,))
            self.state[key] = (
                self.undefined(value.bits)
                if emits
                else left
                if value.bits
                else self.graph.node(g.MEMORY, 0, key, (event,))
            )
        return [self._outcome(event, "result", lane, line.bits) for lane in range(line.components)]

    def _image(self, call: Call, sources: Sequence[Node], image: tuple[Node, ...]) -> Sequence[Node]:
        """An image is one cell, which holds the last event that wrote to it."""
        line, zero = call.instruction, self.constant(0, 32)
        cell = Cell(Area((32,), (), 32), self._handle(image, call.binding, call.flags), zero, 0)
        is_constant = "volatile" not in call.flags and not call.flags.isdisjoint(("readonly", "reorderable"))
        if call.image_action == "load" and (is_constant or call.flags.isdisjoint(ORDERED)):
            is_written = self.pair.is_written("image", call.binding)
            memory = self._initial("constant image") if is_constant or not is_written else self.state["image"]
            version = self.memory.read(memory, cell)
            return [self.function(call.symbol, x, line.bits, [*sources, version]) for x in range(line.components)]
        self.notes.symbols.add(call.symbol)
        event = self._event(call.symbol, (*sources, *[self.constant(x in call.flags, 1) for x in sorted(ORDERED)]))
        self._store_visible("image", [(cell, event)])
        return [self._outcome(event, "result", lane, line.bits) for lane in range(line.components)]
