"""Mutates the bundled rules and Mesa 26.2.3's. Each mutant that Mesa's folder tells apart must fail.

python -m benchmarks.mutants PREFIX [--mutants N] [--seed N] [--without-testing]

PREFIX is a conda prefix with mesalib 26.2.3. The exit status is 1 on a survivor or a contradicted counterexample.
"""

import argparse
import sys
import time

from nirverify.loading import load
from tests.support.mesa26 import Mesa
from tests.support.mutants import shipped_rules, try_mutants


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefix")
    parser.add_argument("--mutants", type=int, default=2500, help="how many must be told apart")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=1.0, help="CPU seconds for one query")
    parser.add_argument("--without-testing", action="store_true", help="leave every refutation to the proving methods")
    args = parser.parse_args()
    mesa = Mesa(args.prefix)
    rules = load([]) + shipped_rules(mesa, args.mutants, args.seed)
    tally = try_mutants(mesa, rules, args.mutants, args.seed, args.timeout, not args.without_testing)
    for name in ("undecided", "faults", "survivors"):
        print(f"{len(getattr(tally, name))} {name}", *getattr(tally, name), sep="\n  ")
    for name in ("kinds", "verdicts", "methods", "confirmations"):
        print(f"{name}:", ", ".join(f"{count} {key}" for key, count in getattr(tally, name).most_common()))
    print(f"{tally.told_apart} of {tally.mutants} mutants of {tally.rules} rules were told apart")
    print(f"{time.process_time():.0f} CPU seconds")
    return bool(tally.survivors or tally.faults or tally.told_apart < args.mutants)


if __name__ == "__main__":
    sys.exit(main())
