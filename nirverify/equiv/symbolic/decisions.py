"""Decides one cone: bit for bit, or as the controls of its instructions and the rules for lowerings allow."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from nirverify.equiv.operations import Mode, carried_flags
from nirverify.equiv.symbolic import graph as g
from nirverify.equiv.symbolic.claims import Claim, Precision, divides, template_of
from nirverify.equiv.symbolic.cones import BOTH, INPUT, SOURCE, TARGET, Cone, Entry
from nirverify.equiv.symbolic.iterations import error_found, is_iteration
from nirverify.ir.instruction import EXACT, NO_CONTRACT, NO_TRANSFORM, PRESERVE, PRESERVE_INF, PRESERVE_NAN
from nirverify.prover.error_bounds import codes_of, find_miss
from nirverify.prover.exact import ExactProof
from nirverify.prover.reals.contraction import keeps_nans, rounds_another_integer, rounds_nothing_new
from nirverify.prover.reals.identity import has_a_domain
from nirverify.prover.reals.queries import difference, solve
from nirverify.rules.lowerings import is_loose
from nirverify.semantics.opcode import states_rounding
from nirverify.semantics.opcodes import opcodes_of
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context
from nirverify.smt.query import Status
from nirverify.terms import FLOATS, Sort, Term, bv, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.evaluate import evaluate_all
from nirverify.terms.polynomial import TooLarge

_LOST = "an instruction lacks a float control"
_NARROWING = ("f2f", "f2bf", "f2e", "pack_", "fquantize")  # these have roundings of their own
_MOST_CONSTANTS = 7


class Decision(NamedTuple):
    status: Status  # unsat: the claim holds
    inputs: dict[int, int] = {}  # noqa: RUF012 - never changed. By their places in the cone, where it fails.
    note: str | None = None  # what a proof rests on, or why it is refused


def _own(cone: Cone, side: int) -> list[Entry]:
    return [x for x in cone.entries if x.kind is g.ALU and x.sides & BOTH == side]


def _carried(entry: Entry, mode: Mode) -> int:
    opcode = opcodes_of(mode.dialect).get(entry.detail.name)
    return carried_flags(opcode) if opcode else 0


def _lost_controls(cone: Cone, mode: Mode, preserving: bool) -> list[Entry]:
    """The new instructions that lack controls of the old, which Mesa's own rewrites would have given them.

    They should be as exact as any of the old, and perhaps preserve what the last of the old did.
    """
    had = reduce(operator.or_, [x.detail.flags for x in _own(cone, SOURCE)], 0) & EXACT
    undecided = {cone.source: PRESERVE * preserving}
    for place in range(cone.source, -1, -1):
        entry = cone.entries[place]
        if (controls := undecided.get(place)) and entry.kind is g.ALU and entry.sides & SOURCE:
            had |= entry.detail.flags & controls
            undecided |= {x: undecided.get(x, 0) | controls & ~_carried(entry, mode) for x in entry.operands}
    lost = ((x, had & _carried(x, mode) & ~x.detail.flags) for x in _own(cone, TARGET))
    return [x for x, flags in lost if flags & ~EXACT or (flags and template_of(cone, x, mode).rounds)]


def _may_cancel(cone: Cone, mode: Mode) -> list[Entry]:
    """In place of what rounds nothing: sums without `exact` in other such sums, as in (x + 2**23) - 2**23."""
    if any(template_of(cone, x, mode).computes for x in _own(cone, SOURCE)):
        return []
    own = _own(cone, TARGET)
    sums = [x for x in own if x.detail.name.startswith(("fadd", "ffma")) and not x.detail.flags & NO_TRANSFORM]
    inner = {place for x in sums for place in x.operands}
    for place in range(cone.target, -1, -1):
        if place in inner and (entry := cone.entries[place]) in own and not entry.detail.flags & NO_TRANSFORM:
            inner.update(entry.operands if template_of(cone, entry, mode).writes_float else ())
    return [x for place in sorted(inner) if (x := cone.entries[place]) in sums]


def _precisions(cone: Cone, mode: Mode) -> Sequence[Precision | None]:
    """To try in turn. None may be taken to prove that one approximation stands for another."""
    rough = [x for x in cone.entries if x.kind is g.ALU and template_of(cone, x, mode).approximates]
    root = cone.entries[cone.source]
    is_float = root.kind is g.ALU and template_of(cone, root, mode).writes_float
    if not rough or is_float or (root.bits > 1 and any(x.sides & BOTH == SOURCE for x in rough)):
        return [None]
    is_lowered = divides(cone) and any(x.sides & BOTH == TARGET for x in rough)
    if not is_lowered:
        return [None, Precision.FAITHFUL]
    # A reciprocal has fewer digits than a wide quotient, which leaves no room for error.
    return [Precision.FAITHFUL] * (root.bits < 32) + [Precision.NEAREST]


def exactly(cone: Cone, mode: Mode, context: Context) -> Decision:
    # A later pass may change how these round, so they must have nothing to round.
    unsteady = _lost_controls(cone, mode, preserving=False) + _may_cancel(cone, mode)
    kept = {x.detail.name for x in _own(cone, SOURCE) if template_of(cone, x, mode).approximates}
    if any(x.detail.name in kept or x.detail.name.startswith(_NARROWING) for x in unsteady):
        return Decision("sat", note=_LOST)
    for precision in _precisions(cone, mode):
        claim = Claim(cone, mode, precision=precision, unsteady=unsteady)
        answer = ExactProof(claim.refinement).decide(context, seconds=context.seconds)
        if answer.status != "sat":
            return Decision(answer.status, note=precision and precision.value)
    values = evaluate_all(list(claim.inputs.values()), answer.model)
    return Decision(
        "sat",
        {place: values[term] for place, term in claim.inputs.items()},
        _LOST if unsteady or _lost_controls(cone, mode, preserving=True) else None,
    )


def inexactly(cone: Cone, mode: Mode, context: Context) -> Decision:
    """The cone must have no exact instruction of the source opened, unless that is its root."""
    if is_iteration(cone, mode):
        note = error_found(cone, mode, context)
        return Decision("unsat" if note else "sat", note=note)
    try:
        return Decision("unsat" if _is_allowed(cone, mode, context) else "sat")
    except TooLarge:
        return Decision("sat")


def _is_allowed(cone: Cone, mode: Mode, context: Context) -> bool:
    floats = [x for x in cone.entries if x.kind is g.ALU and x.sides & SOURCE and _carried(x, mode)]
    if not any(x.sides & BOTH == SOURCE for x in floats) and not any(x.sides & BOTH == BOTH for x in floats):
        return False
    if not _is_inexact_throughout(cone, mode):
        return False
    if any(cone.entries[x].sides != SOURCE for x in _tests(cone, mode) if cone.entries[x].bits == 1):
        return False  # a premise or a shared condition is true as it is computed, and not over the reals
    had = reduce(operator.or_, [x.detail.flags for x in floats])
    own = _own(cone, SOURCE)
    old, new = ([template_of(cone, x, mode) for x in side] for side in (own, _own(cone, TARGET)))
    if any(states_rounding(x.detail.name) for x in (*floats, *_own(cone, TARGET))):
        return False
    # A conversion may be left out, but not be rounded otherwise.
    converted = [cone.entries[x.operands[0]] for x, shape in zip(own, old, strict=True) if shape.rounds]
    is_rounded = any(x.rounds for x in new) or any(x.kind is g.CONSTANT for x in converted)
    if converted and is_rounded and not any(x.computes for x in old):
        return False
    is_lowering = bool(had & NO_CONTRACT)
    if is_lowering and (own != [cone.entries[cone.source]] or _own(cone, BOTH) or not is_loose(own[0].detail.name)):
        return False
    if _lost_controls(cone, mode, preserving=True) or _loses_a_flush(cone, mode):
        return False
    for constants in _readings(cone, mode) if any(x.computes for x in old) else [{}]:
        plain = Claim(cone, mode, (0, 0), over_reals=True, constants=constants)
        if not _has_a_float_root(plain.refinement):
            return False
        claim = _with_finite_inputs(cone, mode, plain)
        if not _is_identity(claim, context) or _is_narrower(cone, mode, claim) or not has_a_domain(claim, context):
            continue
        if rounds_another_integer(claim):
            return False
        # Each instruction has only its own freedoms, and a select may be there to keep an infinity or a NaN away.
        special = Claim(cone, mode, (PRESERVE, 0), over_reals=True, specials=True, constants=constants)
        if not _is_identity(special.refinement, context, specials=True):
            return False
        if is_lowering:
            # The bound is tested, and next to no sample may meet a premise or tell of a shared operation's range.
            everywhere = replace(Claim(cone, mode, (0, 0)).refinement, premise=logic.TRUE)
            return find_miss(everywhere, codes_of(own[0].detail.name)) is None
        if had & EXACT:  # only contraction is left
            may_split = "ffma_weak" not in opcodes_of(mode.dialect)
            has_hardware = any(x.approximates for x in old)
            return keeps_nans(plain.refinement, context) and (
                has_hardware or rounds_nothing_new(claim, (), may_split, context)
            )
        return True
    return False


def _tests(cone: Cone, mode: Mode) -> Iterator[int]:
    """But for the target's own, the places of comparisons, and of the floats that selects compare with zero."""
    for place, entry in enumerate(cone.entries):
        if (
            entry.kind is g.ALU
            and entry.sides != TARGET
            and (opcode := opcodes_of(mode.dialect).get(entry.detail.name))
        ):
            gives_a_truth = opcode.output.base == "bool" or opcode.name in ("slt", "sge", "seq", "sne")
            if opcode.selection and opcode.inputs[0].base == "float":
                yield entry.operands[0]
            elif gives_a_truth and cone.entries[entry.operands[0]].bits > 1:
                yield place


