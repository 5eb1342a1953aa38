"""The search for the weakest mark that saves a rule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from nirverify.checker.cases import effective_grants, leaves_no_input
from nirverify.checker.results import AddedMarks
from nirverify.prover.exact import prove
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.rules.marks import FINE_MARKS, Path, expressions, honoured, inexact_roots, outermost_exact
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Feature
from nirverify.smt.context import Context
from nirverify.terms import core

_FINE_SETS = [marks for count in (1, 2, 3) for marks in combinations(FINE_MARKS, count)]


def _saves(
    rule: Rule, added: AddedMarks, failing: Sequence[Instance], context: Context, only_test: bool = False
) -> bool:
    """With `only_test`, whether testing fails to refute it."""
    marked = [instance._replace(rule=added.applied_to(rule)) for instance in failing]
    if added.on_search[0] in FINE_MARKS:
        accepted = ("unsat", "unknown") if only_test else ("unsat",)
        return all(prove(encode(x), context.about(x.sizes, *added.marks), only_test).status in accepted for x in marked)
    from nirverify.checker.inexact import prove_inexact

    def holds(instance: Instance) -> bool:
        exact = Encoding(effective_grants(instance, context))
        return prove_inexact(instance, exact, context.about(instance.sizes, *added.marks)).holds

    return all(inexact_roots(instance.rule, instance.sizes) and holds(instance) for instance in marked)


def _leaves_input(rule: Rule, added: AddedMarks, failing: Sequence[Instance], context: Context) -> bool:
    return not any(leaves_no_input(instance._replace(rule=added.applied_to(rule)), context) for instance in failing)


def _fine_marks(rule: Rule, failing: Sequence[Instance], context: Context) -> Iterator[AddedMarks]:
    """Those that survive testing, weakest first."""
    counted = {
        path: frozenset(FINE_MARKS).intersection(*[honoured(rule, x.sizes, node) for x in failing]) - node.marks
        for path, node in expressions(rule.search)
    }

    def places(marks: tuple[str, ...]) -> tuple[Path, ...]:
        usable = (path for path, possible in counted.items() if possible.issuperset(marks))
        return tuple(path for path in usable if _leaves_input(rule, AddedMarks(marks, (path,)), failing[:1], context))

    def plausible(marks: tuple[str, ...], paths: tuple[Path, ...]) -> bool:
        return bool(paths) and _saves(rule, AddedMarks(marks, paths), failing[:1], context, only_test=True)

    everywhere = tuple(path for path, usable in counted.items() if usable)
    if not plausible(FINE_MARKS, everywhere):
        return
    for marks in _FINE_SETS:
        paths = places(marks)
        if plausible(marks, paths):
            for path in reversed(paths):
                fewer = tuple(other for other in paths if other != path)
                paths = fewer if plausible(marks, fewer) else paths
            yield from (AddedMarks(marks, tried) for tried in dict.fromkeys([paths, places(marks)]))


def _fuses(instance: Instance) -> bool:
    """Whether the replacement has a fused multiply-add that the search lacks, and no more other roundings."""
    claim = encode(instance, Encoding({}))

    def count(lanes: Sequence[core.Term], op: str) -> int:
        return sum(term.op == op for term in core.walk(*lanes))

    search, replace = claim.source.lanes, claim.target.lanes
    return count(replace, "fp.fma") > count(search, "fp.fma") and all(
        count(replace, op) < count(search, op) for op in ("fp.add", "fp.mul")
    )


def _candidates(rule: Rule, failing: Sequence[Instance], context: Context) -> Iterator[AddedMarks]:
    yield from (added for added in _fine_marks(rule, failing, context) if _leaves_input(rule, added, failing, context))
    paths = tuple(outermost_exact(rule, failing[0].sizes, rule.search))
    if rule.dialect.has(Feature.FP_MATH_CTRL) and _fuses(failing[0]):
        yield AddedMarks(("contract",), paths)
    yield AddedMarks(("~",), paths)


def weakest_marks(rule: Rule, failing: Sequence[Instance], context: Context) -> AddedMarks | None:
    trial = context.unlogged()
    added = next((x for x in _candidates(rule, failing, trial) if _saves(rule, x, failing, trial)), None)
    if added and context.log is not None:
        _saves(rule, added, failing, context)  # again, for the record
    return added
