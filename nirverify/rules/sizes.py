"""Bit-size inference: which nodes share a width, and the widths at which a rule can fire.

The search alone decides where a rule matches. The replacement must take each width from a variable, from the
search's root or from its own text, and may add no constraint.
"""

from __future__ import annotations

import itertools
import math
import re
from functools import lru_cache
from typing import NamedTuple

from nirverify.errors import InputError
from nirverify.rules import limits
from nirverify.rules.signatures import INT_SIZES, signatures_of, type_sizes
from nirverify.rules.text import source_text
from nirverify.rules.tree import Constant, Expression, Node, Sizes, Unbuildable, Variable, nodes
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.opcode import Opcode
from nirverify.semantics.opcodes import boolean_selects, opcodes_of

# Logic, equality and moves. Selects apart, no front end applies any other integer opcode to a 1-bit value.
_ACTS_ON_BOOLEANS = re.compile(r"iand|ior|ixor|inot|(ieq|ine|i2b|vec)\d*|b\d*(all_iequal|any_inequal)\d+|i?mov")


class Sizing(NamedTuple):
    assignments: tuple[Sizes, ...]
    fixed_sizes: Sizes
    unbuildable: tuple[Unbuildable, ...]


def infer_sizes(search: Expression, replace: Node, dialect: Dialect) -> Sizing:
    """Fills in the `size_class` of freshly built nodes. Class 0 is the root's."""
    return _Inference(dialect).run(search, replace)


def resolve(node: Expression, sizes: Sizes, dialect: Dialect) -> tuple[Opcode, int]:
    """The real opcode at a node, and the width of its unsized operands and result."""
    opcodes = opcodes_of(dialect)
    result = sizes[node.size_class]
    is_conversion = signatures_of(dialect)[node.opcode].result_sizes is not None
    opcode = opcodes[f"{node.opcode}{result}" if is_conversion else node.opcode]
    for kind, source in zip(opcode.inputs, node.sources, strict=True):
        if not kind.bits:
            return opcode, sizes[source.size_class]
    # With nothing unsized, Mesa's constant folder passes 32.
    return opcode, 32 if opcode.output.bits else result


class _Class:
    """Nodes of one width, as a union-find tree."""

    __slots__ = ("bits", "known", "parent")

    def __init__(self, bits: int = 0, known: bool = False) -> None:
        self.parent: _Class | None = None
        self.bits = bits
        self.known = known  # once the search has matched

    def find(self) -> _Class:
        while self.parent:
            self.parent, self = self.parent.parent or self.parent, self.parent
        return self


_Use = tuple[Node, _Class, Sizes]
"""A node needs its class to have one of these widths."""


