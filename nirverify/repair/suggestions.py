"""What becomes of findings: Mesa's tag accepts some, and the others get proved advice, with the cache and workers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nirverify.checker.batch import cache_key, judge_rules
from nirverify.checker.results import Judgement, Result, Verdict
from nirverify.repair.variants import without_inexact
from nirverify.rules.parse import parse_text
from nirverify.rules.tree import Rule
from nirverify.smt.context import Context, as_task
from nirverify.workers.cached import cached_map
from nirverify.workers.pool import Lost
from nirverify.workers.settings import DEFAULT_TIMEOUT, Settings

# Up to so many findings, the seconds for a query at the default timeout: nobody reads advice by the hundred.
_EFFORT = ((4, 1.0), (20, 0.3), (math.inf, 0.02))


class _Guarded(NamedTuple):
    text: str | None  # of the rule with its guard, if one was found

    @property
    def out_of_budget(self) -> bool:
        return self.text is None

    def to_json(self) -> list[str | None]:
        return [self.text]


def _find_guard(finding: tuple[Rule, Judgement], context: Context) -> _Guarded:
    from nirverify.repair.guards import weakest_guard  # most runs need no guard

    return _Guarded(weakest_guard(*finding, context))


def with_tags(results: Sequence[Result]) -> list[Result]:
    """`TestStatus.XFAIL` accepts a finding, unless the fault is ours."""
    return [
        replace(x, accepted="XFAIL")
        if x.fails and x.rule.test_status == "XFAIL" and not x.judgement.internal_error
        else x
        for x in results
    ]


def with_guards(results: Sequence[Result], settings: Settings) -> list[Result]:
    """Fills in `suggestion` for the findings that fail the gate."""
    wanted = [x for x in results if x.fails and x.verdict in (Verdict.WRONG, Verdict.NEEDS_FLAG)]
    if not wanted:
        return list(results)
    seconds = settings.timeout / DEFAULT_TIMEOUT * next(effort for most, effort in _EFFORT if len(wanted) <= most)
    keys = {x.rule: f"guard {cache_key(x.rule)} {x.rule.test_status}" for x in wanted}
    findings = {keys[x.rule]: (x.rule, x.judgement) for x in wanted}
    task, settings = as_task(_find_guard, seconds), replace(settings, timeout=seconds)
    replies = cached_map(task, findings, _Guarded._make, settings, ("repair",))
    found = {key: reply.text for key, reply, _ in replies if not isinstance(reply, Lost)}
    return [replace(x, suggestion=found.get(keys[x.rule])) if x.rule in keys else x for x in results]


def repaired(result: Result) -> Rule | None:
    """A mark keeps the rule firing in most shaders, so it goes before a guard."""
    if marking := result.judgement.marking:
        return marking.applied_to(result.rule)
    return parse_text(result.suggestion, result.rule.dialect) if result.suggestion else None


def finer_marks(results: Sequence[Result], settings: Settings) -> dict[Rule, Rule]:
    """The rules whose `~` or `contract` could go or become finer, each with its proved variant."""
    marked = [x.rule for x in results if x.verdict is Verdict.INEXACT or x.judgement.needless_inexact]
    finer = {}
    for rule, bare in zip(marked, judge_rules([without_inexact(rule) for rule in marked], settings), strict=True):
        marking = bare.judgement.marking
        if bare.verdict is Verdict.PROVED:
            finer[rule] = bare.rule
        elif marking and "~" not in marking.marks and ("contract" not in marking.marks or "~" in rule.search.marks):
            finer[rule] = marking.applied_to(bare.rule)
    return finer
