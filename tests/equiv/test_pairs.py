"""The verdicts in pairs.txt."""

import re
from pathlib import Path

import pytest

import nirverify
from nirverify.equiv.concrete.difference import differences
from nirverify.equiv.pair import Pair
from nirverify.equiv.step import read_program
from tests.support.shaders import shader

STAGES = ("VERTEX", "TESS_CTRL", "GEOMETRY", "FRAGMENT")


def cases():
    for case in Path(__file__).with_name("pairs.txt").read_text().split("\n=== ")[1:]:
        title, _, rest = case.partition("\n")
        stage = next((word for word in title.split() if word in STAGES), "COMPUTE")
        before, *later = re.split(r"^--> (\w+)\n", rest, flags=re.MULTILINE)
        for number, (verdict, after) in enumerate(zip(later[::2], later[1::2], strict=True)):
            yield pytest.param(shader(before, stage), shader(after, stage), verdict, id=f"{title} {number} {verdict}")


@pytest.mark.parametrize(("before", "after", "verdict"), list(cases()))
def test_the_verdict(before, after, verdict):
    result = nirverify.compare(before, after)
    assert result.verdict.value == verdict, result.reason
    assert (result.counterexample is not None) == (verdict == "wrong")
    if result.verdict.passes:
        assert not list(differences(Pair(read_program(before), read_program(after)), trials=12))


SQUARE = """decl_function square (32, 32)
impl square {
block b0:
32 %0 = @load_param (param_idx=1)
32 %1 = imul %0, %0
32 %2 = @load_param (param_idx=0)
32 %3 = deref_cast (uint *)%2 (function_temp uint)  (ptr_stride=0, align_mul=0, align_offset=0)
@store_deref (%3, %1) (wrmask=x, access=none)
return
}"""


@pytest.mark.parametrize(("inlined", "verdict"), [("y, y", "proved"), ("x, y", "wrong")])
def test_a_call_is_inlined(inlined, verdict):
    calls = (
        "32 r = deref_var &t (function_temp uint); call square r, x; call square r, y; 32 a = @load_deref (r); out a"
    )
    after = shader(f"32 a = imul {inlined}; out a")
    assert nirverify.compare(shader(calls, functions=SQUARE), after).verdict.value == verdict


@pytest.mark.parametrize(("stored", "verdict"), [("%0", "proved"), ("%1", "unsupported")])
def test_a_preamble_is_checked_too(stored, verdict):
    def text(value):
        lines = ["impl @preamble {", "block b0:", "32 %0 = load_const (0x1)", "32 %1 = load_const (0x2)"]
        preamble = "\n".join(["decl_function @preamble ()", *lines, f"@store_preamble ({value}) (base=0)", "}"])
        code = shader("32 a = @load_preamble (base=0); out a", functions=preamble)
        return code.replace("impl main {", "impl main {\npreamble @preamble")

    assert nirverify.compare(text("%0"), text(stored)).verdict.value == verdict


def test_a_call_in_a_loop():
    callee = SQUARE.replace("return", "32 %4 = deref_var &own (function_temp uint)\n@store_deref (%4, %1) (wrmask=x)")
    loop = """32 r = deref_var &t (function_temp uint); @store_deref (r, y) (wrmask=x)
    loop {{; b1:; 32 i = phi b0: 0, b4: n; 32 a = @load_deref (r); 1 c = ige i, x
    if c {{; b2:; break; }} else {{; b3:; }}; b4:; {}; 32 n = iadd i, 1; }}; b5:; out a"""
    before = shader(loop.format("call square r, a"), functions=callee)
    after = shader(loop.format("32 s = imul a, a; @store_deref (r, s) (wrmask=x)"))
    assert nirverify.compare(before, after).verdict.value == "proved"


def test_a_finding_has_only_the_instructions_that_lead_to_it():
    code = "32 a = ixor y, z; out a; 32 b = iadd x, {}; 32 c = imul b, 3; out c"
    example = nirverify.compare(shader(code.format(1)), shader(code.format(2))).counterexample
    (x,) = [entry["bits"] for entry in example["inputs"] if entry["matters"]]
    for side, added in (("before", 1), ("after", 2)):
        opcodes = [re.search(r"@?[a-z]\w+", line["text"])[0] for line in example[side]["instructions"]]
        assert opcodes == ["@load_push_constant", "iadd", "imul", "@store_ssbo"]
        assert example[side]["value"]["bits"] == (x + added) * 3 % 2**32


def test_a_proof_names_the_precision_that_it_needs():
    before, after, _ = next(x.values for x in cases() if x.id.startswith("a division by a reciprocal"))
    assert nirverify.compare(before, after).assumptions == ("the hardware's functions are off by less than 1 ULP",)


@pytest.mark.parametrize(
    ("steps", "zero", "verdict"), [(2, "inf", "inexact"), (1, "inf", "inexact"), (2, "sign", "wrong")]
)
def test_an_iteration_gets_the_error_that_is_found(steps, zero, verdict):
    """A reciprocal whose first guess is that of the significand, times a power of two."""
    keeps = " // preserve:sz,inf,nan\n"
    head = "64 v = pack_64_2x32_split x, y\n"
    code = f"""64 e = iand v, 0xfff0000000000000; 64 f = ixor v, e; 64 m = ior f, 1.0; 64 k = isub 0x7fe0000000000000, e
        32 s = f2f32 m{keeps} 32 t = frcp s{keeps} 64 u = f2f64 t{keeps} 64 r0 = fmul u, k{keeps}"""
    for n in range(steps):
        code += (
            f"64 n{n} = fneg r{n}{keeps} 64 d{n} = ffma n{n}, v, 1.0{keeps} 64 r{n + 1} = ffma r{n}, d{n}, r{n}{keeps}"
        )
    code += f"""64 r = mov r{steps}; 64 sign = iand v, 0x8000000000000000; 64 inf = ior sign, 0x7ff0000000000000
        1 z0 = ieq v, sign; 1 huge = ieq v, inf; 1 nan = fneu v, v{keeps}
        64 p = bcsel z0, {zero}, r; 64 q = bcsel huge, sign, p; 64 a = bcsel nan, v, q; out a"""
    result = nirverify.compare(shader(f"{head}64 a = frcp v{keeps} out a"), shader(head + code))
    assert result.verdict.value == verdict, result.reason
    errors = [float(re.search(r"found is (\S+) ULP", x)[1]) for x in result.assumptions if result.verdict.passes]
    assert [error < 1 for error in errors] == [steps == 2] * result.verdict.passes
