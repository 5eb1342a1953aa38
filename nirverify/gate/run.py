"""One pass through the gate: load, select, judge, excuse and advise."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nirverify.checker.results import Remark, Result, Run, is_selected
from nirverify.gate import suppression
from nirverify.gate.baseline import Baseline
from nirverify.gate.era import Era, SettingsFile
from nirverify.gate.reparses import Parses
from nirverify.gate.reruns import Runs
from nirverify.gate.selection import Part, Selection
from nirverify.gc_pause import gc_skipped
from nirverify.judging import in_their_passes, judge_in_passes
from nirverify.repair.suggestions import finer_marks, with_guards, with_tags
from nirverify.rules.identity import rule_id
from nirverify.rules.load import Steps
from nirverify.rules.text import rule_text
from nirverify.workers.settings import Settings

if TYPE_CHECKING:
    from nirverify.gate.changes import Changes

Progress = Callable[[int], AbstractContextManager[Callable[[Result], None]]]


@dataclass(frozen=True)
class Request:
    selection: Selection
    settings: Settings
    era: Era = Era()  # noqa: RUF009 - a tuple
    since: str | None = None
    shard: Part | None = None
    baseline: Path | None = None
    creates_baseline: bool = False
    finer_marks: bool = False
    warnings: bool = False
    shaders: Path | None = None
    settings_file: SettingsFile | None = None
    impacts: Collection[str] = ()  # all, if empty


class Gate:
    """The constructor loads and judges the rules.

    Each list is a part of the one before: `loaded`, `selected` by the options, `due` under `--since`, and `judged`
    in this shard.
    """

    def __init__(self, request: Request, progress: Progress = lambda total: nullcontext(lambda result: None)) -> None:
        self.request, settings = request, request.settings
        self._read_baseline()  # a faulty one is refused before the work, not after
        self._changes: Changes | None = None
        runs, parses = Runs(), Parses()
        steps = None if request.since is None else Steps(runs.record, parses.record)
        with gc_skipped():
            self.loaded = request.era.load(request.selection.paths, settings.cache_dir, steps=steps)
            self.selected = self.due = request.selection.apply(self.loaded)
            if request.since is not None:
                self._keep_changed(request.since, runs, parses)
        self.judged = [rule for rule in self.due if not request.shard or request.shard.holds(rule_id(rule))]
        with progress(len(self.judged)) as advance:
            results = judge_in_passes(self.judged, self.loaded, settings, advance)
        self._results = tuple(with_tags(results))
        self.finer = finer_marks(results, settings) if request.finer_marks else {}

    def _read_baseline(self) -> Baseline | None:
        path = self.request.baseline
        return Baseline.read(path) if path and (path.exists() or not self.request.creates_baseline) else None

    @cached_property
    def _run(self) -> Run:
        return Run(self._results, tuple(self._warnings() if self.request.warnings else ()))

    def _warnings(self) -> list[Remark]:
        """The warnings about judged rules, and those that the change causes on an unchanged one."""
        from nirverify import lint

        ids, changes = set(map(rule_id, self.judged)), self._changes
        touched = changes.neighbours if changes else set()
        names = {rule.pass_name for rule in touched.intersection(self.selected) or self.judged}
        rules = [x for x in self.loaded if x.pass_name in names and (x in touched or not changes)]
        if changes:
            return lint.brought(rules, [x for x in changes.former_neighbours if x.pass_name in names], ids)
        return [remark for remark in lint.warnings(rules) if remark.rule_id in ids]

    def _ranked(self, results: list[Result], shaders: Path) -> list[Result]:
        from nirverify.engine.batch import count_matches

        findings = [result.rule for result in results if not result.verdict.passes]
        counts = dict(zip(findings, count_matches(findings, [shaders], self.request.settings), strict=True))
        return [replace(result, shader_matches=counts.get(result.rule)) for result in results]

    def _keep_changed(self, since: str, runs: Runs, parses: Parses) -> None:
        from nirverify.gate.changes import Since, changes_since

        request = self.request
        era, paths = request.era, request.selection.paths
        self._changes = changes_since(
            Since(since, paths, era, request.settings_file, request.settings.cache_dir, runs, parses), self.loaded
        )
        self.due = [rule for rule in self.selected if rule in self._changes.added]

    def _scope(self, warnings: bool = True) -> suppression.Scope:
        request, removed = self.request, set(map(rule_id, self._changes.removed if self._changes else ()))

        def covers(identifier: str) -> bool:
            in_shard = not request.shard or request.shard.holds(identifier)
            return request.selection.is_whole and in_shard and (request.since is None or identifier in removed)

        kinds: tuple[str, ...] = ()
        if warnings and request.warnings:
            from nirverify import lint

            kinds = lint.KINDS
        return suppression.Scope(self.loaded, request.selection.paths, covers, kinds)

    def update_baseline(self, path: Path, reason: str | None) -> suppression.Update:
        return suppression.update(path, self._scope(), self._run, reason)

    def outcome(self, *, warnings: bool = True) -> Run:
        """The run after the baseline and `--since` have accepted findings, with repairs suggested for the rest."""
        run, request = self._run if warnings else Run(self._results, ()), self.request
        if baseline := self._read_baseline():
            run = suppression.Suppressions(baseline, self._scope(warnings), run).applied()
        results = [x for x in run.results if is_selected(request.impacts, x.verdict, x.judgement.possible_impacts)]
        changes = self._changes
        if changes and (findings := [x for x in results if x.fails and x.rule not in changes.widened]):
            from nirverify.gate.inherited import inherited

            placed = dict(zip(in_their_passes([x.rule for x in findings], self.loaded), findings, strict=True))
            kept = inherited([replace(x, rule=rule) for rule, x in placed.items()], changes.removed, request.settings)
            old = {placed[rule].rule for rule in kept}
            results = [
                replace(x, accepted=f"no worse than at {request.since}") if x.rule in old else x for x in results
            ]
        if request.shaders:
            results = self._ranked(results, request.shaders)
        finer = [
            Remark("finer-mark", f"this is proved too: {rule_text(new)}", *rule.place, rule_id(rule))
            for rule, new in self.finer.items()
        ]
        notices = [*(changes.remarks if changes else ()), *request.era.idle_facts(self.loaded)]
        return Run(tuple(with_guards(results, request.settings)), (*notices, *run.remarks, *finer))
