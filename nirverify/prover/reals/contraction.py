"""What makes an identity of real arithmetic a contraction: a result that is no further from the exact one."""

from __future__ import annotations

from collections.abc import Sequence

from nirverify.prover.reals import extended
from nirverify.prover.reals.extended import Number
from nirverify.prover.reals.queries import float_inputs, seen, solve
from nirverify.prover.reals.reading import Reading
from nirverify.semantics.refinement import Refinement, SymbolicValue
from nirverify.smt.context import Context, Goal
from nirverify.terms import BOOL, Term, core, fp, logic
from nirverify.terms import softfloat as soft


def keeps_nans(claim: Refinement, context: Context) -> bool:
    """Whether the results are still alike where an input is NaN, be it seen as a NaN or through a comparison."""
    reading, inputs = Reading(False), float_inputs(claim)
    lost = logic.any_of(
        logic.ne(x, y) & ~claim.source.poison_in(lane)
        for lane, (x, y) in enumerate(zip(seen(claim, claim.source), seen(claim, claim.target), strict=True))
    )
    is_defined = ~reading.undefined(*claim.source.lanes)
    only_nans = logic.any_of(map(fp.is_nan, inputs)) & ~logic.any_of(map(fp.is_inf, inputs))
    failure = reading.formula(claim.premise & only_nans & lost) & is_defined
    return solve(failure, context).record(Goal.LOST_NAN, context).status == "unsat"


def rounds_another_integer(claim: Refinement) -> bool:
    """Whether the target rounds to a float what the source keeps as an integer. Over the reals that goes unseen."""

    def converted(side: SymbolicValue, only_rounded: bool) -> set[Term]:
        conversions = (x for x in core.walk(*side.lanes) if x.op == "fp.from_integer")
        integers = [x.args[1] for x in conversions if not only_rounded or x.args[1].width > x.sort.fraction + 1]
        return {x for x in core.variables(*integers) if x.sort != BOOL}

    floats = {x.args[0] for x in float_inputs(claim)}
    return not converted(claim.target, only_rounded=True) <= converted(claim.source, only_rounded=False) | floats


def _rounds(term: Term) -> bool:
    if term.op == "fp.mul" and term.args[2].is_const:  # doubling is exact, as in a + (a + b) -> 2a + b
        return abs(soft.decode(term.sort, term.args[2].value)) not in (1, 2)
    if term.op == "fp.convert":
        return term.width < term.args[1].width
    return term.op in fp.ROUNDING_OPERATORS


def _selected(roots: list[Term]) -> dict[Term, Term]:
    """For each term, where no selection above it takes the other arm."""
    selected = dict.fromkeys(roots, logic.TRUE)
    for term in reversed(core.walk(*roots)):
        paths = [logic.TRUE, term.args[0], ~term.args[0]] if term.op == "ite" else [logic.TRUE] * len(term.args)
        for arg, path in zip(term.args, paths, strict=True):
            selected[arg] = selected.get(arg, logic.FALSE) | (selected[term] & path)
    return selected


def rounds_nothing_new(claim: Refinement, around: Sequence[Term], may_split_fma: bool, context: Context) -> bool:
    """Whether each value that the target rounds is one that the source holds in no more bits, up to its sign.

    `around` is what a conversion makes of the source's result, which may be fused with it.
    """
    reading = Reading(False, float_inputs(claim))
    held = [term for term in core.walk(*seen(claim, claim.source), *around) if term.sort.kind == "fp"]
    held += [fp.mul(*term.args[:3]) for term in held if term.op == "fp.fma" and may_split_fma]

    def alike(x: Number, y: Number) -> Term:
        return extended.equal(x, y) | extended.equal(x, extended.negate(y))

    failure = logic.FALSE
    for term, where in _selected(seen(claim, claim.target)).items():
        if _rounds(term):
            # A directed rounding is further off than any other, so the source must have made that very one.
            mode = term.args[0]
            others = [x for x in held if x.width <= term.width and (mode is fp.RNE or mode in x.args[:1])]
            known = logic.any_of(alike(reading.number(term), reading.number(x)) for x in others)
            failure |= reading.formula(where) & ~known
    return solve(reading.formula(claim.premise) & failure, context).record(Goal.NEW_ROUNDING, context).status == "unsat"
