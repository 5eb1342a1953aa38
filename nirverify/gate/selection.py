"""Which of the loaded rules a run is about."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nirverify.errors import InputError, Place
from nirverify.rules.identity import rule_id
from nirverify.rules.tree import Constant, Rule, nodes, opcodes_in

_MOST_SHARDS = 10_000


class Target(NamedTuple):
    """A file or a directory, or the lines `first` to `last` of a file."""

    path: Path
    first: int = 0
    last: int = 0

    @classmethod
    def parse(cls, text: str) -> Target:
        match = re.fullmatch(r"(.+):(\d{1,9})(?:-(\d{1,9}))?", text, re.ASCII)
        if not match or os.path.exists(text):
            return cls(Path(text))
        target = cls(Path(match[1]), int(match[2]), int(match[3] or match[2]))
        if os.path.isdir(target.path):
            raise InputError("this is a directory, which has no lines", Place(match[1]))
        if not 0 < target.first <= target.last:
            raise InputError(f"{text!r} names no line; write FILE:LINE or FILE:FIRST-LAST")
        return target


class Part(NamedTuple):
    """One shard. It goes by ids, so a rule stays in its shard, and in that job's cache, when others change."""

    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> Part:
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text, re.ASCII)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= _MOST_SHARDS:
            raise InputError(f"{text!r} is not a shard I/N, with 1 <= I <= N <= {_MOST_SHARDS:,}")
        return cls(int(match[1]), int(match[2]))

    def holds(self, identifier: str) -> bool:
        return int(identifier, 16) % self.of == self.number - 1


def digest(rules: Sequence[Rule]) -> str:
    """A hash of the rule list. It leaves out paths, since jobs check a tree out in different places."""
    listed = [(rule_id(rule), rule.place.line, str(rule.dialect)) for rule in rules]
    return hashlib.sha256(repr(listed).encode()).hexdigest()


@dataclass(frozen=True)
class Selection:
    """A rule must meet one of each kind that is given. Passes and opcodes are shell patterns."""

    targets: tuple[Target, ...] = ()
    passes: tuple[str, ...] = ()
    opcodes: tuple[str, ...] = ()

    @property
    def paths(self) -> list[Path]:
        return [target.path for target in self.targets]

    @property
    def is_whole(self) -> bool:
        return not (self.passes or self.opcodes or any(target.first for target in self.targets))

    def apply(self, rules: Sequence[Rule]) -> list[Rule]:
        """The selected rules. Selecting none is an error, so that a typo cannot pass the gate."""
        chosen = set(rules)
        if any(target.first for target in self.targets):
            chosen = {rule for target in self.targets for rule in _at(target, rules)}
        if self.passes:
            chosen &= _named("pass", self.passes, rules, lambda rule: {rule.pass_name})
        if self.opcodes:
            chosen &= _named("opcode", self.opcodes, rules, opcodes_in)
        if not chosen:
            raise InputError("no rule meets all of the selection")
        return [rule for rule in rules if rule in chosen]


def _named(
    what: str, patterns: Sequence[str], rules: Sequence[Rule], names_of: Callable[[Rule], Collection[str]]
) -> set[Rule]:
    from difflib import get_close_matches

    names = {rule: names_of(rule) for rule in rules}
    known, wanted = sorted(set().union(*names.values())), set()
    for pattern in patterns:
        matching = {name for name in known if fnmatchcase(name, pattern)}
        if not matching:
            similar = ", ".join(map(repr, get_close_matches(pattern[:100], known, n=4, cutoff=0)))
            raise InputError(f"no rule has the {what} {pattern!r}; the nearest are {similar}")
        wanted |= matching
    return {rule for rule in rules if not wanted.isdisjoint(names[rule])}


def _at(target: Target, rules: Sequence[Rule]) -> list[Rule]:
    """The rules that start on the lines or, failing that, have some of their text there."""
    wanted = Path(os.path.realpath(target.path))
    is_inside = cache(lambda file: Path(os.path.realpath(file)).is_relative_to(wanted))
    inside = [rule for rule in rules if is_inside(rule.place.file)]
    if not target.first:
        return inside
    lines = range(target.first, target.last + 1)

    def overlaps(rule: Rule) -> bool:
        written = (x for side in (rule.search, rule.replace) for x in nodes(side) if not isinstance(x, Constant))
        return any(x.span and x.span.line in lines for x in written)

    if found := [rule for rule in inside if rule.place.line in lines] or list(filter(overlaps, inside)):
        return found
    nearest = min((rule.place.line for rule in inside), key=lambda line: abs(line - target.first))
    raise InputError(
        f"no rule is written here; the nearest is on line {nearest}", Place(str(target.path), target.first)
    )
