"""CPU time of `equiv` beside `opt` and beside one query for each step, and how it grows.

    python -m benchmarks.equiv LOGS [corpus] [baseline] [steps] [size]

LOGS is a directory of NIR_DEBUG=print logs. Without names, all four parts run.
"""

import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.measure import NIRVERIFY, measure
from nirverify.engine.dumps import find_dumps
from nirverify.equiv import logs
from nirverify.equiv.pair import Pair
from nirverify.equiv.results import Unsupported
from nirverify.equiv.step import DEFAULT_TIMEOUT, judge, read_program
from nirverify.equiv.symbolic import graph
from nirverify.equiv.symbolic.cones import Reach, cut
from nirverify.equiv.symbolic.decisions import exactly
from nirverify.equiv.symbolic.flow import Plan
from nirverify.equiv.symbolic.proof import Attempt
from nirverify.smt.context import Context
from tests.support.shaders import long_shader

SAMPLE = 60
NEVER_FIRES = 'optimizations = [(("umul_unorm_4x8_vc4", "a", 0), 0)]\n'
EQUIV = (*NIRVERIFY, "equiv", "--jobs=1", "--format=json")


def corpus(folder, scratch):
    (scratch / "rules.py").write_text(NEVER_FIRES)
    opt = measure(*NIRVERIFY, "opt", folder, "--rules", scratch / "rules.py", "--jobs=1", "-o", scratch / "out")
    cold, warm = (measure(*EQUIV, folder, "--cache-dir", scratch / "cache") for _ in range(2))
    print(f"opt, with no rule firing {opt}")
    print(f"equiv, cold cache        {cold}  {cold.cpu / opt.cpu:.1f} times opt")
    print(f"equiv, warm cache        {warm}")
    steps = json.loads(cold.output)["steps"]
    for name, chosen in (("all", steps), ("nir_opt_*", [x for x in steps if (x["pass"] or "").startswith("nir_opt_")])):
        counts = Counter(step["verdict"] for step in chosen)
        print(f"{name}: {(counts['proved'] + counts['inexact']) / len(chosen):.1%} of {len(chosen)}", dict(counts))
    print(f"{sum(not x['queries'] for x in steps if x['verdict'] == 'proved')} steps were proved without a query")


def one_query(before, after):
    """Whether a single query proves the step: all results at once, with no cut points. Equal terms are shared."""
    attempt = Attempt(Pair(before, after), Plan(unroll=33), 96)
    if attempt.before.cycles or attempt.after.cycles:
        return False
    pairs = []
    for name, old in attempt.before.results.items():
        new = attempt.after.results[name]
        if old.kind is graph.RECORD:
            pairs += zip(old.operands, new.operands, strict=False)
        elif old.bits:
            for events in zip(*[[x for x in graph.walk([end]) if x.kind is graph.EVENT] for end in (old, new)]):  # noqa: B905
                pairs += [pair for pair in zip(*[x.operands[1:] for x in events], strict=False) if pair[0].bits]
        else:
            writes = [x for x in graph.walk([old, new]) if x.kind is graph.WRITE]
            cells = {cell: None for write in writes for cell, _ in attempt.memory.written(write)}
            pairs += [(attempt.memory.read(old, cell), attempt.memory.read(new, cell)) for cell in cells]
    pairs = [(old, new) for old, new in pairs if old.bits == new.bits]
    if not pairs:
        return True
    source, target = (attempt.graph.join(side) for side in zip(*pairs, strict=True))
    cone, _ = cut(source, target, attempt.graph.true, Reach(10**6, 10**6, functions=True), ())
    return exactly(cone, attempt.graph.mode, Context(DEFAULT_TIMEOUT)).status == "unsat"


def baseline(folder, scratch):
    steps = [x for file in find_dumps([folder]) for x in logs.steps_of(logs.dumps_in(file, print), file.name)]
    programs = [(read_program(x.before.text), read_program(x.after.text)) for x in Random(0).sample(steps, SAMPLE)]
    shared = Context(DEFAULT_TIMEOUT)
    for name, proves in (("equiv", lambda *x: judge(*x, shared).verdict.passes), ("one query", one_query)):
        start, proved = time.process_time(), 0
        for pair in programs:
            try:
                proved += proves(*pair)
            except Unsupported:
                continue
        print(f"{name:10} {proved} of {SAMPLE} sampled steps pass, in {time.process_time() - start:.2f} s")


def steps(folder, scratch):
    """One log of ever more compilations, each with constants of its own so that no step repeats."""
    for count in (500, 2000, 8000, 32000):
        with (scratch / "log").open("w") as log:
            for number in range(count // 2):
                for name, rewritten in (("first_pass", False), ("nir_opt_one", True), ("nir_opt_other", True)):
                    text = long_shader(1, rewritten, number).replace("{0x1}", f"{{{number:#x}}}")
                    log.write(f"{name}\n{text}\n")
        cost = measure(*EQUIV, scratch / "log", "--no-cache")
        print(f"{count:6} steps {cost}  {1000 * cost.cpu / count:.2f} ms a step", json.loads(cost.output)["summary"])


def size(folder, scratch):
    for parts in (25, 25, 100, 400):  # the first loads the solver
        before, after = (read_program(long_shader(parts, rewritten)) for rewritten in (False, True))
        count = before.shader.instruction_count()
        for name, later in (("kept", before), ("rewritten", after)):
            result = judge(before, later if later is after else read_program(long_shader(parts, False)), Context(2))
            each = 1e6 * result.seconds / count
            print(
                f"{count:6} instructions, {name:9} {result.seconds:6.2f} s {each:5.0f} us each, {result.verdict.value}"
            )


def main():
    folder, *names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory starts at ours, so the parts that measure one come first.
        for part in (corpus, steps, baseline, size):
            if part.__name__ in names or not names:
                part(Path(folder), Path(scratch))


if __name__ == "__main__":
    main()
