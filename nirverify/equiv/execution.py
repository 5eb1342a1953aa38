"""What each instruction does, but for control flow and the contents of memory, over concrete or symbolic values."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nirverify.engine.alu import lanes_of
from nirverify.equiv.accesses import Access
from nirverify.equiv.addresses import Place, Pointer, T
from nirverify.equiv.calls import LANEWISE, Call, Meaning, Symbol, call_of
from nirverify.equiv.derefs import Derefs
from nirverify.equiv.operations import ANY_ZERO, WRAPS, Operation, carried_flags
from nirverify.equiv.pair import Pair
from nirverify.equiv.program import Program
from nirverify.equiv.results import Unsupported
from nirverify.ir import operands
from nirverify.ir.instruction import ALU, CONSTANT, EXACT, PRESERVE, Instruction, Kind
from nirverify.ir.intrinsics import Effects
from nirverify.ir.structure import Block, Body
from nirverify.ir.variables import Variable
from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcodes import opcodes_of

KILLS = {"demote": "demote", "discard": "terminate", "terminate": "terminate"}
_MOST_COPIED = 1 << 14
_MOST_CALLS = 32  # one inside another


def phi_source(sources: Mapping[str, Instruction], predecessor: Block) -> Instruction:
    if predecessor.label not in sources:
        raise Unsupported("a phi that lacks a source for one of its predecessors")
    return sources[predecessor.label]


class Execution(Derefs[T]):
    def __init__(self, pair: Pair, program: Program) -> None:
        super().__init__(pair, program)
        self._opcodes = opcodes_of(pair.mode.dialect)
        self._has_own_controls = pair.mode.dialect.has(Feature.OPCODE_CONTROLS)
        self._arguments: list[tuple[T, ...] | Pointer[T]] = []

    @abstractmethod
    def undefined(self, bits: int) -> T: ...

    @abstractmethod
    def load(self, place: Place[T], access: Access, lane: int) -> T: ...

    @abstractmethod
    def store(self, place: Place[T], value: T, access: Access) -> None: ...

    @abstractmethod
    def atomic(self, place: Place[T], data: Sequence[T], access: Access) -> T: ...

    @abstractmethod
    def convergent(self, call: Call, lane: int, operands: Sequence[T]) -> T:
        """One component of an operation on a quad or a subgroup."""

    @abstractmethod
    def effect(self, call: Call, operands: Sequence[T], image: tuple[T, ...]) -> Sequence[T]:
        """Any other call that depends on the machine's state or changes it."""

    @abstractmethod
    def kill(self, kind: str, condition: T) -> None: ...

    @abstractmethod
    def call(self, body: Body) -> None: ...

    @abstractmethod
    def initialize(self, area: tuple[object, ...], initializer: str) -> None: ...

    def promise_uniform(self, values: Sequence[T]) -> None:
        """They name a descriptor that all invocations here must agree on. One invocation alone always does."""

    def risk(self, values: Sequence[T]) -> None:
        """The current instruction reads what they name, and may fault where the earlier shader does not read it."""

    def enter(self, body: Body) -> None:
        """Gives a function's variables their initial values, and at the entry point those of the shader too."""
        frame = self.frame
        for variable in self.program.initialized(body, with_globals=not frame):
            if variable.mode == "temp":
                self.initialize(("temp", (variable.name, frame)), variable.initializer or "")
            elif variable.mode not in ("uniform", "constant"):
                raise Unsupported(f"an initializer of {variable.mode} memory")

    def condition(self, value: Instruction) -> T:
        x = self.scalars(value)[0]
        return x if x.bits == 1 else self.operate(Operation("ine", 1), [x, self.constant(0, x.bits)])

    def execute(self, line: Instruction) -> None:
        self.current, kind = line, line.kind
        if kind is ALU:
            self.values[line] = self._alu(line)
        elif kind is CONSTANT:
            self.values[line] = tuple([self.constant(value, line.bits) for value in line.values])
        elif kind is Kind.DEREF:
            self.values[line] = self._deref(line)
        elif kind is Kind.UNDEFINED:
            self.values[line] = tuple([self.undefined(line.bits) for _ in range(line.components)])
        elif access := self.program.accesses.get(line):
            self.values[line] = self._access(access)
        elif call := self.program.calls.get(line):
            self.values[line] = self._intrinsic(call)
        elif line.opcode == "call" and (body := self.program.bodies.get(operands.callee(line) or "")):
            if len(self.frame) > _MOST_CALLS:
                raise Unsupported("recursion")
            caller = self.frame, self._arguments
            self.frame, self._arguments = (*self.frame, line.line), [self.values[x.value] for x in line.sources]
            self.enter(body)
            self.call(body)
            self.frame, self._arguments = caller
        else:
            raise Unsupported(
                "a call of a function without a body" if line.opcode == "call" else f"the instruction {line.opcode}"
            )

    def _alu(self, line: Instruction) -> tuple[T, ...] | Pointer[T]:
        name = line.opcode
        if name == "mov" and isinstance(pointer := self.values.get(line.sources[0].value), Pointer):
            return pointer
        sources = [
            [value[lane] for lane in source.swizzle]
            for source in line.sources
            for value in [self.scalars(source.value)]
        ]
        opcode = self._opcodes.get(name)
        if opcode is None or opcode.meaning is None:
            if name.startswith(("fdd", "fnoise")):
                raise Unsupported(f"the opcode {name}")
            flat = [x for source in sources for x in source]
            symbol = Symbol(
                f"the opcode {name}", (line.flags, line.components, *[x.bits for x in flat]), Meaning.INVENTED
            )
            return tuple(self.function(symbol, lane, line.bits, flat) for lane in range(line.components))
        if opcode.moves and not opcode.selection:
            return tuple([x for source in sources for x in source])
        flags = line.flags
        if opcode.controls and not self._has_own_controls:  # `!` and the header stand for the controls
            sizes = [line.bits, *[source[0].bits for source in sources]]
            flags |= PRESERVE if flags & EXACT else max(self.pair.preserved.get(size, 0) for size in sizes)
        flags &= carried_flags(opcode) | WRAPS if flags else 0
        operations = [Operation(name, line.bits, lane, flags) for lane in range(opcode.output.components or 1)]
        return tuple([self.operate(x, call) for call in lanes_of(opcode, sources, line.components) for x in operations])

    def _access(self, access: Access) -> tuple[T, ...]:
        data = [x for value in access.data for x in self.scalars(value)]
        if "deref" in access.sources:
            pointer = self.pointer(access.sources["deref"])
            if pointer.space == "system":
                return self._system_variable(pointer, access)
            if access.instruction.opcode.startswith("interp") and pointer.space != "shader_in":
                raise Unsupported("interpolation of what is no input")
            if (
                access.writes
                and isinstance(pointer.root, Variable)
                and self.program is self.pair.before
                and pointer.root.name in self.pair.discarded
            ):
                return ()
            places = self.places(access, pointer, data)
        else:
            places = self.explicit_places(access, {role: self.scalars(x) for role, x in access.sources.items()})
        any_zero = bool(access.slot and access.slot.any_zero)
        if access.action == "load":
            loaded = [self.load(place, access, lane) for lane, place in enumerate(places)]
            return tuple([self._with_any_zero(x) for x in loaded] if any_zero else loaded)
        if access.action != "store":
            return tuple(self.atomic(place, data[lane :: len(places)], access) for lane, place in enumerate(places))
        value = self.scalars(access.sources["value"])
        for lane, place in zip(access.components, places, strict=True):
            self.store(place, self._with_any_zero(value[lane]) if any_zero else value[lane], access)
        return ()

    def _with_any_zero(self, value: T) -> T:
        return self.operate(Operation(ANY_ZERO, value.bits), [value]) if value.bits >= 16 else value

    def _copy(self, call: Call) -> None:
        write, read = (self.program.copy_of(call, side) for side in (0, 1))
        parts = []
        for to, source in self._vectors(*[self.pointer(x.value) for x in call.instruction.sources]):
            store, load = (
                replace(x, bits=to.type.bits, components=tuple(range(to.type.components))) for x in (write, read)
            )
            loaded = (
                self._system_variable(source, load)
                if source.space == "system"
                else [self.load(x, load, -1) for x in self.places(load, source)]
            )
            parts += [(place, value, store) for place, value in zip(self.places(store, to), loaded, strict=True)]
            if len(parts) > _MOST_COPIED:
                raise Unsupported(f"a copy of more than {_MOST_COPIED:,} values")
        for part in parts:
            self.store(*part)

    def _intrinsic(self, call: Call) -> tuple[T, ...] | Pointer[T]:
        line, name = call.instruction, call.instruction.opcode
        if name == "copy_deref":
            self._copy(call)
        elif name.removesuffix("_if") in KILLS and not operands.indices(line):
            self.kill(
                KILLS[name.removesuffix("_if")],
                self.condition(line.sources[0].value) if line.sources else self.constant(1, 1),
            )
        elif name == "load_param":
            index, arguments = operands.indices(line).get("param_idx", ""), self._arguments
            if not index.isdecimal() or int(index) >= len(arguments):
                raise Unsupported("a parameter of the entry point")
            return arguments[int(index)]
        elif name == "decl_reg":
            return (self.constant(0, 32),)
        elif "scratch" in name or re.search("_reg(_|$)", name):
            raise Unsupported(f"@{name} in this form")
        elif name != "nop":
            is_plain = not line.sources and not operands.indices(line)
            return (self._system_value(name, line.bits, line.components) if is_plain else None) or self._apply(call)
        return ()

    def _apply(self, call: Call) -> tuple[T, ...]:
        line, sources = call.instruction, []
        for index, (source, count) in enumerate(zip(line.sources, call.reads, strict=True)):
            value = self.values.get(source.value)
            scalars = self._resource(value) if isinstance(value, Pointer) else self.scalars(source.value)[:count]
            if index in call.handles:
                self.promise_uniform(scalars)
            sources.append([self.without_zero_sign(x) for x in scalars] if index in call.blind else scalars)
        flat, lanes = [x for source in sources for x in source], range(line.components)
        if call.may_fault:
            self.risk(flat)
        if call.effects is Effects.NONE:
            return tuple([self.function(call.symbol, lane, line.bits, flat, call.largest) for lane in lanes])
        if call.effects not in (Effects.QUAD, Effects.SUBGROUP):
            return tuple(self.effect(call, flat, tuple(sources[0]) if call.image_action and sources else ()))
        wanted = (
            0
            if line.opcode.endswith(("elect", "_invocation")) and "read" not in line.opcode
            else 1 + line.opcode.startswith(("read_inv", "shuffle"))
        )
        if line.kind is Kind.INTRINSIC and call.symbol.meaning is Meaning.PLAIN and len(sources) < wanted:
            raise Unsupported(f"@{line.opcode} with too few sources")
        if line.opcode in LANEWISE and sources and len(sources[0]) == line.components:
            return tuple(self.convergent(call, 0, [x, *flat[line.components :]]) for x in sources[0])
        return tuple(self.convergent(call, lane, flat) for lane in lanes)

    @abstractmethod
    def without_zero_sign(self, value: T) -> T:
        """For a user to which both zeros are the same."""

    def _system_variable(self, pointer: Pointer[T], access: Access) -> tuple[T, ...]:
        if not isinstance(pointer.root, Variable) or access.writes or not pointer.root.type.is_vector:
            raise Unsupported("a system value that is no vector")
        name, kind = pointer.root.location.removeprefix("SYSTEM_VALUE_").lower(), pointer.root.type
        line = Instruction(
            Kind.INTRINSIC, f"load_{'patch_' * (name == 'vertices_in')}{name}", kind.bits, kind.components
        )
        line.text = f"@{line.opcode}"
        if "helper" in name:
            raise Unsupported("the variable gl_HelperInvocation")
        whole = self._system_value(line.opcode, kind.bits, kind.components) or self._apply(
            call_of(line, {line.opcode: Effects.NONE})
        )
        if not pointer.path:
            return whole
        if (index := self.known(pointer.indices[0][0])) is None or index >= len(whole):
            raise Unsupported("a variable index into a system value")
        return (whole[index],)
