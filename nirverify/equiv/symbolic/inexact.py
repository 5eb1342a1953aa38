"""Decides one cone as the controls of its instructions and the rules for lowerings allow."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce

from nirverify.equiv.operations import Mode
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.claims import Claim, template_of
from nirverify.equiv.symbolic.cones import BOTH, INPUT, SOURCE, TARGET, Cone, Entry
from nirverify.equiv.symbolic.decisions import Decision, controls_of, lost_controls, own_entries
from nirverify.equiv.symbolic.iterations import error_found, is_iteration
from nirverify.equiv.symbolic.readings import readings
from nirverify.ir.instruction import EXACT, NO_CONTRACT, NO_TRANSFORM, PRESERVE, PRESERVE_INF, PRESERVE_NAN
from nirverify.prover.error_bounds import codes_of, find_miss
from nirverify.prover.reals.contraction import keeps_nans, rounds_another_integer, rounds_nothing_new
from nirverify.prover.reals.identity import has_a_domain
from nirverify.prover.reals.queries import difference, solve
from nirverify.rules.lowerings import is_loose
from nirverify.semantics.opcode import states_rounding
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context
from nirverify.terms import FLOATS, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.polynomial import TooLarge


def inexactly(cone: Cone, mode: Mode, context: Context) -> Decision:
    """The cone must have no exact instruction of the source opened, unless that is its root."""
    if is_iteration(cone, mode):
        note = error_found(cone, mode, context)
        return Decision("unsat" if note else "sat", note=note)
    try:
        return Decision("unsat" if _is_allowed(cone, mode, context) else "sat")
    except TooLarge:
        return Decision("sat")


def _is_allowed(cone: Cone, mode: Mode, context: Context) -> bool:
    tests = list(_tests(cone, mode))
    if not _is_inexact_throughout(cone, mode, tests):
        return False
    if any(cone.entries[x].sides != SOURCE for x in tests if cone.entries[x].bits == 1):
        return False  # a premise or a shared condition is true as it is computed, and not over the reals
    floats = [x for x in cone.entries if x.kind is g.ALU and x.sides & SOURCE and controls_of(x, mode)]
    had = reduce(operator.or_, [x.detail.flags for x in floats])
    own = own_entries(cone, SOURCE)
    old, new = ([template_of(cone, x, mode) for x in side] for side in (own, own_entries(cone, TARGET)))
    if any(states_rounding(x.detail.name) for x in (*floats, *own_entries(cone, TARGET))):
        return False
    # A conversion may be left out, but not be rounded otherwise.
    converted = [cone.entries[x.operands[0]] for x, shape in zip(own, old, strict=True) if shape.rounds]
    is_rounded = any(x.rounds for x in new) or any(x.kind is g.CONSTANT for x in converted)
    if converted and is_rounded and not any(x.computes for x in old):
        return False
    is_lowering = bool(had & NO_CONTRACT)
    if is_lowering and (
        own != [cone.entries[cone.source]] or own_entries(cone, BOTH) or not is_loose(own[0].detail.name)
    ):
        return False
    if lost_controls(cone, mode, preserving=True) or _loses_a_flush(cone, mode):
        return False
    for constants in readings(cone, mode) if any(x.computes for x in old) else [{}]:
        plain = Claim(cone, mode, (0, 0), over_reals=True, constants=constants)
        if not _has_a_float_root(plain.refinement):
            return False
        claim = _with_finite_inputs(cone, mode, plain)
        if not _is_identity(claim, context) or _is_narrower(cone, mode, claim) or not has_a_domain(claim, context):
            continue
        if rounds_another_integer(claim):
            return False
        # Each instruction has only its own freedoms, and a select may be there to keep an infinity or a NaN away.
        special = Claim(cone, mode, (PRESERVE, 0), over_reals=True, specials=True, constants=constants)
        if not _is_identity(special.refinement, context, specials=True):
            return False
        if is_lowering:
            # The bound is tested, and next to no sample may meet a premise or tell of a shared operation's range.
            everywhere = replace(Claim(cone, mode, (0, 0)).refinement, premise=logic.TRUE)
            return find_miss(everywhere, codes_of(own[0].detail.name)) is None
        if had & EXACT:  # only contraction is left
            may_split = "ffma_weak" not in opcodes_of(mode.dialect)
            has_hardware = any(x.approximates for x in old)
            return keeps_nans(plain.refinement, context) and (
                has_hardware or rounds_nothing_new(claim, (), may_split, context)
            )
        return True
    return False


def _tests(cone: Cone, mode: Mode) -> Iterator[int]:
    """But for the target's own, the places of comparisons, and of the floats that selects compare with zero."""
    for place, entry in enumerate(cone.entries):
        if (
            entry.kind is g.ALU
            and entry.sides != TARGET
            and (opcode := opcodes_of(mode.dialect).get(entry.detail.name))
        ):
            gives_a_truth = opcode.output.base == "bool" or opcode.name in ("slt", "sge", "seq", "sne")
            if opcode.selection and opcode.inputs[0].base == "float":
                yield entry.operands[0]
            elif gives_a_truth and cone.entries[entry.operands[0]].bits > 1:
                yield place


