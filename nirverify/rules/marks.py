"""What a rule's marks grant: only what the dialect's matcher can refuse a match for, and only of known floats."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from nirverify.rules.sizes import resolve
from nirverify.rules.text import source_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Sizes, Variable, nodes
from nirverify.semantics.conditions import expression_conditions
from nirverify.semantics.dialect import Feature
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.machine import FLOAT_SIZES, Machine
from nirverify.semantics.opcode import Opcode
from nirverify.terms import FLOATS, bv, core
from nirverify.terms import softfloat as soft
from nirverify.terms.logic import FALSE

FINE_MARKS = ("nsz", "nnan", "ninf")
INEXACT_MARKS = frozenset(("~", "contract"))
PRESERVE_MARKS = {"preserve_sz": {"nsz"}, "preserve_nan_inf": {"nnan", "ninf"}, "preserve_nan_inf_sz": {*FINE_MARKS}}
"""A replacement's marks, each with the freedoms that it takes from its node."""
_PRESERVED = {"signed_zero": "nsz", "nan": "nnan", "inf": "ninf"}
_PRESERVE_TEST = r"nir_is_float_control_(\w+)_preserve\((?:info->|shader->info\.)float_controls_execution_mode, {}\)"
Path = tuple[int, ...]
Grants = dict[Expression, frozenset[str]]


def expressions(node: Node, path: Path = ()) -> Iterator[tuple[Path, Expression]]:
    if isinstance(node, Expression):
        yield path, node
        for index, source in enumerate(node.sources):
            yield from expressions(source, (*path, index))


def opcode_of(rule: Rule, sizes: Sizes, node: Expression) -> Opcode:
    return resolve(node, sizes, rule.dialect)[0]


def _is_seen_as_float(rule: Rule) -> bool:
    known, probe = expression_conditions(rule.dialect), bv.var("result", 32)
    observers = filter(None, (known[name].observed for name in rule.search.conditions if name in known))
    return any(observed(Machine(rule.dialect), probe).sort.kind != "bv" for observed in observers)


@lru_cache(maxsize=64)
def known_floats(rule: Rule, sizes: Sizes) -> frozenset[Node]:
    """The nodes of the search that a float opcode makes or reads, and the selections among those and literals.

    The literal 0.0 is no evidence, since it also matches an integer zero.
    """
    opcodes = {node: opcode_of(rule, sizes, node) for _, node in expressions(rule.search)}

    def key(node: Node) -> object:
        return node.name if isinstance(node, Variable) else source_text(node) if isinstance(node, Expression) else node

    def arms(node: Node) -> tuple[Node, ...]:
        return node.sources[opcodes[node].selects :] if isinstance(node, Expression) and opcodes[node].moves else ()

    read: list[Node] = [rule.search] * _is_seen_as_float(rule)
    read += [x for x in nodes(rule.search) if isinstance(x, Variable) and x.producer_type == "float"]
    read += [
        x
        for node, op in opcodes.items()
        for x, kind in zip(node.sources, op.inputs, strict=True)
        if kind.base == "float"
    ]
    read += [node for node, opcode in opcodes.items() if opcode.output.base == "float"]
    for node in read:
        read += arms(node)
    keys = set(map(key, read))

    def is_number(node: Node) -> bool:
        width = sizes[node.size_class]
        return isinstance(node, Constant) and not soft.is_nan(FLOATS[width], literal_bits(node.value, width))

    def is_known(node: Node) -> bool:
        if not (keys or arms(node)) or sizes[node.size_class] not in FLOATS:
            return False
        if key(node) in keys:
            return True
        evident = [
            is_known(x) or (isinstance(x, Constant) and isinstance(x.value, float) and x.value != 0) for x in arms(node)
        ]
        return any(evident) and all(known or is_number(x) for known, x in zip(evident, arms(node), strict=True))

    return frozenset(filter(is_known, nodes(rule.search)))


def _on_floats(rule: Rule, sizes: Sizes, node: Expression) -> bool:
    opcode = opcode_of(rule, sizes, node)
    if opcode.selects:
        return node in known_floats(rule, sizes)
    return any(kind.base == "float" for kind in (opcode.output, *opcode.inputs))


def honoured(rule: Rule, sizes: Sizes, node: Expression) -> frozenset[str]:
    """Those of nsz, nnan and ninf that would count on this node."""
    if rule.dialect.has(Feature.OPCODE_CONTROLS):
        return opcode_of(rule, sizes, node).controls.intersection(FINE_MARKS)
    # Before 26.0 the matcher looked up the float controls of the result's width.
    by_width = rule.dialect.has(Feature.NODE_MARKS) and sizes[node.size_class] in FLOAT_SIZES
    tested = by_width or rule.dialect.has(Feature.FP_MATH_CTRL)
    return frozenset(FINE_MARKS if tested and _on_floats(rule, sizes, node) else ())


def _granted_by_guard(rule: Rule, size: int) -> frozenset[str]:
    """Before marks existed, a rule's condition asked whether the shader preserves signed zeros, NaN or infinity."""
    from nirverify.semantics.guards import read_guard

    formula = read_guard(rule.condition, rule.dialect).formula
    asked = [(x, re.fullmatch(_PRESERVE_TEST.format(size), x.value)) for x in core.variables(formula)]
    excluded = [
        found[1] for x, found in asked if found and core.substitute(formula, {x: bv.const(1, x.width)}) is FALSE
    ]
    return frozenset(mark for what, mark in _PRESERVED.items() if any(what in name for name in excluded))


