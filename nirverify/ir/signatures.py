"""Holds ALU instructions to the signatures of their opcodes."""

from __future__ import annotations

from nirverify.errors import InputError, Place
from nirverify.ir.instruction import ALU, Instruction, Kind
from nirverify.ir.shader import Shader
from nirverify.semantics.machine import FLOAT_SIZES
from nirverify.semantics.opcode import Opcode
from nirverify.semantics.opcodes import opcodes_of


def check_signatures(shader: Shader) -> None:
    """What no Mesa accepts is an error. Widths that another release may allow make the instruction opaque."""
    opcodes = opcodes_of(shader.dialect)
    modelled: dict[tuple[object, ...], bool] = {}
    for function in shader.functions:
        for line in function.lines():
            if line.kind is ALU and line.opcode in opcodes:
                shape = (
                    line.opcode,
                    line.bits,
                    line.components,
                    *[(s.value.bits, len(s.swizzle)) for s in line.sources],
                )
                if shape not in modelled:
                    modelled[shape] = _fits(opcodes[line.opcode], line, Place(shader.place.file, line.line))
                if not modelled[shape]:
                    line.kind = Kind.OPAQUE


def _fits(opcode: Opcode, line: Instruction, place: Place) -> bool:
    if len(line.sources) != len(opcode.inputs):
        raise InputError(f"{opcode.name} takes {len(opcode.inputs)} sources, not {len(line.sources)}", place)
    for index, (kind, source) in enumerate(zip(opcode.inputs, line.sources, strict=True)):
        wanted = kind.components or line.components
        if len(source.swizzle) != wanted:
            raise InputError(
                f"source {index} of {opcode.name} has {len(source.swizzle)} components, not {wanted}", place
            )
    widths = [(opcode.output, line.bits), *zip(opcode.inputs, [s.value.bits for s in line.sources], strict=True)]
    unsized = sorted({bits for kind, bits in widths if not kind.bits})
    if len(unsized) > 1:
        raise InputError(f"{opcode.name} mixes {unsized[0]} and {unsized[1]} bits", place)
    return opcode.output.components in (0, line.components) and all(
        kind.bits in (0, bits) and (kind.base != "float" or bits in FLOAT_SIZES) for kind, bits in widths
    )


def operating_size(opcode: Opcode, instruction: Instruction) -> int:
    """The width of the unsized operands and result. With nothing unsized, Mesa's constant folder passes 32."""
    for kind, source in zip(opcode.inputs, instruction.sources, strict=True):
        if not kind.bits:
            return source.value.bits
    return 32 if opcode.output.bits else instruction.bits
