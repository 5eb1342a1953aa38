"""A meson build of Mesa, and compiling against it. Nothing is written into it."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nirverify.errors import InputError, Place

LIBNIR = "src/compiler/nir/libnir.a"
_NEEDED = (LIBNIR, "src/compiler/libcompiler.a", "src/util/libmesa_util.a")
_LIBRARIES = ("src/util/**/*.a", "src/c11/**/*.a", "subprojects/perfetto*/*.a")
_DEPENDENCIES = ("zlib", "libzstd", "libunwind", "perfetto", "sysprof-capture-4")  # those of libmesa_util.a
_WITH_A_FILE = ("-o", "-c", "-MF", "-MQ", "-MT")
_MOST_LINES = 12


class CompileError(InputError):
    said = ""  # all of it


@dataclass(frozen=True)
class Build:
    directory: Path
    tree: Path
    compiler: tuple[str, ...]  # with the flags of nir.c
    sources: tuple[Path, ...]  # of libnir.a

    @classmethod
    def at(cls, directory: Path) -> Build:
        database = directory / "compile_commands.json"
        if not database.is_file():
            raise InputError(
                "this is no meson build of Mesa, as it has no compile_commands.json; name the directory that "
                "`meson setup` made",
                Place(str(directory)),
            )
        try:
            entries = [x for x in json.loads(database.read_bytes()) if x["output"].startswith(f"{LIBNIR}.p/")]
            commands = {x["file"]: shlex.split(x["command"]) for x in entries}
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"meson did not write this ({error!r}); reconfigure", Place(str(database))) from None
        main = next((file for file in commands if PurePosixPath(file).name == "nir.c"), None)
        if main is None:
            raise InputError(
                "this build does not compile NIR; configure Mesa with -Dtools=nir or with a driver",
                Place(str(directory)),
            )
        if missing := [name for name in _NEEDED if not (directory / name).is_file()]:
            raise InputError(f"{missing[0]} is not built; run {_ninja(directory)}", Place(str(directory)))
        words = commands[main]
        flags = [
            word
            for previous, word in zip(["", *words], words, strict=False)
            if previous not in _WITH_A_FILE and word not in (*_WITH_A_FILE, "-MD", "-MMD")
        ]
        root = directory.resolve()
        return cls(root, (root / main).resolve().parents[3], tuple(flags), tuple(root / file for file in commands))

    def staleness(self) -> str | None:
        """Only a warning, since a fresh checkout is newer than a build that CI restores."""
        built = (self.directory / LIBNIR).stat().st_mtime
        for path in (*self.sources, *(self.tree / "src/compiler/nir").glob("*.h")):
            if path.exists() and path.stat().st_mtime > built:
                return f"{path.name} is newer than libnir.a, which is what is checked; run {_ninja(self.directory)}"
        return None

    def place_of(self, name: str) -> Place | None:
        """Where a function is defined, or else the file of that name."""
        start = f"\n{name}(".encode()
        for path in filter(Path.is_file, self.sources):
            if start in (text := path.read_bytes()) or path.stem == name:
                return Place(os.path.relpath(path), text.count(b"\n", 0, text.find(start) + 1) + 1)
        return None

    def identifiers(self, header: Path) -> frozenset[str]:
        """Every name that the header and what it includes mention."""
        text = self._compile(
            ["-E", "-dD", "-P", str(header)], f"Mesa's headers cannot be read; run {_ninja(self.directory)}"
        )
        return frozenset(re.findall(r"[A-Za-z_]\w*", text))

    def link(self, source: Path, includes: Path, program: Path) -> None:
        unit = program.with_suffix(".o")
        self._compile(
            ["-O0", f"-I{includes}", "-c", str(source), "-o", str(unit)],
            "the probes do not compile against these headers; Mesa 25.0 to 26.1 are known to work",
        )
        found = {str(path) for pattern in _LIBRARIES for path in self.directory.glob(pattern)}
        archives = [*_NEEDED, *sorted(found)]
        libraries = ["-Wl,--start-group", *archives, "-Wl,--end-group", "-Wl,--as-needed", *self._dependencies()]
        self._compile(
            [str(unit), "-o", str(program), "-Wl,--gc-sections", *libraries, "-lm", "-ldl", "-lstdc++"],
            f"the probes do not link; bring the build up to date with {_ninja(self.directory)}",
        )

    def _dependencies(self) -> list[str]:
        listing = self.directory / "meson-info" / "intro-dependencies.json"
        found = json.loads(listing.read_bytes()) if listing.is_file() else []
        return [word for entry in found if entry["name"] in _DEPENDENCIES for word in entry["link_args"]]

    def _compile(self, arguments: Sequence[str], failure: str) -> str:
        command = [*self.compiler, "-Wno-unused", "-fdiagnostics-color=never", *arguments]
        command = [word for word in command if word != "-Werror" and not word.startswith("-Werror=unused")]
        try:
            done = subprocess.run(
                command,
                cwd=self.directory,
                env={**os.environ, "LC_ALL": "C"},
                capture_output=True,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise InputError(
                f"its compiler, {command[0]}, cannot be run ({error.strerror}); install it, or run where it is",
                Place(str(self.directory)),
            ) from None
        if done.returncode:
            lines = done.stderr.splitlines()
            said = [line for line in lines if re.search(r"error|undefined|cannot", line)] or lines
            text = "\n  ".join([f"{failure}. The compiler says:", *said[:_MOST_LINES]])
            refusal = CompileError(text, Place(str(self.directory)))
            refusal.said = done.stderr
            raise refusal
        return done.stdout


def _ninja(directory: Path) -> str:
    return f"`ninja -C {shlex.quote(str(directory))}`"
