"""An opcode's signature and meaning, and the one wrapper that applies types, modes and freedoms to it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from nirverify.semantics.machine import Machine
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic, softfloat


class Type(NamedTuple):
    base: str  # int, uint, float or bool
    bits: int = 0  # 0: the instruction's own bit size
    components: int = 0  # 0: applied to each component


class Call:
    """What a definition sees of one evaluation. Its arithmetic rounds and flushes by the mode of its operands' size."""

    def __init__(self, machine: Machine, name: str, size: int, operands: tuple[Term, ...]) -> None:
        self.machine = machine
        self.dialect = machine.dialect
        self.name = name
        self.size = size
        self.operands = operands
        self.undefined = self.poison = logic.FALSE
        self.steps: list[Term] = []  # the result of each arithmetic operation

    def undefined_if(self, condition: Term) -> None:
        """The result may be anything where this holds. The definition still returns what the folder gives."""
        self.undefined |= condition

    def poison_if(self, condition: Term, folds: bool = False) -> None:
        """With `folds`, Mesa's constant folder gives a value there all the same, which no backend need agree with."""
        self.poison |= condition
        self.undefined |= logic.FALSE if folds else condition

    def choice(self, label: str) -> Term:
        """A truth value that an implementation may pick. False must select the folder's behaviour."""
        return self.machine.choose(f"{self.name} {label}", BOOL, self.operands)

    def rounding(self, size: int) -> Term:
        return self.machine.rounding(size)

    def flush(self, x: Term) -> Term:
        return fp.flush(self.machine.flushes(x.width), x)

    def _step(self, x: Term) -> Term:
        self.steps.append(x)
        return self.flush(x)

    def add(self, a: Term, b: Term) -> Term:
        return self._step(fp.add(self.rounding(a.width), a, b))

    def sub(self, a: Term, b: Term) -> Term:
        return self.add(a, -b)

    def mul(self, a: Term, b: Term) -> Term:
        return self._step(fp.mul(self.rounding(a.width), a, b))

    def fma(self, a: Term, b: Term, c: Term) -> Term:
        return self._step(fp.fma(self.rounding(a.width), a, b, c))

    def hardware(self, name: str, *operands: Term) -> Term:
        return self._step(self.machine.hardware(name, *operands))

    def quantize(self, mode: Term, x: Term, size: int) -> Term:
        """A narrowing that is the opcode's very purpose, so that it stays over the reals."""
        return (fp.quantize if self.machine.over_reals else fp.convert)(mode, x, FLOATS[size])

    def bits(self, x: Term) -> Term:
        """A computed float's encoding, with any NaN for a NaN."""
        return fp.to_bits(x, self.machine.choose(f"{self.name} NaN", core.bits(x.width), (x, *self.operands)))


@dataclass(frozen=True)
class Opcode:
    """`meaning(call, *sources)` gets a float source as a flushed float, a bool as a truth value, the rest as
    bits, and a source of more than one component as a list. It returns the like, and is None where we have no model.
    """

    name: str
    output: Type
    inputs: tuple[Type, ...]
    meaning: Callable[..., Any] | None
    commutative: bool = False  # in its first two sources
    controls: frozenset[str] = frozenset()  # fp_math_ctrl bits that it carries in 2026: nsz, nnan, ninf, exact
    full_precision: str | None = None  # for a *mp opcode, the one that gives its result unrounded
    selection: bool = False  # the first source picks one of the other two
    from_tree: bool = False  # as a tree declares it, so that its properties may be false

    @property
    def selects(self) -> bool:
        """Whether it is a selection whose arms pass through as untyped bits."""
        return self.selection and self.output.base == "uint"

    @property
    def moves(self) -> bool:
        """Whether it only copies bits, so that its result has no type of its own: a select, mov or vecN."""
        return self.selects or self.name == "mov" or self.name.startswith("vec")


def states_rounding(name: str) -> bool:
    return not {"rtz", "rtne", "ru", "rd"}.isdisjoint(name.split("_"))


class Component(NamedTuple):
    bits: Term
    undefined: Term = logic.FALSE
    poison: Term = logic.FALSE

    def where(self, condition: Term, otherwise: Component) -> Component:
        return Component(*[logic.ite(condition, x, y) for x, y in zip(self, otherwise, strict=True)])


