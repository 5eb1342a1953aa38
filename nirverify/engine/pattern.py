"""A rule's search, prepared for matching as nir_search.c does it."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import NamedTuple

from nirverify.analysis.policy import Policy
from nirverify.ir import instruction as ir
from nirverify.ir.constants import as_float
from nirverify.ir.instruction import ALU, CONSTANT, IDENTITY, Instruction, Source, Swizzle
from nirverify.rules.instances import widths_of
from nirverify.rules.signatures import signatures_of
from nirverify.rules.tree import Constant, Expression, Node, Rule, Variable, nodes
from nirverify.semantics.condition import VariableCondition
from nirverify.semantics.conditions import variable_conditions
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import FLOATS
from nirverify.terms import softfloat as soft

MAX_COMMUTED = 8
REFUSED_BY = {"nsz": ir.PRESERVE_SZ, "ninf": ir.PRESERVE_INF, "nnan": ir.PRESERVE_NAN}
_REFUSED_BELOW = {"~": ir.EXACT, "contract": ir.NO_CONTRACT}  # on the marked node and all beneath it
_NONE = VariableCondition("")


class Obstacle(Enum):
    OPCODE = "opcode"
    SIZE = "bit size"
    FLAGS = "float controls"
    SWIZZLE = "swizzle"
    LITERAL = "literal"
    NOT_CONSTANT = "not a constant"
    OTHER_VALUE = "another value"
    CONDITION = "condition"


class Stop(NamedTuple):
    obstacle: Obstacle
    search: Search
    value: Instruction
    condition: str


def distance(stops: list[Stop]) -> int:
    """How far from a match. Another opcode weighs more the more of the search lies beneath it."""
    weights = {Obstacle.LITERAL: 2, Obstacle.NOT_CONSTANT: 2, Obstacle.OTHER_VALUE: 2}
    return sum(
        2 + sum(1 for _ in nodes(stop.search.node))
        if stop.obstacle is Obstacle.OPCODE
        else weights.get(stop.obstacle, 1)
        for stop in stops
    )


class Match:
    """One attempt. It fails at the first obstacle, unless it is `lenient` and so lists them all."""

    __slots__ = ("bound", "consulted", "direction", "flags", "lenient", "obstacles", "variables")

    def __init__(self, lenient: bool = False) -> None:
        self.lenient = lenient
        self.obstacles: list[Stop] = []
        self.variables: dict[str, tuple[Instruction, Swizzle]] = {}
        # Each expression, and each variable with a condition, with what it matched and the source that led there.
        self.bound: list[tuple[Search, Instruction, Swizzle, Source | None]] = []
        self.direction = 0  # a bit for each commutative expression, set where its sources are swapped
        self.consulted = 0  # the bits of `direction` that the attempt has depended on
        self.flags = 0  # of the instructions matched

    def restart(self, direction: int, keep_flags: bool = False) -> None:
        self.direction = direction
        self.consulted = 0
        self.variables = {}
        self.bound = []
        if not keep_flags:
            self.flags = 0

    def passes(self, obstacle: Obstacle, node: Search, value: Instruction, condition: str = "") -> bool:
        if self.lenient:
            self.obstacles.append(Stop(obstacle, node, value, condition))
        return self.lenient


class Search:
    """`conditions` are left to the caller, who tests them once the shape has matched."""

    __slots__ = ("children", "conditions", "node", "sizes")
    node: Node
    sizes: frozenset[int]
    conditions: tuple[str, ...]
    children: list[tuple[Search, int, bool]]  # each with its source's index, and whether that has a fixed size

    def match(self, match: Match, value: Instruction, swizzle: Swizzle, source: Source | None) -> bool:
        raise NotImplementedError

    def could_match(self, value: Instruction) -> bool:
        """A quick test. False means that no swizzle or order of sources can match."""
        return value.bits in self.sizes


class LiteralSearch(Search):
    __slots__ = ("encodings",)

    def __init__(self, node: Constant, sizes: frozenset[int], signed_zeros: bool) -> None:
        self.node, self.sizes, self.conditions, self.children = node, sizes, (), []
        self.encodings = {size: self._encodings(node.value, size, signed_zeros) for size in sizes}

    @staticmethod
    def _encodings(value: float, size: int, signed_zeros: bool) -> tuple[int, ...]:
        if isinstance(value, float) and size not in FLOATS:
            return ()
        bits = literal_bits(value, size)
        if not isinstance(value, float):
            return (bits,)
        if value == 0 and not signed_zeros:
            return (0, soft.sign_bit(FLOATS[size]))
        return (bits,) if as_float(bits, size) == value else ()

    def match(self, match: Match, value: Instruction, swizzle: Swizzle, source: Source | None) -> bool:
        if value.kind is CONSTANT:
            accepted = self.encodings.get(value.bits, ())
            for component in swizzle:
                if value.values[component] not in accepted:
                    break
            else:
                return True
        return match.passes(Obstacle.LITERAL, self, value)

    def could_match(self, value: Instruction) -> bool:
        return value.kind is CONSTANT and not set(value.values).isdisjoint(self.encodings.get(value.bits, ()))


class VariableSearch(Search):
    __slots__ = ("constant", "every_occurrence", "is_constant", "is_tested", "name")

    def __init__(self, node: Variable, sizes: frozenset[int], dialect: Dialect, is_first: bool) -> None:
        self.node, self.sizes, self.children = node, sizes, []
        self.name, self.constant = node.name, node.constant
        self.every_occurrence = dialect.has(Feature.EVERY_OCCURRENCE)
        self.is_constant: bool | None = None  # where `#` or the condition settles that
        self.is_tested = is_first or self.every_occurrence
        if self.is_tested:
            condition = variable_conditions(dialect).get(node.condition, _NONE) if node.condition else _NONE
            if node.constant or condition.constants_only or condition.never_constant:
                self.is_constant = not condition.never_constant
        self.conditions = tuple(filter(None, (node.condition, node.producer_type and f"@{node.producer_type}")))

    def match(self, match: Match, value: Instruction, swizzle: Swizzle, source: Source | None) -> bool:
        if value.bits not in self.sizes and not match.passes(Obstacle.SIZE, self, value):
            return False
        earlier = match.variables.get(self.name)
        if earlier is None:
            match.variables[self.name] = (value, swizzle)
        else:
            known, lanes = earlier
            if len(lanes) != len(swizzle):  # Mesa pads the first swizzle with x, and compares only what is read here
                lanes = (lanes + (0,) * len(swizzle))[: len(swizzle)]
            if (known is not value or lanes != swizzle) and not match.passes(Obstacle.OTHER_VALUE, self, value):
                return False
            if not self.every_occurrence:
                return True
        if self.constant and value.kind is not CONSTANT and not match.passes(Obstacle.NOT_CONSTANT, self, value):
            return False
        if self.conditions:
            match.bound.append((self, value, swizzle, source))
        return True

    def could_match(self, value: Instruction) -> bool:
        return value.bits in self.sizes and self.is_constant in (None, value.kind is CONSTANT)


class ExpressionSearch(Search):
    __slots__ = ("collected", "commuted", "fixed_result", "lane", "opcodes", "orders", "refused")
    opcodes: frozenset[str]
    refused: int  # the flags that stop it
    collected: int  # the flags that the replacement inherits from it
    commuted: int  # its bit in Match.direction, or 0
    lane: int | None
    fixed_result: bool
    orders: tuple[list[tuple[Search, int, bool]], ...]  # the children in each direction

    def match(self, match: Match, value: Instruction, swizzle: Swizzle, source: Source | None) -> bool:
        if value.opcode not in self.opcodes or value.kind is not ALU:
            return match.passes(Obstacle.OPCODE, self, value)
        if value.bits not in self.sizes and not match.passes(Obstacle.SIZE, self, value):
            return False
        if value.flags:
            match.flags |= value.flags & self.collected
            if value.flags & self.refused and not match.passes(Obstacle.FLAGS, self, value):
                return False
        unswizzled = swizzle == IDENTITY[value.components]
        if self.lane is not None or (self.fixed_result and not unswizzled):
            wanted = IDENTITY[len(swizzle)] if self.lane is None else (self.lane,)
            if swizzle != wanted and not match.passes(Obstacle.SWIZZLE, self, value):
                return False
        match.bound.append((self, value, swizzle, source))
        match.consulted |= self.commuted
        sources = value.sources
        for search, index, whole in self.orders[1 if match.direction & self.commuted else 0]:
            source = sources[index]
            lanes = source.swizzle if unswizzled or whole else tuple([source.swizzle[lane] for lane in swizzle])
            if not search.match(match, source.value, lanes, source):
                return False
        return True

    def could_match(self, value: Instruction) -> bool:
        return value.kind is not CONSTANT and value.bits in self.sizes and not value.flags & self.refused

    def could_match_sources(self, value: Instruction) -> bool:
        """Depends only on the instruction's opcode, and on its and its sources' widths, flags and constants."""
        if value.opcode in self.opcodes and self.could_match(value):
            sources = value.sources
            for order in self.orders:
                for search, index, _ in order:
                    if not search.could_match(sources[index].value):
                        break
                else:
                    return True
        return False


def _equivalent(a: Node, b: Node) -> bool:
    """Mesa does not swap two sources that look alike, whatever their conditions."""
    if isinstance(a, Expression) and isinstance(b, Expression):
        return a.opcode == b.opcode and all(map(_equivalent, a.sources, b.sources))
    if isinstance(a, Variable) and isinstance(b, Variable):
        return a.name == b.name
    return isinstance(a, Constant) and isinstance(b, Constant) and a.value == b.value


class Pattern:
    """A rule, ready to be matched.

    `foreign` says that just one of the rule's dialect and the dump's has fp_math_ctrl. A match is then refused if
    either would refuse it. The sizes that `check` covers leave out 1-bit arithmetic, which Mesa does match.
    """

    def __init__(self, rule: Rule, foreign: bool, policy: Policy) -> None:
        self.rule = rule
        self.passes_down = rule.dialect.has(Feature.INEXACT_PASSES_DOWN)
        self.unites_controls = rule.dialect.has(Feature.UNION_OF_CONTROLS)
        self.foreign = foreign
        self._signatures, self._opcodes = signatures_of(rule.dialect), opcodes_of(rule.dialect)
        self.commuted = 0
        self.first_occurrences: dict[str, Variable] = {}
        expressions = (node for node in nodes(rule.search) if isinstance(node, Expression))
        self.wholly_inexact = not self.passes_down and any("~" in node.marks for node in expressions)
        self.stays_out_of_modes = "~" in rule.search.marks and (foreign or not rule.dialect.has(Feature.FP_MATH_CTRL))
        one_bit = [not policy.checked_shapes_only and not fixed and not rule.unbuildable for fixed in rule.fixed_sizes]
        self.sizes = [
            frozenset([sizes[size_class] for sizes in rule.assignments] + [1] * extra)
            for size_class, extra in enumerate(one_bit)
        ]
        self.root = self._expression(rule.search, 0)
        heeds_preserves = self.stays_out_of_modes or ("~" in rule.search.marks and not self.passes_down)
        if heeds_preserves and rule.dialect.has(Feature.FLOAT_MODES):
            self.root.refused |= ir.PRESERVE
        self.directions = 1 << min(self.commuted, MAX_COMMUTED)

    @cached_property
    def checked_components(self) -> int:
        """The widest result that the proof covers."""
        return 1 if widths_of(self.rule).assumes_scalar else 16

    def _search(self, node: Node, inherited: int) -> Search:
        if isinstance(node, Expression):
            return self._expression(node, inherited)
        sizes, dialect = self.sizes[node.size_class], self.rule.dialect
        if isinstance(node, Variable):
            return VariableSearch(node, sizes, dialect, self.first_occurrences.setdefault(node.name, node) is node)
        return LiteralSearch(node, sizes, dialect.has(Feature.SIGNED_ZERO_LITERALS))

    def _expression(self, node: Expression, inherited: int) -> ExpressionSearch:
        output, inputs, result_sizes = self._signatures[node.opcode]
        search = ExpressionSearch()
        search.node, search.sizes, search.conditions = node, self.sizes[node.size_class], node.conditions
        names = [node.opcode] if result_sizes is None else [f"{node.opcode}{size}" for size in result_sizes]
        search.opcodes = frozenset(names)
        search.lane, search.fixed_result = node.swizzle, output.components > 0
        search.refused = 0
        for mark in node.marks:
            inherited |= _REFUSED_BELOW.get(mark, 0) if self.passes_down or mark == "contract" else 0
            search.refused |= REFUSED_BY.get(mark, 0)
        search.refused |= inherited
        exact = 0 if node.ignore_exact else ir.EXACT
        search.collected = ir.FLOAT_CONTROLS if self.unites_controls or self.foreign else exact
        if self.wholly_inexact:
            search.refused |= ir.FLOAT_CONTROLS if self.foreign else exact

        commutative = result_sizes is None and self._opcodes[node.opcode].commutative
        search.commuted = 0
        if commutative and not _equivalent(*node.sources[:2]):
            search.commuted = 1 << self.commuted if self.commuted < MAX_COMMUTED else 0
            self.commuted += 1
        search.children = straight = [
            (self._search(source, inherited), index, inputs[index].components > 0)
            for index, source in enumerate(node.sources)
        ]
        search.orders = (straight,)
        if search.commuted:
            search.orders += ([(child, index ^ 1 if index < 2 else index, whole) for child, index, whole in straight],)
        return search
