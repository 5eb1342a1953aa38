"""The syntax tree of a rule, shared by the prover, the matcher and the C tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from nirverify.errors import Place
from nirverify.rules.facts import Fact
from nirverify.semantics.dialect import Dialect

Sizes = tuple[int, ...]
"""A width for each of a rule's size classes."""


class Span(NamedTuple):
    """A string literal or a name in the rule's file. Columns count UTF-8 bytes from 0, after any byte-order mark."""

    line: int
    column: int
    end: int


class Unbuildable(NamedTuple):
    """Sizes at which the search matches, but the replacement is not valid NIR."""

    sizes: Sizes
    reason: str


# Size inference fills in `size_class`, and nothing changes a node after that. Frozen ones are slow to build.
@dataclass(eq=False, slots=True)
class Constant:
    value: bool | int | float  # the Python type sets the encoding, whatever the opcode
    size_class: int = 0


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    size_class: int = 0
    constant: bool = False  # '#a'
    bits: int | None = None  # 'a@32', as written
    producer_type: str | None = None  # 'a@bool'
    constant_type: str | None = None  # '#a(uint)'
    condition: str | None = None
    swizzle: tuple[int, ...] | None = None  # in a replacement only
    span: Span | None = None


@dataclass(eq=False, slots=True)
class Expression:
    opcode: str  # may be an unsized conversion such as 'i2f'
    sources: tuple[Node, ...]
    size_class: int = 0  # of the result
    bits: int | None = None  # 'iadd@32', as written
    marks: frozenset[str] = frozenset()  # as written: ~ ! nsz nnan ninf contract preserve_* many-comm-expr
    conditions: tuple[str, ...] = ()  # with the % and ! prefixes of 17.0 under their later names
    swizzle: int | None = None  # 'unpack_64_2x32.y'
    components: int | None = None  # '(vec2)' in a replacement
    ignore_exact: bool = False
    span: Span | None = None  # of the opcode; a loop or a helper makes several nodes from one


Node = Constant | Variable | Expression


@dataclass(frozen=True, eq=False)
class Rule:
    search: Expression
    replace: Node
    dialect: Dialect
    assignments: tuple[Sizes, ...]  # every legal one, the narrowest first
    condition: str | None = None  # C over options, info and the pass's parameters
    when: str | None = None  # C over the matched variables
    test_status: str | None = None  # XFAIL or UNSUPPORTED
    place: Place = field(default=Place("<rule>"))
    pass_name: str = ""
    fixed_sizes: Sizes = ()  # the width that the rule's text forces on each size class, or 0
    unbuildable: tuple[Unbuildable, ...] = ()  # left out of `assignments`; Mesa crashes if the rule fires there
    in_driver: bool = False  # it stands in a pass of one of Mesa's drivers
    source: str = ""  # the text that it was made from, where that is known
    has_fixed_place: bool = True  # the same rules stand before it wherever it is used
    facts: tuple[Fact, ...] = ()  # about the shaders that reach it


def nodes(root: Node) -> Iterator[Node]:
    """Every occurrence of every node, in the order in which the matcher visits them."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, Expression):
            waiting += node.sources[::-1]


def opcodes_in(rule: Rule) -> frozenset[str]:
    return _names_in(rule.search, rule.replace)[0]


def conditions_in(rule: Rule) -> frozenset[str]:
    return _names_in(rule.search, rule.replace)[1]


@lru_cache(maxsize=1 << 13)  # a checkout, whose two revisions share the nodes of what did not change
def _names_in(search: Expression, replace: Node) -> tuple[frozenset[str], frozenset[str]]:
    opcodes, conditions = [x.opcode for x in nodes(replace) if isinstance(x, Expression)], list[str]()
    for node in nodes(search):
        if isinstance(node, Expression):
            opcodes.append(node.opcode)
            conditions += node.conditions
        elif isinstance(node, Variable) and node.condition:
            conditions.append(node.condition)
    return frozenset(opcodes), frozenset(conditions)
