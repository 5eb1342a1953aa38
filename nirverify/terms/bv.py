"""Bit vectors, with SMT-LIB's meanings. `+ - * & | ^ ~ <<` work on terms, and take an int on the right."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from nirverify.terms import core
from nirverify.terms.core import BOOL, BUILDERS, Sort, Term, bits, ordered
from nirverify.terms.evaluate import make
from nirverify.terms.logic import FALSE, eq, ite, not_, selects_constants

SHIFTS = ("bv.shl", "bv.lshr", "bv.ashr")


def const(value: int, width: int) -> Term:
    return core.const(bits(width), value % (1 << width))


def var(name: str, width: int) -> Term:
    return core.var(name, bits(width))


def _pair(a: Term | int, b: Term | int) -> tuple[Term, Term]:
    if not isinstance(a, Term):
        assert isinstance(b, Term)
        return const(a, b.width), b
    b = b if isinstance(b, Term) else const(b, a.width)
    if a.sort != b.sort or a.sort.kind != "bv":
        raise TypeError(f"bit-vector operation on {a.sort} and {b.sort}")
    return a, b


def _is(term: Term, value: int) -> bool:
    return term.op == "const" and bool(term.value == value % (1 << term.width))


def _make(op: str, sort: Sort, *args: Term, value: object = None) -> Term:
    """Folds through a selection of constants, so that booleans kept as numbers stay booleans."""
    unknown = [arg for arg in args if arg.op != "const"]
    if len(unknown) == 1 and selects_constants(unknown[0]):
        condition, *arms = unknown[0].args
        return ite(
            condition, *[make(op, sort, *[x if x.op == "const" else arm for x in args], value=value) for arm in arms]
        )
    return make(op, sort, *args, value=value)


def add(a: Term, b: Term) -> Term:
    a, b = ordered(*_pair(a, b))
    if _is(b, 0):
        return a
    if b.op == "const" and a.op == "bv.add" and a.args[1].op == "const":
        return add(a.args[0], add(a.args[1], b))
    return _make("bv.add", a.sort, a, b)


def mul(a: Term, b: Term) -> Term:
    a, b = ordered(*_pair(a, b))
    if _is(b, 0):
        return b
    return a if _is(b, 1) else _make("bv.mul", a.sort, a, b)


def _involution(op: str) -> Callable[[Term], Term]:
    return lambda a: a.args[0] if a.op == op else _make(op, a.sort, a)


def _bitwise(op: str, neutral: int) -> Callable[[Term, Term], Term]:
    def build(a: Term, b: Term) -> Term:
        a, b = ordered(*_pair(a, b))
        if _is(b, neutral):
            return a
        if op != "bv.xor" and (a is b or _is(b, ~neutral)):
            return b
        for mask, x in ((a, b), (b, a)) if a.width > 1 else ():
            if selects_constants(mask) and all(_is(arm, 0) or _is(arm, -1) for arm in mask.args[1:]):
                return ite(mask.args[0], build(x, mask.args[1]), build(x, mask.args[2]))
        if a.width == 1 and b.op != "const":
            return from_bool(BUILDERS["bool" + op[2:]](eq(a, 1), eq(b, 1)), 1)
        return _make(op, a.sort, a, b)

    return build


def _shift(op: str) -> Callable[[Term | int, Term | int], Term]:
    def build(value: Term | int, count: Term | int) -> Term:
        value, count = _pair(value, count)
        return value if _is(count, 0) or _is(value, 0) else _make(op, value.sort, value, count)

    return build


def _division(op: str) -> Callable[[Term, Term | int], Term]:
    def build(a: Term, b: Term | int) -> Term:
        a, b = _pair(a, b)
        negative = op in ("bv.sdiv", "bv.srem") and b.op == "const" and bool(b.value >> b.width - 1)
        size = (-b if negative else b).value if b.op == "const" and a.op != "const" else 0
        if size.bit_count() != 1:
            return _make(op, a.sort, a, b)
        # By a power of two, division is a shift or a mask of the magnitude.
        below_zero = slt(a, 0) if op in ("bv.sdiv", "bv.srem") else FALSE
        magnitude = ite(below_zero, -a, a)
        if op in ("bv.urem", "bv.srem"):
            return ite(below_zero, -(magnitude & size - 1), magnitude & size - 1)
        quotient = lshr(magnitude, size.bit_length() - 1)
        return ite(not_(below_zero) if negative else below_zero, -quotient, quotient)

    return build


def _comparison(op: str) -> Callable[[Term | int, Term | int], Term]:
    return lambda a, b: FALSE if a is b else _make(op, BOOL, *_pair(a, b))


shl, lshr, ashr = _shift("bv.shl"), _shift("bv.lshr"), _shift("bv.ashr")
udiv, urem, sdiv, srem = (_division(f"bv.{name}") for name in ("udiv", "urem", "sdiv", "srem"))
ult, slt = _comparison("bv.ult"), _comparison("bv.slt")


def ule(a: Term | int, b: Term | int) -> Term:
    return not_(ult(b, a))


def sle(a: Term | int, b: Term | int) -> Term:
    return not_(slt(b, a))


def signed_product_overflows(a: Term, b: Term) -> Term:
    return _make("bv.smulo", BOOL, *ordered(*_pair(a, b)))


def _join(high: Term, low: Term) -> Term:
    if high.op == low.op == "bv.extract" and high.args == low.args and high.value[1] == low.value[0] + 1:
        return extract(high.args[0], high.value[0], low.value[1])
    return _make("bv.concat", bits(high.width + low.width), high, low)


def concat(*parts: Term) -> Term:
    """The most significant part comes first."""
    return reduce(_join, parts)


def extract(a: Term, high: int, low: int) -> Term:
    """Bits `high` down to `low`, both included."""
    if not 0 <= low <= high < a.width:
        raise TypeError(f"bits {high}..{low} of {a.sort}")
    if high - low + 1 == a.width:
        return a
    if a.op == "ite" and a.args[1].op == a.args[2].op == "bv.concat":
        return ite(a.args[0], extract(a.args[1], high, low), extract(a.args[2], high, low))
    if a.op == "bv.extract":
        return extract(a.args[0], high + a.value[1], low + a.value[1])
    if a.op in ("bv.concat", "bv.sext") and high < a.args[-1].width:
        return extract(a.args[-1], high, low)
    if a.op == "bv.concat" and low >= (split := a.args[1].width):
        return extract(a.args[0], high - split, low - split)
    return _make("bv.extract", bits(high - low + 1), a, value=(high, low))


def _sign_extend(a: Term, width: int) -> Term:
    return _make("bv.sext", bits(width), a.args[0] if a.op == "bv.sext" else a, value=width)


def resize(a: Term, width: int, signed: bool = False) -> Term:
    """Truncated or extended to the width."""
    if width <= a.width:
        return extract(a, width - 1, 0)
    return _sign_extend(a, width) if signed else concat(const(0, width - a.width), a)


def bit(a: Term, index: int) -> Term:
    """Whether that bit is set."""
    return eq(extract(a, index, index), 1)


def from_bool(condition: Term, width: int, true: int = -1) -> Term:
    return ite(condition, const(true, width), const(0, width))


CONSTRUCTORS: dict[str, Callable[..., Term]] = {
    "bv.add": add,
    "bv.mul": mul,
    "bv.neg": _involution("bv.neg"),
    "bv.not": _involution("bv.not"),
    "bv.and": _bitwise("bv.and", -1),
    "bv.or": _bitwise("bv.or", 0),
    "bv.xor": _bitwise("bv.xor", 0),
    "bv.shl": shl,
    "bv.lshr": lshr,
    "bv.ashr": ashr,
    "bv.udiv": udiv,
    "bv.urem": urem,
    "bv.sdiv": sdiv,
    "bv.srem": srem,
    "bv.ult": ult,
    "bv.slt": slt,
    "bv.smulo": signed_product_overflows,
    "bv.concat": _join,
    "bv.extract": lambda a, span: extract(a, *span),
    "bv.sext": _sign_extend,
}
