"""A condition that keeps a rule out of the float modes in which it fails. Exact code keeps it in the others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nirverify.repair.refutation import refute
from nirverify.repair.triviality import usual_first
from nirverify.rules.tree import Rule
from nirverify.semantics.machine import FLOAT_SIZES
from nirverify.smt.context import Context

_TESTS = [
    f"!{function}(info->float_controls_execution_mode, {size})"
    for function in ("nir_is_denorm_flush_to_zero", "nir_is_rounding_mode_rtz")
    for size in FLOAT_SIZES
]


def _under(rule: Rule, tests: Sequence[str]) -> Rule:
    own = [] if rule.condition in (None, "true") else [str(rule.condition)]
    own = [f"({x})" if "||" in x or "?" in x else x for x in own]
    return replace(rule, condition=" && ".join([*own, *tests]) or rule.condition)


def by_modes(rule: Rule, context: Context) -> Iterator[Rule]:
    """Each of the tests is needed: without it the rule is refuted."""
    order = usual_first(rule)

    def fails(tests: Sequence[str], stages: Sequence[bool] = (True, False)) -> bool:
        return refute(_under(rule, tests), order, context, stages) is not None

    if fails(_TESTS, stages=(True,)):
        return
    # Testing usually shows every mode that matters, and then one proof is enough.
    surely = [test for test in _TESTS if fails([x for x in _TESTS if x != test], stages=(True,))]
    needed = surely
    if fails(surely):
        if fails(needed := _TESTS):
            return
        for test in (x for x in _TESTS if x not in surely):
            others = [x for x in needed if x != test]
            needed = needed if fails(others) else others
    if needed:
        yield _under(rule, needed)
