"""`--options` on what drivers write. The pastes are made up; real ones are read from a tree."""

import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from nirverify.audit.headers import Headers
from nirverify.cli import main
from nirverify.engine.initialiser.driver import read_driver
from nirverify.engine.options import ALL_BITS, PartlyKnown
from nirverify.errors import InputError
from nirverify.semantics.guards import ENUMERATORS
from tests.support.nir import INPUTS, rules_of, shader_text

TESTED = "options->lower_fdiv || options->lower_fpow || options->has_bfm || options->lower_int64_options || arch"
RULES = rules_of((("iadd", "a", 0), "a", TESTED))
IMUL, DIVMOD, SHIFT = (ENUMERATORS[f"nir_lower_{name}64"] for name in ("imul", "divmod", "shift"))
OPEN, ANY = PartlyKnown(0, 1), PartlyKnown(0, ALL_BITS)
FLAGS = "lower_int64_options"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*texts, inputs="", fields=()):
    paths = [Path(f"paste{index}.txt") for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return read_driver(inputs.split(), paths, RULES, fields)


def nonzero(driver, inputs=""):
    return {name: x for name, x in driver.options.items() if x != 0 and name not in re.findall(r"[\w.]+", inputs)}


BRANCHES = "if (hw->gen >= 7)\n o->lower_fdiv = true;\nelse if (hw->old) {\n o->lower_fpow = 1;\n} else o->has_bfm = 1;"
CONDITIONAL = (
    ".lower_fdiv = true,\n#ifdef BIG\n.has_bfm = true,\n#elif 1\n.lower_fpow = true,\n#endif\n#if 0\n.x=1,\n#endif"
)
RUST = """fn options(dev: &Device) -> nir_shader_compiler_options {
    let has_bfm = !dev.old && dev.caps & 4 != 0; // it's new
    nir_shader_compiler_options {
        has_bfm,
        lower_int64_options: nir_lower_imul64
            | if dev.sm < 3_2u8 { nir_lower_shift64 } else if dev.old { 0 } else { nir_lower_divmod64 as u32 },
        ..Default::default()
    }
}"""


@pytest.mark.parametrize(
    ("text", "inputs", "expected"),
    [
        (
            "# if in doubt\nlower_fdiv\nhas_bfm # ours\narch = 7\nlower_fpow=0\n",
            "",
            {"lower_fdiv": 1, "has_bfm": 1, "arch": 7},
        ),
        (
            "\ufeff.lower_fdiv = true, /* a,\r\n b */\r\n.has_bfm =\r\n 2 > 1 // c\r\n};",
            "",
            {"lower_fdiv": 1, "has_bfm": 1},
        ),
        (".lower_fdiv = true\n.has_bfm = true", "", {"lower_fdiv": 1, "has_bfm": 1}),
        (
            "static const struct nir_shader_compiler_options\nmine = {\n.lower_int64_options =\n"
            "(nir_lower_int64_options) ~(nir_lower_imul64 |\n nir_lower_divmod64),\n.max_samples = (uint8_t)~0 };",
            "",
            {FLAGS: ALL_BITS - IMUL - DIVMOD, "max_samples": 255},
        ),
        (BRANCHES, "", {"lower_fdiv": OPEN, "lower_fpow": OPEN, "has_bfm": OPEN}),
        (BRANCHES, "gen=7", {"lower_fdiv": 1}),
        (BRANCHES, "gen=6 old=false", {"has_bfm": 1}),
        (CONDITIONAL, "", {"lower_fdiv": 1, "has_bfm": OPEN, "lower_fpow": OPEN}),
        (CONDITIONAL, "BIG", {"lower_fdiv": 1, "has_bfm": 1}),
        (".lower_int64_options = 1\n#if X\n| 2\n#endif\n,", "", {FLAGS: ANY}),
        (RUST, "", {"has_bfm": OPEN, FLAGS: PartlyKnown(IMUL, SHIFT | DIVMOD)}),
        (RUST, "dev.sm=70 old=false caps=4", {"has_bfm": 1, FLAGS: IMUL | DIVMOD}),
        ("op.lower_int64_options = !(nir_lower_imul64\n | nir_lower_shift64);", "", {FLAGS: ALL_BITS - IMUL - SHIFT}),
        ("if dev.sm < 32 {\n op.lower_int64_options |= nir_lower_shift64;\n}\nop", "", {FLAGS: PartlyKnown(0, SHIFT)}),
        ("lower_fdiv: true", "", {"lower_fdiv": 1}),
        (
            "options->lower_fdiv = options->has_bfm = a->gfx_level < GFX11;",
            "gfx_level=GFX10_3",
            {"lower_fdiv": 1, "has_bfm": 1},
        ),
        ("gfx_level = GFX9\n.has_bfm = a->gfx_level >= GFX9,", "", {"gfx_level": 11, "has_bfm": 1}),
        ("options->has_bfm = 1; if (x) return; options->has_bfm = 0;", "", {"has_bfm": OPEN}),
        ("switch (x) { case 1: options->has_bfm = 1; break; default: options->has_bfm = 0; }", "", {"has_bfm": OPEN}),
        ("if (x) flags = 1; options->lower_int64_options = flags;", "", {FLAGS: ANY}),
        ("bool b = true; query(&b); options->has_bfm = !!b;", "", {"has_bfm": OPEN}),
        ("#if A\nif (a) {\n#else\nif (b) {\n#endif\noptions->has_bfm = true;\n}", "a", {"has_bfm": OPEN}),
        ("#define BASE \\\n .has_bfm = true\nnir_shader_compiler_options a = { BASE, };", "", {"has_bfm": 1}),
        (
            "#define MAKE(n, v) nir_shader_compiler_options n = { \\\n .has_bfm = v > 8, };\nMAKE(a, 9)",
            "",
            {"has_bfm": 1},
        ),
        (
            "struct other x = { .size = 4 };\nvoid f(S *s) { s->size = 4; s->nir_options.has_bfm = 1; }",
            "",
            {"has_bfm": 1},
        ),
    ],
)
def test_a_paste(text, inputs, expected):
    assert nonzero(read(text, inputs=inputs), inputs) == expected


@pytest.mark.parametrize(
    "text",
    [
        "fill(info, options);\noptions->has_bfm = true;",
        "*options = base;\noptions->has_bfm = true;",
        "nir_shader_compiler_options a = {\nCOMMON,\n.has_bfm = true };",
        "has_bfm: true,\n..base()",
    ],
)
def test_what_is_set_elsewhere_is_not_taken_as_0(text):
    driver = read(text)
    assert (driver.options["has_bfm"], driver.options["lower_fdiv"]) == (1, ANY)
    assert "cannot evaluate any option that is not set here" in driver.notes[0]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_comment_ends_with_its_line(ending):
    assert nonzero(read(ending.join(["# ours", "lower_fdiv", "// and", "has_bfm", ""]))) == {
        "lower_fdiv": 1,
        "has_bfm": 1,
    }


def test_a_function_runs_where_another_file_calls_it():
    caller = "void mine(O *options) { fill(true, options); options->lower_fdiv = false; }"
    callee = "void fill(bool fast, O *options) { options->lower_fdiv = true; options->has_bfm = fast; }"
    assert nonzero(read(caller, callee)) == nonzero(read(callee, caller)) == {"has_bfm": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n.lower_fdvi = true,", "paste0.txt:2: no option is named 'lower_fdvi'; did you mean 'lower_fdiv'?"),
        ("options->lower_fsqr = a < 3;", "did you mean 'lower_fsqrt'?"),
        ("has_imad32: true,\nhas_iad3: true,", ":2: no option is named 'has_iad3'; did you mean 'has_iadd3'?"),
        (
            "nir_shader_compiler_options a = {\n.has_bfm = true\n.lower_fdiv = true };",
            ":2: cannot read this assignment",
        ),
        ("nir_shader_compiler_options a = {\n.has_bfm = true,", ":1: this '{' is never closed"),
        ("nir_shader_compiler_options a = {.has_bfm = 1};\n" * 2, ":2: a second initialiser"),
        ("o->lower_fdvi = true;", "did you mean 'lower_fdiv'?"),
        ("o->has_bfm = true;\no->lower_fdvi = x;", ":2: no option is named 'lower_fdvi'"),
        (
            "nir_shader_compiler_options a = {\n.has_bfm = 1,\n+ .lower_fdiv = true,\n};",
            ":3: this line starts with '+'",
        ),
        ("o->has_bfm = true;\n-  o->lower_fdiv = true;", ":2: this line starts with '-'"),
        ("has_bfm: true,\n> lower_fdiv: true,", ":2: this line starts with '>'"),
        ("nir_shader_compiler_options a = { no such\n.lower_fdiv = true, .has_bfm = 1 };", "not of the form .NAME"),
        ("lower_fdiv true", "is not of the form NAME or NAME=VALUE"),
        ("int main(void) { return 0; }", "sets no member"),
        ("#ifdef A\n.has_bfm = 1,", ":1: #if without #endif"),
        ("/* .has_bfm = 1,", "never ends"),
        ("(" * 100, "over the limit"),
        ("#define A0\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "A40", "over the limit"),
    ],
)
def test_a_refusal(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize("macro", ["COMMON", "COMMON(a.b)"])
def test_a_macro_without_a_comma_may_set_any_option_too(macro):
    without, having = (read(f"nir_shader_compiler_options a = {{ {macro}{x}\n.has_bfm = true }};") for x in ("", ","))
    assert without == having
    assert without.options["has_bfm"] == 1 and isinstance(without.options["lower_fdiv"], PartlyKnown)


def test_a_name_is_judged_by_the_tree_where_there_is_one():
    assert read(".lower_flrp16 = true, .max_samples = 4,").notes == []
    for name in ("has_rotate64", "has_warp_drive"):
        assert f"{name} is not in any" in read(f".{name} = true,").notes[0]
        with pytest.raises(InputError, match="no option is named"):
            read(f".{name} = true,", fields={"has_bfm"})
    assert read(".lower_fdivs = true,", fields={"lower_fdivs"}).notes == []
    with pytest.raises(InputError, match="did you mean 'gfx_level'"):
        read(".has_bfm = a->gfx_level > 1,", inputs="gfx_levle=3")


WORDS = "options -> . has_bfm = |= : , ; ( ) { } [ ] if else for 1 x ! ? .. \n #if #else #endif #define let return case"


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*WORDS.split(" "), "nir_shader_compiler_options", "()", "{}"]), max_size=12))
def test_any_text_is_read_or_refused(words):
    try:
        values = read(" ".join(words)).options.values()
    except InputError as error:
        assert error.place
    else:
        assert all(isinstance(x, PartlyKnown) or 0 <= x <= ALL_BITS for x in values)


