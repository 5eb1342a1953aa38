"""A whole shader as nodes. A loop is either unrolled, or encoded for any one of its iterations.

After such a loop, the values at its head stand for those of its last iteration.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from nirverify.equiv.pair import Pair
from nirverify.equiv.program import Program
from nirverify.equiv.results import Unsupported
from nirverify.equiv.symbolic.branches import (
    BEYOND,
    BREAK,
    CONTINUE,
    HALT,
    ON,
    RETURN,
    TERMINATE,
    Branches,
    Exit,
    Exits,
)
from nirverify.equiv.symbolic.encoder import DEMOTED, WORLD, Notes, Own
from nirverify.equiv.symbolic.graph import Node
from nirverify.equiv.symbolic.memory import Memory
from nirverify.ir.structure import Block, If, Loop, blocks, first_block

OUTPUTS = "the outputs"
LAST_STORES = "which shared memory it stores to after the last barrier"
_MOST_UNROLLED = 200_000  # instructions
_HOPEFUL_ROUNDS = 4


class Plan(NamedTuple):
    """What to do about loops."""

    unroll: int = 0  # each that is known to end within this many iterations
    bound: int = 0  # unroll all, and leave out what goes on for longer than this
    rotate: frozenset[Loop] = frozenset()  # begin these after their first exit, as Mesa does when it peels that off


class Carried(NamedTuple):
    name: Hashable
    first: Node
    next: Node


@dataclass
class Cycle:
    """A loop that is not unrolled."""

    loop: Loop
    entered: Node
    mark: Node  # true in each iteration. It keeps what runs inside apart from what runs outside.
    repeats: Node
    carried: dict[Node, Carried]
    depth: int


@dataclass
class Encoding:
    results: dict[str, Node]  # all that others see of the shader
    survives: Node  # where its outputs count
    beyond: Node  # where it runs for longer than the plan's bound
    cycles: list[Cycle]
    notes: Notes
    assumptions: set[str] = field(default_factory=set)


class Flow(Branches):
    def __init__(
        self, pair: Pair, program: Program, memory: Memory, indexed: set[tuple[object, ...]], plan: Plan
    ) -> None:
        super().__init__(pair, program, memory, indexed)
        self._plan, self._cycles = plan, list[Cycle]()
        self._varying: dict[object, dict[Hashable, int]] = {}  # by loop: the names of what changes, with their bits
        self._endless: set[Loop] = set()

    def encode(self) -> Encoding:
        graph = self.graph
        self.enter(self.program.entry)
        exits = self._sequence(lambda: self._body(self.program.entry))
        ends = [exits[kind] for kind in (RETURN, HALT, ON) if kind in exits]
        killed = exits.get(TERMINATE)
        if not ends and not killed:
            raise Unsupported("a shader that never ends")
        outputs = self.outputs(self._joined(ends).state if ends and not self.pair.emits else {})
        state = self._joined([*filter(None, [killed]), *ends]).state
        terminated = killed.condition if killed else graph.false
        results = {
            "whether it terminates": terminated,
            DEMOTED: state[DEMOTED],
            WORLD: state[WORLD],
            OUTPUTS: outputs,
        }
        unseen = ("image", *["shared"] * self.program.ends_with_shared_memory)  # an image holds only events
        results |= {f"{name} memory": state[name] for name in self.visible if name not in unseen}
        if self.program.ends_with_shared_memory:
            results[LAST_STORES] = state["shared"]
        beyond = exits[BEYOND].condition if BEYOND in exits else graph.false
        survives = graph.not_(graph.or_(terminated, state[DEMOTED]))
        return Encoding(results, survives, beyond, self._cycles, self.notes, self.assumptions)

    def _iteration(self, loop: Loop, start: int = 0) -> None:
        """From that part of the body to the head of the loop."""
        self._then(self._fold(self._sequence(lambda: self._body(loop.body[start:])), CONTINUE))
        self._body(loop.continuing)

    def _loop(self, loop: Loop) -> Exits:
        plan, exits = self._plan, None
        if plan.bound or loop in plan.rotate or (plan.unroll and loop not in self._endless):
            self._note_escapes(loop)
        if plan.unroll and loop not in self._endless:
            exits = self._unrolled(loop, plan.unroll, must_end=True)
        if exits is None and plan.bound:
            exits = self._unrolled(loop, plan.bound, must_end=False)
        if exits is None:
            exits = self._rotated(loop) if loop in plan.rotate else self._cycle(loop, lambda: self._iteration(loop))
        return self._fold(exits, BREAK)

    def _note_escapes(self, loop: Loop) -> None:
        """Values that are used after a loop with no phi between must come from the iteration that left it."""
        inside = [
            line for block in blocks([loop]) for line in (*block.phis, *block.instructions) if line in self.program.live
        ]
        first, last = loop.line.line, loop.end.line
        for block in blocks(loop.body):
            if block.jump and block.jump.opcode == "break" and block.successor and not _holds(loop, block.successor):
                self._escaping[block.successor] = [
                    x
                    for x in inside
                    if any(
                        not first < use.user.line < last
                        and use.user in self.program.live
                        and use.user not in block.successor.phis
                        for use in x.uses
                    )
                ]
                return

    def _unrolled(self, loop: Loop, most: int, must_end: bool) -> Exits | None:
        undo = self._undoer()

        def run() -> None:
            for _ in range(most + 1):
                if not self._runs or self._executed > _MOST_UNROLLED:
                    break
                self._iteration(loop)
            if self._runs:
                self._then({BEYOND: Exit(self.graph.true, self.state)})

        was_unrolling, self._is_unrolling = self._is_unrolling, must_end
        exits = self._sequence(run)
        self._is_unrolling = was_unrolling
        if must_end and BEYOND in exits:
            self._endless.add(loop)
            undo()
            return None
        return exits

    def _undoer(self) -> Callable[[], None]:
        cycles, promises = len(self._cycles), len(self.notes.promises)
        sites = set(self.notes.risks), set(self.notes.handles)

        def undo() -> None:
            del self._cycles[cycles:]
            self.notes.risks, self.notes.handles = map(set, sites)
            while len(self.notes.promises) > promises:
                self.notes.promises.popitem()

        return undo

    def _rotated(self, loop: Loop) -> Exits:
        cut = first_exit(loop) + 1
        head = [x for block in blocks(loop.body[:cut]) for x in (*block.phis, *block.instructions)]

        def up_to_the_exit() -> None:
            self._body(loop.body[:cut])
            for value in head if self._runs else ():
                if value.bits and isinstance(self.values.get(value), tuple):
                    self.state.update({(loop, value, lane): x for lane, x in enumerate(self.scalars(value))})

        def iteration() -> None:
            for value in head:
                if (loop, value, 0) in self.state:
                    self.values[value] = tuple(
                        [self.state.pop((loop, value, lane)) for lane in range(value.components)]
                    )
                else:
                    self.values.pop(value, None)  # a deref, which would still be that of the iteration before
            self._iteration(loop, cut)
            up_to_the_exit()

        def run() -> None:
            up_to_the_exit()
            if self._runs:
                self._then(self._cycle(loop, iteration))

        return self._sequence(run)

    def _cycle(self, loop: Loop, iteration: Callable[[], None]) -> Exits:
        """Takes everything to stay as it is, and tries again with what turns out to change."""
        graph, entry, undo = self.graph, self.state, self._undoer()
        varying = self._varying.setdefault(loop, {})
        mark, outer = graph.mark(self.open_loops), self.open_loops
        self.open_loops += (mark,)
        for attempt in itertools.count():
            undo()
            heads = {name: graph.head(mark, bits) for name, bits in varying.items()}
            self.memory.shared_heads.update(heads[name] for name in self.visible if name in heads)
            start = self.state = entry | heads
            exits = self._sequence(iteration, mark)
            back = exits.pop(ON, None)
            if back is None and varying:  # it never repeats, so each value is its first
                varying.clear()
                continue
            changed = (
                {name: x.bits for name, x in back.state.items() if x is not start.get(name) and name not in varying}
                if back
                else {}
            )
            if not changed:
                break
            varying |= changed
            if back and attempt >= _HOPEFUL_ROUNDS:
                varying |= {
                    name: x.bits
                    for name, x in back.state.items()
                    if isinstance(name, tuple) and not isinstance(name, Own)
                }
        self.state, self.open_loops = entry, outer
        if back is None:
            return self._sequence(iteration)
        if not exits:
            raise Unsupported("a loop without an exit")
        carried = {
            x: Carried(
                name, entry.get(name) or graph.undefined(x.bits), back.state.get(name) or graph.undefined(x.bits)
            )
            for name, x in heads.items()
        }
        position = bisect.bisect(self._cycles, mark.id, key=lambda cycle: cycle.mark.id)
        self._cycles.insert(position, Cycle(loop, self.path, mark, back.condition, carried, len(outer)))
        if len(exits) == 1:
            return {kind: Exit(graph.true, exit.state) for kind, exit in exits.items()}
        return exits


def _holds(loop: Loop, block: Block) -> bool:
    return any(block is other for other in blocks([loop]))


def first_exit(loop: Loop) -> int:
    """The place in a loop's body of the first if with an arm that only breaks, if no other jump comes before. Or -1."""
    for index, node in enumerate(loop.body):
        if isinstance(node, If):
            jumps = [x.jump.opcode for x in blocks([node]) if x.jump]
            if jumps == ["break"] and any(
                len(arm) == 1 and first_block(arm).jump for arm in (node.then, node.otherwise)
            ):
                return index
            if jumps:
                break
    return -1
