"""Shared, immutable terms over SMT-LIB's theories.

Equal terms are one object, so `is` compares them. Build them through `logic`, `bv`, `fp` and `real`,
which simplify as they go.
"""

from __future__ import annotations

import re
import threading
import weakref
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple


class Sort(NamedTuple):
    kind: str  # bool, bv, fp, rounding, real or integer
    width: int = 0
    exponent: int = 0

    @property
    def fraction(self) -> int:
        """The number of stored significand bits of a float."""
        return self.width - self.exponent - 1


BOOL, ROUNDING, REAL, INTEGER = Sort("bool"), Sort("rounding"), Sort("real"), Sort("integer")
FLOATS = {16: Sort("fp", 16, 5), 32: Sort("fp", 32, 8), 64: Sort("fp", 64, 11)}


@cache
def bits(width: int) -> Sort:
    return Sort("bv", width)


def signed(value: int, width: int) -> int:
    return value - (value >> width - 1 << width)


class Term:
    """`value` is a constant's value, a variable's name, or an operator's parameter.

    Constants hold a bool, unsigned bits (floats too, with one NaN), a rounding mode's name or a Fraction.
    """

    __slots__ = ("__weakref__", "args", "is_const", "op", "rank", "sort", "value", "width")
    op: str
    sort: Sort
    args: tuple[Term, ...]
    value: Any
    width: int
    is_const: bool
    rank: int  # orders commutative operands alike in every process, and nearly alike at every bit size

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value; use logic.ite, or compare with `is`")

    def __repr__(self) -> str:
        if not self.args:
            return str(self.value)
        head = self.op if self.value is None else f"{self.op}[{self.value}]"
        return f"({head} {' '.join(map(repr, self.args))})"

    def _infix(self, name: str, other: Term | int) -> Term:
        other = other if isinstance(other, Term) else const(self.sort, other % (1 << self.width))
        return BUILDERS[_OPERATOR[self.sort.kind][name]](self, other)

    def __add__(self, other: Term | int) -> Term:
        return self._infix("add", other)

    def __sub__(self, other: Term | int) -> Term:
        return self + -other

    def __rsub__(self, other: int) -> Term:
        return -self + other

    def __mul__(self, other: Term | int) -> Term:
        return self._infix("mul", other)

    def __and__(self, other: Term | int) -> Term:
        return self._infix("and", other)

    def __or__(self, other: Term | int) -> Term:
        return self._infix("or", other)

    def __xor__(self, other: Term | int) -> Term:
        return self._infix("xor", other)

    def __lshift__(self, other: Term | int) -> Term:
        return self._infix("shl", other)

    def __neg__(self) -> Term:
        return BUILDERS[_OPERATOR[self.sort.kind]["neg"]](self)

    def __invert__(self) -> Term:
        return BUILDERS[_OPERATOR[self.sort.kind]["not"]](self)


BUILDERS: dict[str, Callable[..., Term]] = {}
"""Each operator's simplifying constructor. It takes the operands, then the parameter if there is one.

The package fills it once, with all theories together.
"""

_OPERATOR = {
    kind: {name: f"{kind}.{name}" for name in ("add", "mul", "and", "or", "xor", "shl", "neg", "not")}
    for kind in ("bool", "bv", "fp", "real", "integer")
}
_LOW = (1 << 30) - 1
_LEAST_KEPT = 1 << 17


class _Table:
    """Holds its terms strongly, which is twice as fast as a weak dictionary. Now and then it drops the unused ones."""

    def __init__(self) -> None:
        self.terms: dict[tuple[Any, ...], Any] = {}
        self.limit = _LEAST_KEPT
        self.lock = threading.Lock()  # while it sweeps, another thread misses terms that exist

    def sweep(self) -> None:
        """Users go before their operands. Nothing is added, so running out of memory loses no term."""
        keys = list(self.terms)
        while keys:
            key = keys.pop()
            reference = weakref.ref(self.terms[key])
            self.terms[key] = None
            if (term := reference()) is None:
                del self.terms[key]
            else:
                self.terms[key] = term
        self.limit = _LEAST_KEPT + 2 * len(self.terms)


_table = _Table()
_interned = _table.terms


@lru_cache(maxsize=1 << 12, typed=True)
def _hashes(op: str, value: Any) -> tuple[int, int]:
    """Without and with what changes with the bit size."""
    name = re.sub("16|32|64", "", value) if op == "var" else op
    return zlib.crc32(name.encode()), zlib.crc32(repr((op, value)).encode())


def intern(op: str, sort: Sort, args: tuple[Term, ...] = (), value: Any = None) -> Term:
    """The one term with these parts, not simplified."""
    key = (op, sort, args, value)
    term: Term | None = _interned.get(key)
    if term is not None:
        return term
    term = Term()
    term.op, term.sort, term.args, term.value = key
    term.width, term.is_const = sort.width, op == "const"
    shape, detail = (0, value) if term.is_const and type(value) is int else _hashes(op, value)
    for arg in args:
        shape, detail = hash((shape, arg.rank >> 30)), hash((detail, arg.rank))
    term.rank = term.is_const << 60 | (shape & _LOW) << 30 | hash((detail, sort.width)) & _LOW
    with _table.lock:
        if len(_interned) > _table.limit:
            _table.sweep()
        kept: Term = _interned.setdefault(key, term)
    return kept


def const(sort: Sort, value: Any) -> Term:
    return intern("const", sort, (), value)


def var(name: str, sort: Sort) -> Term:
    return intern("var", sort, (), name)


def ordered(a: Term, b: Term) -> tuple[Term, Term]:
    """Commutative operands in their canonical order, a constant last."""
    return (a, b) if a.rank <= b.rank else (b, a)


@lru_cache(maxsize=128)  # each method of the ladder walks the same formula
def walk(*roots: Term) -> tuple[Term, ...]:
    """Every distinct subterm, operands first."""
    order: list[Term] = []
    seen: set[Term] = set()
    users: list[Term] = []
    pending = [iter(roots)]
    while pending:
        for term in pending[-1]:
            if term not in seen:
                seen.add(term)
                if term.args:
                    users.append(term)
                    pending.append(iter(term.args))
                    break
                order.append(term)
        else:
            pending.pop()
            if users:
                order.append(users.pop())
    return tuple(order)


@lru_cache(maxsize=32)
def operators(formula: Term) -> frozenset[str]:
    return frozenset([term.op for term in walk(formula)])


def variables(*roots: Term) -> list[Term]:
    return [term for term in walk(*roots) if term.op == "var"]


def rebuild(term: Term, args: Iterable[Term]) -> Term:
    """The same operator on other operands, simplified."""
    args = tuple(args)
    if args == term.args:
        return term
    return BUILDERS[term.op](*args) if term.value is None else BUILDERS[term.op](*args, term.value)


def substitute(root: Term, replacements: Mapping[Term, Term]) -> Term:
    changed = dict(replacements)
    untouched = changed.keys().isdisjoint
    for term in walk(root) if changed else ():
        if not untouched(term.args) and term not in changed:
            changed[term] = rebuild(term, map(changed.get, term.args, term.args))
    return changed.get(root, root)


def numbered(formula: Term) -> dict[Term, str]:
    """New names for its variables, under which another lane or bit size often gives the same term."""
    return {x: f"#{index}" for index, x in enumerate(sorted(variables(formula), key=lambda x: (x.value, x.sort)))}
