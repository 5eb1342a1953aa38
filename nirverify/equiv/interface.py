"""Whether two shaders meet the rest of the pipeline in the same way."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from nirverify.analysis.bits import resolved
from nirverify.equiv.accesses import ACCESS_FLAGS, HINTS, SLOT, numbered
from nirverify.equiv.program import Program
from nirverify.ir.controls import CONTROL_WORD, control_word
from nirverify.ir.instruction import CONSTANT
from nirverify.ir.variables import Variable

# Lines of the header that name the shader, or that Mesa gathers from its code and refreshes now and then.
_SUMMARIES = re.compile(
    r"""source_\w+|name|label|internal|(prev|next)_stage|num_(textures|ubos|abos|ssbos|images|inlinable_uniforms)
    |(patch_|tcs_\w+_invocation_)?(inputs|outputs)(_(read|written)\w*)?|uniforms|shared|scratch|shared_size|constants
    |(perspective|linear)_varyings|system_values_read|dual_slot_inputs|(textures|samplers|images)_used\w*
    |image_buffers|msaa_images|bit_sizes_\w+|writes_memory|\w+_lowered|separate_shader|first_ubo_is_default_ubo
    |uses_(discard|wide_subgroup_intrinsics|texture_gather|resource_info_query|end_primitive)|inlinable_uniform_\w+
    |needs_\w+_helper_invocations|known_interpolation_qualifiers|(clip|cull)_distance_array_size
    |divergence_analysis_run|(max|min)_subgroup_size""",
    re.VERBOSE,
)
_LAYOUT_SUFFIX = re.compile(r"x\d+a\d+B")
_STREAMS = re.compile(r"\b[xyzw]=\d")  # in gs_streams(...)
_UNIQUE_SUFFIX = re.compile(r"[#@]\d+$")


def variable_key(variable: Variable) -> tuple[object, ...]:
    """What tells a variable of the interface from the others, in any dump of its shader."""
    if variable.mode in ("shader_in", "shader_out", "system"):
        return variable.mode, variable.location, variable.component, variable.type.name
    return (
        variable.mode,
        _UNIQUE_SUFFIX.sub("", variable.name),
        variable.binding,
        _LAYOUT_SUFFIX.sub("", variable.type.name),
    )


def variable_keys(program: Program) -> dict[str, tuple[object, ...]]:
    """By name. Variables that are alike in all else are told apart by their order."""
    keys: dict[str, tuple[object, ...]] = {}
    counts: dict[tuple[object, ...], int] = {}
    for name, variable in program.variables.items():
        if variable.mode != "temp":
            key = variable_key(variable)
            counts[key] = counts.get(key, 0) + 1
            keys[name] = (*key, counts[key])
    return keys


def subgroup_sizes(program: Program) -> tuple[int, int]:
    return program.number("min_subgroup_size", 1), program.number("max_subgroup_size", 128)


def changes(before: Program, after: Program) -> Iterator[str]:
    """What the later shader declares otherwise."""
    old, new = before.shader.info, after.shader.info
    if before.shader.stage != after.shader.stage:
        yield "the stage changes"
    for name in sorted(old.keys() | new.keys()):
        if name == CONTROL_WORD:
            differs = control_word(before.shader) != control_word(after.shader)
        else:  # a driver may choose a subgroup size where the shader leaves it open
            differs = old.get(name) != new.get(name) and (name != "api_subgroup_size" or name in old)
        if differs and not _SUMMARIES.fullmatch(name):
            yield f"the header's {name} changes"
    (low, high), (new_low, new_high) = subgroup_sizes(before), subgroup_sizes(after)
    if new_low < low or new_high > high:
        yield "the range of subgroup sizes grows"
    yield from _variable_changes(before, after)
    old_slots, new_slots = _slots(before), _slots(after)
    if any(not declared <= old_slots.get(slot, declared) for slot, declared in new_slots.items()):
        yield "the base, type or qualifiers of an input or output change"
    if any(len({tuple(_STREAMS.findall(str(x))) for x in declared}) > 1 for declared in old_slots.values()):
        yield "an output that is stored to several streams"
    if not _restricted(after) <= _restricted(before):
        yield "an access becomes restrict"
    for name in ("shared_size", "scratch"):
        if after.number(name) < before.number(name) and all(
            any("offset" in x.sources and name.startswith(x.space) for x in program.accesses.values())
            for program in (before, after)
        ):
            yield f"the header's {name} shrinks"


def _restricted(program: Program) -> set[object]:
    """The bindings that something calls restrict, and the spaces in which an unknown one is."""
    found: set[object] = {x.binding or x.space for x in program.accesses.values() if "restrict" in x.flags}
    found |= {x.binding or "image" for x in program.calls.values() if "restrict" in x.flags}
    declared = [x for x in program.variables.values() if "restrict" in x.qualifiers]
    return found | {x.mode for x in declared} | {(x.mode, "binding", str(x.binding)) for x in declared}


def _variable_changes(before: Program, after: Program) -> Iterator[str]:
    old = {key: before.variables[name] for name, key in variable_keys(before).items()}
    by_slot = {key[:3]: variable for key, variable in old.items() if variable.mode in ("shader_in", "shader_out")}
    for name, key in variable_keys(after).items():
        variable = after.variables[name]
        if (was := old.get(key) or by_slot.get(key[:3])) is None:
            continue
        # The other access flags go with each access.
        if (
            changed := (variable.qualifiers ^ was.qualifiers) - ACCESS_FLAGS
            | {"restrict"} & variable.qualifiers - was.qualifiers
        ):
            yield f"a variable's qualifier {min(changed)} changes"
        elif (variable.interpolation, variable.initializer) != (was.interpolation, was.initializer):
            yield "a variable's interpolation or initializer changes"


def _slots(program: Program) -> dict[tuple[str, str, int], set[tuple[object, ...]]]:
    """What is declared of each component that a lowered input or output may touch."""
    slots: dict[tuple[str, str, int], set[tuple[object, ...]]] = {}
    for access in program.accesses.values():
        if not (slot := access.slot):
            continue
        offset, lane = resolved(access.sources["offset"], 0)
        family, first = numbered(slot.location)
        width = 1 + (access.bits == 64)
        for step in [offset.values[lane]] if offset.kind is CONSTANT else range(slot.reach or 1):
            for component in access.components:
                further, place = divmod(slot.component + width * component, SLOT)
                key = access.space, family, SLOT * (first + step + further) + place
                slots.setdefault(key, set()).add((slot.base + step + further, *slot.declared))
    return slots


def lowers_variables(before: Program, after: Program) -> bool:
    """Whether the later shader reaches a slot by an intrinsic that the earlier one does not."""
    return not _slots(after).keys() <= _slots(before).keys() and any(
        x.space in ("shader_in", "shader_out") and not x.slot for x in before.accesses.values()
    )


def new_hints(before: Program, after: Program) -> list[str]:
    """The flags that some access seems to have gained."""

    def counts(program: Program, hint: str) -> Counter[bool]:
        return Counter(hint in x.flags for found in (program.accesses, program.calls) for x in found.values())

    changes = {hint: (counts(before, hint), counts(after, hint)) for hint in sorted(HINTS)}
    return [
        x for x, (old, new) in changes.items() if new[True] > old[True] and (new[False] < old[False] or not old[True])
    ]


def slot_change(before: Program, after: Program, linked: bool) -> str | None:
    """A pass that knows the neighbouring stages may drop or move what passes between them."""
    masks = [
        name
        for name in ("inputs_read", "outputs_written")
        if before.shader.info.get(name) != after.shader.info.get(name)
    ]
    old, new = ({key for key in variable_keys(x).values() if key[0] == "shader_out"} for x in (before, after))
    slots = [
        {slot for slot in _slots(x) if not slot[1].startswith(("FRAG_RESULT", "VERT_ATTRIB"))} for x in (before, after)
    ]
    if not old <= new and not _slots(after):
        return "an output variable goes"
    if (linked or masks) and slots[0] and slots[0] != slots[1]:
        return "the inputs or outputs between stages change"
    old, new = (
        {key for key in variable_keys(x).values() if key[0] in ("shader_in", "shader_out")} for x in (before, after)
    )
    return (
        "the inputs or outputs between stages change"
        if (linked and old != new and not slots[1]) or not new <= old
        else None
    )
