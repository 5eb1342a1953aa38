"""The conditions that look at how a value is used or produced, and not at what it is."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from nirverify.analysis.bits import bits_used, resolved
from nirverify.analysis.policy import Policy
from nirverify.ir.constants import as_float
from nirverify.ir.instruction import (
    ALU,
    CONSTANT,
    NO_SIGNED_WRAP,
    NO_UNSIGNED_WRAP,
    PRESERVE_SZ,
    Instruction,
    Kind,
    Source,
    Swizzle,
)
from nirverify.ir.types import COPIES, is_float_texture_source
from nirverify.semantics.decisions import Not, OnlyLowBitsUsed, OnlyUsedBy, ProducedBy, Property, ValueDecision
from nirverify.semantics.machine import FLOAT_SIZES
from nirverify.semantics.opcode import Opcode

Opcodes = Mapping[str, Opcode]
InstructionTest = Callable[[Instruction], bool]
SourceTest = Callable[[Source, Swizzle], bool]

_DERIVATIVES = frozenset(f"dd{axis}{kind}" for axis in "xy" for kind in ("", "_fine", "_coarse"))
_LOGIC = ("iand", "ior", "ixor", "inot")
_FLOAT_USE_DEPTH = 8


def read_as(opcodes: Opcodes, source: Source) -> str:
    """The base type in which an ALU instruction reads a source; nothing for an opcode that we do not know."""
    opcode = opcodes.get(source.user.opcode)
    return opcode.inputs[source.user.sources.index(source)].base if opcode else ""


def _result_type(opcodes: Opcodes, value: Instruction) -> str:
    return opcodes[value.opcode].output.base if value.kind is ALU and value.opcode in opcodes else ""


def has_producer_type(opcodes: Opcodes, value: Instruction, base_type: str) -> bool:
    """Decides the type in `a@bool`, `a@float` and so on."""
    if base_type != "bool":
        return _result_type(opcodes, value) == base_type.removeprefix("u")
    seen, waiting = {value}, [value]
    while waiting:
        value = waiting.pop()
        if value.kind is ALU and value.opcode in _LOGIC:
            waiting += [source.value for source in value.sources if source.value not in seen]
            seen.update(source.value for source in value.sources)
        elif _result_type(opcodes, value) != "bool" and value.opcode not in (
            "load_front_face",
            "load_helper_invocation",
        ):
            return False
    return True


def _users(value: Instruction) -> Iterator[Instruction]:
    """Mesa's nir_foreach_use leaves out the ifs."""
    return (use.user for use in value.uses if use.user.kind is not Kind.IF)


def _is_alu(value: Instruction, *names: str) -> bool:
    return value.opcode in names and value.kind is ALU


def _used_by_if(value: Instruction) -> bool:
    return any(use.user.kind is Kind.IF for use in value.uses)


def _used_by_conditional(value: Instruction) -> bool:
    """Mesa tests for bcsel alone, which is b32csel in a dump with 32-bit booleans."""
    return _used_by_if(value) or any(_is_alu(user, "bcsel", "b32csel") for user in _users(value))


def _only_used_by(name: str, at_least_once: bool, value: Instruction) -> bool:
    users = {user.opcode for user in _users(value)}
    return users == {name} if users else not at_least_once


def _only_used_by_fadd(value: Instruction) -> bool:
    waiting = [value]
    while waiting:
        for user in _users(waiting.pop()):
            if _is_alu(user, "fneg", "fabs"):
                waiting.append(user)
            elif not _is_alu(user, "fadd"):
                return False
    return True


def _only_used_as_float(opcodes: Opcodes, any_zero: bool, value: Instruction, depth: int = 0) -> bool:
    def is_float_use(use: Source) -> bool:
        user = use.user
        if user.kind is Kind.TEXTURE:
            return is_float_texture_source(use)
        if user.kind is not ALU:
            return user.kind is Kind.IF or (user.opcode in _DERIVATIVES and not any_zero)
        # Mesa looks through nir_op_bcsel, and no other select.
        if user.opcode in COPIES or (user.opcode == "bcsel" and use is not user.sources[0]):
            return depth < _FLOAT_USE_DEPTH and _only_used_as_float(opcodes, any_zero, user, depth + 1)
        return read_as(opcodes, use) == "float" and not (any_zero and user.flags & PRESERVE_SZ)

    return all(map(is_float_use, value.uses))


