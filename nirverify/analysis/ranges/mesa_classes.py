"""The answers of Mesa 26.2's class analysis, right or wrong.

Mesa has one mask for all components. Its `s` takes in the denormals and its `w` everything above 1; one more bit says
whether there may be a fraction.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache, partial

from nirverify.analysis.ranges.classes import (
    ANYTHING,
    FRACTIONS,
    INFINITIES,
    MINUS,
    NAN,
    NEGATIVE,
    POSITIVE,
    REMEMBERED,
    ZEROS,
    Classes,
    class_of,
    either_zero,
    flushable,
    greatest,
    least,
    magnitude,
    mapping,
    named,
    negated,
    product_table,
    sum_table,
    union,
)
from nirverify.analysis.ranges.conditions import admitted
from nirverify.analysis.ranges.domain import Domain, Node
from nirverify.analysis.ranges.steps import DOTS, NARROWING, WAVES, Factors, Step, factors_as_mesa
from nirverify.ir.instruction import (
    ALU,
    CONSTANT,
    PRESERVE_INF,
    PRESERVE_NAN,
    PRESERVE_SZ,
    Instruction,
    Kind,
    Source,
    Swizzle,
)
from nirverify.ir.operands import indices, texture
from nirverify.ir.types import texture_role
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FloatMode
from nirverify.terms import FLOATS

Mask = int
FRACTIONAL = ANYTHING + 1
UNKNOWN = named("zsowiZSOWIn") | FRACTIONAL
_SMALL, _ONES = named("sS"), named("oO")

_coarser = mapping("d:s f:w")


def mask_of(classes: Classes) -> Mask:
    return _coarser(flushable(classes)) | (FRACTIONAL if classes & FRACTIONS else 0)


def _settled(result: Mask, sources: Mask) -> Mask:
    """A result has a fraction only if a source has one."""
    if not sources & FRACTIONAL:
        return result & ~_SMALL
    return result | FRACTIONAL if result & named("swSW") else result


_products = product_table("""
    z  z
    s  z  zs
    o  z  s    o
    w  z  sow  w  wi
    i  n  i    i  i   i
