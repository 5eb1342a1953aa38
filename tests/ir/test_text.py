import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nirverify.analysis.policy import AS_MESA
from nirverify.analysis.resolves import analyse
from nirverify.engine.matcher import RuleSet
from nirverify.engine.rewriter import Setup, rewrite_shader
from nirverify.errors import InputError
from nirverify.ir import Kind, read_dump, write_dump
from nirverify.ir import instruction as ir
from nirverify.ir.controls import float_mode, preserved
from nirverify.ir.read import MAX_LINE, plain
from tests.support.nir import INPUTS, corpus_dumps, rules_of, run, shader_text

NEW = """\
shader: MESA_SHADER_FRAGMENT
min_subgroup_size: 1
decl_var shader_out INTERP_MODE_NONE none vec4[3] ssa_9 (FRAG_RESULT_DATA0.xyzw, 0, 0)
decl_function main () (entrypoint)

impl main {
    block b0:   // preds:
    32x4   %0 = @load_frag_coord
    32     %1 = load_const (0x00000000)
    32     %2 = f2i32 %0.y // exact
    32     %3 = iadd.nsw %2, %1 (0x0)
                // succs: b1
    loop {
        block b1:   // preds: b0 b4
        32     %4 = phi b0: %3, b4: %6
        1      %5 = ilt %4, %2
                    // succs: b2 b3
        if %5 {
            block b2:// preds: b1
            break
            // succs: b5
        } else {
            block b3:  // preds: b1, succs: b4
        }
        block b4:   // preds: b3
        32     %6 = iadd %4, %1 (0x0)
                    // succs: b1
    }
    block b5:   // preds: b2
    32     %7 = deref_var &ssa_9 (shader_out vec4[3])
    32     %8 = deref_array &(*%7)[%3] (shader_out vec4)  // &ssa_9[%3]
    32x4   %9 = (float32)txf %3 (coord), %1 (0x0) (lod), 0 (texture), 1D
    32x4  %10 = fmul %9, %0.wzyx // no-contract, preserve:sz,nan
                @store_deref (%8, %10) (wrmask=xyzw, access=none)
                // succs: b6
    block b6:
}
"""
OLD = """\
impl f(u1; {
\tdecl_reg vec1 32 r0
\tblock block_0:
\t/* preds: */
\tvec2 32 ssa_7 = intrinsic load_input () (base=0 /*0*/)
\tvec1 32 ssa_1 = load_const (0x00000000 /* 0.000000 */)
\tvec1 32 ssa_2 = iadd ssa_7.y, ssa_1
\tvec1 32 ssa_3 = iadd -ssa_2, ssa_1
\tvec1 32 ssa_4 = fadd.sat ssa_3, abs(ssa_2)
\tr0 = iadd ssa_2, ssa_1
\tvec1 32 ssa_5 = iadd r0, ssa_1
\tvec1 32 ssa_6 = fmul! ssa_4, ssa_5
\tintrinsic store_output (ssa_6, ssa_1) (wrmask=x /*1*/)\t/* ssa_2 */
\t/* succs: block_1 */
\tblock block_1:
}
"""
ADD_ZERO = RuleSet(rules_of((("iadd", "a", 0), "a")))


def rewritten(text):
    dump = read_dump(text)
    for shader in dump.shaders:
        rewrite_shader(shader, [ADD_ZERO], Setup(policy=AS_MESA))
    return write_dump(dump)


def reprinted(text, renumber=False):
    """With every instruction printed from its fields."""
    dump = read_dump(text)
    for function in (function for shader in dump.shaders for function in shader.functions):
        function.changed = True
        for line in function.lines():
            line.edited = True
    return write_dump(dump, renumber)


def values_of(text):
    return {line.number: line for line in read_dump(text).shaders[0].functions[0].lines() if line.bits}


def test_the_corpus_survives_the_round_trip_also_through_the_parsed_form(shared):
    paths = corpus_dumps(shared)
    assert len(paths) > 200
    for path in paths:
        text = path.read_bytes().decode()
        dump = read_dump(text)
        assert {str(shader.dialect) for shader in dump.shaders} == {"22.3" if "22.3.6" in str(path) else "26.2"}
        assert write_dump(dump) == text
        assert reprinted(text, renumber="22.3.6" not in str(path)) == text, path


