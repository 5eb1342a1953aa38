"""The stronger baseline: plain z3's very queries, put to Bitwuzla for five seconds each.

    python -m benchmarks.plain_bitwuzla SCRIPT MAY_2025 [N]

SCRIPT is the plain z3 baseline. With N it solves every Nth query and scales its time up.
"""

import runpy
import sys
import time

import bitwuzla
import z3


def main(script, mesa, every="1"):
    baseline, spent = runpy.run_path(script)["baseline"], []

    def solve(constraints, seconds=5):
        printer = z3.Solver()
        printer.add(*constraints)
        # These are z3's names for a division whose divisor is known not to be 0.
        text = printer.sexpr().replace("div_i ", "div ").replace("rem_i ", "rem ").replace("mod_i ", "mod ")
        start, options = time.process_time(), bitwuzla.Options()
        options.set(bitwuzla.Option.TIME_LIMIT_PER, 1000 * seconds)
        parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
        parser.parse("(set-logic QF_BVFP)\n" + text, True, False)
        status = parser.bitwuzla().check_sat()
        spent.append(time.process_time() - start)
        return "unknown" if status == bitwuzla.Result.UNKNOWN else "decided"

    baseline.__globals__["solve"] = solve
    count, _, undecided = baseline(mesa, int(every))
    print(f"{count} queries, {sum(spent) * int(every):.0f} CPU seconds, {undecided:.3f} undecided")


if __name__ == "__main__":
    main(*sys.argv[1:])
