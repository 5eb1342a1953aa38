"""A condition that keeps a rule out of the float modes in which it fails. Exact code keeps it in the others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nirverify.checker.results import Judgement, Verdict
from nirverify.repair.refutation import refute
from nirverify.repair.triviality import usual_first
from nirverify.rules.tree import Rule
from nirverify.semantics.machine import FLOAT_SIZES, FloatMode
from nirverify.smt.context import Context

_FUNCTIONS = ("nir_is_denorm_flush_to_zero", "nir_is_rounding_mode_rtz")


def _tests(functions: Sequence[str], sizes: Sequence[int]) -> list[str]:
    return [f"!{name}(info->float_controls_execution_mode, {size})" for name in functions for size in sizes]


def _under(rule: Rule, tests: Sequence[str]) -> Rule:
    own = [] if rule.condition in (None, "true") else [str(rule.condition)]
    own = [f"({x})" if "||" in x or "?" in x else x for x in own]
    return replace(rule, condition=" && ".join([*own, *tests]) or rule.condition)


def _evident(judgement: Judgement) -> list[str]:
    """The counterexample's kind of mode at each size that fails, where that leaves no choice."""
    mode = FloatMode.parse(judgement.counterexample.mode if judgement.counterexample else "default")
    functions = [name for name, sizes in zip(_FUNCTIONS, (mode.flush, mode.rtz), strict=True) if sizes]
    failing = (x for x in judgement.sizes if not x.verdict.passes and x.verdict is not Verdict.DEAD)
    sizes = [set(FLOAT_SIZES).intersection(x.sizes) for x in failing]
    is_evident = len(functions) == 1 and all(len(x) == 1 for x in sizes)
    return _tests(functions, sorted(set().union(*sizes))) if is_evident else []


def by_modes(rule: Rule, judgement: Judgement, context: Context) -> Iterator[Rule]:
    def holds(tests: Sequence[str]) -> bool:
        return refute(_under(rule, tests), usual_first(rule), context) is None

    needed = _evident(judgement)
    if not (needed and holds(needed)):
        if not holds(needed := _tests(_FUNCTIONS, FLOAT_SIZES)):
            return
        for test in list(needed):
            others = [x for x in needed if x != test]
            needed = others if holds(others) else needed
    if needed:
        yield _under(rule, needed)
