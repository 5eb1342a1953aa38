"""The rule lists of a plain file, which declares no pass."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from nirverify.rules.extras import IgnoreExact
from nirverify.rules.standins import Pass


def rule_lists(module: ast.Module, namespace: Mapping[str, object]) -> list[Pass]:
    """A pass for each list that holds a rule, and for each list of tuples that the file has no other use for."""
    lines: dict[str, int] = {}
    reads: Counter[str] = Counter()
    for node in ast.walk(module):
        match node:
            case ast.Name(name, ast.Store()):
                lines[name] = min(node.lineno, lines.get(name, node.lineno))
            case ast.Name(name, ast.Load()):
                reads[name] += 1
            case ast.Attribute(ast.Name(name), "append" | "extend" | "insert"):
                reads[name] -= 1

    found = [
        Pass(label, list(entries), lines.get(name, 0))
        for name, value in namespace.items()
        if not (name.startswith("__") or (name.startswith("_") and reads[name]))
        for label, entries in _sequences(name, value)
        if any(map(_looks_like_rule, entries))
        or (isinstance(entries, list) and not reads[name] and any(isinstance(entry, tuple) for entry in entries))
    ]
    # A list that was merged into another is checked as part of that one.
    kept: list[Pass] = []
    seen: set[int] = set()
    for candidate in sorted(found, key=lambda each: -len(each.rules)):
        if not seen.issuperset(map(id, candidate.rules)):
            seen.update(map(id, candidate.rules))
            kept.append(candidate)
    return kept


def _sequences(name: str, value: object) -> Iterator[tuple[str, Sequence[object]]]:
    if isinstance(value, dict):
        yield from ((str(key), item) for key, item in value.items() if isinstance(item, list))
    elif isinstance(value, list) and all(isinstance(item, list) and not _looks_like_rule(item) for item in value):
        yield from ((name, item) for item in value)
    elif isinstance(value, list) or (isinstance(value, tuple) and not _looks_like_rule(value)):
        yield name, value


def _looks_like_rule(entry: object) -> bool:
    if not isinstance(entry, tuple | list) or not entry:
        return False
    search = entry[0]
    return isinstance(search, IgnoreExact) or (
        isinstance(search, tuple | list) and bool(search) and isinstance(search[0], str)
    )
