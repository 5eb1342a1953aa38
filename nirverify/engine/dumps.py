"""Finds the dumps that the user names, and opens them."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple

from nirverify.errors import InputError, Place

STANDARD_INPUT = Path("-")
MAX_BYTES = 32 << 20  # of one shader, which takes some 30 times as much memory
BLOCK_BYTES = 1 << 18
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}

_SIGNS = ("shader: MESA_SHADER_", "block b0:", "block block_0:")
_NIR = re.compile(rb"shader: MESA_SHADER_[A-Z_]+[\r\n\x1b]|block (b|block_)0:")
_OVERLAP = 256  # longer than a sign in any encoding
_HEAD_BYTES = 4096
_OTHER_COMPRESSIONS = (
    (rb"\x1f\x8b\x08", "it is compressed with gzip, so its name must end in .gz"),
    (rb"\xfd7zXZ\0", "it is compressed with xz, so its name must end in .xz"),
    (rb"BZh\d1AY&SY", "it is compressed with bzip2, so its name must end in .bz2"),
    (rb"\x28\xb5\x2f\xfd", "it is compressed with zstd; decompress it"),
    (rb"\x04\x22\x4d\x18", "it is compressed with lz4; decompress it"),
)
_WRAPPED_TEXT = (
    (rb"\xff\xfe|\xfe\xff|\0\0\xfe\xff|\0{0,3}(?:[^\0]\0{1,3}){8}", "it is UTF-16 or UTF-32; convert it to UTF-8"),
    (rb"(?s:.{257})ustar[\0 ]", "it is a tar archive; unpack it"),
)


class DumpFile(NamedTuple):
    name: str  # as shown
    relative: Path  # below the directory that was named, or else the file's own name
    path: Path


class Found(NamedTuple):
    files: list[DumpFile]
    passed_over: list[Path]  # the files under a directory that hold no NIR


@contextmanager
def _opened(path: Path, name: str) -> Iterator[IO[bytes]]:
    if path == STANDARD_INPUT and sys.stdin is None:
        raise InputError("cannot read: it is closed", Place(name))
    try:
        opener = COMPRESSIONS.get(path.suffix, open)
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else opener(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"cannot read: {getattr(error, 'strerror', None) or error}", Place(name)) from error


def _cause(head: bytes, causes: Sequence[tuple[bytes, str]]) -> str | None:
    return next((cause for start, cause in causes if re.match(start, head)), None)


def blocks(file: DumpFile) -> Iterator[bytes]:
    """The text, a block at a time. A block ends with a line, unless that line is longer than a block."""
    with _opened(file.path, file.name) as stream:
        block = stream.read(BLOCK_BYTES)
        if cause := _cause(block, _OTHER_COMPRESSIONS + _WRAPPED_TEXT):
            raise InputError(f"cannot read: {cause}", Place(file.name))
        while block:
            yield block + stream.readline(BLOCK_BYTES)
            block = stream.read(BLOCK_BYTES)


def _may_hold_nir(path: Path) -> bool:
    """Also true of what may hide NIR in a form that we cannot read, so that reading it names the cause."""
    with _opened(path, str(path)) as stream:
        block = stream.read(_HEAD_BYTES)
        if _cause(block, _OTHER_COMPRESSIONS):
            return True
        is_wrapped = _cause(block, _WRAPPED_TEXT)
        if not is_wrapped and b"\0" in block.lstrip(b"\0")[:64]:  # a rotated log may begin with zeros
            return not block.startswith(b"\x7fELF") and bool(_NIR.search(block))  # a core file may hold a log
        tail = b""
        while block:
            text = tail + (block.replace(b"\0", b"") if is_wrapped else block)
            if any(sign.encode() in text for sign in _SIGNS) and _NIR.search(text):
                return True
            tail, block = text[-_OVERLAP:], stream.read(BLOCK_BYTES)
    return False


def _files_under(directory: Path) -> list[Path]:
    def unreadable(error: OSError) -> None:
        raise InputError(f"cannot read the directory: {error.strerror}", Place(error.filename))

    paths: list[Path] = []
    visited = set()
    for folder, folders, names in os.walk(directory, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths += [Path(folder, name) for name in names if not name.startswith(".")]
    # Reading a pipe or a device might never end. A broken link stays, to be reported.
    return sorted(path for path in paths if os.path.isfile(path) or not os.path.exists(path))


def search(paths: Sequence[Path]) -> Found:
    """Under a directory: each `.nir` file, and each other text file that looks as if it held NIR."""
    found = Found([], [])
    for path in dict.fromkeys(paths):
        if path == STANDARD_INPUT:
            found.files.append(DumpFile("<stdin>", Path("stdin.nir"), path))
        elif os.path.isdir(path):
            before = len(found.files)
            for file in _files_under(path):
                if file.suffix == ".nir" or _may_hold_nir(file):
                    found.files.append(DumpFile(str(file), file.relative_to(path), file))
                else:
                    found.passed_over.append(file)
            if len(found.files) == before:
                raise InputError("no NIR dumps in this directory", Place(str(path)))
        else:
            found.files.append(DumpFile(str(path), Path(path.name), path))
    return found


def find_dumps(paths: Sequence[Path]) -> list[DumpFile]:
    return search(paths).files
