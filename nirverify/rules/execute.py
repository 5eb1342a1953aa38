"""Executes one rule file and collects its rules. This module is the program of a child process."""

from __future__ import annotations

import argparse
import gc
import io
import os
import pickle
import sys
import warnings
from types import ModuleType
from typing import Any

from nirverify import child
from nirverify.rules import standins
from nirverify.rules.extras import Foreign, IgnoreExact, TestStatus, When
from nirverify.rules.program import Program


def _run(file: str, source: bytes, sizes: dict[str, list[int]]) -> bytes:
    warnings.simplefilter("ignore")
    gc.disable()
    program = Program(file, source)
    gc.freeze()
    gc.enable()

    passes = standins.install(file, sizes)
    _supply_arguments(file)
    sys.path.insert(0, os.path.dirname(file))
    module = sys.modules["__main__"] = ModuleType("__main__")
    reply = io.BytesIO()
    _Pickler(reply).dump(program.run(vars(module), passes))
    return reply.getvalue()


def _supply_arguments(file: str) -> None:
    """Gives each argument that the file requires a value; by default, a path in the scratch folder."""
    sys.argv = [file, *(f"argument{index}" for index in range(1, 5))]
    parse = argparse.ArgumentParser.parse_known_args

    def parse_known_args(parser: argparse.ArgumentParser, args: Any = None, namespace: Any = None) -> Any:
        if args is not None:
            return parse(parser, args, namespace)
        words: list[str] = []
        for action in parser._actions:
            if action.required:
                value = str(next(iter(action.choices or ["1" if action.type in (int, float) else action.dest])))
                words += action.option_strings[:1]
                words += [value] * (action.nargs if isinstance(action.nargs, int) else 1)
        return parse(parser, words, namespace)

    argparse.ArgumentParser.parse_known_args = parse_known_args  # type: ignore[assignment, method-assign]


def _failure(error: BaseException, file: str) -> child.Failure:
    # A file may catch an error, print it and exit.
    if isinstance(error, SystemExit) and error.__context__:
        error = error.__context__
    if isinstance(error, SyntaxError) and error.filename in (file, None):
        return f"syntax error: {error.msg}", error.lineno or 0
    line, frame = 0, error.__traceback__
    while frame:
        line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == file else line
        frame = frame.tb_next
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, NameError) and error.name:
        cause += f"; for a rule's variable, write '{error.name}' or define {error.name} = '{error.name}'"
    causes: dict[type, str] = {
        MemoryError: "the file is nested too deeply or needs more memory than the limit",
        RecursionError: "the file or its rules are nested too deeply",
        SystemExit: f"the file exited with {error}",
    }
    if isinstance(error, TypeError) and "'tuple' object is not callable" in cause:
        cause += "; is a comma missing between two rules?"
    return causes.get(type(error), cause), line


class _Pickler(pickle.Pickler):
    """Sends plain data, so that the parent imports and runs nothing of the file's."""

    def reducer_override(self, value: Any) -> Any:
        ours = (Foreign, IgnoreExact, TestStatus, When)
        if type(value) in ours or any(value is kind for kind in (*ours, *_PLAIN, getattr)):
            return NotImplemented
        for kind, convert in _PLAIN.items():
            if isinstance(value, kind):
                return kind, (convert(value),)
        return Foreign, (type(value).__name__,)


_PLAIN: dict[type, Any] = {tuple: tuple, list: list, int: int, float: float, str: str.__str__}

if __name__ == "__main__":
    child.serve(_run, _failure)
