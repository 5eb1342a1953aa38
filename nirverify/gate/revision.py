"""An old revision's files, read from git's objects alone: the work tree and the index are never touched."""

from __future__ import annotations

import io
import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from nirverify.audit import source
from nirverify.audit.condition_headers import HEADER
from nirverify.errors import InputError, Place
from nirverify.gate.config import NAME
from nirverify.rules.limits import FILE_BYTES

_DIALECT_FILES = (source.VERSION, source.MATCHER, source.CONDITIONS, *source.R300_CONDITIONS, NAME)
_DATA = (".csv", ".h", ".json", ".toml", ".txt", ".yaml", ".yml")
# A hook inherits these for the directory that it starts in, and they would misplace the top of the tree.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_SHALLOW = (
    "; this clone is shallow, so fetch it first: `git fetch --depth=1 origin COMMIT`, `git fetch --unshallow`,"
    " or GIT_DEPTH: 0 in GitLab CI"
)


class _GitError(InputError):
    pass


def _git(folder: Path, *arguments: str, request: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], input=request, capture_output=True, env=environment)
    except OSError as error:
        raise InputError(f"--since needs git, which cannot be run: {error.strerror}") from None
    if done.returncode:
        raise _GitError(f"git says: {os.fsdecode(done.stderr).strip()}", Place(str(folder)))
    return done.stdout


def _word(folder: Path, *arguments: str) -> str:
    """Git's one-line answer, or nothing if it fails."""
    try:
        return os.fsdecode(_git(folder, *arguments)).strip()
    except _GitError:
        return ""


def _top_of(folder: Path) -> Path:
    try:
        return Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).rstrip("\n")).resolve()
    except _GitError as error:
        cause = f"--since needs the rules to be in a git checkout; outside one, use --baseline ({error.cause})"
        raise InputError(cause, error.place) from None


def tops_of(folders: Collection[Path]) -> set[Path]:
    """The checkouts that hold some of the folders."""
    return {Path(top).resolve() for folder in folders if (top := _word(folder, "rev-parse", "--show-toplevel"))}


class Checkouts:
    """Asks git about each folder, and about each checkout, once."""

    def __init__(self, meant: Collection[Path]) -> None:
        self._meant, self._top_of = meant, cache(_top_of)
        self._above = cache(lambda top: _word(top, "rev-parse", "--show-superproject-working-tree"))

    def of(self, folder: Path) -> Path:
        """That in which a revision's name is looked up: for a submodule, the outermost of `meant` that has it."""
        chain = [self._top_of(folder)]
        while above := self._above(chain[-1]):
            chain.append(Path(above).resolve())
        return next((top for top in reversed(chain) if top in self._meant), chain[0])


def _commit(top: Path, name: str) -> str:
    return _word(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")


@dataclass(frozen=True)
class Revision:
    top: Path
    commit: str | None  # None: before the first commit
    lacking: dict[Path, str] = field(default_factory=dict)  # submodules whose commit `unpack` did not find

    @classmethod
    def find(cls, top: Path, name: str) -> Revision:
        """As with `git diff`, `main...` and `main...HEAD` are the point where HEAD left `main`."""
        base, dots, tip = name.partition("...")
        if tip and _commit(top, tip) != _commit(top, "HEAD"):
            cause = f"{tip!r} is not what is checked out, and only the work tree is judged; write {base}...HEAD"
            raise InputError(cause, Place(str(top)))
        commit = _commit(top, base)
        cause = f"git knows no commit {base!r}" + "; for a branch's changes, write BASE...HEAD" * (".." in base)
        if commit and dots:
            commit, cause = _word(top, "merge-base", commit, "HEAD"), f"{base!r} and HEAD have no commit in common"
        if commit.isalnum() or (name == "HEAD" and _word(top, "symbolic-ref", "HEAD")):
            return cls(top, commit or None)
        is_shallow = _word(top, "rev-parse", "--is-shallow-repository") == "true"
        raise InputError(cause + _SHALLOW * is_shallow, Place(str(top)))

    def has_todays_names(self, ignored: Path | None) -> bool:
        """Whether the work tree has gained and lost no file, but for what git ignores and the folder `ignored`."""
        if not self.commit or (self.top / ".gitmodules").exists():
            return False
        others = _git(self.top, "ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1]
        folder = ignored and ignored.resolve()
        if not all(folder and (self.top / os.fsdecode(name)).is_relative_to(folder) for name in others):
            return False
        return not _git(self.top, "diff-index", "--name-only", "--diff-filter=m", self.commit, "--")

    def unpack(self, destination: Path, named: set[PurePosixPath]) -> list[PurePosixPath]:
        """Writes and lists the named files, all Python, data beside the named, and what decides the dialect."""
        return self._unpack(PurePosixPath(), self.commit, destination, named) if self.commit else []

    def _unpack(
        self, prefix: PurePosixPath, commit: str, destination: Path, named: set[PurePosixPath]
    ) -> list[PurePosixPath]:
        repository = self.top / prefix
        folders = {str(file.parent) for file in named} | {"."}
        names = set(map(str, named))
        endings = (".py", *[f"/{name}" for name in _DIALECT_FILES])
        blobs, written = {}, []
        for row in filter(None, _git(repository, "ls-tree", "-r", "-z", commit).split(b"\0")):
            head, _, name = os.fsdecode(row).partition("\t")
            name = f"{prefix}/{name}".removeprefix("./")
            is_data = name.endswith(_DATA) and (name.rpartition("/")[0] or ".") in folders
            is_header = HEADER.fullmatch(name[name.rfind("src/") :])
            if ".." in name.split("/"):
                continue
            if head.startswith("100") and (is_data or is_header or name in names or f"/{name}".endswith(endings)):
                blobs[PurePosixPath(name)] = head.split()[2]
            elif head.startswith("160") and os.path.exists(self.top / name / ".git"):
                if _commit(self.top / name, pinned := head.split()[2]):
                    written += self._unpack(PurePosixPath(name), pinned, destination, named)
                else:
                    self.lacking[self.top / name] = pinned
        reply = io.BytesIO(_git(repository, "cat-file", "--batch", request="\n".join([*blobs.values(), ""]).encode()))
        for path in blobs:
            size = reply.readline().split()[-1]
            if not size.isdigit():
                raise InputError(f"git lacks {path} of commit {commit[:12]}; fetch it", Place(str(repository)))
            content = reply.read(int(size) + 1)[:-1]
            if len(content) <= FILE_BYTES:
                (destination / path).parent.mkdir(parents=True, exist_ok=True)
                (destination / path).write_bytes(content)
                written.append(path)
        return written
