"""Every command and the Python interface, on small and large inputs.

    python -m benchmarks.commands MESA CORPUS [--times-ten]

MESA is any checkout, CORPUS a folder of NIR dumps. --times-ten adds a cold run of ten times the core file's rules.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.check import CORE
from benchmarks.measure import NIRVERIFY, measure

RULE = "(('ishl', ('iadd', a, '#b'), '#c'), ('iadd', ('ishl', a, c), ('ishl', b, c)))"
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mesa", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--times-ten", action="store_true")
    arguments = parser.parse_args()
    mesa, driver = arguments.mesa, next(arguments.mesa.rglob("bifrost_nir_algebraic.py"))
    dumps = sorted(arguments.corpus.rglob("*.nir"), key=lambda path: path.stat().st_size)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        cache = ["--cache-dir", scratch / "cache"]

        def show(title, *command, program=NIRVERIFY):
            print(f"{title:44}{measure(*program, *command)}", flush=True)

        def cold_and_warm(title, *command):
            for state in ("cold", "warm"):
                show(f"{title}, {state}", *command, *cache)

        show("prove", "prove", RULE)
        show("nirverify.prove", f"import nirverify; nirverify.prove({RULE!r})", program=(sys.executable, "-c"))
        cold_and_warm("check, bundled rules", "check")
        cold_and_warm("check, one driver file", "check", driver)
        cold_and_warm("check, all of Mesa", "check", mesa)
        reports = [f"--report={kind}={scratch / kind}" for kind in ("json", "junit", "codequality", "html")]
        show("check, all of Mesa, warm, four reports", "check", mesa, *cache, *reports)
        call = f"import nirverify; nirverify.check({str(mesa)!r}, cache={str(cache[1])!r})"
        show("nirverify.check, all of Mesa, warm", call, program=(sys.executable, "-c"))
        show("merge, all of Mesa", "merge", scratch / "json")
        lines = (mesa / CORE).read_text().splitlines()
        line = next(number for number, text in enumerate(lines, 1) if "(('iadd', a, 0), a)" in text)
        show("explain, a line of the core file", "explain", f"{mesa / CORE}:{line}", *cache)
        show("audit, one opcode", "audit", mesa, "--opcode", "ubfe")
        for title, shaders in (
            ("smallest dump", dumps[0]),
            ("largest dump", dumps[-1]),
            ("whole corpus", arguments.corpus),
        ):
            show(f"opt, bundled rules, {title}", "opt", shaders, "--stats", *cache)
            show(f"opt, core file, {title}", "opt", shaders, "--stats", "--rules", mesa / CORE, *cache)
            show(f"resolves, {title}", "resolves", shaders, "--count")
        for count in (1, 10) if arguments.times_ten else ():
            write_copies(mesa, scratch / "copies.py", count)
            cache = ["--cache-dir", scratch / f"cache of {count}"]
            cold_and_warm(f"check, {count} times the core file", "check", scratch / "copies.py", "--mesa", mesa)


if __name__ == "__main__":
    main()
