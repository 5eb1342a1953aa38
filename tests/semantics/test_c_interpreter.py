import random
import shutil
import subprocess

import pytest

from nirverify.c.arithmetic import DOUBLE, UNSIGNED, CValue, Unreadable, type_named
from nirverify.c.interpreter import Interpreter
from nirverify.c.syntax import parse_expression, parse_statements
from nirverify.semantics.dialect import Dialect, TreeOpcode
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode, Machine
from nirverify.semantics.opcode import apply
from nirverify.semantics.tree_opcodes import obstacle, tree_opcode
from nirverify.terms import FLOATS, bv, fp, logic, softfloat
from nirverify.terms.evaluate import evaluate

TYPES = ["bool", "int8_t", "uint8_t", "short", "uint16_t", "int", "unsigned", "int64_t", "uint64_t", "float", "double"]
LITERALS = [
    "0",
    "1",
    "3",
    "31",
    "0x80",
    "255u",
    "010",
    "0x80000000",
    "2147483648",
    "0xffffffffffffffff",
    "5ll",
    "1.5f",
    "0.1",
    "16777217",
    "1e10f",
]


def random_expression(pick, depth):
    if not depth:
        return pick(LITERALS)
    a, b, c = (random_expression(pick, pick(range(depth))) for _ in range(3))
    binary = (
        f"({a} {pick(['+', '-', '*', '/', '%', '<<', '>>', '&', '|', '^', '<', '>=', '==', '!=', '&&', '||'])} {b})"
    )
    return pick([binary, binary, f"(({pick(TYPES)})-{a})", f"({pick('-~!')}{a})", f"({a} ? {b} : {c})"])


def test_expressions_agree_with_a_c_compiler(tmp_path):
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    pick, ours = random.Random(0).choice, {}
    while len(ours) < 1500:
        text, interpreter = random_expression(pick, 4), Interpreter()
        try:
            value = interpreter.evaluate(parse_expression(text))
        except Unreadable:  # such as a shift of a float
            continue
        if interpreter.undefined is logic.FALSE:
            is_float = value.type.base == "float"
            term = interpreter.convert(value, DOUBLE if is_float else type_named("uint64_t")).term
            ours[text] = is_float, softfloat.decode(FLOATS[64], term.value).hex() if is_float else term.value
    lines = [
        f'printf("%a\\n", (double){text});' if is_float else f'printf("%llu\\n", (unsigned long long){text});'
        for text, (is_float, _) in ours.items()
    ]
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdint", "stdbool"))
    (tmp_path / "a.c").write_text(headers + "int main(void) {\n" + "\n".join(lines) + "}")
    subprocess.run([compiler, "-w", "-fwrapv", "-o", tmp_path / "a", tmp_path / "a.c"], check=True)
    printed = subprocess.check_output([tmp_path / "a"], text=True).split()
    for (text, (is_float, value)), theirs in zip(ours.items(), printed, strict=True):
        assert value == (float.fromhex(theirs).hex() if is_float else int(theirs)), text


@pytest.mark.parametrize(
    ("code", "reference"),
    [
        ("for (r = 0; r < 8; r++) if (x >> r & 1) break;", lambda x: (x & -x).bit_length() - 1 if x else 8),
        ("r = 0; for (int i = 0; i < 8; i++) { if (x >> i & 1) continue; r++; }", lambda x: 8 - x.bit_count()),
        ("r = 0; while (x) { x >>= 1; r++; }", int.bit_length),
        ("r = 1; { int r = 2; if (x) r++; } if (x > 3) { r += 4; }", lambda x: 5 if x > 3 else 1),
        ("r = 0; x && r++; x > 2 ? r += 2 : 0;", lambda x: bool(x) + 2 * (x > 2)),
        ("uint8_t a[3] = {x * 8, 1}; r = a[0] + a[1] + a[2];", lambda x: x * 8 % 256 + 1),
        ("if (x & 1) r = 1;", lambda x: 1 if x & 1 else None),
        ("r = x > 40 ? 0 : 1u << x;", lambda x: 0 if x > 40 else 1 << x if x < 32 else None),
        ("r = 0; while (x == 5) {}", lambda x: None if x == 5 else 0),
    ],
)
def test_statements_on_a_symbolic_input(code, reference):
    x, interpreter = bv.var("x", 32), Interpreter()
    interpreter.declare("x", UNSIGNED, CValue(x, UNSIGNED))
    interpreter.declare("r", UNSIGNED)
    interpreter.run(parse_statements(code))
    result = interpreter.load("r").term
    for value in range(64):
        undefined = evaluate(interpreter.undefined, {x: value})
        assert (None if undefined else evaluate(result, {x: value})) == reference(value)


def defined(expression, kind="uint", count=2):
    return TreeOpcode("new", kind, 0, (kind,) * count, (0,) * count, False, expression)


def fold(definition, size, *values, mode=DEFAULT_MODE):
    sources = [[bv.const(value, size)] for value in values]
    (outcome,) = apply(tree_opcode(definition), Machine(Dialect.of(), mode), size, sources)
    return None if outcome.undefined.value else outcome.bits.value


def test_an_opcode_takes_the_meaning_of_its_c():
    assert fold(defined("(src0 + src1) >> 1"), 8, 255, 255) == 255
    assert fold(defined("(src0 + src1) >> 1"), 32, 1 << 31, 1 << 31) == 0
    assert fold(defined("dst = src0; if (src1 > bit_size) poison = true;"), 16, 1, 17) is None
    assert fold(defined("src0 < src1 ? src0 : src1", "int"), 1, 0, 1) == 1


def test_float_steps_follow_the_instructions_size_and_mode_unless_the_c_widens_them():
    one, tiny = 0x3F800000, 0x33C00000
    assert fold(defined("src0 + src1", "float"), 32, one, tiny) == one + 1
    assert fold(defined("src0 + src1", "float"), 32, one, tiny, mode=FloatMode(rtz=frozenset({32}))) == one
    assert fold(defined("src0 + src1 - src0", "float"), 16, 0x7000, 0x3C00) == 0
    assert fold(defined("(double)src0 + src1 - src0", "float"), 16, 0x7000, 0x3C00) == 0x3C00


def test_a_meaning_does_not_depend_on_how_its_sources_were_made():
    to_float = TreeOpcode("new", "float32", 0, ("uint",), (0,), False, "src0")
    assert fold(to_float, 32, 0xFFFFFFFF, mode=FloatMode(rtz=frozenset({32}))) == 0x4F7FFFFF
    to_half = tree_opcode(TreeOpcode("new", "float16", 0, ("float",), (0,), False, "src0"))
    halves = [bv.var(name, 16) for name in "abc"]
    single = fp.fma(fp.RNE, *[fp.convert(fp.RNE, fp.from_bits(x), FLOATS[32]) for x in halves])
    (outcome,) = apply(to_half, Machine(Dialect.of()), 32, [[fp.to_bits(single)]])
    assert evaluate(outcome.bits, dict(zip(halves, (0x3580, 0x5A78, 2), strict=True))) == 0x5472  # rounded twice


@pytest.mark.parametrize(
    "expression",
    [None, "0", "mystery(src0)", "src0 +", "src2", "dst = *(int *)&src0;", "while (src0 != 7) src0 *= 3; dst = 1;"],
)
def test_an_expression_that_cannot_be_read_gives_no_meaning(expression):
    assert obstacle(defined(expression))
    assert tree_opcode(defined(expression)).meaning is None
