"""Whether an opcode's C computes what we model, at every size and in every float mode."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nirverify.audit.fault_domains import Application, FaultDomain
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FLUSHES, TOWARD_ZERO, FloatMode, Machine
from nirverify.semantics.opcode import Component, Opcode
from nirverify.semantics.tree_opcodes import LIBRARY_CHOICE, sizes_of, symbolic_result, symbolic_sources
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.smt.query import Model
from nirverify.terms import Sort, Term, core, fp, logic
from nirverify.terms.evaluate import evaluate


class Bits(NamedTuple):
    value: int
    width: int

    def __str__(self) -> str:
        return f"0x{self.value:0{(self.width + 3) // 4}x}"


@dataclass(frozen=True)
class Difference:
    size: int
    mode: FloatMode
    inputs: dict[str, Bits]
    ours: tuple[Bits, ...] | None  # None: undefined
    theirs: tuple[Bits, ...] | None


class _Folder(Machine):
    """Rounds toward zero at the given sizes, and leaves flushing open."""

    def __init__(self, dialect: Dialect, rtz: frozenset[int], other_zero: bool = False) -> None:
        super().__init__(dialect, None)
        self.rtz = rtz
        self.other_zero = other_zero

    def rounding(self, size: int) -> Term:
        return fp.RTZ if size in self.rtz else fp.RNE

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        return logic.truth(self.other_zero) if label.endswith(LIBRARY_CHOICE) else super().choose(label, sort, operands)


class _Case(NamedTuple):
    size: int
    rtz: frozenset[int]
    ours: list[Component]
    theirs: list[Component]
    differ: Term


def _differ(ours: list[Component], theirs: list[Component], floats: bool, says_poison: bool) -> Term:
    """Where C can flag poison, both must be undefined alike. Before that, C may give a value that NIR leaves open."""
    read = fp.from_bits if floats else lambda x: x
    unequal = logic.any_of(logic.ne(read(a.bits), read(b.bits)) for a, b in zip(ours, theirs, strict=True))
    open_to_us = ours[0].undefined
    return logic.ite(theirs[0].undefined, ~open_to_us, unequal | open_to_us if says_poison else unequal)


def _cases(model: Opcode, written: Opcode, dialect: Dialect, says_poison: bool) -> Iterator[_Case]:
    # The commonest sizes come first, so that a difference is shown at one of them if it can be.
    for size in sorted(sizes_of(model), key=lambda size: (size != 32, -size)):
        outcomes = [x for opcode in (model, written) for x in symbolic_result(opcode, Machine(dialect, None), size)]
        used = core.variables(*itertools.chain.from_iterable(outcomes))
        rounded = [width for width, variable in TOWARD_ZERO.items() if variable in used]
        for switches in itertools.product((False, True), repeat=len(rounded)):
            rtz = frozenset(itertools.compress(rounded, switches))
            ours = symbolic_result(model, _Folder(dialect, rtz), size)
            readings = [symbolic_result(written, _Folder(dialect, rtz, other), size) for other in (False, True)]
            floats = model.output.base == "float"
            differ = logic.all_of(_differ(ours, theirs, floats, says_poison) for theirs in readings)
            yield _Case(size, rtz, ours, readings[0], differ)


def _difference(opcode: Opcode, case: _Case, values: Model) -> Difference:
    def bits(x: Term) -> Bits:
        return Bits(evaluate(x, values), x.width)

    def result(outcomes: list[Component]) -> tuple[Bits, ...] | None:
        return None if evaluate(outcomes[0].undefined, values) else tuple(bits(x.bits) for x in outcomes)

    mode = FloatMode(frozenset(size for size, variable in FLUSHES.items() if values.get(variable)), case.rtz)
    inputs = {x.value: bits(x) for source in symbolic_sources(opcode, case.size) for x in source}
    return Difference(case.size, mode, inputs, result(case.ours), result(case.theirs))


def compare(
    model: Opcode,
    written: Opcode,
    dialect: Dialect,
    says_poison: bool,
    seconds: float,
    excused: FaultDomain | None = None,
) -> Difference | bool:
    """A difference, or else whether their equality is proved and not only tested. `seconds` is for each query."""
    proved = True
    for case in _cases(model, written, dialect, says_poison):
        call = Application(model.name, case.size, case.rtz, symbolic_sources(model, case.size), case.ours[0])
        answer = satisfy(case.differ & ~excused.holds(call) if excused else case.differ, Context(seconds))
        if answer.status == "sat":
            return _difference(model, case, answer.model)
        proved &= answer.status == "unsat"
    return proved