def _is_inexact_throughout(cone: Cone, mode: Mode, tests: Iterable[int]) -> bool:
    """Arithmetic frees what is made of it and the numbers that it reads, but no comparison or arm beside it."""
    inexact: set[int] = set()
    for place, entry in enumerate(cone.entries):
        if entry.kind is g.ALU and (controls_of(entry, mode) & EXACT or not inexact.isdisjoint(entry.operands)):
            inexact.add(place)
    bare, needed = {cone.source}, {cone.source, *tests}
    for place in range(cone.source, -1, -1):
        entry = cone.entries[place]
        if place in bare and entry.kind is g.ALU and not controls_of(entry, mode) & EXACT:
            bare.update(entry.operands)
            needed.update([place, *entry.operands[1:] * ("csel" in entry.detail.name)])
    return needed <= inexact


def _has_a_float_root(claim: Refinement) -> bool:
    """Or a boolean one. Integer operations around an inexact value stay exact, and are proved apart from it."""
    root = claim.source
    return root.is_float or root.lanes[0].width == 1 or any(x.read_as == "float" for x in root.sources)


def _loses_a_flush(cone: Cone, mode: Mode) -> bool:
    """Whether denormals that the source flushes may reach the target's result. No float control allows that."""

    def operands(entry: Entry, as_floats: bool) -> Iterator[int]:
        reads = template_of(cone, entry, mode).reads_float
        return (x for x, is_float in zip(entry.operands, reads, strict=True) if is_float == as_floats)

    def is_flushed(place: int) -> bool:
        kind, bits, detail, *_ = cone.entries[place]
        return bits in mode.asked.flush and (kind is not g.CONSTANT or soft.is_subnormal(FLOATS[bits], detail))

    def unflushed(*roots: int) -> set[int]:
        found = set(roots)
        for place in range(max(roots, default=-1), -1, -1):
            if place in found and cone.entries[place].kind is g.ALU:
                found.update(operands(cone.entries[place], as_floats=False))
        entries = ((x, cone.entries[x]) for x in found)
        return {x for x, entry in entries if entry.kind is INPUT or (entry.kind is g.CONSTANT and is_flushed(x))}

    def flushed_by(entries: Iterable[Entry]) -> set[int]:
        return unflushed(*[x for entry in entries for x in operands(entry, as_floats=True) if is_flushed(x)])

    def arms(place: int) -> list[int]:
        entry = cone.entries[place]
        is_select = entry.kind is g.ALU and entry.detail.name == "bcsel"
        return [x for arm in entry.operands[1:] for x in arms(arm)] if is_select else [place]

    denormals = [x for x in arms(cone.target) if cone.entries[x].kind is g.CONSTANT and is_flushed(x)]
    if denormals and template_of(cone, cone.entries[cone.source], mode).writes_float:
        return True
    flushed = flushed_by(x for x in cone.entries if x.kind is g.ALU and x.sides & SOURCE)
    if any(cone.entries[x].kind is g.CONSTANT for x in flushed):  # over the reals it would not be 0
        return True
    # The source may also pass such an input on as it is, but in another arm.
    results = [x for x in own_entries(cone, SOURCE) if template_of(cone, x, mode).writes_float]
    return not unflushed(cone.target).isdisjoint((flushed - unflushed(cone.source)) | flushed_by(results))


def _is_identity(claim: Refinement, context: Context, specials: bool = False) -> bool:
    return solve(difference(claim, specials), context).status == "unsat"


def _with_finite_inputs(cone: Cone, mode: Mode, claim: Claim) -> Refinement:
    """An input is taken to be finite if arithmetic of the source reads it, or an instruction that need not cope."""
    finite: set[int] = set()
    for entry in reversed(cone.entries):
        if entry.kind is g.ALU and entry.sides & SOURCE:
            shape, carried = template_of(cone, entry, mode), controls_of(entry, mode)
            lacks = carried & ~entry.detail.flags
            if (carried & NO_TRANSFORM and shape.computes and not entry.detail.name.endswith("z")) or lacks & (
                PRESERVE_INF | PRESERVE_NAN
            ) == PRESERVE_INF | PRESERVE_NAN:
                finite.update(x for x, is_float in zip(entry.operands, shape.reads_float, strict=True) if is_float)
    for place in range(len(cone.entries) - 1, -1, -1):
        if place in finite and cone.entries[place].kind is g.ALU:
            finite.update(cone.entries[place].operands)
    others = frozenset(
        term for place, term in claim.inputs.items() if place not in finite and cone.entries[place].kind is INPUT
    )
    return replace(claim.refinement, not_finite=others)


def _is_narrower(cone: Cone, mode: Mode, claim: Refinement) -> bool:
    """Than what the source alone computes, or if that is no float, than what it reads."""
    root = cone.entries[cone.source]
    own = own_entries(cone, SOURCE) or [root] * (root.kind is g.ALU)
    widths = [x.bits for x in own if template_of(cone, x, mode).writes_float] or [
        x.lanes[0].width for x in values_of(claim.source) if x.is_float
    ]
    return any(x.rounds and x.lanes[0].width < min(widths, default=64) for x in values_of(claim.target) if x.is_float)
