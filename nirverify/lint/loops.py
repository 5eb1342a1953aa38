"""Rules that feed each other for ever.

From each rule's own search, a few rewrites are followed on paper, with little regard for marks, conditions and
precedence. Where that leads back to the rule, the engine runs the whole pass and decides.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from nirverify.engine.matcher import RuleSet
from nirverify.lint.drivers import Driver, driver_for, guard_of, is_possible, plain_driver_for, without_options
from nirverify.lint.example import examples, plainest_first
from nirverify.lint.index import Hit, Index, Tree, own_sizes
from nirverify.lint.rounds import endless_rules
from nirverify.rules.tree import Expression, Rule, Sizes, Variable, nodes
from nirverify.terms import Term, logic

MAX_EXPRESSIONS = 12
"""The limit on how many are examined from one rule, the nearest first."""
MAX_NODES = 64
MAX_RULES_OF_A_SHAPE = 8
MAX_RUNS = 3


class Loop(NamedTuple):
    rules: Sequence[Rule]  # in the order in which they fire
    expression: str
    driver: Driver
    needs_option: bool


class _Trail(NamedTuple):
    rules: tuple[Rule, ...]
    assignments: Sequence[Sizes]  # those of the first rule at which all could have fired
    tree: Tree


_Path = tuple[Tree, int, "_Path"] | None
"""A parent, the index of its source, and the way on to the root."""


def loops(rule_set: RuleSet, index: Index, rules: Sequence[Rule]) -> Iterator[Loop]:
    """Each loop once. `rules` are those of the index."""
    found: set[frozenset[Rule]] = set()
    # Those that need no option get a search of their own, lest the others use up its budget.
    for needs_option in False, True:
        guard = cache(guard_of if needs_option else lambda rule: without_options(guard_of(rule)))
        for rule in rules:
            if isinstance(rule.replace, Expression) and guard(rule) is not logic.FALSE:
                suspects = (trail for trail in _ways_back(index, rule, guard) if frozenset(trail.rules) not in found)
                possible = (trail for trail in suspects if is_possible(logic.all_of(map(guard, trail.rules))))
                for trail in itertools.islice(possible, MAX_RUNS):
                    formula = logic.all_of(map(guard_of, trail.rules))
                    driver = driver_for(formula) if needs_option else plain_driver_for(formula)
                    loop = driver and _run(rule_set, rule, trail.assignments, driver, needs_option)
                    if loop and frozenset(loop.rules) not in found:
                        found.add(frozenset(loop.rules))
                        yield loop


def _run(
    rule_set: RuleSet, rule: Rule, assignments: Sequence[Sizes], driver: Driver, needs_option: bool
) -> Loop | None:
    for sizes in plainest_first(assignments):
        for example in examples(rule_set, rule, sizes, driver):
            if rules := endless_rules(example, rule_set, driver):
                return Loop(rules, example.text, driver, needs_option)
    return None


def _ways_back(index: Index, start: Rule, guard: Callable[[Rule], Term]) -> Iterator[_Trail]:
    sizes, variables = own_sizes(start), dict[str, Tree]()
    index.tree(start.search, sizes, variables)
    waiting = deque([_Trail((start,), start.assignments, index.tree(start.replace, sizes, variables))])
    budget = MAX_EXPRESSIONS - 1
    while waiting:
        trail = waiting.popleft()
        for tree, path in itertools.islice(_subtrees(trail.tree), MAX_NODES):
            if tree.hits is None:
                tree.hits = list(index.lookup(tree))
            for hit in tree.hits:
                for rule in _some_rules(hit, start, guard):
                    if (rule is start or budget) and (assignments := _fitting(rule, hit, trail.assignments)):
                        if rule is start:
                            yield trail._replace(assignments=assignments)
                        elif isinstance(rule.replace, Expression) or path:
                            budget -= 1
                            rewritten = _rewritten(index, rule, hit, path)
                            waiting.append(_Trail((*trail.rules, rule), assignments, rewritten))


def _some_rules(hit: Hit, start: Rule, guard: Callable[[Rule], Term]) -> list[Rule]:
    enabled = (rules for rules in hit.by_condition.values() if guard(rules[0]) is not logic.FALSE)
    some = list(itertools.islice(itertools.chain.from_iterable(enabled), MAX_RULES_OF_A_SHAPE + 1))
    is_left_out = len(some) > MAX_RULES_OF_A_SHAPE and start not in some
    return [start, *some] if is_left_out and start in hit.by_condition.get(start.condition, ()) else some


def _subtrees(root: Tree) -> Iterator[tuple[Tree, _Path]]:
    """The expressions that will not be folded, from the root down."""
    waiting: list[tuple[Tree, _Path]] = [(root, None)]
    for tree, path in waiting:  # which grows
        if tree.sources and not tree.is_constant:
            yield tree, path
            waiting += [(source, (tree, number, path)) for number, source in enumerate(tree.sources)]


def _fitting(rule: Rule, hit: Hit, assignments: Sequence[Sizes]) -> Sequence[Sizes]:
    for node, tree in zip(nodes(rule.search), hit.trees, strict=True):
        if isinstance(node, Variable) and node.condition == "is_not_const" and tree.is_constant:
            return ()
        if (bits := rule.fixed_sizes[node.size_class]) and bits != tree.size:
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
