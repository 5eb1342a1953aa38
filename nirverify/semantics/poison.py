"""How poison spreads from an instruction's sources to its result."""

from __future__ import annotations

from collections.abc import Sequence

from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import Opcode, apply
from nirverify.semantics.refinement import SymbolicValue
from nirverify.terms import Term, bv, logic


def picks_first_arm(opcode: Opcode, machine: Machine, sources: Sequence[SymbolicValue], lane: int) -> Term:
    """For a selection, found by letting it choose between zero and a value that no float mode changes."""
    width = sources[1].lanes[0].width
    arms = [bv.const(1 << max(0, width - 2), width)], [bv.const(0, width)]
    return logic.ne(apply(opcode, machine, width, [[sources[0].lanes[lane]], *arms])[0].bits, 0)


def inherited_poison(opcode: Opcode, machine: Machine, sources: Sequence[SymbolicValue], lane: int) -> Term:
    """Whether a source that this lane of the result reads is poison. A selection does not read its other arm."""
    if not any(source.poison for source in sources):
        return logic.FALSE
    if opcode.selection:
        selector, first, second = (source.poison_in(lane) for source in sources)
        return selector | logic.ite(picks_first_arm(opcode, machine, sources, lane), first, second)
    if opcode.moves and opcode.output.components:
        return sources[lane].poison_in(0)
    return logic.any_of(
        logic.any_of(source.poison) if kind.components else source.poison_in(lane)
        for kind, source in zip(opcode.inputs, sources, strict=True)
    )
