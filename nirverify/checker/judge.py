"""From the answers to a rule's queries to its verdict.

The reading over the reals and the search for marks load NumPy, so they are imported only for a rule that fails.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from nirverify.checker.reasons import Explanation, Reason
from nirverify.checker.results import Judgement, SizeResult, Verdict
from nirverify.errors import InputError
from nirverify.prover.counterexample import Counterexample, counterexample, mode_of
from nirverify.prover.exact import prove
from nirverify.rules.encoder import encode, encode_search
from nirverify.rules.marks import Grants, grants, inert_marks, inexact_roots
from nirverify.rules.shapes import shape_of
from nirverify.rules.tree import Rule, Sizes, opcodes_in
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.semantics.opcodes import native_opcodes, unsized_conversions
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context, Goal
from nirverify.smt.ladder import satisfy, test
from nirverify.smt.query import Answer, Model
from nirverify.terms import Term, logic
from nirverify.terms.evaluate import evaluate

_SECONDS_FOR_A_PLAINER_WITNESS = 1.0  # no verdict hangs on this
_BY_SEVERITY = list(Verdict)


@dataclass
class _Case:
    """A rule at one assignment of bit sizes."""

    sizes: Sizes
    verdict: Verdict = Verdict.PROVED
    methods: list[str] = field(default_factory=list)
    holds_in_default_mode: bool | None = None
    witness: tuple[Refinement, Model] | None = None
    cause: Explanation | None = None
    remarks: list[Explanation] = field(default_factory=list)
    may_be_marked: bool = False
    approximates: bool = False
    out_of_budget: bool = False

    def record(self, answer: Answer) -> Answer:
        if answer.status == "unknown":
            self.out_of_budget = True
        elif answer.method not in self.methods:
            self.methods.append(answer.method)
        return answer

    def conclude(self, verdict: Verdict, cause: Explanation | None = None) -> _Case:
        self.verdict, self.cause = verdict, cause
        return self


def judge(rule: Rule, context: Context) -> Judgement:
    start = time.process_time()
    try:
        judgement = _judge(rule, context)
    except InputError as error:
        raise InputError(error.cause, error.place or rule.place) from error
    except Exception as error:  # a fault of ours costs this rule its verdict, and not the run
        judgement = Judgement(Verdict.UNKNOWN, cause=Reason.INTERNAL_ERROR.of(repr(error)))
    return replace(judgement, seconds=time.process_time() - start)


def _judge(rule: Rule, context: Context) -> Judgement:
    if obstacle := _never_matches(rule):
        return Judgement(Verdict.DEAD, cause=obstacle)
    overread = shape_of(rule).overread
    cases = [
        _invalid(rule, sizes, Reason.OVERREAD.of(overread), context.about(sizes))
        if overread
        else _examine(rule, sizes, context.about(sizes))
        for sizes in rule.assignments
    ]
    cases += [
        _invalid(rule, sizes, Reason.UNBUILDABLE.of(why), context.about(sizes)) for sizes, why in rule.unbuildable
    ]
    added = None
    if unmarked := [case for case in cases if case.may_be_marked]:
        from nirverify.checker.mark_search import weakest_marks

        added = weakest_marks(rule, [case.sizes for case in unmarked], context)
        for case in unmarked:
            if added:
                case.conclude(Verdict.NEEDS_FLAG)
            else:
                _explain_wrong(rule, case, context.about(case.sizes))
    live = [case for case in cases if case.verdict is not Verdict.DEAD] or cases
    worst = max(live, key=_prominence)
    remarks = dict.fromkeys([*_remarks_on_text(rule), *(remark for x in cases for remark in x.remarks)])
    undefined = Reason.ONLY_WHEN_UNDEFINED.of()
    if worst.verdict.passes or any(undefined not in x.remarks for x in live if not x.verdict.passes):
        remarks.pop(undefined, None)
    return Judgement(
        worst.verdict,
        tuple(SizeResult(x.sizes, x.verdict, tuple(x.methods), x.holds_in_default_mode) for x in cases),
        _counterexample(rule, worst),
        worst.sizes,
        added if worst.verdict is Verdict.NEEDS_FLAG else None,
        worst.cause,
        tuple(remarks),
        needless_inexact=worst.verdict is Verdict.PROVED and any(inexact_roots(rule, x.sizes) for x in live),
        out_of_budget=any(case.out_of_budget for case in cases),
    )


def _prominence(case: _Case) -> tuple[object, ...]:
    """The worst verdict; of those, one with a counterexample in the default mode at the usual 32 bits."""
    usual = -sum(abs(size - 32) for size in case.sizes)
    return _BY_SEVERITY.index(case.verdict), case.witness is not None, case.holds_in_default_mode is False, usual


def _counterexample(rule: Rule, case: _Case) -> Counterexample | None:
    if case.witness is None or case.verdict not in (Verdict.LOWERING, Verdict.NEEDS_FLAG, Verdict.WRONG):
        return None
    from nirverify.prover.reals.identity import largest_error

    error = largest_error(encode(rule, case.sizes, {}, DEFAULT_MODE)) if case.approximates else 0
    remark = f"the largest error found on inputs between -8 and 8 is {error:.3g}"
    return counterexample(*case.witness, remark if error else None)


def _never_matches(rule: Rule) -> Explanation | None:
    if not rule.assignments and not rule.unbuildable:
        return Reason.NO_SIZE.of()
    if rule.condition is not None:
        from nirverify.semantics.guards import read_guard

        if not read_guard(rule.condition, rule.dialect).satisfiable:
            return Reason.FALSE_CONDITION.of(repr(rule.condition))
    mismatch = shape_of(rule).mismatch
    return Reason.NO_SHAPE.of(mismatch) if mismatch else None


def _remarks_on_text(rule: Rule) -> list[Explanation]:
    foreign = sorted(opcodes_in(rule) - native_opcodes(rule.dialect) - unsized_conversions(rule.dialect).keys())
    return [
        *[Reason.INERT_MARK.of(mark, node.opcode, rule.dialect) for mark, node in inert_marks(rule)],
        *[Reason.FOREIGN_OPCODE.of(rule.dialect, name) for name in foreign],
    ]


def _is_lowering(rule: Rule) -> bool:
    from nirverify.semantics.guards import read_guard

    return rule.condition is not None and read_guard(rule.condition, rule.dialect).lowering


def _can_match(premise: Term, context: Context) -> bool:
    if premise is logic.TRUE:
        return True
    answer = test(premise) if test(premise).status == "sat" else satisfy(premise, context)
    return context.record(Goal.MATCH, premise, answer).status != "unsat"


def _dead(rule: Rule, sizes: Sizes, granted: Grants, context: Context) -> _Case:
    """Names the fewest conditions that exclude each other."""
    needed = encode_search(rule, sizes, granted).premises
    for source in list(needed):
        others = {name: fact for name, fact in needed.items() if name != source}
        if satisfy(logic.all_of(others.values()), context).status == "unsat":
            needed = others
    return _Case(sizes).conclude(Verdict.DEAD, Reason.CLASH.of(" clashes with ".join(needed)))


def _invalid(rule: Rule, sizes: Sizes, cause: Explanation, context: Context) -> _Case:
    """The replacement is no valid NIR here, which matters only if the search can match."""
    search = encode_search(rule, sizes, {})
    if not _can_match(search.premise, context):
        return _dead(rule, sizes, {}, context)
    return _Case(sizes).conclude(Verdict.UNKNOWN if search.unmodelled else Verdict.WRONG, cause)


def effective_grants(rule: Rule, sizes: Sizes, context: Context) -> Grants:
    """Without `nnan` and `ninf` where they would leave nothing to prove."""
    if granted := grants(rule, sizes):
        from nirverify.checker.mark_search import leaves_no_input

        if leaves_no_input(rule, sizes, context):
            return {node: marks & {"nsz"} for node, marks in granted.items()}
    return granted


def _examine(rule: Rule, sizes: Sizes, context: Context) -> _Case:
    case, granted = _Case(sizes), effective_grants(rule, sizes, context)
    claim, aside = encode(rule, sizes, granted), context.unlogged().within(_SECONDS_FOR_A_PLAINER_WITNESS)
    if not _can_match(claim.premise, context):
        return _dead(rule, sizes, granted, context)
    if granted != grants(rule, sizes):
        case.remarks.append(Reason.MARKS_LEAVE_NO_INPUT.of())
    freed = inexact_roots(rule, sizes) and claim.computes_floats
    exact = case.record(prove(claim, context))
    if exact.status == "unsat":
        case.holds_in_default_mode = True
        return case
    if exact.status == "sat":
        case.witness = claim, exact.model
        undefined = logic.any_of(value.undefined for value in values_of(claim.source) if value.origin not in granted)
        if evaluate(undefined, exact.model) and prove(claim.assuming(~undefined), aside).status == "unsat":
            case.remarks.append(Reason.ONLY_WHEN_UNDEFINED.of())
        if mode_of(exact.model) == DEFAULT_MODE:
            case.holds_in_default_mode = False
        elif not freed:
            plain = encode(rule, sizes, granted, DEFAULT_MODE)
            answer = prove(plain, aside)
            case.holds_in_default_mode = {"sat": False, "unsat": True}.get(answer.status)
            case.witness = (plain, answer.model) if answer.status == "sat" else case.witness
    if freed:
        _judge_inexact(rule, case, context)
    elif exact.status == "unknown":
        case.conclude(Verdict.UNKNOWN, Reason.TIMEOUT.of(f"{context.seconds:g}"))
    elif not claim.computes_floats:
        case.conclude(Verdict.WRONG)
    elif _is_lowering(rule):
        _judge_lowering(rule, case, context)
    else:
        case.may_be_marked = True
    if claim.unmodelled and (case.may_be_marked or not case.verdict.passes or case.verdict is Verdict.LOWERING):
        case.may_be_marked = False
        case.conclude(Verdict.UNKNOWN, Reason.UNMODELLED.of(" or ".join(claim.unmodelled)))
    return case


def _fails_over_reals(rule: Rule, case: _Case, answer: Answer, reason: Reason) -> None:
    case.witness = encode(rule, case.sizes, mode=DEFAULT_MODE), answer.model
    case.holds_in_default_mode = False
    case.approximates = reason is not Reason.LOWERING_LOSES_SPECIALS
    case.conclude(Verdict.WRONG, reason.of())


def _explain_wrong(rule: Rule, case: _Case, context: Context) -> None:
    """Where rounding is not to blame, shows an input that makes this plain."""
    from nirverify.checker.inexact import over_reals

    case.conclude(Verdict.WRONG, Reason.NO_MARK.of())
    if (answer := over_reals(rule, case.sizes, context).answer).status == "sat":
        _fails_over_reals(rule, case, answer, Reason.FALSE_OVER_REALS)


def _judge_inexact(rule: Rule, case: _Case, context: Context) -> None:
    from nirverify.checker.inexact import holds_unflushed, over_reals

    identity = over_reals(rule, case.sizes, context, inexact_roots(rule, case.sizes))
    answer = case.record(identity.answer)
    if identity.holds or ("~" in rule.search.marks and holds_unflushed(rule, case.sizes, context)):
        case.conclude(Verdict.INEXACT)
    elif answer.status == "sat":
        _fails_over_reals(rule, case, answer, Reason.INEXACT_IS_FALSE)
    elif identity.refusal and case.witness:
        case.may_be_marked = True
        case.remarks.append(identity.refusal.of())
    else:
        case.conclude(Verdict.UNKNOWN, Reason.REALS_UNDECIDED.of())


def _judge_lowering(rule: Rule, case: _Case, context: Context) -> None:
    from nirverify.checker.inexact import loses_specials, over_reals

    identity = over_reals(rule, case.sizes, context)
    if case.record(identity.answer).status == "sat":
        _fails_over_reals(rule, case, identity.answer, Reason.LOWERING_IS_FALSE)
        return
    loss = case.record(loses_specials(rule, case.sizes, context))
    if loss.status == "sat":
        _fails_over_reals(rule, case, loss, Reason.LOWERING_LOSES_SPECIALS)
    elif not identity.holds:
        case.conclude(Verdict.WRONG, Reason.LOWERING_UNPROVED.of())
    elif loss.status == "unsat":
        case.conclude(Verdict.LOWERING)
    else:
        case.conclude(Verdict.UNKNOWN, Reason.SPECIALS_UNDECIDED.of())
