"""The `[[facts]]` of `nirverify.toml`, and the rules that each is about."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from nirverify.c.options import can_hold
from nirverify.c.syntax import parse_expression
from nirverify.errors import InputError, Place
from nirverify.rules.context import VALUES, assumption, stated_meaning
from nirverify.rules.discovery import find_tree
from nirverify.rules.facts import Fact
from nirverify.rules.grammar import quote
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.guards import read_guard
from nirverify.semantics.machine import FLOAT_SIZES, FloatMode


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"must be a string that is not empty, not {quote(value)}")
    return value


def _c_expression(value: object) -> str:
    parse_expression(text := _text(value))
    return text


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"must be true or false, not {quote(value)}")
    return value


def _fraction(value: object) -> float:
    if not isinstance(value, float) or not 0 < value < 1:
        raise InputError(f"must be a number between 0 and 1, such as 2e-3, not {quote(value)}")
    return value


def _list(choices: Collection[object] = ()) -> Callable[[object], tuple[Any, ...]]:
    """Of strings, or of these choices."""

    def read(value: object) -> tuple[Any, ...]:
        is_list = (
            isinstance(value, list) and value and all(isinstance(x, (str, int) if choices else str) for x in value)
        )
        if not (is_list and isinstance(value, list) and all(x in choices or not choices for x in value)):
            kinds = ", ".join(map(quote, choices)) or "strings"
            raise InputError(f"must be a list of {kinds}, not {quote(value)}")
        return tuple(value)

    return read


def _modes(value: object) -> FloatMode:
    return FloatMode.parse(",".join(_list()(value)))


_SCOPE: dict[str, Callable[[object], Any]] = {
    "files": _list(),
    "passes": _list(),
    "option": _c_expression,
    "because": _text,
}
_STATEMENTS: dict[str, Callable[[object], Any]] = {
    "scalar": _flag,
    "no-integers": _list((8, 16, 32, 64)),
    "no-floats": _list(FLOAT_SIZES),
    "no-values": _list(list(VALUES)),
    "no-modes": _modes,
    "never-asked": _modes,
    "nearest-unless-asked": _flag,
    "ignores-controls": _flag,
    "no-disclaimed-values": _flag,
    "keeps-literal-zeros": _flag,
    "absent": _list(),
    "assume": _list(),
    "backend": _list(),
    "may-be": _list(),
    "extra-error": _fraction,
}
_KEYS = {"name": _text, **_SCOPE, **_STATEMENTS}


@dataclass(frozen=True)
class Stated:
    fact: Fact
    settings_file: Path
    files: tuple[str, ...] = ("*",)
    passes: tuple[str, ...] = ("*",)
    option: str | None = None  # C that the rule's own condition must imply

    def error(self, cause: str) -> InputError:
        return InputError(f"the fact {quote(self.fact.name)}: {cause}", Place(str(self.settings_file)))

    def covers_file(self, file: str) -> bool:
        """A path counts from the top of the file's Mesa tree, or else from the settings, as in a baseline."""
        root = find_tree(Path(file)) or self.settings_file.resolve().parent
        name = Path(os.path.relpath(os.path.realpath(file), root)).as_posix()
        globs = ("*" if (normal := os.path.normpath(glob)) == "." else normal for glob in self.files)
        return any(fnmatchcase(name, glob) or fnmatchcase(name, f"{glob}/*") for glob in globs)

    def covers(self, pass_name: str, condition: str | None, dialect: Dialect) -> bool:
        if not any(fnmatchcase(pass_name, glob) for glob in self.passes):
            return False
        if self.option is None:
            return True
        return not can_hold(read_guard(condition, dialect).formula & ~read_guard(self.option, dialect).formula)

    def validate(self, dialect: Dialect) -> None:
        try:
            for read, texts in ((assumption, self.fact.assume), (stated_meaning, self.fact.backend + self.fact.may_be)):
                for text in texts:
                    read(text, dialect)
        except InputError as error:
            raise self.error(error.cause) from None


def _stated(table: dict[str, object], path: Path) -> Stated:
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in _KEYS:
            raise InputError(f"there is no key {quote(key)}; there are {', '.join(_KEYS)}")
        try:
            values[key.replace("-", "_")] = _KEYS[key](value)
        except InputError as error:
            raise InputError(f"{key}: {error.cause}") from None
    if not {"name", "because"} <= values.keys():
        raise InputError("it needs a `name` for verdicts to cite, and under `because` the place that shows it")
    if not any(table.get(key) for key in _STATEMENTS):
        raise InputError(f"it states nothing; give one of {', '.join(_STATEMENTS)}")
    scope = {key: values.pop(key) for key in _SCOPE if key in values}
    del scope["because"]
    values["assume"] = (*(f"({x}\n, False)" for x in values.pop("absent", ())), *values.get("assume", ()))
    return Stated(Fact(**values), path, **scope)


def read_facts(tables: object, path: Path) -> tuple[Stated, ...]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError("facts must be tables, each under a line [[facts]]", Place(str(path)))
    found: dict[str, Stated] = {}
    for number, table in enumerate(tables, 1):
        try:
            stated = _stated(table, path)
            if found.setdefault(stated.fact.name, stated) is not stated:
                raise InputError("an earlier fact has that name")
        except InputError as error:
            which = quote(table["name"]) if isinstance(table.get("name"), str) else f"number {number}"
            raise InputError(f"the fact {which}: {error.cause}", Place(str(path))) from None
    return tuple(found.values())


def with_facts(rules: list[Rule], stated: Sequence[Stated]) -> list[Rule]:
    of_file = cache(lambda file: [x for x in stated if x.covers_file(file)])

    @cache
    def facts_for(file: str, pass_name: str, condition: str | None, dialect: Dialect) -> tuple[Fact, ...]:
        covering = [x for x in of_file(file) if x.covers(pass_name, condition, dialect)]
        for each in covering:
            each.validate(dialect)
        return tuple(each.fact for each in covering)

    found = (
        (facts_for(x.place.file, x.pass_name, x.condition, x.dialect) for x in rules) if stated else [()] * len(rules)
    )
    return [replace(rule, facts=facts) if facts else rule for rule, facts in zip(rules, found, strict=True)]
