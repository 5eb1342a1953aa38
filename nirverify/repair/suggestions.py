"""What becomes of findings: Mesa's tag accepts some, and the others get proved advice, with the cache and workers."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from nirverify.checker.batch import DEFAULT_TIMEOUT, Settings, cache_key, judge_rules
from nirverify.checker.results import Judgement, Result, Verdict
from nirverify.repair.variants import without_inexact
from nirverify.rules.parse import parse_text
from nirverify.rules.text import with_marks
from nirverify.rules.tree import Rule
from nirverify.workers.cache import Cache, code_fingerprint
from nirverify.workers.pool import Lost

# Up to so many findings, the seconds for a query at the default timeout: nobody reads advice by the hundred.
_EFFORT = ((4, 1.0), (20, 0.3), (math.inf, 0.02))
_SEARCH_CODE = ("guards.py", "variants.py", "candidates.py")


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
    store = None if settings.cache_dir is None else Cache(settings.cache_dir)
    code = [code_fingerprint(), *[Path(__file__).with_name(name).read_bytes() for name in _SEARCH_CODE]]
    salt = hashlib.sha256(repr(code).encode()).hexdigest()
    keys = {
        x.rule: hashlib.sha256(ascii((salt, cache_key(x.rule), x.rule.test_status)).encode()).hexdigest()
        for x in wanted
    }
    # The cache holds judgements: here, of whether a guard was found, with the guarded rule as the reason.
    found = {key: stored.reason for key, stored in store.read(list(keys.values()), seconds).items()} if store else {}
    if work := {keys[x.rule]: (x.rule, x.judgement) for x in wanted if keys[x.rule] not in found}:
        from nirverify.repair.guards import weakest_guard

        asked, search = list(work), partial(weakest_guard, seconds=seconds)
        for index, text in settings.executor().map_unordered(search, list(work.values())):
            if not isinstance(text, Lost):
                found[asked[index]] = text
                if store:
                    verdict = Verdict.PROVED if text else Verdict.UNKNOWN
                    store.add(asked[index], seconds, Judgement(verdict, reason=text, out_of_budget=not text))
        if store:
            store.close()
    return [replace(x, suggestion=found.get(keys[x.rule])) if x.rule in keys else x for x in results]


def repaired(result: Result) -> Rule | None:
    """A mark keeps the rule firing in most shaders, so it goes before a guard."""
    if marking := result.judgement.marking:
        return with_marks(result.rule, marking.marks, marking.paths)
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
            finer[rule] = with_marks(bare.rule, marking.marks, marking.paths)
    return finer