""")
_sums = sum_table(
    sums="""
    z  z
    s  s  sow
    o  o  ow   w
    w  w  w    w  wi
    i  i  i    i  i   i
    """,
    differences="""
    z  z
    s  s  zsZS
    o  o  so    z
    w  w  sow   sow  zsowZSOW
    i  i  i     i    i         n
    """,
)


def _add(a: Mask, b: Mask) -> Mask:
    return _settled(_sums(a, b), a | b)


def _multiply(step: Step, a: Mask, b: Mask) -> Mask:
    if a == b == UNKNOWN and step.factors is Factors.UNRELATED:
        return UNKNOWN
    zeroing = step.opcode in ("fmulz", "ffmaz", "fmadz")
    result = _products(a & ~ZEROS, b & ~ZEROS) | named("z") if zeroing and (a | b) & ZEROS else _products(a, b)
    if step.factors is not Factors.UNRELATED:
        result &= ~(MINUS if step.factors is Factors.EQUAL else POSITIVE | (0 if zeroing else named("z")))
        result &= ~(0 if a & _ONES else _ONES)
    return _settled(result, a | b)


def _multiply_add(step: Step, a: Mask, b: Mask, c: Mask) -> Mask:
    vanishes_from_below = step.factors is not Factors.EQUAL and a & negated(b) & _SMALL and c & named("z")
    return _add(_multiply(step, a, b), c) | (named("Z") if vanishes_from_below else 0)


def _extreme(choose: Callable[[Classes, Classes], Classes], step: Step, a: Mask, b: Mask) -> Mask:
    result = choose(a, b)
    return result | FRACTIONAL if (a | b) & FRACTIONAL and result & named("swSW") else result


def _table(text: str, fraction_from: str = "") -> Callable[[Mask], Mask]:
    """`fraction_from` names the classes whose results may have a fraction."""
    table = mapping(text)
    return lambda a: table(a) | (FRACTIONAL if a & named(fraction_from) else 0)


_reciprocal = _table("z:i s:wi w:zs i:z", "swSW")
_root = _table("w:ow SOWI:n", "sw")
_logarithm = _table("zZ:I s:SOWI o:z w:sow SOWI:n", "sw")
_exponential = _table("zZ:o s:ow o:w w:wi S:so O:s W:zs I:z", "SOW")
_wave = _table("zsow:zsoZSO i:zsoZSOn n:zsoZSOn", "zsowiZSOWIn")
_tangent = _table("so:zs w:zso i:o", "sowSOW")
_sign = _table("z:zZ swi:o n:zZoO")
_clamped = mapping("wi:o ZSOWIn:z")
_narrowed = {True: mapping("s:zs w:ow"), False: mapping("s:zso w:owi")}
_ROUNDED = {
    "ffloor": mapping("s:z w:ow S:O W:W"),
    "fceil": mapping("s:o w:w S:Z W:OW"),
    "ftrunc": mapping("s:z w:ow"),
    "fround_even": mapping("s:zo w:ow"),
}


def _zeros(step: Step, a: Mask) -> Mask:
    return either_zero(a) if step.nsz else a


def _below_64_bits(table: Callable[[Mask], Mask]) -> Callable[[Step, Mask], Mask]:
    return lambda step, a: table(_zeros(step, a)) if step.bits < 64 else UNKNOWN


def _conversion(step: Step, a: Mask) -> Mask:
    if step.source_bits <= step.bits:
        return a
    toward_zero = step.opcode == "f2f16_rtz" or (step.rtz and step.opcode != "f2f16_rtne")
    return _narrowed[toward_zero](a) | a & FRACTIONAL


def _from_integer(step: Step, a: Mask) -> Mask:
    signed = step.opcode.startswith("i")
    sizes = named("owi" if step.bits == 16 and step.source_bits - signed > 15 else "ow")
    return named("z") | sizes | (negated(sizes) if signed else 0)


def _fraction(step: Step, a: Mask) -> Mask:
    cases = {INFINITIES | NAN: NAN, FRACTIONAL: named("s") | FRACTIONAL, named("S"): named("o")}
    return union(result for given, result in {**cases, named("zowZOW"): named("z")}.items() if a & given)


def _dot(step: Step, a: Mask, b: Mask) -> Mask:
    squares = named("zsowi") | a & (NAN | FRACTIONAL)
    return {Factors.UNRELATED: UNKNOWN, Factors.EQUAL: squares, Factors.OPPOSITE: negated(squares)}[step.factors]


def _power(step: Step, a: Mask, b: Mask) -> Mask:
    if not b & (NEGATIVE | POSITIVE):
        return named("sowin")
    if a & MINUS:
        return UNKNOWN
    return named("zZsowin") | (FRACTIONAL if b & NEGATIVE or (a | b) & FRACTIONAL else 0)


TRANSFERS: dict[str, Callable[..., Mask]] = {
    "mov": lambda step, a: a,
    "vec2": lambda step, a, b: a | b,
    "bcsel": lambda step, selector, a, b: a | b,
    "fneg": lambda step, a: negated(a),
    "fabs": lambda step, a: magnitude(a),
    "fsat": lambda step, a: _clamped(a) | (a & FRACTIONAL if a & named("s") else 0),
    "fsign": lambda step, a: _sign(a),
    "ffract": _fraction,
    "fmin": partial(_extreme, least),
    "fmax": partial(_extreme, greatest),
    "fadd": lambda step, a, b: _add(a, b),
    "fsub": lambda step, a, b: _add(a, negated(b)),
    "flrp": lambda step, a, b, t: _add(a, _multiply(step, t, _add(b, negated(a)))) | NAN,
    "frcp": _below_64_bits(_reciprocal),
    "fsqrt": _below_64_bits(_root),
    "frsq": _below_64_bits(lambda a: _reciprocal(_root(a))),
    "fexp2": lambda step, a: _exponential(a) | a & FRACTIONAL,
    "flog2": lambda step, a: _logarithm(a),
    "ftanh": lambda step, a: _tangent(a),
    "fpow": _power,
    **dict.fromkeys(WAVES, lambda step, a: _wave(a)),
    **dict.fromkeys(_ROUNDED, lambda step, a: _ROUNDED[step.opcode](a) if a & FRACTIONAL else a),
    **dict.fromkeys(("fmul", "fmul_rtz", "fmulz"), _multiply),
    **dict.fromkeys(("ffma", "ffmaz", "fmad", "fmadz"), _multiply_add),
    **dict.fromkeys(DOTS, _dot),
    **dict.fromkeys(NARROWING, _conversion),
    **{f"{kind}2f{bits}": _from_integer for kind in "iu" for bits in FLOATS},
    **{f"b2f{bits}": lambda step, a: named("zo") for bits in FLOATS},
    **{f"b2i{bits}": lambda step, a: named("zs") for bits in FLOATS},
}


@lru_cache(maxsize=REMEMBERED)
def transfer(step: Step, *sources: Mask) -> Mask:
    return _zeros(step, TRANSFERS[step.opcode](step, *sources))


_FETCHED = {"unorm": "zso", "snorm": "zsoSO", "uscaled": "zow", "sscaled": "zowOW"}


@lru_cache(maxsize=REMEMBERED)
def _of_constant(values: tuple[int, ...], bits: int) -> Mask:
    return mask_of(union(class_of(component, bits) for component in values))


def _of_leaf(value: Instruction) -> Mask:
    if value.kind is CONSTANT and value.bits in FLOATS:
        return _of_constant(value.values, value.bits)
    if value.kind is Kind.TEXTURE and "comparator" in map(texture_role, value.sources):
        is_whole = value.opcode == "tg4" and "cube" not in texture(value).details.lower()
        return mask_of(named("zo" if is_whole else "zso"))
    if value.opcode == "load_typed_buffer_amd":
        fetched = _FETCHED.get(indices(value).get("format", "").rpartition("_")[2].lower())
        return mask_of(named(fetched)) if fetched else UNKNOWN
    return _ONES if value.opcode == "load_front_face_fsign" else UNKNOWN


@cache
def _excluded(condition: str) -> Mask:
    classes = admitted(condition)
    if classes & FRACTIONS:
        return UNKNOWN & ~(classes | FRACTIONAL)
    return UNKNOWN & ~(classes | (classes & _ONES) >> 1)  # only the fraction bit tells s from o


class MesaClasses(Domain[Mask]):
    def __init__(self, dialect: Dialect, mode: FloatMode) -> None:
        super().__init__(dialect, mode)
        self._excluded_at, self._transfer = cache(self._excluded), lru_cache(maxsize=REMEMBERED)(self._step)

    def holds(self, condition: str, source: Source, swizzle: Swizzle) -> bool:
        user = source.user
        excluded = self._excluded_at(condition, user.opcode, user.sources.index(source), user.flags)
        return not (excluded and self.range_of((source.value, "float", ())) & excluded)

    def _excluded(self, condition: str, opcode: str, index: int, flags: int) -> Mask:
        excluded = _excluded(condition)
        if self.opcodes[opcode].inputs[index].base == "float":
            # Mesa takes for granted that what the consumer need not preserve does not occur.
            excluded &= ~(0 if flags & PRESERVE_INF else INFINITIES)
            excluded &= ~(0 if flags & PRESERVE_NAN else NAN)
        return excluded

    def inputs(self, node: Node) -> list[Node]:
        value = node[0]
        found: list[Node] = []
        if value.opcode in TRANSFERS and value.kind is ALU:
            for source in value.sources:  # too few to repay a comprehension's call
                found.append((source.value, "float", ()))
        return found

    def combine(self, node: Node, inputs: list[Mask]) -> Mask:
        value = node[0]
        if not inputs:
            return _of_leaf(value)
        first, factors = value.sources[0].value, factors_as_mesa(value)
        if first.kind is CONSTANT and factors is Factors.OPPOSITE and value.opcode not in DOTS:
            factors = Factors.UNRELATED
        return self._transfer(value.opcode, value.bits, first.bits, factors, value.flags & PRESERVE_SZ, *inputs)

    def _step(self, opcode: str, bits: int, source_bits: int, factors: Factors, keeps_sz: int, *inputs: Mask) -> Mask:
        nsz = not keeps_sz and self.opcodes[opcode].output.base == "float"
        return transfer(Step(opcode, bits, source_bits, factors, nsz, bits in self.mode.rtz), *inputs)
