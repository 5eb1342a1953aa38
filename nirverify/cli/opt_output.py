"""Where `nirverify opt` writes its NIR."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import click

from nirverify.engine.dumps import COMPRESSIONS, STANDARD_INPUT, DumpFile
from nirverify.engine.job import PieceResult
from nirverify.engine.spool import Spool, scratch_space
from nirverify.errors import InputError, Place
from nirverify.files import refuse_overwrite, replace_atomically


def _source(file: DumpFile) -> Path:
    return Path("/dev/stdin") if file.path == STANDARD_INPUT else file.path


def _is_in_place(file: DumpFile, target: Path) -> bool:
    target = Path(os.path.realpath(target))
    return os.path.isfile(target) and os.path.exists(_source(file)) and target.samefile(_source(file))


def targets_of(output: Path, dumps: Sequence[Path], files: Sequence[DumpFile]) -> list[Path]:
    if len(files) == 1 and not os.path.isdir(output) and not os.path.isdir(dumps[0]):
        return [output]
    if os.path.exists(output) and not os.path.isdir(output):
        raise InputError("several dumps need a directory to go to", Place(str(output)))
    name, count = Counter(file.relative for file in files).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} dumps are named {name}, so they cannot all be written here", Place(str(output)))
    return [output / file.relative for file in files]


def protect(targets: Sequence[Path], files: Sequence[DumpFile], other_inputs: Sequence[Path]) -> None:
    """Of all the inputs, a dump's result may replace only that dump."""
    kept = [_source(file) for file, target in zip(files, targets, strict=True) if not _is_in_place(file, target)]
    refuse_overwrite(targets, [*kept, *other_inputs])


class Output:
    """Takes the pieces in order, and writes nothing before `finish`. Without targets, for standard output."""

    def __init__(self, files: Sequence[DumpFile], targets: Sequence[Path] | None, spool: Spool) -> None:
        self.files, self.targets, self.spool = files, targets, spool
        self.bounds = [0]

    def add(self, result: PieceResult) -> None:
        if result.content is not None:
            self.spool.add(result.content)
            if result.is_last:
                others_follow = self.targets is None and len(self.bounds) < len(self.files)
                self.spool.add(b"\n" * (others_follow and not result.content.endswith(b"\n")))
                self.bounds.append(self.spool.size)

    def finish(self, failed: bool) -> list[str]:
        """Returns the dumps that a failed run left as they were."""
        if self.targets is None:
            for block in self.spool.blocks():
                click.echo(block, nl=False)
            return []
        kept = []
        for index, (file, target) in enumerate(zip(self.files, self.targets, strict=True)):
            if failed and _is_in_place(file, target):
                kept.append(str(target))
            else:
                self._write(target, *self.bounds[index : index + 2])
        return kept

    def _write(self, target: Path, start: int, end: int) -> None:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write: {error.strerror}", Place(str(target))) from error
        compressed = COMPRESSIONS.get(target.suffix)
        with scratch_space(), tempfile.TemporaryFile() as content:
            with compressed(content, "wb") if compressed else nullcontext(content) as stream:
                stream.writelines(self.spool.blocks(start, end))
            content.flush()
            replace_atomically(target, content)
