"""The opcodes that a rule may name, unsized conversions included, and their types."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from nirverify.errors import InputError
from nirverify.rules.grammar import quote
from nirverify.rules.tree import Expression, Rule, Variable, nodes
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import FLOAT_SIZES
from nirverify.semantics.opcode import Type
from nirverify.semantics.opcodes import native_opcodes, opcodes_of, unsized_conversions

INT_SIZES = (1, 8, 16, 32, 64)


class Signature(NamedTuple):
    output: Type
    inputs: tuple[Type, ...]
    result_sizes: tuple[int, ...] | None = None  # for an unsized conversion, whose result is not tied to its source


@lru_cache(maxsize=32)
def signatures_of(dialect: Dialect) -> Mapping[str, Signature]:
    opcodes = opcodes_of(dialect)
    signatures = {name: Signature(opcode.output, opcode.inputs) for name, opcode in opcodes.items()}
    for name, (source, result) in unsized_conversions(dialect).items():
        matched = (1, 32) if result == "bool" else INT_SIZES[1:]
        sizes = tuple(size for size in matched if f"{name}{size}" in opcodes)
        signatures[name] = Signature(Type(result), (Type(source),), sizes)
    return signatures


@lru_cache(maxsize=32)
def type_sizes(dialect: Dialect) -> Mapping[str, tuple[int, ...]]:
    """The widths that each base type has in a dialect."""
    if not dialect.has(Feature.ONE_BIT_BOOLEANS):
        return {"float": FLOAT_SIZES, "int": INT_SIZES[1:], "uint": INT_SIZES[1:], "bool": (32,)}
    narrow_booleans = "flt16" in native_opcodes(dialect)
    booleans = (1, 8, 16, 32) if narrow_booleans else (1, 32)
    return {"float": FLOAT_SIZES, "int": INT_SIZES, "uint": INT_SIZES, "bool": booleans}


def unknown_opcode(name: str, dialect: Dialect) -> InputError:
    from difflib import get_close_matches

    cause = f"unknown opcode {quote(name)}"
    newest = Dialect.of()
    if name in signatures_of(newest):
        return InputError(f"{cause} in Mesa {dialect}; later ones have it (--dialect {newest})")
    known = {*native_opcodes(dialect), *unsized_conversions(dialect)}
    similar = get_close_matches(name[:40].lower(), known, n=3, cutoff=0.7)
    return InputError(f"{cause}; did you mean {' or '.join(map(repr, similar))}?" if similar else cause)


@lru_cache(maxsize=1024)
def when_types(rule: Rule) -> dict[str, str]:
    """The type in which `when` sees each `#` variable: as stated, or else float if it is only read as one."""
    reads = [
        (source, kind.base)
        for node in nodes(rule.search)
        if isinstance(node, Expression)
        for source, kind in zip(node.sources, signatures_of(rule.dialect)[node.opcode].inputs, strict=True)
        if isinstance(source, Variable)
    ]
    integers = {variable.name for variable, base in reads if base != "float"}
    types = {x.name: "uint" if x.name in integers else "float" for x, _ in reads if x.constant}
    return types | {x.name: x.constant_type for x, _ in reads if x.constant_type}
