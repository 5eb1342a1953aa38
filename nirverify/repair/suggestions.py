"""What becomes of findings: Mesa's tag accepts some, and the others get proved advice, with the cache and workers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nirverify.checker.batch import cache_key, judge_rules
from nirverify.checker.impacts import Impact
from nirverify.checker.reasons import Reason
from nirverify.checker.results import Judgement, Result, Verdict
from nirverify.repair.reliance import why_it_must_fire
from nirverify.repair.variants import mended, rewritten_as, without_inexact
from nirverify.rules.parse import parse_text
from nirverify.rules.tree import Rule
from nirverify.smt.context import Context, as_task
from nirverify.workers.cached import cached_map
from nirverify.workers.pool import Lost
from nirverify.workers.settings import Settings

_MOST_WITH_CHOICE = 20  # among more findings than this, one that has a mark gets no guard beside it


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


def _without_narrowing(result: Result) -> Result:
    marking = result.judgement.marking
    if not (marking and marking.on_search and (why := why_it_must_fire(result.rule))):
        return result
    remarks = (*result.judgement.remarks, Reason.MUST_FIRE.of(",".join(marking.marks), why))
    return replace(result, judgement=replace(result.judgement, marking=None, remarks=remarks))


def with_guards(results: Sequence[Result], settings: Settings) -> list[Result]:
    """Fills in `suggestion` for the findings that fail the gate, and withdraws marks from what must always fire."""
    results = list(map(_without_narrowing, results))
    wanted = [x for x in results if x.fails and x.verdict in (Verdict.WRONG, Verdict.NEEDS_FLAG)]
    has_choice = len(wanted) <= _MOST_WITH_CHOICE
    # A mark would take such a rule from all exact code, where a test of the mode takes it from few shaders.
    wanted = [x for x in wanted if has_choice or not x.judgement.marking or x.judgement.impact is Impact.MODE]
    wanted = [x for x in wanted if not why_it_must_fire(x.rule)]
    if not wanted:
        return results
    keys = {x.rule: f"guard {cache_key(x.rule)} {x.rule.test_status}" for x in wanted}
    findings = {keys[x.rule]: (x.rule, x.judgement) for x in wanted}
    task = as_task(_find_guard, settings.timeout)
    replies = cached_map(task, findings, _Guarded._make, settings, ("repair",))
    found = {key: reply.text for key, reply, _ in replies if not isinstance(reply, Lost)}
    return [replace(x, suggestion=found.get(keys[x.rule])) if x.rule in keys else x for x in results]


def repaired(result: Result) -> Rule | None:
    """A mark keeps the rule firing in most shaders, so it goes before a guard."""
    rule, text = result.rule, result.suggestion
    if marking := result.judgement.marking:
        return mended(marking.applied_to(rule))
    return rewritten_as(rule, parse_text(text, rule.dialect)) if text else None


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
