"""Finding rule files, and reading what they declare, without running anything."""

from __future__ import annotations

import ast
import os
import re
import warnings
from pathlib import Path

from nirverify.errors import InputError, Place
from nirverify.rules import limits

_DECLARATION = "NIRVERIFY_DIALECT"
_OPCODES = Path("src/compiler/nir/nir_opcodes.py")
_NOT_RULE_FILES = ("nir_algebraic.py", "algebraic_parser_test.py")
_LISTS_RULES = re.compile(
    rb"^(?:\xef\xbb\xbf)?\w*(?i:rules|optimi[sz]ations)\b[^=\n]*="  # by a list's name
    rb"""|\(\s*\(\s*(?:f?['"][~!%]?[a-z{]|op\w*,)""",  # or by how a rule starts
    re.MULTILINE,
)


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


def rule_files(directory: Path) -> list[Path]:
    """The files under a directory that look like rule files. In a Mesa checkout they must say that they are."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"cannot read the directory: {error.strerror}", Place(error.filename))

    found = []
    for folder, folders, names in os.walk(directory, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if "pyvenv.cfg" in names:
            folders.clear()
        paths = [Path(folder, name) for name in sorted(names) if name.endswith(".py") and name not in _NOT_RULE_FILES]
        found += [path for path in paths if path.is_file() and _is_rule_file(path)]
    return found


def read_source(path: Path) -> bytes:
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
    for statement in _statements(source):
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if name == _DECLARATION:
                place = Place(str(path), statement.lineno)
                if not (isinstance(value, ast.Constant) and isinstance(value.value, str)):
                    raise InputError(f'{_DECLARATION} must be a string literal, such as "25.1"', place)
                return value.value, place
    return None


def _is_rule_file(path: Path) -> bool:
    source = read_source(path)
    if b"AlgebraicPass" in source or _DECLARATION.encode() in source:
        # A mention in a string or a comment is no reason to run a file, but a broken rule file must be reported.
        statements = _statements(source)
        names = {_name(node) for statement in statements for node in ast.walk(statement)}
        if not statements or names & {"AlgebraicPass", _DECLARATION}:
            return True
    return bool(_LISTS_RULES.search(source)) and not find_tree(path)


def _name(node: ast.AST) -> object:
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _statements(source: bytes) -> list[ast.stmt]:
    """The top-level statements, or none if the file does not parse: running it reports why."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return []
