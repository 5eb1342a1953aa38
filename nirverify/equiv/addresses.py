"""Where each component of an access lies. The interpreter and the encoder both ask this, each with its own values."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from nirverify.equiv.accesses import SLOT, Access, numbered
from nirverify.equiv.calls import Meaning, Symbol
from nirverify.equiv.operations import Operation
from nirverify.equiv.pair import Pair
from nirverify.equiv.program import Program
from nirverify.equiv.results import Unsupported
from nirverify.ir.instruction import CONSTANT
from nirverify.ir.variables import Type, Variable

VERTEX = 1 << 12  # components to a vertex
PRIVATE = ("temp", "register")

_ARRAYED = {
    "shader_in": ("MESA_SHADER_TESS_CTRL", "MESA_SHADER_TESS_EVAL", "MESA_SHADER_GEOMETRY"),
    "shader_out": ("MESA_SHADER_TESS_CTRL", "MESA_SHADER_MESH"),
}
# These choose another place under the same location. The other qualifiers are compared as declarations.
_OWN_PLACES = ("high_16bits", "high_dvec2", "dualsrc", "perview", "per_view", "explicit_strict", "variable ")


class Scalar(Protocol):
    @property
    def bits(self) -> int: ...


T = TypeVar("T", bound=Scalar)


@dataclass(frozen=True)
class Pointer(Generic[T]):
    """The value of a deref."""

    space: str
    root: Variable | Type  # a variable, or the type that an address is cast to
    type: Type
    address: tuple[T, ...] = ()  # that is cast
    path: tuple[str | tuple[T | None, Type], ...] = ()  # a member, or an index (None: all) with what it chooses from
    frame: tuple[int, ...] = ()  # for a function's variable, the lines of the calls that led there
    alignment: tuple[int, int, int] = (0, 1, 0)  # that a cast promises: the path's length there, divisor and remainder

    @property
    def indices(self) -> list[tuple[T, Type]]:
        found = [step for step in self.path if not isinstance(step, str)]
        if any(index is None for index, _ in found):
            raise Unsupported("a wildcard outside a copy")
        return [(index, array) for index, array in found if index is not None]

    @property
    def members(self) -> tuple[str, ...]:
        return tuple(step for step in self.path if isinstance(step, str))


@dataclass(frozen=True)
class Place(Generic[T]):
    """One scalar in memory. In one `area` and under one `handle`, places with different members never overlap."""

    space: str
    symbol: Symbol  # the way in which it is reached
    area: tuple[object, ...]  # the variable, the type or the family of slots; empty where `offset` counts bytes
    members: tuple[str, ...]
    handle: tuple[T, ...]
    offset: T
    bits: int
    outside: bool = False  # an index is known to be out of bounds
    initializer: str | None = None
    is_guessed: bool = False  # a driver may take it to be another place


def slots_of(variable: Variable) -> tuple[set[str], range]:
    """The names that the family of an input or output may go by, and the slots in it that it may take."""
    (family, first), kind = numbered(variable.location), variable.type
    first *= bool(kind.bits)
    count = math.prod(kind.lengths) * (kind.columns or 1) * (1 + (kind.bits == 64)) if kind.bits else VERTEX
    return {variable.location, family}, range(first, first + count)


class Addressing(ABC, Generic[T]):
    def __init__(self, pair: Pair, program: Program) -> None:
        self.pair, self.program = pair, program
        self.assumptions: set[str] = set()

    @abstractmethod
    def constant(self, value: int, bits: int) -> T: ...

    @abstractmethod
    def known(self, value: T) -> int | None: ...

    @abstractmethod
    def operate(self, operation: Operation, operands: Sequence[T]) -> T: ...

    @abstractmethod
    def function(self, symbol: Symbol, lane: int, bits: int, operands: Sequence[T], largest: int | None = None) -> T:
        """One component of what the surroundings give for these operands."""

    @abstractmethod
    def promise_below(self, value: T, limit: int, access: Access, what: str) -> None:
        """The access has no defined behaviour otherwise."""

    @abstractmethod
    def promise_aligned(self, offset: T, access: Access) -> None: ...

    def alu(self, name: str, a: T, b: T | int) -> T:
        return self.operate(Operation(name, a.bits), [a, self.constant(b, a.bits) if isinstance(b, int) else b])

    def resized(self, value: T, bits: int, kind: str = "i2i") -> T:
        return value if value.bits == bits else self.operate(Operation(f"{kind}{bits}", bits), [value])

    def _sum(self, start: T, terms: Sequence[tuple[T, int]]) -> T:
        for value, scale in terms:
            start = self.alu("iadd", start, self.alu("imul", self.resized(value, start.bits), scale))
        return start

    def explicit_places(self, access: Access, sources: dict[str, tuple[T, ...]]) -> list[Place[T]]:
        offset = sources["offset"][0] if "offset" in sources else self.constant(0, 32)
        if access.slot:
            return self._lowered_slots(access, offset, sources)
        if "extra" in sources:
            offset = self.alu("iadd", offset, self.resized(sources["extra"][0], offset.bits, "u2u"))
        offset = self.alu("iadd", offset, access.base)
        if access.space == "register":
            area, symbol = ("register", access.sources["register"].number), Symbol("registers")
            starts = [self.alu("iadd", self.alu("imul", offset, 16), lane) for lane in access.components]
            return [Place("register", symbol, area, (), (), start, access.bits) for start in starts]
        if access.bits == 1:
            raise Unsupported("a boolean at an offset in bytes")
        offset = self.alu("imul", offset, access.scale)
        self.promise_aligned(offset, access)
        scratch = self.program.number("scratch") if access.space == "scratch" else 0
        if extent := (0, scratch) if scratch else access.extent:
            first, count = extent
            room = count - access.positions[access.components[-1]] - access.bits // 8
            self.promise_below(self.alu("iadd", offset, -first), max(0, room + 1), access, "its range")
        return self._bytes(access, sources.get("handle", ()), offset, [access.positions[x] for x in access.components])

    def _bytes(self, access: Access, handle: tuple[T, ...], offset: T, positions: list[int]) -> list[Place[T]]:
        meaning = Meaning.FREE if access.space in ("constant", "scratch") else Meaning.PLAIN
        detail = (len(handle), offset.bits, "non-uniform" in access.flags)
        symbol = Symbol(f"{access.space} memory by offset", detail, meaning)
        return [
            Place(access.space, symbol, (), (), handle, self.alu("iadd", offset, x), access.bits) for x in positions
        ]

    def places(self, access: Access, pointer: Pointer[T], data: Sequence[T] = ()) -> list[Place[T]]:
        if not pointer.type.is_vector or (access.components and access.components[-1] >= pointer.type.components):
            raise Unsupported("an access to what is no vector")
        if access.bits != pointer.type.bits and pointer.type.bits != 1:
            raise Unsupported("an access of another width than its deref")
        indices, outside = pointer.indices, False
        for index, array in indices:
            if array.length:
                outside |= (self.known(index) or 0) >= array.length
                self.promise_below(index, array.length, access, "the bounds of its array")
        root, keys = pointer.root, self.pair.keys[self.program]
        if pointer.space in _ARRAYED and isinstance(root, Variable):
            return [replace(place, outside=outside) for place in self._slots(access, pointer, root, data)]
        name = root.name if isinstance(root, Type) else keys.get(root.name, (root.name, pointer.frame))
        path = (pointer.space, name, *[step if isinstance(step, str) else None for step in pointer.path])
        if self.program is self.pair.before and (placement := self.pair.layout.get(path)):
            *buffer, start = pointer.address or (self.constant(0, 32),)
            terms = [(index, stride) for (index, _), stride in zip(indices, placement.strides, strict=False)]
            offset = self.alu("iadd", self._sum(start, terms), placement.offset)
            if pointer.space == "global":
                depth, *promised = pointer.alignment
                self.promise_aligned(offset, replace(access, alignment=(max(1, access.bits // 8), 0)))
                if depth in (0, len(pointer.path)):
                    self.promise_aligned(
                        offset if depth else start, replace(access, alignment=(promised[0], promised[1]))
                    )
            return self._bytes(access, tuple(buffer), offset, [placement.strides[-1] * x for x in access.components])
        if pointer.space not in (
            *PRIVATE,
            "ssbo",
            "global",
            "ubo",
            "shared",
            "push_const",
            "uniform",
            "constant",
            "task_payload",
        ):
            raise Unsupported(f"a deref of {pointer.space} memory")
        if pointer.space in PRIVATE and isinstance(root, Type):
            raise Unsupported("a cast to a temporary")
        handle, area = pointer.address, (pointer.space, name)
        is_aliased = pointer.space == "shared" and "aliased_shared_memory" in self.program.shader.info
        if isinstance(root, Variable) and (pointer.space in ("ssbo", "ubo") or is_aliased):
            blocks = len(root.type.lengths) if pointer.members else 0  # each of an array of blocks is bound on its own
            symbol = Symbol(f"the address of {pointer.space} variables", area)
            handle, indices = (self.function(symbol, 0, 32, [x for x, _ in indices[:blocks]]),), indices[blocks:]
        # Each member is laid out as an array of its own, in which the offset counts scalars.
        terms, scale = [], pointer.type.components
        for index, array in reversed(indices):
            terms.append((index, scale))
            scale *= array.length or 1 << 16
        offset = self._sum(
            self.constant(0, pointer.address[0].bits if pointer.space == "global" and pointer.address else 32), terms
        )
        initializer = root.initializer if isinstance(root, Variable) else None
        detail = (name, "non-uniform" in access.flags) if pointer.space != "temp" else ()
        symbol = Symbol(f"{pointer.space} memory by deref", detail)
        return [
            Place(
                pointer.space,
                symbol,
                area,
                pointer.members,
                handle,
                self.alu("iadd", offset, lane),
                access.bits,
                outside,
                initializer,
            )
            for lane in access.components
        ]

    def _slot_places(
        self,
        access: Access,
        location: str,
        offset: T,
        qualifiers: frozenset[str],
        handle: tuple[T, ...],
        members: tuple[str, ...] = (),
    ) -> list[Place[T]]:
        family, number = (location, 0) if members else numbered(location)
        detail = (access.bits, tuple(sorted(x for x in qualifiers if x.startswith(_OWN_PLACES))))
        if qualifiers & {"fbfetch", "fb_fetch_output"}:
            raise Unsupported("a fetch from the framebuffer")
        # Mesa's own name for a slot may be an alias, or may be changed to one, except among the numbered ones.
        name = "inputs" if access.space == "shader_in" else "outputs"
        symbol = Symbol(
            f"{name} in structs" if members else name,
            (*detail, family, members, len(handle)),
            Meaning.FREE if members else Meaning.PLAIN,
        )
        step = 2 if access.bits == 64 else 1
        return [
            Place(
                access.space,
                symbol,
                (family, *detail),
                members,
                handle,
                self.alu("iadd", offset, SLOT * number + step * lane),
                access.bits,
            )
            for lane in access.components
        ]

    def _lowered_slots(self, access: Access, offset: T, sources: dict[str, tuple[T, ...]]) -> list[Place[T]]:
        assert access.slot
        # Lowered from a compact array, a variable offset counts components. Drivers differ on that.
        is_compact = (
            bool(re.search("_DIST|_TESS_LEVEL", access.slot.location)) and access.sources["offset"].kind is not CONSTANT
        )
        if access.slot.reach and not is_compact:
            self.promise_below(offset, access.slot.reach, access, "its slots")
        terms = [(offset, 1 if is_compact else SLOT), *[(vertex, VERTEX) for vertex in sources.get("vertex", ())]]
        start = self._sum(self.constant(access.slot.component, 32), terms)
        places = self._slot_places(
            access, access.slot.location, start, access.slot.qualifiers, sources.get("handle", ())
        )
        return [replace(x, is_guessed=True) for x in places] if is_compact else places

    def _slots(self, access: Access, pointer: Pointer[T], variable: Variable, data: Sequence[T]) -> list[Place[T]]:
        indices, terms, qualifiers = pointer.indices, [], variable.qualifiers
        stage = self.program.shader.stage
        if indices and (
            (stage in _ARRAYED[pointer.space] and "patch" not in qualifiers and variable.type.lengths)
            or "per_vertex" in qualifiers
        ):
            terms.append((indices.pop(0)[0], VERTEX))
        is_whole_vector = not indices or not indices[-1][1].is_vector
        vector = pointer.type if is_whole_vector else indices[-1][1]
        if not is_whole_vector:
            terms.append((indices.pop()[0], 2 if vector.bits == 64 else 1))
        scale = 1 if "compact" in qualifiers else SLOT * (2 if vector.bits == 64 and vector.components > 2 else 1)
        for index, array in reversed(indices):
            terms.append((index, scale))
            scale *= array.length
        start = self._sum(self.constant(variable.component, 32), terms)
        handle = (
            self._barycentrics(access, variable, data)
            if stage == "MESA_SHADER_FRAGMENT" and pointer.space == "shader_in"
            else ()
        )
        # The members of a block may have locations of their own, so only its type tells it from another block.
        members = (variable.type.name, *pointer.members) if pointer.members else ()
        # Two outputs with one location are the two sources of blending.
        rank = self.pair.keys[self.program][variable.name][-1]
        qualifiers |= {f"variable {rank}"} if rank != 1 else set()
        return self._slot_places(access, variable.location, start, qualifiers, handle, members)

    def _barycentrics(self, access: Access, variable: Variable, data: Sequence[T]) -> tuple[T, ...]:
        if variable.interpolation in ("FLAT", "EXPLICIT") or variable.qualifiers & {"per_primitive", "per_vertex"}:
            return ()
        if self.pair.keeps_interpolation_in_variables:
            self.assumptions.add("the driver interpolates an input as its variable says")
            return ()
        kind = next((x for x in ("sample", "centroid") if x in variable.qualifiers), "pixel")
        if (name := access.instruction.opcode).startswith("interp_deref_"):
            kind = name.removeprefix("interp_deref_").replace("at_centroid", "centroid")
        is_smooth = variable.interpolation == "NONE" and not re.search("_(COL|BFC)", variable.location)
        detail = (("interp_mode", f"INTERP_MODE_{'SMOOTH' if is_smooth else variable.interpolation}"),)
        symbol = Symbol(
            f"@load_barycentric_{kind}", (*detail, *[(x.bits, len(data)) for x in data[:1]], 32), Meaning.FREE
        )
        return tuple(self.function(symbol, lane, 32, data) for lane in range(2))
