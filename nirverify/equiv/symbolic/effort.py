"""The solver's time for one step, and what its queries found."""

from __future__ import annotations

import time
from collections import deque

from nirverify.equiv.operations import Mode
from nirverify.equiv.symbolic.cones import Cone
from nirverify.equiv.symbolic.graph import Node
from nirverify.smt.context import Context
from nirverify.smt.query import Status

_MOST_TIMEOUTS = 2
_MOST_MODELS = 8


class Effort:
    def __init__(self, context: Context, size: int) -> None:
        """A step has the time of one query and a half, and of one more for each 400 instructions."""
        self._context = context
        self._deadline = time.process_time() + context.seconds * (1.5 + size / 400)
        self.queries = self.timeouts = 0
        self.assumptions: set[str] = set()
        self.refusals: set[str] = set()
        self.stuck_on: str | None = None  # an opcode whose replacement looks right, and is too hard to prove
        self.models: deque[dict[Node, int]] = deque(maxlen=_MOST_MODELS)  # on which small claims failed

    @property
    def is_spent(self) -> bool:
        return bool(self.stuck_on) or self.timeouts >= _MOST_TIMEOUTS or time.process_time() > self._deadline

    def decide(self, cone: Cone, inputs: dict[int, Node], mode: Mode, share: float, is_exact: bool = True) -> Status:
        """With that share of a query's time. A worker remembers the answer for later steps and shaders."""
        from nirverify.equiv.symbolic.decisions import exactly
        from nirverify.equiv.symbolic.inexact import inexactly

        context, decide = self._context.within(self._context.seconds * share), exactly if is_exact else inexactly
        decision = context.worker.remembered(
            (cone, mode, is_exact, context.seconds), lambda: decide(cone, mode, context)
        )
        self.queries += 1
        if decision.note and decision.status != "unknown":
            (self.assumptions if decision.status == "unsat" else self.refusals).add(decision.note)
        if decision.inputs:
            self.models.append({inputs[place]: value for place, value in decision.inputs.items()})
        return decision.status
