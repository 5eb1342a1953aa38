"""From paths to rules. Each file runs, unmodified, in a child process."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from nirverify import child
from nirverify.errors import InputError, Place
from nirverify.gc_pause import gc_paused
from nirverify.rules import limits
from nirverify.rules.discovery import bundled_files, declared_dialect, find_tree, is_in_driver, read_source, rule_files
from nirverify.rules.extras import IgnoreExact
from nirverify.rules.origins import Site
from nirverify.rules.parse import parse_rule
from nirverify.rules.program import Entry, Program, Reading
from nirverify.rules.signatures import type_sizes
from nirverify.rules.tree import Rule, Span
from nirverify.semantics.dialect import Dialect

__all__ = ["DialectFor", "bundled_files", "find_tree", "load_rules"]

DialectFor = Callable[[Path, str | None], Dialect]
"""Chooses a file's dialect, given the version that the file declares, if any."""


def load_rules(paths: Sequence[Path], dialect_for: DialectFor) -> list[Rule]:
    """Every rule of the files, and of the rule files under the directories. A file named twice counts once."""
    loaded: dict[str, list[Rule]] = {}
    for path in paths:
        is_directory = os.path.isdir(path)
        files = {os.path.realpath(file): file for file in (rule_files(path) if is_directory else [path])}
        loaded |= {key: _load_file(file, dialect_for) for key, file in files.items() if key not in loaded}
        if not any(loaded[key] for key in files):
            cause = "no rules: expected a list of (search, replacement) tuples, or a call of AlgebraicPass"
            raise InputError("no rule files in this directory" if is_directory else cause, Place(str(path)))
    return [rule for rules in loaded.values() for rule in rules]


def _load_file(path: Path, dialect_for: DialectFor) -> list[Rule]:
    source = read_source(path)
    declared, place = declared_dialect(path, source) or (None, Place(str(path)))
    try:
        dialect = dialect_for(path, declared)
    except InputError as error:
        raise InputError(error.cause, error.place or place) from None
    with gc_paused():
        # Our own files need no process each, which would be most of a short run.
        reading = Program(str(path), source).run({}) if path in bundled_files() else _run_child(path, source, dialect)
        rules = _parse_entries(str(path), dialect, *reading)
    return [replace(rule, in_driver=True) for rule in rules] if is_in_driver(path) else rules


def _parse_entries(file: str, dialect: Dialect, entries: list[Entry], sites: list[tuple[object, Site]]) -> list[Rule]:
    if len(entries) > limits.FILE_RULES:
        raise InputError(f"{len(entries):,} rules are over the limit of {limits.FILE_RULES:,} for a file", Place(file))
    counts: dict[int, int] = {}
    if sum(_count_nodes(raw, counts, limits.RULE_DEPTH) for _, _, raw in entries) > limits.FILE_NODES:
        raise InputError(f"the rules are over the limit of {limits.FILE_NODES:,} nodes for a file", Place(file))
    spans = {id(written): [span and Span(*span) for span in site[1]] for written, site in sites}
    rules: list[Rule] = []
    errors: dict[str, InputError] = {}
    for pass_name, line, raw in entries:
        try:
            rules.append(parse_rule(raw, dialect, Place(file, line), pass_name, spans))
        except InputError as error:
            errors.setdefault(str(error), error)
            if len(errors) == limits.FILE_ERRORS:
                errors[f"stopped after {len(errors)} errors"] = error
                break
    if errors:
        first, *others = errors
        raise InputError("\n".join([errors[first].cause, *others]), errors[first].place)
    return rules


def _count_nodes(raw: object, counts: dict[int, int], depth: int) -> int:
    """Visits a shared tuple once, and stops at the limits of one rule, which the parser reports with their line."""
    items = raw.expression if isinstance(raw, IgnoreExact) else raw
    if not isinstance(items, (tuple, list)) or not depth:
        return 0
    if id(raw) not in counts:
        below = sum(_count_nodes(item, counts, depth - 1) for item in items if not isinstance(item, str))
        counts[id(raw)] = min(len(items[1:]) + below, limits.RULE_NODES)
    return counts[id(raw)]


def _run_child(path: Path, source: bytes, dialect: Dialect) -> Reading:
    sizes = dict(type_sizes(dialect))
    reply = child.run(
        "nirverify.rules.execute", path, source, sizes, seconds=limits.FILE_SECONDS, memory=limits.FILE_MEMORY
    )
    reading: Reading = pickle.loads(reply)
    return reading
