"""One pass through the gate: load, select, judge, excuse and advise."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from nirverify.checker.batch import judge_rules
from nirverify.checker.results import Remark, Result, Run
from nirverify.gate import suppression
from nirverify.gate.baseline import Baseline
from nirverify.gate.selection import Part, Selection
from nirverify.loading import load
from nirverify.repair.suggestions import finer_marks, with_guards, with_tags
from nirverify.rules.identity import rule_id
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Rule
from nirverify.workers.settings import Settings

Progress = Callable[[int], AbstractContextManager[Callable[[Result], None]]]


@dataclass(frozen=True)
class Request:
    selection: Selection
    settings: Settings
    mesa: Path | None = None
    dialect: str | None = None
    since: str | None = None
    shard: Part | None = None
    baseline: Path | None = None
    creates_baseline: bool = False
    finer_marks: bool = False
    warnings: bool = False
    shaders: Path | None = None


class Gate:
    """The constructor loads and judges the rules.

    Each list is a part of the one before: `loaded`, `selected` by the options, `due` under `--since`, and `judged`
    in this shard.
    """

    def __init__(self, request: Request, progress: Progress = lambda total: nullcontext(lambda result: None)) -> None:
        self.request, settings = request, request.settings
        self._read_baseline()  # a faulty one is refused before the work, not after
        self.loaded = load(request.selection.paths, request.mesa, request.dialect, settings.cache_dir)
        self.selected = self.due = request.selection.apply(self.loaded)
        self._removed: list[Rule] = []
        self._notices: list[Remark] = []
        if request.since is not None:
            self._keep_changed(request.since)
        self.judged = [rule for rule in self.due if not request.shard or request.shard.holds(rule_id(rule))]
        with progress(len(self.judged)) as advance:
            results = judge_rules(self.judged, settings, advance)
        self._warning_kinds: tuple[str, ...] = ()
        self._run = Run(tuple(with_tags(results)), tuple(self._warnings() if request.warnings else ()))
        self.finer = finer_marks(results, settings) if request.finer_marks else {}

    def _read_baseline(self) -> Baseline | None:
        path = self.request.baseline
        return Baseline.read(path) if path and (path.exists() or not self.request.creates_baseline) else None

    def _warnings(self) -> list[Remark]:
        """The warnings about judged rules, and those that a changed rule causes on an unchanged one."""
        from nirverify import lint

        self._warning_kinds = lint.KINDS
        passes, ids = {rule.pass_name for rule in self.judged}, set(map(rule_id, self.judged))
        rules = [rule for rule in self.loaded if rule.pass_name in passes]
        found = lint.warnings(rules)
        if self.request.since is not None and any(remark.rule_id not in ids for remark in found):
            changed = set(self.due)
            before = {x.rule_id for x in lint.warnings([rule for rule in rules if rule not in changed])}
            ids |= {remark.rule_id for remark in found if remark.rule_id and remark.rule_id not in before}
        return [remark for remark in found if remark.rule_id in ids]

    def _ranked(self, results: list[Result], shaders: Path) -> list[Result]:
        from nirverify.engine.batch import count_matches

        findings = [result.rule for result in results if not result.verdict.passes]
        counts = dict(zip(findings, count_matches(findings, [shaders], self.request.settings), strict=True))
        return [replace(result, shader_matches=counts.get(result.rule)) for result in results]

    def _keep_changed(self, since: str) -> None:
        from nirverify.gate.changes import changes_since

        def load_one(file: Path, mesa: Path | None) -> list[Rule]:
            return load([file], mesa, self.request.dialect, self.request.settings.cache_dir)

        changes = changes_since(since, self.loaded, self.request.mesa, load_one)
        self.due = [rule for rule in self.selected if rule in changes.added]
        self._removed, self._notices = changes.removed, changes.remarks

    def _scope(self) -> suppression.Scope:
        request, removed = self.request, set(map(rule_id, self._removed))

        def covers(identifier: str) -> bool:
            in_shard = not request.shard or request.shard.holds(identifier)
            return request.selection.is_whole and in_shard and (request.since is None or identifier in removed)

        return suppression.Scope(self.loaded, request.selection.paths, covers, self._warning_kinds)

    def update_baseline(self, path: Path, reason: str | None) -> suppression.Update:
        return suppression.update(path, self._scope(), self._run, reason)

    def outcome(self) -> Run:
        """The run after the baseline and `--since` have accepted findings, with repairs suggested for the rest."""
        run, request = self._run, self.request
        if baseline := self._read_baseline():
            run = suppression.Suppressions(baseline, self._scope(), run).applied()
        results = list(run.results)
        if self._removed and (findings := [result for result in results if result.fails]):
            from nirverify.gate.inherited import inherited

            old = inherited(findings, self._removed, request.settings)
            results = [
                replace(x, accepted=f"no worse than at {request.since}") if x.rule in old else x for x in results
            ]
        if request.shaders:
            results = self._ranked(results, request.shaders)
        finer = [
            Remark("finer-mark", f"this is proved too: {rule_text(new)}", *rule.place, rule_id(rule))
            for rule, new in self.finer.items()
        ]
        return Run(tuple(with_guards(results, request.settings)), (*self._notices, *run.remarks, *finer))
