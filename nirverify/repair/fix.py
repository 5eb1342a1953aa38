"""Edits rule files. An edited copy is loaded, and every rule that it changes is judged, before a file is replaced."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nirverify.checker.results import Result
from nirverify.errors import InputError, Place
from nirverify.files import refuse_read_only, replace_atomically
from nirverify.judging import judge_in_passes
from nirverify.lint.preemption import Preemption, less_protected, root_of
from nirverify.repair.edits import Edits, NotEditable, edits_between, union
from nirverify.repair.reliance import why_it_must_fire
from nirverify.repair.source import SourceText
from nirverify.repair.triviality import is_trivial
from nirverify.repair.variants import mended, rewritten_as
from nirverify.rules.discovery import read_source
from nirverify.rules.load import load_edited
from nirverify.rules.marks import PRESERVE_MARKS, expressions
from nirverify.rules.text import rule_text, source_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Span, Variable, nodes
from nirverify.smt.context import Context
from nirverify.workers.settings import Settings

_MOST_ALTERNATIVES = 3
_FOR_REPLACEMENTS = frozenset(("!", *PRESERVE_MARKS))


class FixResult(NamedTuple):
    """What became of the rules of one line."""

    place: Place
    fixed: tuple[Rule, ...] = ()  # as they are now
    obstacle: str | None = None


class Change(NamedTuple):
    path: Path
    before: bytes
    after: bytes


@dataclass(eq=False)
class _Line:
    place: Place
    targets: list[Rule]
    alternatives: list[Edits] = field(default_factory=list)  # still to try; the first is on trial
    obstacle: str | None = None

    def reject(self, obstacle: str) -> None:
        self.obstacle = self.obstacle or obstacle
        del self.alternatives[0]


def plan(
    repairs: Mapping[Rule, Rule], rules: Sequence[Rule], settings: Settings
) -> tuple[list[FixResult], list[Change]]:
    """`repairs` gives the wanted variant of some of `rules`, which are all that their files hold. Writes nothing."""
    results, changes = [], []
    for name in dict.fromkeys(rule.place.file for rule in repairs):
        file = _File(Path(name), [rule for rule in rules if rule.place.file == name], repairs, settings)
        outcomes, content = file.plan()
        results += outcomes
        changes += [Change(file.path, file.source.content, content)] * (content != file.source.content)
    return results, changes


def write(changes: Sequence[Change]) -> None:
    for path, before, _ in changes:
        refuse_read_only(path)
        if read_source(path) != before:
            raise _changed_meanwhile(path)
    for path, _, after in changes:
        replace_atomically(path, after)


def _changed_meanwhile(path: Path) -> InputError:
    return InputError("the file changed while it was checked, so it was not edited", Place(str(path)))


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
    bare = [
        (x.opcode, x.bits, x.swizzle, x.conditions, x.marks - _FOR_REPLACEMENTS - {"~"})
        if isinstance(x, Expression)
        else source_text(x)
        for x in nodes(rule.replace)
    ]
    misplaced = [x.marks & _FOR_REPLACEMENTS for _, x in expressions(rule.search)]
    return labels, bare, misplaced, rule.pass_name, rule.test_status == "UNSUPPORTED"


def _guards(rule: Rule) -> object:
    leaves = [source_text(x) for x in nodes(rule.search) if isinstance(x, Variable)]
    return leaves, [(x.bits, x.conditions) for _, x in expressions(rule.search)], rule.when


class _File:
    def __init__(self, path: Path, rules: list[Rule], repairs: Mapping[Rule, Rule], settings: Settings) -> None:
        self.path, self.rules, self.repairs, self.settings = path, rules, repairs, settings
        self.source = SourceText(read_source(path))
        if list(map(_layout, self._load(self.source.content))) != list(map(_layout, rules)):
            raise _changed_meanwhile(path)
        self.tuples = {rule: self.source.tuple_of(rule) for rule in rules}
        self.users: dict[Span, list[int]] = defaultdict(list)
        self.names: dict[Span, set[str]] = defaultdict(set)
        for index, rule in enumerate(rules):
            for span in filter(None, {*_spans(rule.search), *_spans(rule.replace), self.tuples[rule]}):
                self.users[span].append(index)
            for node in (*nodes(rule.search), *nodes(rule.replace)):
                if not isinstance(node, Constant) and node.span:
                    self.names[node.span].add(node.name if isinstance(node, Variable) else node.opcode)

    def plan(self) -> tuple[list[FixResult], bytes]:
        by_place: dict[Place, _Line] = {}
        for rule in (rule for rule in self.rules if rule in self.repairs):
            by_place.setdefault(rule.place, _Line(rule.place, [])).targets.append(rule)
        lines = list(by_place.values())
        for line in lines:
            self._propose(line)
        edited = None
        while edited is None:
            edited = self._try([line for line in lines if line.alternatives])
        now = dict(zip(self.rules, edited, strict=True))
        results = [
            FixResult(line.place, tuple(now[rule] for rule in line.targets))
            if line.alternatives
            else FixResult(line.place, obstacle=line.obstacle)
            for line in lines
        ]
        return results, self.source.edited(union(line.alternatives[0] for line in lines if line.alternatives))

    def _edits(self, rule: Rule) -> Edits:
        """A name that holds several opcodes in turn must stay, though it is spelled like one of them."""
        edits = edits_between(rule, self.repairs[rule], self.tuples[rule])
        return {span: edit._replace(name="") if len(self.names[span]) > 1 else edit for span, edit in edits.items()}

    def _propose(self, line: _Line) -> None:
        """Lists the edits to try. If the rules of a line need different ones, each comes alone and then their union."""
        try:
            wanted = list({frozenset(x.items()): x for x in map(self._edits, line.targets)}.values())
            self.source.edited(union(wanted))
        except NotEditable as obstacle:
            line.obstacle = str(obstacle)
        else:
            line.alternatives = wanted[:_MOST_ALTERNATIVES] + [union(wanted)] * (len(wanted) > 1)

    def _load(self, content: bytes) -> list[Rule]:
        return load_edited(self.path, content, self.rules[0].dialect)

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
        return [rewritten_as(old, new) for old, new in zip(self.rules, edited, strict=True)]

    def _affected(self, line: _Line) -> list[int]:
        """The indices of the line's own rules, and of those that share the text that its edit changes."""
        shared = {index for span in line.alternatives[0] for index in self.users[span]}
        return sorted(shared.union(map(self.rules.index, line.targets)))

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
        judged = judge_in_passes([edited[index] for index in indices], edited, self.settings)
        results = dict(zip(indices, judged, strict=True))
        sound = True
        for line in lines:
            harms = (self._harm(self.rules[index], results[index], line) for index in affected[line])
            if harm := next(filter(None, harms), None):
                line.reject(harm)
                sound = False
        return edited if sound and self._protects_as_before(edited, affected) else None

    def _protects_as_before(self, edited: list[Rule], affected: Mapping[_Line, list[int]]) -> bool:
        """Rejects the lines that took some match from a later rule, which fails without that."""
        narrowed = {root_of(self.rules[index]) for indices in affected.values() for index in indices}
        twins = {new: old for old, new in zip(self.rules, edited, strict=True) if root_of(old) in narrowed}
        exposed = judge_in_passes(list(less_protected(twins, self.rules, edited)), edited, self.settings)
        failing = [twins[x.rule] for x in exposed if not x.verdict.passes]
        for result in (x for x in judge_in_passes(failing, self.rules, self.settings) if x.verdict.passes):
            takers = Preemption(self.rules).takers(result.rule)
            for line in (line for line, indices in affected.items() if any(self.rules[x] in takers for x in indices)):
                line.reject(f"the rule on line {result.rule.place.line} is right only behind it, as it is")
            return False
        return True

    def _harm(self, old: Rule, result: Result, line: _Line) -> str | None:
        """What speaks against an edit, from one of the rules that it reaches."""
        new = result.rule
        narrowed = (source_text(old.search), old.when, old.condition) != (
            source_text(new.search),
            new.when,
            new.condition,
        )
        vetted = _guards(old), _guards(self.repairs.get(old, old))
        if old in line.targets and rule_text(old) == rule_text(new):
            return "its text is defined elsewhere"
        if new.condition not in (old.condition, self.repairs.get(old, old).condition):
            return f"the same text makes {rule_text(old)}, which needs another condition"
        if narrowed and (why := why_it_must_fire(old)):
            return f"the same text makes {rule_text(old)}, which must always fire: {why}"
        if narrowed and old not in self.repairs and old.place != line.place:
            return f"the same text makes the rule on line {old.place.line}, which would then fire less"
        if not result.verdict.passes:
            return f"the same text would make {rule_text(new)}, which is {result.verdict.value}"
        if new.test_status != self.repairs.get(old, mended(old)).test_status:
            return f"the same text would make {rule_text(new)}, which passes but keeps its XFAIL"
        if _guards(new) not in vetted and is_trivial(new, old, Context(self.settings.timeout)):
            return f"the same text would make {rule_text(new)}, which is left only trivial inputs"
        return None
