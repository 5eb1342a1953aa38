"""Tries one way after another to prove a step, the cheapest first."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from nirverify.equiv.accesses import SLOT
from nirverify.equiv.addresses import VERTEX, slots_of
from nirverify.equiv.calls import Symbol
from nirverify.equiv.pair import Pair
from nirverify.equiv.results import Unsupported
from nirverify.equiv.symbolic import induction
from nirverify.equiv.symbolic.effort import Effort
from nirverify.equiv.symbolic.flow import LAST_STORES, OUTPUTS, Cycle, Encoding, Flow, Plan, first_exit
from nirverify.equiv.symbolic.graph import Graph
from nirverify.equiv.symbolic.induction import Correspondence, Goal, Side
from nirverify.equiv.symbolic.matching import Matcher
from nirverify.equiv.symbolic.memory import Memory
from nirverify.equiv.symbolic.promises import Promises, is_nothing_new
from nirverify.ir.structure import Block, blocks

BOUND = 3
_SHORT_REACH, _LONG_REACH = 2, 96
_UNROLLINGS = (33, 257)
_MOST_SELECTIONS = 4096
_HAVE_DEFAULTS = ("FRAG_RESULT_DEPTH", "FRAG_RESULT_STENCIL", "FRAG_RESULT_SAMPLE_MASK")  # where they are not written


@dataclass
class Outcome:
    failure: str | None  # what could not be proved
    is_inexact: bool = False
    is_bounded: bool = False
    assumptions: set[str] = field(default_factory=set)


class Attempt:
    """Both shaders, encoded by one plan for their loops."""

    def __init__(self, pair: Pair, plan: Plan, reach: int) -> None:
        self.pair, self.plan = pair, plan
        indexed: set[tuple[object, ...]] = set()
        count = -1
        while count != len(indexed):
            count = len(indexed)
            self.graph = Graph(pair.mode)
            self.memory = Memory(self.graph, pair, reach)
            self.before, self.after = (
                Flow(pair, x, self.memory, indexed, plan).encode() for x in (pair.before, pair.after)
            )
        self.hints: list[dict[Hashable, int]] = []

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        return Side(self.before, with_idle_loops=False), Side(self.after, with_idle_loops=True)

    def correspondences(self, simulate: bool) -> Iterator[Correspondence]:
        if not self.after.cycles and not self.before.cycles:
            yield Correspondence({}, [])
            return
        every_loop = Side(self.before, with_idle_loops=True)
        old = self.sides[0] if len(self.sides[0].cycles) >= len(self.sides[1].cycles) else every_loop
        ordered = induction.in_order(self.graph, every_loop, self.sides[1]) or induction.in_order(
            self.graph, old, self.sides[1]
        )
        if not simulate:
            yield from filter(None, [ordered])
        else:
            old = every_loop if len(every_loop.cycles) == len(self.sides[1].cycles) else old
            yield from filter(None, [induction.by_simulation(self.graph, old, self.sides[1])])

    def prove(self, effort: Effort | None) -> Outcome:
        outcome = Outcome("which loops correspond")
        for correspondence in self.correspondences(simulate=effort is not None):
            outcome = self._prove(correspondence, effort)
        return outcome

    def _prove(self, correspondence: Correspondence, effort: Effort | None) -> Outcome:
        graph, before, after = self.graph, self.before, self.after
        outcome = Outcome(
            None, False, (before.beyond, after.beyond) != (graph.false,) * 2, before.assumptions | after.assumptions
        )
        goals = [
            Goal(name, value, after.results[name], after.survives if name == OUTPUTS else graph.true)
            for name, value in before.results.items()
        ]
        if not after.cycles and all(goal.source is goal.target for goal in goals) and is_nothing_new(before, after):
            return outcome
        matcher = Matcher(self.memory, self.sides[1].nodes, correspondence.given, effort)
        promises = Promises(before, after, matcher, effort is not None)
        within = graph.not_(graph.or_(matcher.rewritten(before.beyond), after.beyond))

        def holds(goal: Goal) -> bool:
            target = matcher.rewritten(goal.target) if goal.target in correspondence.given else goal.target
            claim = matcher.rewritten(goal.source), target, graph.and_(goal.guard, within)
            if goal.what == LAST_STORES:  # what they store is lost, but a neighbour may be reading the cell
                return matcher.refines(*claim) or matcher.stores_no_more(*claim)
            return matcher.refines(*claim) or bool(effort and not effort.is_spent and promises.help_to_prove(*claim))

        failures = (goal.what for goal in (*correspondence.goals, *goals) if not holds(goal))
        outcome.failure = next(itertools.chain(failures, promises.unproved()), None)
        outcome.assumptions |= promises.assumptions
        outcome.is_inexact = matcher.is_inexact
        if effort and outcome.failure:
            self._take_hints(matcher, effort)
        return outcome

    def _take_hints(self, matcher: Matcher, effort: Effort) -> None:
        """The inputs on which small claims failed may show a difference between the whole shaders."""
        for model in reversed(effort.models):
            hints = {}
            for name, node in (*self.before.notes.reads.items(), *self.after.notes.reads.items()):
                node = matcher.images.get(node, node)
                parts = node.operands if node.is_a("@join") and node not in model else (node,)
                if any(x in model for x in parts):
                    hints[name] = sum(model.get(x, 0) << index * x.bits for index, x in enumerate(parts))
            self.hints.append(hints)
        effort.models.clear()


class Proof:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        # Each load may turn into that many selections.
        loads = sum(not access.writes for access in pair.before.accesses.values())
        self._long_reach = min(_LONG_REACH, max(2 * _SHORT_REACH, _MOST_SELECTIONS // (1 + loads)))
        self._attempts = [Attempt(pair, Plan(), _SHORT_REACH)]

    @property
    def symbols(self) -> tuple[set[Symbol], set[Symbol]]:
        return self._attempts[0].before.notes.symbols, self._attempts[0].after.notes.symbols

    @property
    def encodings(self) -> tuple[Encoding, Encoding]:
        return self._attempts[0].before, self._attempts[0].after

    @property
    def hints(self) -> list[dict[Hashable, int]]:
        return [hints for attempt in self._attempts for hints in attempt.hints if hints]

    @property
    def adds_an_output(self) -> bool:
        """Whether only the later shader writes some slot, of which the earlier one does not even have a variable."""
        old, new = (
            {(x.area[0], x.cell[1] // SLOT % (VERTEX // SLOT) if x.cell else None) for x in side.notes.outputs}
            for side in self.encodings
        )
        outputs = [x for x in self.pair.before.variables.values() if x.mode == "shader_out"]
        declared = [slots_of(x) for x in outputs if x.location not in _HAVE_DEFAULTS]
        return any(
            not any(family in names and (slot is None or slot in slots) for names, slots in declared)
            for family, slot in new - old
        )

    def by_numbering(self) -> Outcome:
        return self._attempts[0].prove(None)

    def _attempt(self, plan: Plan) -> Iterator[Attempt]:
        """Nothing, if the shaders cannot be encoded so."""
        try:
            self._attempts.append(Attempt(self.pair, plan, self._long_reach))
        except Unsupported:
            return
        yield self._attempts[-1]

    def _in_turn(self) -> Iterator[Attempt]:
        first = self._attempts[0]
        old, new = first.before.cycles, first.after.cycles
        # Mesa peels a loop's first exit off, and leaves a copy of it at the end.
        rotate = frozenset(
            a.loop
            for a, b in zip(old, new, strict=False)
            if len(old) == len(new) and first_exit(a.loop) >= 0 and _ends_with_exit(b) and not _ends_with_exit(a)
        )
        if rotate:
            yield from self._attempt(Plan(rotate=rotate))
        if len(first.sides[0].cycles) <= len(new) or not old:
            yield from self._attempt(Plan()) if first.memory.was_cut_short else [first]
        count = len(old) + len(new)
        for most in _UNROLLINGS if count else ():
            for attempt in self._attempt(Plan(unroll=most)):
                if count > (count := len(attempt.before.cycles) + len(attempt.after.cycles)):
                    yield attempt
            if not count or len(old) == len(new):
                return

    def by_solving(self, effort: Effort) -> Outcome:
        outcome = None
        for attempt in self._in_turn():
            found = attempt.prove(None)
            found = attempt.prove(effort) if found.failure else found
            if not found.failure:
                return found
            outcome = outcome or found
            if effort.is_spent:
                break
        return outcome or Outcome("which loops correspond")

    def within_bound(self, effort: Effort) -> Outcome | None:
        """None without loops."""
        if not any(encoding.cycles for encoding in self.encodings):
            return None
        return next((attempt.prove(effort) for attempt in self._attempt(Plan(bound=BOUND))), None)


def _ends_with_exit(cycle: Cycle) -> bool:
    *rest, last = cycle.loop.body
    return (
        isinstance(last, Block)
        and not last.instructions
        and bool(rest)
        and any(block.jump for block in blocks(rest[-1:]))
    )
