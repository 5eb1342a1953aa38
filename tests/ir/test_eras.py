"""Headers and float controls as each release's nir_print.c and shader_enums.h have them."""

import pytest

from nirverify.ir import read_dump
from nirverify.ir.controls import float_mode, preserved
from nirverify.ir.instruction import PRESERVE_SZ
from nirverify.semantics.dialect import Dialect

OLD_BODY = "block block_0:\nvec1 32 ssa_0 = intrinsic load_a () ()\n"
BODY = "block b0:\n32 %0 = @load_a\n"
SHA1, BLAKE3 = "source_sha1: {0x0}\nsubgroup_size: 0\n", "source_blake3: {0x0}\nsubgroup_size: 0\n"
COUNTED, TYPED = "decl_function main (0 params)\n", "decl_function main () (entrypoint)\n"
RANGE = "max_subgroup_size: 64\nmin_subgroup_size: 64\n"
# The header, the body, and the 32-bit controls: flush, toward zero, and signed zeros.
PRINTED = {
    "23.1": (f"{SHA1}workgroup-size: 1, 1, 1\n{COUNTED}", OLD_BODY, "0x0010", "0x2000", "0x0080"),
    "23.2": (f"{SHA1}{COUNTED}", BODY, "0x0010", "0x2000", "0x0080"),
    "23.3": (f"{SHA1}workgroup-size: 1, 1, 1\n{COUNTED}", BODY, "0x00000010", "0x00080000", "0x00000080"),
    "24.1": (f"{SHA1}workgroup_size: 1, 1, 1\n{COUNTED}", BODY, "0x00000010", "0x00080000", "0x00000080"),
    "24.2": (f"{BLAKE3}{COUNTED}", BODY, "0x00002000", "0x00080000", "0x00000002"),
    "25.2": (f"subgroup_size: 0\n{TYPED}", BODY, "0x00002000", "0x00080000", "0x00000002"),
    "25.3": (f"{RANGE}{TYPED}", BODY, "0x00002000", "0x00080000", "0x00002002"),
    "26.1": (f"{RANGE}{TYPED}", f"{BODY}32 %1 = fneg %0 // exact\n", "0x00000010", "0x00000400", None),
}


def shader(header, body, word, **more):
    mode = f"float_controls_execution_mode: {word}\n" * bool(word)
    text = f"shader: MESA_SHADER_COMPUTE\n{mode}ray queries: 1\n{header}\nimpl main {{\n{body}}}\n"
    return read_dump(text, **more).shaders[0]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("release", PRINTED)
def test_each_release_gets_its_own_layout(release, named):
    header, body, *words = PRINTED[release]
    dialect = Dialect.parse(release) if named else None
    flush, toward_zero, zeros = (shader(header, body, word, dialect=dialect) for word in words)
    assert str(float_mode(flush)) == "denorm_flush_to_zero_fp32"
    assert str(float_mode(toward_zero)) == "rounding_mode_rtz_fp32"
    assert bool(preserved(zeros)[32] & PRESERVE_SZ) == (release != "26.1")
    assert not [*flush.rivals, *toward_zero.rivals, *zeros.rivals]


@pytest.mark.parametrize(
    ("line", "word", "tree", "releases"),
    [
        ("", "0x00000010", None, ["26.2", "26.0", "25.3"]),
        ("32 %1 = fneg! %0\n", "0x00000010", None, ["26.0", "25.3"]),
        ("", None, None, ["26.2"]),
        ("", None, "25.3", ["25.3"]),
        ("", "0x00000010", "26.0", ["26.0"]),
        ("", "0x00000010", "26.3", ["26.3"]),
        ("32 %1 = fneg! %0\n", "0x00000010", "26.1", ["26.0", "25.3"]),
    ],
)
def test_a_tree_settles_only_what_it_could_have_printed(line, word, tree, releases):
    found = shader(RANGE + TYPED, BODY + line, word, tree=tree and Dialect.parse(tree))
    assert list(map(str, [found.dialect, *found.rivals])) == releases
