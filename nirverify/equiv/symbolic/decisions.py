"""Decides one cone bit for bit, with the float controls that its new instructions must have."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from nirverify.equiv.operations import Mode, carried_flags
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.claims import Claim, Precision, divides, template_of
from nirverify.equiv.symbolic.cones import BOTH, SOURCE, TARGET, Cone, Entry
from nirverify.ir.instruction import EXACT, NO_TRANSFORM, PRESERVE
from nirverify.prover.exact import ExactProof
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.context import Context
from nirverify.smt.query import Status
from nirverify.terms.evaluate import evaluate_all

_LOST = "an instruction lacks a float control"
_NARROWING = ("f2f", "f2bf", "f2e", "pack_", "fquantize")  # these have roundings of their own


class Decision(NamedTuple):
    status: Status  # unsat: the claim holds
    inputs: dict[int, int] = {}  # noqa: RUF012 - never changed. By their places in the cone, where it fails.
    note: str | None = None  # what a proof rests on, or why it is refused


def own_entries(cone: Cone, side: int) -> list[Entry]:
    return [x for x in cone.entries if x.kind is g.ALU and x.sides & BOTH == side]


def controls_of(entry: Entry, mode: Mode) -> int:
    opcode = opcodes_of(mode.dialect).get(entry.detail.name)
    return carried_flags(opcode) if opcode else 0


def lost_controls(cone: Cone, mode: Mode, preserving: bool) -> list[Entry]:
    """The new instructions that lack controls of the old, which Mesa's own rewrites would have given them.

    They should be as exact as any of the old, and perhaps preserve what the last of the old did.
    """
    had = reduce(operator.or_, [x.detail.flags for x in own_entries(cone, SOURCE)], 0) & EXACT
    undecided = {cone.source: PRESERVE * preserving}
    for place in range(cone.source, -1, -1):
        entry = cone.entries[place]
        if (controls := undecided.get(place)) and entry.kind is g.ALU and entry.sides & SOURCE:
            had |= entry.detail.flags & controls
            undecided |= {x: undecided.get(x, 0) | controls & ~controls_of(entry, mode) for x in entry.operands}
    lost = ((x, had & controls_of(x, mode) & ~x.detail.flags) for x in own_entries(cone, TARGET))
    return [x for x, flags in lost if flags & ~EXACT or (flags and template_of(cone, x, mode).rounds)]


def _may_cancel(cone: Cone, mode: Mode) -> list[Entry]:
    """In place of what rounds nothing: sums without `exact` in other such sums, as in (x + 2**23) - 2**23."""
    if any(template_of(cone, x, mode).computes for x in own_entries(cone, SOURCE)):
        return []
    own = own_entries(cone, TARGET)
    sums = [x for x in own if x.detail.name.startswith(("fadd", "ffma")) and not x.detail.flags & NO_TRANSFORM]
    inner = {place for x in sums for place in x.operands}
    for place in range(cone.target, -1, -1):
        if place in inner and (entry := cone.entries[place]) in own and not entry.detail.flags & NO_TRANSFORM:
            inner.update(entry.operands if template_of(cone, entry, mode).writes_float else ())
    return [x for place in sorted(inner) if (x := cone.entries[place]) in sums]


def _precisions(cone: Cone, mode: Mode) -> Sequence[Precision | None]:
    """To try in turn. None may be taken to prove that one approximation stands for another."""
    rough = [x for x in cone.entries if x.kind is g.ALU and template_of(cone, x, mode).approximates]
    root = cone.entries[cone.source]
    is_float = root.kind is g.ALU and template_of(cone, root, mode).writes_float
    if not rough or is_float or (root.bits > 1 and any(x.sides & BOTH == SOURCE for x in rough)):
        return [None]
    is_lowered = divides(cone) and any(x.sides & BOTH == TARGET for x in rough)
    if not is_lowered:
        return [None, Precision.FAITHFUL]
    # A reciprocal has fewer digits than a wide quotient, which leaves no room for error.
    return [Precision.FAITHFUL] * (root.bits < 32) + [Precision.NEAREST]


def exactly(cone: Cone, mode: Mode, context: Context) -> Decision:
    # A later pass may change how these round, so they must have nothing to round.
    unsteady = lost_controls(cone, mode, preserving=False) + _may_cancel(cone, mode)
    kept = {x.detail.name for x in own_entries(cone, SOURCE) if template_of(cone, x, mode).approximates}
    if any(x.detail.name in kept or x.detail.name.startswith(_NARROWING) for x in unsteady):
        return Decision("sat", note=_LOST)
    for precision in _precisions(cone, mode):
        claim = Claim(cone, mode, precision=precision, unsteady=unsteady)
        answer = ExactProof(claim.refinement).decide(context, seconds=context.seconds)
        if answer.status != "sat":
            return Decision(answer.status, note=precision and precision.value)
    values = evaluate_all(list(claim.inputs.values()), answer.model)
    return Decision(
        "sat",
        {place: values[term] for place, term in claim.inputs.items()},
        _LOST if unsteady or lost_controls(cone, mode, preserving=True) else None,
    )
