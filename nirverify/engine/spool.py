"""Output that waits on disk until the run is over, when it is known whether and where it may be written."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from nirverify.errors import InputError, Place

_IN_MEMORY = 1 << 20


@contextmanager
def scratch_space() -> Iterator[None]:
    """Names the place and cause where a temporary file fails."""
    try:
        yield
    except OSError as error:
        cause = f"cannot keep the output here until the run ends: {error.strerror}; set TMPDIR to another place"
        raise InputError(cause, Place(tempfile.tempdir or "TMPDIR")) from error


class Spool:
    def __init__(self) -> None:
        self.size = 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 - closed in close

    def add(self, content: bytes) -> None:
        with scratch_space():
            self._file.seek(self.size)
            self.size += self._file.write(content)
            self._file.flush()

    def blocks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        end = self.size if end is None else end
        for at in range(start, end, _IN_MEMORY):
            with scratch_space():
                self._file.seek(at)
                block = self._file.read(min(_IN_MEMORY, end - at))
            yield block

    def close(self) -> None:
        with suppress(OSError):  # what is still unwritten has been reported
            self._file.close()
