"""A cone as a Refinement: each instruction brings its own flags, and the header brings the mode."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import Enum

from nirverify.engine.alu import grouped
from nirverify.equiv.operations import DIVISIONS, Mode, Template, result, template
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.cones import BOTH, INPUT, PREMISE, SOURCE, TARGET, Cone, Entry
from nirverify.ir.instruction import PRESERVE
from nirverify.semantics import mediump
from nirverify.semantics.choices import ClaimMachine, FreshVariables, OpenMachine, RealMachine, Unasked
from nirverify.semantics.machine import FLOAT_SIZES, FLUSHES
from nirverify.semantics.opcode import Component
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.poison import inherited_poison
from nirverify.semantics.refinement import Refinement, SymbolicValue
from nirverify.terms import BOOL, Term, bv, core, fp, hardware, logic

_MOST_ALIKE = 24  # earlier uses of one function that a use is compared with


class Precision(Enum):
    """What a proof takes of hardware functions, beyond the facts that hold on all hardware."""

    FAITHFUL = "the hardware's functions are off by less than 1 ULP"
    NEAREST = "frcp and fdiv are correctly rounded"


def divides(cone: Cone) -> bool:
    return any(x.kind is g.ALU and x.detail.name in DIVISIONS for x in cone.entries)


def template_of(cone: Cone, entry: Entry, mode: Mode) -> Template:
    return template(entry.detail, tuple(cone.entries[x].bits for x in entry.operands), mode)


class _Hardware(ClaimMachine):
    """Where the shader asks for no denormal mode, the target's hardware may flush, and the source's do otherwise."""

    def __init__(
        self, mode: Mode, fresh: FreshVariables, is_source: bool, precision: Precision | None, divides: bool
    ) -> None:
        open_ = [
            {size: logic.truth(leaves(size)) for size in FLOAT_SIZES}
            for leaves in (mode.leaves_denormals, mode.leaves_rounding)
        ]
        super().__init__(mode.dialect, mode.asked, fresh, is_source, Unasked(*open_))
        self._leaves_denormals, self._precision, self._divides = mode.leaves_denormals, precision, divides
        self.is_unsteady, self._roundings = False, 0

    def rounding(self, size: int) -> Term:
        if not self.is_unsteady:
            return super().rounding(size)
        self._roundings += 1
        otherwise, up = (self.choose(x, BOOL, (bv.const(self._roundings, 32),)) for x in ("unsteady", "rounds up"))
        return logic.ite(otherwise, logic.ite(up, fp.RTP, fp.RTZ), super().rounding(size))

    def hardware(self, name: str, *operands: Term) -> Term:
        """A quotient is spelled out only where its facts cannot be enough, since solvers find that hard."""
        if not self._precision or name not in ("rcp", "div") or not (self._divides or operands[-1].is_const):
            return super().hardware(name, *operands)
        # That is the hardware's choice, and no side's.
        mode = logic.ite(self._fresh.get(f"{name} rounds up", BOOL, operands), fp.RTP, fp.RTN)
        mode = mode if self._precision is Precision.FAITHFUL else fp.RNE
        return fp.div(mode, *[fp.const(1.0, operands[0].sort), *operands][-2:])

    def flushes(self, size: int) -> Term:
        return super().flushes(size) ^ FLUSHES[size] if self._leaves_denormals(size) else super().flushes(size)


class Claim:
    """`refinement` is bit for bit, unless `over_reals`. `free` has, for each side, the missing controls that count.

    An `unsteady` instruction may round in other ways than the shader's.
    """

    def __init__(
        self,
        cone: Cone,
        mode: Mode,
        free: tuple[int, int] = (PRESERVE, PRESERVE),
        over_reals: bool = False,
        specials: bool = False,
        constants: Mapping[int, Term] | None = None,
        precision: Precision | None = None,
        unsteady: Collection[Entry] = (),
    ) -> None:
        self._unsteady = unsteady
        self._cone, self._mode, self._constants = cone, mode, constants or {}
        self._fresh, self._facts = FreshVariables(), list[Term]()
        self._calls: dict[int, dict[tuple[Term, ...], Term]] = {}
        self.inputs: dict[int, Term] = {}  # by their places in the cone
        machines = [
            RealMachine(mode.dialect, self._fresh, is_source, specials)
            if over_reals
            else _Hardware(mode, self._fresh, is_source, precision, divides(cone))
            for is_source in (True, False)
        ]
        targets = self._side(TARGET | PREMISE, machines[1], free[1])
        source, target = self._side(SOURCE, machines[0], free[0])[cone.source], targets[cone.target]
        if precision:
            self._facts += [
                hardware.if_faithful(x) for x in core.walk(*target.lanes, *source.lanes) if x.op == "fp.hardware"
            ]
        premise = logic.all_of([logic.eq(targets[cone.premise].lanes[0], 1), *self._facts])
        inputs = {f"input {place}": (x,) for place, x in self.inputs.items()}
        self.refinement = Refinement(premise, source, target, machines[0].choices, machines[1].choices, inputs)

    def _side(self, side: int, machine: OpenMachine, free: int) -> dict[int, SymbolicValue]:
        values: dict[int, SymbolicValue] = {}
        for place, entry in enumerate(self._cone.entries):
            if entry.sides and not entry.sides & side:
                continue
            sources = [values[x] for x in entry.operands]
            if entry.kind is g.CONSTANT:
                given = self._constants.get(place)
                given = given if side != SOURCE or (given is not None and given.op == "var") else None
                values[place] = SymbolicValue(
                    "constant", (bv.const(entry.detail, entry.bits) if given is None else given,)
                )
            elif entry.kind is g.UNDEFINED:
                anything = OpenMachine.choose(machine, "undef", core.bits(entry.bits), (bv.const(place, 32),))
                values[place] = SymbolicValue("undef", (anything,))
            elif entry.kind is g.ALU:
                values[place] = self._operation(entry, sources, machine, free)
            else:
                values[place] = self._input(place, entry, sources)
        return values

    def _input(self, place: int, entry: Entry, sources: list[SymbolicValue]) -> SymbolicValue:
        operands = tuple(x.lanes[0] for x in sources)
        largest, kind = (entry.detail, -1 - place) if entry.kind is INPUT else entry.detail
        calls = self._calls.setdefault(kind, {})
        if operands not in calls:
            value = self._fresh.get("input", core.bits(entry.bits), (kind, operands))
            self._facts += [] if largest is None else [bv.ule(value, largest)]
            for others, earlier in reversed(list(calls.items())[:_MOST_ALIKE]):
                value = logic.ite(logic.all_of(map(_are_equal, operands, others)), earlier, value)
            calls[operands] = value
        self.inputs.setdefault(place, calls[operands])
        poison = logic.any_of(x.poison_in(0) for x in sources)
        return SymbolicValue(f"input {place}", (calls[operands],), poison=_unless_false(poison), input=f"input {place}")

    def _operation(self, entry: Entry, sources: list[SymbolicValue], machine: OpenMachine, free: int) -> SymbolicValue:
        operation, shape = entry.detail, template_of(self._cone, entry, self._mode)
        opcode, operands = opcodes_of(self._mode.dialect).get(operation.name), [x.lanes[0] for x in sources]
        sources = [
            replace(x, read_as="float", is_float=True) if is_float else x
            for x, is_float in zip(sources, shape.reads_float, strict=True)
        ]
        if isinstance(machine, _Hardware):
            machine.is_unsteady = entry in self._unsteady and not shape.approximates
        found: Component = result(operation, operands, machine, free)
        if opcode and opcode.full_precision and not entry.sides & SOURCE and not self._source_relaxes():
            (found,), _ = mediump.relaxed(machine, opcode, grouped(opcode, operands)[0], sources[0], [found], {})
        poison = logic.any_of(x.poison_in(0) for x in sources)
        if opcode and opcode.selection:
            poison = inherited_poison(opcode, machine, sources, 0)
        elif operation in (g.AND, g.OR):  # these also stand for branches, which may never look at the second operand
            poison &= ~logic.any_of(~x.poison_in(0) & logic.eq(x.lanes[0], operation == g.OR) for x in sources)
        # One float arm is not enough: the other may be an integer, of which every bit counts.
        is_float = shape.writes_float or bool(opcode and opcode.selects and all(x.is_float for x in sources[1:]))
        return SymbolicValue(
            operation.name,
            (found.bits,),
            type=None if not opcode or opcode.moves else opcode.output.base,
            sources=tuple(sources),
            undefined=found.undefined,
            poison=_unless_false(found.poison | poison),
            is_float=is_float,
            rounds=shape.rounds and entry.sides & BOTH != BOTH,
        )

    def _source_relaxes(self) -> bool:
        return any(
            x.kind is g.ALU and x.sides & BOTH == SOURCE and x.detail.name.endswith("mp") for x in self._cone.entries
        )


def _are_equal(a: Term, b: Term) -> Term:
    (a_base, a_offset), (b_base, b_offset) = (
        (*x.args,) if x.op == "bv.add" and x.args[1].is_const else (x, None) for x in (a, b)
    )
    return logic.truth(a_offset is b_offset) if a_base is b_base else logic.eq(a, b)


def _unless_false(poison: Term) -> tuple[Term, ...]:
    return () if poison is logic.FALSE else (poison,)
