"""A rule file as a program that records where each of its tuples is written."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

from nirverify.rules.lists import rule_lists
from nirverify.rules.origins import Origins, Site

Entry = tuple[str, int, object]
"""A pass's name, a line and what stands there."""
Reading = tuple[list[Entry], list[tuple[object, Site]]]


class Program:
    def __init__(self, file: str, source: bytes) -> None:
        self._file, self._origins, self._syntax = file, Origins(), ast.parse(source, file)
        self._origins.instrument(self._syntax)
        self._code = compile(self._syntax, file, "exec", dont_inherit=True)

    def run(self, namespace: dict[str, Any], passes: Sequence[tuple[str, Sequence[object], int]] = ()) -> Reading:
        """`passes` fills as the file calls `AlgebraicPass`. If it stays empty, the file's lists are its passes."""
        namespace.update(self._origins.hooks, __file__=self._file)
        try:
            exec(self._code, namespace)
        except SystemExit as stop:
            if stop.code:
                raise
        by_pass = [
            [(name, self._origins.line_of(rule) or line, rule) for rule in rules]
            for name, rules, line in passes or rule_lists(self._syntax, namespace)
        ]
        # Within a pass the order is the list's, since an earlier rule takes precedence.
        by_pass = sorted(filter(None, by_pass), key=lambda entries: entries[0][1])
        return [entry for entries in by_pass for entry in entries], list(self._origins.written.values())
