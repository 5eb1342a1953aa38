"""Finds a finding's impact: the worst kind of difference that some counterexample shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from nirverify.checker.cases import Case, Witness, effective_grants
from nirverify.checker.impacts import Impact
from nirverify.checker.reasons import Explanation, Reason
from nirverify.checker.replacement import try_without_controls
from nirverify.prover.counterexample import mode_of, narrows_unasked
from nirverify.prover.differences import Kinds, first_lane, without_nan_bits
from nirverify.prover.exact import ExactProof
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance, widths_of
from nirverify.rules.marks import FINE_MARKS, inexact_roots
from nirverify.rules.signatures import signatures_of
from nirverify.semantics.machine import DEFAULT_MODE, FLUSHES, TOWARD_ZERO
from nirverify.semantics.refinement import Refinement
from nirverify.smt.context import Context
from nirverify.smt.query import Answer, Model
from nirverify.terms import Term, logic
from nirverify.terms.evaluate import evaluate

_SHARE = 1 / 15  # of the time limit, for a query on which no verdict hangs
_ORDER = list(Impact)
_MAY_ROUND = (Reason.NOT_FINITE, Reason.CONTRACT_LOSES_NAN, Reason.LOWERING_LOSES_SPECIALS)
_AN_INTEGER = "these bits may be an integer; the replacement reads them as a NaN, and may give any other"


class Ranking(NamedTuple):
    impact: Impact
    case: Case  # its witness shows the impact
    undecided: tuple[Impact, ...] = ()


class _Query(NamedTuple):
    claim: Refinement  # to show a model with
    proof: ExactProof
    only_test: bool = False


class _Failure:
    """The queries for one failing case, and what is known without any."""

    def __init__(self, case: Case, search_marks: Sequence[str], context: Context) -> None:
        self.case, self._context = case, context
        instance = case.instance
        self._fine_marks = set(search_marks) if case.may_be_marked and set(search_marks) <= {*FINE_MARKS} else set()
        reasons = {x.reason for x in (case.cause, *case.remarks) if x}
        is_inexact = bool(self._fine_marks and inexact_roots(instance.rule, instance.sizes))
        self._may_round = is_inexact or not reasons.isdisjoint(_MAY_ROUND)
        self._is_lanewise = not signatures_of(instance.rule.dialect)[instance.rule.search.opcode].output.components
        self._is_vector = instance.width > 1 and 1 in widths_of(instance.rule).checked

    @property
    def at_worst(self) -> Impact:
        """What is worse has been ruled out on the way to the verdict."""
        if self.case.lacks_controls:
            return Impact.FRAGILE
        if self._is_vector or (self.case.witness is None and self._is_lanewise and self.case.instance.width > 1):
            return Impact.VECTOR
        if self.case.holds_in_default_mode:
            return Impact.MODE
        if self._fine_marks == {"nsz"}:
            return Impact.ZERO_SIGN
        return Impact.SPECIAL if self._fine_marks or self._may_round else Impact.VALUE

    @property
    def _fails_in_default_mode(self) -> bool:
        witness = self.case.witness
        return witness is not None and mode_of(witness.model) == DEFAULT_MODE and not narrows_unasked(witness.model)

    def _claim(self, in_default_mode: bool) -> Refinement:
        granted = effective_grants(self.case.instance, self._context)
        return encode(self.case.instance, Encoding(granted, DEFAULT_MODE if in_default_mode else None))

    @cached_property
    def _plain(self) -> Refinement:
        return self._claim(in_default_mode=True)

    def _scalar(self, claim: Refinement) -> Refinement:
        return first_lane(claim) if self._is_lanewise else claim

    @cached_property
    def _kinds(self) -> Kinds:
        return Kinds(self._scalar(self._plain))

    @cached_property
    def over_reals(self) -> Answer:
        from nirverify.checker.inexact import over_reals

        return over_reals(self.case.instance, self._context) if self._plain.computes_floats else Answer("sat", "reals")

    def _in_default_mode(self, wanted: Term, zero_signs: bool = False, only_test: bool = False) -> _Query:
        seen = without_nan_bits(self._scalar(self._plain), zero_signs)
        return _Query(self._plain, ExactProof(seen, wanted & self._kinds.to_nearest), only_test)

    def query(self, impact: Impact) -> _Query | None:
        """None where this case cannot have that impact."""
        if impact is Impact.MODE and self._may_round and self._fails_in_default_mode:
            return None  # the query would find a rounding that is allowed
        if impact in (Impact.MODE, Impact.VECTOR):
            claim = self._claim(in_default_mode=False)
            if impact is Impact.VECTOR:
                is_wide = self._is_lanewise and self.case.instance.width > 1
                return _Query(claim, ExactProof(without_nan_bits(claim))) if is_wide else None
            unusual = logic.any_of([*FLUSHES.values(), *TOWARD_ZERO.values()]) | ~Kinds(claim).to_nearest
            return _Query(claim, ExactProof(without_nan_bits(self._scalar(claim)), unusual))
        kinds = self._kinds
        if impact is Impact.VALUE:
            if self.over_reals.status == "unsat":
                return None
            far = kinds.far_apart
            return self._in_default_mode(kinds.ordinary & far, only_test=bool(kinds.functions) and not far.is_const)
        if impact is Impact.ROUNDING:
            return self._in_default_mode(kinds.ordinary)
        if impact is Impact.SPECIAL and self._may_round:  # and so may overflow
            # Any other input with a special result may be such an overflow, but not the one that refuted the rule.
            is_known = self.case.witness is not None and evaluate(kinds.special_out, self.case.witness.model)
            return self._in_default_mode(
                (kinds.special_in | kinds.special_out & logic.truth(is_known)) & kinds.far_apart
            )
        if impact is Impact.SPECIAL:
            inside = kinds.special_inside & (logic.truth(bool(self._fine_marks)) | ~kinds.negative_zero_in)
            return self._in_default_mode(kinds.special_in | kinds.special_out | inside)
        may_be_far = logic.truth(self._fine_marks == {"nsz"} and not self._may_round)
        through = kinds.negative_zero_in & (kinds.far_apart if self._may_round else logic.TRUE)
        return self._in_default_mode(kinds.zero_out | through | may_be_far, zero_signs=True)

    def _known_models(self, impact: Impact) -> Iterator[Model]:
        if impact is Impact.VALUE and self.over_reals.status == "sat":
            yield self.over_reals.model
        if self.case.witness:
            yield self.case.witness.model

    def shows(self, impact: Impact, query: _Query, only_test: bool) -> str:
        """If it is sat, the case has that counterexample."""
        claim, proof, _ = query
        known = (x for x in self._known_models(impact) if evaluate(proof.formula, x))
        model = next((x for x in known if proof.defeats_source(x, self._context)), None)
        if model is None:
            answer = proof.decide(self._context, only_test or query.only_test)
            if answer.status != "sat":
                return answer.status
            model = answer.model
        if claim is self._plain:
            model = {x: value for x, value in model.items() if x not in DEFAULT_MODE.as_terms()}
        self.case.witness = Witness(claim, model)
        self._explain(impact, claim, model)
        return "sat"

    def _explain(self, impact: Impact, claim: Refinement, model: Model) -> None:
        case = self.case
        if claim is self._plain:
            case.holds_in_default_mode = False
        if impact is Impact.VALUE and Kinds(claim).is_integer_read_as_nan(model):
            case.witness = Witness(claim, model, _AN_INTEGER)
        elif impact in _ORDER[:2] and _has(case.cause, Reason.NO_MARK) and self.over_reals.status == "sat":
            case.cause = (Reason.FALSE_OVER_REALS if impact is Impact.VALUE else Reason.APPROXIMATION).of()


def _has(explanation: Explanation | None, reason: Reason) -> bool:
    return explanation is not None and explanation.reason is reason


def _prominence(instance: Instance) -> tuple[int, int]:
    return instance.width, sum(abs(size - 32) for size in instance.sizes)


def _fragile_or_nan_bits(cases: Sequence[Case], undecided: tuple[Impact, ...], context: Context) -> Ranking:
    """The verdict asked about missing controls only of cases that pass with all of them."""
    statuses = set()
    for case in cases:
        answer, witness = try_without_controls(case, context)
        if answer.status == "sat":
            case.witness = witness
            return Ranking(Impact.FRAGILE, case, undecided)
        statuses.add(answer.status)
    return Ranking(Impact.NAN_BITS, cases[0], undecided + (Impact.FRAGILE,) * ("unknown" in statuses))


def rank(cases: Sequence[Case], search_marks: Sequence[str], context: Context) -> Ranking:
    """`search_marks` are those that were proved to save the cases that may be marked."""
    context = context.unlogged().within(context.seconds * _SHARE)
    ordered = sorted(cases, key=lambda case: (case.witness is None, case.lacks_controls, _prominence(case.instance)))
    if poisoned := next((case for case in ordered if _has(case.cause, Reason.LOWERING_IS_POISON)), None):
        return Ranking(Impact.VALUE, poisoned)
    failures = [_Failure(case, search_marks, context) for case in ordered]
    undecided: list[Impact] = []
    for impact in _ORDER[: _ORDER.index(Impact.FRAGILE)]:
        possible = [x for x in failures if _ORDER.index(x.at_worst) <= _ORDER.index(impact)]
        left = []
        for failure in possible:
            if failure.case.witness is None:  # its replacement is no valid NIR
                return Ranking(impact, failure.case, tuple(undecided))
            if query := failure.query(impact):
                if (status := failure.shows(impact, query, only_test=True)) == "sat":
                    return Ranking(impact, failure.case, tuple(undecided))
                left += [(failure, query)] * (status == "unknown")
        for failure, query in left:
            if (status := failure.shows(impact, query, only_test=False)) == "sat":
                return Ranking(impact, failure.case, tuple(x for x in undecided if x is not impact))
            if status == "unknown":
                undecided.append(impact)
                break
        if impact is Impact.ROUNDING and impact not in undecided:  # that query takes in any value too
            undecided.clear()
    if fragile := next((case for case in ordered if case.lacks_controls), None):
        return Ranking(Impact.FRAGILE, fragile, tuple(undecided))
    witness = ordered[0].witness
    assert witness is not None
    if not evaluate(ExactProof(without_nan_bits(witness.claim)).formula, witness.model):
        return _fragile_or_nan_bits(ordered, tuple(undecided), context)
    # No query found what the verdict rests on: an overflow where rounding is allowed, or a hard case.
    return Ranking(undecided[-1] if undecided else Impact.SPECIAL, ordered[0], tuple(undecided[:-1]))
