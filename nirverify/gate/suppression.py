"""Applies a baseline to a run: which findings it accepts, which entries are stale, and what an update changes."""

from __future__ import annotations

import fcntl
import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from nirverify.checker.fatal import FatalRemark
from nirverify.checker.results import Remark, Result, Run, Verdict
from nirverify.gate.baseline import WARNING, Baseline, Entry, Key
from nirverify.gate.moves import retreats, stays_with_its_owner
from nirverify.rules.discovery import find_tree
from nirverify.rules.identity import rule_id
from nirverify.rules.tree import Rule

UNREVIEWED = "not reviewed: "
_FATAL = ":fatal"  # after a kind, since an entry for a mere warning must not accept what it has become


@dataclass(frozen=True)
class Scope:
    """What a run covered. Entries outside it are never called stale or removed."""

    rules: Sequence[Rule]  # all that were loaded, judged or not
    paths: Sequence[Path]
    covers: Callable[[str], bool]  # whether the run is to notice that the rule of this id is gone
    warning_kinds: Collection[str] = ()  # the kinds of remark that were looked for


class Update(NamedTuple):
    added: dict[Key, Entry]
    removed: dict[Key, Entry]
    kept: int


class Suppressions:
    """A baseline's entries, matched with the findings of one run."""

    def __init__(self, baseline: Baseline, scope: Scope, run: Run, updating: bool = False) -> None:
        self.baseline, self._scope, self._run, self._updating = baseline, scope, run, updating
        self._roots: set[Path] = set()
        self._names: dict[str, str] = {}
        self._files_of: dict[str, set[str]] = defaultdict(set)
        self._copies: dict[tuple[str, str], list[Rule]] = defaultdict(list)
        for rule in scope.rules:
            name, identifier = self._name(rule.place.file), rule_id(rule)
            self._files_of[identifier].add(name)
            self._copies[name, identifier].append(rule)
        self._passes = {(self._name(rule.place.file), rule.pass_name) for rule in scope.rules}
        self._listed = {key.file for key in baseline.entries}
        self._loaded = set(self._names.values())
        self._judged = {self._key(result)[:2]: result for result in run.results}
        everything: list[Result | Remark] = [*run.results, *run.remarks]
        self._findings = {self._key(finding): finding for finding in everything if _is_suppressible(finding)}
        self._entry_for: dict[Key, Key] = {}
        for key in baseline.entries:
            for file in self._files_for(key):
                if file == key.file or key._replace(file=file) not in baseline.entries:
                    self._entry_for[key._replace(file=file)] = key

    def _name(self, file: str) -> str:
        """The path from the top of its Mesa tree, or else from the baseline, which is the same in every checkout."""
        if file not in self._names:
            root = find_tree(Path(file)) or self.baseline.path.resolve().parent
            self._roots.add(root)
            self._names[file] = Path(os.path.relpath(os.path.realpath(file), root)).as_posix()
        return self._names[file]

    def _key(self, finding: Result | Remark) -> Key:
        if isinstance(finding, Result):
            return Key(self._name(finding.rule.place.file), rule_id(finding.rule), finding.verdict.value)
        subject = finding.rule_id or hashlib.sha256(ascii(finding.message).encode()).hexdigest()[:12]
        key = Key(self._name(finding.file), subject, WARNING + finding.kind)
        # An entry that names no pass is from before any remark was fatal. It holds until an update respells it.
        is_older = key in self.baseline.entries and not self.baseline.entries[key].passes and not self._updating
        return key._replace(finding=key.finding + _FATAL) if isinstance(finding, FatalRemark) and not is_older else key

    def _is_missing(self, name: str) -> bool:
        return not any(os.path.exists(root / name) for root in self._roots)

    def _files_for(self, key: Key) -> set[str]:
        """The files in which an entry applies. It may follow a rule that has left its file, but no copy of it."""
        files = self._files_of.get(key.id, set())
        if files and key.file not in files and (key.file in self._loaded or self._is_missing(key.file)):
            files = {file for file in files if any(self._follows(key, rule) for rule in self._copies[file, key.id])}
            return files or {key.file}
        return {key.file}

    def _follows(self, key: Key, moved: Rule) -> bool:
        """Only in a Mesa tree does a pass's name tell who calls it."""
        passes, file = self.baseline.entries[key].passes, Path(moved.place.file)
        if any(retreats(name, moved) for name in passes):
            return True
        if not (tree := find_tree(file)):
            was = self.baseline.path.resolve().parent / key.file
            return not passes and self._is_missing(key.file) and stays_with_its_owner(was, file)
        if not stays_with_its_owner(tree / key.file, file):
            return False
        if passes:
            return moved.pass_name in passes and (key.file, moved.pass_name) not in self._passes
        return self._is_missing(key.file) and self._name(moved.place.file) not in self._listed

    def _covers(self, key: Key, rule: Rule) -> bool:
        """An entry that names no pass covers all of its file."""
        passes = self.baseline.entries[key].passes
        return not passes or rule.pass_name in passes or any(retreats(name, rule) for name in passes)

    def _was_searched(self, name: str) -> bool:
        """Whether the run loaded the file or saw that it is gone. A missing folder may be a sparse checkout."""
        folders = [path.resolve() for path in self._scope.paths if path.is_dir()]
        places = [Path(os.path.normpath(root / name)) for root in self._roots]
        return name in self._loaded or (
            self._is_missing(name)
            and any(os.path.isdir(x.parent) and x.is_relative_to(folder) for x in places for folder in folders)
        )

    def _why_stale(self, key: Key) -> str | None:
        files = sorted(self._files_for(key))
        is_warning = key.finding.startswith(WARNING)
        if any(key._replace(file=file) in self._findings for file in files):
            return None
        if is_warning and key.finding.removeprefix(WARNING).removesuffix(_FATAL) not in self._scope.warning_kinds:
            return None
        if self._files_of.get(key.id, set()).isdisjoint(files):
            gone = self._was_searched(key.file) and self._scope.covers(key.id)
            return "its rule was changed or removed" if gone else None
        result = self._judged.get((files[0], key.id))
        if result is None or (not is_warning and _is_inconclusive(result)):
            return None
        now = "no longer gets this warning" if is_warning else f"is now {result.verdict.value}"
        return f"its rule, at {result.rule.place}, {now}"

    def _subjects(self, finding: Result | Remark) -> list[Rule]:
        if isinstance(finding, Result):
            return [finding.rule]
        return [rule for rule in self._copies[self._key(finding)[:2]] if rule.place.line == finding.line]

    def _reason(self, finding: Result | Remark) -> str | None:
        key = self._entry_for.get(self._key(finding)) if _is_suppressible(finding) else None
        if key is None or not all(self._covers(key, rule) for rule in self._subjects(finding)):
            return finding.accepted
        return self.baseline.entries[key].reason or "in the baseline"

    def applied(self) -> Run:
        """The run with its listed findings accepted, and a remark on each stale entry."""
        path = str(self.baseline.path)
        stale = [
            Remark("stale", f"{key.id} {key.finding}: {why}; --update-baseline removes it", path, entry.line)
            for key, entry in self.baseline.entries.items()
            if (why := self._why_stale(key))
        ]
        for result in filter(_is_suppressible, self._run.results):
            if (key := self._entry_for.get(self._key(result))) and not self._covers(key, result.rule):
                entry, rule = self.baseline.entries[key], result.rule
                message = f"{key.id} {key.finding}: it is for {', '.join(entry.passes)}, but its rule, at {rule.place},"
                message += f" stands in {rule.pass_name}; --update-baseline accepts it there"
                stale.append(Remark("stale", message, path, entry.line))
        results = [replace(result, accepted=self._reason(result)) for result in self._run.results]
        remarks = [replace(remark, accepted=self._reason(remark)) for remark in self._run.remarks]
        return Run(tuple(results), (*remarks, *stale))

    def updated(self, reason: str | None) -> dict[Key, Entry]:
        before = self.baseline.entries
        moved = {old for new, old in self._entry_for.items() if new != old and new in self._findings}
        dropped = {key for key in before if self._why_stale(key) or (key in moved and self._was_searched(key.file))}
        entries = {key: entry for key, entry in before.items() if key not in dropped}
        # A reason outlasts a change of verdict, or of file.
        earlier = {(key.id, key.finding.startswith(WARNING)): before[key] for key in sorted(dropped)}
        passes_in = Counter(file for file, _ in self._passes)
        for key, finding in self._findings.items():
            old = (
                before[self._entry_for[key]]
                if key in self._entry_for
                else earlier.get((key.id, isinstance(finding, Remark)))
            )
            is_tagged = isinstance(finding, Result) and finding.rule.test_status == "XFAIL"
            if key not in entries and (old or not is_tagged):
                old = old or Entry(UNREVIEWED)
                described = reason or UNREVIEWED + _describe(finding)
                entries[key] = old._replace(reason=described) if old.reason.startswith(UNREVIEWED) else old
            # An older entry is left as it is while its file has only one pass.
            if key in entries and (key not in before or before[key].passes or passes_in[key.file] > 1):
                passes = sorted({rule.pass_name for rule in self._copies[key.file, key.id]})
                entries[key] = entries[key]._replace(passes=tuple(passes))
        return entries


