"""Which marks grant something: those for which the dialect's matcher can refuse a match."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nirverify.rules.sizes import resolve
from nirverify.rules.tree import Expression, Node, Rule, Sizes
from nirverify.semantics.dialect import Feature
from nirverify.semantics.machine import FLOAT_SIZES
from nirverify.semantics.opcode import Opcode
from nirverify.terms import bv, core
from nirverify.terms.logic import FALSE

FINE_MARKS = ("nsz", "nnan", "ninf")
INEXACT_MARKS = frozenset(("~", "contract"))
_PRESERVED = {"signed_zero": "nsz", "nan": "nnan", "inf": "ninf"}
Path = tuple[int, ...]
Grants = dict[Expression, frozenset[str]]


def expressions(node: Node, path: Path = ()) -> Iterator[tuple[Path, Expression]]:
    if isinstance(node, Expression):
        yield path, node
        for index, source in enumerate(node.sources):
            yield from expressions(source, (*path, index))


def _on_floats(opcode: Opcode) -> bool:
    return opcode.selects or any(kind.base == "float" for kind in (opcode.output, *opcode.inputs))


def honoured(rule: Rule, sizes: Sizes, node: Expression) -> frozenset[str]:
    """Those of nsz, nnan and ninf that would count on this node."""
    opcode, _ = resolve(node, sizes, rule.dialect)
    if rule.dialect.has(Feature.OPCODE_CONTROLS):
        return opcode.controls.intersection(FINE_MARKS)
    # Before 2026 the matcher looked up the float controls of the result's width.
    tested = rule.dialect.has(Feature.NODE_MARKS) and sizes[node.size_class] in FLOAT_SIZES
    return frozenset(FINE_MARKS if tested and _on_floats(opcode) else ())


def _granted_by_guard(rule: Rule, size: int) -> frozenset[str]:
    """Before marks existed, a rule's condition asked whether the shader preserves signed zeros, NaN or infinity."""
    if "nir_is_float_control_" not in (rule.condition or ""):
        return frozenset()
    from nirverify.semantics.guards import read_guard

    formula = read_guard(rule.condition, rule.dialect).formula
    asked = [
        (x, re.fullmatch(rf"nir_is_float_control_(\w+)_preserve\(.*, {size}\)", x.value))
        for x in core.variables(formula)
    ]
    excluded = [
        found[1] for x, found in asked if found and core.substitute(formula, {x: bv.const(1, x.width)}) is FALSE
    ]
    return frozenset(mark for what, mark in _PRESERVED.items() if any(what in name for name in excluded))


def grants(rule: Rule, sizes: Sizes) -> Grants:
    granted = {}
    for _, node in expressions(rule.search):
        marks = node.marks & honoured(rule, sizes, node) if not node.marks.isdisjoint(FINE_MARKS) else frozenset()
        opcode = resolve(node, sizes, rule.dialect)[0]
        if _on_floats(opcode):
            # A comparison has the float controls of its operands' size.
            floats = node if opcode.selects or opcode.output.base == "float" else node.sources[0]
            marks |= _granted_by_guard(rule, sizes[floats.size_class])
        if marks:
            granted[node] = marks
    return granted


def can_refuse(rule: Rule, sizes: Sizes, node: Expression, mark: str) -> bool:
    """Whether `~` or `contract` on this node can keep the rule from exact code."""
    if mark == "contract" and not rule.dialect.has(Feature.CONTRACT_MARK):
        return False
    if rule.dialect.has(Feature.INEXACT_PASSES_DOWN):
        return any("exact" in resolve(x, sizes, rule.dialect)[0].controls for _, x in expressions(node))
    # The mark then covers the whole search, but for arithmetic that may be exact all the same.
    exempt = (x for _, x in expressions(rule.search) if x.ignore_exact)
    return not any(resolve(x, sizes, rule.dialect)[0].output.base == "float" for x in exempt)


def outermost_exact(rule: Rule, sizes: Sizes, node: Node, path: Path = ()) -> list[Path]:
    """Where `~` belongs to cover the whole node. From 2026 only some opcodes can be exact."""
    if not isinstance(node, Expression):
        return []
    if not rule.dialect.has(Feature.INEXACT_PASSES_DOWN) or "exact" in resolve(node, sizes, rule.dialect)[0].controls:
        return [path]
    return [
        found for i, source in enumerate(node.sources) for found in outermost_exact(rule, sizes, source, (*path, i))
    ]


def inexact_roots(rule: Rule, sizes: Sizes) -> list[Expression]:
    """The outermost nodes whose operations, with all below them, are freed by `~` or `contract`."""

    def is_marked(node: Expression) -> bool:
        return any(can_refuse(rule, sizes, node, mark) for mark in node.marks & INEXACT_MARKS)

    def outermost(node: Expression, covered: bool) -> list[Expression]:
        opcode, covered = resolve(node, sizes, rule.dialect)[0], covered or is_marked(node)
        if covered and "exact" in opcode.controls:
            return [node]
        operations = [source for source in node.sources if isinstance(source, Expression)]
        roots = [root for source in operations for root in outermost(source, covered)]
        # A comparison, fmin or fmax of freed results is part of their identity.
        return (
            [node]
            if roots and roots == operations and opcode.inputs[0].base == "float" and "exact" not in opcode.controls
            else roots
        )

    if not any(is_marked(node) for _, node in expressions(rule.search)):
        return []
    return outermost(rule.search, False) if rule.dialect.has(Feature.INEXACT_PASSES_DOWN) else [rule.search]


def exact_leaves(rule: Rule, sizes: Sizes, root: Node) -> list[Node]:
    """The leaves of an inexact root that no freed operation reads. Their infinities and NaNs count."""
    if not rule.dialect.has(Feature.INEXACT_PASSES_DOWN):
        return []
    if not isinstance(root, Expression):
        return [root]
    freed = "exact" in resolve(root, sizes, rule.dialect)[0].controls
    return [] if freed else [leaf for source in root.sources for leaf in exact_leaves(rule, sizes, source)]


def inert_marks(rule: Rule) -> Iterator[tuple[str, Expression]]:
    """Each mark that counts at no size, with its node."""
    for _, node in expressions(rule.search):
        for mark in sorted(node.marks & {*FINE_MARKS, *INEXACT_MARKS}):
            if not any(
                mark in honoured(rule, sizes, node) if mark in FINE_MARKS else can_refuse(rule, sizes, node, mark)
                for sizes in rule.assignments
            ):
                yield mark, node
