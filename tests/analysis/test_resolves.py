"""The boolean-resolve analysis, its proof and its command."""

import random
import re

import pytest
from click.testing import CliRunner

from nirverify.analysis.resolves import Status, analyse
from nirverify.analysis.resolves.proof import cases
from nirverify.analysis.resolves.transfers import TRANSFERS, Decision, Role, role_of
from nirverify.cli import main
from nirverify.ir import Function, Kind, Shader, read_dump
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import bv
from nirverify.terms.evaluate import evaluate

NEW = Dialect.of()
TRUE = 0xFFFFFFFF

# Each line that defines a value ends with the status that it must get.
STRAIGHT = """\
shader: MESA_SHADER_FRAGMENT
impl main {
    block b0:
    32    %0 = @load_input // non-boolean
    32    %1 = load_const (0xffffffff) // no-resolve
    32x2  %2 = load_const (0x00000000, 0x00000005) // non-boolean
    32    %3 = flt32 %0, %0 // unresolved
    32    %4 = ieq32 %0, %1 // unresolved
    32    %5 = iand %3, %4 // unresolved
    32    %6 = inot %5 // needs-resolve
    32    %7 = b32csel %6, %3, %4 // needs-resolve
    32    %8 = ior %7, %1 // no-resolve
    32    %9 = ult32 %0, %1 // needs-resolve
    32   %10 = ixor %9, %0 // non-boolean
    32   %11 = mov %9 // no-resolve
    32   %12 = b32all_iequal2 %2, %2 // no-resolve
    32   %13 = ine32 %0, %1 // needs-resolve
    32   %14 = ine32 %13, %1 // needs-resolve
    if %14 {
        block b1:
    } else {
        block b2:
    }
    block b3:
}
"""
LOOP = """\
impl main {
    block b0:
    32    %0 = @load_input // non-boolean
    32    %1 = ilt32 %0, %0 // needs-resolve
    loop {
        block b1:
        32    %2 = phi b0: %1, b1: %3 // non-boolean
        32    %4 = inot %1 // no-resolve
        32    %3 = ieq32 %2, %0 // needs-resolve
    }
    block b2:
}
"""
ONE_BIT = """\
impl main {
    block b0:
    32    %0 = @load_input // non-boolean
    1     %1 = load_const (true) // no-resolve
    1     %2 = flt %0, %0 // unresolved
    32    %3 = b2b32 %2 // needs-resolve
    1     %4 = bcsel %1, %2, %2 // unresolved
               @store_output (%3)
}
"""
REGISTERS = """\
impl main {
\tdecl_reg vec1 32 r0
\tblock block_0:
\tvec1 32 ssa_0 = intrinsic load_input () () /* non-boolean */
\tvec1 32 ssa_1 = flt32 -ssa_0, ssa_0 /* needs-resolve */
\tr0 = ine32 ssa_1, ssa_0 /* needs-resolve */
\tvec1 32 ssa_2 = iand r0, ssa_1 /* non-boolean */
}
"""
ANNOTATION = re.compile(rf" (//|/\*) ({'|'.join(status.value for status in Status)})( \*/)?")


def resolves(*arguments, text=None):
    return CliRunner().invoke(main, ["resolves", *map(str, arguments)], input=text)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("annotated", [STRAIGHT, LOOP, ONE_BIT, REGISTERS], ids=["straight", "loop", "1-bit", "old"])
def test_each_value_is_annotated(annotated, ending, tmp_path):
    annotated, path = annotated.replace("\n", ending), tmp_path / "a shader.nir"
    path.write_bytes(ANNOTATION.sub("", annotated).encode())
    result = resolves(path)
    shader, _, summary = result.stdout_bytes.decode().partition(f"{path}:1: ")
    assert (result.exit_code, shader) == (0, annotated)
    assert summary.startswith(f"{annotated.count('needs-resolve')} resolve")
    assert ("1-bit" in summary) == ("(true)" in annotated)


def test_counts_alone_and_their_total():
    assert resolves("--count", "-", text=STRAIGHT * 2).stdout.splitlines() == [
        "<stdin>:1: 5 resolves (3 non-boolean, 3 unresolved, 4 no-resolve)",
        "<stdin>:26: 5 resolves (3 non-boolean, 3 unresolved, 4 no-resolve)",
        "10 resolves in 2 shaders",
    ]


