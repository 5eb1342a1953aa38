"""Judges many rules, with the cache and the workers."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from nirverify.checker.judge import judge
from nirverify.checker.results import Judgement, Result, Verdict
from nirverify.rules.text import source_text
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect
from nirverify.workers.pool import Executor, Lost, executor

DEFAULT_TIMEOUT = 30.0


@dataclass(frozen=True)
class Settings:
    jobs: int | None = None  # None: all cores
    timeout: float = DEFAULT_TIMEOUT  # CPU seconds for one query
    cache_dir: Path | None = None  # None: no cache
    scheduler: str | None = None  # the address of a Dask scheduler

    def executor(self) -> Executor:
        return executor(self.jobs, self.scheduler)


@cache
def _dialect_key(dialect: Dialect) -> str:
    features = sorted(feature.name for feature in dialect.features)
    parts = (dialect.version, features, dialect.tree_opcodes, sorted(dialect.stale_conditions))
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def cache_key(rule: Rule) -> str:
    """All that a judgement depends on, but for our own code."""
    sides = source_text(rule.search), source_text(rule.replace)
    return repr((*sides, rule.condition, rule.when, rule.assignments, _dialect_key(rule.dialect)))


def judge_rules(
    rules: Sequence[Rule], settings: Settings, on_result: Callable[[Result], None] = lambda result: None
) -> list[Result]:
    """A result for each rule, in order. `on_result` sees each one as it arrives."""
    store, salt = None, ""
    if settings.cache_dir is not None:
        from nirverify.workers.cache import Cache, code_fingerprint

        store, salt = Cache(settings.cache_dir), code_fingerprint()
    askers: dict[str, list[int]] = {}
    for index, rule in enumerate(rules):
        askers.setdefault(hashlib.sha256((salt + cache_key(rule)).encode()).hexdigest(), []).append(index)
    results: dict[int, Result] = {}

    def deliver(key: str, judgement: Judgement, cached: bool) -> None:
        for index in askers[key]:
            results[index] = Result(rules[index], judgement, cached)
            on_result(results[index])

    known = store.read(list(askers), settings.timeout) if store else {}
    for key, judgement in known.items():
        deliver(key, judgement, cached=True)
    keys = [key for key in askers if key not in known]
    work = [rules[askers[key][0]] for key in keys]
    try:
        for index, outcome in settings.executor().map_unordered(partial(judge, seconds=settings.timeout), work):
            if isinstance(outcome, Lost):
                outcome = Judgement(Verdict.UNKNOWN, reason=outcome.reason, internal_error=True)
            if store and not outcome.internal_error:
                store.add(keys[index], settings.timeout, outcome)
            deliver(keys[index], outcome, cached=False)
    finally:
        if store:
            store.close()
    return [results[index] for index in range(len(rules))]
