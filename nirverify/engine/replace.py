"""Builds a rule's replacement, as nir_search.c does it."""

from __future__ import annotations

from nirverify.engine.automaton import CONST_STATE
from nirverify.engine.folding import Read
from nirverify.engine.matcher import Matcher, matched_sizes
from nirverify.engine.pattern import Match, Pattern
from nirverify.ir import instruction as ir
from nirverify.ir.instruction import ALU, CONSTANT, IDENTITY, Instruction, alu_of
from nirverify.ir.shader import Function
from nirverify.ir.types import COPIES
from nirverify.rules.signatures import signatures_of
from nirverify.rules.tree import Constant, Expression, Node, Variable
from nirverify.semantics.dialect import Feature
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.opcodes import opcodes_of

ADDED_BY = {
    "!": ir.EXACT,
    "preserve_sz": ir.PRESERVE_SZ,
    "preserve_nan_inf": ir.PRESERVE_NAN | ir.PRESERVE_INF,
    "preserve_nan_inf_sz": ir.PRESERVE,
}
_CARRIED_AS = {"nsz": ir.PRESERVE_SZ, "ninf": ir.PRESERVE_INF, "nnan": ir.PRESERVE_NAN, "exact": ir.EXACT}
_BUILT_AT_THEIR_SOURCE = frozenset(("fneg", "fabs", "ineg", "iabs", "inot"))  # which keeps live ranges short
_NOT_FOLDED_INTO_SELECTS = COPIES | {"fneg"} | {f"{kind}2{kind}{bits}" for kind in "iu" for bits in (8, 16, 32)}
_FOLDABLE = ("load_const", "bcsel")
_ZEROS = (0,) * 16


