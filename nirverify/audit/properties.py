"""Whether an opcode has the algebraic properties that its tree declares, at every size and in every float mode."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from nirverify.audit.compare import Bits, Difference
from nirverify.semantics.audited import ASSOCIATIVE, COMMUTATIVE, SELECTION, AuditedOpcode
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FLUSHES, TOWARD_ZERO, FloatMode, Machine
from nirverify.semantics.opcode import Component, Opcode, apply
from nirverify.semantics.opcodes.faults import FALSE_PROPERTIES
from nirverify.semantics.poison import picks_first_arm
from nirverify.semantics.refinement import SymbolicValue
from nirverify.semantics.tree_opcodes import sizes_of, symbolic_sources, tree_opcode
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.smt.query import Model
from nirverify.terms import BOOL, Sort, Term, bv, core, fp, logic
from nirverify.terms.evaluate import evaluate

Sources = Sequence[Sequence[Term]]
Sides = tuple[list[Component], list[Component]]


class Standing(str, Enum):
    PROVED = "proved"
    TESTED = "tested"  # neither a counterexample nor a proof was found
    UNDECIDED = "undecided"  # the opcode has no meaning
    FAULT = "fault"  # false, and listed as Mesa's
    FALSE = "false"


class Declared(NamedTuple):
    name: str
    standing: Standing
    note: str = ""
    difference: Difference | None = None  # `ours` is the law's left side, and `theirs` its right


class _Choosing(Machine):
    """Settles all open truth values one way."""

    def __init__(self, dialect: Dialect, choice: bool) -> None:
        super().__init__(dialect, None)
        self._choice = choice

    def choose(self, label: str, sort: Sort, operands: tuple[Term, ...]) -> Term:
        return logic.truth(self._choice) if sort == BOOL else super().choose(label, sort, operands)


def _commuted(opcode: Opcode, machine: Machine, size: int, sources: Sources) -> Sides:
    a, b, *rest = sources
    return apply(opcode, machine, size, sources), apply(opcode, machine, size, [b, a, *rest])


def _reassociated(opcode: Opcode, machine: Machine, size: int, sources: Sources) -> Sides:
    """Any further sources are the same in both steps."""
    a, b, *rest = sources
    c = [bv.var(f"next{f'.{lane}' * (len(b) > 1)}", x.width) for lane, x in enumerate(b)]

    def step(x: list[Component], y: list[Component]) -> list[Component]:
        results = apply(opcode, machine, size, [[part.bits for part in x], [part.bits for part in y], *rest])
        inherited = logic.any_of(part.undefined | part.poison for part in x + y)
        return [result._replace(undefined=result.undefined | inherited) for result in results]

    first, second, third = ([Component(x) for x in source] for source in (a, b, c))
    return step(step(first, second), third), step(first, step(second, third))


def _selected(opcode: Opcode, machine: Machine, size: int, sources: Sources) -> Sides:
    picks_first = picks_first_arm(opcode, machine, [SymbolicValue("", tuple(x)) for x in sources], 0)
    arm = logic.ite(picks_first, sources[1][0], sources[2][0])
    if opcode.output.base == "float":
        arm = fp.to_bits(fp.flush(machine.flushes(arm.width), fp.from_bits(arm)))
    return apply(opcode, machine, size, sources), [Component(arm)]


class Law(NamedTuple):
    sides: Callable[[Opcode, Machine, int, Sources], Sides]
    labels: tuple[str, str]
    alike: tuple[int, ...]  # the sources, and -1 for the result, that must have one width and component count


LAWS = {
    COMMUTATIVE: Law(_commuted, ("op(src0, src1)", "op(src1, src0)"), (0, 1)),
    ASSOCIATIVE: Law(_reassociated, ("op(op(src0, src1), next)", "op(src0, op(src1, next))"), (0, 1, -1)),
    SELECTION: Law(_selected, ("result", "the arm that src0 picks"), (1, 2, -1)),
}


def _fits(opcode: Opcode, name: str) -> bool:
    alike, types = LAWS[name].alike, (*opcode.inputs, opcode.output)
    if max(alike) >= len(opcode.inputs) or (name == SELECTION and (len(types) != 4 or opcode.output.components)):
        return False
    return all(len({(types[i].bits or size, types[i].components) for i in alike}) == 1 for size in sizes_of(opcode))


def _differ(left: list[Component], right: list[Component], floats: bool) -> Term:
    def differs(x: Component, y: Component) -> Term:
        unequal = logic.ne(fp.from_bits(x.bits), fp.from_bits(y.bits)) if floats else logic.ne(x.bits, y.bits)
        return logic.ite(x.undefined | x.poison, ~(y.undefined | y.poison), unequal | y.undefined | y.poison)

    return logic.any_of(map(differs, left, right))


def _difference(size: int, sides: Sides, model: Model) -> Difference:
    def result(side: list[Component]) -> tuple[Bits, ...] | None:
        if any(evaluate(x.undefined | x.poison, model) for x in side):
            return None
        return tuple(Bits(evaluate(x.bits, model), x.bits.width) for x in side)

    mode = FloatMode(*[frozenset(n for n, x in kind.items() if model.get(x)) for kind in (FLUSHES, TOWARD_ZERO)])
    read = [x for x in core.variables(*[x for side in sides for part in side for x in part]) if x.sort != BOOL]
    read.sort(key=lambda x: (not x.value.startswith("src"), x.value))
    return Difference(size, mode, {x.value: Bits(evaluate(x, model), x.width) for x in read}, *map(result, sides))


def prove_property(opcode: Opcode, name: str, dialect: Dialect, seconds: float) -> Declared:
    """Any NaN stands for any other, and a choice on one side may be answered by another choice on the other."""
    if not _fits(opcode, name):
        return Declared(name, Standing.FALSE, "its types do not allow that")
    if opcode.meaning is None:
        return Declared(name, Standing.UNDECIDED, "the opcode has no meaning")
    proved, floats = True, opcode.output.base == "float"
    for size in sorted(sizes_of(opcode), key=lambda size: (size != 32, -size)):
        sources = symbolic_sources(opcode, size)
        readings = [LAWS[name].sides(opcode, _Choosing(dialect, choice), size, sources) for choice in (False, True)]
        for sides in readings[:1] if readings[0] == readings[1] else readings:
            answer = satisfy(logic.all_of(_differ(sides[0], right, floats) for _, right in readings), Context(seconds))
            if answer.status == "sat":
                return Declared(name, Standing.FALSE, difference=_difference(size, sides, answer.model))
            proved &= answer.status == "unsat"
    return Declared(name, Standing.PROVED if proved else Standing.TESTED)


def declared_properties(definition: AuditedOpcode, dialect: Dialect, seconds: float) -> Iterator[Declared]:
    """Each is held against the meaning that `check` uses. A listed fault excuses only an opcode that we model."""
    for name in definition.properties:
        found = prove_property(tree_opcode(definition), name, dialect, seconds)
        listed = FALSE_PROPERTIES.get((definition.name, name))
        if found.standing is Standing.FALSE and listed and definition.modelled_as and dialect.version < listed.until:
            found = found._replace(standing=Standing.FAULT, note=listed.description)
        yield found
