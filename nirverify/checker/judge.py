"""From the verdicts on a rule's instances to that on the rule."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace

from nirverify.checker.assumptions import assumptions_of, stated_meanings
from nirverify.checker.cases import Case, examine, invalid
from nirverify.checker.context import all_facts, bearing, fewest, unavoidable
from nirverify.checker.error_results import Accuracy
from nirverify.checker.impacts import Impact
from nirverify.checker.mark_search import weakest_marks
from nirverify.checker.ranking import rank
from nirverify.checker.reasons import Explanation, Reason
from nirverify.checker.replacement import ReplacementMarks, fewest_marks, try_without
from nirverify.checker.results import AddedMarks, Judgement, SizeResult, Verdict
from nirverify.errors import InputError
from nirverify.rules.instances import Instance, instances, widths_of
from nirverify.rules.marks import inert_marks, inexact_roots
from nirverify.rules.shapes import shape_of
from nirverify.rules.text import with_replacement_marks
from nirverify.rules.tree import Rule, Sizes, opcodes_in
from nirverify.semantics.opcodes import native_opcodes, unsized_conversions
from nirverify.smt.context import Context

_BY_SEVERITY = list(Verdict)
_REPLACEMENT_MARKS = ("preserve_sz", "preserve_nan_inf", "!")
_RANKED = (Verdict.NEEDS_FLAG, Verdict.WRONG)
_ROUND = (Verdict.INEXACT, Verdict.LOWERING)
_SHOWN = (Verdict.LOWERING, *_RANKED)


def judge(rule: Rule, context: Context) -> Judgement:
    start = time.process_time()
    try:
        judgement = _judge_in_context(rule, context)
    except InputError as error:
        raise InputError(error.cause, error.place or rule.place) from error
    except Exception as error:  # a fault of ours costs this rule its verdict, and not the run
        judgement = Judgement(Verdict.UNKNOWN, cause=Reason.INTERNAL_ERROR.of(repr(error)))
    return replace(judgement, seconds=time.process_time() - start)


def passes(rule: Rule, context: Context) -> bool:
    """`judge(...).verdict.passes`, but it stops at the first failure and explains nothing."""
    return _passes(replace(rule, facts=facts) if (facts := all_facts(rule)) else rule, context)


def _judge_in_context(rule: Rule, context: Context) -> Judgement:
    """Facts narrow the claim only for a rule that needs them."""
    bare, facts = unavoidable(rule), all_facts(rule)
    judgement, used = _judge(bare, context), bare.facts
    if facts and not judgement.verdict.passes:
        lacks_controls = judgement.impact is Impact.FRAGILE or bool(
            judgement.marking and judgement.marking.on_replacement
        )
        # What holds only under one fact may then turn out to lack a control.
        if (narrowed := bearing(rule, facts, lacks_controls).facts) != bare.facts:
            rule = bearing(rule, facts, lacks_controls=True)
            judgement, used = _judge_anew(rule, context), narrowed
            if judgement.verdict.passes:
                used = fewest(rule, lambda fewer: _passes(fewer, context.unlogged()))
                if used != rule.facts:  # with fewer it may pass in a weaker way
                    judgement = _judge_anew(replace(rule, facts=used), context)
    names = dict.fromkeys(fact.name for fact in used)
    return replace(judgement, assumed=(*map(Reason.FACT.of, names), *stated_meanings(rule), *judgement.assumed))


def _judge_anew(rule: Rule, context: Context) -> Judgement:
    if context.log is not None:
        context.log.clear()
    return _judge(rule, context)


def _passes(rule: Rule, context: Context) -> bool:
    live = []
    for case in () if _never_matches(rule) else _cases(rule, context, explain=False):
        if case.verdict is not Verdict.DEAD:
            if not case.verdict.passes:
                return False
            live.append(case)
    return bool(live) and not any(
        _lacks(mark, case, rule, context) or not case.verdict.passes for mark in _REPLACEMENT_MARKS for case in live
    )


def _cases(rule: Rule, context: Context, explain: bool = True) -> Iterator[Case]:
    for sizes in rule.assignments:
        yield from (examine(instance, context.about(sizes), explain) for instance in instances(rule, sizes))
    for sizes, why in rule.unbuildable:
        yield invalid(Instance(rule, sizes), Reason.UNBUILDABLE.of(why), context.about(sizes))


def _lacks(mark: str, case: Case, rule: Rule, context: Context) -> bool:
    """Notes in the case what came of it, but leaves a verdict of needs-flag to the caller."""
    if case.approximates or any(fact.ignores_controls for fact in rule.facts):
        return False
    answer, witness = try_without(mark, case, rule, context.about(case.instance.sizes))
    if answer.status == "sat":
        case.witness = witness
    elif answer.status == "unknown" and mark == "!":
        case.assumptions.append(Reason.ROUNDINGS_ARE_TESTED.of())
    elif answer.status == "unknown":
        case.conclude(Verdict.UNKNOWN, Reason.CONTROLS_UNDECIDED.of(mark)).out_of_budget = True
    return answer.status == "sat"


def _replacement_marks(cases: list[Case], context: Context) -> ReplacementMarks:
    """Those that the passing cases need, which then become needs-flag."""
    added: ReplacementMarks = ()
    flagged: list[Case] = []
    for mark in _REPLACEMENT_MARKS if cases else ():
        rule = with_replacement_marks(cases[0].instance.rule, added)
        if failing := [case for case in cases if case.verdict.passes and _lacks(mark, case, rule, context)]:
            added += fewest_marks(mark, failing, rule, context)
            flagged += failing
    for case in flagged:
        if case.verdict.passes:
            case.conclude(Verdict.NEEDS_FLAG).lacks_controls = True
    return added


def _added_marks(rule: Rule, cases: list[Case], context: Context) -> AddedMarks:
    """The marks that the rule lacks, on either side. The cases get their final verdicts."""
    passing, unmarked = [x for x in cases if x.verdict.passes], [x for x in cases if x.may_be_marked]
    on_replacement = _replacement_marks(passing, context)
    added = weakest_marks(rule, [case.instance for case in unmarked], context) if unmarked else None
    if added is None:
        return AddedMarks((), (), on_replacement)
    # The replacement is judged anew, since the search's marks take controls from it too.
    marked, quietly = added.applied_to(rule), context.unlogged()
    failing = [x.instance for x in cases if x.verdict is Verdict.NEEDS_FLAG or x.may_be_marked]
    again = [examine(instance._replace(rule=marked), quietly, explain=False) for instance in failing]
    added = replace(added, on_replacement=_replacement_marks(again, quietly))
    for case in unmarked:
        if all(x.verdict.passes or x.verdict is Verdict.NEEDS_FLAG for x in again):
            case.conclude(Verdict.NEEDS_FLAG)
    return added


def _judge(rule: Rule, context: Context) -> Judgement:
    if obstacle := _never_matches(rule):
        return Judgement(Verdict.DEAD, cause=obstacle)
    cases = list(_cases(rule, context))
    added = _added_marks(rule, cases, context)
    live, worst = [case for case in cases if case.verdict is not Verdict.DEAD], _worst(cases)
    verdict, shown, ranking = worst.verdict, worst, None
    if verdict in _RANKED:
        ranking = rank([case for case in live if case.verdict in _RANKED], added.on_search, context)
        shown = ranking.case
    remarks = dict.fromkeys([*_remarks_on_text(rule), *(remark for x in cases for remark in x.remarks)])
    undefined = Reason.ONLY_WHEN_UNDEFINED.of()
    if verdict.passes or any(undefined not in x.remarks for x in live if not x.verdict.passes):
        remarks.pop(undefined, None)
    by_sizes: dict[Sizes, list[Case]] = {}
    for case in cases:
        by_sizes.setdefault(case.instance.sizes, []).append(case)
    return Judgement(
        verdict,
        tuple(map(_size_result, by_sizes.values())),
        shown.witness.shown() if shown.witness and verdict in _SHOWN else None,
        shown.instance.sizes,
        added if verdict is Verdict.NEEDS_FLAG else None,
        (shown if shown.verdict is verdict else worst).cause,
        tuple(remarks),
        assumptions_of(rule, live) if verdict.passes or verdict is Verdict.NEEDS_FLAG else (),
        needless_inexact=verdict is Verdict.PROVED and any(inexact_roots(rule, x.instance.sizes) for x in live),
        out_of_budget=any(case.out_of_budget for case in cases),
        impact=ranking.impact if ranking else None,
        undecided_impacts=ranking.undecided if ranking else (),
        error=_error(shown.instance) if verdict in _ROUND or (ranking and ranking.impact is Impact.ROUNDING) else None,
    )


def _error(instance: Instance) -> Accuracy | None:
    from nirverify.checker.accuracy import estimate

    return estimate(instance)


def _worst(cases: list[Case]) -> Case:
    """Of the worst verdict, one with a counterexample in the default mode at the usual 32 bits, and a narrow one."""

    def prominence(case: Case) -> tuple[object, ...]:
        usual = -sum(abs(size - 32) for size in case.instance.sizes)
        return _BY_SEVERITY.index(case.verdict), case.witness is not None, case.holds_in_default_mode is False, usual

    return max([case for case in cases if case.verdict is not Verdict.DEAD] or cases, key=prominence)


def _size_result(cases: list[Case]) -> SizeResult:
    """One for all vector widths."""
    worst, methods = _worst(cases), dict.fromkeys(method for case in cases for method in case.methods)
    holds = {case.holds_in_default_mode for case in cases if case.verdict is not Verdict.DEAD}
    in_default_mode = False if False in holds else True if holds == {True} else None
    return SizeResult(worst.instance.sizes, worst.verdict, tuple(methods), in_default_mode)


def _never_matches(rule: Rule) -> Explanation | None:
    if not rule.assignments and not rule.unbuildable:
        return Reason.NO_SIZE.of()
    if rule.condition is not None:
        from nirverify.semantics.guards import read_guard

        if not read_guard(rule.condition, rule.dialect).satisfiable:
            return Reason.FALSE_CONDITION.of(repr(rule.condition))
    mismatch = shape_of(rule, widths_of(rule).checked[0]).mismatch
    return Reason.NO_SHAPE.of(mismatch) if mismatch else None


def _remarks_on_text(rule: Rule) -> list[Explanation]:
    foreign = sorted(opcodes_in(rule) - native_opcodes(rule.dialect) - unsized_conversions(rule.dialect).keys())
    return [
        *[Reason.INERT_MARK.of(mark, node.opcode, rule.dialect) for mark, node in inert_marks(rule)],
        *[Reason.FOREIGN_OPCODE.of(rule.dialect, name) for name in foreign],
    ]
