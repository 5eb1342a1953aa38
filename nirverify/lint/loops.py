"""Rules that feed each other for ever.

From each rule's own search, a few rewrites are followed on paper, with little regard for marks, conditions and
precedence. Where that leads back to the rule, the engine runs the whole pass and decides.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from nirverify.engine.matcher import RuleSet
from nirverify.lint.drivers import Driver, driver_for, guard_of, is_possible, plain_driver_for, without_options
from nirverify.lint.example import examples, plainest_first
from nirverify.lint.index import Hit, Index, Tree, own_sizes
from nirverify.lint.rounds import endless_rules
from nirverify.rules.identity import unconditional_text
from nirverify.rules.tree import Expression, Rule, Sizes, Variable, nodes
from nirverify.terms import Term, core, logic

MAX_EXPRESSIONS = 12
"""The limit on how many are examined from one rule, the nearest first."""
MAX_NODES = 64
MAX_RULES_OF_A_SHAPE = 8
MAX_TWINS = 32
MAX_RUNS = 3


class Loop(NamedTuple):
    rules: Sequence[Rule]  # in the order in which they fire
    expression: str
    driver: Driver
    needs_option: bool
    start: Rule  # from whose search it was found


class _Trail(NamedTuple):
    steps: tuple[Sequence[Rule], ...]  # after the start, each as its twins
    assignments: Sequence[Sizes]  # those of the start at which all could have fired


_Path = tuple[Tree, int, "_Path"] | None
"""A parent, the index of its source, and the way on to the root."""


def loops(rule_set: RuleSet, index: Index, rules: Sequence[Rule]) -> Iterator[Loop]:
    """Each loop once, from the searches of `rules`, which are in the index."""
    found: set[frozenset[Rule]] = set()
    at_rest: set[tuple[Rule, object, Sizes]] = set()  # several trails, and both searches, may ask for the same run
    paper = _Paper(index)
    # Those that need no option get a search of their own, lest the others use up its budget.
    for needs_option in False, True:
        guard = cache(guard_of if needs_option else lambda rule: without_options(guard_of(rule)))
        successors = _Successors(guard)
        for rule in rules:
            if isinstance(rule.replace, Expression) and guard(rule) is not logic.FALSE:
                ways = ((successors.chosen(rule, x.steps), x.assignments) for x in paper.ways_back(rule, successors))
                suspects = (way for way in ways if frozenset(way[0]) not in found)
                possible = (way for way in suspects if is_possible(logic.all_of(map(guard, way[0]))))
                for on_the_way, assignments in itertools.islice(possible, MAX_RUNS):
                    formula = logic.all_of(map(guard_of, on_the_way))
                    driver = driver_for(formula) if needs_option else plain_driver_for(formula)
                    if driver is None:
                        continue
                    untried = [x for x in plainest_first(assignments) if (rule, driver.settings, x) not in at_rest]
                    if not (loop := _run(rule_set, rule, untried, driver, needs_option)):
                        at_rest.update((rule, driver.settings, x) for x in untried)
                    elif frozenset(loop.rules) not in found:
                        found.add(frozenset(loop.rules))
                        yield loop


def _run(
    rule_set: RuleSet, rule: Rule, assignments: Sequence[Sizes], driver: Driver, needs_option: bool
) -> Loop | None:
    for sizes in assignments:
        for example in examples(rule_set, rule, sizes, driver):
            if rules := endless_rules(example, rule_set, driver):
                return Loop(rules, example.text, driver, needs_option, rule)
    return None


class _Paper:
    """Follows rewrites. Both searches start from the same trees, and so share what was looked up for them."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._opcodes, self._result = cache(index.opcodes), cache(self._first_tree)

    def _first_tree(self, start: Rule) -> Tree:
        sizes, variables = own_sizes(start), dict[str, Tree]()
        for node in nodes(start.search):
            if isinstance(node, Variable):
                self._index.tree(node, sizes, variables)
        return self._index.tree(start.replace, sizes, variables)

    def _has_the_opcodes(self, start: Rule, trail: _Trail) -> bool:
        """Whether the rules so far have built each opcode of the start's search."""
        built = [self._opcodes(twins[0].replace) for twins in trail.steps]
        return self._opcodes(start.search) <= self._opcodes(start.replace).union(*built)

    def ways_back(self, start: Rule, successors: _Successors) -> Iterator[_Trail]:
        waiting = [(_Trail((), start.assignments), partial(self._result, start))]
        for trail, build in waiting:  # which grows
            if len(waiting) == MAX_EXPRESSIONS and not self._has_the_opcodes(start, trail):
                continue
            for tree, path in _subtrees(build()):
                if tree.hits is None:
                    tree.hits = list(self._index.lookup(tree))
                for hit in tree.hits:
                    for twins in successors.of(hit, start):
                        rule = twins[0]
                        goes_on = len(waiting) < MAX_EXPRESSIONS and (path or isinstance(rule.replace, Expression))
                        if (rule is start or goes_on) and (assignments := _fitting(rule, hit, trail.assignments)):
                            if rule is start:
                                yield trail._replace(assignments=assignments)
                            else:
                                further = _Trail((*trail.steps, twins), assignments)
                                waiting.append((further, partial(_rewritten, self._index, rule, hit, path)))


