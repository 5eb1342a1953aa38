"""Constant folding, by the same definitions that the prover uses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from nirverify.engine.alu import Values, compile_terms, lanes_of, symbolic_call
from nirverify.ir.instruction import CONSTANT, Instruction, Swizzle
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.opcode import Opcode
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import BOOL, Sort, Term, bv, core, fp, logic
from nirverify.terms import softfloat as soft

Read = tuple[Instruction, Swizzle]
"""A value, and the components of it that are read."""


class _OnX86(Machine):
    """Any NaN would do. This picks the one that Mesa's folder gets from an x86 processor, so that dumps agree."""

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        return (
            _nan_bits(operands[0]) if sort != BOOL and label.endswith("NaN") else super().choose(label, sort, operands)
        )


@cache
def _nan_bits(x: Term) -> Term:
    """The encoding of a float, on the inputs where it is a NaN."""
    sign, quiet = soft.sign_bit(x.sort), soft.quiet_nan(x.sort)
    floats = [arg for arg in x.args if arg.sort.kind == "fp"]
    if x.op == "fp.from_bits":
        return x.args[0]
    if x.op == "ite":
        return logic.ite(x.args[0], *map(_nan_bits, floats))
    if x.op in ("fp.neg", "fp.abs", "fp.flush"):
        bits = _nan_bits(floats[0])
        return bits ^ sign if x.op == "fp.neg" else bits & sign - 1 if x.op == "fp.abs" else bits
    result = bv.const(quiet if x.is_const else quiet | sign, x.width)
    # The first source's NaN wins, though a term may have sorted its operands otherwise.
    for operand in sorted(floats, key=lambda y: sorted(v.value for v in core.variables(y)), reverse=True):
        wide = bv.resize(_nan_bits(operand), 64)
        payload = bv.lshr(wide << 64 - operand.sort.fraction, bv.const(64 - x.sort.fraction, 64))
        kept = bv.lshr(wide, bv.const(operand.width - 1, 64)) << x.width - 1 | payload | quiet
        result = logic.ite(fp.is_nan(operand), bv.resize(kept, x.width), result)
    return result


class Folder:
    def __init__(self, dialect: Dialect, mode: FloatMode) -> None:
        self.opcodes = opcodes_of(dialect)
        self.machine, self.nan_machine = Machine(dialect, mode), _OnX86(dialect, mode)
        self._compiled: dict[tuple[str | int, ...], Callable[[Values], Values]] = {}

    def fold(self, name: str, bits: int, components: int, sources: Sequence[Read]) -> Values | None:
        """None unless every source is a constant and the opcode has a meaning."""
        for value, _ in sources:
            if value.kind is not CONSTANT:
                return None
        opcode = self.opcodes.get(name)
        if opcode is None or opcode.meaning is None:
            return None
        widths = [value.bits for value, _ in sources]
        key: tuple[str | int, ...] = (name, bits, *widths)
        if key not in self._compiled:
            self._compiled[key] = self._compile(opcode, widths, bits)
        run = self._compiled[key]
        operands = [[value.values[component] for component in swizzle] for value, swizzle in sources]
        return tuple([x for lane in lanes_of(opcode, operands, components) for x in run(lane)])

    def _compile(self, opcode: Opcode, widths: list[int], bits: int) -> Callable[[Values], Values]:
        """Computes a NaN's payload only when the result is a NaN, since that costs more than the arithmetic."""
        inputs, results = symbolic_call(opcode, self.machine, widths, bits)
        encoded = [term.args[0] for term in core.walk(*results) if term.op == "fp.to_bits"]
        plain = compile_terms(inputs, [logic.any_of(map(fp.is_nan, encoded)), *results])
        exact = cache(lambda: compile_terms(*symbolic_call(opcode, self.nan_machine, widths, bits)))

        def run(operands: Values) -> Values:
            outcome = plain(operands)
            return exact()(operands) if outcome[0] else outcome[1:]

        return run


@cache
def folder_for(dialect: Dialect, mode: FloatMode) -> Folder:
    return Folder(dialect, mode)
