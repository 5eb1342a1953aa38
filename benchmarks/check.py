"""`nirverify check` on the core rule file of a Mesa checkout, beside plain z3.

    python -m benchmarks.check MESA PLAIN_Z3 [--every N]

PLAIN_Z3 is the baseline's script. With --every it solves every Nth query and scales its time up.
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
    parser.add_argument("plain_z3", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:

        def check(file, cache, jobs):
            options = ["--mesa", arguments.mesa, "--cache-dir", Path(scratch, cache), "--jobs", jobs, "--no-config"]
            return measure(*NIRVERIFY, "check", file, *options, "--format", "json")

        core, edited = arguments.mesa / CORE, Path(scratch, "edited.py")
        edited.write_text(core.read_text().replace("(('iadd', a, 0), a),", "(('iadd', a, 1), a),", 1))
        assert edited.read_text() != core.read_text()
        one, two, crowded = check(core, "one", 1), check(core, "two", 2), check(core, "eight", 8)
        warm = check(edited, "two", 2)
    describe(json.loads(one.output)["rules"])
    print(f"cold, one worker       {one}")
    print(f"cold, two workers      {two}  {one.wall / two.wall:.2f} times as fast")
    print(f"warm, one rule edited  {warm}")
    print(f"cold, eight workers    {crowded}")
    for field in ("verdict", "marking", "repaired"):
        print(f"rules whose {field} differs from one worker's:", [differing(one, x, field) for x in (two, crowded)])

    start_up = fastest(sys.executable, "-c", "import z3")
    for rule in SIMPLE_RULES:
        cost = fastest(*NIRVERIFY, "prove", rule)
        print(f"prove {rule}: {cost.cpu:.3f} s CPU, {cost.cpu / start_up.cpu:.1f} times Python with z3", flush=True)

    baseline = measure(sys.executable, arguments.plain_z3, arguments.mesa, arguments.every, statuses=(0,))
    seconds = float(re.search(r"(\d+) CPU seconds", baseline.output)[1])
    print(f"plain z3               {baseline}  {baseline.output.strip()}")
    print(f"of plain z3's CPU time: cold 1/{seconds / one.cpu:.1f}, warm 1/{seconds / warm.cpu:.0f}")


if __name__ == "__main__":
    main()
