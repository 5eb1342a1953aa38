"""Binary decision diagrams. With the shift counts on top, they settle at once what takes a SAT solver seconds."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from nirverify.smt.query import Answer
from nirverify.terms import BOOL, Term, core
from nirverify.terms.bv import SHIFTS
from nirverify.terms.logic import conjuncts_of

Bits = list[Any]  # the lowest first; a truth value is one bit

_NODES_A_SECOND = 3_000_000
_MOST_NODES = 1 << 19


class _TooLarge(Exception):
    pass


class _Circuit:
    def __init__(self, variables: Sequence[Term], first: set[Term], seconds: float) -> None:
        os.environ.setdefault("OXIDD_STACK_SIZE", str(32 << 20))  # its own 1 GiB would count against a worker's limit
        from oxidd.bcdd import BCDDManager

        self._most = min(_MOST_NODES, int(seconds * _NODES_A_SECOND))
        self._deadline = time.process_time() + seconds
        # With room to spare, since it collects garbage without end when it is nearly full.
        self._manager = BCDDManager(2 * self._most + 4096, self._most + 1024, 1)
        self.false = self._manager.false()
        self.bits: dict[Term, Bits] = {x: [self.false] * (x.width or 1) for x in variables}
        places = [(x, bit) for x in variables for bit in range(x.width or 1)]
        places.sort(key=lambda place: (place[0].sort != BOOL, place[0] not in first, -place[1]))
        for number, (x, bit) in zip(self._manager.add_vars(len(places)), places, strict=True):
            self.bits[x][bit] = self._manager.var(number)

    def of(self, root: Term) -> Any:
        for term in core.walk(root):
            if term not in self.bits:
                self.bits[term] = _OPERATORS[term.op](self, term, *[self.bits[x] for x in term.args])
                self._watch()
        return self.bits[root][0]

    def _watch(self) -> None:
        if self._manager.num_inner_nodes() > self._most or time.process_time() > self._deadline:
            raise _TooLarge

    def _small(self, bit: Any) -> Any:
        """One operation cannot be interrupted, and may take the product of its operands' sizes."""
        self._watch()
        return bit

    def constant(self, term: Term) -> Bits:
        return [~self.false if term.value >> bit & 1 else self.false for bit in range(term.width or 1)]

    def add(self, a: Bits, b: Bits, carry: Any) -> Bits:
        total = []
        for x, y in zip(a, b, strict=False):
            total.append((odd := x ^ y) ^ carry)
            carry = self._small(odd.ite(carry, x))
        return total

    def scale(self, term: Term, a: Bits, factor: Bits) -> Bits:
        total = [self.false] * term.width
        for place in (place for place, bit in enumerate(factor) if bit != self.false):
            total = self.add(total, [self.false] * place + a, self.false)
        return total

    def less(self, term: Term, *operands: Bits) -> Bits:
        a, b = ([*x[:-1], ~x[-1]] if term.op == "bv.slt" else x for x in operands)
        below = self.false
        for x, y in zip(a, b, strict=True):
            below = self._small((x ^ y).ite(y, below))
        return [below]

    def equal(self, term: Term, a: Bits, b: Bits) -> Bits:
        same = ~self.false
        for x, y in zip(a, b, strict=True):
            same = self._small(same & x.equiv(y))
        return [same]

    def shift(self, term: Term, a: Bits, count: Bits) -> Bits:
        filler = a[-1] if term.op == "bv.ashr" else self.false
        for place, bit in enumerate(count):
            if bit != self.false:
                gap = [filler] * min(1 << place, len(a))
                a = list(map(bit.ite, gap + a if term.op == "bv.shl" else a[len(gap) :] + gap, a))
        return a


def _bitwise(method: str) -> Callable[..., Bits]:
    return lambda circuit, term, a, *more: list(map(getattr(type(a[0]), method), a, *more))


_OPERATORS: dict[str, Callable[..., Bits]] = {
    "const": _Circuit.constant,
    "ite": lambda circuit, term, condition, a, b: list(map(condition[0].ite, a, b)),
    "eq": _Circuit.equal,
    **dict.fromkeys(("bool.not", "bv.not"), _bitwise("__invert__")),
    **dict.fromkeys(("bool.and", "bv.and"), _bitwise("__and__")),
    **dict.fromkeys(("bool.or", "bv.or"), _bitwise("__or__")),
    "bv.xor": _bitwise("__xor__"),
    "bv.add": lambda circuit, term, a, b: circuit.add(a, b, circuit.false),
    "bv.neg": lambda circuit, term, a: circuit.add([~x for x in a], [circuit.false] * len(a), ~circuit.false),
    "bv.mul": _Circuit.scale,
    **dict.fromkeys(("bv.ult", "bv.slt"), _Circuit.less),
    **dict.fromkeys(SHIFTS, _Circuit.shift),
    "bv.concat": lambda circuit, term, high, low: low + high,
    "bv.extract": lambda circuit, term, a: a[term.value[1] : term.value[0] + 1],
    "bv.sext": lambda circuit, term, a: a + a[-1:] * (term.width - len(a)),
}


def suits_diagrams(formula: Term) -> bool:
    """It has carries or moving bits, and no product of two unknowns, whose diagrams are always huge."""
    terms = core.walk(formula)
    return any(x.op in ("bv.add", "bv.neg") or (x.op in SHIFTS and not x.args[1].is_const) for x in terms) and all(
        x.sort.kind in ("bool", "bv")
        and (x.op in _OPERATORS or x.op == "var")
        and (x.op != "bv.mul" or x.args[1].is_const)
        for x in terms
    )


def ask_diagrams(formula: Term, seconds: float) -> Answer:
    """It only proves, so that a counterexample is the same whichever method was quicker."""
    if not suits_diagrams(formula):
        return Answer("unknown", "diagrams")
    counts = set(core.variables(*[x.args[1] for x in core.walk(formula) if x.op in SHIFTS]))
    try:
        circuit = _Circuit(core.variables(formula), counts, seconds)
        for variable in [x for x in core.variables(formula) if x in counts and x.sort != BOOL]:
            # Where a count breaks its conditions its bits do not matter, and as zeros they keep the diagrams small.
            conditions = [circuit.of(x) for x in conjuncts_of(formula) if core.variables(x) == [variable]]
            circuit.bits[variable] = [reduce(type(x).__and__, conditions, x) for x in circuit.bits[variable]]
        holds = circuit.of(formula).satisfiable()
    except (_TooLarge, MemoryError):
        return Answer("unknown", "diagrams")
    return Answer("unknown" if holds else "unsat", "diagrams")
