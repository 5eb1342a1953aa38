"""Dead-code elimination and copy propagation."""

from __future__ import annotations

import re
from functools import cache

from nirverify.engine.bits import copied
from nirverify.ir.instruction import ALU, IDENTITY, Instruction, Kind, Source
from nirverify.ir.shader import Function
from nirverify.ir.types import COPIES

# The families of intrinsics that Mesa may drop when their result is unused. Any other is taken to have an effect.
_WITHOUT_EFFECT = re.compile(
    r"load_(?!initial_edgeflags|hit_attrib|tlb_color|point_coord_maybe)|vulkan_resource_|interp_deref_|dd[xy]"
    r"|(bindless_)?image_(deref_)?(load|sparse_load|size|levels|samples|texel_address|format|order|fragment_mask)"
    r"|get_[su]s?bo_size|deref_(\w+_length|mode_is)|is_|sparse_residency|addr_mode_is|convert_alu_types|decl_reg|shader_clock"
    r"|ballot|inverse_ballot|vote_|quad_|shuffle|rotate|reduce|(in|ex)clusive_scan|read_(first_)?invocation"
    r"|as_uniform|elect|(first|last)_invocation|atomic_counter_read|mbcnt_amd|ldcx?_nv|resource_intel"
)


@cache
def _has_effect(intrinsic: str) -> bool:
    return not _WITHOUT_EFFECT.match(intrinsic)


def is_removable(line: Instruction) -> bool:
    """Whether it exists only for its value."""
    if line.kind is ALU:
        return True
    return (
        line.bits > 0
        and line.kind is not Kind.OPAQUE
        and not (line.kind is Kind.INTRINSIC and _has_effect(line.opcode))
    )


def remove_if_dead(value: Instruction) -> list[Instruction]:
    """Removes a value that has no use, and those that only it used. Returns the values that lost a use and live on."""
    waiting, survivors = [value], []
    while waiting:
        value = waiting.pop()
        if value.uses:
            survivors.append(value)
        elif not value.removed and is_removable(value):
            value.remove()
            waiting += [source.value for source in value.sources]
    return survivors


def eliminate_dead_code(function: Function) -> bool:
    """Unlike `remove_if_dead`, this also removes values that only keep each other alive around a loop."""
    lines = list(function.lines())
    waiting = [line for line in lines if not line.bits or not is_removable(line)]
    live = set(waiting)
    for line in waiting:
        for source in line.sources:
            if source.value not in live:
                live.add(source.value)
                waiting.append(source.value)
    if len(live) == len(lines):
        return False
    for line in lines:
        if line not in live:
            line.remove()
    function.changed = True
    return True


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
        source.redirect(value, swizzle if is_alu else ())
    return source.value is not copy
