"""Mesa's condition functions, from nir_search_helpers.h and the drivers, by name and era."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from nirverify.semantics.condition import ExpressionCondition, Operand, VariableCondition
from nirverify.semantics.constant_conditions import constant_conditions, is_float
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import Machine
from nirverify.semantics.range_conditions import range_conditions
from nirverify.terms import FLOATS, Term, bv, fp, logic

_ANY_SOURCE = ("cannot_add_output_modifier", "has_multiple_uses", "is_not_fmul", "needs_vs_trig_input_fixup")
_NEVER_CONSTANT = (
    "can_add_output_modifier",
    "is_fmul",
    "is_not_const",
    "is_not_const_and_not_fsign",
    "is_ubo_or_input",
)
_USES = (
    "is_not_only_used_by_fadd",
    "is_not_used_by_conditional",
    "is_not_used_by_if",
    "is_not_used_in_single_if",
    "is_only_used_by_fadd",
    "is_only_used_by_iadd",
    "is_only_used_by_iand",
    "is_only_used_by_if",
    "is_only_used_by_ior",
    "is_used_by_if",
    "is_used_by_non_fsat",
    "is_used_by_non_ldc_nv",
    "is_used_more_than_once",
    "is_used_once",
    "xz_components_unused",
)


def _already_flushed(machine: Machine, operand: Operand) -> Term:
    return logic.all_of(
        ~(machine.flushes(x.width) & fp.is_subnormal(fp.from_bits(x))) for x in operand.components if x.width in FLOATS
    )


def _component_is_zero(index: int) -> Callable[[Machine, Operand], Term]:
    def premise(machine: Machine, operand: Operand) -> Term:
        known = operand.whole and index < len(operand.components)
        return is_float(fp.is_zero, operand.components[index]) if known else logic.TRUE

    return premise


@cache
def variable_conditions(dialect: Dialect) -> Mapping[str, VariableCondition]:
    conditions = [
        *constant_conditions(dialect),
        *range_conditions(dialect),
        *[VariableCondition(f"{axis}_is_zero", _component_is_zero(index)) for index, axis in enumerate("xyzw")],
        *[VariableCondition(name) for name in _ANY_SOURCE],
        *[VariableCondition(name, never_constant=True) for name in _NEVER_CONSTANT],
        VariableCondition("is_created_as_float", _already_flushed, never_constant=True),
        VariableCondition("is_undef", never_constant=True, undefined=True),
    ]
    return {condition.name: condition for condition in conditions if condition.name not in dialect.stale_conditions}


def _no_wrap(signed: bool) -> Callable[[str, Sequence[Term]], Term]:
    def exact(operation: Callable[..., Term], spare_bits: int, sources: Sequence[Term]) -> Term:
        wide = sources[0].width + spare_bits
        unwrapped = operation(*[bv.resize(x, wide, signed) for x in sources])
        return logic.eq(unwrapped, bv.resize(operation(*sources), wide, signed))

    def premise(opcode: str, sources: Sequence[Term]) -> Term:
        a = sources[0]
        if opcode == "ishl":
            count = bv.resize(sources[1] & a.width - 1, a.width)
            return logic.eq((bv.ashr if signed else bv.lshr)(a << count, count), a)
        operations: dict[str, tuple[Callable[..., Term], int]] = {
            "iadd": (Term.__add__, 1),
            "isub": (Term.__sub__, 1),
            "ineg": (Term.__neg__, 1),
            "imul": (Term.__mul__, a.width),
        }
        return exact(*operations[opcode], sources) if opcode in operations else logic.TRUE

    return premise


def _low_bits(count: int) -> Callable[[Machine, Term], Term]:
    return lambda machine, x: bv.resize(x, min(count, x.width))


def _as_float(reading: Callable[[Term], Term]) -> Callable[[Machine, Term], Term]:
    """No float opcode reads 1 or 8 bits, so there every bit still counts."""
    return lambda machine, x: reading(fp.flush(machine.flushes(x.width), fp.from_bits(x))) if x.width in FLOATS else x


def _unsigned_zero(x: Term) -> Term:
    return logic.ite(fp.is_zero(x), fp.const(0.0, x.sort), x)


def _r300_address(x: Term) -> Term:
    """ARL floors its operand. An infinity and a NaN are alike in being no address."""
    return logic.ite(fp.is_finite(x), _unsigned_zero(fp.integral(fp.RTN, x)), fp.const(float("nan"), x.sort))


def _r300_kills(x: Term) -> Term:
    """terminate_if becomes KILL_IF of the negated operand, which kills on a negative one."""
    return fp.lt(fp.const(0.0, x.sort), x)


R300_OBSERVERS = {
    "r300_is_only_used_as_float": _as_float(lambda x: x),
    "is_only_used_by_load_ubo_vec4": _as_float(_r300_address),
    "is_only_used_by_terminate_if": _as_float(_r300_kills),
}


@cache
def expression_conditions(dialect: Dialect) -> Mapping[str, ExpressionCondition]:
    observers = {
        "only_lower_8_bits_used": _low_bits(8),
        "only_lower_16_bits_used": _low_bits(16),
        "is_only_used_as_float": _as_float(lambda x: x),
        "is_only_used_as_float_nsz": _as_float(_unsigned_zero),
        **R300_OBSERVERS,
    }
    conditions = [
        *[ExpressionCondition(name) for name in _USES],
        *[ExpressionCondition(name, observed=observed) for name, observed in observers.items()],
        ExpressionCondition("no_signed_wrap", _no_wrap(signed=True)),
        ExpressionCondition("no_unsigned_wrap", _no_wrap(signed=False)),
    ]
    return {condition.name: condition for condition in conditions if condition.name not in dialect.stale_conditions}


def producer_premise(base_type: str | None, bits: Term) -> Term:
    """What `a@type` guarantees of a component. Only a boolean's producer restricts the bits."""
    return logic.eq(bits, 0) | logic.eq(bits, -1) if base_type == "bool" else logic.TRUE
