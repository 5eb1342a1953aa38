"""Dead-code elimination and copy propagation."""

from __future__ import annotations

from nirverify.analysis.bits import copied
from nirverify.ir.instruction import ALU, CONSTANT, IDENTITY, Instruction, Kind, Source
from nirverify.ir.intrinsics import BUILT_IN, Effects, Table, can_eliminate
from nirverify.ir.shader import Function
from nirverify.ir.types import COPIES


def has_effect(name: str, intrinsics: Table) -> bool:
    return intrinsics[name] is Effects.WRITES if name in intrinsics else not can_eliminate(name)


def is_removable(line: Instruction, intrinsics: Table) -> bool:
    """Whether it exists only for its value."""
    if line.kind is ALU:
        return True
    return (
        line.bits > 0
        and line.kind is not Kind.OPAQUE
        and not (line.kind is Kind.INTRINSIC and has_effect(line.opcode, intrinsics))
    )


def remove_if_dead(value: Instruction, intrinsics: Table) -> list[Instruction]:
    """Removes a value that has no use, and those that only it used. Returns the values that lost a use and live on."""
    waiting, survivors = [value], []
    while waiting:
        value = waiting.pop()
        if value.uses:
            survivors.append(value)
        elif not value.removed and is_removable(value, intrinsics):
            value.remove()
            waiting += [source.value for source in value.sources]
    return survivors


def eliminate_dead_code(function: Function, intrinsics: Table = BUILT_IN) -> None:
    phis, line, end = [], function.end.previous, function.end
    while line is not end:
        if line.uses:
            if line.opcode == "phi":
                phis.append(line)
        elif line.removed:
            pass
        elif line.kind is ALU or line.kind is CONSTANT:
            line.remove()  # its sources come before it, so the walk has yet to reach them
            function.changed = True
        elif line.bits and is_removable(line, intrinsics):
            remove_if_dead(line, intrinsics)
            function.changed = True
        line = line.previous
    live: set[Instruction] = set()
    for phi in phis:
        dead = [] if phi.removed else _dead_cycle(phi, live, intrinsics)
        for line in dead:
            line.remove()
            function.changed = True
        for line in dead:
            for source in line.sources:
                remove_if_dead(source.value, intrinsics)


def _dead_cycle(phi: Instruction, live: set[Instruction], intrinsics: Table) -> list[Instruction]:
    """A phi and all that depends on it, if they only keep each other alive around a loop. Adds to `live` otherwise."""
    reached_from: dict[Instruction, Instruction | None] = {phi: None}
    waiting = [phi]
    while waiting:
        value: Instruction | None = waiting.pop()
        assert value is not None
        if value in live or not is_removable(value, intrinsics):
            while value is not None:
                live.add(value)
                value = reached_from[value]
            return []
        for use in value.uses:
            if use.user not in reached_from:
                reached_from[use.user] = value
                waiting.append(use.user)
    return list(reached_from)


def bypass_copies(source: Source) -> bool:
    """Reads past movs and vecs, where all that it reads comes from one value, and for a non-ALU use is all of it."""
    copy, is_alu = source.value, source.user.kind is ALU
    while source.value.opcode in COPIES and source.value.kind is ALU:
        scalars = [
            copied(source.value, lane) for lane in (source.swizzle if is_alu else range(source.value.components))
        ]
        value, swizzle = scalars[0][0], tuple([component for _, component in scalars])
        if any(other is not value for other, _ in scalars) or not (is_alu or swizzle == IDENTITY[value.components]):
            break
        source.redirect(value, swizzle if is_alu else source.swizzle)
    return source.value is not copy
