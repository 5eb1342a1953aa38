"""Checks of a whole pass: duplicates, rules that earlier ones shadow, and loops. The engine confirms each warning."""

from __future__ import annotations

import os
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nirverify.checker.fatal import FatalRemark
from nirverify.checker.results import Remark
from nirverify.engine.matcher import RuleSet
from nirverify.gc_pause import gc_skipped
from nirverify.lint.index import Index
from nirverify.lint.loops import Loop, loops
from nirverify.lint.preemption import root_of
from nirverify.lint.shadows import Shadow, shadows
from nirverify.rules.discovery import bundled_files, find_tree
from nirverify.rules.identity import rule_id
from nirverify.rules.text import source_text
from nirverify.rules.tree import Rule

__all__ = ["KINDS", "brought", "shadowed", "warnings"]

KINDS = ("duplicate", "shadowed", "loop")


class _Warning(NamedTuple):
    remark: Remark
    causes: Sequence[Rule]  # the winners of a shadow; the rules of a loop, and the one that leads into it


class _Focus(NamedTuple):
    may_be_shadowed: Callable[[Rule], bool] = lambda rule: True
    may_start_loop: Callable[[Rule], bool] = lambda rule: True


def warnings(rules: Sequence[Rule]) -> list[Remark]:
    """In the order of the rules."""
    return [x.remark for x in _warnings(rules, _Focus())]


def brought(now: Sequence[Rule], before: Sequence[Rule], due: Container[str]) -> list[Remark]:
    """The warnings of `now` that are about a rule with a due id, or that `before` did not have."""
    real = cache(lambda file: file in _bundled() or os.path.realpath(file))

    @cache
    def contest(rule: Rule) -> object:
        """Only a rule of the same pass and root can shadow another."""
        return real(rule.place.file), rule.pass_name, root_of(rule)

    new, old = (defaultdict[object, list[str]](list) for _ in range(2))
    for rivals, rules in ((new, now), (old, before)):
        for rule in rules:
            rivals[contest(rule)].append(rule_id(rule))
    changed = {key for key, ids in new.items() if ids != old[key] or any(x in due for x in ids)}
    focus = _Focus(lambda rule: contest(rule) in changed)
    found = _warnings(now, focus)
    if [x for x in map(rule_id, now) if x not in due] == list(map(rule_id, before)):
        # Rules were only added, so what the others do among themselves is not new.
        found = [
            x
            for x in found
            if x.remark.rule_id in due
            or isinstance(x.remark, FatalRemark)
            or any(rule_id(rule) in due for rule in x.causes)
        ]
    doubtful = [x for x in found if x.remark.rule_id not in due]
    starts = {rule_id(rule) for x in doubtful for rule in x.causes}
    known = _warnings(before, focus._replace(may_start_loop=lambda x: rule_id(x) in starts)) if doubtful else []
    subjects = {_subject(x.remark) for x in known}
    return [x.remark for x in found if x.remark.rule_id in due or _subject(x.remark) not in subjects]


def _subject(remark: Remark) -> object:
    """What it says, wherever its rules stand."""
    return remark.rule_id, type(remark), remark.kind


def shadowed(rules: Sequence[Rule]) -> list[Remark]:
    """Just the warnings of duplicates and shadows, for the rules of one pass."""
    rule_set = RuleSet(rules)
    return [x.remark for _, x in _of_shadows(rule_set, Index(rule_set), _Focus())]


@cache
def _bundled() -> set[str]:
    return set(map(str, bundled_files()))


def _warnings(rules: Sequence[Rule], focus: _Focus) -> list[_Warning]:
    """A pass lies within one file, but for the bundled rules."""
    passes: dict[object, list[Rule]] = defaultdict(list)
    for rule in rules:
        passes[rule.place.file in _bundled() or rule.place.file, rule.pass_name, rule.dialect].append(rule)
    with gc_skipped():
        found = dict(x for group in passes.values() for x in _of_pass(RuleSet(group), focus))
    return [found[rule] for rule in rules if rule in found]


def _of_shadows(rule_set: RuleSet, index: Index, focus: _Focus) -> Iterator[tuple[Rule, _Warning]]:
    made_at = Counter(rule.place for rule in rule_set.rules)
    for shadow in shadows(rule_set, index, focus.may_be_shadowed):
        rule, kind = shadow.rule, "duplicate" if shadow.is_duplicate else "shadowed"
        which = f"{textwrap.shorten(source_text(rule.search), 120)} " * (made_at[rule.place] > 1)
        yield rule, _Warning(Remark(kind, which + _shadow_message(shadow), *rule.place, rule_id(rule)), shadow.winners)


def _of_pass(rule_set: RuleSet, focus: _Focus) -> Iterator[tuple[Rule, _Warning]]:
    """A rule gets one warning at most, since that is all that a baseline tells apart."""
    index = Index(rule_set)
    found = dict(_of_shadows(rule_set, index, focus))
    yield from found.items()
    warned = set(found)
    order = {rule: number for number, rule in enumerate(rule_set.rules)}
    for loop in loops(rule_set, index, [rule for rule in order if rule not in warned and focus.may_start_loop(rule)]):
        if len(loop.rules) == 1 and _may_run_once(loop.rules[0]):
            continue
        # Any rule of a loop that hangs the compiler may be the new one.
        unwarned = sorted({rule for rule in loop.rules if rule not in warned}, key=order.__getitem__)
        kind = Remark if loop.needs_option else FatalRemark
        for rule in unwarned[-1:] if loop.needs_option else unwarned:
            warned.add(rule)
            remark = kind("loop", _loop_message(loop, rule), *rule.place, rule_id(rule))
            yield rule, _Warning(remark, (loop.start, *loop.rules))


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
