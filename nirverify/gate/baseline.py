"""The file of accepted findings: a header, then sorted lines `FILE ID FINDING  # reason`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from nirverify.checker.results import Verdict
from nirverify.errors import InputError, Place
from nirverify.files import replace_atomically
from nirverify.rules import grammar
from nirverify.rules.discovery import read_source

VERSION = 1
WARNING = "warning:"  # before the kind of a remark
_HEADER = f"# nirverify baseline, version {VERSION}"
_ANY_HEADER = re.compile(r"#\s*nirverify baseline, version (\S+)")
_FAILING = [verdict.value for verdict in Verdict if not verdict.passes]
_PASSES = re.compile(r"# ([0-9a-f]{12}) stands in: (.*)")  # a comment, so that any reader of version 1 takes it
_KEEP_BYTES = "surrogateescape"


class Key(NamedTuple):
    file: str
    id: str
    finding: str  # a verdict, or a warning's kind after WARNING


class Entry(NamedTuple):
    reason: str = ""
    comments: tuple[str, ...] = ()  # the lines above it, which move with it
    line: int = 0
    passes: tuple[str, ...] = ()  # those in which the finding was accepted; an older entry names none


@dataclass
class Baseline:
    path: Path
    entries: dict[Key, Entry] = field(default_factory=dict)
    preamble: tuple[str, ...] = ()  # comments that a blank line sets off from the first entry
    closing: tuple[str, ...] = ()
    newline: str = "\n"
    as_read: dict[Key, Entry] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Baseline:
        return cls.parse(read_source(path).decode("utf-8-sig", _KEEP_BYTES), path)

    @classmethod
    def parse(cls, text: str, path: Path) -> Baseline:
        """A file without the header is refused, so that an update never overwrites something else."""
        baseline = cls(path, newline="\r\n" if "\r\n" in text else "\n")
        comments: list[str] = []
        passes: dict[str, list[str]] = {}
        has_header = False
        for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
            place = Place(str(path), number)
            if not line:
                if has_header and (comments[-1] if comments else not baseline.entries):
                    comments.append("")
            elif not has_header:
                has_header = _is_header(line, place)
            elif note := _PASSES.fullmatch(line):
                passes.setdefault(note[1], []).extend(unquote(name, errors=_KEEP_BYTES) for name in note[2].split())
            elif line.startswith("#"):
                comments.append(line)
            else:
                if not baseline.entries:
                    comments = baseline._take_preamble(comments)
                fields, _, reason = line.partition("#")
                key = _key(fields, place)
                baseline.add(key, Entry(reason.strip(), tuple(comments), number, tuple(passes.get(key.id, ()))))
                comments, passes = [], {}
        baseline.closing = _trimmed(comments if baseline.entries else baseline._take_preamble(comments))
        baseline.as_read = dict(baseline.entries)
        return baseline

    def _take_preamble(self, comments: list[str]) -> list[str]:
        """Returns the comments after the last blank line."""
        end = max((number for number, line in enumerate(comments, 1) if not line), default=0)
        self.preamble = _trimmed(comments[:end])
        return comments[end:]

    def add(self, key: Key, entry: Entry) -> None:
        """A merge in git may leave an entry there twice; both reasons are kept."""
        first = self.entries.setdefault(key, entry)
        if first is not entry:
            reasons = "; ".join(filter(None, dict.fromkeys([first.reason, entry.reason])))
            passes = tuple(dict.fromkeys(first.passes + entry.passes))
            self.entries[key] = Entry(reasons, first.comments + entry.comments, first.line, passes)

    def text(self) -> str:
        """The comments of a removed entry stay where they were, and a blank line sets them off from the next."""
        blocks = [
            (line := entry_line(key, entry), (*entry.comments, *_passes_line(key, entry), line))
            for key, entry in self.entries.items()
        ]
        kept = {entry.line for entry in self.entries.values()}
        blocks += [
            (entry_line(key, entry), (*_trimmed(entry.comments), ""))
            for key, entry in self.as_read.items()
            if entry.comments and entry.line not in kept
        ]
        body = _trimmed([*(line for _, block in sorted(blocks) for line in block), *self.closing])
        head = [_HEADER, *self.preamble, ""]
        return self.newline.join([*head, *body, *[""] * (1 + bool(body and not self.entries))])

    def write(self) -> None:
        replace_atomically(self.path, self.text().encode(errors=_KEEP_BYTES))


def _trimmed(lines: Sequence[str]) -> tuple[str, ...]:
    """Without blank lines at the end."""
    return _trimmed(lines[:-1]) if lines and not lines[-1] else tuple(lines)


def _quoted(parts: Sequence[str]) -> str:
    return " ".join(quote(part, safe="/:+@,=", errors=_KEEP_BYTES) for part in parts)


def _passes_line(key: Key, entry: Entry) -> list[str]:
    return [f"# {key.id} stands in: {_quoted(entry.passes)}"] if entry.passes else []


def entry_line(key: Key, entry: Entry) -> str:
    fields = _quoted(key)
    reason = re.sub(r"[\r\n]+", " ", entry.reason).strip()
    return f"{fields}  # {reason}" if reason else fields


def _is_header(line: str, place: Place) -> bool:
    match = _ANY_HEADER.fullmatch(line)
    if not match:
        raise InputError(f"not a baseline: it must start with {_HEADER!r}", place)
    if match[1] != str(VERSION):
        raise InputError(f"this nirverify reads baselines of version {VERSION}, not {grammar.quote(match[1])}", place)
    return True


def _key(text: str, place: Place) -> Key:
    fields = [unquote(part, errors=_KEEP_BYTES) for part in text.split()]
    if len(fields) != len(Key._fields):
        raise InputError(f"{grammar.quote(text.strip())} is not of the form FILE ID FINDING  # reason", place)
    key = Key(*fields)
    if not re.fullmatch("[0-9a-f]{12}", key.id):
        raise InputError(f"{grammar.quote(key.id)} is not a rule's id, which has 12 hexadecimal digits", place)
    if key.finding not in _FAILING and not key.finding.startswith(WARNING):
        raise InputError(f"{grammar.quote(key.finding)} is none of {', '.join(_FAILING)} and {WARNING}KIND", place)
    return key
