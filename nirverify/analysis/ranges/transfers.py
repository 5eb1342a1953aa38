"""The proved transfer functions. Each holds at every bit size and in every float mode."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from nirverify.analysis.ranges.classes import (
    ANYTHING,
    FRACTIONS,
    INFINITIES,
    MINUS,
    NAN,
    REMEMBERED,
    ZEROS,
    Classes,
    either_zero,
    flushable,
    greatest,
    least,
    lifted,
    magnitude,
    mapping,
    named,
    negated,
    product_table,
    singles,
    sum_table,
    union,
)
from nirverify.analysis.ranges.steps import COMPARISONS, DOTS, NARROWING, WAVES, Factors, Step

Transfer = Callable[..., Classes]
"""Of a step and its sources' classes."""

multiply = product_table("""
    z  z
    d  z  z
    s  z  zd     zds
    o  z  d      s     o
    f  z  ds     sofw  f  fwi
    w  z  dsofw  sofw  w  fwi  wi
    i  n  i      i     i  i    i   i
""")
add = sum_table(
    sums="""
    z  z
    d  d  ds
    s  s  s   sof
    o  o  o   ofw  w
    f  f  f   fw   fw  fw
    w  w  w   fw   w   fwi  wi
    i  i  i   i    i   i    i   i
    """,
    differences="""
    z  z
    d  d  zdD
    s  s  ds   zdsDS
    o  o  so   so     z
    f  f  ofw  sofw   sf  zsofwSOFW
    w  w  fw   ofw    ow  sfwSF      zowOW
    i  i  i    i      i   i          i      n
    """,
)


def _product(a: Classes, b: Classes) -> Classes:
    return flushable(multiply(a, b))


def unfused(a: Classes, b: Classes, c: Classes) -> Classes:
    return add(_product(a, b), c)


@lifted
def fused(a: Classes, b: Classes, c: Classes) -> Classes:
    exact, overflow = multiply(a, b), 0
    if not (a | b) & (ZEROS | INFINITIES):
        # The product is not rounded: where it would vanish it is still tiny, and where it would overflow, huge.
        overflow = exact & INFINITIES if not c & (INFINITIES | NAN) else 0
        exact = exact & ~(ZEROS | INFINITIES) | (exact & ZEROS) << 1
    result = add(exact, c) | overflow
    cancels = result & ZEROS and (a | b) & FRACTIONS and not (a | b) & named("oO") and result & named("sS")
    return flushable(result | named("dD") if cancels else result)


_maybe_fraction = mapping("w:fw f:fw")


def as_proved_at(bits: int, result: Classes) -> Classes:
    """No solver shows in good time that a 64-bit fused sum of whole numbers is whole, so we do not claim it."""
    return _maybe_fraction(result) if bits == 64 else result


def _fusing(meaning: Callable[..., Classes]) -> Transfer:
    transfer = _multiplying(meaning)
    return lambda step, *sources: as_proved_at(step.bits, transfer(step, *sources))


def _zeroing(meaning: Callable[..., Classes]) -> Callable[..., Classes]:
    """The variant in which a zero factor makes the product +0, whatever the other is."""
    return lambda a, b, *addend: meaning(*((named("z"),) * 2 if (a | b) & ZEROS else (a, b)), *addend)


def _twin(step: Step, x: Classes) -> Classes:
    """The other factor. The fneg between opposite factors may have an nsz of its own."""
    if step.factors is Factors.OPPOSITE:
        return either_zero(negated(x))
    return either_zero(x) if step.nsz else x


def _multiplying(meaning: Callable[..., Classes]) -> Transfer:
    on_sets = lifted(meaning)

    def transfer(step: Step, a: Classes, b: Classes, *addend: Classes) -> Classes:
        if step.factors is Factors.UNRELATED:
            return on_sets(a, b, *addend)
        return union(on_sets(x, _twin(step, x) & b, *addend) for x in singles(a))

    return transfer


_squares = mapping("zowiZOWI:zowi dsfDSF:zdsofwi")


def _dot(step: Step, a: Classes, b: Classes) -> Classes:
    if step.factors is Factors.UNRELATED:
        return ANYTHING
    return _twin(step, _squares(a))


_narrowed = {True: mapping("d:z s:zds f:ofw"), False: mapping("d:z s:zdso f:ofwi w:wi")}
_widened = mapping("d:s")


