"""The meaning of every ALU opcode, a module to a family. One `define` call adds an opcode."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from nirverify.semantics.dialect import Dialect
from nirverify.semantics.opcode import Opcode
from nirverify.semantics.opcodes.faults import C_FAULTS
from nirverify.semantics.opcodes.modelled import (
    boolean_selects,
    modelled_opcodes,
    released_opcodes,
    unsized_conversions,
)

__all__ = ["C_FAULTS", "boolean_selects", "native_opcodes", "opcodes_of", "unsized_conversions"]


@cache
def opcodes_of(dialect: Dialect) -> Mapping[str, Opcode]:
    """Every opcode that a rule may name: our model's, with a tree's own definitions in place of ours."""
    if not dialect.tree_opcodes:
        return modelled_opcodes(dialect)
    from nirverify.semantics.tree_opcodes import tree_opcode  # loads the C parser

    return {**modelled_opcodes(dialect), **{written.name: tree_opcode(written) for written in dialect.tree_opcodes}}


@cache
def native_opcodes(dialect: Dialect) -> frozenset[str]:
    """The names that this release of Mesa, or this tree, has itself."""
    return released_opcodes(dialect.version) | {definition.name for definition in dialect.tree_opcodes}
