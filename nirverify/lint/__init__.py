"""Checks of a whole pass: duplicates, rules that earlier ones shadow, and loops. The engine confirms each warning."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from nirverify.checker.fatal import FatalRemark
from nirverify.checker.results import Remark
from nirverify.engine.matcher import RuleSet
from nirverify.lint.index import Index
from nirverify.lint.loops import Loop, loops
from nirverify.lint.shadows import Shadow, shadows
from nirverify.rules.discovery import bundled_files, find_tree
from nirverify.rules.identity import rule_id
from nirverify.rules.text import source_text
from nirverify.rules.tree import Rule

__all__ = ["KINDS", "shadowed", "warnings"]

KINDS = ("duplicate", "shadowed", "loop")


def warnings(rules: Sequence[Rule]) -> list[Remark]:
    """In the order of the rules. A pass lies within one file, but for the bundled rules."""
    bundled = set(map(str, bundled_files()))
    passes: dict[object, list[Rule]] = defaultdict(list)
    for rule in rules:
        passes[rule.place.file in bundled or rule.place.file, rule.pass_name, rule.dialect].append(rule)
    found = {rule: remark for group in passes.values() for rule, remark in _of_pass(RuleSet(group))}
    return [found[rule] for rule in rules if rule in found]


def shadowed(rules: Sequence[Rule]) -> list[Remark]:
    """Just the warnings of duplicates and shadows, for the rules of one pass."""
    rule_set = RuleSet(rules)
    return [remark for _, remark in _of_shadows(rule_set, Index(rule_set))]


def _of_shadows(rule_set: RuleSet, index: Index) -> Iterator[tuple[Rule, Remark]]:
    made_at = Counter(rule.place for rule in rule_set.rules)
    for shadow in shadows(rule_set, index):
        rule, kind = shadow.rule, "duplicate" if shadow.is_duplicate else "shadowed"
        which = f"{textwrap.shorten(source_text(rule.search), 120)} " * (made_at[rule.place] > 1)
        yield rule, Remark(kind, which + _shadow_message(shadow), *rule.place, rule_id(rule))


def _of_pass(rule_set: RuleSet) -> Iterator[tuple[Rule, Remark]]:
    """A rule gets one warning at most, since that is all that a baseline tells apart."""
    index = Index(rule_set)
    found = dict(_of_shadows(rule_set, index))
    yield from found.items()
    warned = set(found)
    order = {rule: number for number, rule in enumerate(rule_set.rules)}
    for loop in loops(rule_set, index, [rule for rule in order if rule not in warned]):
        if len(loop.rules) == 1 and _may_run_once(loop.rules[0]):
            continue
        # Any rule of a loop that hangs the compiler may be the new one.
        unwarned = sorted(set(loop.rules) - warned, key=order.__getitem__)
        remark = Remark if loop.needs_option else FatalRemark
        for rule in unwarned[-1:] if loop.needs_option else unwarned:
            warned.add(rule)
            yield rule, remark("loop", _loop_message(loop, rule), *rule.place, rule_id(rule))


def _may_run_once(rule: Rule) -> bool:
    """Drivers wrap an opcode in a workaround, such as fsin(x) * 0.99997, in passes that they never repeat."""
    return "opt" not in rule.pass_name.split("_") and find_tree(Path(rule.place.file)) is not None


def _named(rules: Sequence[Rule]) -> str:
    places = dict.fromkeys(f"{Path(rule.place.file).name}:{rule.place.line}" for rule in rules)
    return f"the rule{'s' * (len(rules) > 1)} at {', '.join(places)}"


def _shadow_message(shadow: Shadow) -> str:
    winners = _named(shadow.winners)
    if shadow.is_duplicate:
        return f"repeats {winners}"
    verb = "always matches" if len(shadow.winners) == 1 else "between them always match"
    return f"never fires: {winners} {verb} first, with {'the same' if shadow.same_result else 'another'} replacement"


def _loop_message(loop: Loop, rule: Rule) -> str:
    others = [other for other in loop.rules if other is not rule]
    cause = f"loops with {_named(others)}" if others else "matches its own result"
    return f"{cause}: {loop.driver}, repeating the pass rewrites {loop.expression} for ever"
