"""Keeps an honest rule file from doing harm in the child process. It is no sandbox for a hostile one."""

from __future__ import annotations

import argparse
import builtins
import io
import os
import signal
import sys
from typing import Any


def limit_process(seconds: int, memory: int) -> None:
    """Sets limits that the kernel enforces, so that they hold even inside a long call into C."""
    if sys.platform == "win32":
        return
    import fcntl
    import resource

    signal.alarm(seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
        memory = memory if allowed == resource.RLIM_INFINITY else min(memory, allowed)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # Standard input is a pipe that only the parent holds. When that closes, SIGIO ends this process.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def discard_writes() -> None:
    """Whatever is written to a file outside the scratch folder, which is the current one, goes nowhere."""
    scratch = os.getcwd() + os.sep
    real_open = open

    def open_harmlessly(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        writes = set(mode) & set("wax+") and not isinstance(file, int)
        if writes and not os.path.realpath(os.fsdecode(file)).startswith(scratch):
            file, mode = os.devnull, mode.replace("x", "w")
        return real_open(file, mode, *arguments, **options)

    builtins.open = io.open = open_harmlessly


def supply_arguments(file: str) -> None:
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
