"""The freedom of a `*mp` result in a search: seen rounded or unrounded, and undefined outside the 16-bit range."""

from __future__ import annotations

from nirverify.prover.built import Built
from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import Component, Opcode, apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import BOOL, Term, bv, fp, logic


def _out_of_range(opcode: Opcode, source: Built, wide: Term) -> Term:
    if opcode.output.base == "float":
        x = fp.from_bits(wide)
        return fp.lt(fp.const(65504.0, x.sort), fp.abs_(x)) & ~fp.is_inf(x)
    # i2imp serves signed and unsigned values alike. Only a conversion from a float tells which this is.
    known = source.type if source.sources and source.sources[0].read_as == "float" else ""
    return bv.slt(wide, 0 if known not in ("", "int") else -0x8000) | bv.slt(0x7FFF if known == "int" else 0xFFFF, wide)


def relaxed(
    machine: Machine, opcode: Opcode, size: int, built: Built, outcomes: list[Component], lanes: tuple[int, ...]
) -> list[Component]:
    """Also notes the unrounded result in `built`."""
    assert opcode.full_precision is not None
    wide = apply(
        opcodes_of(machine.dialect)[opcode.full_precision], machine, size, [built.sources[0].lanes], len(outcomes)
    )
    built.unrounded = [wide[lane].bits for lane in lanes]
    beyond = [_out_of_range(opcode, built.sources[0], outcome.bits) for outcome in wide]
    return [
        Component(machine.undefined(f"{opcode.name} range", outside, bits, (bits,)), undefined | outside)
        for (bits, undefined), outside in zip(outcomes, beyond, strict=True)
    ]


def seen_unrounded(
    machine: Machine, opcode: Opcode, sources: list[Built], outcomes: list[Component], marks: frozenset[str]
) -> list[Component]:
    """A consumer that takes any width may read its `*mp` operands at their full precision."""
    narrowed = [source for source, kind in zip(sources, opcode.inputs, strict=True) if not kind.bits]
    unrounded = [source.unrounded for source in narrowed if source.unrounded]
    if not opcode.output.bits or not narrowed or len(unrounded) < len(narrowed):
        return outcomes
    seen = logic.TRUE if machine.over_reals else machine.choose("unrounded", BOOL, tuple(narrowed[0].lanes))
    width = unrounded[0][0].width
    operands = [
        source.lanes if kind.bits else unrounded.pop(0) for source, kind in zip(sources, opcode.inputs, strict=True)
    ]
    if opcode.name == f"f2f{width}":  # the round trip may vanish, so nothing is flushed
        opcode = opcodes_of(machine.dialect)["mov"]
    return [
        Component(*[logic.ite(seen, x, y) for x, y in zip(wide, outcome, strict=True)])
        for wide, outcome in zip(apply(opcode, machine, width, operands, len(outcomes), marks), outcomes, strict=True)
    ]
