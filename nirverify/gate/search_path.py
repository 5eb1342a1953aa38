"""Makes an old revision's rule files import that revision's helpers, and never today's."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def imports_from(copy: Path, top: Path, kept: Sequence[Path] = ()) -> Iterator[None]:
    """For the child processes, `copy` takes the place of the checkout `top`, but for the folders in `kept`.

    A folder of PYTHONPATH outside the checkout has no history, so it is left out unless it holds installed packages.
    """
    folders = [Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    installed = [folder for folder in folders if any(folder.glob("*.dist-info"))]
    search_path = [Path(__file__).with_name("site")]
    for folder in folders:
        if folder in installed:
            search_path.append(folder)
        elif folder.is_relative_to(top):
            search_path.append(copy / folder.relative_to(top))
    exempt = [os.path.join(folder, "") for folder in (*installed, *kept)]
    wanted = {
        "PYTHONPATH": os.pathsep.join(map(str, search_path)),
        "NIRVERIFY_REVISION": json.dumps([os.path.join(top, ""), str(copy), exempt]),
    }
    before = {name: os.environ[name] for name in wanted if name in os.environ}
    os.environ.update(wanted)
    try:
        yield
    finally:
        for name in wanted:
            del os.environ[name]
        os.environ.update(before)
