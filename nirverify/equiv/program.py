"""A shader made ready to run: its structure, its variables, and what each instruction that matters does."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise

from nirverify.analysis.bits import resolved
from nirverify.equiv.accesses import ACCESS_FLAGS, Access, access_of
from nirverify.equiv.calls import Call, call_of
from nirverify.equiv.results import Unsupported
from nirverify.errors import InputError, Place
from nirverify.ir import Dump, Shader, operands
from nirverify.ir.instruction import ALU, CONSTANT, Instruction, Kind
from nirverify.ir.intrinsics import BUILT_IN, Effects, Table, effects_of
from nirverify.ir.operands import Deref
from nirverify.ir.structure import Body, structure
from nirverify.ir.variables import Variable, declared, variables_of

_DESCRIPTORS = ("load_vulkan_descriptor", "vulkan_resource_reindex")
_SCOPES = ("INVOCATION", "SUBGROUP", "SHADER_CALL", "WORKGROUP", "QUEUE_FAMILY", "DEVICE")
_PURE_KINDS = (ALU, CONSTANT, Kind.UNDEFINED, Kind.PHI, Kind.DEREF, Kind.TEXTURE, Kind.BLOCK, Kind.MARKUP)


class Program:
    def __init__(self, dump: Dump, shader: Shader, intrinsics: Table = BUILT_IN) -> None:
        self.shader = shader
        if not shader.functions:
            raise InputError("this shader has no function", shader.place)
        self.variables = variables_of(dump, shader)
        self.bodies: dict[str, Body] = {x.name: structure(x, dump.name) for x in shader.functions}
        self._declarations = [line for line in dump.lines if "decl_function " in line]
        lines = [line for function in shader.functions for line in function.lines()]
        self.size = len(lines)
        self.live = _live(lines, intrinsics) - _idle_barriers(lines)
        self.derefs = {line: operands.deref(line) for line in lines if line.kind is Kind.DEREF}
        self.accesses: dict[Instruction, Access] = {}
        self.calls: dict[Instruction, Call] = {}
        for line in lines:
            if line.kind in (Kind.INTRINSIC, Kind.TEXTURE) and line in self.live:
                if access := access_of(line):
                    self.accesses[line] = self._bound(self._trimmed(access))
                else:
                    self.calls[line] = self._bound_image(call_of(line, intrinsics))

    @cached_property
    def entry(self) -> Body:
        names = self._marked("(entrypoint)") or [x for x in self.bodies if x == "main" or len(self.bodies) == 1]
        if len(names) != 1:
            raise Unsupported("a shader without one entry point")
        return self.bodies[names[0]]

    def _marked(self, mark: str) -> list[str]:
        return [x for x in self.bodies if any(f"decl_function {x} (" in y and mark in y for y in self._declarations)]

    def other_entries(self) -> dict[str, Program]:
        """By name, the shader as it runs from its preamble and from each function that it exports."""
        heads = (line.text.split() for function in self.shader.functions for line in islice(function.lines(), 4))
        names = [words[1] for words in heads if len(words) == 2 and words[0] == "preamble"] + self._marked("(exported)")
        found = {name: copy(self) for name in names if name in self.bodies and self.bodies[name] is not self.entry}
        for name, program in found.items():
            program.entry = self.bodies[name]
        return found

    def reads_system_value(self, intrinsic: str) -> bool:
        location = intrinsic.replace("load_", "system_value_").upper()
        return any(x.opcode == intrinsic for x in self.calls) or any(
            x.location == location for x in self.variables.values()
        )

    @property
    def ends_with_shared_memory(self) -> bool:
        """Whether nothing reads it after the last barrier. Elsewhere, drivers pass outputs to the next stage in it."""
        return self.shader.stage in ("MESA_SHADER_COMPUTE", "MESA_SHADER_KERNEL", "MESA_SHADER_TASK")

    def number(self, name: str, default: int = 0) -> int:
        """From the header."""
        text = self.shader.info.get(name, "")
        return int(text) if text.isdecimal() else default

    def initialized(self, body: Body, with_globals: bool) -> list[Variable]:
        """The variables of a function that have an initializer."""
        variables = [x for x in self.variables.values() if x.initializer]
        owners = {
            variable.name: self.bodies[function.name]
            for function in (self.shader.functions if variables else ())
            for line in function.lines()
            if (variable := declared(line.text))
        }
        return [x for x in variables if (owners[x.name] is body if x.name in owners else with_globals)]

    def deref(self, instruction: Instruction) -> Deref:
        if not (deref := self.derefs.get(instruction)):
            raise Unsupported("a deref that cannot be read")
        return deref

    def chain(self, pointer: Instruction) -> Iterator[tuple[Instruction, Deref]]:
        """The derefs that lead to this one, the root last."""
        while deref := self.derefs.get(pointer):
            yield pointer, deref
            if deref.kind == "var" or not pointer.sources:
                return
            pointer = pointer.sources[0].value

    def copy_of(self, call: Call, side: int) -> Access:
        """One side of a copy_deref: 0 is the store and 1 the load. Its shape is that of each part in turn."""
        line = call.instruction
        flags = operands.access_flags(operands.indices(line).get(("dst_access", "src_access")[side], "none"))
        if not flags <= ACCESS_FLAGS or len(line.sources) != 2:
            raise Unsupported("a copy with unknown flags")
        return self._bound(
            Access(line, ("store", "load")[side], "", {"deref": line.sources[side].value}, (), 0, (), flags)
        )

    def _trimmed(self, access: Access) -> Access:
        """Mesa widens loads past their range, and leaves the extra components unread."""
        if access.writes or not access.extent:
            return access
        uses = [use for use in access.instruction.uses if use.user in self.live]
        last = max((max(use.swizzle or access.components) for use in uses), default=0)
        return replace(access, components=access.components[: last + 1])

    def _bound(self, access: Access) -> Access:
        """With the space of its deref, and the buffer and qualifiers of its variable."""
        if pointer := access.sources.get("deref"):
            deref = self.derefs.get(resolved(pointer, 0)[0])
            access = replace(access, space=deref.mode if deref else "generic")
        handle = pointer or access.sources.get("handle")
        if access.space not in ("ssbo", "ubo") or not handle:
            return access
        binding, qualifiers = self._binding(handle, access.space)
        return replace(access, binding=binding, flags=access.flags | qualifiers)

    def _bound_image(self, call: Call) -> Call:
        if not call.image_action or not call.instruction.sources:
            return call
        binding, qualifiers = self._binding(call.instruction.sources[0].value, "image")
        return call._replace(binding=binding, flags=call.flags | qualifiers)

    def _binding(self, handle: Instruction, mode: str) -> tuple[object, frozenset[str]]:
        """A dump gives no variable's descriptor set, so all with one binding count as one, with what they all say."""
        handle = resolved(handle, 0)[0]
        while handle.sources and (handle.kind is Kind.DEREF or handle.opcode in _DESCRIPTORS):
            handle = resolved(handle.sources[0].value, 0)[0]
        variables: list[Variable] = []
        if handle.opcode == "vulkan_resource_index":
            number = operands.indices(handle).get("binding")
            variables = [x for x in self.variables.values() if x.mode == mode and str(x.binding) == number]
        elif (deref := self.derefs.get(handle)) and deref.link in self.variables:
            variables = [self.variables[deref.link]]
            number = str(variables[0].binding)
        elif handle.kind is CONSTANT and handle.components == 1:
            return (mode, "index", handle.values[0]), frozenset()
        else:
            return None, frozenset()
        qualifiers = frozenset.intersection(*[x.qualifiers for x in variables]) if variables else frozenset()
        return (mode, "binding", number), qualifiers & ACCESS_FLAGS


