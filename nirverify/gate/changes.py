"""Which rules are new or changed since a revision, and which of that revision's are gone."""

from __future__ import annotations

import filecmp
import os
import string
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from nirverify import lint
from nirverify.checker.results import Remark
from nirverify.child import shared_servers
from nirverify.errors import InputError, Place
from nirverify.gate.era import Era, SettingsFile, era_at
from nirverify.gate.inherited import statements
from nirverify.gate.moves import stays_with_its_owner
from nirverify.gate.redefined import redefined
from nirverify.gate.reparses import Parses
from nirverify.gate.reruns import Runs
from nirverify.gate.revision import Checkouts, Revision, tops_of
from nirverify.gate.search_path import imports_from
from nirverify.judging import in_their_passes
from nirverify.lint.preemption import less_protected, root_of
from nirverify.loading import Trees
from nirverify.rules.discovery import find_tree, rule_files
from nirverify.rules.identity import rule_id
from nirverify.rules.load import Steps
from nirverify.rules.runs import read_every_way
from nirverify.rules.tree import Rule, conditions_in, opcodes_in

_Pass = tuple[PurePosixPath, str]


@dataclass(frozen=True)
class Since:
    """What the rules are compared with, and how they were loaded."""

    name: str
    paths: Sequence[Path]
    era: Era
    settings_file: SettingsFile | None
    cache_dir: Path | None
    runs: Runs = field(default_factory=Runs)
    parses: Parses = field(default_factory=Parses)

    @cached_property
    def meant(self) -> set[Path]:
        """The checkouts that the command stands in or names."""
        return tops_of({Path.cwd(), *(path if os.path.isdir(path) else path.parent for path in self.paths)})


@dataclass
class Changes:
    added: set[Rule] = field(default_factory=set)  # new, edited, in another pass, or with another meaning
    widened: set[Rule] = field(default_factory=set)  # those of them that may match more than their text tells
    removed: list[Rule] = field(default_factory=list)  # the revision's rules that are no longer there as they were
    neighbours: set[Rule] = field(default_factory=set)  # all rules of the passes that changed, if only in their order
    former_neighbours: list[Rule] = field(default_factory=list)  # what those passes held
    remarks: list[Remark] = field(default_factory=list)


class _Copy(NamedTuple):
    rule: Rule
    meaning: Hashable


@shared_servers()
def changes_since(since: Since, rules: Sequence[Rule]) -> Changes:
    checkouts = Checkouts(since.meant)

    @cache
    def located(name: str) -> tuple[Path, PurePosixPath]:
        file = Path(os.path.realpath(name))
        top = checkouts.of(file.parent)
        return top, PurePosixPath(file.relative_to(top))

    by_top: dict[Path, dict[PurePosixPath, list[Rule]]] = defaultdict(lambda: defaultdict(list))
    for rule in rules:
        top, file = located(rule.place.file)
        by_top[top][file].append(rule)
    changes = Changes()
    for top, files in by_top.items():
        revision = Revision.find(top, since.name)
        try:
            with tempfile.TemporaryDirectory(prefix="nirverify-") as scratch:
                _Comparison(revision, since, Path(scratch).resolve(), changes).run(dict(files))
        except OSError as error:
            raise InputError(f"cannot unpack {since.name}: {error}", Place(str(top))) from None
    return changes


def _meaning(rule: Rule) -> Hashable:
    """The same for two rules only if they get the same verdict. Of a tree's own definitions, it has those in use."""
    dialect = rule.dialect
    opcodes, names = opcodes_in(rule), conditions_in(rule)
    defined = [x for x in dialect.tree_opcodes if x.name in opcodes or x.name.rstrip(string.digits) in opcodes]
    conditions = dialect.stale_conditions & names, dialect.own_conditions(names) if names else ()
    era = dialect.version, dialect.features
    return rule_id(rule), rule.assignments, era, frozenset(defined), conditions, statements(rule)


