"""A remark that fails the gate."""

from __future__ import annotations

from dataclasses import dataclass

from nirverify.checker.results import Remark


@dataclass(frozen=True)
class FatalRemark(Remark):
    """Unless it is accepted, it fails the run as a finding does."""

    fatal: bool = True
