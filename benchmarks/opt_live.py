"""Compares `opt --as-mesa` with Mesa 26.2.3's own matcher, byte for byte, with rule conditions switched on.

    python -m benchmarks.opt_live PREFIX [--spirv DIR] [--copies N] [--seed N]

PREFIX is a conda prefix with mesalib 26.2.3. DIR holds modules named NAME.STAGE.spv, such as sky.frag.spv.
"""

import argparse
import itertools
import sys
from collections import Counter
from pathlib import Path
from random import Random

from nirverify.rules.text import rule_text
from tests.support import live
from tests.support.mesa26 import PASSES, Mesa

SCALAR = ("lower_alu_to_scalar", "opt_copy_prop", "opt_constant_folding", "opt_cse", "opt_dce")


def real_cases(directory, rule_set, random):
    """Each module as it comes and as a scalar driver has it, under no, a tenth and half of the conditions."""
    conditions = sorted({live.condition_of(rule) for rule in rule_set.rules})
    for path, passes, share in itertools.product(sorted(directory.glob("*.spv")), ((), SCALAR), (0, 0.1, 0.5)):
        chosen = {condition for condition in conditions if random.random() < share}
        yield f"{path.name} {len(passes)} {share}", (path.read_bytes(), path.suffixes[-2][1:], passes), chosen


class Tally:
    def __init__(self, rule_set):
        self.rule_set, self.fired, self.counts = rule_set, Counter(), Counter()

    def compare(self, label, before, after, **switches):
        record, difference = live.compare(before, after, self.rule_set, **switches)
        self.fired += record.fired
        kind = "same" if not difference else "folded" if live.only_constants_differ(difference) else "differ"
        self.counts.update({"runs": 1, "lines": before.count("\n"), kind: 1})
        if difference:
            print(label, *difference[2:24], sep="\n", file=sys.stderr)

    def show(self, title):
        counts = self.counts
        print(f"{title}: {counts['same']:,} of {counts['runs']:,} runs ({counts['lines']:,} lines) are identical")
        print(f"  {counts['folded']} differ only in the value of a folded constant, {counts['differ']} otherwise")
        print(f"  {self.fired.total():,} rewrites by {len(self.fired):,} of {len(self.rule_set.rules):,} rules")

    def unfired(self):
        return [rule for rule in self.rule_set.rules if rule not in self.fired]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefix")
    parser.add_argument("--spirv", type=Path)
    parser.add_argument("--copies", type=int, default=3, help="generated instances of each rule")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    mesa, random, failures = Mesa(arguments.prefix), Random(arguments.seed), 0
    rule_file = mesa.rule_file()
    for name, rule_set in zip(PASSES, live.rule_sets(rule_file), strict=True):
        tally = Tally(rule_set)
        if arguments.spirv:
            cases = real_cases(arguments.spirv, rule_set, random)
        else:
            cases = live.generated_cases(rule_set, rule_set.rules, random, arguments.copies)
        for label, source, conditions in cases:
            for before, after in itertools.pairwise(live.mesa_steps(mesa, source, conditions, name, runs=2)):
                tally.compare(label, before, after, conditions=conditions)
        tally.show(name)
        if not arguments.spirv:
            for rule in tally.unfired():
                line = rule_file.split("\n")[rule.place.line - 1]
                texts = live.mesa_alone(mesa, live.lone_case(rule_set, rule, random, arguments.copies), name, line)
                tally.compare(line, *texts, alone=rule)
            tally.show("  with each rule that had not fired switched on alone")
            for rule in tally.unfired():
                print("  never fired:", rule_text(rule)[:150])
        failures += tally.counts["differ"]
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
