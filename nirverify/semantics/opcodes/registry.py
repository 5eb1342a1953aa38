"""Where the families record their opcodes: a signature, a meaning and the releases that have them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from nirverify.semantics.dialect import Version
from nirverify.semantics.opcode import Opcode, Type

OLDEST: Version = (0, 0)
STILL_THERE: Version = (99, 0)
UNDATED: Version = (26, 0)  # stands for a change that 25.2 lacks and 26.1 has
AFTER_26_2: Version = (26, 3)

ALL_CONTROLS = "nsz nnan ninf exact"


class Definition(NamedTuple):
    opcode: Opcode
    since: Version  # the first release that has it
    until: Version  # the first that does not


DEFINITIONS: dict[str, list[Definition]] = {}
"""Each name's definitions, oldest first."""


@cache
def _types(signature: str) -> tuple[Type, ...]:
    found = re.findall(r"(float|uint|int|bool)(\d*)(?:\[(\d+)\])?", signature)
    return tuple(Type(base, int(bits or 0), int(components or 0)) for base, bits, components in found)


def _record(definition: Definition) -> None:
    history = DEFINITIONS.setdefault(definition.opcode.name, [])
    history.append(definition)
    history.sort(key=lambda entry: entry.since)


def define(
    name: str,
    signature: str,
    meaning: Callable[..., Any] | None,
    *,
    since: Version = OLDEST,
    until: Version = STILL_THERE,
    commutative: bool = False,
    controls: str | None = None,
    full_precision: str | None = None,
    selection: bool = False,
) -> None:
    """`signature` reads "float32[2], int -> uint32[1]": a width where it is fixed, and so with the components.

    `controls` are by default all of them where a float is read or written, as in Mesa.
    """
    *inputs, output = _types(signature)
    if controls is None:
        controls = ALL_CONTROLS if "float" in signature else ""
    carried = frozenset(controls.split())
    opcode = Opcode(name, output, tuple(inputs), meaning, commutative, carried, full_precision, selection)
    _record(Definition(opcode, since, until))


def formerly(name: str, until: Version, signature: str | None = None, **changes: Any) -> None:
    """Gives an opcode another signature, or other fields, in the releases before `until`."""
    oldest = DEFINITIONS[name][0]
    if signature:
        *inputs, output = _types(signature)
        changes.update(inputs=tuple(inputs), output=output)
    DEFINITIONS[name][0] = oldest._replace(since=until)
    _record(Definition(replace(oldest.opcode, **changes), oldest.since, until))


def alias(name: str, original: str, since: Version = OLDEST, until: Version = STILL_THERE) -> None:
    """Another name for the oldest definition of `original`."""
    _record(Definition(replace(DEFINITIONS[original][0].opcode, name=name), since, until))


def plain(function: Callable[..., Any]) -> Callable[..., Any]:
    """The meaning of an opcode that depends on its sources alone."""
    return lambda call, *sources: function(*sources)
