"""The freedom of a `*mp` result: seen rounded or unrounded, and undefined outside the 16-bit range."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import Component, Freedoms, Opcode, apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.refinement import SymbolicValue
from nirverify.terms import BOOL, FLOATS, Term, bv, fp, logic


def _integer_type(source: SymbolicValue) -> str | None:
    """i2imp serves signed and unsigned values alike. Only a conversion from a float tells which this is."""
    return source.type if source.sources and source.sources[0].read_as == "float" and source.type != "float" else None


def _out_of_range(opcode: Opcode, source: SymbolicValue, wide: Term) -> Term:
    if opcode.output.base == "float":
        x = fp.from_bits(wide)
        return fp.lt(fp.const(65504.0, x.sort), fp.abs_(x)) & ~fp.is_inf(x)
    known = _integer_type(source)
    return bv.slt(wide, 0 if known == "uint" else -0x8000) | bv.slt(0x7FFF if known == "int" else 0xFFFF, wide)


def _has_one_value(opcode: Opcode, wide: Term) -> Term:
    """Whether a user sees the same, rounded or not. It may extend an integer either way."""
    if opcode.output.base != "float":
        return bv.ult(wide, 0x8000)
    x = fp.from_bits(wide)
    return logic.eq(fp.convert(fp.RNE, fp.quantize(fp.RNE, x, FLOATS[16]), x.sort), x)


def _same(opcode: Opcode, x: Term, y: Term) -> Term:
    return logic.eq(fp.from_bits(x), fp.from_bits(y)) if opcode.output.base == "float" else logic.eq(x, y)


def relaxed(
    machine: Machine,
    opcode: Opcode,
    size: int,
    source: SymbolicValue,
    narrow: list[Component],
    expected: Mapping[int, Term] | None = None,
) -> tuple[list[Component], list[Term]]:
    """The result of a `*mp` opcode, and the same at full precision.

    `expected` has, by lane, all that its users are ready to see unrounded. Any other result must have one value.
    """
    assert opcode.full_precision is not None
    wide = apply(opcodes_of(machine.dialect)[opcode.full_precision], machine, size, [source.lanes], len(narrow))
    result = []
    for lane, ((bits, undefined, poison), full) in enumerate(zip(narrow, wide, strict=True)):
        outside = _out_of_range(opcode, source, full.bits)
        if opcode.output.base != "float" and _integer_type(source):  # this is f2imp or f2ump in two steps
            poison |= outside
        if expected is not None:
            is_expected = _same(opcode, full.bits, expected[lane]) if lane in expected else logic.FALSE
            outside |= ~is_expected & ~_has_one_value(opcode, full.bits)
        bits = machine.undefined(f"{opcode.name} range", outside, bits, (bits,))
        result.append(Component(bits, undefined | outside, poison))
    return result, [component.bits for component in wide]


def seen_unrounded(
    machine: Machine,
    opcode: Opcode,
    sources: Sequence[SymbolicValue],
    unrounded: Sequence[Sequence[Term] | None],
    result: list[Component],
    freedoms: Freedoms,
) -> list[Component]:
    """A consumer of any width may read `*mp` operands of its type at full precision, which `unrounded` holds."""
    unsized = [index for index, kind in enumerate(opcode.inputs) if not kind.bits]
    is_punned = any((opcode.inputs[i].base == "float") != (sources[i].type == "float") for i in unsized)
    if not opcode.output.bits or not unsized or is_punned or not all(unrounded[index] for index in unsized):
        return result
    seen = logic.TRUE if machine.over_reals else machine.choose("unrounded", BOOL, sources[unsized[0]].lanes)
    operands = [(index in unsized and unrounded[index]) or source.lanes for index, source in enumerate(sources)]
    width = operands[unsized[0]][0].width
    if opcode.name == f"f2f{width}":  # the round trip may vanish, so nothing is flushed
        opcode = opcodes_of(machine.dialect)["mov"]
    wide = apply(opcode, machine, width, operands, len(result), freedoms)
    return [x.where(seen, narrow) for x, narrow in zip(wide, result, strict=True)]
