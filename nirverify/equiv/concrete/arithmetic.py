"""Concrete values, each with what it hangs on, and the ALU on them."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from nirverify.equiv.calls import Symbol
from nirverify.equiv.operations import (
    ANY_ZERO,
    EITHER_ROUNDING,
    Mode,
    Operation,
    Template,
    carried_flags,
    evaluator,
    template,
)
from nirverify.ir.instruction import EXACT, PRESERVE_INF, PRESERVE_NAN, PRESERVE_SZ, Instruction, Kind
from nirverify.rules.lowerings import is_loose
from nirverify.semantics.machine import FloatMode
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import FLOATS
from nirverify.terms import softfloat as soft

Taint = frozenset[Symbol | str]
"""The symbols that a value hangs on, and these:"""
UNDEFINED = "undefined"  # the shader leaves it open
GARBAGE = "garbage"  # and that is because of an `undefined`, or of memory that nothing wrote
UNSURE = "unsure"  # an overflow or underflow that another order of inexact operations might not have
LOOSE = "loose"  # rounding, the sign of a zero or the bits of a NaN may be otherwise
# What makes it loose:
ROUGH = "rough"  # a rounding or a NaN's bits
SIGN = "sign"  # a zero that need not keep its sign
DENORMAL = "denormal"  # that may be flushed, since the shader does not say
CLEAN: Taint = frozenset()
_JITTER = 6  # units in the last place


class Datum:
    """One scalar. `line` is None for what is only a step within an instruction."""

    __slots__ = ("bits", "input", "line", "order", "parents", "taint", "value")

    def __init__(
        self,
        value: int,
        bits: int,
        taint: Taint = CLEAN,
        line: Instruction | None = None,
        parents: Sequence[Datum] = (),
    ) -> None:
        self.value, self.bits, self.taint, self.line, self.parents = value, bits, taint, line, parents
        self.order = (0, 0)  # when it was made, and which component it is
        self.input: object = None  # its name in the world, if it was read from there


def taint_of(data: Sequence[Datum]) -> Taint:
    taint = CLEAN
    for datum in data:
        if not datum.taint <= taint:
            taint = taint | datum.taint if taint else datum.taint
    return taint


def causes(data: Sequence[Datum], with_branches: bool = True) -> set[Datum]:
    """These, and all that they were computed from."""
    waiting, found = list(data), set(data)
    while waiting:
        fresh = {x for x in waiting.pop().parents if with_branches or not x.line or x.line.kind is not Kind.IF} - found
        found |= fresh
        waiting += fresh
    return found


class Arithmetic:
    """With `jitter`, it makes at random the choices that a shader leaves open. Without, it makes the folder's."""

    def __init__(
        self, mode: Mode, jitter: Random | None, only_rounding: bool = False, zero_sign: int | None = None
    ) -> None:
        """With `only_rounding`, the jitter is that of inexact operations alone.

        With a `zero_sign`, each instruction takes the freedom of the controls that it lacks, and gives zeros that sign.
        """
        self._only_rounding, self._is_free = only_rounding, zero_sign is not None
        self._zero_sign = zero_sign or 0
        if jitter and not only_rounding and jitter.random() < 0.5:
            unasked = frozenset(filter(mode.leaves_denormals, FLOATS))
            mode = mode._replace(asked=FloatMode(mode.asked.flush | unasked, mode.asked.rtz))
        self._mode, self._jitter, self._opcodes = mode, jitter, opcodes_of(mode.dialect)

    def run(self, operation: Operation, operands: Sequence[Datum]) -> tuple[int, Taint, bool]:
        """The result, what it hangs on, and whether it is poison or undefined whatever the float controls."""
        if operation.name in ("bcsel", "b32csel"):
            chosen = operands[1 if operands[0].value else 2]
            return chosen.value, taint_of((operands[0], chosen)), False
        widths, values, taint = tuple([x.bits for x in operands]), [x.value for x in operands], taint_of(operands)
        shape = template(operation, widths, self._mode, 0)
        if not shape.writes_float and not any(shape.reads_float):
            value, is_undefined = evaluator(operation, widths, self._mode, 0)(tuple(values))
            return value, taint | {UNDEFINED} if is_undefined else taint, is_undefined
        opcode = self._opcodes.get(operation.name)
        lacks = PRESERVE_SZ if operation.name == ANY_ZERO or not opcode else carried_flags(opcode) & ~operation.flags
        is_rough = shape.approximates or (shape.computes and bool(lacks & EXACT)) or operation.name.endswith("mp")
        is_rough |= is_loose(operation.name)
        mode, lets_go = self._mode, 0 if self._only_rounding else lacks
        if jitter := self._jitter:
            for index, (datum, is_float) in enumerate(zip(operands, shape.reads_float, strict=True)):
                if is_float:
                    # A conversion that an inexact instruction reads may have been left out.
                    is_converted = bool(lacks & EXACT) and bool(datum.line and datum.line.opcode[1:3] == "2f")
                    values[index] = _moved(
                        datum.value, datum.bits, (is_rough and shape.computes) or is_converted, lets_go, jitter
                    )
            if shape.rounds and not shape.computes and not self._only_rounding and jitter.random() < 0.5:
                unasked = frozenset(size for size in FLOATS if mode.leaves_rounding(size))
                mode = mode._replace(asked=FloatMode(mode.asked.flush, mode.asked.rtz | unasked))
                if EITHER_ROUNDING.get(operation.name) in self._opcodes:
                    operation = operation._replace(name=EITHER_ROUNDING[operation.name])
        value, is_undefined = evaluator(operation, widths, mode, 0)(tuple(values))
        if operation.name == ANY_ZERO:
            return values[0], taint | {LOOSE, SIGN}, False
        found = self._doubts(shape, operands, value, operation.bits, lacks, is_rough) | (
            {UNDEFINED} if is_undefined else set()
        )
        if self._is_free and UNDEFINED in found:
            is_undefined = True
        elif (
            self._is_free and SIGN in found and shape.writes_float and not soft.magnitude(FLOATS[operation.bits], value)
        ):
            # No rewrite makes -0 of operands that are all positive, unless it subtracts.
            has_sign = operation.name in ("fneg", "fsub") or any(x.value >> x.bits - 1 for x in operands)
            value = self._zero_sign * has_sign << operation.bits - 1
        if jitter and shape.writes_float:
            value = _moved(value, operation.bits, is_rough, lets_go, jitter)
            if soft.is_nan(sort := FLOATS[operation.bits], value) and not self._only_rounding:
                value = soft.infinity(sort) | jitter.getrandbits(operation.bits) | 1
        elif jitter and is_rough:  # packed codes may be off by one
            value ^= jitter.getrandbits(operation.bits) & 0x01010101
        return value, taint | found, is_undefined

    def _doubts(
        self, shape: Template, operands: Sequence[Datum], value: int, bits: int, lacks: int, is_rough: bool
    ) -> set[str]:
        read = [(FLOATS[x.bits], x.value) for x, is_float in zip(operands, shape.reads_float, strict=True) if is_float]
        found = {LOOSE, ROUGH} if is_rough or (shape.rounds and not shape.computes) else {LOOSE}
        shows_signs = shape.writes_float or shape.rounds or len(read) > 1
        for sort, x in [*read, *[(FLOATS[bits], value) for _ in range(shape.writes_float)]]:
            size = soft.magnitude(sort, x)
            if size >= soft.infinity(sort) and lacks & (PRESERVE_INF if size == soft.infinity(sort) else PRESERVE_NAN):
                found.add(UNDEFINED)
            elif size > soft.infinity(sort) or (not size and lacks & PRESERVE_SZ and shows_signs):
                found.add(ROUGH if size else SIGN)
            elif 0 < size < 1 << sort.fraction and sort.width not in self._mode.asked.flush:
                found |= {UNSURE} if is_rough else {DENORMAL} if self._mode.leaves_denormals(sort.width) else set()
        if is_rough and shape.writes_float:
            flushed = [
                (kind, 0 if kind.width in self._mode.asked.flush and soft.is_subnormal(kind, x) else x)
                for kind, x in read
            ]
            sort, sizes = FLOATS[bits], [(soft.magnitude(*x), soft.infinity(x[0])) for x in flushed]
            is_extreme = soft.magnitude(sort, value) in (0, soft.infinity(sort))
            is_product = shape.bits.op != "fp.to_bits" or any(not 1 / 4 < size / top < 3 / 4 for size, top in sizes)
            if (
                is_extreme
                and all(0 < size < top for size, top in sizes)
                and (is_product or soft.magnitude(sort, value))
            ):
                found.add(UNSURE)
        return found


def _moved(value: int, bits: int, is_rough: bool, lacks: int, jitter: Random) -> int:
    sort = FLOATS[bits]
    size = soft.magnitude(sort, value)
    if not size:
        return value ^ jitter.getrandbits(1) << bits - 1 if lacks & PRESERVE_SZ else value
    # Vulkan asks no more of a double than of a single.
    reach = _JITTER << max(0, sort.fraction - 23)
    is_normal = (1 << sort.fraction) + reach < size < soft.infinity(sort) - reach
    return value + jitter.randint(-reach, reach) if is_rough and is_normal else value
