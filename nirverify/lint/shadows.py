"""Rules that never fire, because earlier ones match wherever they do."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from nirverify.engine.matcher import RuleSet
from nirverify.lint.cover import Prepared, covered_sizes
from nirverify.lint.drivers import driver_for, guard_of, is_possible
from nirverify.lint.example import Example, choices_for, plainest_first
from nirverify.lint.index import Hit, Index, Tree, own_sizes
from nirverify.rules.identity import canonical_text
from nirverify.rules.text import opcode_text, source_text
from nirverify.rules.tree import Expression, Node, Rule, Sizes, Variable, nodes
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import logic

MAX_RIVALS = 32
"""Earlier rules of one shape that a rule is held against: those with its own condition or none come first."""


class Shadow(NamedTuple):
    rule: Rule
    winners: list[Rule]  # each takes some sizes or some options, and together they leave nothing
    is_duplicate: bool
    same_result: bool


class _Rival(NamedTuple):
    rule: Rule
    trees: Sequence[Tree]
    sizes: set[Sizes]


def shadows(rule_set: RuleSet, index: Index, examined: Callable[[Rule], bool]) -> Iterator[Shadow]:
    """Fills the index with the other rules."""
    prepared = lru_cache(maxsize=4096)(Prepared)
    known: dict[str, Shadow] = {}  # a loop in a rule file may make the same rule many times
    for rule in rule_set.rules:
        hits = index.lookup(index.tree(rule.search, own_sizes(rule), {})) if examined(rule) else ()
        candidates = [(other, hit.trees) for hit in hits for other in _nearest(hit, rule)]
        if enabled := _enabled_with(rule, [other for other, _ in candidates]):
            text = canonical_text(rule)
            if shadow := known.get(text) or _shadow(rule_set, rule, candidates, enabled, prepared):
                yield known.setdefault(text, shadow)._replace(rule=rule)
                continue
        index.add(rule)


def _enabled_with(rule: Rule, others: Collection[Rule]) -> set[Rule]:
    """Those that are on for the plainest driver that has the rule. Without them, nothing shadows it."""
    alike = {other for other in others if other.condition is None or other.condition == rule.condition}
    rest = [other for other in others if other not in alike]
    driver = driver_for(guard_of(rule)) if rest else None
    return alike.union(driver.enabled(rest)) if driver else alike


def _shadow(
    rule_set: RuleSet,
    rule: Rule,
    candidates: Sequence[tuple[Rule, Sequence[Tree]]],
    enabled: set[Rule],
    prepared: Callable[[Rule], Prepared],
) -> Shadow | None:
    def rivals_among(others: Container[Rule]) -> list[_Rival]:
        rivals = dict[Rule, _Rival]()
        for other, trees in candidates:
            is_open = other in others and other not in rivals
            if is_open and (sizes := covered_sizes(prepared(other), prepared(rule), trees)):
                rivals[other] = _Rival(other, trees, sizes)
        return list(rivals.values())

    likely = rivals_among(enabled)
    if not all(any(sizes in rival.sizes for rival in likely) for sizes in rule.assignments):
        return None
    fewest = _winners(rule, likely) or _winners(rule, rivals_among(dict(candidates)))
    winners = [rival.rule for rival in fewest]
    if not winners or not _is_confirmed(rule, winners):
        return None
    same_result = all(_gives_the_same(rival, rule) for rival in fewest)
    return Shadow(rule, winners, same_result and len(winners) == 1 and _covers(rule_set, rule, winners[0]), same_result)


def _nearest(hit: Hit, rule: Rule) -> Iterator[Rule]:
    likely = dict.fromkeys((rule.condition, None))
    conditions = itertools.chain(likely, itertools.filterfalse(likely.__contains__, hit.by_condition))
    return itertools.islice((other for text in conditions for other in hit.by_condition.get(text, ())), MAX_RIVALS)


def _leave_nothing(rule: Rule, rivals: Sequence[_Rival]) -> bool:
    groups = {frozenset(rival.rule for rival in rivals if sizes in rival.sizes) for sizes in rule.assignments}
    return all(groups) and all(
        any(other.condition in (None, rule.condition) for other in group)
        or (_enabled_with(rule, group) and not is_possible(guard_of(rule) & ~logic.any_of(map(guard_of, group))))
        for group in groups
    )


def _winners(rule: Rule, rivals: list[_Rival]) -> list[_Rival]:
    """A minimal set of earlier rules that shadows the rule."""
    if not rivals or not _leave_nothing(rule, rivals):
        return []
    for rival in rivals[::-1]:
        if _leave_nothing(rule, others := [other for other in rivals if other is not rival]):
            rivals = others
    return sorted(rivals, key=lambda rival: rival.rule.place)


def _covers(rule_set: RuleSet, wide: Rule, narrow: Rule) -> bool:
    alone = Index(rule_set)
    alone.add(wide)
    return any(
        _leave_nothing(narrow, [_Rival(wide, trees, covered_sizes(Prepared(wide), Prepared(narrow), trees))])
        for _, trees in alone.lookup(alone.tree(narrow.search, own_sizes(narrow), {}))
    )


def _gives_the_same(winner: _Rival, rule: Rule) -> bool:
    """Whether the replacements read alike, once the winner's variables are what they matched."""
    opcodes = opcodes_of(rule.dialect)
    pairs = zip(nodes(winner.rule.search), winner.trees, strict=True)
    matched = {node.name: tree.node for node, tree in pairs if isinstance(node, Variable)}

    def spelled(node: Node, names: dict[str, Node]) -> str:
        if isinstance(node, Expression):
            sources = [spelled(source, names) for source in node.sources]
            swappable = 2 * (node.opcode in opcodes and opcodes[node.opcode].commutative)
            return f"{opcode_text(node)}({' '.join(sorted(sources[:swappable]) + sources[swappable:])})"
        if isinstance(node, Variable):
            value = names.get(node.name, node)
            return f"{value.name}.{node.swizzle}" if isinstance(value, Variable) else spelled(value, {})
        return source_text(node)

    return spelled(winner.rule.replace, matched) == spelled(rule.replace, {})


def _is_confirmed(rule: Rule, winners: list[Rule]) -> bool:
    """Confirms on an example that the rule fires alone, but not after the winners. A dead rule is not shadowed."""
    driver = driver_for(guard_of(rule))
    if driver is None:
        return False
    alone, together = RuleSet([rule]), RuleSet([*winners, rule])
    for sizes in plainest_first(rule.assignments):
        if (choices := choices_for(alone, rule, sizes, driver)) is not None:
            fired = []
            for rule_set in alone, together:
                example = Example(rule, sizes, choices)
                rewrites = example.run(rule_set, driver).rewrites
                fired.append(next((rewrite.rule for rewrite in rewrites if rewrite.root is example.root), None))
            return fired[0] is rule and fired[1] in winners
    return False
