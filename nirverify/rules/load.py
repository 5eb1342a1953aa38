"""From paths to rules. Each file runs, unmodified, in a child process."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from nirverify.child import shared_servers
from nirverify.errors import InputError, Place
from nirverify.gc_pause import gc_paused
from nirverify.rules import limits
from nirverify.rules.discovery import (
    Sign,
    bundled_files,
    declared_dialect,
    find_tree,
    is_in_driver,
    parses,
    read_python,
    rule_files,
)
from nirverify.rules.extras import IgnoreExact
from nirverify.rules.identity import rule_id
from nirverify.rules.lists import looks_like_rule
from nirverify.rules.origins import Extent
from nirverify.rules.parse import Spans, parse_rule
from nirverify.rules.program import Program, Reading
from nirverify.rules.runs import Runner, read_every_way
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect

__all__ = ["DialectFor", "RuleFile", "Steps", "bundled_files", "find_tree", "load_files", "raise_all"]

DialectFor = Callable[[Path, str | None], Dialect]
"""Chooses a file's dialect, given the version that the file declares, if any."""

# Run as Python, these would only give a syntax error.
_OTHER_INPUTS = {
    (".log", ".nir", ".gz", ".xz", ".bz2"): "a log or a dump of NIR goes to `nirverify equiv` or `nirverify opt`",
    (".c", ".cpp"): "a pass in C is proved from a build, by `nirverify lowerings BUILD_DIR`",
    (".h",): "a condition is checked with the rules that use it, so name those or the tree",
}


class Steps(NamedTuple):
    """How a file is run and each of its rules is parsed. `--since` remembers both, to spare the old revision."""

    run: Runner = read_every_way
    parse: Callable[[object, Dialect, Place, str, Spans, str], Rule] = parse_rule


PLAIN_STEPS = Steps()


@dataclass
class RuleFile:
    path: Path
    rules: list[Rule]  # one for each of the reading's entries
    reading: Reading
    imported: set[str]  # the real paths of the modules that it imported
    failure: InputError | None = None  # of a module that may only be meant for importing


@shared_servers()
def load_files(paths: Sequence[Path], dialect_for: DialectFor, steps: Steps = PLAIN_STEPS) -> list[RuleFile]:
    """The files, and the rule files under the directories. A file named twice counts once."""
    named = {os.path.realpath(path) for path in paths}
    loaded: dict[str, RuleFile] = {}
    signs: dict[str, Sign] = {}
    under: dict[Path, list[str]] = {}
    for path in paths:
        _refuse_other_input(path)
        under[path] = []
        for found, sign in (rule_files(path) if os.path.isdir(path) else {path: Sign.DECLARED}).items():
            under[path].append(key := os.path.realpath(found))
            if key not in loaded:
                signs[key] = Sign.DECLARED if key in named else sign
                loaded[key] = _load_file(found, read_python(found), dialect_for, signs[key], steps)
    helpers = {key for file in loaded.values() if file.rules for key in file.imported}
    for key, file in loaded.items():
        if key in named or key not in helpers:
            if file.failure:
                raise file.failure
            for (line, _), why in file.reading.missed.items():
                raise InputError(f"this cannot be checked: {why}", Place(str(file.path), line))
        if not file.rules and (key in named or (signs[key] > Sign.HINT and key not in helpers)):
            cause = "no rules: expected a list of (search, replacement) tuples, or a call of AlgebraicPass"
            raise InputError(cause, Place(str(file.path)))
    for path, keys in under.items():
        if not any(loaded[key].rules for key in keys):
            hint = "; name the source tree, or give this build to `nirverify lowerings`"
            is_build = (path / "compile_commands.json").is_file()
            raise InputError("no rule files in this directory" + hint * is_build, Place(str(path)))
    for key, file in list(loaded.items()):
        is_secondary = signs[key] == Sign.HINT or (signs[key] == Sign.SPELLED and find_tree(file.path))
        if not file.rules or (is_secondary and _only_repeats(key, loaded)):
            del loaded[key]
    return list(loaded.values())


def _refuse_other_input(path: Path) -> None:
    for suffixes, advice in _OTHER_INPUTS.items():
        if path.suffix in suffixes and os.path.isfile(path):
            raise InputError(f"rule files are Python; {advice}", Place(str(path)))


def _only_repeats(key: str, loaded: dict[str, RuleFile]) -> bool:
    """Whether the file declares no pass, and all its rules are in files that import it or that it imports."""
    file = loaded[key]
    if file.reading.parameters is not None:
        return False
    related = [
        other for name, other in loaded.items() if name != key and (name in file.imported or key in other.imported)
    ]
    return {rule_id(rule) for other in related for rule in other.rules}.issuperset(map(rule_id, file.rules))


