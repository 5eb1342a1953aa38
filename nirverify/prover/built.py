"""A node of a rule with its terms."""

from __future__ import annotations

from dataclasses import dataclass, field

from nirverify.rules.tree import Node
from nirverify.terms import Term, logic


@dataclass
class Built:
    """One node, as its consumer reads it."""

    node: Node
    lanes: list[Term]
    type: str | None = None  # of an opcode's result, unless that only moves bits
    undefined: Term = logic.FALSE
    sources: list[Built] = field(default_factory=list)
    read_as: str = "uint"
    unrounded: list[Term] | None = None  # of a *mp opcode in the search


def subtrees(root: Built) -> list[Built]:
    return [root, *(part for source in root.sources for part in subtrees(source))]
