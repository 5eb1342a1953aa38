"""IEEE 754 floats, with SMT-LIB's meanings: there is one NaN, and it has no sign.

Every identity used here holds bit for bit, and also over the reals.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache

from nirverify.terms import bv, core
from nirverify.terms import softfloat as soft
from nirverify.terms.core import BOOL, BUILDERS, FLOATS, ROUNDING, Sort, Term, bits, intern, ordered
from nirverify.terms.evaluate import make
from nirverify.terms.logic import FALSE, ite, selects_constants

RNE, RTZ, RTP, RTN = (core.const(ROUNDING, name) for name in ("rne", "rtz", "rtp", "rtn"))
ROUNDING_OPERATORS = frozenset(("fp.add", "fp.mul", "fp.fma", "fp.div", "fp.convert", "fp.from_integer", "fp.hardware"))

# These distribute over selections; remembering results keeps that linear on shared terms.
_remembered = lru_cache(maxsize=1 << 12)


def const(value: float | Fraction, sort: Sort) -> Term:
    """The value rounded to nearest."""
    return core.const(sort, soft.encode(sort, value))


def literal(value: float, rounded: Term) -> Term:
    """The constant `rounded`, except that the reading over the reals also sees the value that it was rounded from."""
    held = soft.decode(rounded.sort, rounded.value)
    if not held or not math.isfinite(held) or (held == value and math.frexp(value)[0] * 4096 % 1 == 0):
        return rounded
    return intern("fp.literal", rounded.sort, (rounded,), value)


def _is(x: Term, value: float) -> bool:
    return x.op == "const" and bool(x.value == soft.encode(x.sort, value))


def _is_nan(x: Term) -> bool:
    return x.op == "const" and soft.is_nan(x.sort, x.value)


def is_symmetric(mode: Term) -> bool:
    """Whether rounding commutes with negation."""
    return all(map(is_symmetric, mode.args[1:])) if mode.op == "ite" else mode is RNE or mode is RTZ


def _same_format(*operands: Term) -> Sort:
    sort = operands[0].sort
    for x in operands:
        if x.sort != sort or sort.kind != "fp":
            raise TypeError(f"float operation on {[x.sort for x in operands]}")
    return sort


def _arms(function: Callable[[Term], Term], x: Term) -> Term:
    return ite(x.args[0], function(x.args[1]), function(x.args[2]))


@_remembered
def from_bits(x: Term, sort: Sort | None = None) -> Term:
    """The float with this encoding, by default in the binary format of that width."""
    target = sort or FLOATS[x.width]
    if x.sort != bits(target.width):
        raise TypeError(f"{x.sort} read as {target}")
    if x.op == "fp.to_bits" and x.args[0].sort == target:
        return x.args[0]
    if x.op == "ite":
        return _arms(lambda arm: from_bits(arm, target), x)
    return make("fp.from_bits", target, x, value=target)


def to_bits(x: Term, payload: Term | None = None) -> Term:
    """The encoding. A NaN is encoded as `payload` where that is a NaN, and as the quiet NaN otherwise."""
    _same_format(x)
    if selects_constants(x):
        return _arms(lambda arm: to_bits(arm, payload), x)
    if payload is None or never_nan(x):
        payload = bv.const(0, x.width)
    return make("fp.to_bits", bits(x.width), x, payload)


@_remembered
def never_nan(x: Term) -> bool:
    if x.op == "ite":
        return never_nan(x.args[1]) and never_nan(x.args[2])
    if x.op in ("fp.neg", "fp.abs", "fp.flush", "fp.integral", "fp.convert"):
        return never_nan(x.args[-1])
    return x.op == "fp.from_integer" or (x.op == "const" and not _is_nan(x))


@_remembered
def neg(x: Term) -> Term:
    if x.op == "ite":
        return _arms(neg, x)
    return x.args[0] if x.op == "fp.neg" else make("fp.neg", _same_format(x), x)


@_remembered
def abs_(x: Term) -> Term:
    if x.op == "ite":
        return _arms(abs_, x)
    return abs_(x.args[0]) if x.op in ("fp.neg", "fp.abs") else make("fp.abs", _same_format(x), x)


@_remembered
def flush(enabled: Term, x: Term) -> Term:
    """A subnormal becomes the zero of its sign where `enabled` holds."""
    if enabled is FALSE or x.op in ("fp.integral", "fp.from_integer") or (x.op == "fp.flush" and x.args[0] is enabled):
        return x
    if x.op == "const" and not soft.is_subnormal(x.sort, x.value):
        return x
    if x.op == "ite":
        return _arms(lambda arm: flush(enabled, arm), x)
    if x.op in ("fp.neg", "fp.abs"):
        return BUILDERS[x.op](flush(enabled, x.args[0]))
    return make("fp.flush", _same_format(x), enabled, x)


def _through_selections(op: str, sort: Sort, args: Sequence[Term], value: object) -> Term:
    unknown = [x for x in args if x.op != "const"]
    if not unknown or not all(map(selects_constants, unknown)):
        return make(op, sort, *args, value=value)
    condition = unknown[-1].args[0]
    cases = ([x.args[arm] if x.op == "ite" and x.args[0] is condition else x for x in args] for arm in (1, 2))
    return ite(condition, *[_through_selections(op, sort, case, value) for case in cases])


def _rounded(op: str, sort: Sort, *args: Term, value: object = None) -> Term:
    """Folds through selections of constants, the rounding mode among them."""
    mode, *operands = args
    unknown = [x for x in operands if x.op != "const"]
    if mode is RNE and op in ROUNDING_OPERATORS and unknown and all(map(selects_constants, unknown)):
        # Mesa does not fold this, so the reading over the reals, which has this mode, must see a step that rounds.
        up, down = (_through_selections(op, sort, (x, *operands), value) for x in (RTP, RTN))
        if abs_(up) is not abs_(down):
            return make(op, sort, *args, value=value)
    return _through_selections(op, sort, args, value)


def _without_sign(x: Term) -> tuple[bool, Term]:
    negated = x.op == "fp.neg" or (x.op == "const" and bool(x.value & soft.sign_bit(x.sort)))
    return negated, neg(x) if negated else x


def add(mode: Term, a: Term, b: Term) -> Term:
    sort = _same_format(a, b)
    a, b = ordered(a, b)
    if _is_nan(b):
        return b
    if _is(b, -0.0) and is_symmetric(mode):
        return a
    return mul(mode, a, const(2.0, sort)) if a is b else _rounded("fp.add", sort, mode, a, b)


def mul(mode: Term, a: Term, b: Term) -> Term:
    sort = _same_format(a, b)
    if is_symmetric(mode):
        (a_negated, a), (b_negated, b) = _without_sign(a), _without_sign(b)
        if a_negated != b_negated:
            return neg(mul(mode, a, b))
        if a.op == b.op == "fp.abs":
            a, b = a.args[0], b.args[0]
            return mul(mode, a, b) if a is b else abs_(mul(mode, a, b))
    a, b = ordered(a, b)
    if _is_nan(b):
        return b
    return a if _is(b, 1.0) else _rounded("fp.mul", sort, mode, a, b)


def fma(mode: Term, a: Term, b: Term, c: Term) -> Term:
    sort = _same_format(a, b, c)
    (a_negated, a), (b_negated, b) = _without_sign(a), _without_sign(b)
    a, b = ordered(a, b)
    if _is(a, 1.0):
        a, b = b, a
    a = neg(a) if a_negated != b_negated else a
    if _is_nan(b) or _is_nan(c):
        return const(math.nan, sort)
    if _is(b, 1.0) or _is(b, 0.0):  # the product is exact
        return add(mode, mul(mode, a, b), c)
    if _is(c, -0.0) and is_symmetric(mode):
        return mul(mode, a, b)
    return _rounded("fp.fma", sort, mode, a, b, c)


def div(mode: Term, a: Term, b: Term) -> Term:
    """Correctly rounded division. NIR's own `fdiv` is `hardware("div", ...)`."""
    value = soft.decode(b.sort, b.value) if b.op == "const" else 0.0
    if abs(math.frexp(value)[0]) == 0.5 and not soft.is_subnormal(b.sort, b.value):  # its reciprocal is exact
        return mul(mode, a, const(1 / value, b.sort))
    return _rounded("fp.div", _same_format(a, b), mode, a, b)


