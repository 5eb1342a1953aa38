"""Which rules are new or changed since a revision, and which of that revision's are gone."""

from __future__ import annotations

import filecmp
import os
import string
import tempfile
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from nirverify.checker.results import Remark
from nirverify.errors import InputError, Place
from nirverify.gate.revision import Revision, top_of
from nirverify.rules.discovery import rule_files
from nirverify.rules.identity import rule_id
from nirverify.rules.tree import Expression, Rule, Variable, nodes, opcodes_in

Loader = Callable[[Path, Path | None], list[Rule]]
"""The rules of one file, under the given Mesa tree if any."""


@dataclass
class Changes:
    added: set[Rule] = field(default_factory=set)  # new, edited, or with another meaning
    removed: list[Rule] = field(default_factory=list)  # the revision's rules that are no longer there as they were
    remarks: list[Remark] = field(default_factory=list)


class _Copy(NamedTuple):
    rule: Rule
    file: PurePosixPath
    meaning: Hashable


def changes_since(name: str, rules: Sequence[Rule], mesa: Path | None, load: Loader) -> Changes:
    tops = cache(top_of)
    real = cache(lambda file: Path(os.path.realpath(file)))
    by_top: dict[Path, list[_Copy]] = defaultdict(list)
    for rule in rules:
        file = real(rule.place.file)
        top = tops(file.parent)
        by_top[top].append(_Copy(rule, PurePosixPath(file.relative_to(top)), _meaning(rule)))
    changes = Changes()
    for top, current in by_top.items():
        revision = Revision.find(top, name)
        try:
            with tempfile.TemporaryDirectory(prefix="nirverify-") as scratch:
                _Comparison(revision, name, Path(scratch), mesa, load, changes).run(current)
        except OSError as error:
            raise InputError(f"cannot unpack {name}: {error}", Place(str(top))) from None
    return changes


def _meaning(rule: Rule) -> Hashable:
    """The same for two rules only if they get the same verdict. Of a tree's own definitions, it has those in use."""
    dialect = rule.dialect
    opcodes = opcodes_in(rule) if dialect.tree_opcodes else set()
    defined = [x for x in dialect.tree_opcodes if x.name in opcodes or x.name.rstrip(string.digits) in opcodes]
    search = list(nodes(rule.search))
    conditions = {x.condition for x in search if isinstance(x, Variable)}
    conditions |= {name for x in search if isinstance(x, Expression) for name in x.conditions}
    stale = dialect.stale_conditions & conditions
    return rule_id(rule), rule.assignments, dialect.version, dialect.features, frozenset(defined), stale


def _unmatched(new: list[_Copy], old: list[_Copy]) -> tuple[list[_Copy], list[_Copy]]:
    """Pairs equal rules one to one, the nearest first: a rule that moved is no change, but a further copy is."""
    places: list[Callable[[_Copy], Hashable]] = [lambda x: (x.file, x.rule.pass_name), lambda x: x.file, lambda x: 0]
    for place in places:
        waiting: dict[Hashable, list[_Copy]] = defaultdict(list)
        for copy in old:
            waiting[place(copy), copy.meaning].append(copy)
        new = [copy for copy in new if not ((twins := waiting.get((place(copy), copy.meaning))) and twins.pop())]
        old = [copy for twins in waiting.values() for copy in twins]
    return new, old


@dataclass
class _Comparison:
    revision: Revision
    name: str
    scratch: Path
    mesa: Path | None
    load: Loader
    changes: Changes

    def run(self, current: list[_Copy]) -> None:
        files = {copy.file: copy.rule.place.file for copy in current}
        unpacked = self.revision.unpack(self.scratch, set(files))
        old = []
        for file in (file for file in unpacked if file in files):
            try:
                old += self._old(file)
            except InputError as error:
                cause = error.cause.partition("\n")[0].replace(str(self.scratch), self.name)
                message = f"it does not load at {self.name}, so all its rules count as new: {cause}"
                self.changes.remarks.append(Remark("since", message, files[file]))
        new, old = _unmatched(current, old)
        if new:
            others = [file for file in unpacked if file.suffix == ".py" and file not in files and self._differs(file)]
            new, old = _unmatched(new, old + self._left(others))
        self.changes.added.update(copy.rule for copy in new)
        self.changes.removed += [copy.rule for copy in old]

    def _differs(self, file: PurePosixPath) -> bool:
        now = self.revision.top / file
        return not (now.is_file() and filecmp.cmp(now, self.scratch / file, shallow=False))

    def _left(self, files: list[PurePosixPath]) -> list[_Copy]:
        """The rules that have left files outside the run, and so may have come into it."""
        candidates = set(rule_files(self.scratch)) if files else set()
        left = []
        for file in (file for file in files if self.scratch / file in candidates):
            now = self.revision.top / file
            try:
                remaining = self.load(now, self.mesa) if now.exists() else []
                left += _unmatched([_Copy(rule, file, _meaning(rule)) for rule in remaining], self._old(file))[1]
            except InputError:
                continue  # it is not ours to check; its rules then count as new
        return left

    def _old(self, file: PurePosixPath) -> list[_Copy]:
        top, mesa = self.revision.top, self.mesa and self.mesa.resolve()
        if mesa and mesa.is_relative_to(top) and top_of(mesa) == top:
            mesa = self.scratch / mesa.relative_to(top)
        rules = [replace(x, place=Place(str(top / file), x.place.line)) for x in self.load(self.scratch / file, mesa)]
        return [_Copy(rule, file, _meaning(rule)) for rule in rules]