def _conversion(step: Step, a: Classes) -> Classes:
    if step.source_bits > step.bits:
        return _narrowed[step.opcode == "f2f16_rtz" or (step.rtz and step.opcode != "f2f16_rtne")](a)
    return a if step.source_bits == step.bits else _widened(a)


_overflowing = mapping("w:wi")


def _from_integer(step: Step, a: Classes) -> Classes:
    magnitude_bits = step.source_bits - step.opcode.startswith("i")
    return _overflowing(a) if step.bits == 16 and magnitude_bits > 15 else a


def _plain(meaning: Callable[..., Classes]) -> Transfer:
    return lambda step, *sources: meaning(*sources)


def _by_reading(**results: str) -> Transfer:
    return lambda step, *sources: named(results[step.reading]) if step.reading in results else ANYTHING


_TABLES = {
    "fsat": "fwi:o ZDSOFWIn:z",
    "fsign": "z:zZ dsfwi:o n:zZoO",
    "ffloor": "ds:z f:ow DS:O F:W",
    "fceil": "ds:o f:w DS:Z F:OW",
    "ftrunc": "ds:z f:ow",
    "fround_even": "d:z s:zo f:ow",
    "ffract": "zowZOW:z fF:s DS:so iI:n",
    # Of these, a proof may use only the facts in terms/hardware.py.
    "frcp": "z:i dsofw:zdsofwi i:z",
    "fsqrt": "dsofw:sofw DSOFWI:n",
    "frsq": "z:i dsofw:sofw i:z DSOFWI:n",
    "fexp2": "zZ:o dsofwDSOFW:zdsofwi I:z",
    "flog2": "zZ:I o:z dsfw:zdsofwZDSOFW DSOFWI:n",
    **dict.fromkeys(WAVES, "zdsof:zdsoZDSO w:zdsoZDSOn i:n"),
    **dict.fromkeys(("fsin", "fcos"), "zdsofw:zdsoZDSO i:n"),
    "ftanh": "zdsofwi:zdsoZDSO",
}

TRANSFERS: dict[str, Transfer] = {
    **{name: _plain(mapping(table)) for name, table in _TABLES.items()},
    "fcanonicalize": lambda step, a: a,
    "fneg": _plain(negated),
    "fabs": _plain(magnitude),
    "fmin": _plain(least),
    "fmax": _plain(greatest),
    "fadd": _plain(add),
    "fsub": lambda step, a, b: add(a, negated(b)),
    "fmul": _multiplying(multiply),
    "fmul_rtz": _multiplying(multiply),
    "fmulz": _multiplying(_zeroing(multiply)),
    "ffma": _fusing(fused),
    "ffmaz": _multiplying(_zeroing(fused)),
    "fmad": _multiplying(unfused),
    "fmadz": _multiplying(_zeroing(unfused)),
    "ffma_weak": _fusing(lambda a, b, c: fused(a, b, c) | unfused(a, b, c)),
    "flrp": _plain(lifted(lambda a, b, t: unfused(a, add(named("o"), negated(t)), _product(b, t)))),
    "fpow": lambda step, a, b: ANYTHING if a & MINUS else ANYTHING & ~MINUS,
    **dict.fromkeys(DOTS[:6], _dot),  # of up to four components: longer ones are slow to prove
    **dict.fromkeys(NARROWING, _conversion),
    **{f"{kind}2f{bits}": _from_integer for kind in "iu" for bits in (16, 32, 64)},
    **{f"b2f{bits}": _by_reading(float="zo") for bits in (16, 32, 64)},
    **{f"b2i{bits}": _by_reading(float="zd", int="zo", uint="zo") for bits in (16, 32, 64)},
    **dict.fromkeys(COMPARISONS, _by_reading(int="zO", uint="zow")),
}


def _as_seen(step: Step, classes: Classes) -> Classes:
    return either_zero(flushable(classes)) if step.nsz else flushable(classes)


@lru_cache(maxsize=REMEMBERED)
def transfer(step: Step, *sources: Classes) -> Classes:
    """Adds what flushing and nsz do to an opcode's own table."""
    return _as_seen(step, TRANSFERS[step.opcode](step, *[_as_seen(step, source) for source in sources]))
