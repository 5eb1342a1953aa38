"""The whole rule set of an old revision, for running beside today's."""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from nirverify.errors import InputError, Place
from nirverify.gate.changes import Since
from nirverify.gate.moves import stays_with_its_owner
from nirverify.gate.revision import Checkouts, Revision
from nirverify.gate.search_path import imports_from
from nirverify.rules.discovery import rule_files
from nirverify.rules.tree import Rule


def former_rules(since: Since, today: Sequence[Rule]) -> list[Rule]:
    """What the same paths gave at the revision. Their places are spelled as git does, `HEAD:rules.py`."""
    paths = [Path(os.path.realpath(path)) for path in since.paths]
    by_top: dict[Path, list[Path]] = defaultdict(list)
    checkouts = Checkouts(since.meant)
    for path in paths:
        by_top[checkouts.of(path if path.is_dir() else path.parent)].append(path)
    found: dict[Path, list[Rule]] = {}
    for top, its_paths in by_top.items():
        try:
            with tempfile.TemporaryDirectory(prefix="nirverify-") as scratch:
                copy = _Copy(since, top, Path(scratch).resolve(), today)
                found |= {path: copy.rules_of(path) for path in its_paths}
        except OSError as error:
            raise InputError(f"cannot unpack {since.name}: {error}", Place(str(top))) from None
    by_file: dict[str, list[Rule]] = {}
    for path in paths:  # a file that is named twice counts once
        for file in dict.fromkeys(rule.place.file for rule in found[path]):
            by_file.setdefault(file, [rule for rule in found[path] if rule.place.file == file])
    return [rule for rules in by_file.values() for rule in rules]


class _Copy:
    """One checkout, as it was."""

    def __init__(self, since: Since, top: Path, scratch: Path, today: Sequence[Rule]) -> None:
        self.since, self.top, self.scratch = since, top, scratch
        self.passes: dict[Path, set[str]] = defaultdict(set)
        for file, name in {(rule.place.file, rule.pass_name) for rule in today}:
            self.passes[Path(os.path.realpath(file))].add(name)
        revision = Revision.find(top, since.name)
        named = {PurePosixPath(file.relative_to(top)) for file in self.passes if file.is_relative_to(top)}
        self.gone = [x for x in revision.unpack(scratch, named) if x.suffix == ".py" and not (top / x).exists()]
        for folder, commit in revision.lacking.items():
            if any(file.is_relative_to(folder) for file in self.passes):
                cause = f"this submodule lacks {commit[:12]}, its commit at {since.name}; fetch it"
                raise InputError(cause, Place(str(folder)))
        self.mesa = since.era.mesa and since.era.mesa.resolve()
        if self.mesa and self.mesa.is_relative_to(top) and (old := scratch / self.mesa.relative_to(top)).is_dir():
            self.mesa = old

    def rules_of(self, path: Path) -> list[Rule]:
        old = self.scratch / path.relative_to(self.top)
        if old.exists():
            return self._load(old)
        # The passes of a file that has since been renamed are still those passes.
        candidates = rule_files(self.scratch) if self.gone and path.is_file() else {}
        sources = [x for x in self.gone if self.scratch / x in candidates and stays_with_its_owner(self.top / x, path)]
        return [rule for x in sources for rule in self._load(self.scratch / x) if rule.pass_name in self.passes[path]]

    def _load(self, path: Path) -> list[Rule]:
        try:
            with imports_from(self.scratch, self.top, [self.mesa] if self.mesa else []):
                rules = self.since.era._replace(mesa=self.mesa).read([path], self.since.cache_dir, is_past=True)
        except InputError as error:
            if error.cause.startswith(("no rules:", "no rule files")):
                return []
            cause = f"the rules do not load at {self.since.name}, so there is nothing to compare with: {error}"
            raise InputError(self._spelled(cause)) from None
        return [replace(rule, place=Place(self._spelled(rule.place.file), rule.place.line)) for rule in rules]

    def _spelled(self, text: str) -> str:
        return text.replace(os.path.join(self.scratch, ""), f"{self.since.name}:")
