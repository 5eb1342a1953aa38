"""Our own model of each release's opcodes, before a tree's definitions replace any."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from nirverify.semantics.dialect import Dialect, Feature, Version
from nirverify.semantics.opcode import Opcode, Type
from nirverify.semantics.opcodes import (  # noqa: F401  (importing a family defines its opcodes)
    bitfields,
    comparisons,
    conversions,
    exponents,
    floats,
    integers,
    packed_integers,
    packing,
    small_floats,
    vendors,
)
from nirverify.semantics.opcodes.registry import DEFINITIONS, Definition


def _nearest(history: list[Definition], version: Version) -> Opcode:
    return next((entry for entry in reversed(history) if entry.since <= version), history[0]).opcode


def _with_wide_booleans(opcode: Opcode) -> Opcode:
    def widen(kind: Type) -> Type:
        return kind._replace(bits=32) if kind.base == "bool" else kind

    return replace(opcode, output=widen(opcode.output), inputs=tuple(map(widen, opcode.inputs)))


@cache
def modelled_opcodes(dialect: Dialect) -> Mapping[str, Opcode]:
    """An opcode that the dialect's release lacks has its nearest definition."""
    unsized = unsized_conversions(dialect)
    opcodes = {name: _nearest(history, dialect.version) for name, history in DEFINITIONS.items() if name not in unsized}
    if not dialect.has(Feature.ONE_BIT_BOOLEANS):
        opcodes.update({name: _with_wide_booleans(opcodes[name]) for name in released_opcodes(dialect.version)})
    return opcodes


def released_opcodes(version: Version) -> frozenset[str]:
    return frozenset(
        name for name, history in DEFINITIONS.items() if any(entry.since <= version < entry.until for entry in history)
    )


@cache
def boolean_selects() -> frozenset[str]:
    """bcsel at each width of boolean: the selects that are not a vendor's, and read neither arm as a float."""
    return frozenset(
        name
        for name, opcode in modelled_opcodes(Dialect.of()).items()
        if opcode.selects and [kind.base for kind in opcode.inputs] == ["bool", "uint", "uint"]
    )


def unsized_conversions(dialect: Dialect) -> Mapping[str, tuple[str, str]]:
    """Names such as `i2f`, with their source and result base types. The real opcode appends the result's width."""
    return conversions.UNSIZED if dialect.has(Feature.ONE_BIT_BOOLEANS) else {}