def _by_pass(files: dict[PurePosixPath, list[Rule]]) -> dict[_Pass, list[_Copy]]:
    passes = defaultdict(list)
    for file, rules in files.items():
        for rule in rules:
            passes[file, rule.pass_name].append(_Copy(rule, _meaning(rule)))
    return dict(passes)


def _uncovered(new: list[_Copy], old: list[_Copy]) -> set[Rule]:
    """The rules of a pass that an earlier one used to keep from ever firing."""
    rest = (copy.meaning for copy in new)
    if not new or all(copy.meaning in rest for copy in old):  # rules were only added
        return set()
    before = {x.rule_id for x in lint.shadowed([copy.rule for copy in old]) if x.kind == "shadowed"}
    freed = before and before - {x.rule_id for x in lint.shadowed([copy.rule for copy in new])}
    return {copy.rule for copy in new if rule_id(copy.rule) in freed}


def _unprotected(new: list[_Copy], old: list[_Copy]) -> set[Rule]:
    """The rules of a pass that now see some match which an earlier one used to take. A new rule only takes more."""
    first = {meaning: rule for rule, meaning in reversed(old)}
    before, now = (defaultdict[str, list[object]](list) for _ in range(2))
    for by_root, copies in ((before, old), (now, new)):
        for rule, meaning in (copy for copy in copies if copy.meaning in first):
            by_root[root_of(rule)].append((meaning, rule.has_fixed_place))
    changed = {root for root in now if before[root] != now[root]}
    twins = {rule: first[meaning] for rule, meaning in new if meaning in first and root_of(rule) in changed}
    return set(less_protected(twins, [x.rule for x in old], [x.rule for x in new]))


