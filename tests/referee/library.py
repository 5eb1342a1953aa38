"""Mesa 26.2.3's matcher and folder, on graphs of values. It lives in the process that loaded Mesa."""

import ctypes as C
import struct
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.referee.shader import IDENTITY, Value, values_under
from tests.support.mesa26 import FIRST_FUNCTION, FUNCTION_IMPL, STAGES, UNSIZED, P

# Offsets into this one build's nir_instr, its subclasses, and nir_shader.
TYPE, DEF, SHAPE, DETAIL, CONSTANTS = 0x18, 0x20, 0x34, 0x3C, 0x38
ALU_SOURCE, ALU_STRIDE, INTRINSIC_SOURCE, EXECUTION_MODE = 0x58, 0x30, 0x88, 0x168
LOAD_CONST, AFTER_BLOCK, ROOT_STATE = 5, 1, 2


class Type(NamedTuple):
    base: str
    bits: int
    components: int


class Opcode(NamedTuple):
    index: int
    output: Type
    inputs: tuple
    controls: int  # valid_fp_math_ctrl


def _write(address, layout, *values):
    data = struct.pack(layout, *values)
    C.memmove(address, data, len(data))


def _read(address, layout):
    return struct.unpack(layout, C.string_at(address, struct.calcsize(layout)))


def _compiled():
    with tempfile.TemporaryDirectory() as folder:
        path, source = f"{folder}/fold.so", Path(__file__).with_name("fold.c")
        subprocess.run(["cc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", source, "-o", path, "-lm"], check=True)
        return C.CDLL(path)


class Library:
    def __init__(self, mesa):
        self.symbols = mesa.symbols
        controls = mesa.table("nir_op_infos", "<49xB6x")
        self.opcodes = {
            name: Opcode(x["index"], Type(*x["output"]), tuple(map(Type._make, x["inputs"])), valid)
            for (name, x), (valid,) in zip(mesa.opcodes.items(), controls, strict=True)
        }
        self._names = list(self.opcodes)
        intrinsics = [C.string_at(name) for (name,) in mesa.table("nir_intrinsic_infos", "<Q128x")]
        self._load, self._store = map(intrinsics.index, (b"load_preamble", b"store_preamble"))

        helper = _compiled()
        helper.use_folder(P(self.symbols["nir_eval_const_opcode"][0]))
        self.compare, self._aim_at, self.is_root = helper.compare, helper.aim_at, C.cast(helper.is_root, P).value
        self.compare.argtypes, self._aim_at.argtypes = [C.c_uint64] * 10, [P] * 2

        # Every instruction gets the state that lists the one rule.
        self._state = C.c_uint16(ROOT_STATE)
        entry = struct.pack("<QI4xQ", 0, 1, C.addressof(self._state))
        self.automaton = C.create_string_buffer(entry * (len(self.opcodes) + len(UNSIZED)))
        self._builder, self._enabled = C.create_string_buffer(128), C.c_bool(True)
        self._begin = self._function("nir_builder_init_simple_shader", 4)
        self._new_constant = self._function("nir_load_const_instr_create", 3)
        self._new_alu = self._function("nir_alu_instr_create", 2)
        self._new_intrinsic = self._function("nir_intrinsic_instr_create", 2)
        self._define, self._insert = self._function("nir_def_init", 4), self._function("nir_instr_insert", 3)
        self._match, self._free = self._function("nir_algebraic_impl", 3, C.c_bool), self._function("ralloc_free", 1)

    def _function(self, name, arguments, result=P):
        return C.CFUNCTYPE(result, *[P] * arguments)(self.symbols[name][0])

    def rewrite(self, table, user, mode=0, operands=None):
        """Lets the matcher try the first source of `user`. Returns the new source, or None if nothing matched.

        `operands` gives values that stand in for inputs.
        """
        self._begin(self._builder, STAGES.index("comp"), self.symbols["gallivm_nir_options"][0], b"referee")
        block, shader = struct.unpack_from("<8xQ8xQ", self._builder)
        _write(shader + EXECUTION_MODE, "<I", mode)
        made = {}
        for value in values_under(user):
            stand_in = operands.get(value, value) if operands else value
            for part in (value,) if stand_in is value else values_under(stand_in):
                made[part] = self._build(part, made, shader)
                self._insert(AFTER_BLOCK, block, made[part])
            made[value] = made[stand_in]
        store = self._new_intrinsic(shader, self._store)
        _write(store + DETAIL, "<B", user.components)
        _write(store + INTRINSIC_SOURCE, "<Q", made[user] + DEF)
        self._insert(AFTER_BLOCK, block, store)

        self._aim_at(made[user.sources[0][0]], table.root_condition)
        impl = P.from_address(P.from_address(shader + FIRST_FUNCTION).value + FUNCTION_IMPL).value
        source = None
        if self._match(impl, C.addressof(self._enabled), table.pointer):
            source = self._source(made[user], 0, user.components, {at: value for value, at in made.items()})
        self._free(shader)
        return source

    def _build(self, value, made, shader):
        if value.opcode == "constant":
            instruction = self._new_constant(shader, value.components, value.bits)
            _write(instruction + CONSTANTS, f"<{value.components}Q", *value.constants)
            return instruction
        if value.opcode == "input":
            instruction = self._new_intrinsic(shader, self._load)
            _write(instruction + DETAIL, "<B", value.components)
        else:
            instruction = self._new_alu(shader, self.opcodes[value.opcode].index)
            _write(instruction + DETAIL, "<H", value.no_wrap | value.controls << 2)
            for index, (source, swizzle) in enumerate(value.sources):
                _write(instruction + ALU_SOURCE + ALU_STRIDE * index, "<Q16s", made[source] + DEF, bytes(swizzle))
        self._define(instruction, instruction + DEF, value.components, value.bits)
        return instruction

    def _source(self, reader, index, width, known):
        definition, swizzle = _read(reader + ALU_SOURCE + ALU_STRIDE * index, "<Q16s")
        instruction = definition - DEF
        if instruction not in known:
            kind, components, bits, opcode, detail = _read(instruction + TYPE, f"<B{SHAPE - TYPE - 1}xBB2xIH")
            if kind == LOAD_CONST:
                constants = tuple(x % (1 << bits) for x in _read(instruction + CONSTANTS, f"<{components}Q"))
                known[instruction] = Value("constant", bits, components, constants=constants)
            else:
                name = self._names[opcode]
                sources = [
                    self._source(instruction, position, operand.components or components, known)
                    for position, operand in enumerate(self.opcodes[name].inputs)
                ]
                known[instruction] = Value(name, bits, components, sources, detail >> 2 & 63)
        return known[instruction], tuple(swizzle[:width])


def user_of(root, condition):
    """An instruction that reads the root in the way that its condition asks for."""
    whole = root, IDENTITY[: root.components]
    opcode, other = "mov", None
    if condition.startswith("only_lower_"):
        opcode, other = "iand", (1 << min(int(condition.split("_")[2]), root.bits)) - 1
    elif condition.startswith("is_only_used_as_float") and root.bits >= 16:
        opcode, other = "fadd", 0
    elif condition in ("is_only_used_by_iadd", "is_only_used_by_fadd") and root.bits >= 16:
        opcode, other = condition[-4:], 0
    others = [] if other is None else [(Value("constant", root.bits, 1, constants=(other,)), (0,) * root.components)]
    return Value(opcode, root.bits, root.components, [whole, *others])


library_of = cache(Library)
