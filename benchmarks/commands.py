"""Every command and the Python interface, on small and large inputs.

    python -m benchmarks.commands MESA DUMPS LOGS [--build BUILD_DIR] [--times-ten]

MESA is a checkout of 26.1, DUMPS a folder of NIR dumps with pairs named NAME.pre.nir and NAME.post.nir, and LOGS one of
NIR_DEBUG=print logs. --times-ten adds a cold run of ten times the core file's rules.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.check import CORE
from benchmarks.measure import NIRVERIFY, measure

RULE = "(('ishl', ('iadd', a, '#b'), '#c'), ('iadd', ('ishl', a, c), ('ishl', b, c)))"
LOWERING = "(('fsqrt@32', a), ('frcp', ('frsq', a)))"
COPIES = """
import nir_algebraic
def renamed(node, prefix):
    if isinstance(node, tuple):
        return (node[0], *[renamed(source, prefix) for source in node[1:]])
    return ("#" + prefix + node[1:] if node[0] == "#" else prefix + node) if isinstance(node, str) else node
# Names keep the copies from sharing a verdict, and distance from sharing a worker's memory of queries.
nir_algebraic.AlgebraicPass("copies", [
    (renamed(rule[0], prefix), renamed(rule[1], prefix), *rule[2:])
    for prefix in "abcdefghij"[:{count}] for rule in RULES
])
"""


def write_copies(mesa, path, count):
    from nirverify.loading import load
    from nirverify.rules.text import rule_text

    texts = [rule_text(rule) for rule in load([mesa / CORE]) if not (rule.when or rule.test_status)]
    path.write_text(
        "ignore_exact = lambda *parts: parts\nRULES = [" + ",\n".join(texts) + "]" + COPIES.format(count=count)
    )


def show(title, *command):
    print(f"{title:52}{measure(*NIRVERIFY, *command)}", flush=True)


def show_call(title, call):
    program = f"import nirverify; from pathlib import Path; {call}"
    print(f"{title:52}{measure(sys.executable, '-c', program, statuses=(0,))}", flush=True)


def cold_and_warm(title, *command):
    for state in ("cold", "warm"):
        show(f"{title}, {state}", *command)


def by_size(paths):
    return sorted(paths, key=lambda path: path.stat().st_size)


def time_rules(mesa, scratch):
    cache = ["--cache-dir", scratch / "cache", "-j1"]
    driver = next(mesa.rglob("bifrost_nir_algebraic.py"))
    show("prove", "prove", RULE)
    show_call("nirverify.prove", f"nirverify.prove({RULE!r})")
    show("prove --error, 4 million inputs", "prove", LOWERING, "--range", "a=1:1.5", "-j1")
    show_call("nirverify.to_z3", "import z3; nirverify.to_z3('ffma', *z3.BitVecs('a b c', 32), mode='any')")
    show_call("nirverify.rule_to_z3", f"nirverify.rule_to_z3({RULE!r})")
    cold_and_warm("check, bundled rules", "check", *cache)
    cold_and_warm("check, one driver file", "check", driver, *cache)
    cold_and_warm("check, the rest of Mesa", "check", mesa, *cache)
    reports = [f"--report={kind}={scratch / kind}" for kind in ("json", "junit", "codequality", "html")]
    show("check, all of Mesa, warm, four reports", "check", mesa, *cache, *reports)
    show_call("nirverify.check, all of Mesa, warm", f"nirverify.check({str(mesa)!r}, cache={str(cache[1])!r}, jobs=1)")
    show("merge, all of Mesa", "merge", scratch / "json")
    show("check --fix --diff, one driver file, after check", "check", driver, "--fix", "--diff", *cache)
    show("check --fix --diff, all of Mesa, after check", "check", mesa, "--fix", "--diff", *cache)
    lines = (mesa / CORE).read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "(('iadd', a, 0), a)" in text)
    show("explain, a line of the core file", "explain", f"{mesa / CORE}:{line}", *cache)
    for title, rules in (("one driver file", driver), ("the core file", mesa / CORE)):
        baseline = ["--baseline", scratch / "baseline"]
        measure(*NIRVERIFY, "check", rules, *baseline, "--update-baseline", *cache)
        show(f"emit, {title}, warm", "emit", rules, *baseline, "-o", scratch / "tables.c", *cache)
    show("audit, one opcode", "audit", mesa, "--opcode", "ubfe")
    show("audit, all", "audit", mesa)


def time_dumps(mesa, folder, scratch):
    cache = ["--cache-dir", scratch / "cache", "-j1"]
    dumps = by_size(folder.rglob("*.nir"))
    for title, shaders in (("smallest dump", dumps[0]), ("largest dump", dumps[-1]), (f"{len(dumps)} dumps", folder)):
        show(f"opt, bundled rules, {title}", "opt", shaders, "--stats", *cache)
        show(f"opt, core file, {title}", "opt", shaders, "--stats", "--rules", mesa / CORE, *cache)
        show(f"resolves, {title}", "resolves", shaders, "--count")
    earlier = by_size(folder.rglob("*.pre.nir"))
    for title, before in (("smallest pair", earlier[0]), ("largest pair", earlier[-1])):
        pair = [str(before), str(before).replace(".pre.nir", ".post.nir")]
        show(f"equiv, {title}", "equiv", *pair, "--no-cache", "-j1")
        show_call(f"nirverify.compare, {title}", f"nirverify.compare(*[Path(x).read_text() for x in {pair!r}])")


def time_logs(folder):
    logs = sorted(folder.glob("*.log*"))[::4]
    seconds = sorted(measure(*NIRVERIFY, "equiv", log, "--no-cache", "-j1").cpu for log in logs)
    spread = f"{seconds[0]:.2f} to {seconds[-1]:.2f} s CPU, median {statistics.median(seconds):.2f} s"
    print(f"equiv, each of {len(logs)} logs alone, no cache: {spread}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("mesa", "dumps", "logs", "--build"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--times-ten", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, mesa = Path(folder), arguments.mesa
        time_rules(mesa, scratch)
        time_dumps(mesa, arguments.dumps, scratch)
        time_logs(arguments.logs)
        if arguments.build:
            command = [
                "lowerings",
                arguments.build,
                "--pass",
                "nir_lower_pack",
                "--cache-dir",
                scratch / "cache",
                "-j1",
            ]
            cold_and_warm("lowerings, one small pass", *command)
        for count in (1, 10) if arguments.times_ten else ():
            write_copies(mesa, scratch / "copies.py", count)
            options = ["--mesa", mesa, "--cache-dir", scratch / f"cache of {count}", "-j1"]
            cold_and_warm(f"check, {count} times the core file", "check", scratch / "copies.py", *options)


if __name__ == "__main__":
    main()