def _is_inexact_throughout(cone: Cone, mode: Mode) -> bool:
    """Arithmetic frees what is made of it and the numbers that it reads, but no comparison or arm beside it."""
    inexact: set[int] = set()
    for place, entry in enumerate(cone.entries):
        if entry.kind is g.ALU and (_carried(entry, mode) & EXACT or not inexact.isdisjoint(entry.operands)):
            inexact.add(place)
    bare, needed = {cone.source}, {cone.source, *_tests(cone, mode)}
    for place in range(cone.source, -1, -1):
        entry = cone.entries[place]
        if place in bare and entry.kind is g.ALU and not _carried(entry, mode) & EXACT:
            bare.update(entry.operands)
            needed.update([place, *entry.operands[1:] * ("csel" in entry.detail.name)])
    return needed <= inexact


def _has_a_float_root(claim: Refinement) -> bool:
    """Or a boolean one. Integer operations around an inexact value stay exact, and are proved apart from it."""
    root = claim.source
    return root.is_float or root.lanes[0].width == 1 or any(x.read_as == "float" for x in root.sources)


def _loses_a_flush(cone: Cone, mode: Mode) -> bool:
    """Whether denormals that the source flushes may reach the target's result. No float control allows that."""

    def operands(entry: Entry, as_floats: bool) -> Iterator[int]:
        reads = template_of(cone, entry, mode).reads_float
        return (x for x, is_float in zip(entry.operands, reads, strict=True) if is_float == as_floats)

    def is_flushed(place: int) -> bool:
        kind, bits, detail, *_ = cone.entries[place]
        return bits in mode.asked.flush and (kind is not g.CONSTANT or soft.is_subnormal(FLOATS[bits], detail))

    def unflushed(*roots: int) -> set[int]:
        found = set(roots)
        for place in range(max(roots, default=-1), -1, -1):
            if place in found and cone.entries[place].kind is g.ALU:
                found.update(operands(cone.entries[place], as_floats=False))
        entries = ((x, cone.entries[x]) for x in found)
        return {x for x, entry in entries if entry.kind is INPUT or (entry.kind is g.CONSTANT and is_flushed(x))}

    def flushed_by(entries: Iterable[Entry]) -> set[int]:
        return unflushed(*[x for entry in entries for x in operands(entry, as_floats=True) if is_flushed(x)])

    def arms(place: int) -> list[int]:
        entry = cone.entries[place]
        is_select = entry.kind is g.ALU and entry.detail.name == "bcsel"
        return [x for arm in entry.operands[1:] for x in arms(arm)] if is_select else [place]

    denormals = [x for x in arms(cone.target) if cone.entries[x].kind is g.CONSTANT and is_flushed(x)]
    if denormals and template_of(cone, cone.entries[cone.source], mode).writes_float:
        return True
    in_source = [x for x in cone.entries if x.kind is g.ALU and x.sides & SOURCE]
    if any(cone.entries[x].kind is g.CONSTANT for x in flushed_by(in_source)):  # over the reals it would not be 0
        return True
    # The source may also pass such an input on as it is, but in another arm.
    results = [x for x in _own(cone, SOURCE) if template_of(cone, x, mode).writes_float]
    return not unflushed(cone.target).isdisjoint((flushed_by(in_source) - unflushed(cone.source)) | flushed_by(results))


