"""The search for the weakest mark that saves a rule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from nirverify.checker.inexact import holds_unflushed, over_reals
from nirverify.checker.results import AddedMarks
from nirverify.prover.exact import prove
from nirverify.rules.encoder import encode, encode_search
from nirverify.rules.marks import FINE_MARKS, Path, expressions, grants, honoured, inexact_roots, outermost_exact
from nirverify.rules.text import with_marks
from nirverify.rules.tree import Rule, Sizes
from nirverify.semantics.dialect import Feature
from nirverify.semantics.refinement import values_of
from nirverify.smt.context import Context
from nirverify.smt.ladder import satisfy
from nirverify.terms import core, logic

_FINE_SETS = [marks for count in (1, 2, 3) for marks in combinations(FINE_MARKS, count)]


def leaves_no_input(rule: Rule, sizes: Sizes, context: Context) -> bool:
    """Whether nnan or ninf makes the result undefined on every input that matches."""
    undefining = [node for node, marks in grants(rule, sizes).items() if marks - {"nsz"}]
    if not undefining:
        return False
    search = encode_search(rule, sizes)
    undefined = logic.any_of(value.undefined for value in values_of(search.root) if value.origin in undefining)
    return satisfy(search.premise & ~undefined, context).status != "sat"


def _saves(rule: Rule, added: AddedMarks, failing: Sequence[Sizes], context: Context, only_test: bool = False) -> bool:
    """With `only_test`, whether testing fails to refute it."""
    marked = with_marks(rule, added.marks, added.paths)
    if added.marks[0] in FINE_MARKS:
        accepted = ("unsat", "unknown") if only_test else ("unsat",)
        return all(prove(encode(marked, x), context.about(x, added), only_test).status in accepted for x in failing)
    return all(_inexact_saves(marked, sizes, context.about(sizes, added)) for sizes in failing)


def _leaves_input(rule: Rule, added: AddedMarks, failing: Sequence[Sizes], context: Context) -> bool:
    marked = with_marks(rule, added.marks, added.paths)
    return not any(leaves_no_input(marked, sizes, context) for sizes in failing)


def _fine_marks(rule: Rule, failing: Sequence[Sizes], context: Context) -> Iterator[AddedMarks]:
    """Those that survive testing, weakest first."""
    counted = {
        path: frozenset(FINE_MARKS).intersection(*[honoured(rule, sizes, node) for sizes in failing]) - node.marks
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


def _fuses(rule: Rule, sizes: Sizes) -> bool:
    """Whether the replacement has a fused multiply-add that the search lacks, and no more other roundings."""
    claim = encode(rule, sizes, {})

    def count(lanes: Sequence[core.Term], op: str) -> int:
        return sum(term.op == op for term in core.walk(*lanes))

    search, replace = claim.source.lanes, claim.target.lanes
    return count(replace, "fp.fma") > count(search, "fp.fma") and all(
        count(replace, op) < count(search, op) for op in ("fp.add", "fp.mul")
    )


def _inexact_saves(rule: Rule, sizes: Sizes, context: Context) -> bool:
    roots = inexact_roots(rule, sizes)
    return bool(roots) and (over_reals(rule, sizes, context, roots).holds or holds_unflushed(rule, sizes, context))


def _candidates(rule: Rule, failing: Sequence[Sizes], context: Context) -> Iterator[AddedMarks]:
    yield from (added for added in _fine_marks(rule, failing, context) if _leaves_input(rule, added, failing, context))
    mark = "contract" if rule.dialect.has(Feature.FP_MATH_CTRL) and _fuses(rule, failing[0]) else "~"
    yield AddedMarks((mark,), tuple(outermost_exact(rule, failing[0], rule.search)))


def weakest_marks(rule: Rule, failing: Sequence[Sizes], context: Context) -> AddedMarks | None:
    trial = context.unlogged()
    added = next((x for x in _candidates(rule, failing, trial) if _saves(rule, x, failing, trial)), None)
    if added and context.log is not None:
        _saves(rule, added, failing, context)  # again, for the record
    return added
