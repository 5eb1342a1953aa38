"""The tests that run shaders need piglit's shader_runner, and a Mesa that works without a display."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from nirverify.report.glsl import OPERATIONS, Inexpressible
from nirverify.report.reproducer import reproducer
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.context import Context
from tests.conftest import outside

ABS_OF_SHIFT = "(('iabs', ('ishr', ('iabs', a), b)), ('ishr', ('iabs', a), b))"


@pytest.fixture(scope="module")
def piglit(tmp_path_factory):
    debian = next(Path("/usr/lib").glob("*/piglit/bin/shader_runner"), None)
    runner = outside("NIRVERIFY_SHADER_RUNNER", "piglit's shader_runner", debian)
    path = tmp_path_factory.mktemp("piglit") / "test.shader_test"

    def run(text, prefix=None):
        path.write_text(text)
        libraries = [runner.parent.parent / "lib"]
        settings = {"PIGLIT_PLATFORM": "surfaceless_egl", "LIBGL_ALWAYS_SOFTWARE": "1"}
        if prefix:
            libraries.append(prefix / "lib")
            settings["__EGL_VENDOR_LIBRARY_FILENAMES"] = str(prefix / "share/glvnd/egl_vendor.d/50_mesa.json")
        settings |= {"LD_LIBRARY_PATH": ":".join(map(str, libraries)), "MESA_SHADER_CACHE_DISABLE": "true"}
        done = subprocess.run(
            [runner, path, "-auto", "-fbo"], env=os.environ | settings, capture_output=True, text=True, timeout=60
        )
        return re.search(r'"result": "(\w+)"', done.stdout)[1], done.stdout + done.stderr

    return run


@pytest.fixture
def written(judged):
    return lambda rule: reproducer(judged(rule), Context(10))


def test_mesa_22_3_miscompiles_it(piglit, written):
    query = ["dpkg-query", "--show", "libgl1-mesa-dri"]
    if not Path("/usr/bin/dpkg-query").exists() or b"22.3." not in subprocess.run(query, capture_output=True).stdout:
        pytest.skip("needs Debian 12's Mesa 22.3")
    outcome, log = piglit(written(ABS_OF_SHIFT))
    assert outcome == "fail"
    assert re.search(r"Reference: +1073741824\s+Observed: +3221225472", log)


def test_mesa_26_2_does_not(piglit, written, mesa26_prefix):
    assert piglit(written(ABS_OF_SHIFT), mesa26_prefix)[0] == "pass"


@pytest.mark.parametrize(
    ("rule", "searched", "replaced"),
    [
        ("(('ilt', ('ineg', a), b), ('ilt', a, b))", "-int(t0)", "int(t0)"),
        ("(('ushr', ('imul', 'a@64', 4), 2), ('ushr', a, 2))", "int64_t(0x4ul)", "int64_t(1)"),
        ("(('~fsqrt', ('fmul', a, a)), a)", "sqrt(t1)", "uintBitsToFloat(t0)"),
        ("(('~fadd@64', ('fmul', a, 2.0), b), ('fadd', a, b))", "0x4000000000000000ul", "0x3ff0000000000000ul"),
        ("(('fsub', a, a), 0.0)", "uintBitsToFloat(t0) - uintBitsToFloat(t0)", "0.0"),
        ("(('fdot3', a, b), ('fdot2', a, b))", "uintBitsToFloat(t0)", "vec3(uintBitsToFloat(t0.xy), 0.0)"),
        ("(('bcsel', ('ixor', a, b), c, '#d'), ('bcsel', ('ior', a, b), c, d))", "^^", "||"),
        ("(('flt', 'a(is_not_positive)', 'b(is_not_negative)'), ('fge', b, a))", " < ", " <= "),
        ("(('inot', ('unpack_64_2x32.y', a)), ('inot', ('unpack_64_2x32.x', a)))", "t1.y", "t1.x"),
    ],
)
def test_it_passes_until_the_rule_is_applied(piglit, written, mesa26_prefix, rule, searched, replaced):
    """The driver lacks these rules, so the test applies them to the shader's text."""
    text = written(rule)
    assert piglit(text, mesa26_prefix)[0] == "pass"
    head, shader = text.split("void main()")
    assert searched in shader
    outcome, log = piglit(f"{head}void main(){shader.replace(searched, replaced)}", mesa26_prefix)
    assert outcome == "fail"
    assert "Observed" in log


@pytest.mark.parametrize("name", sorted(set(OPERATIONS) & set(opcodes_of(Dialect.of()))))
def test_a_driver_agrees_with_each_spelling(piglit, written, mesa26_prefix, name):
    """The rule is wrong everywhere. Counterexamples favour zeros, which `ixor` turns into telling operands."""
    opcode = opcodes_of(Dialect.of())[name]
    values = {"float": (-2.75, 1.25, 0.375), "bool": (True,)}
    operands = [values.get(kind.base, (-1234567, 5, 7, 9))[index] for index, kind in enumerate(opcode.inputs)]
    if name in ("flog2", "fsqrt", "frsq", "fpow", "irem") or name.startswith("f2u"):
        operands[0] = -operands[0]
    sources = [
        variable if kind.components > 1 or kind.base == "bool" else ("ixor", variable, operand)
        for variable, kind, operand in zip("abcd", opcode.inputs, operands, strict=False)
    ]
    search = (name, *sources)
    other = ("fadd", search, 100.0) if opcode.output.base == "float" else ("inot", search)
    outcome, log = piglit(written(repr((search, other))), mesa26_prefix)
    assert outcome == "pass", log


def test_inputs_stay_where_glsl_defines_the_result(written):
    text = written("(('ishl', ('ishl', a, '#b'), '#c'), ('ishl', a, ('iadd', b, c)))")
    counts = [int(count, 16) for count in re.findall(r"= (0x\w+)u; // [bc]", text)]
    assert max(counts) < 32 <= sum(counts)
    assert "It needs" not in text


def test_what_glsl_does_not_promise_is_said(written):
    assert "# It needs NaN" in written("(('inot', ('flt', a, b)), ('fge', a, b))")
    assert "a zero's sign" in written("(('b2f32', 'a@1'), ('fneg', ('bcsel', a, -1.0, 0.0)))")
    assert "# It needs an operand" in written("(('ishl', a, 32), 0)")


def test_precise_is_left_off_where_it_would_stop_the_rule(written):
    assert "precise" in written("(('fabs', a), a)")
    assert "precise" not in written("(('~fabs', a), a)")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("(('iand', a, a), a)", "the rule is proved"),
        ("(('ineg@16', a), a)", "bit sizes that GLSL lacks"),
        ("(('uadd_sat', a, b), a)", "no GLSL for uadd_sat"),
        ("(('fsin@64', a), a)", "no GLSL for fsin at 64 bits"),
        ("(('fneg', 'a(is_finite)'), a)", "meet is_finite"),
        ("(('ineg(is_used_by_if)', a), a)", "meet is_used_by_if"),
        ("(('iadd', a, '#a'), a)", "after its first occurrence"),
        ("(('ineg', '#a'), a)", "only constants"),
        ("(('fmul', a, 1.0), a)", "only in a float mode"),
        ("(('fsin@32', ('fmax', a, 1024.0)), 2.0)", "that GLSL leaves to the driver"),
        ("(('iand', 'a@32', ('ushr', ('fneg', 'b(is_not_negative)'), 31)), ('iand', a, 1))", "leaves to"),
    ],
)
def test_refusals(written, rule, cause):
    with pytest.raises(Inexpressible, match=cause):
        written(rule)
