"""The standard streams and the signals of the program."""

from __future__ import annotations

import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn, TextIO

from nirverify.files import STOP_SIGNALS, Stream

_RETRY_SECONDS = 0.01


def open_streams() -> None:
    """Output is whole or an error, whatever the environment says about buffers and encodings."""
    for descriptor in range(3):
        try:
            os.fstat(descriptor)
        except OSError:  # closed, so the next file would take its number
            os.set_inheritable(os.open(os.devnull, os.O_WRONLY), True)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115 - reading it is an error
    sys.stdout, sys.stderr = _writer(1, sys.stdout), _writer(2, sys.stderr)


def _writer(descriptor: int, given: TextIO | None) -> TextIO:
    encoding = given.encoding if given else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(Stream(descriptor)), encoding, "backslashreplace", line_buffering=True)


class _Stopped(BaseException):
    pass


def _unwind(*_: object) -> NoReturn:
    raise _Stopped


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal to stop unwinds the block, which removes temporary files, and then ends the process."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # `timeout` sends two, and the second must not break off the cleaning
            _unwind()

    def unraisable(event: sys.UnraisableHookArgs) -> None:
        if event.exc_type is _Stopped:  # it met a destructor, which swallows it
            signal.signal(signal.SIGALRM, _unwind)
            signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
        else:
            sys.__unraisablehook__(event)

    sys.unraisablehook = unraisable
    handled = [number for number in STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]  # see nohup
    try:
        try:
            for number in handled:
                signal.signal(number, stop)
            yield
        finally:
            for number in handled:
                signal.signal(number, signal.SIG_DFL)
    finally:
        if received:
            if received[0] != signal.SIGINT:
                signal.signal(received[0], signal.SIG_DFL)
                signal.raise_signal(received[0])
            os._exit(128 + received[0])
