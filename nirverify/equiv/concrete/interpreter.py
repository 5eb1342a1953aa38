"""Runs one invocation of a shader, alone in its subgroup, and records all that others can see of it."""

from __future__ import annotations

import contextlib
from random import Random

from nirverify.equiv.calls import Symbol
from nirverify.equiv.concrete.arithmetic import CLEAN, UNDEFINED, Datum
from nirverify.equiv.concrete.storage import OWN, Run, Storage
from nirverify.equiv.concrete.world import World
from nirverify.equiv.execution import phi_source
from nirverify.equiv.pair import Pair
from nirverify.equiv.program import Program
from nirverify.equiv.results import Unsupported
from nirverify.ir.instruction import Instruction
from nirverify.ir.structure import Block, Body, If

MOST_STEPS = 30_000


class _Stop(Exception):
    pass


class Interpreter(Storage):
    def __init__(
        self,
        pair: Pair,
        program: Program,
        world: World,
        jitter: Random | None = None,
        most_steps: int = MOST_STEPS,
        is_free: bool = False,
    ) -> None:
        super().__init__(pair, program, world, jitter, is_free)
        self._most_steps, self._previous = most_steps, Block()

    def run(self) -> Run:
        with contextlib.suppress(_Stop):
            self.enter(self.program.entry)
            self._body(self.program.entry)
        killed = self._killed or self.constant(0, 1)
        unseen = (*OWN, *["shared"] * self.program.ends_with_shared_memory)
        unseen += ("shader_out",) * (killed.value or self.pair.emits)
        seen = {cell: held for cell, held in self._memory.items() if cell.memory not in unseen}
        self.current = self.program.shader.functions[-1].end
        self._record(Symbol("the end"), [killed], seen)
        return self._run

    def _body(self, body: Body) -> str | None:
        """Returns the jump by which it is left."""
        for node in body:
            if isinstance(node, Block):
                jump = self._block(node)
            elif isinstance(node, If):
                jump = self._body(
                    node.then if self._decide(self.condition(node.condition), node.line) else node.otherwise
                )
            else:
                while (jump := self._body(node.body)) in (None, "continue") and not (
                    jump := self._body(node.continuing)
                ):
                    pass
                jump = None if jump == "break" else jump
            if jump:
                return jump
        return None

    def _decide(self, condition: Datum, line: Instruction) -> bool:
        self._run.decisions.append(condition.value)
        self._control |= condition.taint - {UNDEFINED}
        self._run.branched_on.update(x for x in condition.taint if isinstance(x, Symbol))
        self._run.branches_on_undefined |= UNDEFINED in condition.taint
        self._branch = Datum(condition.value, 1, CLEAN, line, (condition,))
        self._branch.order = self._run.steps, 0
        return bool(condition.value)

    def _block(self, block: Block) -> str | None:
        live, cause = self.program.live, [self._branch] if self._branch else []
        arriving = {
            phi: self.values.get(phi_source(sources, self._previous))
            for phi, sources in block.phis.items()
            if phi in live
        }
        for phi, value in arriving.items():
            if value is None:
                raise Unsupported("a use that its definition does not dominate")
            self.values[phi] = (
                tuple(Datum(x.value, x.bits, x.taint, None, (x, *cause)) for x in value)
                if isinstance(value, tuple)
                else value
            )
            self._sign(phi)
        self._run.steps += 1 + len(block.instructions)
        if self._run.steps > self._most_steps:
            self._run.is_cut_off = True
            raise _Stop
        for line in block.instructions:
            if line in live:
                self.execute(line)
                self._sign(line)
        self._previous = block
        if block.jump and block.jump.opcode in ("halt", "abort"):
            raise _Stop
        return block.jump.opcode if block.jump else None

    def _sign(self, line: Instruction) -> None:
        """Marks the instruction's new values as its own."""
        if isinstance(values := self.values.get(line), tuple):
            for lane, datum in enumerate(values):
                if datum.line is None:
                    datum.line, datum.order = line, (self._run.steps, lane)

    def call(self, body: Body) -> None:
        self._body(body)

    def kill(self, kind: str, condition: Datum) -> None:
        if self._decide(condition, self.current):
            self._killed = self._killed or Datum(1, 1, CLEAN, self.current, (condition,))
            if kind == "terminate":
                raise _Stop
