"""What holds of two shaders together, and that both must be read with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from nirverify.equiv.accesses import Access
from nirverify.equiv.interface import variable_keys
from nirverify.equiv.layout import Layout, infer_layout
from nirverify.equiv.operations import Mode
from nirverify.equiv.program import Program
from nirverify.ir.controls import controlled_sizes, float_mode, preserved
from nirverify.ir.intrinsics import Effects
from nirverify.ir.variables import Type
from nirverify.semantics.dialect import Dialect

BUFFERS = ("ssbo", "global")
BASES = ("load_base_workgroup_id", "load_base_global_invocation_id")
READ_ONLY = ("ubo", "push_const", "constant", "uniform", "shader_in")
SHARED_OUTPUTS = ("MESA_SHADER_TESS_CTRL", "MESA_SHADER_MESH")  # the stages whose invocations see each other's outputs


def memory_of(space: str) -> str:
    """Spaces that may overlap are one memory."""
    return "buffer" if space in BUFFERS else space


class Pair:
    """To run a shader alone, pair it with itself."""

    def __init__(self, before: Program, after: Program, linked: bool = False) -> None:
        self.before, self.after, self.linked = before, after, linked
        shader = replace(before.shader, dialect=_common_dialect(before, after))
        sizes = (controlled_sizes(shader, control) for control in ("denorm_preserve", "rte"))
        self.mode = Mode(shader.dialect, float_mode(shader), *sizes)
        self.preserved = preserved(shader)
        self.keys = {program: variable_keys(program) for program in (before, after)}
        self.members: dict[str, dict[str, Type]] = {}  # of each struct, those that either shader names
        for program in (before, after):
            for line, deref in program.derefs.items():
                if deref and deref.kind == "struct" and (parent := program.derefs.get(line.sources[0].value)):
                    self.members.setdefault(parent.type.name, {})[deref.link] = deref.type
        names = {x.opcode for program in (before, after) for x in program.accesses}
        # Mesa adds a base to the workgroup's number, or takes it to be 0, in the step that brings or drops it.
        self.kept_bases = set.intersection(
            *[{name for name in BASES if x.reads_system_value(name)} for x in (before, after)]
        )
        self.keeps_interpolation_in_variables = "load_input" in names and not any("interp" in name for name in names)
        self.layout: Layout = infer_layout(before, after, self.keys[before])
        earlier, accesses = list(_accesses(before)), [*_accesses(before), *_accesses(after)]
        images = [call for program in (before, after) for call in program.calls.values() if call.image_action]
        # One binding may stand for those of several descriptor sets, so all its accesses must say so.
        flagged = [(x.binding, "restrict" in x.flags) for x in earlier]
        flagged += [(x.binding, "restrict" in x.flags) for x in before.calls.values() if x.effects is not Effects.NONE]
        self.restricted = {x for x, says in flagged if says and x} - {x for x, says in flagged if not says}
        self._written = {(memory_of(x.space), x.binding) for x in accesses if x.writes}
        self._written |= {("image", x.binding) for x in images if x.effects is Effects.WRITES}
        if any(x.effects is Effects.WRITES and ("image_dim", "Buf") in x.symbol.detail for x in images):
            self._written.add(("buffer", None))
        self.has_unknown_writes = any(
            call.effects is Effects.WRITES and not call.image_action and not _writes_no_memory(call.instruction.opcode)
            for program in (before, after)
            for call in program.calls.values()
        )
        # Then outputs count at each emit, and not at the end.
        old, new = (any(x.opcode.startswith("emit_vertex") for x in program.calls) for program in (before, after))
        self.emits = old and (new or not self.has_unknown_writes)
        self.units: dict[str, int] = {}  # by memory: the most bits that no access takes only a part of
        for access in accesses:
            divisor, remainder = access.alignment
            aligned = 8 * (remainder & -remainder or divisor) if access.positions else 64
            if (bits := min(access.bits or 32, aligned)) > 1:
                self.units[memory_of(access.space)] = min(bits, self.units.get(memory_of(access.space), 64))
        # Shared variables that the earlier shader only writes, and that the later one is without.
        read = {
            deref.link
            for x in earlier
            if x.action != "store" and "deref" in x.sources
            for _, deref in before.chain(x.sources["deref"])
        }
        kept = set(self.keys[after].values())
        self.discarded = {
            name
            for name, key in self.keys[before].items()
            if key[0] == "shared"
            and key not in kept
            and name not in read
            and len(before.bodies) == 1
            and "aliased_shared_memory" not in before.shader.info
            and not self.layout
        }

    def are_apart(self, one: object, other: object) -> bool:
        """Whether two bindings share no memory."""
        if not isinstance(one, tuple) or not isinstance(other, tuple) or one == other or one[1] != other[1]:
            return False
        return one in self.restricted or other in self.restricted

    def is_written(self, memory: str, binding: object) -> bool:
        """By any invocation of either shader."""
        if memory in READ_ONLY:
            return False
        if memory == "shared" and not self.before.ends_with_shared_memory:
            return True  # by the stage before
        return self.has_unknown_writes or any(x == memory and not self.are_apart(y, binding) for x, y in self._written)


def _writes_no_memory(name: str) -> bool:
    return name.startswith(
        ("demote", "discard", "terminate", "barrier", "emit_vertex", "end_primitive", "export_", "copy_deref")
    )


def _accesses(program: Program) -> Iterator[Access]:
    yield from program.accesses.values()
    for call in program.calls.values():
        if call.instruction.opcode == "copy_deref":
            yield from (program.copy_of(call, side) for side in (0, 1))


def _common_dialect(before: Program, after: Program) -> Dialect:
    """One dump may show a mark of its release that the other lacks. The oldest guess is then the one with evidence."""
    old, new = ([x.shader.dialect, *x.shader.rivals] for x in (before, after))
    return next((dialect for dialect in old if dialect in new), min(old[0], new[0], key=lambda x: x.version))
