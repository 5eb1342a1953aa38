"""Finding rule files, and reading what they declare, without running anything."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from pathlib import Path

from nirverify import reads
from nirverify.errors import InputError, Place
from nirverify.rules import limits
from nirverify.rules.spelling import is_opcode, name_of, search_of
from nirverify.rules.walk import python_files

_DECLARATION = "NIRVERIFY_DIALECT"
_OPCODES = Path("src/compiler/nir/nir_opcodes.py")
_MESAS_OWN = ("nir_opcodes.py", "algebraic_parser_test.py")
_DECLARES = re.compile(rb"AlgebraicPass|nir_algebraic\b|" + _DECLARATION.encode())
_NAMES_RULES = re.compile(rb"^(?:\xef\xbb\xbf)?\w*(?i:rules|optimi[sz]ations)\b[^=\n]*=", re.MULTILINE)
_STARTS_RULE = re.compile(rb"""\(\s*(?:#.*\s*)?\(\s*(?:f?['"][~!%]*[a-z{]|[a-z_]\w*(?:,|\s*\+))""")
# Strings need no end, so that none is scanned twice.
_STRINGS = rb"""QQQ[^\\Q]*(?:(?:\\.|Q(?!QQ))[^\\Q]*)*(?:QQQ)?|Q[^\\Q]*(?:\\.[^\\Q]*)*Q?"""
_TEXT_OR_PASS = re.compile(
    b"|".join([rb"#[^\r\n]*", _STRINGS.replace(b"Q", b"'"), _STRINGS.replace(b"Q", b'"'), rb"\.(AlgebraicPass)\("]),
    re.DOTALL,
)
_QUOTED = re.compile(r"""['"]([~!%]*\w+)""")
_IMPORTS = (
    re.compile(rb"from[ \t]+([\w.]+)[ \t]+import"),
    re.compile(rb"import(?:_module|__)?([ \t]*\([^()]*|[ \t][\w., \t]+)"),
)


class Sign(IntEnum):
    """How clearly a file's text says that it has rules."""

    NONE = 0
    HINT = 1  # only running it can tell
    SPELLED = 2
    DECLARED = 3


def find_tree(path: Path) -> Path | None:
    """The Mesa checkout that holds the path."""
    resolved = Path(os.path.realpath(path))
    return next((folder for folder in (resolved, *resolved.parents) if os.path.isfile(folder / _OPCODES)), None)


def is_in_driver(path: Path) -> bool:
    """Whether the file lies in a checkout's `src`, but not in the compiler that all drivers share."""
    tree = find_tree(path)
    parts = Path(os.path.realpath(path)).relative_to(tree).parts if tree else ()
    return len(parts) > 2 and parts[0] == "src" and parts[1] != "compiler"


def bundled_files() -> list[Path]:
    return sorted(Path(__file__).with_name("bundled").glob("[!_]*.py"))


def rule_files(directory: Path) -> dict[Path, Sign]:
    """The files under a directory that may have rules, in order."""
    sources = {path: read_python(path) for path in python_files(directory)}
    sources = {path: source for path, source in sources.items() if not _is_mesas_own(path, source)}
    tree_of = cache(find_tree)
    signs = {path: _sign(source, bool(tree_of(path.parent))) for path, source in sources.items()}
    importers = defaultdict(list)
    for path, source in sources.items():
        for module in _imports(source):
            importers[module].append(path)
    # Whatever imports a file with rules, or a helper that makes passes, may make its own with it.
    reached = [path for path in signs if signs[path]] + _helpers_above(directory, importers)
    for helper in reached:
        for path in importers[helper.parent.name if helper.stem == "__init__" else helper.stem]:
            if not signs[path]:
                signs[path] = Sign.HINT
                reached.append(path)
    return {path: sign for path, sign in signs.items() if sign}


def read_python(path: Path) -> bytes:
    source = read_source(path)
    if b"\0" in source:
        cause = "it has NUL bytes, as UTF-16 and UTF-32 have, and Python runs no such file; save it as UTF-8"
        raise InputError(f"cannot read the file: {cause}", Place(str(path)))
    return source


def read_source(path: Path) -> bytes:
    reads.note(path)
    try:
        with path.open("rb") as file:
            source = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}", Place(str(path))) from None
    if len(source) > limits.FILE_BYTES:
        raise InputError(f"the file is over the limit of {limits.FILE_BYTES >> 20} MiB", Place(str(path)))
    return source


def declared_dialect(path: Path, source: bytes) -> tuple[str, Place] | None:
    """The version in a top-level `NIRVERIFY_DIALECT = "25.1"`, and where it stands."""
    if _DECLARATION.encode() not in source:
        return None
    for statement in _statements(source) or ():
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if name == _DECLARATION:
                place = Place(str(path), statement.lineno)
                if not (isinstance(value, ast.Constant) and isinstance(value.value, str)):
                    raise InputError(f'{_DECLARATION} must be a string literal, such as "25.1"', place)
                return value.value, place
    return None


def _is_mesas_own(path: Path, source: bytes) -> bool:
    return path.name in _MESAS_OWN or (path.name == "nir_algebraic.py" and b"class AlgebraicPass" in source)


def _sign(source: bytes, in_tree: bool) -> Sign:
    """A mention in a comment is no reason to run a file. Mesa has many other generators, so there it takes more."""
    declares = _DECLARES.search(source)
    starts_rule = not declares and _STARTS_RULE.search(source)
    if in_tree and not (declares or (starts_rule and any(map(is_opcode, _QUOTED.findall(source.decode("latin-1")))))):
        return Sign.NONE
    if declares and any(_TEXT_OR_PASS.findall(source)):  # a call outside comments and strings, found without parsing
        return Sign.DECLARED
    names_rules = not in_tree and _NAMES_RULES.search(source)
    statements = _statements(source)
    if statements is None:
        return Sign.SPELLED if declares or names_rules or starts_rule else Sign.NONE
    nodes = []
    for node in (node for statement in reversed(statements) for node in ast.walk(statement)):  # passes come last
        if (node.name if isinstance(node, ast.alias) else name_of(node)) in ("AlgebraicPass", _DECLARATION):
            return Sign.DECLARED
        nodes.append(node)
    searches = list(filter(None, map(search_of, nodes)))
    if (names_rules and not _are_only_words(statements)) or any(
        is_opcode(getattr(search[0], "value", None)) for search in searches
    ):
        return Sign.SPELLED
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    # A variable is a string, or a name that stands for itself.
    has_variable = any(getattr(x, "value", name_of(x)) in strings for search in searches for x in search)
    has_opcode = any(map(is_opcode, strings))
    if "AlgebraicPass" in strings or "nir_algebraic" in {*strings, *_imports(source)}:
        return Sign.HINT
    heads = [node.elts[0] for node in nodes if isinstance(node, ast.Tuple) and len(node.elts) > 1]
    may_build = has_opcode and any(not isinstance(x, ast.Constant) or is_opcode(x.value) for x in heads)
    return Sign.HINT if (has_variable and has_opcode if in_tree else has_variable or may_build) else Sign.NONE


def _are_only_words(statements: list[ast.stmt]) -> bool:
    """Whether all that the file calls rules are lists of strings, as a linter's are."""
    values = [x.value for x in statements if isinstance(x, ast.Assign) and _NAMES_RULES.match(ast.unparse(x).encode())]
    return bool(values) and all(
        isinstance(value, ast.List) and value.elts and all(isinstance(x, ast.Constant) for x in value.elts)
        for value in values
    )


def _imports(source: bytes) -> set[str]:
    """Every word that may name an imported module or package."""
    return set(re.findall(r"\w+", b" ".join(x for each in _IMPORTS for x in each.findall(source)).decode("latin-1")))


def _helpers_above(directory: Path, modules: Iterable[str]) -> list[Path]:
    """The imported modules that make passes and lie outside the directory: above it, or on PYTHONPATH."""
    search_path = map(Path, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    folders = [*directory.resolve().parents, *search_path]
    paths = (folder / f"{module}.py" for folder in folders for module in modules if module != "nir_algebraic")
    return [path for path in paths if os.path.isfile(path) and _DECLARES.search(read_source(path))]


def parses(source: bytes) -> bool:
    return _statements(source) is not None


def _statements(source: bytes) -> list[ast.stmt] | None:
    """The top-level statements, or None if the file does not parse: running it reports why."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