def grants(rule: Rule, sizes: Sizes) -> Grants:
    # With the marks, the controls moved to the instructions, which can preserve what the shader does not.
    has_guard = "nir_is_float_control_" in (rule.condition or "") and not rule.dialect.has(Feature.NODE_MARKS)
    granted = {}
    for _, node in expressions(rule.search):
        marks = node.marks & honoured(rule, sizes, node) if not node.marks.isdisjoint(FINE_MARKS) else frozenset()
        if has_guard and _on_floats(rule, sizes, node):
            # A comparison has the float controls of its operands' size.
            opcode = opcode_of(rule, sizes, node)
            floats = node if opcode.selects or opcode.output.base == "float" else node.sources[0]
            marks |= _granted_by_guard(rule, sizes[floats.size_class])
        if marks:
            granted[node] = marks
    return granted


def unpreserved(rule: Rule, sizes: Sizes, node: Expression) -> frozenset[str]:
    """The freedoms that a node of the replacement has if no matched instruction forbids them."""
    preserved = [PRESERVE_MARKS[mark] for mark in node.marks if mark in PRESERVE_MARKS]
    return opcode_of(rule, sizes, node).controls.intersection(FINE_MARKS).difference(*preserved)


def can_be_exact(rule: Rule, sizes: Sizes, node: Expression) -> bool:
    return not rule.dialect.has(Feature.OPCODE_CONTROLS) or "exact" in opcode_of(rule, sizes, node).controls


def can_refuse(rule: Rule, sizes: Sizes, node: Expression, mark: str) -> bool:
    """Whether `~` or `contract` on this node can keep the rule from exact code."""
    if mark == "contract" and not rule.dialect.has(Feature.CONTRACT_MARK):
        return False
    if rule.dialect.has(Feature.INEXACT_PASSES_DOWN):
        return any(can_be_exact(rule, sizes, x) for _, x in expressions(node))
    # The mark then covers the whole search, but for arithmetic that may be exact all the same.
    exempt = (x for _, x in expressions(rule.search) if x.ignore_exact)
    return not any(opcode_of(rule, sizes, x).output.base == "float" for x in exempt)


def outermost_exact(rule: Rule, sizes: Sizes, node: Node, path: Path = ()) -> list[Path]:
    """Where `~` belongs to cover the whole node."""
    if not isinstance(node, Expression):
        return []
    if can_be_exact(rule, sizes, node):
        return [path]
    return [
        found for i, source in enumerate(node.sources) for found in outermost_exact(rule, sizes, source, (*path, i))
    ]


def inexact_roots(rule: Rule, sizes: Sizes, marks: frozenset[str] = INEXACT_MARKS) -> dict[Expression, str]:
    """The outermost nodes that are freed with all below them, each with the mark that frees it."""

    def marks_on(node: Expression) -> set[str]:
        return {mark for mark in node.marks & marks if can_refuse(rule, sizes, node, mark)}

    def outermost(node: Expression, covering: set[str]) -> dict[Expression, str]:
        covering = covering | marks_on(node)
        if covering and can_be_exact(rule, sizes, node):
            return {node: "~" if "~" in covering else "contract"}
        operations = [source for source in node.sources if isinstance(source, Expression)]
        roots = {root: mark for source in operations for root, mark in outermost(source, covering).items()}
        # A comparison, fmin or fmax of freed results is part of their identity.
        opcode = opcode_of(rule, sizes, node)
        compares = opcode.inputs[0].base == "float" and not opcode.selection and not can_be_exact(rule, sizes, node)
        if roots and list(roots) == operations and compares:
            return {node: "contract" if "contract" in roots.values() else "~"}
        return roots

    used = {mark for _, node in expressions(rule.search) for mark in marks_on(node)}
    return outermost(rule.search, set() if rule.dialect.has(Feature.INEXACT_PASSES_DOWN) else used) if used else {}


def exact_leaves(rule: Rule, sizes: Sizes, root: Node) -> list[Node]:
    """The leaves of an inexact root that no freed operation reads. Their infinities and NaNs count."""
    if not isinstance(root, Expression):
        return [root]
    if can_be_exact(rule, sizes, root) and not root.ignore_exact:
        exempt = [x for _, x in expressions(root) if x.ignore_exact]
        return [leaf for x in exempt for leaf in x.sources if not isinstance(leaf, Expression)]
    return [leaf for source in root.sources for leaf in exact_leaves(rule, sizes, source)]


def inert_marks(rule: Rule) -> Iterator[tuple[str, Expression]]:
    """Each mark that counts at no size, with its node."""
    for _, node in expressions(rule.search):
        for mark in sorted(node.marks & {*FINE_MARKS, *INEXACT_MARKS}):
            if not any(
                mark in honoured(rule, sizes, node) if mark in FINE_MARKS else can_refuse(rule, sizes, node, mark)
                for sizes in rule.assignments
            ):
                yield mark, node
