"""Proves or refutes the algebraic rewrite rules of Mesa's NIR. docs/python.md describes this interface."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nirverify.api import InputError, Result, Verdict, check, prove
    from nirverify.z3_api import rule_to_z3, to_z3

__all__ = ["InputError", "Result", "Verdict", "check", "prove", "rule_to_z3", "to_z3"]


def __getattr__(name: str) -> object:
    # On demand, since the processes that run rule files import this package too.
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("nirverify.z3_api" if name.endswith("to_z3") else "nirverify.api"), name)
