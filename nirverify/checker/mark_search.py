"""The search for the weakest mark that saves a rule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from nirverify.checker.results import Marking
from nirverify.prover.built import subtrees
from nirverify.prover.obligation import Obligation
from nirverify.prover.reals.identity import over_reals
from nirverify.prover.sides import Sides
from nirverify.rules.marks import FINE_MARKS, Path, expressions, grants, honoured, inexact_roots, outermost_exact
from nirverify.rules.text import with_marks
from nirverify.rules.tree import Rule, Sizes
from nirverify.semantics.dialect import Feature
from nirverify.semantics.machine import FLUSHES
from nirverify.smt.ladder import satisfy
from nirverify.terms import core, logic

_FINE_SETS = [marks for count in (1, 2, 3) for marks in combinations(FINE_MARKS, count)]


def leaves_no_input(sides: Sides, seconds: float) -> bool:
    """Whether nnan or ninf makes the result undefined on every input that matches."""
    undefining = [node for node, marks in sides.grants.items() if marks - {"nsz"}]
    marked = [part for part in subtrees(sides.search) if part.node in undefining]
    return bool(marked) and satisfy(sides.premise & ~logic.any_of(p.undefined for p in marked), seconds).status != "sat"


def _saves(rule: Rule, marking: Marking, failing: Sequence[Sizes], seconds: float, only_test: bool = False) -> bool:
    """With `only_test`, whether testing fails to refute it."""
    marked = with_marks(rule, marking.marks, marking.paths)
    for sizes in failing:
        sides = Sides(marked, sizes, grants(marked, sizes))
        status = Obligation(sides).decide(seconds, only_test).status
        if status == "sat" or (status == "unknown" and not only_test):
            return False
    return True


def _leaves_input(rule: Rule, marking: Marking, failing: Sequence[Sizes], seconds: float) -> bool:
    marked = with_marks(rule, marking.marks, marking.paths)
    return not any(
        leaves_no_input(Sides(marked, sizes, grants(marked, sizes), both=False), seconds) for sizes in failing
    )


def _fine_markings(rule: Rule, failing: Sequence[Sizes], seconds: float) -> Iterator[Marking]:
    """Those that survive testing, weakest first."""
    counted = {
        path: frozenset(FINE_MARKS).intersection(*[honoured(rule, sizes, node) for sizes in failing]) - node.marks
        for path, node in expressions(rule.search)
    }

    def places(marks: tuple[str, ...]) -> tuple[Path, ...]:
        usable = (path for path, possible in counted.items() if possible.issuperset(marks))
        return tuple(path for path in usable if _leaves_input(rule, Marking(marks, (path,)), failing[:1], seconds))

    def plausible(marks: tuple[str, ...], paths: tuple[Path, ...]) -> bool:
        return bool(paths) and _saves(rule, Marking(marks, paths), failing[:1], seconds, only_test=True)

    everywhere = tuple(path for path, usable in counted.items() if usable)
    if not plausible(FINE_MARKS, everywhere):
        return
    for marks in _FINE_SETS:
        paths = places(marks)
        if plausible(marks, paths):
            for path in reversed(paths):
                fewer = tuple(other for other in paths if other != path)
                paths = fewer if plausible(marks, fewer) else paths
            yield from (Marking(marks, tried) for tried in dict.fromkeys([paths, places(marks)]))


def _fuses(rule: Rule, sizes: Sizes) -> bool:
    """Whether the replacement has a fused multiply-add that the search lacks, and no more other roundings."""
    sides = Sides(rule, sizes, {})

    def count(lanes: list[core.Term], op: str) -> int:
        return sum(term.op == op for term in core.walk(*lanes))

    search, replace = sides.search.lanes, sides.replace.lanes
    return count(replace, "fp.fma") > count(search, "fp.fma") and all(
        count(replace, op) < count(search, op) for op in ("fp.add", "fp.mul")
    )


def holds_unflushed(rule: Rule, sizes: Sizes, seconds: float) -> bool:
    """Through 2025, `~` on the root also keeps a rule out of shaders that flush denormals of the result's size."""
    size = sizes[rule.search.size_class]
    if rule.dialect.has(Feature.FP_MATH_CTRL) or not rule.dialect.has(Feature.FLOAT_MODES) or size not in FLUSHES:
        return False
    sides = Sides(rule, sizes, {})
    sides.premise &= ~FLUSHES[size]
    return satisfy(sides.premise, seconds).status == "sat" and Obligation(sides).decide(seconds).status == "unsat"


def _inexact_saves(rule: Rule, sizes: Sizes, seconds: float) -> bool:
    roots = inexact_roots(rule, sizes)
    return bool(roots) and (
        over_reals(rule, sizes, seconds, roots).status == "unsat" or holds_unflushed(rule, sizes, seconds)
    )


def weakest_marking(rule: Rule, failing: Sequence[Sizes], seconds: float) -> Marking | None:
    for marking in _fine_markings(rule, failing, seconds):
        if _leaves_input(rule, marking, failing, seconds) and _saves(rule, marking, failing, seconds):
            return marking
    mark = "contract" if rule.dialect.has(Feature.FP_MATH_CTRL) and _fuses(rule, failing[0]) else "~"
    marking = Marking((mark,), tuple(outermost_exact(rule, failing[0], rule.search)))
    marked = with_marks(rule, marking.marks, marking.paths)
    return marking if all(_inexact_saves(marked, sizes, seconds) for sizes in failing) else None
