"""Gives rules to a tree's own nir_algebraic.py. This module is also the program of the child process."""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import json
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from nirverify import child
from nirverify.rules import limits
from nirverify.rules.extras import IgnoreExact, TestStatus, When


def ask_generator(path: Path, rules: Sequence[object]) -> bytes:
    """As JSON: for each rule, why it is refused, and the words that were taken for names of condition functions."""
    return child.run(__name__, path, rules, seconds=limits.FILE_SECONDS, memory=limits.FILE_MEMORY)


class _Absent(ModuleType):
    """Stands for Mako and the automaton, which only the C text needs."""

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__("absent")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: object, **__: object) -> Any:
        return self


class _Lacks(Exception):
    pass


def _run(file: str, rules: Sequence[Any]) -> bytes:
    gc.disable()
    sys.path.insert(0, os.path.dirname(file))
    sys.modules["mako"] = sys.modules["mako.template"] = _Absent()
    generator: Any = importlib.import_module("nir_algebraic")
    generator.TreeAutomaton = _Absent()
    return json.dumps([_answer(generator, rule) for rule in rules]).encode()


def _answer(generator: Any, rule: Any) -> tuple[str, list[str]]:
    said = io.StringIO()
    try:
        with contextlib.redirect_stderr(said):
            (built,) = generator.AlgebraicPass("trial", [_translated(generator, rule)]).xforms
    except _Lacks as lacking:
        return f"it has no {lacking}", []
    except (SystemExit, Exception) as error:
        # It prints the exception that a rule raises, or else a complaint, and exits.
        lines = (said.getvalue() or traceback.format_exc()).strip().splitlines()
        if lines[-1] == "AssertionError":
            return next((line.strip() for line in reversed(lines) if line.lstrip().startswith("assert")), lines[-1]), []
        return lines[0] if isinstance(error, SystemExit) and not lines[0].startswith("Failed") else lines[-1], []
    if not isinstance(built.condition, str):
        return "it takes the third element for the condition; write 'true' there", []
    return "", _conditions([built.replace, built.search])


def _translated(generator: Any, raw: Any) -> Any:
    def member(*names: str) -> Any:
        for name in names:
            if hasattr(generator, name):
                return getattr(generator, name)
        raise _Lacks(names[0])

    if isinstance(raw, tuple | list):
        return tuple([item if type(item) is str else _translated(generator, item) for item in raw])
    if isinstance(raw, IgnoreExact):
        return member("ignore_exact")(*_translated(generator, raw.expression))
    if isinstance(raw, When):
        return member("when", "TransformCondExpr")(raw.expr)
    return member("TestStatus")[raw.name] if isinstance(raw, TestStatus) else raw


def _conditions(waiting: list[Any]) -> list[str]:
    words = []
    while waiting:
        if isinstance(condition := getattr(value := waiting.pop(), "cond", None), str):
            words += condition.strip("()").replace(" ", "").split(",")
        waiting += getattr(value, "sources", ())[::-1]
    return words


if __name__ == "__main__":
    child.serve(_run, lambda error, file: (f"{type(error).__name__}: {error}", 0))
