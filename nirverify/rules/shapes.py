"""How many components each node of a rule has, as nir_search.c counts them."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from nirverify.rules.grammar import COMPONENT_LETTERS
from nirverify.rules.signatures import signatures_of
from nirverify.rules.tree import Expression, Node, Rule, Variable


class Shape(NamedTuple):
    root: int  # components of the search's result, all of which the replacement must give
    variables: dict[str, int]  # components of each variable, enough for every read on either side
    lanes: dict[Node, tuple[int, ...]]  # which of a node's components its consumer reads; a condition tests just these
    computed: dict[Expression, int]  # components that an expression yields, from which `lanes` picks
    mismatch: str | None  # why no shader can match the search
    overread: str | None  # where the replacement reads a component that does not exist


@lru_cache(maxsize=64)
def shape_of(rule: Rule, root: int = 1) -> Shape:
    """`root` is the number of components of the instruction that matches, unless its opcode fixes that."""
    signatures = signatures_of(rule.dialect)
    variables: dict[str, int] = {}
    lanes: dict[Node, tuple[int, ...]] = {}
    computed: dict[Expression, int] = {}
    faults: dict[bool, str] = {}

    def read_variable(node: Variable, count: int) -> None:
        if node.swizzle:
            # A swizzle is a C array, so x follows its last letter.
            lanes[node] = (node.swizzle + (0,) * count)[:count]
        earlier = variables.get(node.name, count)
        variables[node.name] = max(earlier, max(lanes[node]) + 1)

    def read_expression(node: Expression, count: int, searching: bool) -> None:
        output, inputs, _ = signatures[node.opcode]
        own = computed[node] = node.components or output.components or count
        # In a search, `.y` on a per-component opcode only says which lane of the instruction is followed.
        if node.swizzle is not None and (output.components or not searching):
            lanes[node] = (node.swizzle,) * count
        if searching and node.swizzle is not None and count > 1:
            faults.setdefault(searching, f"one component of {node.opcode} is named where {count} are read")
        if max(lanes[node]) >= own:
            faults.setdefault(searching, f"{node.opcode} has no component {COMPONENT_LETTERS[max(lanes[node])]}")
        for kind, source in zip(inputs, node.sources, strict=True):
            read(source, kind.components or own, searching)

    def read(node: Node, count: int, searching: bool) -> None:
        lanes[node] = tuple(range(count))
        if isinstance(node, Variable):
            read_variable(node, count)
        elif isinstance(node, Expression):
            read_expression(node, count, searching)

    root = signatures[rule.search.opcode].output.components or root
    read(rule.search, root, True)
    read(rule.replace, root, False)
    return Shape(root, variables, lanes, computed, faults.get(True), faults.get(False))
