"""A pass's rules as entries of nir_search_value_union, and what such entries cannot say."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from nirverify.analysis.policy import AS_MESA
from nirverify.engine.pattern import ExpressionSearch, Pattern, Search
from nirverify.engine.replace import ADDED_BY
from nirverify.errors import InputError
from nirverify.ir import instruction as ir
from nirverify.rules.text import opcode_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Variable, nodes
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.opcodes import native_opcodes, unsized_conversions

VERSIONS = ((26, 1), (26, 2))  # whose nir_search.h has this layout
MAX_VARIABLES = 24
MAX_INDEX = 0xFFFF
MAX_CONDITION_INDEX = 0x7FFF
_CONTROLS = {
    "nir_fp_exact": ir.EXACT,
    "nir_fp_no_contract": ir.NO_CONTRACT,
    "nir_fp_preserve_signed_zero": ir.PRESERVE_SZ,
    "nir_fp_preserve_inf": ir.PRESERVE_INF,
    "nir_fp_preserve_nan": ir.PRESERVE_NAN,
}


class SearchValue(NamedTuple):
    kind: str  # the member of the union
    bit_size: int
    fields: tuple[tuple[str, object], ...]


def c_opcode(name: str, dialect: Dialect) -> str:
    return f"nir_search_op_{name}" if name in unsized_conversions(dialect) else f"nir_op_{name}"


def require_expressible(rule: Rule) -> None:
    if rule.dialect.version not in VERSIONS:
        raise InputError(
            f"this rule is read as one of Mesa {rule.dialect}, and a proof holds for its own era alone; "
            "the tables are for 26.1 and 26.2",
            rule.place,
        )
    for feature in _beyond_the_layout(rule):
        raise InputError(f"the tables of Mesa {rule.dialect} cannot express {feature}", rule.place)


def _beyond_the_layout(rule: Rule) -> Iterator[str]:
    if rule.when is not None:
        yield "when(...)"
    if len(_variables(rule)) > MAX_VARIABLES:
        yield f"more than {MAX_VARIABLES} variables in a rule"
    native, conversions = native_opcodes(rule.dialect), unsized_conversions(rule.dialect)
    for node in (*nodes(rule.search), *nodes(rule.replace)):
        if isinstance(node, Variable) and node.producer_type:
            yield f"the type in '{node.name}@{node.producer_type}'"
        if isinstance(node, Expression):
            features = {
                f"{node.opcode}, an opcode of another era": node.opcode not in native
                and node.opcode not in conversions,
                "ignore_exact": node.ignore_exact,
                f"(vec{node.components})": node.components is not None,
                f"more than one condition, as in '{opcode_text(node)}'": len(node.conditions) > 1,
            }
            yield from filter(features.get, features)


def _variables(rule: Rule) -> dict[str, Variable]:
    return {node.name: node for node in nodes(rule.search) if isinstance(node, Variable)}


def _controls(flags: int) -> str:
    names = []
    for name, bits in _CONTROLS.items():
        if flags & bits == bits:
            names.append(name)
            flags &= ~bits
    return " | ".join(names)


def _braced(numbers: tuple[int, ...]) -> str:
    return f"{{ {', '.join(map(str, numbers))} }}"


class Values:
    """Each dictionary numbers its keys in order. Equal entries are stored once."""

    def __init__(self) -> None:
        self.entries: dict[SearchValue, int] = {}
        self.expression_conditions: dict[str, int] = {}
        self.variable_conditions: dict[str, int] = {}

    def add(self, rule: Rule) -> tuple[int, int]:
        """The indices of the search and of the replacement."""
        require_expressible(rule)
        variables = _variables(rule)
        self._rule = rule
        self._numbers = {name: number for number, name in enumerate(variables)}
        self._sized_as = {variable.size_class: -1 - self._numbers[name] for name, variable in variables.items()}
        pattern = Pattern(rule, foreign=False, policy=AS_MESA)
        indices = self._search(pattern.root, pattern.directions.bit_length() - 1), self._replacement(rule.replace)
        conditions = max(len(self.expression_conditions), len(self.variable_conditions))
        if len(self.entries) > MAX_INDEX + 1 or conditions > MAX_CONDITION_INDEX + 1:
            raise InputError("with this rule, the pass outgrows its 16-bit indices; split it", rule.place)
        return indices

    def _search(self, search: Search, commuted: int = 0) -> int:
        """Mesa reads the count of commutative expressions at the root alone."""
        node, bits = search.node, self._rule.fixed_sizes[search.node.size_class]
        if not isinstance(node, Expression):
            return self._leaf(node, bits, searching=True)
        assert isinstance(search, ExpressionSearch)
        return self._expression(
            node,
            bits,
            tuple([self._search(child) for child, _, _ in search.children]),
            fp_math_ctrl_exclude=_controls(search.refused),
            src1_is_const=len(node.sources) > 1 and isinstance(node.sources[1], Constant),
            comm_expr_idx=search.commuted.bit_length() - 1,
            comm_exprs=commuted,
            cond_index=self._condition(self.expression_conditions, next(iter(node.conditions), None)),
        )

    def _replacement(self, node: Node) -> int:
        # A width that is neither fixed nor a variable's is the root's, which 0 stands for.
        bits = self._rule.fixed_sizes[node.size_class] or self._sized_as.get(node.size_class, 0)
        if not isinstance(node, Expression):
            return self._leaf(node, bits, searching=False)
        added = 0
        for mark in node.marks:
            added |= ADDED_BY.get(mark, 0)
        sources = tuple([self._replacement(source) for source in node.sources])
        return self._expression(node, bits, sources, fp_math_ctrl_add=_controls(added), comm_expr_idx=-1, cond_index=-1)

    def _expression(self, node: Expression, bits: int, sources: tuple[int, ...], **fields: object) -> int:
        opcode, swizzle = c_opcode(node.opcode, self._rule.dialect), -1 if node.swizzle is None else node.swizzle
        return self._entry("expression", bits, opcode=opcode, srcs=_braced(sources), swizzle=swizzle, **fields)

    def _leaf(self, node: Constant | Variable, bits: int, searching: bool) -> int:
        if isinstance(node, Constant):
            value = node.value
            data = int.from_bytes(struct.pack(">d", value), "big") if isinstance(value, float) else value % (1 << 64)
            return self._entry("constant", bits, type=f"nir_type_{type(value).__name__}", data=f"{{ {data:#x}ull }}")
        return self._entry(
            "variable",
            bits,
            variable=self._numbers[node.name],
            is_constant=node.constant,
            cond_index=self._condition(self.variable_conditions, node.condition),
            swizzle=not searching and _braced(node.swizzle or ir.IDENTITY[16]),
        )

    @staticmethod
    def _condition(table: dict[str, int], name: str | None) -> int:
        return -1 if name is None else table.setdefault(name, len(table))

    def _entry(self, kind: str, bits: int, **fields: object) -> int:
        """C sets the fields that are left out to zero."""
        given = tuple([(name, "true" if value is True else value) for name, value in fields.items() if value])
        return self.entries.setdefault(SearchValue(kind, bits, given), len(self.entries))