def test_what_is_read():
    values = values_of(NEW)
    assert [values[n].kind for n in (0, 1, 2, 4, 7, 9)] == [
        *(Kind.INTRINSIC, Kind.CONSTANT, Kind.ALU, Kind.PHI, Kind.DEREF, Kind.TEXTURE)
    ]
    assert [values[n].flags for n in (2, 3, 10)] == [
        *(ir.EXACT, ir.NO_SIGNED_WRAP, ir.NO_CONTRACT | ir.PRESERVE_SZ | ir.PRESERVE_NAN)
    ]
    assert [source.swizzle for source in values[10].sources] == [(0, 1, 2, 3), (3, 2, 1, 0)]
    assert [source.value.number for source in values[4].sources] == [3, 6]
    assert [use.user.kind for use in values[5].uses] == [Kind.IF]
    assert len(values[3].uses) == 3  # the comment of the deref is no use
    assert reprinted(NEW) == NEW


def test_a_rewrite_reaches_phis_derefs_and_textures_and_empties_a_block():
    changed = set(rewritten(NEW).split("\n")) - set(NEW.split("\n"))
    assert {line.strip() for line in changed} == {
        "32     %4 = phi b0: %2, b4: %4",
        "block b4:  // preds: b3, succs: b1",
        "32     %8 = deref_array &(*%7)[%2] (shader_out vec4)  // &ssa_9[%2]",
        "32x4   %9 = (float32)txf %2 (coord), %1 (0x0) (lod), 0 (texture), 1D",
    }


def test_a_constant_index_is_printed_as_a_number_and_keeps_its_constant():
    body = "32 %0 = @load_a; 32 %1 = load_const (0x00000002); 32 %2 = deref_var &v (uniform int[4][4]);"
    body += "32 %3 = deref_array &(*%2)[2] (uniform int[4])  // &v[2]; 32 %4 = isub %0, %0;"
    body += "32 %5 = deref_array &(*%3)[%4] (uniform int)  // &v[2][%4]; @store (%5)"
    _, lines = run(rules_of((("isub", "a", "a"), 0)), body)
    assert [line.split(" = ", 1)[-1] for line in lines[:-1]] == [
        *("load_const (0x00000002)", "deref_var &v (uniform int[4][4])"),
        *("deref_array &(*%2)[2] (uniform int[4]) // &v[2]", "load_const (0x00000000 = 0.000000)"),
        "deref_array &(*%3)[0] (uniform int) // &v[2][0]",
    ]


def test_registers_and_source_modifiers_pass_through_and_never_match():
    assert [values_of(OLD)[n].kind for n in (3, 4, 5)] == [Kind.OPAQUE] * 3
    expected = OLD.replace("ssa_2 = iadd ssa_7.y, ssa_1", "ssa_8 = mov ssa_7.y").replace("ssa_2", "ssa_8", 3)
    assert rewritten(OLD) == expected


def test_divergence_and_debug_names():
    body = "div 32    %0.id = @load_a; con 32    %1 = load_const (0x00000000); div 32    %2.sum = iadd %0.id, %1 (0x0);"
    body += "div 32    %3 = ineg %2.sum; @store (%3, %2.sum)"
    _, lines = run(rules_of((("iadd", "a", 0), ("inot", ("inot", "a")))), body, policy=AS_MESA)
    assert lines[1:] == ["div 32 %4 = inot %0.id", "div 32 %5 = inot %4", "div 32 %3 = ineg %5", "@store (%3, %5)"]


@pytest.mark.parametrize(
    ("release", "word", "mode", "kept"),
    [
        ("26.2", "0x00000410", "denorm_flush_to_zero_fp32,rounding_mode_rtz_fp32", 0),
        ("25.1", "0x00002082", "denorm_flush_to_zero_fp32", 5),
    ],
)
def test_float_controls(release, word, mode, kept):
    (shader,) = read_dump(shader_text(INPUTS, release, f"float_controls_execution_mode: {word}\n")).shaders
    assert (str(shader.dialect), str(float_mode(shader)), preserved(shader)) == (
        release,
        mode,
        {16: 0, 32: kept, 64: 0},
    )


