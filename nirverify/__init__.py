"""Proves or refutes the algebraic rewrite rules of Mesa's NIR. docs/python.md describes this interface."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nirverify.api import InputError, Result, Verdict, check, prove

__all__ = ["InputError", "Result", "Verdict", "check", "prove"]


def __getattr__(name: str) -> object:
    # On demand, since the processes that run rule files import this package too.
    if name not in __all__:
        raise AttributeError(name)
    from nirverify import api

    return getattr(api, name)