class Builder:
    """Makes instructions before `before`, gives each its state, and lists it in `created`."""

    def __init__(self, function: Function, matcher: Matcher, shader_flags: dict[int, int]) -> None:
        dialect = matcher.rule_set.dialect
        self.function, self.matcher, self.shader_flags = function, matcher, shader_flags
        self.signatures = signatures_of(dialect)
        self.folds = dialect.has(Feature.FOLDED_REPLACEMENTS)
        self.composes_swizzles = dialect.has(Feature.COMPOSED_SWIZZLES)
        self.carried: dict[str, int] = {}
        self.dump_opcodes = opcodes_of(matcher.dump)
        self.dump_has_controls = matcher.dump.has(Feature.FP_MATH_CTRL)
        self.dump_masks_controls = matcher.dump.has(Feature.OPCODE_CONTROLS)
        self.before = function.end
        self.created: list[Instruction] = []

    def start(self, before: Instruction) -> None:
        self.before, self.created = before, []

    def build(self, pattern: Pattern, match: Match, root: Instruction) -> Read:
        first = root.sources[0].value
        self.start(first.next if root.opcode in _BUILT_AT_THEIR_SOURCE and first.kind is ALU else root)
        self.pattern, self.match, self.root = pattern, match, root
        united = pattern.unites_controls or pattern.foreign
        self.flags = match.flags if united else match.flags | root.flags & ir.PRESERVE
        return self._node(pattern.rule.replace, root.components)

    def constant(self, bits: int, values: tuple[int, ...]) -> Instruction:
        made = self.function.constant(bits, values, self.before)
        made.state = CONST_STATE
        self.created.append(made)
        return made

    def alu(self, opcode: str, bits: int, components: int, sources: list[Read], flags: int = 0) -> Instruction:
        made = self.function.insert(alu_of(opcode, bits, components, sources, flags), self.before)
        made.state = self.matcher.state_of(made)
        self.created.append(made)
        return made

    def _bits(self, node: Node) -> int:
        if fixed := self.pattern.rule.fixed_sizes[node.size_class]:
            return fixed
        if node.size_class == self.pattern.rule.search.size_class:
            return self.root.bits
        return matched_sizes(self.pattern, self.match)[node.size_class]

    def _node(self, node: Node, components: int) -> Read:
        if isinstance(node, Variable):
            value, swizzle = read = self.match.variables[node.name]
            if not node.swizzle and len(swizzle) == components:
                return read
            if node.swizzle:
                swizzle = tuple([(swizzle + _ZEROS)[lane] for lane in node.swizzle + _ZEROS[:components]])
            return value, (swizzle + _ZEROS)[:components]
        bits = self._bits(node)
        if isinstance(node, Constant):
            return self.constant(bits, (literal_bits(node.value, bits),)), _ZEROS[:components]
        made = self._expression(node, bits, components)
        # For a component that does not exist Mesa builds invalid NIR. We read x, and validation reports it.
        if node.swizzle is not None:
            return made, (node.swizzle if node.swizzle < made.components else 0,) * components
        whole = IDENTITY[made.components]
        return made, whole if made.components == components else (whole + _ZEROS)[:components]

    def _expression(self, node: Expression, bits: int, components: int) -> Instruction:
        output, inputs, result_sizes = self.signatures[node.opcode]
        opcode = node.opcode if result_sizes is None else f"{node.opcode}{bits}"
        components = node.components or output.components or components
        sources: list[Read] = []
        for source in node.sources:  # too few to repay a comprehension's call
            sources.append(self._node(source, inputs[len(sources)].components or components))
        may_fold = self.folds and sources[0][0].opcode in _FOLDABLE
        if may_fold and (made := self.folded(opcode, bits, components, sources)):
            return made
        flags = self.flags
        for mark in node.marks:
            flags |= ADDED_BY.get(mark, 0)
        return self.alu(opcode, bits, components, sources, flags and self._as_the_dump_has_them(opcode, sources, flags))

    def _as_the_dump_has_them(self, opcode: str, sources: list[Read], flags: int) -> int:
        if not self.dump_has_controls:
            beyond_shader = flags & ir.PRESERVE & ~self.shader_flags.get(sources[0][0].bits, ir.PRESERVE)
            return flags | ir.EXACT if self.pattern.foreign and beyond_shader else flags
        if self.pattern.foreign and flags & ~self.flags & ir.EXACT:  # an older `!` also kept NaN, Inf and zero signs
            flags |= ir.PRESERVE
        if not self.dump_masks_controls:
            return flags
        if opcode not in self.carried:
            self.carried[opcode] = sum(_CARRIED_AS[control] for control in self.dump_opcodes[opcode].controls)
        return flags & self.carried[opcode]

    def folded(self, opcode: str, bits: int, components: int, sources: list[Read]) -> Instruction | None:
        """A constant, or a select between two where the sources are constants and such selects on one condition."""
        condition = None
        for value, _ in sources:
            if value.kind is not CONSTANT:
                if not _selects_constants(value) or condition not in (None, value.sources[0].value):
                    return None
                condition = value.sources[0].value
        fold = self.matcher.folder.fold
        if condition is None:
            values = fold(opcode, bits, components, sources)
            return self.constant(bits, values) if values else None
        if bits > 32 or opcode in _NOT_FOLDED_INTO_SELECTS:
            return None
        then, otherwise = (fold(opcode, bits, components, [_arm(x, side) for x in sources]) for side in (1, 2))
        if not then or not otherwise:
            return None
        arms = [(self.constant(bits, values), IDENTITY[components]) for values in (then, otherwise)]
        return self.alu("bcsel", bits, components, [(condition, _ZEROS[:components]), *arms])


def _selects_constants(value: Instruction) -> bool:
    """Mesa folds into nir_op_bcsel, and no other select."""
    if value.opcode != "bcsel" or value.kind is not ALU or value.components > 1:
        return False
    condition, then, otherwise = value.sources
    return condition.value.components == 1 and then.value.kind is CONSTANT and otherwise.value.kind is CONSTANT


def _arm(read: Read, side: int) -> Read:
    value, swizzle = read
    return read if value.kind is CONSTANT else (value.sources[side].value, value.sources[side].swizzle * len(swizzle))
