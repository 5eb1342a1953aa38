"""Range analysis, which decides is_not_negative and its kin."""

from __future__ import annotations

from typing import Any

from nirverify.analysis.policy import Policy
from nirverify.analysis.ranges.domain import Domain
from nirverify.ir.instruction import Instruction, Swizzle
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode
from nirverify.semantics.range_conditions import analysed_conditions

__all__ = ["RangeAnalysis"]


def _domain(dialect: Dialect, policy: Policy) -> type[Domain[Any]]:
    """Each builds its tables as it is imported, and a run needs only one."""
    if policy.proved_analyses:
        from nirverify.analysis.ranges.proved import ProvedClasses

        return ProvedClasses
    if dialect.has(Feature.CLASS_ANALYSIS):
        from nirverify.analysis.ranges.mesa_classes import MesaClasses

        return MesaClasses
    from nirverify.analysis.ranges.mesa_signs import MesaSigns

    return MesaSigns


class RangeAnalysis:
    """Gives the proved answers or those of the dialect's Mesa, as the policy says. `mode` is the shader's."""

    def __init__(self, dialect: Dialect, policy: Policy, mode: FloatMode = DEFAULT_MODE) -> None:
        self.conditions = frozenset(condition.name for condition in analysed_conditions(dialect))
        self.domain = _domain(dialect, policy)(dialect, mode)

    def holds(self, condition_name: str, instruction: Instruction, source_index: int, swizzle: Swizzle) -> bool | None:
        """Whether it holds of those components of the source. None if it is not a range condition."""
        if condition_name not in self.conditions:
            return None
        return self.domain.holds(condition_name, instruction.sources[source_index], swizzle)

    def forget(self, replaced: Instruction | None = None) -> None:
        """Call it after every rewrite, once that has moved the uses of `replaced` to another value.

        Without an argument everything is forgotten: right after a whole pass, but quadratic after every rewrite.
        """
        if replaced is None:
            self.domain.clear()
        else:
            self.domain.repair(replaced)
