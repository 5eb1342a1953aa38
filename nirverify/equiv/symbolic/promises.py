"""What a shader takes for granted. The later one may take no more than the earlier one does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce

from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.encoder import Promise, Site
from nirverify.equiv.symbolic.flow import Encoding
from nirverify.equiv.symbolic.graph import Node, walk
from nirverify.equiv.symbolic.matching import Matcher
from nirverify.equiv.symbolic.memory import Cell

READABLE = "memory can be read wherever the later shader reads it"
_MOST_FACTS = 12
_UNIFORM = (
    *("handle", "the address of", "@vulkan_resource_", "@load_vulkan_descriptor", "@load_scalar_arg_amd"),
    *("@load_workgroup_id", "@load_num_workgroups", "@load_uniform", "@load_preamble", "@load_draw_id"),
)


def is_nothing_new(before: Encoding, after: Encoding) -> bool:
    old, new = before.notes, after.notes
    return new.promises.keys() <= set(old.facts()) and new.risks <= old.risks and new.handles <= old.handles


class Promises:
    """Those of the earlier shader are put in terms of the later one. It has no defined behaviour if it breaks one."""

    def __init__(self, before: Encoding, after: Encoding, matcher: Matcher, may_solve: bool) -> None:
        self._old, self._new, self._matcher, self._graph = before.notes, after.notes, matcher, matcher.graph
        self._may_solve = may_solve
        self._marks = {head: cycle.mark for cycle in (*before.cycles, *after.cycles) for head in cycle.carried}
        self._loops = [cycle.mark for cycle in after.cycles]
        self._uniform: dict[Node, bool] = {}
        self.assumptions: set[str] = set()

    def unproved(self) -> Iterator[str]:
        repeated = set(self._old.facts())
        for promise in self._new.promises:
            if promise not in repeated and not self._is_kept(promise):
                yield f"that an access keeps to {promise.what}"
        if not all(map(self._is_safe, sorted(self._new.risks - self._old.risks, key=_order))):
            yield "that a load which is not speculatable runs only where it did"
        if not all(map(self._stays_uniform, sorted(self._new.handles - self._old.handles, key=_order))):
            yield "that a descriptor is dynamically uniform"

    def help_to_prove(self, source: Node, target: Node, guard: Node, goal: Promise | None = None) -> bool:
        graph, useful = self._graph, list[Node]()
        inputs = {x for x in walk([source, target]) if x.kind not in (g.ALU, g.CONSTANT)}
        for condition, facts in self._by_condition.items():
            if len(useful) < _MOST_FACTS and not inputs.isdisjoint(walk([condition])):
                usable = [x for x in facts[:_MOST_FACTS] if self._tells_of(x, goal) and self._is_in_scope(x)]
                useful += [graph.or_(graph.not_(x.path), condition) for x in usable]
        return bool(useful) and self._matcher.refines(source, target, reduce(graph.and_, useful, guard))

    @cached_property
    def _by_condition(self) -> dict[Node, list[Promise]]:
        found: dict[Node, list[Promise]] = {}
        for promise in self._old.facts():
            path, condition, *loops = map(self._matcher.rewritten, (promise.path, promise.condition, *promise.loops))
            found.setdefault(condition, []).append(promise._replace(path=path, condition=condition, loops=tuple(loops)))
        return found

    def _tells_of(self, fact: Promise, goal: Promise | None) -> bool:
        """A load's promise tells only of other loads, and a speculative one's only of those that take its place."""
        if not fact.of_load or not goal or not goal.of_load:
            return not fact.of_load
        if fact.is_speculative and fact.condition is goal.condition:
            return self._is_of_the_same_loads(goal.condition)
        old, new = self._loads
        made = (conditions for cell in new.get(goal.condition, ()) for conditions in old.get(cell, ()))
        return not fact.is_speculative or any(fact.condition in conditions for conditions in made)

    def _placed(self, path: Node, values: Sequence[Node], may_hoist: bool = False) -> Node:
        """With `may_hoist` it is taken to be in the loops that it does not depend on, which run once if entered."""
        graph, used = self._graph, self._graph.loops_of([path, *values])
        around = [mark for mark in self._loops if may_hoist and mark not in used]
        return reduce(graph.and_, around, graph.placed(path, values))

    def _is_in_scope(self, fact: Promise) -> bool:
        """After a loop, its values are those of the last iteration, and say nothing of the others."""
        return all(self._marks[x] in fact.loops for x in walk([fact.condition, fact.path]) if x in self._marks)

    def _is_kept(self, promise: Promise) -> bool:
        facts = [x for x in self._by_condition.get(promise.condition, ()) if self._tells_of(x, promise)]
        where = self._placed(promise.path, [promise.condition])
        if any(self._graph.implies(where, self._placed(x.path, [x.condition])) for x in facts):
            return True
        if facts and promise.of_load and self._is_of_the_same_loads(promise.condition):
            return True
        claim = self._graph.true, promise.condition, promise.path
        return self._may_solve and (self.help_to_prove(*claim, promise) or self._matcher.refines(*claim))

    @cached_property
    def _loads(self) -> tuple[dict[Cell, list[set[Node]]], dict[Node, list[Cell]]]:
        """What each earlier load of a cell promises, and the cells whose later loads make each promise."""
        rewritten, old, new = self._matcher.rewritten, dict[Cell, list[set[Node]]](), dict[Node, list[Cell]]()
        for (area, handle, base, offset), made in self._old.loads.items():
            cell = self._matcher.memory.cell(area, rewritten(handle), self._graph.alu("iadd", rewritten(base), offset))
            old.setdefault(cell, []).extend({*map(rewritten, conditions)} for conditions in made)
        for cell, made in self._new.loads.items():
            for condition in set.union(*made):
                new.setdefault(condition, []).append(cell)
        return old, new

    def _is_of_the_same_loads(self, condition: Node) -> bool:
        """Then a broken promise spoils no value that it did not spoil before, wherever the load has moved."""
        old, new = self._loads
        made = [conditions for cell in new.get(condition, ()) for conditions in old.get(cell, ())]
        return bool(made) and all(condition in conditions for conditions in made)

    @cached_property
    def _paths(self) -> dict[Node, list[Node]]:
        """Where the earlier shader reads each address."""
        found: dict[Node, list[Node]] = {}
        for path, addresses in sorted(self._old.risks, key=_order):
            for address in map(self._matcher.rewritten, addresses):
                found.setdefault(address, []).append(self._placed(self._matcher.rewritten(path), [address]))
        return found

    def _is_safe(self, load: Site) -> bool:
        """A load may grow. Only through a descriptor, which bounds it, may it grow over what a condition guarded."""
        where, known = self._placed(load.path, load.values, may_hoist=True), self._paths
        safe = [self._follows(where, paths) for paths in {tuple(known[x]): None for x in load.values if x in known}]
        if not all(safe) or not all(x in known for x in load.values):
            self.assumptions.add(READABLE)
        return all(safe) or (any(safe) and load.values[0].operands[0].kind is not g.CONSTANT)

    def _follows(self, where: Node, paths: Sequence[Node]) -> bool:
        return any(self._graph.implies(where, path) for path in paths) or (
            self._may_solve and self._matcher.refines(self._graph.true, reduce(self._graph.or_, paths), where)
        )

    @cached_property
    def _handles(self) -> list[Site]:
        rewritten, sites = self._matcher.rewritten, sorted(self._old.handles, key=_order)
        return [Site(rewritten(x.path), tuple(map(rewritten, x.values))) for x in sites]

    def _stays_uniform(self, use: Site) -> bool:
        """What is uniform among some invocations is so among fewer."""
        if all(map(self._is_uniform, use.values)):
            return True
        graph, where = self._graph, self._placed(use.path, use.values, may_hoist=True)
        alike = [x for x in self._handles if x.values == use.values] or self._handles[:_MOST_FACTS]
        return any(
            len(x.values) == len(use.values)
            and all(self._matcher.refines(*pair, graph.true) for pair in zip(x.values, use.values, strict=True))
            and self._follows(where, [self._placed(x.path, x.values)])
            for x in alike
        )

    def _is_uniform(self, root: Node) -> bool:
        for node in walk([root], self._uniform.__contains__):
            if node.kind is g.FUNCTION:
                name = node.detail[0].name
                is_plain = name.startswith(_UNIFORM) or name.endswith("variables as sources")
            elif node.kind is g.MEMORY:
                is_plain = node.detail not in ("shader_in", "shader_out") and not node.operands
            else:
                is_plain = node.kind in (g.ALU, g.CONSTANT, g.LOAD, g.UNDEFINED)
            self._uniform[node] = is_plain and all(self._uniform[x] for x in node.operands)
        return self._uniform[root]


def _order(site: Site) -> list[int]:
    return [x.id for x in (site.path, *site.values)]
