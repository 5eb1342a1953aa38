"""Shared, immutable terms over SMT-LIB's theories.

Equal terms are one object, so `is` compares them. Build them through `logic`, `bv`, `fp` and `real`,
which simplify as they go.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple
from weakref import WeakValueDictionary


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

    __slots__ = ("__weakref__", "args", "op", "rank", "sort", "value")
    op: str
    sort: Sort
    args: tuple[Term, ...]
    value: Any
    rank: int  # orders commutative operands alike in every process

    @property
    def width(self) -> int:
        return self.sort.width

    @property
    def is_const(self) -> bool:
        return self.op == "const"

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value; use logic.ite, or compare with `is`")

    def __repr__(self) -> str:
        if not self.args:
            return str(self.value)
        head = self.op if self.value is None else f"{self.op}[{self.value}]"
        return f"({head} {' '.join(map(repr, self.args))})"

    def _infix(self, name: str, other: Term | int) -> Term:
        other = other if isinstance(other, Term) else const(self.sort, other % (1 << self.width))
        return BUILDERS[f"{self.sort.kind}.{name}"](self, other)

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
        return BUILDERS[f"{self.sort.kind}.neg"](self)

    def __invert__(self) -> Term:
        return BUILDERS[f"{self.sort.kind}.not"](self)


BUILDERS: dict[str, Callable[..., Term]] = {}
"""Each operator's simplifying constructor. It takes the operands, then the parameter if there is one.

The package fills it once, with all theories together.
"""

_interned: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()


@cache
def _stable_hash(label: object) -> int:
    return zlib.crc32(repr(label).encode())


def intern(op: str, sort: Sort, args: tuple[Term, ...] = (), value: Any = None) -> Term:
    """The one term with these parts, not simplified."""
    key = (op, sort, args, value)
    term = _interned.get(key)
    if term is None:
        term = _interned[key] = Term()
        term.op, term.sort, term.args, term.value = key
        detail = value if isinstance(value, int) else zlib.crc32(repr(value).encode())
        term.rank = hash((_stable_hash(op), sort.width, detail, *[arg.rank for arg in args]))
    return term


def const(sort: Sort, value: Any) -> Term:
    return intern("const", sort, (), value)


def var(name: str, sort: Sort) -> Term:
    return intern("var", sort, (), name)


def ordered(a: Term, b: Term) -> tuple[Term, Term]:
    """Commutative operands in their canonical order, a constant last."""
    return (a, b) if (a.op == "const", a.rank) <= (b.op == "const", b.rank) else (b, a)


@lru_cache(maxsize=32)  # each method of the ladder walks the same formula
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


def variables(*roots: Term) -> list[Term]:
    return [term for term in walk(*roots) if term.op == "var"]


def rebuild(term: Term, args: Iterable[Term]) -> Term:
    """The same operator on other operands, simplified."""
    args = tuple(args)
    if args == term.args:
        return term
    return BUILDERS[term.op](*args) if term.value is None else BUILDERS[term.op](*args, term.value)


def substitute(root: Term, replacements: Mapping[Term, Term]) -> Term:
    done = dict(replacements)
    for term in walk(root):
        if term not in done:
            done[term] = rebuild(term, [done[arg] for arg in term.args])
    return done[root]