@dataclass
class _Comparison:
    revision: Revision
    since: Since
    scratch: Path
    changes: Changes

    def __post_init__(self) -> None:
        self._redefined_between = cache(redefined)
        self._outside = cache(self._load_outside)
        self._old_trees = Trees(self.since.cache_dir, quiet=True)
        # Whether a file exists may decide a rule, and no record of a run shows that it asked.
        alike = self.revision.has_todays_names(self.since.cache_dir)
        self._run_old = self.since.runs.replayed_in(self.scratch, self.revision.top) if alike else read_every_way

    def run(self, files: dict[PurePosixPath, list[Rule]]) -> None:
        unpacked = self.revision.unpack(self.scratch, {*files, *self._named_settings()})
        for folder, commit in self.revision.lacking.items():
            message = f"this submodule lacks {commit[:12]}, its commit at {self.since.name}, so all in it counts as new"
            self.changes.remarks.append(Remark("since", f"{message}; fetch that commit", os.path.relpath(folder)))
        old_files = {}
        for file in (file for file in unpacked if file in files):
            try:
                old_files[file] = self._old(file)
                self.changes.widened |= self._redefined(file, files[file], old_files[file])
            except InputError as error:
                old_files.pop(file, None)
                cause = error.cause.partition("\n")[0].replace(str(self.scratch), self.since.name)
                message = f"it does not load at {self.since.name}, so all its rules count as new: {cause}"
                self.changes.remarks.append(Remark("since", message, files[file][0].place.file))
        new, old = _by_pass(files), _by_pass(old_files)
        if any(key not in old or not {x.meaning for x in old[key]} >= {x.meaning for x in new[key]} for key in new):
            old |= self._left([x for x in unpacked if x.suffix == ".py" and x not in files and self._differs(x)])
        self._follow_files(new, old, files)
        for key in dict.fromkeys([*new, *old]):
            self._compare(new.get(key, []), old.get(key, []))

    def _compare(self, new: list[_Copy], old: list[_Copy]) -> None:
        """Pairs the equal rules of one pass one to one: another order is no change, but a further copy is."""
        self.changes.widened |= _uncovered(new, old) | _unprotected(new, old)
        waiting: dict[Hashable, list[Rule]] = defaultdict(list)
        for rule, meaning in old:
            waiting[meaning].append(rule)
        added = [
            x for x, meaning in new if x in self.changes.widened or not (waiting[meaning] and waiting[meaning].pop())
        ]
        self.changes.added.update(added)
        removed = [rule for twins in waiting.values() for rule in twins]
        self.changes.removed += in_their_passes(removed, [x.rule for x in old])
        if added or [x.meaning for x in new] != [x.meaning for x in old]:
            self.changes.neighbours.update(x.rule for x in new)
            self.changes.former_neighbours += [x.rule for x in old]

    def _follow_files(
        self, new: dict[_Pass, list[_Copy]], old: dict[_Pass, list[_Copy]], files: dict[PurePosixPath, list[Rule]]
    ) -> None:
        """A pass that went to another file as a whole is still that pass."""
        top = self.revision.top
        for file, name in [key for key in new if key not in old]:
            gone = (x for x, other in old if other == name and (x, name) not in new and not self._has(x, name, files))
            if source := next((x for x in gone if stays_with_its_owner(top / x, top / file)), None):
                rules = [x.rule for x in old[source, name]]
                self.changes.widened |= self._redefined(source, [x.rule for x in new[file, name]], rules)
                old[file, name] = [
                    x._replace(rule=replace(x.rule, place=Place(str(top / file), x.rule.place.line)))
                    for x in old.pop((source, name))
                ]

    def _has(self, file: PurePosixPath, pass_name: str, files: dict[PurePosixPath, list[Rule]]) -> bool:
        return any(rule.pass_name == pass_name for rule in files.get(file) or self._outside(file))

    def _named_settings(self) -> list[PurePosixPath]:
        named = self.since.settings_file and self.since.settings_file.named
        inside = named and named.resolve().is_relative_to(self.revision.top)
        return [PurePosixPath(named.resolve().relative_to(self.revision.top))] if named and inside else []

    def _differs(self, file: PurePosixPath) -> bool:
        now = self.revision.top / file
        return not (now.is_file() and filecmp.cmp(now, self.scratch / file, shallow=False))

    def _load_outside(self, file: PurePosixPath) -> list[Rule]:
        """Today's rules of a file that the run does not cover."""
        now = self.revision.top / file
        return self.since.era.load([now], self.since.cache_dir, is_past=True) if now.exists() else []

    def _left(self, files: list[PurePosixPath]) -> dict[_Pass, list[_Copy]]:
        """The rules that have left files outside the run, and so may have come into it."""
        left = {}
        candidates = set(rule_files(self.scratch)) if files else set()
        for file in (file for file in files if self.scratch / file in candidates):
            try:
                remaining = _by_pass({file: self._outside(file)})
                for key, copies in _by_pass({file: self._old(file)}).items():
                    kept = {copy.meaning for copy in remaining.get(key, [])}
                    left[key] = [copy for copy in copies if copy.meaning not in kept]
            except InputError:
                continue  # it is not ours to check; its rules then count as new
        return left

    @cached_property
    def _old_era(self) -> Era:
        top = self.revision.top
        era = era_at(self.scratch, top, self.since.era, self.since.settings_file)
        mesa = era.mesa and era.mesa.resolve()
        if mesa and mesa.is_relative_to(top) and (not mesa.exists() or Checkouts({top}).of(mesa) == top):
            mesa = self.scratch / mesa.relative_to(top)
        return era._replace(mesa=mesa)

    def _old(self, file: PurePosixPath) -> list[Rule]:
        top, era = self.revision.top, self._old_era
        steps = Steps(self._run_old, partial(self.since.parses.replay, str(top / file)))
        with imports_from(self.scratch, top, [era.mesa] if era.mesa else []):
            rules = era.read([self.scratch / file], self.since.cache_dir, True, self._old_trees, steps)
        return era.in_context(rules)

    def _redefined(self, old_file: PurePosixPath, new: list[Rule], old: list[Rule]) -> set[Rule]:
        before = self._old_era.mesa or find_tree(self.scratch / old_file)
        now = self.since.era.mesa or find_tree(Path(new[0].place.file))
        if not (before and now and old):
            return set()
        names = self._redefined_between((before, old[0].dialect), (now, new[0].dialect))
        return {rule for rule in new if names and conditions_in(rule) & names}
