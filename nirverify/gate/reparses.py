"""Spares an old revision's rule its parsing and size inference, where today's file has the same tuple."""

from __future__ import annotations

import os
import pickle
from collections import defaultdict
from dataclasses import replace

from nirverify.errors import Place
from nirverify.rules.parse import Spans, parse_rule
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect


def _spelling(raw: object) -> object:
    """Equal only for equal tuples, where 1, 1.0 and True differ, as do 0.0 and -0.0."""
    try:
        return pickle.dumps(raw)
    except RecursionError:
        return object()


class Parses:
    """Today's rules, each with the tuple that it was parsed from."""

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[object, Rule]] = {}  # holds the tuple, so that no id is used twice
        self._unspelled: dict[str, list[tuple[object, Rule]]] = defaultdict(list)  # by the name of their file
        self._by_spelling: dict[object, list[Rule]] = defaultdict(list)

    def record(self, raw: object, dialect: Dialect, place: Place, pass_name: str, spans: Spans, source: str) -> Rule:
        rule = parse_rule(raw, dialect, place, pass_name, spans, source)
        self._by_id[id(raw)] = raw, rule
        self._unspelled[place.file.rpartition(os.sep)[2]].append((raw, rule))
        return rule

    def replay(
        self, file: str, raw: object, dialect: Dialect, place: Place, pass_name: str, spans: Spans, source: str
    ) -> Rule:
        """The rule is placed in `file`. Its nodes may be today's, with today's spans: nothing edits an old rule."""
        place = Place(file, place.line)
        today = self._take(raw, place)
        if today is None or today.dialect != dialect:
            return parse_rule(raw, dialect, place, pass_name, spans, source)
        return replace(today, place=place, pass_name=pass_name, source=source)

    def _take(self, raw: object, place: Place) -> Rule | None:
        if id(raw) in self._by_id:  # the file's run was replayed
            return self._by_id.pop(id(raw))[1]
        for other, rule in self._unspelled.pop(place.file.rpartition(os.sep)[2], ()):
            self._by_spelling[_spelling(other)].append(rule)
        twins = self._by_spelling.get(_spelling(raw))
        return twins.pop() if twins else None
