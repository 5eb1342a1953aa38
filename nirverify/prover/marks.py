"""Which marks grant something: those for which the era's matcher can refuse a match."""

from __future__ import annotations

from collections.abc import Iterator

from nirverify.rules.sizes import resolve
from nirverify.rules.tree import Expression, Node, Rule, Sizes
from nirverify.semantics.dialect import Feature
from nirverify.semantics.machine import FLOAT_SIZES
from nirverify.semantics.opcode import Opcode

FINE_MARKS = ("nsz", "nnan", "ninf")
INEXACT_MARKS = frozenset(("~", "contract"))
Path = tuple[int, ...]
Grants = dict[Expression, frozenset[str]]


def expressions(node: Node, path: Path = ()) -> Iterator[tuple[Path, Expression]]:
    if isinstance(node, Expression):
        yield path, node
        for index, source in enumerate(node.sources):
            yield from expressions(source, (*path, index))


def selects(opcode: Opcode) -> bool:
    """Whether it only passes one of its sources through."""
    return "csel" in opcode.name and opcode.output.base == "uint"


def honoured(rule: Rule, sizes: Sizes, node: Expression) -> frozenset[str]:
    """Those of nsz, nnan and ninf that would count on this node."""
    opcode, _ = resolve(node, sizes, rule.dialect)
    if rule.dialect.has(Feature.FP_MATH_CTRL):
        return opcode.controls.intersection(FINE_MARKS)
    # Before 2026 the matcher looked up the float controls of the result's width.
    tested = rule.dialect.has(Feature.NODE_MARKS) and sizes[node.size_class] in FLOAT_SIZES
    on_floats = selects(opcode) or any(kind.base == "float" for kind in (opcode.output, *opcode.inputs))
    return frozenset(FINE_MARKS if tested and on_floats else ())


def grants(rule: Rule, sizes: Sizes) -> Grants:
    marked = (node for _, node in expressions(rule.search) if not node.marks.isdisjoint(FINE_MARKS))
    return {node: granted for node in marked if (granted := node.marks & honoured(rule, sizes, node))}


def inexact_scope(rule: Rule, sizes: Sizes, marked: Expression) -> set[Expression]:
    """The nodes that `~` or `contract` on this one frees from rounding. None, if the mark is inert."""
    if not rule.dialect.has(Feature.FP_MATH_CTRL):
        return {node for _, node in expressions(rule.search)}
    return {node for _, node in expressions(marked) if "exact" in resolve(node, sizes, rule.dialect)[0].controls}


def inexact_nodes(rule: Rule, sizes: Sizes) -> set[Expression]:
    marked = (node for _, node in expressions(rule.search) if node.marks & INEXACT_MARKS)
    return {freed for node in marked for freed in inexact_scope(rule, sizes, node)}


def inert_marks(rule: Rule) -> Iterator[str]:
    """A note on each mark that counts at no size."""
    for _, node in expressions(rule.search):
        for mark in sorted(node.marks & {*FINE_MARKS, *INEXACT_MARKS}):
            if not any(
                mark in honoured(rule, sizes, node) if mark in FINE_MARKS else inexact_scope(rule, sizes, node)
                for sizes in rule.assignments
            ):
                yield f"`{mark}` on {node.opcode} is ignored: it never stops the matcher of Mesa {rule.dialect}"
