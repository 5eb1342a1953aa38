"""Replacing a file so that a kill or a full disk loses nothing."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from nirverify.errors import InputError, Place


def replace_atomically(path: Path, content: bytes) -> None:
    """Keeps the file's permissions, and writes through a symbolic link."""
    try:
        if path.exists() and not path.is_file():  # a device or a pipe, such as /dev/stdout
            path.write_bytes(content)
            return
        target = path.resolve()
        temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Place(str(path))) from error