STAMPS = {
    "gitlab": lambda n, line: f"2026-05-14T10:00:{n % 60:02}.{n * 7919:06}Z 01E {line}",
    "logcat": lambda n, line: f"05-14 10:00:{n % 60:02}.{n:03}  {995 + n:5} 1234 I MESA    : {line}",
    "uptime": lambda n, line: f"[{990 + n:5}.{n:03}] {line}",
    "colour": lambda n, line: f"\x1b[0K\x1b[32;1m{line}\x1b[0;m",
    "coloured stamp": lambda n, line: f"\x1b[2m10:00:{n % 60:02}\x1b[0m {line}",
    "crlf": lambda n, line: f"{line}\r",
    "byte-order mark": lambda n, line: "\ufeff" * (n == 0) + line,
    "tabs": lambda n, line: "\t" * ((len(line) - len(line.lstrip(" "))) // 4) + line.lstrip(" "),
}


@pytest.mark.parametrize("clean", [NEW, OLD], ids=["new", "old"])
@pytest.mark.parametrize("stamp", STAMPS)
def test_a_log_as_ci_keeps_it_gives_the_same_result(stamp, clean):
    log = "\n".join(STAMPS[stamp](n, line) for n, line in enumerate((clean + "größe: 3\n" + clean).split("\n")))
    assert write_dump(read_dump(log)) == log
    result = rewritten(log)
    ours, expected = read_dump(result), read_dump(rewritten(clean + "größe: 3\n" + clean))
    assert [[x.text for f in s.functions for x in f.lines()] for s in ours.shaders] == [
        [x.text for f in s.functions for x in f.lines()] for s in expected.shaders
    ]
    assert [str(shader.dialect) for shader in ours.shaders] == [str(shader.dialect) for shader in expected.shaders]
    assert all(line.endswith("\r") == (stamp == "crlf") for line in result.split("\n"))
    assert sum("größe" in plain(line) for line in result.split("\n")) == 1


@pytest.mark.parametrize(
    ("good", "bad", "line", "cause"),
    [
        ("ilt %4, %2", "ilt %4, %77", 16, "%77 is used but not defined"),
        ("ilt %4, %2", "ilt %4", 16, "takes 2 sources"),
        ("ilt %4, %2", "ilt %4, ", 16, "cannot read"),
        ("ilt %4, %2", "ilt %4, %0", 16, "has 4 components, not 1"),
        ("%0.y", "%2.y", 10, "%2 is used but not defined"),
        ("f2i32 %0.y", "f2i32 %1.y", 10, "so no .y"),
        ("b4: %6", "b4: %60", 15, "%60 is used"),
        ("32     %6 =", "32     %4 =", 26, "already defined on line 15"),
        ("32     %6 =", "16     %6 =", 26, "mixes 16 and 32 bits"),
        ("32     %6 =", "33     %6 =", 26, "no value of"),
        ("(0x00000000)", "(0x100000000)", 9, "not 1 components of 32 bits"),
        ("(0x00000000)", "(0x0000", 9, "cannot read the constant"),
        ("(%8, %10) (wrmask=xyzw, access=none)", "(%8, %1", 34, "cannot read"),
        ("            break", "Segmentation fault", 20, "cannot read 'Segmentation fault'"),
        ("            break", "break" + " x" * MAX_LINE, 20, "at most"),
        ("    }\n    block b5", "    block b5", 36, "ends inside main"),
    ],
)
def test_a_malformed_dump_gets_its_line_and_cause(good, bad, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_dump(NEW.replace(good, bad), "a.nir")
    assert caught.value.place == ("a.nir", line)


def test_every_truncation_is_an_error():
    for length in range(len("shader: MESA_SHADER_F"), len(NEW) - 1):
        with pytest.raises(InputError):
            read_dump(NEW[:length])


PIECES = st.sampled_from(
    [*"%(){}[].,!-/* \n\r\x1b\0²٣", "ssa_", "%1", "%10", "phi ", "if ", "r0", "vec4 ", "mov", "//", "impl "]
)


@settings(max_examples=1500)
@given(
    st.sampled_from([NEW, OLD]),
    st.lists(st.tuples(st.integers(0, 1300), st.integers(0, 12), PIECES | st.text(max_size=3)), max_size=3),
)
def test_any_text_gives_a_result_or_an_input_error(text, edits):
    for position, length, piece in edits:
        position %= len(text)
        text = text[:position] + piece + text[position + length :]
    with contextlib.suppress(InputError):
        assert write_dump(read_dump(text)) == text
        reprinted(text)
        rewritten(text)


def function(*lines, sigil="%"):
    start = ["32    %0 = load_const (0x00000000)", "32    %1 = @load_a", "32    %2 = iadd %1, %0 (0x0)"]
    body = "".join(f"    {line}\n" for line in (*start, *lines, "@store_shared (%1, %0 (0x0))"))
    return shader_text("BODY").replace("    BODY\n", body.replace("%", sigil))


@pytest.mark.parametrize("sigil", ["%", "ssa_"])
@pytest.mark.parametrize(
    "line",
    [
        "cmat_call_reduce fn %1, %2",
        "cmat_call_per_element f(u1; row %2",
        "call f (indirect %2) x %1",
        "32    %3 = %1; 32    %4 = %2",
        "*%1 = %2; 32    %3 = *%1",
        "r0 = %2; 32    %3 = r1",
        "goto b1 if %2 else b2 (pass_flags: 0x1)",
        "32    %3 = @atomic_b (%2) (pass_flags: 0x1)",
        "@store (%2) (wrmask=x)  // f(",
    ],
)
def test_every_kind_of_line_is_read_and_follows_a_rewrite(line, sigil):
    text = function(line, "halt (pass_flags: 0x1)", sigil=sigil)
    assert str(read_dump(text).shaders[0].dialect) == "26.2"
    assert analyse(read_dump(text).shaders[0])
    assert reprinted(text) == text
    kept = "".join(x for x in text.splitlines(keepends=True) if "iadd" not in x)
    assert rewritten(text) == kept.replace(f"{sigil}2", f"{sigil}1")


def test_the_values_of_a_parallel_copy_are_used_and_renumbered():
    text = function("32    %8 = %1; 32    %9 = %2", "32    %7 = ineg %9", "@store (%7, %8)")
    lines = [" ".join(line.split()) for line in reprinted(text, renumber=True).split("\n")]
    assert lines[8:11] == ["32 %3 = %1; 32 %4 = %2", "32 %5 = ineg %4", "@store (%5, %3)"]


def test_pass_flags_stay_on_an_instruction_that_is_printed_anew():
    text = function("32x2  %3 = ineg %2.xx (pass_flags: 0x10)", "@store (%3)")
    assert "%3 = ineg %1.xx (pass_flags: 0x10)\n" in rewritten(text)


def test_the_modifiers_of_23_2_pass_through():
    assert values_of(function("32    %3 = iadd -%2, abs(%1)"))[3].kind is Kind.OPAQUE


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"ax ,.;()[]{}*-", "%0", "//", "/*"]), max_size=6).map("".join))
def test_a_debug_name_may_hold_anything(middle):
    def named(text):
        return re.sub(r"%[1-6](?!\d)", lambda value: f"{value[0]}.{middle}z", text)

    assert reprinted(named(NEW)) == named(NEW)
    assert rewritten(named(NEW)) == named(rewritten(NEW))


@pytest.mark.parametrize("declaration", ["decl_function foo (32 return)", "decl_function foo (1 params)"])
def test_a_shader_may_have_only_declarations(declaration):
    bare = f"shader: MESA_SHADER_KERNEL\n{declaration}\n"
    assert [len(shader.functions) for shader in read_dump(bare + NEW + bare).shaders] == [0, 1, 0]
    with pytest.raises(InputError, match="cut off before impl main"):
        read_dump(NEW.partition("impl")[0] + NEW)