class _Successors:
    """Rules that differ only in their condition are twins. They rewrite alike, so a trail follows one of them."""

    def __init__(self, guard: Callable[[Rule], Term]) -> None:
        self._guard = guard
        self._options = cache(lambda rule: frozenset(core.variables(guard(rule))))
        self._parts = cache(lambda rule: [(x, frozenset(core.variables(x))) for x in _conjuncts(guard(rule))])
        self._twins: dict[int, list[list[Rule]]] = {}  # by the id of an entry of the index

    def of(self, hit: Hit, start: Rule) -> list[list[Rule]]:
        """Some groups of twins. The start stands alone, in place of its own."""
        if (key := id(hit.by_condition)) not in self._twins:
            self._twins[key] = self._grouped(hit)
        groups = self._twins[key]
        if start not in hit.by_condition.get(start.condition, ()):
            return groups
        some = [[start] if start in twins else twins for twins in groups]
        return some if [start] in some else [[start], *some]

    def _grouped(self, hit: Hit) -> list[list[Rule]]:
        enabled = [x for rules in hit.by_condition.values() if self._guard(rules[0]) is not logic.FALSE for x in rules]
        groups: dict[str, list[Rule]] = {}
        for rule in enabled:
            groups.setdefault(unconditional_text(rule) if enabled[1:] else "", []).append(rule)
        return [twins[:MAX_TWINS] for twins in itertools.islice(groups.values(), MAX_RULES_OF_A_SHAPE + 1)]

    def chosen(self, start: Rule, steps: Sequence[Sequence[Rule]]) -> list[Rule]:
        """For each step, the twin that brings the fewest further options and can be on with the other rules."""
        rules = [start, *[twins[0] for twins in steps if len(twins) == 1]]
        for twins in (twins for twins in steps if len(twins) > 1):
            named, guards = frozenset[Term]().union(*map(self._options, rules)), logic.all_of(map(self._guard, rules))
            further = {rule: len(self._options(rule) - named) for rule in twins}
            ranked = sorted(twins, key=further.__getitem__)
            rules.append(next(self._possible_with(guards, named, ranked), ranked[0]))
        return rules

    def _possible_with(self, guards: Term, named: frozenset[Term], twins: list[Rule]) -> Iterator[Rule]:
        """Twins often share the part of a guard that clashes, so each such part is tried once for them all."""
        fits = cache(lambda part: is_possible(guards & part))
        for rule in twins if is_possible(guards) else ():
            parts = (part for part, options in self._parts(rule) if not named.isdisjoint(options))
            if all(map(fits, parts)) and is_possible(guards & self._guard(rule)):
                yield rule


def _conjuncts(formula: Term) -> list[Term]:
    parts = [formula]
    for part in parts:  # which grows
        parts += [x for x in part.args if x not in parts] if part.op == "bool.and" else ()
    return [part for part in parts if part.op != "bool.and"]


def _subtrees(root: Tree) -> list[tuple[Tree, _Path]]:
    """The first expressions that will not be folded, from the root down."""
    found: list[tuple[Tree, _Path]] = [(root, None)] if root.sources and not root.is_constant else []
    for tree, path in itertools.islice(found, MAX_NODES):  # which grows
        for number, source in enumerate(tree.sources):
            if source.sources and not source.is_constant:
                found.append((source, (tree, number, path)))
    return found[:MAX_NODES]


@lru_cache(maxsize=1 << 12)
def _tests(rule: Rule) -> list[tuple[int, bool, int]]:
    """The positions in the search that refuse a constant or have a fixed size."""
    tests = [
        (position, isinstance(x, Variable) and x.condition == "is_not_const", rule.fixed_sizes[x.size_class])
        for position, x in enumerate(nodes(rule.search))
    ]
    return [test for test in tests if any(test[1:])]


def _fitting(rule: Rule, hit: Hit, assignments: Sequence[Sizes]) -> Sequence[Sizes]:
    for position, refuses_constant, bits in _tests(rule):
        tree = hit.trees[position]
        if refuses_constant and tree.is_constant:
            return ()
        if bits and bits != tree.size:
            assignments = [sizes for sizes in assignments if tree.size < 0 and sizes[~tree.size] == bits]
    return assignments


def _rewritten(index: Index, rule: Rule, hit: Hit, path: _Path) -> Tree:
    sizes, variables = list(rule.fixed_sizes), {}
    for node, tree in zip(nodes(rule.search), hit.trees, strict=True):
        sizes[node.size_class] = sizes[node.size_class] or tree.size
        if isinstance(node, Variable):
            variables[node.name] = tree
    tree = index.tree(rule.replace, sizes, variables)
    while path:
        parent, number, path = path
        assert isinstance(parent.node, Expression)
        tree = index.expression(
            parent.node, parent.size, (*parent.sources[:number], tree, *parent.sources[number + 1 :])
        )
    return tree
