"""The freedom of a `*mp` result: seen rounded or unrounded, and undefined outside the 16-bit range."""

from __future__ import annotations

from collections.abc import Sequence

from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import Component, Opcode, apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.refinement import SymbolicValue
from nirverify.terms import BOOL, Term, bv, fp, logic


def _out_of_range(opcode: Opcode, source: SymbolicValue, wide: Term) -> Term:
    if opcode.output.base == "float":
        x = fp.from_bits(wide)
        return fp.lt(fp.const(65504.0, x.sort), fp.abs_(x)) & ~fp.is_inf(x)
    # i2imp serves signed and unsigned values alike. Only a conversion from a float tells which this is.
    known = source.type if source.sources and source.sources[0].read_as == "float" else ""
    return bv.slt(wide, 0 if known not in ("", "int") else -0x8000) | bv.slt(0x7FFF if known == "int" else 0xFFFF, wide)


def relaxed(
    machine: Machine, opcode: Opcode, size: int, source: SymbolicValue, narrow: list[Component]
) -> tuple[list[Component], list[Term]]:
    """The result of a `*mp` opcode, and the same at full precision."""
    assert opcode.full_precision is not None
    wide = apply(opcodes_of(machine.dialect)[opcode.full_precision], machine, size, [source.lanes], len(narrow))
    beyond = [_out_of_range(opcode, source, component.bits) for component in wide]
    return [
        Component(machine.undefined(f"{opcode.name} range", outside, bits, (bits,)), undefined | outside)
        for (bits, undefined), outside in zip(narrow, beyond, strict=True)
    ], [component.bits for component in wide]


def seen_unrounded(
    machine: Machine,
    opcode: Opcode,
    sources: Sequence[SymbolicValue],
    unrounded: Sequence[Sequence[Term] | None],
    result: list[Component],
    marks: frozenset[str],
) -> list[Component]:
    """A consumer that takes any width may read its `*mp` operands at full precision, which `unrounded` holds."""
    unsized = [index for index, kind in enumerate(opcode.inputs) if not kind.bits]
    if not opcode.output.bits or not unsized or not all(unrounded[index] for index in unsized):
        return result
    seen = logic.TRUE if machine.over_reals else machine.choose("unrounded", BOOL, sources[unsized[0]].lanes)
    operands = [(index in unsized and unrounded[index]) or source.lanes for index, source in enumerate(sources)]
    width = operands[unsized[0]][0].width
    if opcode.name == f"f2f{width}":  # the round trip may vanish, so nothing is flushed
        opcode = opcodes_of(machine.dialect)["mov"]
    return [
        Component(*[logic.ite(seen, x, y) for x, y in zip(wide, narrow, strict=True)])
        for wide, narrow in zip(apply(opcode, machine, width, operands, len(result), marks), result, strict=True)
    ]
