"""A tree's opcode with what the audit knows of it. Plain data, apart from the C reader so that it loads quickly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from nirverify.semantics.dialect import TreeOpcode, Version

COMMUTATIVE, ASSOCIATIVE, SELECTION = PROPERTIES = ("2src_commutative", "associative", "selection")


@dataclass(frozen=True)
class AuditedOpcode(TreeOpcode):
    controls: tuple[str, ...] | None = None  # its fp_math_ctrl bits; None in a tree from before those
    properties: tuple[str, ...] = ()  # those of PROPERTIES that it declares
    modelled_as: Version | None = None  # it computes what our opcode of that release does, so that meaning stays


def from_row(row: list[Any]) -> AuditedOpcode:
    """From its fields as JSON holds them."""
    fields: list[Any] = [tuple(field) if isinstance(field, list) else field for field in row]
    return AuditedOpcode(*fields)