@pytest.mark.parametrize(
    ("arguments", "text", "cause"),
    [
        ((), None, "give a dump"),
        (("missing.nir",), None, "cannot read"),
        (("-",), "", "no NIR shader"),
        (("-",), STRAIGHT[:-2], "the dump ends inside main"),
        (("-",), STRAIGHT.replace("inot %5", "inot %55"), "<stdin>:10: %55 is used but not defined"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, text, cause):
    result = resolves(*arguments, text=text)
    assert result.exit_code == 2
    assert cause in result.output


def test_on_real_shaders_only_bitwise_operands_stay_unresolved(shared):
    left = 0
    for path in sorted((shared / "nir-corpus").rglob("*.nir")):
        for shader in read_dump(path.read_text(errors="replace")).shaders:
            for value, status in analyse(shader).items():
                for use in value.uses if status is Status.UNRESOLVED else ():
                    selects = use.user.opcode.endswith("csel") and use is not use.user.sources[0]
                    assert selects or use.user.opcode in ("mov", "inot", "iand", "ior", "ixor", "b2b1", "b2b32"), path
                    left += 1
    assert left > 100


def test_the_rules_are_proved():
    checked = list(cases(NEW))
    assert {role_of(opcodes_of(NEW)[case.opcode]) for case in checked} == set(Role)
    assert [case for case in checked if case.counterexample is not None] == []
    assert resolves("--prove").stdout.startswith(f"proved {len(checked)} of {len(checked)} cases")


def lazy_when_mixed(sources):
    return Decision(Status.UNRESOLVED, ()) if Status.UNRESOLVED in sources else TRANSFERS[Role.BITWISE](sources)


def selector_forgotten(sources):
    status, resolved = TRANSFERS[Role.SELECTION](sources)
    return Decision(status, resolved[1:])


BROKEN = {
    "iand": (Role.BITWISE, lazy_when_mixed),
    "b32csel": (Role.SELECTION, selector_forgotten),
    "flt32": (Role.COMPARISON, lambda sources: Decision(Status.NO_RESOLVE, range(len(sources)))),
    "ieq32": (Role.COMPARISON, lambda sources: Decision(Status.UNRESOLVED, ())),
    "b32all_iequal2": (Role.REDUCTION, lambda sources: Decision(Status.NO_RESOLVE, ())),
}


@pytest.mark.parametrize("opcode", BROKEN)
def test_a_broken_rule_is_refuted(opcode):
    role, rule = BROKEN[opcode]
    refuted = (case for case in cases(NEW, {**TRANSFERS, role: rule}) if case.counterexample is not None)
    assert any(case.opcode == opcode for case in refuted)


def generated(rng):
    function = Function()
    values = [function.constant(32, [value]) for value in (0, TRUE, 1, 6)]
    for _ in range(25):
        name = rng.choice(["ilt32", "ine32", "ult32"] * 2 + ["iand", "ior", "ixor", "inot", "mov", "b32csel", "iadd"])
        operands = [rng.choice(values[-6:] + values[:4]) for _ in opcodes_of(NEW)[name].inputs]
        values.append(function.alu(name, 32, *operands))
    for value in rng.sample(values, 4):
        function.intrinsic("store_output", value)
    return Shader(NEW, [function])


def stored(shader, statuses=None, rng=None):
    """Runs it by NIR's semantics or, given statuses, on the machine whose comparisons leave rubbish."""
    held, stores = {}, []
    for line in shader.functions[0].lines():
        words = [held[source.value] for source in line.sources]
        if line.kind is Kind.INTRINSIC:
            stores += words
            continue
        if line.kind is Kind.CONSTANT:
            (word,) = line.values
        else:
            outcome = apply(opcodes_of(NEW)[line.opcode], Machine(NEW), 32, [[bv.const(x, 32)] for x in words])
            word = evaluate(outcome[0].bits, {})
        if statuses and line.opcode.endswith("32"):
            word = word & 1 | rng.getrandbits(31) << 1
        held[line] = TRUE * (word & 1) if statuses and statuses[line] is Status.NEEDS_RESOLVE else word
    return stores


@pytest.mark.parametrize("broken", [None, "iand", "b32csel", "ieq32"])
def test_whole_shaders_store_the_same_on_the_machine_unless_a_rule_is_broken(broken):
    transfers = {**TRANSFERS, **dict([BROKEN[broken]] if broken else [])}
    rng = random.Random(0)
    shaders = (generated(rng) for _ in range(200))
    assert any(stored(shader) != stored(shader, analyse(shader, transfers), rng) for shader in shaders) == bool(broken)
