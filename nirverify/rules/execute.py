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
from nirverify.rules.arguments import CommandLine
from nirverify.rules.extras import Foreign, IgnoreExact, TestStatus, When
from nirverify.rules.program import Program


def _run(file: str, source: bytes, sizes: dict[str, list[int]], picks: list[int]) -> bytes:
    """Replies with the reading or the failure, how the command line came about, and the files that were imported."""
    warnings.simplefilter("ignore")
    gc.disable()
    program = Program(file, source)
    gc.freeze()
    gc.enable()
    gc.set_threshold(100_000)  # little of what a rule file makes is garbage

    passes = standins.install(file, sizes)
    line = CommandLine(picks)
    line.install(file)
    sys.path[:0] = [os.path.dirname(file), os.path.dirname(os.path.realpath(file))]
    module = sys.modules["__main__"] = ModuleType("__main__")
    ours = set(sys.modules)
    reading = failure = None
    try:
        reading = program.run(vars(module), passes, line.names)
    except BaseException as error:
        if not line.alternatives:
            raise
        failure = _failure(error, file)
    imported = [os.path.realpath(name) for name in child.module_files(sys.modules.keys() - ours)]
    reply = io.BytesIO()
    _Pickler(reply).dump((reading, failure, line.refused, line.alternatives, line.chosen, imported))
    return reply.getvalue()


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
    if isinstance(error, FileNotFoundError) and error.filename and not os.path.isabs(str(error.filename)):
        cause += "; the file starts in an empty directory, so build the path from __file__"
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
    argparse.ArgumentParser()  # imports what a parser needs, once for all files
    child.serve(_run, _failure)
