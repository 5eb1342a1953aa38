"""The marks that a replacement needs: `preserve_*` against missing float controls, `!` against later rewrites."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

from nirverify.checker.cases import Case, Witness, effective_grants
from nirverify.checker.controls import beyond_nan_bits, without_signed_zeros, without_specials
from nirverify.checker.results import Verdict
from nirverify.prover.counterexample import Counterexample
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.rules.marks import PRESERVE_MARKS, Path, can_be_exact, expressions, opcode_of, unpreserved
from nirverify.rules.premises import constant_names
from nirverify.rules.text import with_replacement_marks
from nirverify.rules.tree import Constant, Expression, Node, Rule, Variable, nodes
from nirverify.semantics.dialect import Feature
from nirverify.semantics.opcode import states_rounding
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context
from nirverify.smt.query import Answer
from nirverify.terms import logic

ReplacementMarks = tuple[tuple[Path, str], ...]
_HOLDS = Answer("unsat", "normal form")
_WITHOUT = {
    "preserve_sz": "no matched instruction preserves signed zeros here, so neither does the replacement",
    "preserve_nan_inf": "no matched instruction preserves this NaN or infinity, so neither does the replacement",
}
_WITHOUT_ANY = "no matched instruction preserves this value, so neither does the replacement"


class Trial(NamedTuple):
    answer: Answer  # sat: the replacement lacks a mark
    witness: Witness | None = None


@dataclass(frozen=True)
class _Fragile(Witness):
    partly: Refinement | None = None

    def shown(self) -> Counterexample:
        from nirverify.prover.reals.fragility import without_roundings

        assert self.partly is not None
        return without_roundings(self.partly, self.claim, self.model)


def _keeps_its_rounding(node: Expression) -> bool:
    """No `~` rule takes out a rounding that the opcode names."""
    return "!" in node.marks or states_rounding(node.opcode)


def _unmarked(instance: Instance, mark: str) -> list[Path]:
    """The nodes of the replacement on which the mark would do something."""
    rule, sizes, _ = instance
    if mark != "!":
        found = expressions(rule.replace) if rule.dialect.has(Feature.PRESERVE_MARKS) else ()
        return [path for path, node in found if unpreserved(rule, sizes, node) & PRESERVE_MARKS[mark]]
    floats = {
        node: path
        for path, node in expressions(rule.replace)
        if not _keeps_its_rounding(node)
        and can_be_exact(rule, sizes, node)
        and opcode_of(rule, sizes, node).output.base == "float"
    }
    if not floats or not rule.dialect.has(Feature.EXACT_REPLACEMENTS):
        return []
    target = encode(instance, Encoding(over_reals=True)).target
    return [floats[value.origin] for value in values_of(target) if value.rounds and value.origin in floats]


def _without_controls(mark: str, case: Case, rule: Rule, context: Context, only_test: bool) -> Trial:
    """The claim again, for where no matched instruction has some control. With all of them it was proved before."""
    instance = case.instance._replace(rule=rule)
    if mark == "preserve_nan_inf" and (case.proved is None or case.proved.stand_ins):
        trial = _without_specials_over_reals(case, instance, context)
        if case.proved is None or trial.answer.status == "sat":
            return trial
    if case.proved is None:
        return Trial(_HOLDS)
    attempt = without_signed_zeros if mark == "preserve_sz" else without_specials
    answer, claim = attempt(instance, case.proved, context, only_test)
    return Trial(answer, Witness(claim, answer.model, _WITHOUT[mark]) if claim else None)


def _reads_new_infinity(instance: Instance) -> bool:
    """Whether the replacement has an infinite literal, or computes with a constant that the search only selects."""
    rule, sizes, _ = instance

    def names(node: Node) -> set[str]:
        if not isinstance(node, Expression):
            return {node.name} if isinstance(node, Variable) else set()
        return set().union(*map(names, node.sources)) if opcode_of(rule, sizes, node).moves else set()

    def operands(side: Node) -> list[Node]:
        opcodes = [(node, opcode_of(rule, sizes, node)) for _, node in expressions(side)]
        pairs = [x for node, op in opcodes if "ninf" in op.controls for x in zip(node.sources, op.inputs, strict=True)]
        return [source for source, kind in pairs if kind.base == "float"]

    always_read = {x.name for x in operands(rule.search) if isinstance(x, Variable)}
    return any(isinstance(x, Constant) and abs(x.value) == math.inf for x in nodes(rule.replace)) or any(
        names(x) & constant_names(rule) - always_read for x in operands(rule.replace)
    )


def _without_specials_over_reals(case: Case, instance: Instance, context: Context) -> Trial:
    """An inexact replacement may overflow or meet a pole, but not rely on a NaN or on an infinite constant."""
    from nirverify.checker.inexact import marked_claim, over_reals, rounded_claim
    from nirverify.prover.reals.identity import prove_identity

    if case.proved and over_reals(instance, context.unlogged()).status != "unsat":
        return Trial(_HOLDS)  # what lies around the marked parts holds only bit for bit
    specials = case.verdict is Verdict.LOWERING
    # Both controls are missing at once here, which stands for either alone only if no earlier rule tells them apart.
    facts = tuple(x for x in instance.rule.facts if not (x.taken and x.taken.marks))
    instance = instance._replace(rule=replace(instance.rule, facts=facts))
    how = Encoding(
        over_reals=True,
        specials=specials,
        missing={"nnan": logic.TRUE, "ninf": logic.truth(_reads_new_infinity(instance))},
    )
    claim, rounded = encode(instance, how), rounded_claim(instance, how)
    claim = claim if specials or case.proved else marked_claim(instance, claim)
    answer = prove_identity(claim, rounded, context, specials)
    return Trial(answer, Witness(rounded, answer.model, _WITHOUT["preserve_nan_inf"]))


def _without_roundings(case: Case, rule: Rule, context: Context) -> Trial:
    from nirverify.checker.inexact import OVER_REALS, rounded_claim
    from nirverify.prover.reals.fragility import relies_on_rounding

    instance, exact = (
        case.instance._replace(rule=rule),
        [x for _, x in expressions(rule.replace) if _keeps_its_rounding(x)],
    )
    unrounded, rounded = encode(instance, OVER_REALS), rounded_claim(instance)
    partly = encode(instance, replace(OVER_REALS, rounded=exact)) if exact else unrounded
    answer = relies_on_rounding(unrounded, partly, rounded, context)
    return Trial(answer, _Fragile(rounded, answer.model, partly=partly))


def try_without(mark: str, case: Case, rule: Rule, context: Context, only_test: bool = False) -> Trial:
    """Whether a case that passed fails for want of this mark. `rule` is its own, or that with more such marks."""
    if mark == "!" and case.proved is None:  # it is an identity of real arithmetic
        return Trial(_HOLDS)
    if not _unmarked(case.instance._replace(rule=rule), mark):
        return Trial(_HOLDS)
    if mark == "!":
        return _without_roundings(case, rule, context)
    return _without_controls(mark, case, rule, context, only_test)


def try_without_controls(case: Case, context: Context) -> Trial:
    """Whether a case that fails only in a NaN's bits also fails for want of a `preserve_*`."""
    instance = case.instance
    if any(x.ignores_controls for x in instance.rule.facts) or not any(_unmarked(instance, x) for x in _WITHOUT):
        return Trial(_HOLDS)
    answer, claim = beyond_nan_bits(instance, Encoding(effective_grants(instance, context)), context)
    return Trial(answer, Witness(claim, answer.model, _WITHOUT_ANY) if claim else None)


def _fewest(paths: list[Path], suffices: Callable[[Sequence[Path]], bool]) -> list[Path]:
    for one in combinations(paths, 1):
        if suffices(one):
            return list(one)
    for path in paths[::-1]:
        fewer = [other for other in paths if other != path]
        paths = fewer if suffices(fewer) else paths
    return paths


def fewest_marks(mark: str, failing: Sequence[Case], rule: Rule, context: Context) -> ReplacementMarks:
    """On all the nodes that can take it, the mark gives back the claim that was proved."""
    everywhere = list(dict.fromkeys(x for case in failing for x in _unmarked(case.instance._replace(rule=rule), mark)))

    def statuses(paths: Sequence[Path], only_test: bool, context: Context) -> set[str]:
        marked = with_replacement_marks(rule, [(path, mark) for path in paths])
        return {
            try_without(mark, case, marked, context.about(case.instance.sizes, mark), only_test).answer.status
            for case in (failing[:1] if only_test else failing)
        }

    paths = _fewest(everywhere, lambda paths: "sat" not in statuses(paths, True, context.unlogged()))
    if not statuses(paths, False, context) <= ({"unsat", "unknown"} if mark == "!" else {"unsat"}):
        paths = everywhere
    return tuple((path, mark) for path in paths)
