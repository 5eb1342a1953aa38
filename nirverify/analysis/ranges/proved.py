"""The proved analysis: the classes that each component of a value may be in."""

from __future__ import annotations

from nirverify.analysis.ranges.classes import ANYTHING, Classes, class_of, named, union
from nirverify.analysis.ranges.conditions import admitted
from nirverify.analysis.ranges.domain import Domain, Node
from nirverify.analysis.ranges.steps import Step, factors_of
from nirverify.analysis.ranges.transfers import TRANSFERS, transfer
from nirverify.ir.instruction import ALU, CONSTANT, PRESERVE_SZ, Source, Swizzle
from nirverify.ir.types import COPIES
from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcodes import boolean_selects
from nirverify.terms import FLOATS

UNKNOWN = {"float": ANYTHING, "int": named("zowOW"), "bool": named("zowOW"), "uint": named("zow")}
_MOVES = COPIES - {"fmov"}  # which flushes
_SELECTS = boolean_selects()


class ProvedClasses(Domain[Classes]):
    def holds(self, condition: str, source: Source, swizzle: Swizzle) -> bool:
        value = source.value
        reading = "float" if self.reads_all_as_floats else self.source_type(source)
        return not union(self.range_of((value, reading, (lane,))) for lane in swizzle) & ~admitted(condition)

    def inputs(self, node: Node) -> list[Node]:
        value, reading, lanes = node
        if value.kind is not ALU:
            return []
        sources = value.sources
        if value.opcode in _MOVES and len(sources) > 1:
            return [(sources[lane].value, reading, sources[lane].swizzle) for lane in lanes]
        if value.opcode in _MOVES or value.opcode in _SELECTS:
            return [(source.value, reading, (source.swizzle[lane],)) for source in sources[-2:] for lane in lanes]
        if not self._has_transfer(node):
            return []
        return [
            (source.value, kind.base, (lane,))
            for source, kind in zip(sources, self.opcodes[value.opcode].inputs, strict=True)
            for lane in (source.swizzle if kind.components else [source.swizzle[lanes[0]]])
        ]

    def combine(self, node: Node, inputs: list[Classes]) -> Classes:
        value, reading, lanes = node
        if reading == "float" and value.bits not in FLOATS:
            return ANYTHING
        if value.kind is CONSTANT:
            return class_of(value.values[lanes[0]], value.bits, reading)
        if not inputs:
            return UNKNOWN[reading]
        if value.opcode not in TRANSFERS:
            return union(inputs)
        width = len(inputs) // len(value.sources)
        sources = [union(inputs[start : start + width]) for start in range(0, len(inputs), width)]
        # Before fp_math_ctrl, rules swap the zeros of any float instruction.
        keeps_zeros = self.has_math_controls and value.flags & PRESERVE_SZ
        nsz = "nsz" in self.opcodes[value.opcode].controls and not keeps_zeros
        rtz = value.bits in self.mode.rtz
        step = Step(value.opcode, value.bits, value.sources[0].value.bits, factors_of(value), nsz, rtz, reading)
        return transfer(step, *sources) & UNKNOWN[reading]

    def _has_transfer(self, node: Node) -> bool:
        """The proofs do not cover a tree's own definition of an opcode, nor the fsat that kept NaN."""
        value, reading, _ = node
        return (
            value.opcode in TRANSFERS
            and (reading == "float" or self.opcodes[value.opcode].output.base != "float")
            and (value.opcode != "fsat" or self.dialect.has(Feature.FSAT_CLEARS_NAN))
            and all(redefined.name != value.opcode for redefined in self.dialect.tree_opcodes)
        )
