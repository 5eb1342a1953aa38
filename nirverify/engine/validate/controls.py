"""What a replacement may give for want of float controls, where the matched instructions could not."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nirverify.engine.pattern import REFUSED_BY, Match
from nirverify.engine.validate.evaluation import Components, Inputs
from nirverify.engine.validate.search import SearchResults
from nirverify.rules.encoder import Encoding
from nirverify.rules.instances import Instance
from nirverify.rules.lowerings import is_lowering
from nirverify.rules.marks import expressions, honoured, unpreserved
from nirverify.rules.premises import Premises
from nirverify.rules.tree import Expression
from nirverify.semantics.machine import FloatMode
from nirverify.semantics.refinement import SymbolicValue, values_of
from nirverify.terms import BOOL, Term, core, fp, logic
from nirverify.terms.vector import evaluate_lanes
from nirverify.terms.vector_floats import Lanes


class Controls(NamedTuple):
    """The flags of one match."""

    inherited: int  # by the replacement
    matched: tuple[tuple[Expression, int], ...]

    @classmethod
    def of(cls, match: Match) -> Controls:
        nodes = [(search.node, value.flags) for search, value, _, _ in match.bound]
        return cls(match.flags, tuple((node, flags) for node, flags in nodes if isinstance(node, Expression)))


def _lacking(flags: int) -> frozenset[str]:
    return frozenset(mark for mark, flag in REFUSED_BY.items() if not flags & flag)


def _overflows(value: SymbolicValue) -> Term:
    operands = [x for source in value.sources if source.read_as == "float" for x in source.lanes]
    finite = logic.all_of(fp.is_finite(fp.from_bits(x)) for x in operands)
    return finite & logic.any_of(fp.is_inf(fp.from_bits(x)) for x in value.lanes)


class WithoutControls:
    """Both sides of a rule, with no more controls than the instructions of one match have."""

    def __init__(self, instance: Instance, mode: FloatMode, controls: Controls) -> None:
        rule, sizes, _ = instance
        granted = {node: honoured(rule, sizes, node) & _lacking(flags) for node, flags in controls.matched}
        missing = dict.fromkeys(sorted(_lacking(controls.inherited)), logic.TRUE)
        self._search = SearchResults(instance, Encoding(granted, mode, missing))
        claim = self._search.claim
        self._drawn = [x for x in claim.target_choices if " nsz " in x.value or " undefined " in x.value]
        self._old = [core.substitute(x, claim.source_choices) for x in claim.source.lanes]
        floats = [value for value in values_of(claim.target) if value.type == "float" and is_lowering(rule)]
        self._exempt = core.substitute(logic.any_of(map(_overflows, floats)), claim.target_choices)

    def broken(
        self, variables: Mapping[str, Components], old: Components, new: Components, inputs: Inputs
    ) -> tuple[Lanes, Components]:
        """The inputs on which the replacement may give what the search cannot, and what it then gives."""
        search, count = self._search, inputs.count
        given, results = search.given(variables, old, new), search.claim.target.lanes
        drawn = {
            x: inputs.random.random(count) < 0.5 if x.sort == BOOL else inputs.bits(x.width, count) for x in self._drawn
        }
        computed = evaluate_lanes([*results, *self._old, self._exempt], given | drawn, count)
        possible = [np.asarray(computed[x], np.uint64) for x in results]
        given = search.given(variables, [computed[x] for x in self._old], possible)
        suspects = search.suspects(given, count)[1] & ~computed[self._exempt]
        return search.out_of_reach(given, suspects, inputs), possible


@lru_cache(maxsize=1024)
def without_controls(instance: Instance, mode: FloatMode, controls: Controls) -> WithoutControls | None:
    """None where no missing control can matter: the replacement lacks none, and none weakens a condition."""
    rule, sizes, _ = instance
    missing = _lacking(controls.inherited)
    lacks_one = any(unpreserved(rule, sizes, node) & missing for _, node in expressions(rule.replace))
    conditions = [Premises(rule).condition_of(x) for node, _ in controls.matched for x in node.sources]
    weakens_one = any(condition and condition.excludes for condition in conditions)
    return WithoutControls(instance, mode, controls) if lacks_one or weakens_one else None