def integral(mode: Term, x: Term) -> Term:
    """Rounded to a whole number: floor is RTN, ceiling RTP."""
    if x.op in ("fp.integral", "fp.from_integer"):
        return x
    return _rounded("fp.integral", _same_format(x), mode, x)


def holds(wide: Sort, narrow: Sort) -> bool:
    return wide.exponent >= narrow.exponent and wide.fraction >= narrow.fraction


def convert(mode: Term, x: Term, sort: Sort) -> Term:
    if x.op == "fp.convert" and holds(x.sort, x.args[1].sort):
        x = x.args[1]
    if _same_format(x) == sort:
        return x
    if selects_constants(x) and holds(sort, x.sort):
        return _arms(lambda arm: convert(mode, arm, sort), x)
    return _rounded("fp.convert", sort, RNE if holds(sort, x.sort) else mode, x, value=sort)


def quantize(mode: Term, x: Term, sort: Sort) -> Term:
    """`convert`, except that the reading over the reals keeps it."""
    return _rounded("fp.quantize", sort, mode, x, value=sort)


def with_rounding_kept(x: Term) -> Term:
    """The same float, but over the reals it is still rounded to its format."""
    return quantize(RNE, x, x.sort)


def with_roundings_kept(root: Term) -> Term:
    done: dict[Term, Term] = {}
    for term in core.walk(root):
        done[term] = core.rebuild(term, [done[arg] for arg in term.args])
        if term.op in ROUNDING_OPERATORS and not (term.op == "fp.convert" and holds(term.sort, term.args[1].sort)):
            done[term] = with_rounding_kept(done[term])
    return done[root]


