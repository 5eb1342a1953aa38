"""Writing files so that neither a slip in the call, a kill nor a full disk loses one."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Hashable, Iterable
from pathlib import Path

from nirverify.errors import InputError, Place


def refuse_overwrite(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raises if an output is the same file as an input or as another output."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in outputs:
        identity = _identity(path)
        if identity is not None and identity in taken:
            raise InputError(
                f"writing here would overwrite {taken[identity]}; name another file",
                Place(str(path)),
            )
        taken[identity] = f"the other output {path}"


def _identity(path: Path) -> Hashable | None:
    """Equal for all names of one file. None for a device or a pipe, which a write cannot lose."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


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