def _is_identity(claim: Refinement, context: Context, specials: bool = False) -> bool:
    return solve(difference(claim, specials), context).status == "unsat"


def _with_finite_inputs(cone: Cone, mode: Mode, claim: Claim) -> Refinement:
    """An input is taken to be finite if arithmetic of the source reads it, or an instruction that need not cope."""
    finite: set[int] = set()
    for entry in reversed(cone.entries):
        if entry.kind is g.ALU and entry.sides & SOURCE:
            shape, carried = template_of(cone, entry, mode), _carried(entry, mode)
            lacks = carried & ~entry.detail.flags
            if (carried & NO_TRANSFORM and shape.computes and not entry.detail.name.endswith("z")) or lacks & (
                PRESERVE_INF | PRESERVE_NAN
            ) == PRESERVE_INF | PRESERVE_NAN:
                finite.update(x for x, is_float in zip(entry.operands, shape.reads_float, strict=True) if is_float)
    for place in range(len(cone.entries) - 1, -1, -1):
        if place in finite and cone.entries[place].kind is g.ALU:
            finite.update(cone.entries[place].operands)
    others = frozenset(
        term for place, term in claim.inputs.items() if place not in finite and cone.entries[place].kind is INPUT
    )
    return replace(claim.refinement, not_finite=others)


