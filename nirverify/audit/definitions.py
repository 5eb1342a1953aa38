"""A tree's opcodes, from running its nir_opcodes.py in a limited child process: this module, run as a program."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from nirverify.errors import InputError, Place
from nirverify.rules import confine, limits
from nirverify.semantics.audited import AuditedOpcode, from_row

_CONTROLS = {"preserve_signed_zero": "nsz", "preserve_nan": "nnan", "preserve_inf": "ninf", "exact": "exact"}
_MOST_COMPONENTS = 16


def read_opcodes(path: Path) -> list[AuditedOpcode]:
    place = Place(str(path))
    try:
        with tempfile.TemporaryDirectory(prefix="nirverify-") as scratch:
            lifeline, held = os.pipe()  # the child ends when this closes
            with open(lifeline), open(held, "w"):
                child = subprocess.run(
                    [sys.executable, "-B", "-m", __name__, os.path.abspath(path)],
                    cwd=scratch,
                    env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
                    stdin=lifeline,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            reply = Path(scratch, "reply")
            if child.returncode or not reply.exists():
                limit = f"{limits.FILE_SECONDS} seconds"
                raise InputError(f"the file ended with status {child.returncode}, or ran over {limit}", place)
            failure, rows = json.loads(reply.read_bytes())
    except OSError as error:
        raise InputError(f"cannot run the file: {error}", place) from None
    if failure:
        raise InputError(failure[0], Place(str(path), failure[1]))
    return [from_row(row) for row in rows]


def _row(opcode: Any) -> list[Any]:
    types, sizes = [opcode.output_type, *opcode.input_types], [opcode.output_size, *opcode.input_sizes]
    well_formed = (
        re.fullmatch(r"\w+", opcode.name, re.ASCII)
        and len(types) == len(sizes) > 1
        and all(re.fullmatch(r"float(16|32|64)?|(u?int|bool)(1|8|16|32|64)?", name) for name in types)
        and all(type(size) is int and 0 <= size <= _MOST_COMPONENTS for size in sizes)
        and (all(sizes) or not sizes[0])
    )
    if not well_formed:
        raise ValueError(f"the opcode {opcode.name!r} has a name, type or size that NIR does not allow")
    expression = opcode.render("dest_type") if hasattr(opcode, "render") else opcode.const_expr
    controls = getattr(opcode, "valid_fp_math_ctrl", None)
    return [
        *(opcode.name, types[0], sizes[0], types[1:], sizes[1:]),
        "commutative" in opcode.algebraic_properties,
        str(expression),
        None if controls is None else sorted({_CONTROLS[word] for word in controls.split() if word in _CONTROLS}),
    ]


def _main(file: str) -> None:
    import runpy
    import traceback

    confine.limit_process(limits.FILE_SECONDS, limits.FILE_MEMORY)
    confine.discard_writes()
    sys.path.insert(0, os.path.dirname(file))
    reply: list[Any]
    try:
        rows = [_row(opcode) for opcode in runpy.run_path(file).get("opcodes", {}).values()]
        reply = [None if rows else ("the file defines no opcodes", 0), rows]
    except BaseException as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        line = error.lineno if isinstance(error, SyntaxError) else lines[0] if lines else 0
        reply = [(ascii(f"{type(error).__name__}: {error}")[1:-1][:500], line or 0), []]
    Path("reply").write_text(json.dumps(reply))
    os._exit(0)


if __name__ == "__main__":
    _main(sys.argv[1])
