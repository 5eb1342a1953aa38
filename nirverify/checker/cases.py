"""The verdict on one instance of a rule, as long as its replacement keeps every float control and rounding.

The reading over the reals loads NumPy, so it is imported only for an instance that does not hold bit for bit.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from nirverify.checker.reasons import Explanation, Reason
from nirverify.checker.results import Verdict
from nirverify.prover.counterexample import Counterexample, counterexample, mode_of, narrows_unasked
from nirverify.prover.exact import prove
from nirverify.rules.encoder import Encoding, encode, encode_search
from nirverify.rules.instances import Instance
from nirverify.rules.lowerings import extra_error, is_loose, is_lowering
from nirverify.rules.marks import Grants, grants, inexact_roots
from nirverify.rules.shapes import shape_of
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.semantics.refinement import Refinement, SymbolicValue, values_of
from nirverify.smt.context import Context, Goal
from nirverify.smt.ladder import satisfy, test
from nirverify.smt.query import Answer, Model
from nirverify.terms import Term, core, logic
from nirverify.terms.evaluate import evaluate

_SECONDS_FOR_A_PLAINER_WITNESS = 1.0  # no verdict hangs on this
_OF_LOWERINGS = (Reason.LOWERING_LOSES_SPECIALS, Reason.LOWERING_MISSES_BOUND, Reason.MISSES_STATED_ERROR)


@dataclass(frozen=True)
class Witness:
    claim: Refinement
    model: Model
    remark: str | None = None

    def shown(self) -> Counterexample:
        return counterexample(self.claim, self.model, self.remark)


@dataclass
class Case:
    instance: Instance
    verdict: Verdict = Verdict.PROVED
    methods: list[str] = field(default_factory=list)
    holds_in_default_mode: bool | None = None
    witness: Witness | None = None
    cause: Explanation | None = None
    remarks: list[Explanation] = field(default_factory=list)
    assumptions: list[Explanation] = field(default_factory=list)
    proved: Encoding | None = None  # the bit-for-bit claim that it passes by, unless all of it is read over the reals
    may_be_marked: bool = False
    lacks_controls: bool = False  # it fails only for want of marks on its replacement
    approximates: bool = False  # it passes by the error that a fact allows
    out_of_budget: bool = False

    def record(self, answer: Answer) -> Answer:
        if answer.status == "unknown":
            self.out_of_budget = True
        elif answer.method not in self.methods:
            self.methods.append(answer.method)
        return answer

    def conclude(self, verdict: Verdict, cause: Explanation | None = None) -> Case:
        self.verdict, self.cause = verdict, cause
        return self


def hardware_functions(claim: Refinement) -> list[str]:
    return sorted({x.value for x in core.walk(*claim.source.lanes, *claim.target.lanes) if x.op == "fp.hardware"})


def _can_hold(formula: Term, goal: Goal, context: Context) -> bool:
    if formula is logic.TRUE:
        return True
    answer = test(formula) if test(formula).status == "sat" else satisfy(formula, context)
    return context.record(goal, formula, answer).status != "unsat"


def _obstacle(instance: Instance, how: Encoding, premise: Term, source: SymbolicValue, context: Context) -> Case | None:
    """Why the search never matches, with the fewest conditions that exclude each other; or that it is never defined."""
    if _can_hold(premise, Goal.MATCH, context):
        if source.poison and not _can_hold(premise & ~logic.all_of(source.poison), Goal.NOT_POISON, context):
            return Case(instance).conclude(Verdict.DEAD, Reason.ALWAYS_POISON.of())
        return None
    needed = encode_search(instance, how).premises
    for source_text in list(needed):
        others = {name: fact for name, fact in needed.items() if name != source_text}
        if satisfy(logic.all_of(others.values()), context).status == "unsat":
            needed = others
    return Case(instance).conclude(Verdict.DEAD, Reason.CLASH.of(" clashes with ".join(needed)))


def invalid(instance: Instance, cause: Explanation, context: Context) -> Case:
    """The replacement is no valid NIR here, which matters only if the search can match."""
    how = Encoding(granted={})
    search = encode_search(instance, how)
    verdict = Verdict.UNKNOWN if search.unmodelled else Verdict.WRONG
    return _obstacle(instance, how, search.premise, search.root, context) or Case(instance).conclude(verdict, cause)


def leaves_no_input(instance: Instance, context: Context) -> bool:
    """Whether nnan or ninf makes the result undefined on every input that matches."""
    undefining = [node for node, marks in grants(instance.rule, instance.sizes).items() if marks - {"nsz"}]
    if not undefining:
        return False
    search = encode_search(instance)
    undefined = logic.any_of(value.undefined for value in values_of(search.root) if value.origin in undefining)
    return not _can_hold(search.premise & ~undefined, Goal.MATCH, context.unlogged())


def effective_grants(instance: Instance, context: Context) -> Grants:
    """Without `nnan` and `ninf` where they would leave nothing to prove."""
    granted = grants(instance.rule, instance.sizes)
    return {node: marks & {"nsz"} for node, marks in granted.items()} if leaves_no_input(instance, context) else granted


def examine(instance: Instance, context: Context, explain: bool = True) -> Case:
    """Without `explain`, no time goes into a plainer witness."""
    rule, sizes, width = instance
    if overread := shape_of(rule, width).overread:
        return invalid(instance, Reason.OVERREAD.of(overread + f", when the root has {width}" * (width > 1)), context)
    case, granted = Case(instance), effective_grants(instance, context)
    how = Encoding(granted)
    claim = encode(instance, how)
    if dead := _obstacle(instance, how, claim.premise, claim.source, context):
        return dead
    if granted != grants(rule, sizes):
        case.remarks.append(Reason.MARKS_LEAVE_NO_INPUT.of())
    freed = claim.computes_floats and bool(inexact_roots(rule, sizes))
    exact = case.record(prove(claim, context))
    if exact.status == "unsat":
        if exact.method != "normal form" and (names := hardware_functions(claim)):
            case.assumptions.append(Reason.HARDWARE_FACTS.of(", ".join(names)))
        case.holds_in_default_mode, case.proved = True, how
        return case
    if exact.status == "sat":
        case.witness = Witness(claim, exact.model)
        if explain:
            _explain(case, case.witness, granted, freed, context.unlogged().within(_SECONDS_FOR_A_PLAINER_WITNESS))
    if freed:
        _examine_inexact(case, how, context)
    elif claim.computes_floats and is_lowering(rule):
        _examine_lowering(case, context)
    elif claim.computes_floats:
        case.conclude(Verdict.WRONG, Reason.NO_MARK.of()).may_be_marked = True
    else:
        case.conclude(Verdict.WRONG)
    if case.verdict is Verdict.WRONG and extra_error(rule):
        _examine_approximation(case)
    if case.verdict is Verdict.WRONG and case.cause and case.cause.reason in _OF_LOWERINGS:
        _blame_poison(case)
    if case.verdict is Verdict.WRONG and not case.witness:
        case.conclude(Verdict.UNKNOWN, Reason.TIMEOUT.of(f"{context.seconds:g}")).may_be_marked = False
    if claim.unmodelled and case.verdict is not Verdict.INEXACT:
        case.conclude(Verdict.UNKNOWN, Reason.UNMODELLED.of(" or ".join(claim.unmodelled))).may_be_marked = False
    return case


def _explain(case: Case, witness: Witness, granted: Grants, freed: bool, context: Context) -> None:
    claim, model = witness.claim, witness.model
    undefined = logic.any_of(x.undefined for x in values_of(claim.source) if x.origin not in granted and not x.poison)
    if evaluate(undefined, model) and prove(claim.assuming(~undefined), context).status == "unsat":
        case.remarks.append(Reason.ONLY_WHEN_UNDEFINED.of())
    if mode_of(model) == DEFAULT_MODE and not narrows_unasked(model):
        case.holds_in_default_mode = False
    elif not freed:
        plain = encode(case.instance, Encoding(granted, DEFAULT_MODE))
        answer = prove(plain, context)
        case.holds_in_default_mode = {"sat": False, "unsat": True}.get(answer.status)
        case.witness = Witness(plain, answer.model) if answer.status == "sat" else witness


def _fails_over_reals(case: Case, answer: Answer, reason: Reason) -> None:
    from nirverify.checker.inexact import rounded_claim

    case.witness = Witness(rounded_claim(case.instance), answer.model)
    case.holds_in_default_mode = False if mode_of(answer.model) == DEFAULT_MODE else case.holds_in_default_mode
    case.conclude(Verdict.WRONG, reason.of())


def _examine_inexact(case: Case, how: Encoding, context: Context) -> None:
    from nirverify.checker.inexact import prove_inexact, rounded_claim

    found = prove_inexact(case.instance, how, context)
    answer = case.record(found.answer)
    if found.holds:
        case.conclude(Verdict.INEXACT).proved = found.context
    elif found.refusal:
        case.conclude(Verdict.WRONG, Reason.NO_MARK.of()).may_be_marked = True
        case.remarks.append(found.refusal.of())
        if answer.status == "sat":
            case.witness = Witness(rounded_claim(case.instance), answer.model)
    elif answer.status == "sat":
        _fails_over_reals(case, answer, Reason.INEXACT_IS_FALSE)
    else:
        case.conclude(Verdict.UNKNOWN, Reason.REALS_UNDECIDED.of())


def _examine_lowering(case: Case, context: Context) -> None:
    from nirverify.checker.lowering import prove_lowering

    if not is_loose(opcode := case.instance.rule.search.opcode):
        case.conclude(Verdict.WRONG, Reason.LOWERING_IS_NOT_EXACT.of(opcode))
        return
    answer, reason, claim = prove_lowering(case.instance, context)
    case.record(answer)
    if reason is None:
        case.conclude(Verdict.LOWERING).assumptions.append(Reason.BOUND_IS_TESTED.of())
    elif claim:
        case.conclude(Verdict.WRONG, reason.of()).witness = Witness(claim, answer.model)
    elif answer.status == "sat":
        _fails_over_reals(case, answer, reason)
    else:
        case.conclude(Verdict.WRONG if reason is Reason.LOWERING_UNPROVED else Verdict.UNKNOWN, reason.of())


def _blame_poison(case: Case) -> None:
    from nirverify.prover.error_bounds import adds_poison

    if case.witness and evaluate(adds_poison(case.witness.claim), case.witness.model):
        case.cause = Reason.LOWERING_IS_POISON.of()


def _examine_approximation(case: Case) -> None:
    from nirverify.checker.lowering import try_approximation

    answer, reason, claim = try_approximation(case.instance)
    if reason and claim:
        case.conclude(Verdict.WRONG, reason.of()).witness = Witness(claim, case.record(answer).model)
        case.may_be_marked = False
    elif answer.status == "unsat":
        case.conclude(Verdict.LOWERING).approximates, case.may_be_marked = True, False
        case.assumptions.append(Reason.ERROR_IS_TESTED.of(f"{extra_error(case.instance.rule):g}"))
