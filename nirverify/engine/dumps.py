"""Finds the dumps that the user names."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from nirverify.errors import InputError, Place
from nirverify.ir.read import read_dump
from nirverify.ir.shader import Dump
from nirverify.semantics.dialect import Dialect

MAX_BYTES = 256 << 20
STANDARD_INPUT = Path("-")
_NIR = re.compile(rb"shader: MESA_SHADER_[A-Z_]+[\r\n\x1b]|\bblock (b|block_)0:")


class DumpFile(NamedTuple):
    name: str  # as shown
    relative: Path  # below the directory that was named, or else the file's own name
    content: bytes

    def read(self, dialect: Dialect | None = None) -> Dump:
        return read_dump(self.content.decode("utf-8", "surrogateescape"), self.name, dialect)


def _content(path: Path) -> bytes:
    too_large = InputError(f"a dump may have at most {MAX_BYTES >> 20} MiB; split it", Place(str(path)))
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
            if path.is_file() and path.stat().st_size > MAX_BYTES:
                raise too_large
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", Place(str(path))) from error
    if len(content) > MAX_BYTES:
        raise too_large
    return content


def _may_hold_nir(content: bytes) -> bool:
    return b"\0" not in content[:512] and bool(_NIR.search(content))


def _files_under(directory: Path) -> Iterator[DumpFile]:
    for path in sorted(directory.rglob("*")):
        relative = path.relative_to(directory)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            content = _content(path)
            if path.suffix == ".nir" or _may_hold_nir(content):
                yield DumpFile(str(path), relative, content)


def find_dumps(paths: Sequence[Path]) -> list[DumpFile]:
    """Under a directory: each `.nir` file, and each other text file that looks as if it held NIR."""
    files = []
    for path in dict.fromkeys(paths):
        if path != STANDARD_INPUT and path.is_dir():
            found = list(_files_under(path))
            if not found:
                raise InputError("no NIR dumps in this directory", Place(str(path)))
            files += found
        else:
            name = "<stdin>" if path == STANDARD_INPUT else str(path)
            files.append(DumpFile(name, Path("stdin.nir" if path == STANDARD_INPUT else path.name), _content(path)))
    return files
