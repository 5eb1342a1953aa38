"""Generated float shaders as plain data, built in our IR and in Mesa 26.2.3's."""

import ctypes as C
import struct
from typing import NamedTuple

from nirverify.analysis.ranges.steps import MULTIPLYING
from nirverify.ir import Function
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.semantics.opcodes import opcodes_of
from tests.support.mesa26 import P, execution_mode
from tests.support.ranges import SOURCE_SIZES, members

# Offsets in this one build of Mesa.
DEFINITION, CONSTANT_VALUES, MATH_CONTROLS, SOURCES, SOURCE_SIZE = 0x20, 0x38, 0x3C, 0x58, 48
EXECUTION_MODE = 0x168


class Line(NamedTuple):
    opcode: str  # or "constant" or "input"
    bits: int
    components: int = 1
    operands: tuple = ()  # a constant's values, or the line and swizzle of each source
    flags: int = 0


def generate(rng, names, dialect, length=40):
    """Mostly of one float size, with constants of every class and with squares."""
    opcodes, lines = opcodes_of(dialect), []
    usual = rng.choice([16, 32, 32, 64])

    def operand(bits, base, count):
        fitting = [index for index, line in enumerate(lines) if line.bits == bits]
        if not fitting or rng.random() < 0.3:
            pool = members(bits, "float" if bits >= 16 and (base == "float" or rng.random() < 0.5) else "int", False)
            values = tuple(rng.choice(pool) for _ in range(rng.choice([1, 1, 1, 2, 3])))
            lines.append(Line("constant", bits, len(values), values) if rng.random() < 0.7 else Line("input", bits))
            fitting = [len(lines) - 1]
        index = rng.choice(fitting[-5:])
        return index, tuple(rng.randrange(lines[index].components) for _ in range(count))

    while len(lines) < length:
        opcode = opcodes[rng.choice(names)]
        size = rng.choice(SOURCE_SIZES[opcode.inputs[0].base]) if opcode.output.bits else usual
        components = opcode.output.components or rng.choice([1, 1, 2])
        operands = [operand(kind.bits or size, kind.base, kind.components or components) for kind in opcode.inputs]
        if opcode.name in MULTIPLYING and rng.random() < 0.5:
            operands[1] = operands[0]
            if rng.random() < 0.5:
                count = len(operands[0][1])
                lines.append(Line("fneg", lines[operands[0][0]].bits, count, (operands[0],), rng.randrange(8)))
                operands[rng.randrange(2)] = len(lines) - 1, tuple(range(count))
        flags = rng.choice([0, 7, 7, rng.randrange(8)])
        lines.append(Line(opcode.name, opcode.output.bits or size, components, tuple(operands), flags))
    return lines


def build(lines):
    function, values = Function(), []
    for opcode, bits, components, operands, flags in lines:
        if opcode == "constant":
            values.append(function.constant(bits, operands))
        elif opcode == "input":
            values.append(function.intrinsic("load_input", bits=bits, components=components))
        else:
            sources = [(values[index], swizzle) for index, swizzle in operands]
            values.append(function.alu(opcode, bits, *sources, components=components, flags=flags))
    return values


def questions(lines):
    """Each ALU source of 16 bits or more. Mesa cannot read a narrower constant as a float."""
    return [
        (place, index, swizzle)
        for place, line in enumerate(lines)
        if line.opcode not in ("constant", "input")
        for index, (source, swizzle) in enumerate(line.operands)
        if lines[source].bits >= 16
    ]


def ask_mesa(mesa, lines, conditions, mode=DEFAULT_MODE):
    """Run in the child. For each question, Mesa's class mask and the conditions that hold."""
    builder, state = C.create_string_buffer(64), C.create_string_buffer(64)
    mesa.call("nir_builder_init_simple_shader", P, builder, 5, mesa.symbols["gallivm_nir_options"][0], 0)
    shader, impl = struct.unpack_from("<QQ", builder, 0x18)
    C.c_uint32.from_address(shader + EXECUTION_MODE).value = execution_mode(mode)
    made = []
    for opcode, bits, components, operands, flags in lines:
        if opcode == "constant":
            at = mesa.call("nir_load_const_instr_create", P, shader, components, bits)
            C.memmove(at + CONSTANT_VALUES, struct.pack(f"<{components}Q", *operands), 8 * components)
        elif opcode == "input":
            at = mesa.call("nir_undef_instr_create", P, shader, components, bits)
        else:
            at = mesa.call("nir_alu_instr_create", P, shader, mesa.opcodes[opcode]["index"])
            C.c_uint8.from_address(at + MATH_CONTROLS).value = flags << 2
            for index, (source, swizzle) in enumerate(operands):
                packed = struct.pack("<Q16s", made[source] + DEFINITION, bytes(swizzle))
                C.memmove(at + SOURCES + SOURCE_SIZE * index, packed, len(packed))
            mesa.call("nir_def_init", None, at, at + DEFINITION, components, bits)
        mesa.call("nir_builder_instr_insert", None, builder, at)
        made.append(at)
    mesa.call("nir_create_fp_analysis_state", P, state, impl)
    search_state = C.pointer(P(C.addressof(state)))
    answers = []
    for place, index, swizzle in questions(lines):
        mask = mesa.call("nir_analyze_fp_class", C.c_uint16, state, made[lines[place].operands[index][0]] + DEFINITION)
        arguments = search_state, made[place], index, len(swizzle), bytes(swizzle)
        answers.append((mask, {name for name in conditions if mesa.call(name, C.c_bool, *arguments)}))
    return answers


def defined_among(mesa, names):
    return names & mesa.symbols.keys()