def update(path: Path, scope: Scope, run: Run, reason: str | None) -> Update:
    """Reads the file anew and under a lock, so that shards may update it side by side."""
    with locked(path.resolve().parent):
        baseline = Baseline.read(path) if path.exists() else Baseline(path)
        before, baseline.entries = baseline.entries, Suppressions(baseline, scope, run, updating=True).updated(reason)
        baseline.write()
    added = {key: entry for key, entry in baseline.entries.items() if key not in before}
    removed = {key: entry for key, entry in before.items() if key not in baseline.entries}
    return Update(added, removed, len(before) - len(removed))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = None
    with suppress(OSError):  # some file systems have no locks; a missing folder is reported by the write
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _is_suppressible(finding: Result | Remark) -> bool:
    """Whether it is something that an entry could excuse."""
    return isinstance(finding, Remark) or not (finding.verdict.passes or finding.judgement.internal_error)


def _is_inconclusive(result: Result) -> bool:
    """Whether a run with more time, or without a fault of ours, may find otherwise."""
    judgement = result.judgement
    return judgement.internal_error or (judgement.out_of_budget and result.verdict in (Verdict.UNKNOWN, Verdict.WRONG))


def _describe(finding: Result | Remark) -> str:
    """A default reason, which tells entries apart until somebody writes down the real one."""
    if isinstance(finding, Remark):
        return finding.kind
    judgement = finding.judgement
    facts = [f"a rule for {finding.rule.search.opcode}"]
    if judgement.marking:
        facts.append(f"holds once marked {','.join(judgement.marking.marks)}")
    elif finding.verdict is Verdict.WRONG and any(case.verdict.passes for case in judgement.sizes):
        facts.append("holds at some bit sizes")
    if (
        judgement.counterexample
        and judgement.counterexample.mode != "default"
        and all(case.holds_in_default_mode for case in judgement.sizes)
        and not (judgement.marking and judgement.marking.on_replacement)
    ):
        facts.append("holds in the default float mode")
    return "; ".join(facts)
