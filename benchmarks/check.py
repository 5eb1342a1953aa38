"""`nirverify check` on all of a Mesa checkout, beside an earlier release, plain z3 and plain Bitwuzla.

    python -m benchmarks.check MESA [--release CHECKOUT] [--plain-z3 SCRIPT MAY_2025] [--every N] [--workers]
                               [--other MESA]...

CHECKOUT holds another version of nirverify. SCRIPT is the baseline, which reads Mesa of May 2025. With --every it
solves every Nth query and scales its time up. --workers also runs with two and eight, and compares what they find.
Each --other checkout is timed for each of its rules.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measure import NIRVERIFY, fastest, measure

CORE = "src/compiler/nir/nir_opt_algebraic.py"
SIMPLE_RULES = ["(('iadd', a, 0), a)", "(('imin', ('imax', a, b), b), b)", "(('fabs', ('fneg', a)), ('fabs', a))"]


def describe(rules):
    print("verdicts:", dict(Counter(rule["verdict"] for rule in rules).most_common()))
    methods = Counter(method for rule in rules for size in rule["sizes"] for method in size["methods"])
    print("sizes decided with each method:", dict(methods.most_common()))
    for rule in rules:
        if rule["verdict"] == "unknown":
            print(f"undecided: line {rule['line']}: {rule['rule']}: {rule['reason']}")
    print("the twenty dearest rules:")
    for rule in sorted(rules, key=lambda rule: -rule["seconds"])[:20]:
        print(f"{rule['seconds']:7.2f} s  {rule['verdict']:10}  line {rule['line']:<5} {rule['search'][:80]}")


def differing(one, other, field):
    pairs = zip(*[json.loads(cost.output)["rules"] for cost in (one, other)], strict=True)
    return sum(a[field] != b[field] for a, b in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mesa", type=Path)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--plain-z3", type=Path, nargs=2)
    parser.add_argument("--every", type=int, default=1, metavar="N")
    parser.add_argument("--workers", action="store_true")
    parser.add_argument("--other", type=Path, action="append", default=[])
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:

        def check(cache, jobs=1, program=NIRVERIFY, mesa=arguments.mesa):
            options = ["--cache-dir", Path(scratch, cache), "--jobs", jobs, "--no-config", "--format", "json"]
            return measure(*program, "check", mesa.resolve(), *options)

        one = check("one")
        describe(json.loads(one.output)["rules"])
        print(f"cold, one worker       {one}")
        print(f"warm                   {check('one')}", flush=True)
        for jobs in (2, 8) if arguments.workers else ():
            cost = check(str(jobs), jobs)
            changed = {field: differing(one, cost, field) for field in ("verdict", "marking", "repaired")}
            print(
                f"cold, {jobs} workers        {cost}  {one.wall / cost.wall:.2f} times as fast; differences: {changed}"
            )
        for mesa in (arguments.mesa, *arguments.other) if arguments.other else ():
            cost = one if mesa is arguments.mesa else check(f"other {mesa.name}", mesa=mesa)
            verdicts = [rule["verdict"] for rule in json.loads(cost.output)["rules"]]
            each = f"{1000 * cost.cpu / len(verdicts):.1f} ms for each of {len(verdicts)} rules"
            print(f"{mesa.name:22} {cost}  {each}, {verdicts.count('unknown')} unknown", flush=True)
        if arguments.release:
            checkout = arguments.release.resolve()
            old = check("release", program=("env", f"--chdir={checkout}", f"PYTHONPATH={checkout}", *NIRVERIFY))
            print(f"the release, cold      {old}  we take {one.cpu / old.cpu:.2f} times that", flush=True)

    start_up = fastest(sys.executable, "-c", "import z3")
    for rule in SIMPLE_RULES:
        cost = fastest(*NIRVERIFY, "prove", rule)
        print(f"prove {rule}: {cost.cpu:.3f} s CPU, {cost.cpu / start_up.cpu:.1f} times Python with z3", flush=True)

    solvers = {"z3": (), "Bitwuzla": ("-m", "benchmarks.plain_bitwuzla")} if arguments.plain_z3 else {}
    for name, program in solvers.items():
        baseline = measure(sys.executable, *program, *arguments.plain_z3, arguments.every, statuses=(0,))
        seconds = float(re.search(r"(\d+) CPU seconds", baseline.output)[1])
        print(
            f"plain {name:16} {baseline}  {baseline.output.strip()}; we take 1/{seconds / one.cpu:.1f} of that",
            flush=True,
        )


if __name__ == "__main__":
    main()