def load_edited(path: Path, source: bytes, dialect: Dialect) -> list[Rule]:
    """The rules that the file would have with this content."""
    return _load_file(path, source, lambda file, declared: dialect, Sign.DECLARED, PLAIN_STEPS).rules


def _load_file(path: Path, source: bytes, dialect_for: DialectFor, sign: Sign, steps: Steps) -> RuleFile:
    declared, place = declared_dialect(path, source) or (None, Place(str(path)))
    try:
        dialect = dialect_for(path, declared)
    except InputError as error:
        raise InputError(error.cause, error.place or place) from None
    with gc_paused():
        # Our own files need no process each, which would be most of a short run.
        if path in bundled_files():
            reading, imported = Program(str(path), source).run({}), set[str]()
        else:
            try:
                reading, imported = steps.run(path, source, dialect)
            except InputError as error:
                if sign == Sign.HINT:
                    error = InputError(f"{error.cause} (it was run because it may hold rules)", error.place)
                is_no_module = sign == Sign.DECLARED and not parses(source)
                if sign == Sign.SPELLED or b"__main__" in source or is_no_module:
                    raise error from None
                return RuleFile(path, [], Reading([], [], None, {}), set(), error)
        if sign == Sign.HINT and reading.parameters is None and not any(looks_like_rule(x[2]) for x in reading.entries):
            return RuleFile(path, [], reading._replace(entries=[]), imported)
        rules = _parse_entries(str(path), source, dialect, reading, steps)
    rules = [replace(x, has_fixed_place=False) if x.pass_name in reading.mixed else x for x in rules]
    return RuleFile(
        path, [replace(x, in_driver=True) for x in rules] if is_in_driver(path) else rules, reading, imported
    )


def _cut(lines: list[bytes], extent: Extent) -> str:
    first, start, last, end = extent
    return b"\n".join([*lines[first - 1 : last - 1], lines[last - 1][:end]])[start:].decode()


def _parse_entries(file: str, source: bytes, dialect: Dialect, reading: Reading, steps: Steps) -> list[Rule]:
    entries = reading.entries
    if len(entries) > limits.FILE_RULES:
        raise InputError(f"{len(entries):,} rules are over the limit of {limits.FILE_RULES:,} for a file", Place(file))
    counts: dict[int, int] = {}
    if sum(_count_nodes(raw, counts, limits.RULE_DEPTH) for _, _, raw in entries) > limits.FILE_NODES:
        raise InputError(f"the rules are over the limit of {limits.FILE_NODES:,} nodes for a file", Place(file))
    spans = {id(written): site[1] for written, site in reading.sites}
    extents = {id(written): site[2] for written, site in reading.sites}
    lines = importlib.util.decode_source(source).encode().split(b"\n")
    rules: list[Rule] = []

    def text_of(raw: object) -> str:
        """That of the rule's tuple or, where code put that together, of its search."""
        for part in (raw, *raw[:1]) if isinstance(raw, (tuple, list)) else ():
            if id(part) in extents:
                return _cut(lines, extents[id(part)])
        return ""

    def errors() -> Iterator[InputError]:
        for pass_name, line, raw in entries:
            try:
                rules.append(steps.parse(raw, dialect, Place(file, line), pass_name, spans, text_of(raw)))
            except InputError as error:
                yield error

    raise_all(errors())
    return rules


def raise_all(found: Iterable[InputError]) -> None:
    """Raises one error that lists each of them once, if there are any."""
    errors: dict[str, InputError] = {}
    for error in found:
        errors.setdefault(str(error), error)
        if len(errors) == limits.FILE_ERRORS:
            errors[f"stopped after {len(errors)} errors"] = error
            break
    if errors:
        first, *others = errors
        raise InputError("\n".join([errors[first].cause, *others]), errors[first].place)


def _count_nodes(raw: object, counts: dict[int, int], depth: int) -> int:
    """Visits a shared tuple once, and stops at the limits of one rule, which the parser reports with their line."""
    items = raw.expression if isinstance(raw, IgnoreExact) else raw
    if not isinstance(items, (tuple, list)) or not depth:
        return 0
    if id(raw) not in counts:
        count = len(items[1:])
        for item in items:
            if not isinstance(item, str):
                count += _count_nodes(item, counts, depth - 1)
        counts[id(raw)] = min(count, limits.RULE_NODES)
    return counts[id(raw)]
