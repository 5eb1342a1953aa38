"""Rewrites the earlier shader into the later one, from the inputs up.

Each value of the source is replaced by one of the target that refines it, which is itself a refinement. Most are the
same node already. For the others, simulation suggests a partner, and a small proof confirms it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from nirverify.equiv.calls import Meaning
from nirverify.equiv.operations import DIVISIONS, WRAPS
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.cones import BOTH, LONGEST_LOWERING, PREMISE, SOURCE, Cone, Reach, cut, is_iterated
from nirverify.equiv.symbolic.effort import Effort
from nirverify.equiv.symbolic.graph import Node, walk
from nirverify.equiv.symbolic.memory import Memory
from nirverify.ir.instruction import FLOAT_CONTROLS, NO_CONTRACT
from nirverify.semantics.opcode import states_rounding

if TYPE_CHECKING:
    from nirverify.equiv.symbolic.lookalikes import Lookalikes

_QUICK = (Reach(0, 400), Reach(2, 400))
_DEEP = Reach(6, 40)  # for what follows from the ranges of values
_THOROUGH = (*_QUICK, Reach(3, 600, True), Reach(8, 600, True), Reach(1000, 1500, True))
_MOST_NESTED = 120
_MOST_SPLITS = 6
_BRIEFLY = 1 / 16


class Matcher:
    """Without an effort, it asks no solver."""

    def __init__(
        self, memory: Memory, targets: Iterable[Node], given: Mapping[Node, Node], effort: Effort | None
    ) -> None:
        """`given` says what to replace some values of the source by: a node of the target, or another of the source."""
        self.memory, self.graph, self._effort, self._given = memory, memory.graph, effort, given
        self.is_inexact = False
        self._targets = dict.fromkeys(walk(targets))
        self.images: dict[Node, Node] = {}
        self._settled: set[Node] = set()
        self._known: dict[tuple[Node, Node, Node, bool], bool] = {}
        self._nesting = self._splits = 0

    @cached_property
    def _by_shape(self) -> dict[object, list[Node]]:
        found: dict[object, list[Node]] = {}
        for node in self._targets:
            if node.kind in (g.ALU, g.QUAD):
                found.setdefault(_shape(node), []).append(node)
        return found

    @cached_property
    def _users(self) -> dict[Node, list[Node]]:
        found: dict[Node, list[Node]] = {}
        for node in self._targets:
            for operand in node.operands:
                found.setdefault(operand, []).append(node)
        return found

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        from nirverify.equiv.symbolic.lookalikes import Lookalikes  # most steps are done before they need NumPy

        return Lookalikes(self.graph, self._targets, self._users, self._settled)

    def rewritten(self, root: Node) -> Node:
        images = self.images
        for node in walk([root], images.__contains__):
            if node in self._given:
                other = self._given[node]
                images[node] = other if other in self._targets and other.kind is g.CARRIED else self.rewritten(other)
            elif node not in images:
                operands = tuple([images[x] for x in node.operands])
                image = node if operands == node.operands else self.memory.rebuilt(node, operands)
                images[node] = image if image in self._targets else self._partner(image)
            if images[node] in self._targets:
                self._settled.add(images[node])
        return images[root]

    def _partner(self, source: Node) -> Node:
        """A node of the target that refines this one, or else itself."""
        if source.kind in (g.ALU, g.QUAD):
            for other in self._by_shape.get(_shape(source), ()):
                if (
                    _has_controls_of(other, source)
                    if source.kind is g.ALU
                    else self.graph.implies(source.operands[0], other.operands[0])
                ):
                    return other
        if (
            any(x.kind is g.UNDEFINED for x in source.operands)
            and (first := self.graph.with_undef(source, 0)) in self._targets
        ):
            return first
        # The way of a branch on an undef is chosen here once, for all that it decides.
        if source.kind is g.FUNCTION and source.detail[0] is g.FROZEN:
            (condition,) = source.operands
            if condition.kind is g.UNDEFINED:
                return self.graph.false  # as Mesa chooses
            return condition if condition.kind is g.CONSTANT or condition in self._targets else source
        if (constant := self.graph.folded(source)) is not source:
            return constant
        if source.is_a("bcsel") and any(arm.kind is g.UNDEFINED for arm in source.operands[1:]):
            condition, *arms = source.operands
            (kept,) = (arm for arm in arms if arm.kind is not g.UNDEFINED)
            alike = (
                x
                for x in self._users.get(condition, ())
                if x.is_a("bcsel") and x.operands[0] is condition and x.operands[1 + arms.index(kept)] is kept
            )
            return next(alike, kept if kept in self._targets else source)
        if self._effort and source.bits and source.operands and not self._effort.is_spent:
            candidates = list(self._lookalikes.candidates(source))
            for other in candidates:
                if self.refines(source, other, self.graph.true, thorough=False):
                    return other
            for other in candidates[:1] if source.kind is g.ALU and not self._lookalikes.is_plain(source) else ():
                if self._by_cones(source, other, self.graph.true, [_DEEP], thorough=False):
                    return other
        return source

    def refines(self, source: Node, target: Node, guard: Node, thorough: bool = True) -> bool:
        """Whether the target refines the source wherever the guard holds."""
        if source is target or source.kind is g.UNDEFINED or guard is self.graph.false:
            return True
        if source.bits != target.bits or self._nesting > _MOST_NESTED or (self._effort and self._effort.is_spent):
            return False
        key = (source, target, guard, thorough)
        if key not in self._known:
            self._known[key], was_inexact = False, self.is_inexact
            self._nesting += 1
            self._known[key] = self._prove(*key)
            self._nesting -= 1
            self.is_inexact |= was_inexact
        return self._known[key]

    def _prove(self, source: Node, target: Node, guard: Node, thorough: bool) -> bool:
        if source.kind is g.RECORD:
            given = dict(zip(target.detail, target.operands, strict=True))
            pairs = zip(source.detail, source.operands, strict=True)
            return all(
                self.refines(x, given.get(name) or self.graph.undefined(x.bits), guard, thorough) for name, x in pairs
            )
        if target.kind is g.CONSTANT and self.graph.folded(source) is target:
            return True
        if self._by_operands(source, target, guard, thorough and not source.bits):
            return True
        if not self._effort:
            return False
        if guard is not self.graph.true:
            facts = self.graph.literals(guard)
            given_source, given_target = self._assuming(facts, source, target)
            if (given_source, given_target) != (source, target):
                return self.refines(given_source, given_target, guard, thorough)
        if not source.bits:
            return self._by_cells(source, target, guard, thorough)
        reaches = [Reach(0, LONGEST_LOWERING), *_QUICK[1:]] if is_iterated(source) else _QUICK
        if source.kind is not g.EVENT and self._by_cones(source, target, self.graph.true, reaches, thorough):
            return True
        return thorough and (
            self._by_operands(source, target, guard, thorough)
            or self._by_cases(source, target, guard)
            or (source.kind is not g.EVENT and self._by_cones(source, target, guard, _THOROUGH, thorough))
        )

    def _by_operands(self, source: Node, target: Node, guard: Node, thorough: bool) -> bool:
        if source.kind is not target.kind or len(source.operands) != len(target.operands) or not source.operands:
            return False
        if not (_has_controls_of(target, source) if source.kind is g.ALU else source.detail == target.detail):
            return False
        graph, pairs = self.graph, list(zip(source.operands, target.operands, strict=True))
        if source.is_a("bcsel"):
            condition = target.operands[0]
            guards = [guard, graph.and_(guard, condition), graph.and_(guard, graph.not_(condition))]
            if condition.kind is g.UNDEFINED or (
                self._effort and self._lookalikes.likeness(*pairs[0]) < 0.7 and guard is graph.true
            ):
                return False
            return all(self.refines(*pair, where, thorough) for pair, where in zip(pairs, guards, strict=True))
        if source.kind in (g.QUAD, g.SUBGROUP):  # other invocations' operands count too, whatever holds of this one
            guard = graph.true
            pairs = pairs[source.kind is g.QUAD and self.graph.implies(*pairs[0]) :]
        if source.kind is g.EVENT and (source.detail.meaning is Meaning.INVENTED or source.detail.name == "@barrier"):
            guard = graph.true
        if self._effort and source.kind is g.ALU:
            if graph.commutes(source.detail):
                crossed = [
                    (source.operands[0], target.operands[1]),
                    (source.operands[1], target.operands[0]),
                    *pairs[2:],
                ]
                pairs = max(
                    pairs,
                    crossed,
                    key=lambda option: sum(self._lookalikes.likeness(*x) + (x[0] is x[1]) for x in option[:2]),
                )
            if any(self._lookalikes.likeness(*pair) < (1 if guard is graph.true else 0.2) for pair in pairs):
                return False
        return all(self.refines(*pair, guard, thorough) for pair in pairs)

    def _by_cells(self, source: Node, target: Node, guard: Node, thorough: bool) -> bool:
        """Two memories that grew from the same one differ at most where one of them is written."""
        memory = self.memory
        if (apart := memory.since_common(source, target)) is None:
            return self._by_cases(source, target, guard)
        reads = ((memory.read(source, x), memory.read(target, x)) for x in memory.cells_of(apart))
        if not all(self.refines(*pair, guard, thorough) for pair in reads):
            return False
        return not memory.is_shared(source) or self._stores_within(apart, source, target, guard)

    def stores_no_more(self, source: Node, target: Node, guard: Node) -> bool:
        """To store what is there already would still race with an invocation that owns the cell."""
        apart = self.memory.since_common(source, target)
        return apart is not None and self._stores_within(apart, source, target, guard)

    def _stores_within(self, apart: list[Node], source: Node, target: Node, guard: Node) -> bool:
        graph, memory = self.graph, self.memory
        written = (memory.where_written(cell, apart, source, target) for cell in memory.cells_of(apart))
        return all(
            graph.implies(new, old) or self.refines(graph.true, old, graph.and_(guard, new)) for old, new in written
        )

    def _assuming(self, facts: Mapping[Node, Node], *roots: Node) -> list[Node]:
        done, lowest = dict(facts), min((x.id for x in facts), default=0)
        # What other invocations see does not follow from what holds in this one.
        for node in walk(roots, lambda x: x.id < lowest or x in facts or x.kind in (g.QUAD, g.SUBGROUP, g.EVENT)):
            operands = tuple([done.get(x, x) for x in node.operands])
            if operands != node.operands:
                image = self.memory.rebuilt(node, operands)
                done[node] = facts.get(image, image)
        return [done.get(x, x) for x in roots]

    def _by_cases(self, source: Node, target: Node, guard: Node) -> bool:
        selections = [x for x in (source, target) if x.is_a("bcsel") and x.operands[0].kind is not g.UNDEFINED]
        if not selections or self._splits >= _MOST_SPLITS:
            return False
        condition = min((x.operands[0] for x in selections), key=lambda x: x.id)
        self._splits += 1
        # Under a guard, what follows from it is put in for both sides.
        cases = (self.graph.and_(guard, case) for case in (condition, self.graph.not_(condition)))
        holds = all(self.refines(source, target, case) for case in cases)
        self._splits -= 1
        return holds

    def _by_cones(self, source: Node, target: Node, premise: Node, reaches: Iterable[Reach], thorough: bool) -> bool:
        effort = self._effort
        assert effort
        is_rough = self._lookalikes.is_rough(source)
        likeness, is_telling = self._lookalikes.likeness(source, target), not self._lookalikes.is_plain(source)
        tried: set[Cone] = set()
        hard = None
        for reach in reaches:
            found = cut(source, target, premise, reach, self._settled)
            if found is None or effort.is_spent:
                break
            if found[0] not in tried and (likeness == 2 or thorough) and not hard:
                tried.add(found[0])
                share = _BRIEFLY if len(found[0].entries) > 8 else 0.25
                is_division = is_iterated(source) and source.detail.name in DIVISIONS and likeness == 2
                status = "unknown" if is_division and share < 0.25 else effort.decide(*found, self.graph.mode, share)
                if status == "unsat":
                    return True
                hard = found if status == "unknown" else None
            if is_rough and not reach.functions and (likeness > 1 or premise is not self.graph.true):
                closed = partial(self._keeps_its_rounding, source)
                found = cut(source, target, premise, reach._replace(size=60), self._settled, closed)
                if found and effort.decide(*found, self.graph.mode, 0.25, is_exact=False) == "unsat":
                    self.is_inexact = True
                    return True
        is_likely = (
            reach is not _DEEP
            and likeness == 2
            and is_telling
            and source.bits > 1
            and not _is_same_operation(source, target)
        )
        if not hard or not (thorough or is_likely):
            return False
        status = effort.decide(*hard, self.graph.mode, 1)
        if status == "unknown":
            effort.timeouts += 1
            # All that is made of this value would be harder still.
            effort.stuck_on = source.detail.name if is_likely and source.kind is g.ALU else None
        return status == "unsat"

    def _keeps_its_rounding(self, root: Node, node: Node, side: int) -> bool:
        """A premise or a shared condition is true as it is computed, which says nothing of it over the reals."""
        is_test = node.bits == 1 and (side & BOTH == BOTH or (side & PREMISE and node.operands[0].bits > 1))
        if is_test and node is not root and not is_iterated(root):  # an iteration is proved in bits
            return True
        return bool(side & SOURCE) and _is_exact(root, node)


def _shape(node: Node) -> object:
    """All but its flags, or where it runs."""
    return (node.detail[:3], node.operands) if node.kind is g.ALU else (node.detail, node.operands[1:])


def _is_same_operation(one: Node, other: Node) -> bool:
    return one.kind is other.kind is g.ALU and bool(one.detail[:3] == other.detail[:3])


def _has_controls_of(target: Node, source: Node) -> bool:
    """Whether it is the same operation, and leaves no more open."""
    old, new = source.detail.flags, target.detail.flags
    return _is_same_operation(source, target) and not old & FLOAT_CONTROLS & ~new and not new & WRAPS & ~old


def _is_exact(root: Node, node: Node) -> bool:
    if node is root or node.kind is not g.ALU or node.detail.name in ("fneg", "fabs"):
        return False
    return bool(node.detail.flags & NO_CONTRACT) or states_rounding(node.detail.name)