def test_a_rule_on_an_open_option_is_undecided_either_way():
    flag = "(options->lower_int64_options & nir_lower_{}64)".format
    conditions = ["options->has_bfm", "!options->has_bfm", flag("shift"), "!" + flag("shift"), flag("imul")]
    Path("rules.py").write_text(f"rules = {[(('iadd', 'a', 0), 'a', condition) for condition in conditions]}")
    Path("a.nir").write_text(shader_text(f"{INPUTS}; 32 %3 = load_const (0x0); 32 %4 = iadd %0, %3; @store (%4)"))
    Path("api.rs").write_text(RUST)
    arguments = ["opt", "a.nir", "--rules", "rules.py", "--options", "api.rs", "--as-mesa"]
    notes = CliRunner().invoke(main, arguments, catch_exceptions=False).stderr
    assert re.findall("cannot be evaluated: (.*)", notes) == conditions[:4]
    assert "api.rs:4: cannot evaluate has_bfm without dev.caps, dev.old" in notes
    assert "1 rewrite by 1 rule" in notes


@pytest.mark.parametrize(
    ("files", "inputs", "expected"),
    [
        ("asahi/compiler/agx_compile.h", "", {"lower_fdiv": 1, "has_bfm": 0, "lower_doubles_options": ALL_BITS}),
        ("nouveau/compiler/nak/api.rs", "", {"lower_fdiv": 1, "has_bfm": OPEN, "lower_fsqrt": OPEN}),
        ("nouveau/compiler/nak/api.rs", "sm=86", {"has_bfm": 1, "lower_fsqrt": 0, "lower_doubles_options": 0x30FF}),
        ("amd/vulkan/radv_shader.c", "", {"lower_ffma32": OPEN, "max_unroll_iterations": 32, "has_bfm": ANY}),
        (
            "amd/vulkan/radv_shader.c amd/common/nir/ac_nir.c",
            "gfx_level=GFX10 split_fma=false",
            {"lower_ffma16": 0, "lower_ffma32": 1, "has_bfm": 1, "lower_iadd_sat": 0, "has_bit_test": OPEN},
        ),
    ],
)
def test_real_drivers(mesa_source, files, inputs, expected):
    paths = [mesa_source / "src" / file for file in files.split()]
    driver = read_driver(inputs.split(), paths, RULES, Headers(mesa_source).fields["options"])
    assert {name: driver.options[name] for name in expected} == expected
    assert not [note for note in driver.notes if note.startswith("warning")]