def _r300_only_used_as_float(opcodes: Opcodes, value: Instruction) -> bool:
    """Mesa's test of the type is a mask that every type but float meets, so copies and selects count as integer."""
    return all(read_as(opcodes, use) == "float" for use in value.uses if use.user.kind is ALU)


def _components_read(value: Instruction) -> set[int]:
    whole = range(value.components)
    return {component for use in value.uses for component in (use.swizzle if use.user.kind is ALU else whole)}


def _is_fmul(value: Instruction) -> bool:
    while _is_alu(value, "fneg"):
        value = value.sources[0].value
    return _is_alu(value, "fmul", "fmulz", "fmul_rtz")


def _is_fsign(value: Instruction) -> bool:
    return _is_alu(value.sources[0].value if _is_alu(value, "fneg") else value, "fsign")


def _float_at(value: Instruction, component: int) -> float | None:
    is_float = value.kind is CONSTANT and value.bits in FLOAT_SIZES
    return as_float(value.values[component], value.bits) if is_float else None


def component_is_zero(index: int, source: Source, swizzle: Swizzle) -> bool:
    return index < len(swizzle) and _float_at(*resolved(source.value, swizzle[index])) == 0


def _other_operand(value: Instruction | None, name: str, constant: float) -> Instruction | None:
    if value and _is_alu(value, name):
        for index, source in enumerate(value.sources):
            number = _float_at(source.value, source.swizzle[0])
            if number is not None and len(set(source.swizzle)) == 1 and abs(number - constant) < 1e-5:
                return value.sources[1 - index].value
    return None


def _is_reduced_angle(value: Instruction) -> bool:
    fraction = _other_operand(_other_operand(value, "fadd", -3.141592), "fmul", 6.283185)
    return fraction is not None and _is_alu(fraction, "ffract")


def _property_tests(opcodes: Opcodes) -> dict[Property, InstructionTest]:
    return {
        Property.USED_ONCE: lambda value: len(value.uses) == 1,
        Property.USED_MORE_THAN_ONCE: lambda value: len(value.uses) > 1,
        Property.USED_BY_IF: _used_by_if,
        Property.USED_BY_CONDITIONAL: _used_by_conditional,
        Property.ONLY_USED_BY_IF: lambda value: not any(_users(value)),
        Property.ONLY_USED_BY_FADD: _only_used_by_fadd,
        Property.ONLY_USED_AS_FLOAT: partial(_only_used_as_float, opcodes, False),
        Property.ONLY_USED_AS_FLOAT_NSZ: partial(_only_used_as_float, opcodes, True),
        Property.ALU_USES_ARE_FLOAT: partial(_r300_only_used_as_float, opcodes),
        Property.XZ_UNUSED: lambda value: not _components_read(value) & {0, 2},
        Property.NO_SIGNED_WRAP: lambda value: bool(value.flags & NO_SIGNED_WRAP),
        Property.NO_UNSIGNED_WRAP: lambda value: bool(value.flags & NO_UNSIGNED_WRAP),
        Property.NOT_CONSTANT: lambda value: value.kind is not CONSTANT,
        Property.NEITHER_CONSTANT_NOR_FSIGN: lambda value: value.kind is not CONSTANT and not _is_fsign(value),
        Property.UNDEFINED: lambda value: value.kind is Kind.UNDEFINED,
        Property.FMUL: _is_fmul,
        Property.FLOAT_RESULT: lambda value: _result_type(opcodes, value) == "float",
        Property.FLOAT_RESULT_USED_ONCE: lambda value: len(value.uses) == 1 and _result_type(opcodes, value) == "float",
        Property.REDUCED_ANGLE: _is_reduced_angle,
        Property.ALWAYS: lambda value: True,
    }


def instruction_test(decision: ValueDecision, opcodes: Opcodes, policy: Policy) -> InstructionTest:
    match decision:
        case Property():
            return _property_tests(opcodes)[decision]
        case Not(negated):
            test = instruction_test(negated, opcodes, policy)
            return lambda value: not test(value)
        case OnlyUsedBy(name, at_least_once):
            return partial(_only_used_by, name, at_least_once)
        case ProducedBy(names):
            return lambda value: value.opcode in names
        case OnlyLowBitsUsed(count):
            return lambda value: not bits_used(value, policy) >> count
