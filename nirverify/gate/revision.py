"""An old revision's files, read from git's objects alone: the work tree and the index are never touched."""

from __future__ import annotations

import io
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nirverify.audit import source
from nirverify.errors import InputError, Place
from nirverify.rules.limits import FILE_BYTES

_DIALECT_FILES = (source.VERSION, source.MATCHER, source.CONDITIONS, *source.R300_CONDITIONS)
_DATA = (".csv", ".json", ".toml", ".txt", ".yaml", ".yml")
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


def top_of(folder: Path) -> Path:
    try:
        return Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).rstrip("\n")).resolve()
    except _GitError as error:
        cause = f"--since needs the rules to be in a git checkout; outside one, use --baseline ({error.cause})"
        raise InputError(cause, error.place) from None


@dataclass(frozen=True)
class Revision:
    top: Path
    commit: str | None  # None: before the first commit

    @classmethod
    def find(cls, top: Path, name: str) -> Revision:
        """As with `git diff`, `main...` is the point where HEAD left `main`."""
        base = name.removesuffix("...")
        commit = _word(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}")
        cause = f"git knows no commit {base!r}"
        if commit and base != name:
            commit, cause = _word(top, "merge-base", commit, "HEAD"), f"{base!r} and HEAD have no commit in common"
        if commit.isalnum() or (name == "HEAD" and _word(top, "symbolic-ref", "HEAD")):
            return cls(top, commit or None)
        is_shallow = _word(top, "rev-parse", "--is-shallow-repository") == "true"
        raise InputError(cause + _SHALLOW * is_shallow, Place(str(top)))

    def unpack(self, destination: Path, rule_files: set[PurePosixPath]) -> list[PurePosixPath]:
        """Writes and lists what rule files may need: all Python, data beside them, and what decides the dialect."""
        if self.commit is None:
            return []
        folders = {str(file.parent) for file in rule_files if file.parent.parts} | {""}
        named = set(map(str, rule_files))
        endings = (".py", *[f"/{name}" for name in _DIALECT_FILES])
        blobs = {}
        for row in filter(None, _git(self.top, "ls-tree", "-r", "-z", self.commit).split(b"\0")):
            head, _, name = os.fsdecode(row).partition("\t")
            is_data = name.endswith(_DATA) and name.rpartition("/")[0] in folders
            if head.startswith("100") and (is_data or name in named or f"/{name}".endswith(endings)):
                blobs[PurePosixPath(name)] = head.split()[2]
        reply = io.BytesIO(_git(self.top, "cat-file", "--batch", request="\n".join([*blobs.values(), ""]).encode()))
        written = []
        for path in blobs:
            size = reply.readline().split()[-1]
            if not size.isdigit():
                raise InputError(f"git lacks {path} of commit {self.commit[:12]}; fetch it", Place(str(self.top)))
            content = reply.read(int(size) + 1)[:-1]
            if len(content) <= FILE_BYTES and ".." not in path.parts:
                (destination / path).parent.mkdir(parents=True, exist_ok=True)
                (destination / path).write_bytes(content)
                written.append(path)
        return written
