"""Emitted C, compiled and run inside Mesa 26.2.3. The functions that take `mesa` run in its process."""

import ctypes as C
import re
import subprocess
from functools import cache
from pathlib import Path

from nirverify.semantics.conditions import expression_conditions, variable_conditions
from nirverify.semantics.dialect import Dialect
from tests.support import live
from tests.support.mesa26 import FIRST_FUNCTION, FUNCTION_IMPL, UNSIZED, P

LAYOUT = Path(__file__).parents[1] / "emit" / "nir_search_layout.h"
COMPILER = ("cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC")


def _option_names(source):
    return sorted({"unused", *re.findall(r"options->(\w+)", source)})


def compiled(mesa, source, folder):
    """The path of a shared object, which is valid in this process alone."""
    opcodes = [*(f"nir_op_{name}" for name in mesa.opcodes), *(f"nir_search_op_{name}" for name in UNSIZED)]
    lines = [
        f"enum {{ {', '.join(opcodes)}, nir_num_search_ops }};",
        f"typedef struct {{ bool {', '.join(_option_names(source))}; }} nir_shader_compiler_options;",
        f"#define NIR_ALGEBRAIC_IMPL {mesa.symbols['nir_algebraic_impl'][0]}ull",
    ]
    for kind, names in ("expression", expression_conditions), ("variable", variable_conditions):
        for name in names(Dialect.of()).keys() & mesa.symbols:
            lines.append(f"#define {name} ((nir_search_{kind}_cond){mesa.symbols[name][0]}ull)")
    (folder / "from_library.h").write_text("\n".join(lines) + "\n")
    for name in "nir.h", "nir_builder.h", "nir_search.h", "nir_search_helpers.h":
        (folder / name).write_text(f'#include "{LAYOUT}"\n')
    (folder / "passes.c").write_text(source)
    done = subprocess.run([*COMPILER, "-I.", "passes.c", "-opasses.so"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:3000]
    return folder / "passes.so"


@cache
def _opened(library):
    return C.CDLL(str(library)), _option_names(library.with_suffix(".c").read_text())


def steps(mesa, library, function, source, options, *arguments, runs=2):
    """The shader's text at first, and after each call of the pass function with dead-code elimination."""
    opened, names = _opened(library)
    shader = live.load(mesa, source)
    impl = P.from_address(P.from_address(shader + FIRST_FUNCTION).value + FUNCTION_IMPL).value
    members, impls = (C.c_bool * len(names))(*[name in options for name in names]), (P * 2)(impl, None)
    ours = (P * 3)(C.addressof(members), C.addressof(impls), None)
    run = getattr(opened, function)
    run.restype = C.c_bool
    texts = [mesa.text(shader)]
    for _ in range(runs):
        if run(ours, *arguments):
            mesa.run_pass(shader, "opt_dce")
        texts.append(mesa.text(shader))
    return texts
