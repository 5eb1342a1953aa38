"""Suggests which value of the target may stand for one of the source."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce

import numpy as np

from nirverify.equiv.operations import template
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.cones import LONGEST_LOWERING, is_iterated
from nirverify.equiv.symbolic.graph import Graph, Node, walk
from nirverify.equiv.symbolic.simulation import Simulation, likeness

_MOST_PARTNERS = 3
_MOST_NEIGHBOURS = 600
_POPULAR = 64  # users


class Lookalikes:
    def __init__(
        self, graph: Graph, targets: Iterable[Node], users: Mapping[Node, list[Node]], settled: set[Node]
    ) -> None:
        """`settled` has the nodes of the target that stand for one of the source so far."""
        self.graph, self._targets, self._users, self._settled = graph, targets, users, settled
        self.simulation = Simulation(graph)
        self._supports: dict[Node, int] = {}
        self._inputs = 0

    def is_rough(self, source: Node) -> bool:
        """Whether floats are involved in what the target lacks of this value."""
        return any(map(self.is_float, self._frontier(source)[1]))

    def candidates(self, source: Node) -> Iterator[Node]:
        """Near in the graph to what the source is made of, and alike in simulation."""
        sample = self.simulation[source]
        if sample.undefined is not None and sample.undefined.all():
            return
        near, is_rough = self._neighbours(source)
        others = [
            x
            for x in near
            if x.bits == source.bits and x.kind is not g.CONSTANT and (x.kind is g.EVENT) == (source.kind is g.EVENT)
        ]
        defined = sample.bits if sample.undefined is None else sample.bits[~sample.undefined]
        is_plain = self.is_plain(source)
        if is_plain or source.bits == 1:  # many look alike, so only those count that are made of the same inputs
            support = self._support(source)
            others = [
                x
                for x in others
                if self._support(x) == support or (not is_plain and self._support(x) | support == support)
            ]
        scores: Iterable[float] = (
            likeness(sample, np.array([self.simulation[x].bits for x in others]), source.bits, is_rough)
            if others
            else []
        )
        alike = [(x, score) for x, score in zip(others, scores, strict=True) if score > 1]
        # What an iteration gives before its last step looks like its result.
        found = [
            (0, 0, -x.id, x) if is_iterated(source) else (-score, -self._overlap(source, x), x.id, x)
            for x, score in alike
        ]
        yield from (x for *_, x in sorted(found)[:_MOST_PARTNERS])
        if is_plain and source.kind is g.ALU:
            value = self.graph.constant(int(defined[0]), source.bits)
            if source.bits == 1 or any(value in x.operands for x in near if x not in self._settled):
                yield value

    def _support(self, root: Node) -> int:
        """The inputs that a value is computed from, as a set of bits."""
        for node in walk([root], lambda x: x in self._supports or x.kind is not g.ALU):
            self._supports[node] = reduce(operator.or_, map(self._support_of_operand, node.operands))
        return self._support_of_operand(root)

    def _support_of_operand(self, node: Node) -> int:
        if node not in self._supports:
            self._inputs += 1
            self._supports[node] = (node.kind not in (g.CONSTANT, g.UNDEFINED)) << self._inputs % 1024
        return self._supports[node]

    def _frontier(self, root: Node) -> tuple[list[Node], list[Node]]:
        """The nearest nodes that both shaders are known to have, and those on the way."""
        order, found, seen = [root], list[Node](), {root}
        for node in order:
            for operand in node.operands if len(order) < 40 else ():
                if operand not in seen and operand.kind is not g.CONSTANT:
                    seen.add(operand)
                    (found if operand in self._settled else order).append(operand)
        return found, order

    def _overlap(self, source: Node, target: Node) -> float:
        one, other = (set(self._frontier(x)[0]) for x in (source, target))
        other |= {target} & self._settled
        return len(one & other) / (len(one | other) or 1) + 0.1 * bool(source.detail == target.detail)

    def _neighbours(self, source: Node) -> tuple[list[Node], bool]:
        """And whether floats are involved."""
        frontier, way = self._frontier(source)
        below = [y for x in frontier for y in x.operands]
        near = dict.fromkeys(
            x for x in (*frontier, *below, *[y for x in below for y in x.operands]) if x.kind is not g.CONSTANT
        )
        order = (
            list(near)
            or [x for x in self._targets if x.kind is source.kind and x not in self._settled][:_MOST_NEIGHBOURS]
        )
        order.sort(key=lambda x: len(self._users.get(x, ())) > _POPULAR)  # or their users crowd out all others
        most = LONGEST_LOWERING if is_iterated(source) else _MOST_NEIGHBOURS
        for node in order:
            for user in self._users.get(node, ())[:most] if len(order) < most else ():
                # What is settled above the frontier has a partner of its own, and so has all that it leads to.
                if user not in near and (user not in self._settled or node in frontier or node in below):
                    near[user] = None
                    order.append(user)
        return order, any(map(self.is_float, way))

    def is_float(self, node: Node) -> bool:
        if node.kind is not g.ALU or node.is_a("bcsel"):
            return False
        shape = template(node.detail, tuple([x.bits for x in node.operands]), self.graph.mode)
        return shape.writes_float or any(shape.reads_float)

    def likeness(self, source: Node, target: Node) -> float:
        if source is target or not source.bits or source.bits != target.bits:
            return 2 * (source.bits == target.bits)
        return float(likeness(self.simulation[source], self.simulation[target].bits[None], source.bits, True)[0])

    def is_plain(self, node: Node) -> bool:
        """Whether simulation gives it but one value, and so tells nothing of what it is."""
        sample = self.simulation[node]
        defined = sample.bits if sample.undefined is None else sample.bits[~sample.undefined]
        return bool((defined == defined[:1]).all())