def from_integer(mode: Term, x: Term, sort: Sort, signed: bool) -> Term:
    if signed and x.op == "bv.sext":
        return from_integer(mode, x.args[0], sort, True)
    if x.op == "bv.concat" and x.args[0].op == "const" and x.args[0].value == 0:
        return from_integer(mode, x.args[1], sort, False)
    exact = x.width <= sort.fraction + 1
    return _rounded("fp.from_integer", sort, RNE if exact else mode, x, value=(sort, signed))


def to_integer(x: Term, width: int, signed: bool) -> Term:
    """Truncated toward zero. Out of range, a solver may assume any value: guard the call."""
    if selects_constants(x):
        return _arms(lambda arm: to_integer(arm, width, signed), x)
    if x.op == "fp.integral" and x.args[0] is RTZ:
        return to_integer(x.args[1], width, signed)
    return make("fp.to_integer", bits(width), x, value=(width, signed))


def hardware(name: str, mode: Term, *operands: Term) -> Term:
    """A function whose precision is left to the hardware. `terms.hardware` has the names and the facts."""
    return intern("fp.hardware", _same_format(*operands), (mode, *operands), name)


@_remembered
def lt(a: Term, b: Term) -> Term:
    _same_format(a, b)
    if a is b or _is_nan(a) or _is_nan(b):
        return FALSE
    if selects_constants(a) and b.op == "const":
        return _arms(lambda arm: lt(arm, b), a)
    if selects_constants(b) and a.op == "const":
        return _arms(lambda arm: lt(a, arm), b)
    if a.op == "fp.neg" and b.op in ("fp.neg", "const"):
        return lt(neg(b), neg(a))
    if b.op == "fp.neg" and a.op == "const":
        return lt(neg(b), neg(a))
    return make("fp.lt", BOOL, a, b)


def eq(a: Term, b: Term) -> Term:
    """IEEE equality: NaN equals nothing and the zeros are equal."""
    _same_format(a, b)
    a, b = ordered(a, b)
    if a is b:
        return ~is_nan(a)
    if _is(b, 0.0) or _is(b, -0.0):
        return is_zero(a)
    if b.op == "const" and selects_constants(a):
        return _arms(lambda arm: eq(arm, b), a)
    return FALSE if _is_nan(b) else make("fp.eq", BOOL, a, b)


@_remembered
def le(a: Term, b: Term) -> Term:
    return ~(lt(b, a) | is_nan(a) | is_nan(b))


def _classifier(op: str, *blind_to: str) -> Callable[[Term], Term]:
    @_remembered
    def build(x: Term) -> Term:
        _same_format(x)
        if x.op in blind_to:
            return build(x.args[-1])
        if op == "fp.is_nan" and never_nan(x):
            return FALSE
        return _arms(build, x) if x.op == "ite" else make(op, BOOL, x)

    return build


is_nan = _classifier("fp.is_nan", "fp.neg", "fp.abs", "fp.flush", "fp.integral", "fp.convert")
is_inf = _classifier("fp.is_inf", "fp.neg", "fp.abs", "fp.flush", "fp.integral")
is_zero = _classifier("fp.is_zero", "fp.neg", "fp.abs")
is_subnormal = _classifier("fp.is_subnormal", "fp.neg", "fp.abs")
is_negative = _classifier("fp.is_negative", "fp.flush", "fp.integral", "fp.convert")
"""Whether the sign is set: true of -0, false of NaN."""


@_remembered
def is_finite(x: Term) -> Term:
    return ~(is_nan(x) | is_inf(x))


def unsigned_zero(x: Term) -> Term:
    return ite(is_zero(x), const(0.0, x.sort), x)


def signed_zero(negative: Term, sort: Sort) -> Term:
    return ite(negative, const(-0.0, sort), const(0.0, sort))


CONSTRUCTORS: dict[str, Callable[..., Term]] = {
    "fp.from_bits": from_bits,
    "fp.to_bits": to_bits,
    "fp.neg": neg,
    "fp.abs": abs_,
    "fp.flush": flush,
    "fp.add": add,
    "fp.mul": mul,
    "fp.fma": fma,
    "fp.div": div,
    "fp.integral": integral,
    "fp.convert": convert,
    "fp.quantize": quantize,
    "fp.from_integer": lambda mode, x, kind: from_integer(mode, x, *kind),
    "fp.to_integer": lambda x, kind: to_integer(x, *kind),
    "fp.hardware": lambda *args: hardware(args[-1], *args[:-1]),
    "fp.lt": lt,
    "fp.eq": eq,
    "fp.is_nan": is_nan,
    "fp.is_inf": is_inf,
    "fp.is_zero": is_zero,
    "fp.is_subnormal": is_subnormal,
    "fp.is_negative": is_negative,
}
