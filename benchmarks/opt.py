"""CPU time of `opt` beside Mesa 26.2.3's C matcher, and how it grows with the shader.

    python -m benchmarks.opt PREFIX [MODULE.STAGE.spv...]

PREFIX is a conda prefix with mesalib 26.2.3. Modules with fewer than 10,000 instructions are skipped.
"""

import argparse
import ctypes as C
import gc
import time
import tracemalloc
from pathlib import Path
from random import Random

from benchmarks.opt_live import SCALAR
from nirverify.analysis.policy import AS_MESA, PROVED
from nirverify.engine.matcher import RuleSet
from nirverify.engine.rewriter import Setup, rewrite_shader
from nirverify.ir import Function, read_dump, write_dump
from tests.support import live
from tests.support.mesa26 import FIRST_FUNCTION, FUNCTION_IMPL, PASSES, Mesa, P

FLOAT_OPCODES = {"fadd": 2, "fmul": 2, "fneg": 1, "fmax": 2, "fmin": 2, "fabs": 1, "fsat": 1, "ffloor": 1, "frcp": 1}
INTEGER_OPCODES = {"iadd": 2, "imul": 2, "iand": 2, "ior": 2, "ishl": 2, "ushr": 2, "ineg": 1, "ixor": 2, "umin": 2}
FLOAT_CONSTANTS = (0, 0x3F800000, 0x3F000000, 0x40000000, 0xBF800000, 0x3E99999A, 0x40490FDB)
INTEGER_CONSTANTS = (0, 1, 2, 3, 4, 8, 16, 24, 31, 255, 0xFFFF, 1000)
REPEATS = 5


def random_code(count, random):
    """Short runs of float or integer arithmetic on loads and constants, each ending in a store."""
    function = Function()
    while function.next_number < count:
        opcodes, constants = random.choice(((FLOAT_OPCODES, FLOAT_CONSTANTS), (INTEGER_OPCODES, INTEGER_CONSTANTS)))
        values = [function.intrinsic("load_preamble", bits=32) for _ in range(3)]
        for opcode in random.choices(list(opcodes), (5, 5, 1, 1, 1, 1, 1, 1, 1), k=16):
            other = function.constant(32, [random.choice(constants)]) if random.random() < 0.3 else None
            values.append(function.alu(opcode, 32, *[values[-1], other or random.choice(values)][: opcodes[opcode]]))
        function.intrinsic("store_preamble", values[-1])
    return live.describe(function)


def chain(depth):
    """One dependent chain, on which rules with range conditions keep firing."""
    function = Function()
    value, scale = function.intrinsic("load_preamble", bits=32), function.constant(32, [0x3F000000])
    for _ in range(depth // 4):
        value = function.alu("fneg", 32, function.alu("fneg", 32, function.alu("fabs", 32, value)))
        value = function.alu("fadd", 32, value, scale)
    function.intrinsic("store_preamble", value)
    return live.describe(function)


def timed(work, *arguments):
    gc.collect()
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def mesa_seconds(mesa, source):
    flags, table = (C.c_bool * 4096)(True), mesa.symbols[f"{PASSES[0]}_table"][0]
    impl = P.from_address(P.from_address(live.load(mesa, source) + FIRST_FUNCTION).value + FUNCTION_IMPL).value
    return timed(mesa.call, "nir_algebraic_impl", C.c_bool, impl, flags, table)[0]


def our_seconds(text, rule_set, policy=AS_MESA):
    """For reading plus writing, and for rewriting with dead-code elimination."""
    reading, dump = timed(read_dump, text)
    rewriting, record = timed(rewrite_shader, dump.shaders[0], [rule_set], Setup(policy=policy))
    return reading + timed(write_dump, dump)[0], rewriting, len(record.rewrites)


def compare(mesa, rules, label, source):
    text = mesa.text(live.load(mesa, source))
    count = read_dump(text).shaders[0].instruction_count()
    if count >= 10_000:
        rule_set = RuleSet(rules)
        _, first, rewrites = our_seconds(text, rule_set)
        runs = [(mesa_seconds(mesa, source), *our_seconds(text, rule_set)[:2]) for _ in range(REPEATS)]
        theirs, in_and_out, again = map(min, zip(*runs, strict=True))
        ratios = "".join(f"{seconds / theirs:10.0f}x" for seconds in (first, again, in_and_out))
        print(f"{label:34}{count:9,}{rewrites:9,}{theirs * 1e3:8.1f}{ratios}")


def growth(mesa, rule_set, label, source):
    text = mesa.text(live.load(mesa, source))
    in_and_out, once, _ = our_seconds(text, rule_set)
    fixed_point = our_seconds(text, rule_set, policy=PROVED)[1]
    tracemalloc.start()
    dump = read_dump(text)
    rewrite_shader(dump.shaders[0], [rule_set], Setup(policy=AS_MESA))
    write_dump(dump)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    costs = "".join(f"{seconds / len(source) * 1e6:12.1f}" for seconds in (in_and_out, once, fixed_point))
    print(f"{label:10}{len(source):9,}{costs}{peak / len(source):8.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefix")
    parser.add_argument("modules", nargs="*", type=Path)
    parser.add_argument("--no-growth", action="store_true")
    arguments = parser.parse_args()
    mesa = Mesa(arguments.prefix)
    rule_set = live.rule_sets(mesa.rule_file())[0]
    print("Multiples of Mesa's time. A first run also builds the states and patterns that the shader needs.")
    print(f"{'':34}{'instrs':>9}{'rewrites':>9}{'Mesa ms':>8}{'first run':>11}{'later runs':>11}{'read+write':>11}")
    for count in (10_000, 50_000):
        compare(mesa, rule_set.rules, "random", random_code(count, Random(count)))
    for path in arguments.modules:
        for label, passes in (("", ()), (" scalar", SCALAR)):
            compare(mesa, rule_set.rules, path.stem + label, (path.read_bytes(), path.suffixes[-2][1:], passes))
    if not arguments.no_growth:
        print(
            f"\nEach instruction:\n{'':10}{'instrs':>9}{'text us':>12}{'as-mesa us':>12}{'default us':>12}{'bytes':>8}"
        )
        for count in (25_000, 200_000):
            growth(mesa, rule_set, "random", random_code(count, Random(count)))
        for depth in (6_250, 50_000):
            growth(mesa, rule_set, "chain", chain(depth))


if __name__ == "__main__":
    main()
