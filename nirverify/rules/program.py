"""A rule file as a program that records where each of its tuples is written."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from nirverify.rules.lists import rule_lists
from nirverify.rules.origins import Origins, Site
from nirverify.rules.spelling import is_opcode, search_of, withheld
from nirverify.rules.standins import Pass

Entry = tuple[str, int, object]
"""A pass's name, a line and what stands there."""
Missed = dict[tuple[int, int], str]
"""By line and column, the rules and passes that a run did not reach though a build may, and why."""


class Reading(NamedTuple):
    entries: list[Entry]
    sites: list[tuple[object, Site]]
    parameters: frozenset[str] | None  # the words in those of its passes; None if it declares no pass
    missed: Missed


class Program:
    def __init__(self, file: str, source: bytes) -> None:
        self._file, self._source, self._origins, self._syntax = file, source, Origins(), ast.parse(source, file)
        self._origins.instrument(self._syntax)
        self._code = compile(self._syntax, file, "exec", dont_inherit=True)

    def run(self, namespace: dict[str, Any], passes: Sequence[Pass] = (), arguments: Collection[str] = ()) -> Reading:
        """`passes` and `arguments` fill as the file runs. If it declares no pass, its lists are its passes."""
        namespace.update(self._origins.hooks, __file__=self._file)
        try:
            exec(self._code, namespace)
        except SystemExit as stop:
            if stop.code:
                raise
        declares = not all(each.is_imported for each in passes)
        by_pass = [
            [(each.name, self._origins.line_of(rule) or each.line, rule) for rule in each.rules]
            for each in (passes if declares else rule_lists(self._syntax, namespace, passes))
        ]
        # Within a pass the order is the list's, since an earlier rule takes precedence.
        by_pass = sorted(filter(None, by_pass), key=lambda entries: entries[0][1])
        parameters = frozenset(word for each in passes for word in re.findall(r"\w+", each.parameters))
        return Reading(
            [entry for entries in by_pass for entry in entries],
            list(self._origins.written.values()),
            parameters if declares else None,
            self._missed(passes, arguments, declares),
        )

    def _missed(self, passes: Sequence[Pass], arguments: Collection[str], declares: bool) -> Missed:
        unreached = set(self._origins.unreached.values()) | {
            (call.lineno, call.col_offset)
            for call in self._origins.pass_calls
            if declares and not any(call.lineno <= each.line <= (call.end_lineno or 0) for each in passes)
        }
        if not unreached:
            return {}
        return {
            (node.lineno, node.col_offset): why
            for part, why in withheld(ast.parse(self._source), arguments, in_functions=not declares)
            for node in ast.walk(part)
            if isinstance(node, ast.Tuple | ast.Call) and (node.lineno, node.col_offset) in unreached
            if not any(isinstance(x, ast.Constant) and not is_opcode(x.value) for x in search_of(node)[:1])
        }
