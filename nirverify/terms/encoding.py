"""Floats that are only compared, classified and selected, rewritten as integers. Solvers do that far faster."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from nirverify.terms import bv
from nirverify.terms import softfloat as soft
from nirverify.terms.core import Sort, Term, rebuild, walk
from nirverify.terms.logic import eq, ite


def _key(x: Term) -> Term:
    """From a float's bits to a signed number of the same order, in which -0 is -1; and back."""
    return ite(bv.slt(x, 0), x ^ (1 << x.width - 1) - 1, x)


def _size(x: Term) -> Term:
    return ite(bv.slt(x, 0), ~x, x)


def _encodes_nan(sort: Sort, bits: Term) -> Term:
    return bv.ult(soft.infinity(sort), bv.extract(bits, bits.width - 2, 0))


def _nan(sort: Sort, x: Term) -> Term:
    return eq(x, soft.quiet_nan(sort))


def _tiny(sort: Sort, x: Term) -> Term:
    return bv.ult(_size(x), 1 << sort.fraction)


@lru_cache(maxsize=1 << 10)
def _compared(sort: Sort, x: Term) -> tuple[Term, Term]:
    """Whether it is a number, and its key with both zeros alike."""
    return ~_nan(sort, x), ite(eq(x, -1), bv.const(0, x.width), x)


def _less(sort: Sort, a: Term, b: Term) -> Term:
    (_, x), (is_number, y) = _compared(sort, a), _compared(sort, b)
    return is_number & bv.slt(x, y)  # NaN has the greatest key


def _equal(sort: Sort, a: Term, b: Term) -> Term:
    (is_number, x), (_, y) = _compared(sort, a), _compared(sort, b)
    return is_number & eq(x, y)


def _from_bits(sort: Sort, bits: Term) -> Term:
    return ite(_encodes_nan(sort, bits), bv.const(soft.quiet_nan(sort), bits.width), _key(bits))


# Each takes the float format, then the operands, with floats as their keys. The one NaN is the quiet one.
_ON_KEYS: dict[str, Callable[..., Term]] = {
    "fp.from_bits": _from_bits,
    "fp.to_bits": lambda sort, x, payload: ite(_nan(sort, x) & _encodes_nan(sort, payload), payload, _key(x)),
    "fp.neg": lambda sort, x: ite(_nan(sort, x), x, ~x),
    "fp.abs": lambda sort, x: _size(x),
    "fp.flush": lambda sort, enabled, x: ite(enabled & _tiny(sort, x), bv.from_bool(bv.slt(x, 0), x.width), x),
    "fp.lt": _less,
    "fp.eq": _equal,
    "fp.is_nan": _nan,
    "fp.is_inf": lambda sort, x: eq(_size(x), soft.infinity(sort)),
    "fp.is_zero": lambda sort, x: eq(_size(x), 0),
    "fp.is_negative": lambda sort, x: bv.slt(x, 0),
    "fp.is_subnormal": lambda sort, x: _tiny(sort, x) & ~eq(_size(x), 0),
}


def only_compares(terms: Sequence[Term]) -> bool:
    operators = {op for op in {term.op for term in terms} if op.startswith("fp.")}
    return bool(operators) and operators <= _ON_KEYS.keys()


def without_floats(formula: Term) -> Term:
    """The formula itself if it does arithmetic on floats."""
    terms = walk(formula)
    if not only_compares(terms):
        return formula
    done: dict[Term, Term] = {}
    for term in terms:
        args = [done[arg] for arg in term.args]
        if term.op.startswith("fp."):
            done[term] = _ON_KEYS[term.op](term.sort if term.sort.kind == "fp" else term.args[0].sort, *args)
        elif term.is_const and term.sort.kind == "fp":
            done[term] = _key(bv.const(term.value, term.width))
        else:
            done[term] = rebuild(term, args)
    return done[formula]
