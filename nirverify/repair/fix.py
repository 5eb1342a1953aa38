"""Edits rule files. An edited copy is loaded, and every rule that it changes is judged, before a file is replaced."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nirverify.checker.batch import judge_rules
from nirverify.errors import InputError, Place
from nirverify.files import refuse_read_only, replace_atomically
from nirverify.repair.edits import Edits, NotEditable, SourceText, edits_between, union
from nirverify.rules.discovery import read_source
from nirverify.rules.load import load_rules
from nirverify.rules.text import rule_text, source_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Span, Variable, nodes
from nirverify.workers.settings import Settings

_MOST_ALTERNATIVES = 3


class FixResult(NamedTuple):
    """What became of the rules of one line."""

    place: Place
    fixed: tuple[Rule, ...] = ()  # as they are now
    obstacle: str | None = None


@dataclass(eq=False)
class _Line:
    place: Place
    targets: list[Rule]
    alternatives: list[Edits] = field(default_factory=list)  # still to try; the first is on trial
    obstacle: str | None = None

    def reject(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle
        del self.alternatives[0]


def fix(repairs: Mapping[Rule, Rule], rules: Sequence[Rule], settings: Settings) -> list[FixResult]:
    """`repairs` gives the wanted variant of some of `rules`, which are all that their files hold."""
    files = dict.fromkeys(rule.place.file for rule in repairs)
    for file in files:
        refuse_read_only(Path(file))
    return [
        outcome
        for file in files
        for outcome in _File(Path(file), [rule for rule in rules if rule.place.file == file], settings).fix(repairs)
    ]


def _spans(root: Node) -> set[Span]:
    return {node.span for node in nodes(root) if not isinstance(node, Constant) and node.span}


def _layout(rule: Rule) -> object:
    return rule_text(rule), _spans(rule.search), _spans(rule.replace)


def _skeleton(rule: Rule) -> object:
    """All that a repair must leave as it is."""
    labels = [
        x.opcode if isinstance(x, Expression) else x.name if isinstance(x, Variable) else source_text(x)
        for x in nodes(rule.search)
    ]
    bare = [(x.opcode, x.bits, x.swizzle) if isinstance(x, Expression) else source_text(x) for x in nodes(rule.replace)]
    return labels, bare, rule.condition, rule.pass_name


class _File:
    def __init__(self, path: Path, rules: list[Rule], settings: Settings) -> None:
        self.path, self.rules, self.settings = path, rules, settings
        self.source = SourceText(read_source(path))
        self.users: dict[Span, list[int]] = defaultdict(list)
        for index, rule in enumerate(rules):
            for span in _spans(rule.search) | _spans(rule.replace):
                self.users[span].append(index)

    def fix(self, repairs: Mapping[Rule, Rule]) -> list[FixResult]:
        by_place: dict[Place, _Line] = {}
        for rule in (rule for rule in self.rules if rule in repairs):
            by_place.setdefault(rule.place, _Line(rule.place, [])).targets.append(rule)
        lines = list(by_place.values())
        if list(map(_layout, self._load(self.source.content))) != list(map(_layout, self.rules)):
            raise self._changed_meanwhile()
        for line in lines:
            self._propose(line, repairs)
        edited = None
        while edited is None:
            edited = self._try([line for line in lines if line.alternatives])
        content = self.source.edited(union(line.alternatives[0] for line in lines if line.alternatives))
        if content != self.source.content:
            if read_source(self.path) != self.source.content:
                raise self._changed_meanwhile()
            replace_atomically(self.path, content)
        now = dict(zip(self.rules, edited, strict=True))
        return [
            FixResult(line.place, tuple(now[rule] for rule in line.targets))
            if line.alternatives
            else FixResult(line.place, obstacle=line.obstacle)
            for line in lines
        ]

    def _changed_meanwhile(self) -> InputError:
        return InputError("the file changed while it was checked, so it was not edited", Place(str(self.path)))

    def _propose(self, line: _Line, repairs: Mapping[Rule, Rule]) -> None:
        """Lists the edits to try. If the rules of a line need different ones, each comes alone and then their union."""
        try:
            distinct = {frozenset(x.items()): x for x in (edits_between(rule, repairs[rule]) for rule in line.targets)}
            wanted = list(distinct.values())
            self.source.edited(union(wanted))
        except NotEditable as obstacle:
            line.obstacle = str(obstacle)
        else:
            line.alternatives = wanted[:_MOST_ALTERNATIVES] + [union(wanted)] * (len(wanted) > 1)

    def _load(self, content: bytes) -> list[Rule]:
        """Loads the content from a copy beside the file, so that its imports are found."""
        real = self.path.resolve()
        copy = self.path.with_name(f".{real.name}.{os.getpid()}.trial")
        try:
            copy.write_bytes(content)
            return load_rules([copy], lambda file, declared: self.rules[0].dialect)
        except OSError as error:
            raise InputError(f"cannot write: {error.strerror}", Place(str(self.path))) from None
        finally:
            if copy.exists():
                copy.unlink()

    def _edited(self, lines: list[_Line]) -> list[Rule] | str:
        """The file's rules with these lines edited, or why that breaks it."""
        if not lines:
            return self.rules
        try:
            edited = self._load(self.source.edited(union(line.alternatives[0] for line in lines)))
        except InputError as error:
            return f"the file would no longer load: {error.cause.splitlines()[0]}"
        affected = {index for line in lines for index in self._affected(line)}
        if len(edited) != len(self.rules) or any(
            _skeleton(old) != _skeleton(new) if index in affected else rule_text(old) != rule_text(new)
            for index, (old, new) in enumerate(zip(self.rules, edited, strict=True))
        ):
            return "the edit would change more than marks and guards"
        return edited

    def _affected(self, line: _Line) -> list[int]:
        """The indices of the rules that share the text that this line's edit changes."""
        return sorted({index for span in line.alternatives[0] for index in self.users[span]})

    def _bisect(self, lines: list[_Line], obstacle: str) -> None:
        """Rejects the first line with which the file breaks."""
        good, bad = 0, len(lines)
        while bad - good > 1:
            middle = (good + bad) // 2
            if isinstance(edited := self._edited(lines[:middle]), str):
                bad, obstacle = middle, edited
            else:
                good = middle
        lines[bad - 1].reject(obstacle)

    def _try(self, lines: list[_Line]) -> list[Rule] | None:
        """The edited rules, or None after rejecting some line's alternative."""
        edited = self._edited(lines)
        if isinstance(edited, str):
            self._bisect(lines, edited)
            return None
        affected = {line: self._affected(line) for line in lines}
        indices = sorted({index for indices in affected.values() for index in indices})
        results = dict(zip(indices, judge_rules([edited[index] for index in indices], self.settings), strict=True))
        number = {rule: index for index, rule in enumerate(self.rules)}
        sound = True
        for line in lines:
            failing = [results[index] for index in affected[line] if not results[index].verdict.passes]
            unchanged = any(rule_text(rule) == rule_text(edited[number[rule]]) for rule in line.targets)
            if failing:
                other = failing[0]
                line.reject(f"the same text would make {rule_text(other.rule)}, which is {other.verdict.value}")
            elif unchanged:
                line.reject("its text is defined elsewhere")
            sound &= not (failing or unchanged)
        return edited if sound else None
