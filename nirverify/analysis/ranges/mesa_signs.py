"""The answers of Mesa's sign analysis of May 2025, right or wrong."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from nirverify.analysis.ranges.classes import (
    FRACTIONS,
    INFINITIES,
    NAN,
    NEGATIVE,
    POSITIVE,
    REMEMBERED,
    ZEROS,
    Classes,
    class_of,
    greatest,
    least,
    mapping,
    named,
    negated,
    product_table,
    sum_table,
    union,
)
from nirverify.analysis.ranges.conditions import admitted
from nirverify.analysis.ranges.domain import Domain, Node
from nirverify.analysis.ranges.steps import COMPARISONS, DOTS, Factors, Step, factors_as_mesa
from nirverify.ir.instruction import ALU, CONSTANT, Source, Swizzle
from nirverify.terms import FLOATS

# A sign is held as one class that has it.
BELOW, ZERO, ABOVE = named("O"), named("z"), named("o")
ANY_SIGN = BELOW | ZERO | ABOVE
_sign = mapping("zZ:z dsfwi:o")


class Signs(NamedTuple):
    """`signs` speaks of the values that are not NaN. A flag that is set holds of every value."""

    signs: Classes = ANY_SIGN
    integral: bool = False
    number: bool = False
    finite: bool = False

    def classes(self) -> Classes:
        """The classes that this range admits. A denormal needs both its own sign and zero, since it may be flushed."""
        meanings = {BELOW: NEGATIVE, ZERO: ZEROS, ABOVE: POSITIVE}
        denied = named("dD") * (not self.signs & ZERO) | FRACTIONS * self.integral | INFINITIES * self.finite
        return union(each for sign, each in meanings.items() if self.signs & sign) & ~denied | NAN * (not self.number)


def signs_of(classes: Classes) -> Signs:
    """Of a float constant."""
    signs = _sign(classes & ~NAN)
    if classes & NAN and signs in (0, ZERO):
        signs = ZERO | ABOVE if signs else BELOW | ABOVE
    return Signs(signs, not classes & (FRACTIONS | NAN), not classes & NAN, not classes & (INFINITIES | NAN))


_products = product_table("z z \n o z zo")
_sums = sum_table("z z \n o o o", "z z \n o o zoO")


def _negate(step: Step, a: Signs) -> Signs:
    return a._replace(signs=_sign(negated(a.signs)))


def _add(step: Step, a: Signs, b: Signs) -> Signs:
    both = a.signs | b.signs
    cannot_cancel = a.finite or b.finite or not (both & BELOW and both & ABOVE)
    return Signs(_sign(_sums(a.signs, b.signs)), a.integral and b.integral, a.number and b.number and cannot_cancel)


def _multiply(step: Step, a: Signs, b: Signs) -> Signs:
    signs = _sign(_products(a.signs, b.signs))
    if step.factors is not Factors.UNRELATED and a.signs != ZERO:
        signs = ZERO | (ABOVE if step.factors is Factors.EQUAL else BELOW)
    # The tests for zero are the wrong way round, as in Mesa.
    tame = (a.finite and b.finite) or bool(a.signs & ZERO and b.finite) or bool(a.finite and b.signs & ZERO)
    return Signs(signs, a.integral and b.integral, a.number and b.number and (tame or step.opcode.endswith("z")))


def _multiply_add(step: Step, a: Signs, b: Signs, c: Signs) -> Signs:
    # Mesa asks of the addend what it should ask of the second factor.
    return _add(step, _multiply(step, a, b)._replace(number=_multiply(step, a, c).number), c)


def _interpolate(step: Step, a: Signs, b: Signs, t: Signs) -> Signs:
    return _add(step, a, _multiply(step, t, _add(step, b, _negate(step, a))))._replace(number=False)


def _either(step: Step, a: Signs, b: Signs) -> Signs:
    return Signs(a.signs | b.signs, a.integral and b.integral, a.number and b.number, a.finite and b.finite)


def _extreme(choose: Callable[[Classes, Classes], Classes], step: Step, a: Signs, b: Signs) -> Signs:
    signs = choose(a.signs | NAN * (not a.number), b.signs | NAN * (not b.number)) & ~NAN
    return _either(step, a, b)._replace(signs=signs, number=a.number or b.number)


def _from_integer(step: Step, a: Signs) -> Signs:
    return Signs(ZERO | ABOVE if step.opcode == "u2f32" and a.signs == ANY_SIGN else a.signs, True, True, True)


def _exponential(step: Step, a: Signs) -> Signs:
    return Signs(ZERO | ABOVE) if a.signs & BELOW else Signs(ABOVE, a.integral)


def _reciprocal(step: Step, a: Signs) -> Signs:
    signs = a.signs | ZERO if a.signs in (BELOW, ABOVE) else ANY_SIGN
    return Signs(signs, False, a.number, a.number and not a.signs & ZERO)


def _saturate(step: Step, a: Signs) -> Signs:
    signs = a.signs & ABOVE | (0 if a.signs == ABOVE and a.number else ZERO)
    return Signs(signs, a.integral, True, True)


def _root(step: Step, a: Signs) -> Signs:
    defined = not a.signs & BELOW
    signs = ABOVE if a.signs & ~BELOW == ABOVE else ZERO | ABOVE
    return Signs(signs, False, defined and a.number, defined and a.finite)


def _reciprocal_root(step: Step, a: Signs) -> Signs:
    root = _root(step, a)
    if root.signs != ABOVE:
        return Signs(number=root.number)
    return Signs(ABOVE if a.finite else ZERO | ABOVE, False, root.number, root.number)


def _rounding(table: str) -> Callable[[Step, Signs], Signs]:
    rounded = mapping(table)
    return lambda step, a: a if a.integral else a._replace(signs=rounded(a.signs), integral=True)


def _fraction(step: Step, a: Signs) -> Signs:
    number = a.number and a.finite
    return Signs(ZERO if a.integral or a.signs == ZERO else ZERO | ABOVE, a.integral, number, number)


def _dot(step: Step, a: Signs, b: Signs) -> Signs:
    if step.factors is Factors.UNRELATED:
        return Signs()
    return Signs(ZERO | (ABOVE if step.factors is Factors.EQUAL else BELOW), number=a.number)


def _power(step: Step, a: Signs, b: Signs) -> Signs:
    cases = (
        (ANY_SIGN, ZERO, ABOVE),
        (BELOW, BELOW | ABOVE, ANY_SIGN),
        (ABOVE, BELOW | ABOVE, ZERO | ABOVE),
        (ZERO, BELOW, ABOVE),
        (ZERO, ABOVE, ZERO),
    )
    signs = union(result for base, power, result in cases if a.signs & base and b.signs & power)
    return Signs(signs, a.integral and b.integral and not b.signs & BELOW)


TRANSFERS: dict[str, Callable[..., Signs]] = {
    "mov": lambda step, a: a,
    "bcsel": lambda step, selector, a, b: _either(step, a, b),
    "b2f32": lambda step, a: Signs(ZERO | ABOVE, True, True, True),
    "b2i32": lambda step, a: Signs(ZERO | ABOVE, False, True, True),
    "fneg": _negate,
    "fabs": lambda step, a: a._replace(signs=a.signs & ZERO | (0 if a.signs == ZERO else ABOVE)),
    "fsat": _saturate,
    "fsign": lambda step, a: Signs(a.signs, True, True, True),
    "ffloor": _rounding("o:zo O:O"),
    "fceil": _rounding("O:zO"),
    "ftrunc": _rounding("o:zo O:zO"),
    "ffract": _fraction,
    "fmin": partial(_extreme, least),
    "fmax": partial(_extreme, greatest),
    "fadd": _add,
    "flrp": _interpolate,
    "frcp": _reciprocal,
    "fsqrt": _root,
    "frsq": _reciprocal_root,
    "fexp2": _exponential,
    "fpow": _power,
    **dict.fromkeys(("i2f32", "u2f32"), _from_integer),
    **dict.fromkeys(("fmul", "fmulz"), _multiply),
    **dict.fromkeys(("ffma", "ffmaz"), _multiply_add),
    **dict.fromkeys(DOTS, _dot),
    **dict.fromkeys(COMPARISONS, lambda step, a, b: Signs(BELOW | ZERO, number=True)),
}
_UNTYPED = ("mov", "bcsel")


@lru_cache(maxsize=REMEMBERED)
def transfer(step: Step, *sources: Signs) -> Signs:
    result = TRANSFERS[step.opcode](step, *sources)
    return result._replace(integral=True) if result.signs == ZERO else result


_EXACTLY = {"le_zero": BELOW | ZERO, "ge_zero": ZERO | ABOVE, "ne_zero": BELOW | ABOVE}


@lru_cache(maxsize=REMEMBERED)
def _meets(condition: str, found: Signs) -> bool:
    """Mesa looks at the one flag that a condition names, even where the others imply it."""
    return (
        not found.classes() & ~admitted(condition)
        and all(getattr(found, flag) for flag in ("integral", "finite") if flag in condition)
        and all(found.signs == signs for relation, signs in _EXACTLY.items() if condition.endswith(relation))
    )


def _node(source: Source, reading: str) -> Node:
    return source.value, reading, source.swizzle if source.value.kind is CONSTANT else ()


class MesaSigns(Domain[Signs]):
    def holds(self, condition: str, source: Source, swizzle: Swizzle) -> bool:
        return _meets(condition, self.range_of(_node(source, self.source_type(source))))

    def inputs(self, node: Node) -> list[Node]:
        value, reading, _ = node
        if value.kind is not ALU or value.opcode not in TRANSFERS:
            return []
        if value.opcode in _UNTYPED:
            return [_node(source, reading) for source in value.sources]
        opcode = self.opcodes[value.opcode]
        if (reading == "float") != (opcode.output.base == "float"):
            return []
        return [_node(source, kind.base) for source, kind in zip(value.sources, opcode.inputs, strict=True)]

    def combine(self, node: Node, inputs: list[Signs]) -> Signs:
        value, reading, lanes = node
        if inputs:
            return transfer(Step(value.opcode, value.bits, value.bits, factors_as_mesa(value)), *inputs)
        if value.kind is not CONSTANT or (reading == "float" and value.bits not in FLOATS):
            return Signs()
        classes = union(class_of(value.values[lane], value.bits, reading) for lane in lanes)
        return signs_of(classes) if reading == "float" else Signs(_sign(classes))