Freedoms = Mapping[str, Term]
"""By nsz, nnan and ninf: where an instruction lacks the float control that would forbid it."""
NO_FREEDOMS: Freedoms = MappingProxyType({})


def apply(
    opcode: Opcode,
    machine: Machine,
    size: int,
    sources: Sequence[Sequence[Term]],
    components: int = 1,
    freedoms: Freedoms = NO_FREEDOMS,
) -> list[Component]:
    """The result's components, given each source's components as bits.

    `size` is the width of the unsized operands and result.
    """
    if opcode.output.components:
        return _apply_once(opcode, machine, size, sources, freedoms)
    lanes = (
        [
            source if kind.components else source[lane : lane + 1]
            for kind, source in zip(opcode.inputs, sources, strict=True)
        ]
        for lane in range(components)
    )
    return [_apply_once(opcode, machine, size, lane, freedoms)[0] for lane in lanes]


def _relaxed(call: Call, x: Term, role: str, freedoms: Freedoms) -> Term:
    if "nnan" in freedoms:
        call.undefined_if(freedoms["nnan"] & fp.is_nan(x))
    if "ninf" in freedoms:
        largest = core.const(x.sort, softfloat.infinity(x.sort) - 1)  # a real number overflows by passing this
        call.undefined_if(freedoms["ninf"] & (fp.lt(largest, fp.abs_(x)) if call.machine.over_reals else fp.is_inf(x)))
    is_kept = call.machine.keeps_literal_zeros and role.startswith("source") and x.is_const and x.value == 0
    if "nsz" not in freedoms or is_kept:
        return x
    return logic.ite(fp.is_zero(x) & (freedoms["nsz"] & call.choice(f"nsz {role}")), -x, x)


def grant(machine: Machine, name: str, bits: Term, freedoms: Freedoms) -> Component:
    """What nsz, nnan and ninf allow of a float that an opcode only passes through."""
    call, x = Call(machine, name, bits.width, (bits,)), fp.from_bits(bits)
    relaxed = logic.ite(fp.is_zero(x), fp.to_bits(_relaxed(call, x, "result", freedoms)), bits)
    return Component(machine.undefined(name, call.undefined, relaxed, (bits,)), call.undefined)


def _apply_once(
    opcode: Opcode, machine: Machine, size: int, sources: Sequence[Sequence[Term]], freedoms: Freedoms
) -> list[Component]:
    assert opcode.meaning is not None
    call = Call(machine, opcode.name, size, tuple(x for source in sources for x in source))

    def read(kind: Type, x: Term, role: str) -> Term:
        if kind.base == "float":
            return _relaxed(call, call.flush(fp.from_bits(x)), role, freedoms)
        return logic.ne(x, 0) if kind.base == "bool" else x

    def write(x: Term, lane: int) -> Term:
        if opcode.output.base == "float":
            return call.bits(_relaxed(call, call.flush(x), f"result {lane}", freedoms))
        return bv.from_bool(x, opcode.output.bits or size) if opcode.output.base == "bool" else x

    arguments: list[Term | list[Term]] = []
    for index, (kind, source) in enumerate(zip(opcode.inputs, sources, strict=True)):
        values = [read(kind, x, f"source {index}.{lane}") for lane, x in enumerate(source)]
        arguments.append(values if kind.components > 1 else values[0])
    result = opcode.meaning(call, *arguments)
    if "ninf" in freedoms and len(call.steps) > 1 and not machine.over_reals:
        # A backend may spell a compound opcode out, with the same controls on each step.
        call.undefined_if(freedoms["ninf"] & logic.any_of(map(fp.is_inf, call.steps)))
    encoded = [write(x, lane) for lane, x in enumerate(result if opcode.output.components > 1 else [result])]
    anything = call.undefined & ~call.poison if machine.tracks_poison else call.undefined
    if anything is not logic.FALSE:
        encoded = [machine.undefined(opcode.name, anything, x, (x, *call.operands)) for x in encoded]
    return [Component(x, call.undefined, call.poison) for x in encoded]