def _is_narrower(cone: Cone, mode: Mode, claim: Refinement) -> bool:
    """Than what the source alone computes, or if that is no float, than what it reads."""
    root = cone.entries[cone.source]
    own = _own(cone, SOURCE) or [root] * (root.kind is g.ALU)
    widths = [x.bits for x in own if template_of(cone, x, mode).writes_float] or [
        x.lanes[0].width for x in values_of(claim.source) if x.is_float
    ]
    return any(x.rounds and x.lanes[0].width < min(widths, default=64) for x in values_of(claim.target) if x.is_float)


def _readings(cone: Cone, mode: Mode) -> Iterator[dict[int, Term]]:
    """What the target's new constants may stand for: themselves, a folded expression of the source's, or pi."""
    yield {}
    # The reals know little of a power with an odd constant for its exponent, and more of one with a variable.
    exponents = [x.operands[1] for x in _own(cone, SOURCE) if x.detail.name == "fpow"]
    if general := {
        x: bv.var(f"constant {x}", cone.entries[x].bits) for x in exponents if cone.entries[x].kind is g.CONSTANT
    }:
        yield general
    source = Claim(cone, mode, (0, 0), over_reals=True).refinement.source
    terms = core.walk(*[fp.from_bits(x.lanes[0]) if x.is_float else x.lanes[0] for x in values_of(source)])
    old = [x for x in terms if x.is_const and x.sort.kind == "fp"]
    numbers = [abs(x) for term in old if abs(x := soft.decode(term.sort, term.value)) < float("inf") and x]
    new = {}
    for entry in _own(cone, TARGET):
        for place in entry.operands:
            bits, value = cone.entries[place].bits, cone.entries[place].detail
            if (
                (
                    cone.entries[place].kind is g.CONSTANT
                    and bits in FLOATS
                    and (_carried(entry, mode) or entry.detail.name == "bcsel")
                )
                and 0 < abs(number := soft.decode(FLOATS[bits], value)) < float("inf")
                and abs(number) not in numbers
            ):
                new[place] = bv.const(value, bits)

    def meaning(bits: Term, value: float | Fraction) -> Term:
        return fp.to_bits(core.intern("fp.literal", FLOATS[bits.width], (fp.from_bits(bits),), value), bits)

    options: list[list[Term]] = []
    for term in new.values():
        number = soft.decode(FLOATS[term.width], term.value)
        folded = _expressions(list(dict.fromkeys(numbers))[:_MOST_CONSTANTS], abs(number), FLOATS[term.width])
        exact = [meaning(term, x if number > 0 else -x) for x in itertools.islice(dict.fromkeys(folded), 2)]
        options.append(list(dict.fromkeys([*exact, fp.to_bits(fp.literal(number, fp.from_bits(term)), term), term])))
    for chosen in itertools.islice(itertools.product(*options), 6):
        if list(chosen) != list(new.values()):
            yield dict(zip(new, chosen, strict=True))


def _expressions(numbers: list[float], wanted: float, sort: Sort) -> Iterator[Fraction]:
    """The exact values of one or two operations on the numbers, which rounded give the wanted one."""
    operations = (operator.mul, operator.truediv, lambda a, b: b / a, operator.add, lambda a, b: abs(a - b))
    given = level = [(x, Fraction(x)) for x in dict.fromkeys([*numbers, 1.0])]
    for is_last in (False, True):
        following = []
        for (a, exact_a), (b, exact_b), operation in itertools.product(level, given, operations):
            if is_last and abs(operation(a, b) - wanted) > wanted / 256:
                continue
            rounded = soft.decode(sort, soft.encode(sort, operation(Fraction(a), Fraction(b))))
            if 0 < rounded < float("inf") and (exact := operation(exact_a, exact_b)):
                following.append((rounded, exact))
                if rounded == wanted and exact != wanted and exact not in numbers:
                    yield exact
        level = following
