"""Runs one rule file, in a process of its own: `python -m nirverify.rules.child`, in a scratch folder."""

from __future__ import annotations

import gc
import os
import pickle
import sys
import warnings
from types import ModuleType
from typing import Any

from nirverify.rules import confine, standins
from nirverify.rules.extras import Foreign, IgnoreExact, TestStatus, When
from nirverify.rules.program import Program, Reading


def main() -> None:
    """Reads the file `request`, and writes to `reply` a failure's (cause, line) or None, the entries and the sites."""
    with open("request", "rb") as request:
        file, source, sizes, seconds, memory = pickle.load(request)
    confine.limit_process(seconds, memory)
    with open("reply", "wb") as reply:
        try:
            _Pickler(reply).dump((None, *_run(file, source, sizes)))
        except BaseException as error:
            failure = _failure(error, file)
            reply.seek(0)
            pickle.dump((failure, [], []), reply)
    # Neither the file's threads nor its exit handlers hold us up.
    os._exit(0)


def _run(file: str, source: bytes, sizes: dict[str, list[int]]) -> Reading:
    warnings.simplefilter("ignore")
    gc.disable()
    program = Program(file, source)
    gc.freeze()
    gc.enable()

    passes = standins.install(file, sizes)
    confine.supply_arguments(file)
    confine.discard_writes()
    sys.path.insert(0, os.path.dirname(file))
    module = sys.modules["__main__"] = ModuleType("__main__")
    return program.run(vars(module), passes)


def _failure(error: BaseException, file: str) -> tuple[str, int]:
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
    main()
