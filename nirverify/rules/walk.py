"""The Python files under a directory."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from nirverify.errors import InputError, Place

_ENVIRONMENT = ("bin", "include", "lib", "lib64", "share")
_LITTER = ("._", ".#")  # of macOS and Emacs


def python_files(directory: Path) -> list[Path]:
    """Links are followed last and no folder is entered twice, so a file goes by its own path if it has one here."""
    seen: set[str] = set()
    roots = [directory]

    def under(folder: Path) -> Iterator[Path]:
        if (real := os.path.realpath(folder)) in seen:
            return
        seen.add(real)
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in sorted(listing, key=lambda entry: entry.name)}
        skipped = _ENVIRONMENT if "pyvenv.cfg" in entries else ()
        folders: list[Path] = []
        for name, entry in entries.items():
            is_shown = not name.startswith(".") and name not in skipped
            if entry.is_symlink() and is_shown and "." not in name:
                entry.stat()  # a broken link may have led to a folder
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                if is_shown:
                    (roots if entry.is_symlink() else folders).append(folder / name)
            elif name.endswith(".py") and not name.startswith(_LITTER):
                if not stat.S_ISREG(entry.stat().st_mode):
                    raise InputError("cannot read it: not a regular file", Place(str(folder / name)))
                yield folder / name
        for below in folders:
            yield from under(below)

    try:
        return [file for root in roots for file in under(root)]
    except OSError as error:
        what = "follow the link" if os.path.islink(error.filename) else "read it"
        raise InputError(f"cannot {what}: {error.strerror}", Place(error.filename)) from None