class _Inference:
    def __init__(self, dialect: Dialect) -> None:
        self.signatures = signatures_of(dialect)
        self.type_sizes = type_sizes(dialect)
        self.searching = True
        self.fixed: dict[int, _Class] = {}
        self.variables: dict[str, _Class] = {}
        self.members: list[tuple[Node, _Class]] = []
        self.uses: list[_Use] = []
        self.booleans: list[_Class] = []
        self.arithmetic: list[_Class] = []

    def run(self, search: Expression, replace: Node) -> Sizing:
        # A variable's width holds for the search even where only the replacement states it.
        for node in nodes(replace):
            if isinstance(node, Variable) and node.bits:
                self.variable(node)
        root = self.visit(search)
        matched = self.matched_sizes(root)
        for size_class in matched:
            size_class.known = True

        self.searching, self.uses = False, []
        self.tie(root, self.visit(replace), "the search", "the replacement")
        numbers = {size_class: number for number, size_class in enumerate(matched)}
        for member, size_class in self.members:
            size_class = size_class.find()
            if not size_class.known:
                raise InputError(
                    f"nothing gives {_named(member)} in the replacement a bit size; "
                    "use a sized opcode, such as 'b2f32' or 'iadd@32'"
                )
            member.size_class = numbers.setdefault(size_class, len(numbers))

        domains = tuple([matched.get(size_class, (size_class.bits,)) for size_class in numbers])
        assignments, unbuildable = self.split_buildable(_assignments(domains), domains, numbers)
        return Sizing(assignments, tuple([size_class.bits for size_class in numbers]), unbuildable)

    def visit(self, node: Node) -> _Class:
        if isinstance(node, Variable):
            own = self.variable(node)
        elif isinstance(node, Expression):
            own = self.expression(node)
        else:
            own = self.constant(node)
        self.members.append((node, own))
        return own

    def constant(self, node: Constant) -> _Class:
        if isinstance(node.value, bool):
            return self.of_width(self.type_sizes["bool"][0])
        own = _Class()
        if isinstance(node.value, float):
            self.uses.append((node, own, self.type_sizes["float"]))
        return own

    def variable(self, node: Variable) -> _Class:
        own = self.variables.get(node.name) or self.variables.setdefault(node.name, _Class())
        bits = node.bits or (node.producer_type == "bool" and self.type_sizes["bool"][0])
        if bits:
            self.tie(self.of_width(bits), own, node, f"'{node.name}' elsewhere")
        if node.producer_type:
            self.uses.append((node, own, self.type_sizes[node.producer_type]))
        return own

    def expression(self, node: Expression) -> _Class:
        output, inputs, result_sizes = self.signatures[node.opcode]
        sources = [self.visit(source) for source in node.sources]
        unsized: tuple[_Class, Node] | None = None
        for kind, source, size_class in zip(inputs, node.sources, sources, strict=True):
            if kind.bits:
                self.tie(size_class, self.of_width(kind.bits), source, f"that source of {node.opcode}")
                continue
            self.use(node, size_class, kind.base)
            if unsized:
                self.tie(unsized[0], size_class, unsized[1], source, node)
            unsized = unsized or (size_class, source)

        if result_sizes is not None:
            own = _Class()
            self.uses.append((node, own, result_sizes))
        elif output.bits:
            own = self.of_width(output.bits)
        else:
            own = unsized[0] if unsized else _Class()
            self.use(node, own, output.base)
        if node.bits:
            self.tie(self.of_width(node.bits), own, f"'{node.opcode}@{node.bits}'", "its result", node)
        return own

    def use(self, node: Expression, size_class: _Class, base: str) -> None:
        self.uses.append((node, size_class, self.type_sizes[base]))
        if base == "bool":
            self.booleans.append(size_class)
        elif self.searching and not _acts_on_booleans(node.opcode):
            self.arithmetic.append(size_class)

    def of_width(self, bits: int) -> _Class:
        return self.fixed.get(bits) or self.fixed.setdefault(bits, _Class(bits, known=True))

    def tie(self, a: _Class, b: _Class, a_name: Node | str, b_name: Node | str, within: Node | None = None) -> None:
        a, b = a.find(), b.find()
        if a is b:
            return
        if not (a.known and b.known):
            loose, kept = (b, a) if a.known else (a, b)
            loose.parent = kept
            return
        where = f" in {_named(within)}" if within else ""
        clash = (
            f"bit sizes clash{where}: {_named(a_name)} has {self.width(a)}, but {_named(b_name)} has {self.width(b)}"
        )
        raise InputError(clash if a.bits and b.bits else f"{clash}; the search must make them equal, as with 'a@32'")

    def width(self, size_class: _Class) -> str:
        if size_class.bits:
            return f"{size_class.bits} bit{'s' * (size_class.bits > 1)}"
        names = (name for name, other in self.variables.items() if other.find() is size_class)
        return next((f"the size of {name}" for name in names), "any size")

    def matched_sizes(self, root: _Class) -> dict[_Class, tuple[int, ...]]:
        """The widths that each class of the search can have in a shader."""
        found = dict.fromkeys([root.find(), *[size_class.find() for _, size_class in self.members]])
        never_one_bit = {c.find() for c in self.arithmetic} - {c.find() for c in self.booleans}
        matched = {
            c: _common(INT_SIZES, (c.bits,)) if c.bits else INT_SIZES[1:] if c in never_one_bit else INT_SIZES
            for c in found
        }
        for _, size_class, sizes in self.uses:
            size_class = size_class.find()
            matched[size_class] = _common(matched[size_class], sizes)
        return matched

    def split_buildable(
        self, assignments: tuple[Sizes, ...], domains: tuple[Sizes, ...], numbers: dict[_Class, int]
    ) -> tuple[tuple[Sizes, ...], tuple[Unbuildable, ...]]:
        """Mesa's generator does not check that a replacement's opcodes and literals exist at every matched width."""
        reasons: dict[tuple[int, int], str] = {}
        for node, size_class, sizes in self.uses:
            number = numbers[size_class.find()]
            for size in domains[number]:
                if size not in sizes and (number, size) not in reasons:
                    reasons[number, size] = f"{_named(node)} in the replacement has no {size}-bit form"
        if not reasons or not assignments:
            return assignments, ()
        faults = {sizes: next(filter(None, map(reasons.get, enumerate(sizes))), None) for sizes in assignments}
        buildable = tuple(sizes for sizes, reason in faults.items() if not reason)
        return buildable, tuple(Unbuildable(sizes, reason) for sizes, reason in faults.items() if reason)


@lru_cache(maxsize=1024)
def _common(sizes: Sizes, others: Sizes) -> Sizes:
    return tuple(size for size in sizes if size in others)


@lru_cache(maxsize=1024)
def _acts_on_booleans(opcode: str) -> bool:
    return opcode in boolean_selects() or bool(_ACTS_ON_BOOLEANS.fullmatch(opcode))


@lru_cache(maxsize=512)
def _assignments(domains: tuple[Sizes, ...]) -> tuple[Sizes, ...]:
    if math.prod(map(len, domains)) > limits.RULE_ASSIGNMENTS:
        raise InputError(f"more than {limits.RULE_ASSIGNMENTS:,} combinations of bit sizes; fix some, as with 'a@32'")
    return tuple(sorted(itertools.product(*domains), key=sum))


def _named(subject: Node | str) -> str:
    text = subject if isinstance(subject, str) else source_text(subject)
    return text if len(text) <= 70 else text[:67] + "..."