def _live(lines: list[Instruction], intrinsics: Table) -> set[Instruction]:
    waiting = [
        line
        for line in lines
        if line.kind not in _PURE_KINDS
        and (line.kind is not Kind.INTRINSIC or effects_of(line.opcode, intrinsics) is Effects.WRITES)
    ]
    live = set(waiting)
    while waiting:
        for source in waiting.pop().sources:
            if source.value not in live:
                live.add(source.value)
                waiting.append(source.value)
    return live


def _idle_barriers(lines: list[Instruction]) -> set[Instruction]:
    """Those that order nothing but what the one beside them does."""
    idle = set()
    for one, other in pairwise(lines):
        if one.opcode == other.opcode == "barrier":
            first, second = _orders(one), _orders(other)
            idle |= {one} if first <= second else {other} if second <= first else set()
    return idle


def _orders(barrier: Instruction) -> set[tuple[str, str]]:
    return {
        (index, part)
        for index, value in operands.indices(barrier).items()
        for part in (_SCOPES[: _SCOPES.index(value) + 1] if value in _SCOPES else value.split("|"))
        if part not in ("NONE", "")
    }


def only_shader(dump: Dump) -> Shader:
    if len(dump.shaders) != 1:
        raise InputError(f"expected one shader, and found {len(dump.shaders)}", Place(dump.name, dump.skipped + 1))
    return dump.shaders[0]
