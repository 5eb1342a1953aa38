"""Textures, and the intrinsics that are no plain accesses: each is a symbol applied to its sources."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple

from nirverify.equiv.accesses import ACCESS_FLAGS, words
from nirverify.ir import operands
from nirverify.ir.instruction import Instruction, Kind
from nirverify.ir.intrinsics import IMAGE_PREFIXES, Effects, Table, effects_of


class Meaning(Enum):
    """How far a difference that hangs on a symbol can be believed."""

    PLAIN = "plain"  # we know what it does
    FREE = "free"  # it can give any value, but a pass may know how it relates to others
    INVENTED = "invented"  # whatever a run makes of it may be impossible


class Symbol(NamedTuple):
    name: str  # as a reason shows it
    detail: tuple[object, ...] = ()
    meaning: Meaning = Meaning.PLAIN


class Call(NamedTuple):
    instruction: Instruction
    symbol: Symbol
    effects: Effects
    reads: tuple[int, ...]  # how many components of each source
    blind: tuple[int, ...] = ()  # the sources in which the sign of a zero does not matter
    flags: frozenset[str] = frozenset()  # of an image access
    largest: int | None = None  # of its result
    binding: object = None  # which image it is, where that is known
    handles: tuple[int, ...] = ()  # the sources that must be dynamically uniform
    may_fault: bool = False  # it reads through a descriptor, and may not be speculated

    @property
    def image_action(self) -> str | None:
        """load, store, atomic and so on."""
        name = self.instruction.opcode
        return next((name.removeprefix(prefix) for prefix in IMAGE_PREFIXES if name.startswith(prefix)), None)


# Each component of the result hangs on that of the first source alone.
LANEWISE = words(
    """
    ddx ddy ddx_fine ddy_fine ddx_coarse ddy_coarse quad_broadcast quad_swap_horizontal quad_swap_vertical
    quad_swap_diagonal read_invocation read_first_invocation shuffle shuffle_xor shuffle_up shuffle_down reduce
    inclusive_scan exclusive_scan
    """
)
_FREE = words(
    """
    load_uniform load_kernel_input load_preamble vulkan_resource_index load_vulkan_descriptor load_frag_coord
    load_front_face load_vertex_id load_instance_id load_primitive_id load_draw_id load_base_instance
    load_scalar_arg_amd load_vector_arg_amd load_poly_line_smooth_enabled export_amd
    """
)
_PLAIN = words(
    """
    barrier emit_vertex end_primitive emit_vertex_with_counter end_primitive_with_counter ballot inverse_ballot
    elect vote_any vote_all
    """
)
SAMPLING = re.compile(r"the texture operation t(ex|x[bdfl]|g4)")  # the symbols that give what a texture holds
_IMAGE_ACCESSES = ("load", "store", "atomic", "atomic_swap")
_BUFFER_QUERIES = ("get_ssbo_size", "get_ubo_size", "deref_buffer_array_length")
_COORDINATES = {"1D": 1, "Buf": 1, "2D": 2, "Rect": 2, "2D-MSAA": 2, "3D": 3, "Cube": 3}
_FLOAT_ROLES = ("coord", "lod", "bias", "comparator", "min_lod", "ddx", "ddy")


def call_of(instruction: Instruction, table: Table) -> Call:
    if instruction.kind is Kind.TEXTURE:
        return _texture(instruction)
    name, indices = instruction.opcode, dict(operands.indices(instruction))
    reads = [source.value.components for source in instruction.sources]
    call = Call(instruction, Symbol(name), effects_of(name, table), ())
    flags = operands.access_flags(indices.get("access", "none"))
    if reads and (call.image_action or name in _BUFFER_QUERIES):
        may_fault = call.effects is not Effects.WRITES and "speculatable" not in flags
        call = call._replace(handles=(0,) * ("non-uniform" not in flags), may_fault=may_fault)
    is_image = call.image_action in _IMAGE_ACCESSES and len(reads) > 2
    if is_image:
        indices["access"] = "|".join(sorted(flags - ACCESS_FLAGS | flags & {"non-uniform"}))
        call, dimension = call._replace(flags=flags), indices.get("image_dim", "")
        if dimension in _COORDINATES:
            reads[1] = min(
                reads[1], _COORDINATES[dimension] + (indices.get("image_array") == "true" and dimension != "Cube")
            )
            reads[2] = int(dimension == "2D-MSAA")
        if call.image_action == "store" and len(reads) > 3:  # of the channels that its format has
            channels = re.findall(r"([a-z])\d+", indices.get("format", "").partition("_")[0])
            reads[3] = min(reads[3], len(channels) if channels and set(channels) == set("rgb"[: len(channels)]) else 4)
    is_free = is_image or name in _FREE or name.startswith("load_barycentric_")
    meaning = Meaning.PLAIN if name in _PLAIN or name in LANEWISE else Meaning.FREE if is_free else Meaning.INVENTED
    shapes = [(source.value.bits, count) for source, count in zip(instruction.sources, reads, strict=True)]
    detail = (*sorted(indices.items()), *shapes[name in LANEWISE :], instruction.bits)
    if meaning is Meaning.INVENTED and (reads or "component" in indices):  # a narrower one may be no part of a wider
        detail += (instruction.components,)
    is_blind = name.startswith("dd") and bool(indices) and not any("sz" in index for index in indices)
    bound = indices.get("arg_upper_bound_u32_amd", "")
    return call._replace(
        symbol=Symbol(f"@{name}", detail, meaning),
        reads=tuple(reads),
        blind=(0,) * is_blind,
        largest=int(bound) % (1 << 32) or None if bound.lstrip("-").isdecimal() else None,
    )


def _texture(instruction: Instruction) -> Call:
    roles, details = operands.texture(instruction)
    name, sources = instruction.opcode, [source.value for source in instruction.sources]
    shapes = tuple((source.bits, source.components) for source in sources)
    detail = (details, roles, shapes, instruction.bits, instruction.components * ("sparse" in details))
    samples = name in ("tex", "txb", "txl", "txd", "tg4")
    # Drivers rewrite the coordinates of cubes and the layers of arrays, and a dump does not say which is an array.
    is_plain_2d = any(role == "coord" and x.components <= 2 for role, x in zip(roles, sources, strict=False))
    meaning = Meaning.FREE if name == "txf" or (samples and is_plain_2d) else Meaning.INVENTED
    derives = name in ("tex", "txb", "lod") or "implicit lod" in details
    uniform = tuple(f"{x}_" for x in ("texture", "sampler") if f"{x} non-uniform" not in details)
    return Call(
        instruction,
        Symbol(f"the texture operation {name}", detail, meaning),
        Effects.QUAD if derives else Effects.NONE,
        tuple(source.components for source in sources),
        tuple(index for index, role in enumerate(roles) if samples and role in _FLOAT_ROLES),
        handles=tuple(index for index, role in enumerate(roles) if role.startswith(uniform)),
    )
