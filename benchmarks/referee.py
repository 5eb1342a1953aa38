"""Lets Mesa 26.2.3 apply rules and run the shaders. No rule that it refutes may pass the prover.

python -m benchmarks.referee [--count N] [--seed S] [--tree MESA] [--shipped] [--planted]

NIRVERIFY_MESA26 names a conda prefix with mesalib 26.2.3. The exit status is 1 on a disagreement, or
when a planted fault is missed.
"""

import argparse
import itertools
import os
import sys
from collections import Counter
from pathlib import Path

from nirverify.loading import load
from nirverify.rules.text import rule_text
from tests.referee.campaign import as_26_2, hold_against_prover, near_misses, shipped_rules
from tests.referee.planted import FAULTS, first_catches
from tests.support.mesa26 import Mesa


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=1000, help="how many rules to generate")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tree", type=Path, help="also try each rule of this Mesa tree, and near misses of them")
    parser.add_argument("--shipped", action="store_true", help="also try each rule compiled into 26.2.3")
    parser.add_argument("--planted", action="store_true", help="plant each known fault in the prover, to be found")
    args = parser.parse_args()
    if "NIRVERIFY_MESA26" not in os.environ:
        parser.error("set NIRVERIFY_MESA26 to a conda prefix with mesalib 26.2.3")
    mesa = Mesa(os.environ["NIRVERIFY_MESA26"])
    shipped, tree = shipped_rules(mesa), list(as_26_2(load([args.tree]))) if args.tree else []
    rules = itertools.chain(
        (("tree", rule) for rule in tree),
        (("shipped", rule) for rule in shipped if args.shipped),
        near_misses([*as_26_2(load([])), *shipped, *tree], args.count, args.seed),
    )
    if args.planted:
        missed = set(FAULTS)
        for name, count, rule in first_catches(mesa, rules, args.seed):
            print(f"{name}: found by rule {count}, {rule_text(rule)}", flush=True)
            missed.remove(name)
        print("missed:", ", ".join(sorted(missed)) or "none")
        return bool(missed)
    tally = hold_against_prover(mesa, rules, args.seed, lambda found: print(found, flush=True))
    print(", ".join(f"{count} {name}" for name, count in tally.counts.items()))
    origins = Counter(found.origin for found in tally.disagreements).most_common()
    print(f"{len(tally.disagreements)} disagreements", *(f"{count} {origin}" for origin, count in origins), sep="\n  ")
    print("CPU seconds:", ", ".join(f"{name} {seconds:.1f}" for name, seconds in tally.seconds.items()))
    return bool(tally.disagreements)


if __name__ == "__main__":
    sys.exit(main())
