"""From the answers to a rule's queries to its verdict.

The reading over the reals and the search for marks load NumPy, so they are imported only for a rule that fails.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

from nirverify.checker.counterexample import counterexample, mode_of
from nirverify.checker.results import Counterexample, Judgement, SizeResult, Verdict
from nirverify.errors import InputError
from nirverify.prover.built import subtrees
from nirverify.prover.obligation import Obligation
from nirverify.prover.sides import Sides
from nirverify.rules.marks import grants, inert_marks, inexact_roots
from nirverify.rules.shapes import shape_of
from nirverify.rules.tree import Rule, Sizes, opcodes_in
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.semantics.opcodes import native_opcodes, unsized_conversions
from nirverify.smt.ladder import satisfy
from nirverify.smt.query import Answer, Model
from nirverify.terms import logic
from nirverify.terms.evaluate import evaluate

_SECONDS_FOR_A_PLAINER_WITNESS = 1.0  # no verdict hangs on this
ONLY_WHEN_UNDEFINED = "it holds wherever all of the search is defined; elsewhere the replacement can give more values"
_BY_SEVERITY = list(Verdict)


@dataclass
class _Case:
    """A rule at one assignment of bit sizes."""

    sizes: Sizes
    verdict: Verdict = Verdict.PROVED
    methods: list[str] = field(default_factory=list)
    holds_in_default_mode: bool | None = None
    witness: tuple[Sides, Model] | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    may_be_marked: bool = False
    approximates: bool = False
    out_of_budget: bool = False

    def record(self, answer: Answer) -> Answer:
        if answer.status == "unknown":
            self.out_of_budget = True
        elif answer.method not in self.methods:
            self.methods.append(answer.method)
        return answer

    def conclude(self, verdict: Verdict, reason: str | None = None) -> _Case:
        self.verdict, self.reason = verdict, reason
        return self


def judge(rule: Rule, seconds: float) -> Judgement:
    """`seconds` is the CPU time for one query."""
    start = time.process_time()
    try:
        judgement = _judge(rule, seconds)
    except InputError as error:
        raise InputError(error.cause, error.place or rule.place) from error
    except Exception as error:  # a fault of ours costs this rule its verdict, and not the run
        judgement = Judgement(Verdict.UNKNOWN, reason=f"internal error: {error!r}", internal_error=True)
    return replace(judgement, seconds=time.process_time() - start)


def _judge(rule: Rule, seconds: float) -> Judgement:
    if obstacle := _never_matches(rule):
        return Judgement(Verdict.DEAD, reason=obstacle)
    overread = shape_of(rule).overread
    cases = [
        _invalid(rule, sizes, f"in the replacement, {overread}", seconds)
        if overread
        else _examine(rule, sizes, seconds)
        for sizes in rule.assignments
    ]
    cases += [_invalid(rule, sizes, reason, seconds) for sizes, reason in rule.unbuildable]
    marking = None
    if unmarked := [case for case in cases if case.may_be_marked]:
        from nirverify.checker.mark_search import weakest_marking

        marking = weakest_marking(rule, [case.sizes for case in unmarked], seconds)
        for case in unmarked:
            if marking:
                case.conclude(Verdict.NEEDS_FLAG)
            else:
                _explain_wrong(rule, case, seconds)
    live = [case for case in cases if case.verdict is not Verdict.DEAD] or cases
    worst = max(live, key=_prominence)
    notes = dict.fromkeys([*inert_marks(rule), *_foreign_opcodes(rule), *(note for x in cases for note in x.notes)])
    if worst.verdict.passes or any(ONLY_WHEN_UNDEFINED not in x.notes for x in live if not x.verdict.passes):
        notes.pop(ONLY_WHEN_UNDEFINED, None)
    return Judgement(
        worst.verdict,
        tuple(SizeResult(x.sizes, x.verdict, tuple(x.methods), x.holds_in_default_mode) for x in cases),
        _counterexample(rule, worst),
        marking if worst.verdict is Verdict.NEEDS_FLAG else None,
        worst.reason,
        tuple(notes),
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

    return counterexample(*case.witness, largest_error(rule, case.sizes) if case.approximates else None)


def _never_matches(rule: Rule) -> str | None:
    if not rule.assignments and not rule.unbuildable:
        return "no bit size suits every node of the search"
    if rule.condition is not None:
        from nirverify.semantics.guards import read_guard

        if not read_guard(rule.condition, rule.dialect).satisfiable:
            return f"its condition {rule.condition!r} can never hold"
    return shape_of(rule).mismatch


def _foreign_opcodes(rule: Rule) -> list[str]:
    known = native_opcodes(rule.dialect)
    foreign = sorted(opcodes_in(rule) - known - unsized_conversions(rule.dialect).keys())
    return [
        f"Mesa {rule.dialect} has no opcode {name}; it was read as in the releases that have it" for name in foreign
    ]


def _is_lowering(rule: Rule) -> bool:
    from nirverify.semantics.guards import read_guard

    return rule.condition is not None and read_guard(rule.condition, rule.dialect).lowering


def _clash(sides: Sides, seconds: float) -> str:
    """The fewest conditions that exclude each other."""
    needed = dict(sides.guarantees)
    for source in sides.guarantees:
        others = {name: fact for name, fact in needed.items() if name != source}
        if satisfy(logic.all_of(others.values()), seconds).status == "unsat":
            needed = others
    return f"no value can match: {' clashes with '.join(needed)}"


def _invalid(rule: Rule, sizes: Sizes, reason: str, seconds: float) -> _Case:
    """The replacement is no valid NIR here, which matters only if the search can match."""
    sides = Sides(rule, sizes, {}, both=False)
    if satisfy(sides.premise, seconds).status == "unsat":
        return _Case(sizes).conclude(Verdict.DEAD, _clash(sides, seconds))
    return _Case(sizes).conclude(Verdict.UNKNOWN if sides.unmodelled else Verdict.WRONG, reason)


def claimed_sides(rule: Rule, sizes: Sizes, seconds: float) -> Sides:
    """The sides with the marks that count."""
    sides = Sides(rule, sizes, grants(rule, sizes))
    if sides.grants:
        from nirverify.checker.mark_search import leaves_no_input

        if leaves_no_input(sides, seconds):
            return Sides(rule, sizes, {node: marks & {"nsz"} for node, marks in sides.grants.items()})
    return sides


def _examine(rule: Rule, sizes: Sizes, seconds: float) -> _Case:
    case, sides = _Case(sizes), claimed_sides(rule, sizes, seconds)
    if satisfy(sides.premise, seconds).status == "unsat":
        return case.conclude(Verdict.DEAD, _clash(sides, seconds))
    if sides.grants != grants(rule, sizes):
        case.notes.append("`nnan` and `ninf` are ignored where they leave no input defined")
    freed = inexact_roots(rule, sizes) and sides.computes_floats
    exact = case.record(Obligation(sides).decide(seconds))
    if exact.status == "unsat":
        case.holds_in_default_mode = True
        return case
    if exact.status == "sat":
        case.witness = sides, exact.model
        if _fails_only_when_undefined(sides, exact.model, seconds):
            case.notes.append(ONLY_WHEN_UNDEFINED)
        if mode_of(exact.model) == DEFAULT_MODE:
            case.holds_in_default_mode = False
        elif not freed:
            plain = Sides(rule, sizes, sides.grants, DEFAULT_MODE)
            answer = Obligation(plain).decide(min(seconds, _SECONDS_FOR_A_PLAINER_WITNESS))
            case.holds_in_default_mode = {"sat": False, "unsat": True}.get(answer.status)
            case.witness = (plain, answer.model) if answer.status == "sat" else case.witness
    if freed:
        _judge_inexact(rule, case, seconds)
    elif exact.status == "unknown":
        case.conclude(Verdict.UNKNOWN, f"no method decided it within {seconds:g} s; try a larger --timeout")
    elif not sides.computes_floats:
        case.conclude(Verdict.WRONG)
    elif _is_lowering(rule):
        _judge_lowering(rule, case, seconds)
    else:
        case.may_be_marked = True
    if sides.unmodelled and (case.may_be_marked or not case.verdict.passes or case.verdict is Verdict.LOWERING):
        case.may_be_marked = False
        case.conclude(Verdict.UNKNOWN, f"there is no model of {' or '.join(dict.fromkeys(sides.unmodelled))}")
    return case


def _fails_only_when_undefined(sides: Sides, model: Model, seconds: float) -> bool:
    undefined = logic.any_of(part.undefined for part in subtrees(sides.search) if part.node not in sides.grants)
    if not evaluate(undefined, model):
        return False
    defined = Sides(sides.rule, sides.sizes, sides.grants)
    defined.premise &= ~undefined
    return Obligation(defined).decide(min(seconds, _SECONDS_FOR_A_PLAINER_WITNESS)).status == "unsat"


def _fails_over_reals(rule: Rule, case: _Case, answer: Answer, reason: str) -> None:
    case.witness = Sides(rule, case.sizes, grants(rule, case.sizes), DEFAULT_MODE), answer.model
    case.holds_in_default_mode = False
    case.conclude(Verdict.WRONG, reason)


def _explain_wrong(rule: Rule, case: _Case, seconds: float) -> None:
    """Where rounding is not to blame, shows an input that makes this plain."""
    from nirverify.prover.reals.identity import over_reals

    case.conclude(Verdict.WRONG, "no mark was found that saves it")
    answer = over_reals(rule, case.sizes, seconds)
    if (answer.status, answer.method) == ("sat", "reals"):
        _fails_over_reals(rule, case, answer, "it fails over the reals too, so no mark can save it")
        case.approximates = True


def _judge_inexact(rule: Rule, case: _Case, seconds: float) -> None:
    from nirverify.checker.mark_search import holds_unflushed
    from nirverify.prover.reals.identity import BEYOND_SCOPE, NO_DOMAIN, over_reals

    answer = case.record(over_reals(rule, case.sizes, seconds, inexact_roots(rule, case.sizes)))
    if answer.status == "unsat" or ("~" in rule.search.marks and holds_unflushed(rule, case.sizes, seconds)):
        case.conclude(Verdict.INEXACT)
    elif (answer.status, answer.method) == ("sat", "reals"):
        _fails_over_reals(rule, case, answer, "`~` allows identities of real arithmetic, and this is none")
        case.approximates = True
    elif answer.status == "sat" and case.witness:
        case.may_be_marked = True
        notes = {
            BEYOND_SCOPE: "its mark covers only the nodes below it, and the rule changes an exact operation elsewhere",
            NO_DOMAIN: "`~` is ignored: no finite input lies in the search's domain",
        }
        case.notes.append(notes[answer.method])
    else:
        case.conclude(Verdict.UNKNOWN, "it could be neither proved nor refuted over the reals")


def _judge_lowering(rule: Rule, case: _Case, seconds: float) -> None:
    from nirverify.prover.reals.identity import loses_specials, over_reals

    identity = case.record(over_reals(rule, case.sizes, seconds))
    if (identity.status, identity.method) == ("sat", "reals"):
        _fails_over_reals(rule, case, identity, "this lowering is no identity of real arithmetic")
        case.approximates = True
        return
    loss = case.record(loses_specials(rule, case.sizes, seconds))
    if loss.status == "sat":
        _fails_over_reals(rule, case, loss, "this lowering loses a zero's sign, an infinity or a NaN")
    elif identity.status != "unsat":
        case.conclude(Verdict.WRONG, "this lowering was not shown to differ only through rounding")
    elif loss.status == "unsat":
        case.conclude(Verdict.LOWERING)
    else:
        case.conclude(Verdict.UNKNOWN, "it is not known whether this lowering keeps zeros' signs, infinities and NaNs")
