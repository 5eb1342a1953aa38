"""Constant folding, by the same definitions that the prover uses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from nirverify.ir.instruction import CONSTANT, Instruction, Swizzle
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.opcode import Opcode, apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import BOOL, Sort, Term, bv, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.evaluate import OPERATORS

Values = tuple[int, ...]
Read = tuple[Instruction, Swizzle]
"""A value, and the components of it that are read."""


def compile_terms(inputs: Sequence[Term], roots: Sequence[Term]) -> Callable[[Values], tuple[Any, ...]]:
    """The roots as a function of the inputs' values, which remembers its recent answers."""
    terms = core.walk(*roots)
    leaves = [term for term in terms if not term.args and term not in inputs]
    operations = [term for term in terms if term.args]
    slots = {term: slot for slot, term in enumerate([*inputs, *leaves, *operations])}
    fixed = [term.value if term.is_const else 0 for term in leaves]
    steps = [(OPERATORS[term.op], term, [slots[arg] for arg in term.args]) for term in operations]
    results = [slots[root] for root in roots]

    @lru_cache(maxsize=4096)
    def run(given: Values) -> tuple[Any, ...]:
        values = [*given, *fixed]
        for operator, term, args in steps:
            values.append(operator(term, *[values[arg] for arg in args]))
        return tuple([values[slot] for slot in results])

    return run


def symbolic_call(opcode: Opcode, machine: Machine, widths: Sequence[int], bits: int) -> tuple[list[Term], list[Term]]:
    """Variables for the sources' components and the result's components over them, for one lane of an opcode."""
    sources = [
        [bv.var(f"source {index}.{lane}", width) for lane in range(kind.components or 1)]
        for index, (kind, width) in enumerate(zip(opcode.inputs, widths, strict=True))
    ]
    unsized = [
        width for kind, width in zip((*opcode.inputs, opcode.output), (*widths, bits), strict=True) if not kind.bits
    ]
    outcomes = apply(opcode, machine, unsized[0] if unsized else 32, sources)
    return [x for source in sources for x in source], [outcome.bits for outcome in outcomes]


def lanes_of(opcode: Opcode, sources: Sequence[Sequence[Any]], components: int) -> list[tuple[Any, ...]]:
    """The arguments of each call that `symbolic_call` describes, from each source's components."""
    if not any(kind.components for kind in opcode.inputs):
        return list(zip(*sources, strict=True))
    return [
        tuple(
            x
            for kind, source in zip(opcode.inputs, sources, strict=True)
            for x in (source if kind.components else source[lane : lane + 1])
        )
        for lane in range(1 if opcode.output.components else components)
    ]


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
    for operand in reversed(floats):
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
