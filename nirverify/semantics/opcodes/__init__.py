"""The meaning of every ALU opcode, a module to a family. One `define` call adds an opcode."""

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
from nirverify.semantics.opcodes.faults import C_FAULTS
from nirverify.semantics.opcodes.registry import DEFINITIONS, Definition

__all__ = ["C_FAULTS", "native_opcodes", "opcodes_of", "unsized_conversions"]


def _nearest(history: list[Definition], version: Version) -> Opcode:
    return next((entry for entry in reversed(history) if entry.since <= version), history[0]).opcode


def _with_wide_booleans(opcode: Opcode) -> Opcode:
    def widen(kind: Type) -> Type:
        return kind._replace(bits=32) if kind.base == "bool" else kind

    return replace(opcode, output=widen(opcode.output), inputs=tuple(map(widen, opcode.inputs)))


@cache
def opcodes_of(dialect: Dialect) -> Mapping[str, Opcode]:
    """Every opcode that a rule may name. One from another era has its nearest definition."""
    unsized = unsized_conversions(dialect)
    opcodes = {name: _nearest(history, dialect.version) for name, history in DEFINITIONS.items() if name not in unsized}
    if not dialect.has(Feature.ONE_BIT_BOOLEANS):
        opcodes.update({name: _with_wide_booleans(opcodes[name]) for name in _released(dialect.version)})
    if dialect.tree_opcodes:
        from nirverify.semantics.tree_opcodes import tree_opcode  # loads the C parser

        opcodes.update({definition.name: tree_opcode(definition) for definition in dialect.tree_opcodes})
    return opcodes


def _released(version: Version) -> frozenset[str]:
    return frozenset(
        name for name, history in DEFINITIONS.items() if any(entry.since <= version < entry.until for entry in history)
    )


@cache
def native_opcodes(dialect: Dialect) -> frozenset[str]:
    """The names that this era's Mesa, or this tree, has itself."""
    return _released(dialect.version) | {definition.name for definition in dialect.tree_opcodes}


def unsized_conversions(dialect: Dialect) -> Mapping[str, tuple[str, str]]:
    """Names such as `i2f`, with their source and result base types. The real opcode appends the result's width."""
    return conversions.UNSIZED if dialect.has(Feature.ONE_BIT_BOOLEANS) else {}
