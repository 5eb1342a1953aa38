"""Writing files so that neither a slip in the call, a kill nor a full disk loses one."""

from __future__ import annotations

import io
import os
import re
import select
import shutil
import signal
import stat
import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from nirverify import reads
from nirverify.errors import InputError, Place

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_STREAMS = {1: "standard output", 2: "standard error"}
_MOST_LINKS = 40
_SOURCES = {".py": "Python source", ".toml": "settings"}
_BASELINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*#\s*nirverify baseline")


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raises if an output is the same file as an input, as one that was read so far, or as another output.

    Nor may it replace a rule file, settings or a baseline of some other run.
    """
    taken = {_identity(path): f"the input {path}" for path in (*reads.so_far(), *inputs)}
    # Any number of outputs may be added to an open file, but none may replace it.
    shared = {_identity(Path(f"/dev/fd/{number}")): f"the file that takes {name}" for number, name in _STREAMS.items()}
    for path in outputs:
        identity, is_open = _identity(path), _descriptor(path) is not None
        if identity is not None and (other := taken.get(identity) or (not is_open and shared.get(identity))):
            raise InputError(f"writing here would overwrite {other}; name another file", Place(str(path)))
        if kind := _hand_written(Path(os.path.realpath(path))):
            raise InputError(f"writing here would overwrite {kind}; name another file", Place(str(path)))
        (shared if is_open else taken)[identity] = f"the other output {path}"


def _hand_written(path: Path) -> str | None:
    """What the file is, if it is of a kind that we read and that no output has."""
    if not os.path.isfile(path):
        return None
    if path.suffix in _SOURCES:
        return _SOURCES[path.suffix]
    with suppress(OSError), path.open("rb") as file:
        return "a baseline" if _BASELINE.match(file.read(256)) else None
    return None


def refuse_read_only(path: Path) -> None:
    """A rename would not ask the file, and root may write anything, so the bits are read too."""
    if (status := _status(path)) and not (status.st_mode & 0o222 and os.access(os.path.realpath(path), os.W_OK)):
        raise InputError("cannot write: the file is read-only", Place(str(path)))


def _status(path: Path) -> os.stat_result | None:
    for name in (path, os.path.realpath(path)):  # `absent/../file` is written as `file`
        with suppress(OSError):
            return os.stat(name)
    return None


def _identity(path: Path) -> Hashable | None:
    """Equal for all names of one file. None for a device or a pipe, which a write cannot lose."""
    if (status := _status(path)) is None:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _descriptor(path: Path) -> int | None:
    """Its number, if the path names a file that is open already, as /dev/stdout does."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name) if os.path.lexists(path) else None
        if not os.path.islink(path):
            break
        path = path.parent / path.readlink()
    return None


class Stream(io.FileIO):
    """An open descriptor. That the reader of a standard stream left, as `head` does, is no failure."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)

    def write(self, content: Any, /) -> int:
        try:
            while (written := super().write(content)) is None:  # a full pipe that somebody made non-blocking
                select.select([], [self], [])
        except BrokenPipeError:
            if self.fileno() not in _STREAMS:
                raise
            return len(content)
        return written


def replace_atomically(path: Path, source: bytes | IO[bytes]) -> None:
    """The file keeps its permissions, its owner and its links. One that is open already is added to."""
    content = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        status = _status(path)
        if (descriptor := _descriptor(path)) is not None:
            with io.BufferedWriter(Stream(descriptor)) as stream:
                _copy(content, stream)
        elif status and not stat.S_ISREG(status.st_mode):
            with path.open("wb") as device:
                _copy(content, device)
        else:
            refuse_read_only(path)
            with signals_held():
                _replace(Path(os.path.realpath(path)), status, content)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Place(str(path))) from error


def _copy(content: IO[bytes], file: IO[bytes], start: int = 0) -> None:
    content.seek(start)
    shutil.copyfileobj(content, file)


@contextmanager
def signals_held() -> Iterator[None]:
    """A request to stop waits until the block is done."""
    # A mask would not do: the signal would go to a thread of numpy's, and Python would still run the handler here.
    held: list[int] = []
    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, frame: held.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
        for pending in held:
            signal.raise_signal(pending)


def _replace(target: Path, status: os.stat_result | None, content: IO[bytes]) -> None:
    copy = target.with_name(f".nirverify-{os.urandom(6).hex()}.tmp")
    try:
        with copy.open("xb") as file:
            can_stand_in = status is None or _make_like(copy, target, status)
            _copy(content, file)
            file.flush()
            os.fsync(file.fileno())
        os.utime(copy)
        if can_stand_in:
            copy.replace(target)
            return
        _extend(target, content)
    except BaseException:
        copy.unlink(missing_ok=True)
        raise
    try:
        with target.open("r+b") as file:
            _copy(content, file)
            file.truncate()
            os.fsync(file.fileno())
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}; the whole new content is in {copy}") from error
    copy.unlink()


def _make_like(copy: Path, target: Path, status: os.stat_result) -> bool:
    """Whether a rename of the copy would now change nothing but the content."""
    shutil.copystat(target, copy)
    with suppress(OSError):
        os.chown(copy, status.st_uid, status.st_gid)
    made = copy.stat()
    return (made.st_uid, made.st_gid, made.st_nlink) == (status.st_uid, status.st_gid, status.st_nlink)


def _extend(target: Path, content: IO[bytes]) -> None:
    """Takes the room that the content needs, so that a full disk is met while the old content is whole."""
    size = target.stat().st_size
    try:
        with target.open("ab") as file:
            _copy(content, file, size)
    except OSError:
        os.truncate(target, size)
        raise
