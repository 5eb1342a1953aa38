"""Whether a value is used as a float or as an integer, inferred as Mesa's printer does it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from nirverify.ir import syntax
from nirverify.ir.instruction import ALU, CONSTANT, Instruction, Kind, Source
from nirverify.semantics.opcode import Opcode

AS_FLOAT, AS_INTEGER = 1, 2
COPIES = frozenset(("mov", "fmov", "imov", "vec2", "vec3", "vec4", "vec5", "vec8", "vec16"))

_SELECTS = ("bcsel", "b32csel")  # nir_gather_types names these two, not every select
_FLOAT_TEXTURE_SOURCES = ("coord", "lod", "projector", "comparator", "bias", "min_lod", "ddx", "ddy")
_INTEGER_TEXTURE_OPS = ("txf", "txs", "samples_identical", "fragment_")
_TEXTURE_ROLE = re.compile(syntax.REFERENCE.pattern + r".*? \((?!(?:true|false|inf|nan)\))([a-z]\w*)\)(?=,|$| \(| +/)")
_DEREF_TYPE = re.compile(r" \(.*?\b(\w+)\)(?:  ?[(/].*)?$")
_FLOAT_TYPE = re.compile(r"float|double|(d|f16)?(vec|mat)\d")
_INTEGER_TYPE = re.compile(r"u?int|bool|[iub]\d*vec\d")
_OFFSET_SOURCES = {
    **dict.fromkeys(("load_input", "load_output", "load_shared", "load_uniform", "load_push_constant"), 0),
    **dict.fromkeys(("load_global", "load_scratch", "shared_atomic", "shared_atomic_swap", "global_atomic"), 0),
    **dict.fromkeys(("load_ubo", "load_ssbo", "load_per_vertex_input", "load_per_vertex_output"), 1),
    **dict.fromkeys(("load_interpolated_input", "store_output", "store_shared", "store_global", "store_scratch"), 1),
    **dict.fromkeys(("ssbo_atomic", "ssbo_atomic_swap"), 1),
    **dict.fromkeys(("store_ssbo", "store_per_vertex_output"), 2),
}


def texture_role(source: Source) -> str:
    """'coord', 'lod' and so on."""
    roles = _TEXTURE_ROLE.findall(source.user.text)
    index = source.user.sources.index(source)
    return str(roles[index][-1]) if index < len(roles) else ""


def is_float_texture_source(source: Source) -> bool:
    role = texture_role(source)
    integral = role in ("coord", "lod") and source.user.opcode.startswith(_INTEGER_TEXTURE_OPS)
    return role in _FLOAT_TEXTURE_SOURCES and not integral


def _named_type(name: str) -> int:
    return AS_FLOAT if _FLOAT_TYPE.match(name) else AS_INTEGER if _INTEGER_TYPE.match(name) else 0


def _indexed_type(intrinsic: Instruction, index: str) -> int:
    return _named_type(intrinsic.text.partition(f"{index}=")[2])


def _pointee_type(intrinsic: Instruction) -> int:
    match = _DEREF_TYPE.search(intrinsic.sources[0].value.text.partition("deref_")[2]) if intrinsic.sources else None
    return _named_type(match[1]) if match else 0


def _is_copied(source: Source) -> bool:
    user = source.user
    if user.kind is not ALU:
        return user.kind is Kind.PHI
    return user.opcode in COPIES or (user.opcode in _SELECTS and source is not user.sources[0])


class Types:
    """Copies, selects and phis share one type among their values, except that a constant passes none on."""

    def __init__(self, opcodes: Mapping[str, Opcode]) -> None:
        self.opcodes = opcodes
        self.known: dict[Instruction, int] = {}

    def of(self, value: Instruction) -> int:
        """AS_FLOAT, AS_INTEGER, both or neither."""
        if value not in self.known:
            if value.kind in (CONSTANT, Kind.UNDEFINED):
                found = 0
                for use in value.uses:
                    found |= self.of(use.user) if _is_copied(use) else self.of_source(use)
                self.known[value] = found
            else:
                self._infer_group(value)
        return self.known[value]

    def of_source(self, source: Source) -> int:
        user = source.user
        index = user.sources.index(source)
        if user.kind is ALU:
            opcode = self.opcodes.get(user.opcode)
            return _named_type(opcode.inputs[index].base) if opcode else 0
        if user.kind is Kind.TEXTURE:
            return AS_FLOAT if is_float_texture_source(source) else AS_INTEGER
        if (user.opcode, index) == ("store_deref", 1):
            return _pointee_type(user)
        if (user.opcode, index) == ("store_output", 0):
            return _indexed_type(user, "src_type")
        return AS_INTEGER if _OFFSET_SOURCES.get(user.opcode) == index else 0

    def _of_result(self, value: Instruction) -> int:
        if value.kind is ALU:
            opcode = self.opcodes.get(value.opcode)
            return _named_type(opcode.output.base) if opcode and value.opcode not in (*COPIES, *_SELECTS) else 0
        if value.kind is Kind.TEXTURE:
            return _named_type(value.text.partition("= (")[2])
        if value.opcode == "load_deref":
            return _pointee_type(value)
        return _indexed_type(value, "dest_type") if value.opcode in ("load_input", "load_uniform") else 0

    def _infer_group(self, start: Instruction) -> None:
        group, waiting, found = {start}, [start], 0
        while waiting:
            value = waiting.pop()
            found |= self._of_result(value)
            neighbours = [source.value for source in value.sources if _is_copied(source)]
            for use in value.uses:
                if _is_copied(use):
                    neighbours.append(use.user)
                else:
                    found |= self.of_source(use)
            for neighbour in neighbours:
                if neighbour not in group and neighbour.kind not in (CONSTANT, Kind.UNDEFINED):
                    group.add(neighbour)
                    waiting.append(neighbour)
        self.known.update(dict.fromkeys(group, found))
