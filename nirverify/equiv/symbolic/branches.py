"""Branches, jumps and calls as selections between states."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from nirverify.equiv.addresses import Pointer
from nirverify.equiv.calls import Symbol
from nirverify.equiv.execution import phi_source
from nirverify.equiv.pair import Pair
from nirverify.equiv.program import Program
from nirverify.equiv.results import Unsupported
from nirverify.equiv.symbolic.encoder import DEMOTED, Encoder, State
from nirverify.equiv.symbolic.graph import CONSTANT, FROZEN, FUNCTION, UNDEFINED, Node
from nirverify.equiv.symbolic.memory import Memory
from nirverify.ir.instruction import Instruction
from nirverify.ir.structure import Block, Body, If, Loop

ON, BREAK, CONTINUE, RETURN, HALT, TERMINATE, BEYOND = (
    "on",
    "break",
    "continue",
    "return",
    "halt",
    "terminate",
    "beyond",
)


class Exit(NamedTuple):
    condition: Node  # given that the construct is entered
    state: State


Exits = dict[str, Exit]
"""The ways out of a construct. ON is to whatever follows it."""


class Branches(Encoder):
    def __init__(self, pair: Pair, program: Program, memory: Memory, indexed: set[tuple[object, ...]]) -> None:
        super().__init__(pair, program, memory, indexed)
        self._parts: list[Exits] = []  # of the sequence that is under way
        self._runs = True
        self._pointers: dict[Instruction, Pointer[Node]] = {}  # that leave a loop
        self._executed = 0
        self._is_unrolling = False
        self._branches: dict[Node, dict[object, int]] = {}  # on each condition that is made of an undef
        self._escaping: dict[Block, list[Instruction]] = {}  # by the block after a loop that is run more than once

    @abstractmethod
    def _loop(self, loop: Loop) -> Exits: ...

    def _merged(self, condition: Node, a: State, b: State) -> State:
        if a is b or condition.kind is CONSTANT:
            return a if condition.detail else b
        select, undefined, state = self.graph.select, self.graph.undefined, dict(b)
        for name, value in a.items():
            if (other := b.get(name)) is not value:
                state[name] = select(condition, value, other or undefined(value.bits))
        for name, value in b.items():
            if name not in a:
                state[name] = select(condition, undefined(value.bits), value)
        return state

    def _joined(self, exits: list[Exit]) -> Exit:
        """Of exits of which no two are taken together."""
        condition, state = exits[-1]
        for other in reversed(exits[:-1]):
            condition, state = self.graph.or_(other.condition, condition), self._merged(*other, state)
        return Exit(condition, state)

    def _fold(self, exits: Exits, kind: str, into: str = ON) -> Exits:
        """The exits of one kind become another kind."""
        if kind in exits:
            exits[into] = self._joined([exits.pop(x) for x in (kind, into) if x in exits])
        return self._complete(exits)

    def _complete(self, exits: Exits) -> Exits:
        """Going on is what is left by the other exits."""
        if ON in exits:
            left = self.graph.true
            for kind in sorted(exits.keys() - {ON}):
                left = self.graph.and_(left, self.graph.not_(exits[kind].condition))
            exits[ON] = exits[ON]._replace(condition=left)
        return exits

    def _then(self, exits: Exits) -> None:
        """Adds a part to the sequence that is under way."""
        exits = {kind: exit for kind, exit in exits.items() if exit.condition is not self.graph.false}
        self._runs = ON in exits
        if self._runs:
            self.state, self.path = (
                dict(exits[ON].state) if len(exits) > 1 else exits[ON].state,
                self.graph.and_(self.path, exits[ON].condition),
            )
        if len(exits) > self._runs or not self._runs:
            self._parts.append(exits)

    def _sequence(self, run: Callable[[], object], condition: Node | None = None) -> Exits:
        """Runs on a copy of the state. The conditions nest as those of ifs inside each other would."""
        graph, outer = self.graph, (self._parts, self.state, self.path)
        self._parts, self.state, self._runs = [], dict(self.state), True
        self.path = graph.and_(self.path, condition or graph.true)
        run()
        exits = {ON: Exit(graph.true, self.state)} if self._runs else {}
        for part in reversed(self._parts):
            goes_on = part[ON].condition if ON in part else graph.false
            for kind in {**part, **exits}:
                own, later = part.get(kind) if kind != ON else None, exits.get(kind)
                if later and own:
                    exits[kind] = Exit(
                        graph.select(goes_on, later.condition, own.condition),
                        self._merged(goes_on, later.state, own.state),
                    )
                elif later:
                    exits[kind] = Exit(graph.and_(goes_on, later.condition), later.state)
                elif own:
                    exits[kind] = own
        (self._parts, self.state, self.path), self._runs = outer, True
        return exits

    def _body(self, body: Body) -> None:
        for node in body:
            if not self._runs:
                return
            if isinstance(node, Block):
                self._block(node)
            else:
                self._then(self._if(node) if isinstance(node, If) else self._loop(node))

    def _block(self, block: Block) -> None:
        live, state = self.program.live, self.state
        for phi, sources in block.phis.items():
            if phi in live and len(sources) == 1 and (phi, 0) not in state:
                self.values[phi] = self.values[next(iter(sources.values()))]
            elif phi in live:
                self._arrive(phi)
        for value in self._escaping.get(block, ()):
            if not self._pointers.pop(value, None):
                self._arrive(value)
        self._executed += len(block.instructions)
        for line in block.instructions:
            if line in live:
                self.execute(line)
                if not self._runs:
                    return
        if successor := block.successor:
            for phi, sources in successor.phis.items():
                if phi in live:
                    self._send(phi, phi_source(sources, block))
            for value in self._escaping.get(successor, ()):
                if isinstance(pointer := self.values.get(value), Pointer):
                    if self._pointers.setdefault(value, pointer) != pointer:
                        raise Unsupported("a deref that changes in a loop and is used after it")
                elif pointer:
                    self._send(value, value)
        if block.jump:
            if block.jump.opcode == "abort":
                raise Unsupported("abort")
            self._then({block.jump.opcode: Exit(self.graph.true, self.state)})

    def _send(self, to: Instruction, value: Instruction) -> None:
        """Across an edge, a value travels in the state."""
        self.state.update({(to, lane): x for lane, x in enumerate(self.scalars(value))})

    def _arrive(self, to: Instruction) -> None:
        values = [self.state.pop((to, lane), self.undefined(to.bits)) for lane in range(to.components)]
        self.values[to] = tuple([self._kept_apart(x, (to, lane)) for lane, x in enumerate(values)])

    def _if(self, node: If) -> Exits:
        graph, condition = self.graph, self.condition(node.condition)
        if self._is_unrolling and self.program is self.pair.before:
            condition = graph.folded(condition)  # as Mesa counts iterations
        if condition.kind is CONSTANT:
            return self._sequence(lambda: self._body(node.then if condition.detail else node.otherwise))
        condition = self._frozen(condition, node)
        then = self._sequence(lambda: self._body(node.then), condition)
        otherwise = self._sequence(lambda: self._body(node.otherwise), graph.not_(condition))
        exits = {}
        for kind in {**then, **otherwise}:
            a, b = then.get(kind), otherwise.get(kind)
            taken = graph.select(condition, a.condition if a else graph.false, b.condition if b else graph.false)
            exits[kind] = Exit(
                taken, self._merged(condition, a.state, b.state) if a and b else (a or otherwise[kind]).state
            )
        return exits

    def _frozen(self, condition: Node, branch: object) -> Node:
        """A branch on an undef goes one way, whatever another branch on it does."""
        if condition.kind is not UNDEFINED and condition not in self._arbitrary:
            return condition
        branches = self._branches.setdefault(condition, {})
        return self.graph.node(FUNCTION, 1, (FROZEN, branches.setdefault(branch, len(branches)), None), (condition,))

    def kill(self, kind: str, condition: Node) -> None:
        condition = self._frozen(condition, self.current)
        self.notes.symbols.add(Symbol(f"@{kind}"))
        if kind == "demote":
            self.state[DEMOTED] = self.graph.or_(self.state[DEMOTED], condition)
        else:
            self._then({TERMINATE: Exit(condition, self.state), ON: Exit(self.graph.not_(condition), self.state)})

    def call(self, body: Body) -> None:
        self._then(self._fold(self._sequence(lambda: self._body(body)), RETURN))
