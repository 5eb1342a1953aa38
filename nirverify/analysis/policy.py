"""Where rewriting follows Mesa, and where it does only what is proved."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    proved_rules_only: bool  # a rule fires only if it passes `check`
    checked_shapes_only: bool  # and only at the bit sizes and vector widths that `check` covers
    proved_analyses: bool  # otherwise ranges and bits used are Mesa's answers, right or wrong
    to_fixed_point: bool  # with folding and clean-up; otherwise one run of the matcher, in Mesa's order


PROVED = Policy(proved_rules_only=True, checked_shapes_only=True, proved_analyses=True, to_fixed_point=True)
AS_MESA = Policy(proved_rules_only=False, checked_shapes_only=False, proved_analyses=False, to_fixed_point=False)
