"""Finds the shaders in a dump or a captured log."""

from __future__ import annotations

import re

from nirverify.errors import InputError, Place
from nirverify.gc_pause import gc_paused
from nirverify.ir import syntax
from nirverify.ir.body import BodyReader
from nirverify.ir.shader import Dump, Function, Shader
from nirverify.ir.signatures import check_signatures
from nirverify.semantics.dialect import NEWEST, Dialect

MAX_LINE = 10_000  # inside a function, apart from indentation and declarations
MAX_PREFIX = 200

_SHADER = re.compile(r"shader: (MESA_SHADER_\w+)$")
_IMPL = re.compile(r"\bimpl (.*)\{$")
_BODY_START = re.compile(r"\b(?:block \w+:|decl_var |decl_reg |preamble )")
_INFO = re.compile(r"([a-z][\w -]*): ?(.*)")
_PREFIX_PARTS = re.compile(r"(\w+)|( +(?=\S))|.")


def plain(line: str) -> str:
    return (line if line.isascii() and "\x1b" not in line else syntax.COLOUR.sub("", line)).rstrip()


def prefix_pattern(prefix: str) -> re.Pattern[str]:
    """What a logger puts before each line, from one example: the same punctuation around any words and numbers."""
    parts = (
        r" *\w+" if part[1] else " *" if part[2] else re.escape(part[0])
        for part in _PREFIX_PARTS.finditer(prefix.rstrip())
    )
    return re.compile(re.sub(r"( \*)+", " *", "".join(parts)).replace(r"\w+", r"\w+\b"))


def read_dump(text: str, name: str = "<nir>", dialect: Dialect | None = None) -> Dump:
    """Without a dialect, each shader gets that of the newest Mesa that prints as it does."""
    dump = Dump(name, text.split("\n"), [])
    with gc_paused():
        _Scanner(dump, dialect).scan()
    return dump


class _Scanner:
    def __init__(self, dump: Dump, dialect: Dialect | None) -> None:
        self.dump = dump
        self.dialect = dialect
        self.bodies: list[BodyReader] = []  # of the last shader

    def scan(self) -> None:
        lines, shaders = self.dump.lines, self.dump.shaders
        header_prefix = None
        index = 0
        while index < len(lines):
            line = plain(lines[index])
            index += 1
            if "shader: MESA_SHADER_" in line and (start := _SHADER.search(line[-MAX_PREFIX:])):
                self._begin_shader(start[1], index)
                header_prefix = prefix_pattern(line[: -len(start[0])][:MAX_PREFIX])
            elif line.endswith("{") and (impl := self._function_start(line, index)):
                if not shaders:
                    self._begin_shader("", index)
                header_prefix = None
                index = self._read_function(impl[1].strip(), line[: impl.start()], index)
            elif header_prefix:
                prefix = header_prefix.match(line)
                if info := _INFO.match(line[prefix.end() if prefix else 0 :].lstrip()[:MAX_LINE]):
                    shaders[-1].info.setdefault(info[1], info[2])
        self._end_shader()

    def _function_start(self, line: str, index: int) -> re.Match[str] | None:
        impl = _IMPL.search(line) if len(line) < MAX_LINE else None
        following = self.dump.lines[index : index + 2]
        is_nir = any(_BODY_START.search(plain(text)) for text in following) if impl else False
        return impl if impl and impl.start() <= MAX_PREFIX and is_nir else None

    def _begin_shader(self, stage: str, line: int) -> None:
        self._end_shader()
        self.dump.shaders.append(Shader(Dialect.of(), stage=stage, place=Place(self.dump.name, line)))

    def _end_shader(self) -> None:
        if self.dump.shaders:
            shader = self.dump.shaders[-1]
            if not shader.functions:
                raise InputError("the shader that begins here is cut off before its first function", shader.place)
            shader.dialect = self.dialect or _printed_dialect(shader, self.bodies)
            check_signatures(shader)
        self.bodies = []

    def _read_function(self, name: str, prefix: str, first_line: int) -> int:
        function = Function(name)
        function.first_line = first_line
        self.dump.shaders[-1].functions.append(function)
        body = BodyReader(function, self.dump.name)
        self.bodies.append(body)
        pattern = prefix_pattern(prefix) if prefix.strip() else None
        lines = self.dump.lines
        for index in range(first_line, len(lines)):
            text = plain(lines[index])
            if pattern and (stamp := pattern.match(text)):
                text = text[stamp.end() :]
            text = text.lstrip()
            if len(text) > MAX_LINE and not text.startswith("decl_var "):
                raise InputError(f"an instruction may have at most {MAX_LINE} characters", Place(body.file, index + 1))
            if not body.read(text, index + 1):
                return index + 1
        last = Place(self.dump.name, len(lines) - (not lines[-1]))
        raise InputError(f"the dump ends inside {name}, which began on line {first_line}", last)


def _printed_dialect(shader: Shader, bodies: list[BodyReader]) -> Dialect:
    if any(function.sigil == "ssa_" for function in shader.functions) or "ray queries" in shader.info:
        return Dialect.of((22, 3))
    if any(body.has_flag_comments for body in bodies):
        return Dialect.of(NEWEST)
    if any(body.has_exact_marks for body in bodies) or (shader.info and "min_subgroup_size" not in shader.info):
        return Dialect.of((25, 1))
    return Dialect.of(NEWEST)
