"""The claim of a transfer function, as a formula over the opcode's semantics that only a counterexample satisfies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from nirverify.analysis.ranges.classes import ANYTHING, MINUS, NAN, Classes, magnitude, named, singles
from nirverify.analysis.ranges.proved import UNKNOWN
from nirverify.analysis.ranges.steps import Factors, Step
from nirverify.analysis.ranges.transfers import add, as_proved_at, fused, multiply
from nirverify.semantics.choices import OpenMachine
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.smt.query import Answer
from nirverify.smt.solvers import ask_solver
from nirverify.terms import BOOL, Term, bv, core, fp, logic

Table = Callable[..., Classes]
_NSZ = {"nsz": logic.TRUE}


@lru_cache(maxsize=1 << 10)
def _sizes(x: Term) -> dict[str, Term]:
    """Whether a float has each magnitude. Looking through signs, selections and flushing keeps queries small."""
    if x.op in ("fp.neg", "fp.abs"):
        return _sizes(x.args[0])
    if x.op == "ite":
        chosen, other = map(_sizes, x.args[1:])
        return {letter: logic.ite(x.args[0], chosen[letter], other[letter]) for letter in chosen}
    if x.op == "fp.flush":
        flushes, kept = x.args[0], _sizes(x.args[1])
        return kept | {"z": kept["z"] | (flushes & kept["d"]), "d": ~flushes & kept["d"]}
    size, one = fp.abs_(x), fp.const(1.0, x.sort)
    large, whole = fp.lt(one, size) & ~fp.is_inf(x), fp.eq(fp.integral(fp.RTZ, size), size)
    return {
        "z": fp.is_zero(x),
        "d": fp.is_subnormal(x),
        "s": fp.lt(size, one) & ~fp.is_zero(x) & ~fp.is_subnormal(x),
        "o": fp.eq(size, one),
        "f": large & ~whole,
        "w": large & whole,
        "i": fp.is_inf(x),
    }


@lru_cache(maxsize=1 << 14)
def is_in(x: Term, classes: Classes, reading: str = "float") -> Term:
    """Of a float, or of bits read in that type."""
    if reading == "float":
        x = x if x.sort.kind == "fp" else fp.from_bits(x)
        negative, nan, sizes = fp.is_negative(x), fp.is_nan(x), _sizes(x)
    else:
        negative, nan = logic.FALSE if reading == "uint" else bv.slt(x, 0), logic.FALSE
        zero, one = logic.eq(x, 0), logic.eq(logic.ite(negative, -x, x), 1)
        sizes = {"z": zero, "o": one, "w": ~zero & ~one}
    below, above = (
        logic.any_of(test for letter, test in sizes.items() if side & named(letter))
        for side in (magnitude(classes & MINUS), classes)
    )
    return logic.ite(negative, below, above) | (nan if classes & NAN else logic.FALSE)


def follows(table: Table, operands: Sequence[tuple[Term, str]], result: Term, reading: str = "float") -> Term:
    """The result is in what the table gives for the classes of the operands, each given with its type."""
    if not operands:
        return is_in(result, table(), reading)
    (x, kind), cases = operands[0], defaultdict[Term, Classes](int)
    for single in singles(UNKNOWN[kind]):
        cases[follows(partial(table, single), operands[1:], result, reading)] |= single
    return logic.all_of(logic.implies(is_in(x, classes, kind), case) for case, classes in cases.items())


class _StepMachine(OpenMachine):
    """Every float mode that the step allows, and every choice that an implementation has."""

    def __init__(self, dialect: Dialect, step: Step) -> None:
        super().__init__(dialect, None)
        self._step = step

    def rounding(self, size: int) -> Term:
        return fp.RTZ if self._step.rtz and size == self._step.bits else super().rounding(size)


class Evaluation:
    """One step on unknown sources; by default in every float mode and with every choice open."""

    def __init__(self, step: Step, dialect: Dialect, machine: Machine | None = None) -> None:
        opcodes, machine = opcodes_of(dialect), machine or _StepMachine(dialect, step)
        opcode = opcodes[step.opcode]
        self.step = step
        self.types = [kind.base for kind in opcode.inputs]
        self.sources = [
            [bv.var(f"{name}{lane}", kind.bits or step.source_bits) for lane in range(kind.components or 1)]
            for name, kind in zip("abc", opcode.inputs, strict=False)
        ]
        first = self.sources[0]
        if step.factors is Factors.EQUAL:
            self.sources[1] = first
        if step.factors is Factors.OPPOSITE:
            negation = apply(opcodes["fneg"], machine, step.source_bits, [first], len(first), _NSZ)
            self.sources[1] = [lane.bits for lane in negation]
        marks = _NSZ if step.nsz else {}
        self.result = apply(opcode, machine, step.source_bits, self.sources, freedoms=marks)[0].bits

    def claim(self, table: Table) -> Term:
        if len(self.sources[0]) > 1:
            # A dot product is given the union of its components' classes, so any one of them may account for it.
            return logic.any_of(
                follows(lambda a: table(a, ANYTHING), [(x, "float")], self.result) for x in self.sources[0]
            )
        operands = [(source[0], kind) for source, kind in zip(self.sources, self.types, strict=True)]
        return follows(table, operands, self.result, self.step.reading)


ARITHMETIC = {"fp.add": add, "fp.mul": multiply, "fp.fma": fused}


def arithmetic_lemma(operation: Term, result: Term) -> Term:
    """What our table says of one rounded operation. `refute` takes the lemmas on trust; the tests prove them."""
    table, operands = ARITHMETIC[operation.op], [(x, "float") for x in operation.args[1:]]
    if operation.op == "fp.fma":
        return follows(lambda *sources: as_proved_at(operation.width, table(*sources)), operands, result)
    return follows(table, operands, result)


def _from_lemmas(formula: Term) -> Term:
    """Sums and products become unknowns of which only their lemmas hold; tests for a fraction become free."""
    operations = [term for term in core.walk(formula) if term.op in ARITHMETIC and fp.is_symmetric(term.args[0])]
    if not operations:
        return formula
    unknowns = {term: fp.from_bits(bv.var(f"rounded {index}", term.width)) for index, term in enumerate(operations)}
    weaker = core.substitute(formula & logic.all_of(map(arithmetic_lemma, operations, unknowns.values())), unknowns)
    wholes = [term for term in core.walk(weaker) if term.op == "fp.eq" and "fp.integral" in [x.op for x in term.args]]
    return core.substitute(weaker, {term: core.var(f"whole {index}", BOOL) for index, term in enumerate(wholes)})


def refute(evaluation: Evaluation, table: Table, seconds: float = 60) -> Answer:
    """`table` maps a class for each source to the result's classes. The answer `unsat` proves it."""
    formula = ~evaluation.claim(table)
    weaker = _from_lemmas(formula)
    if weaker is not formula and (answer := ask_solver(weaker, seconds)).status == "unsat":
        return answer
    return satisfy(formula, Context(seconds))
