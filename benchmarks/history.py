"""Holds the gate against Mesa's history.

    python -m benchmarks.history replay GIT_DIR [--last N] [--before DATE] [--commit SHA]... [--cache-dir DIR]
    python -m benchmarks.history repairs CASES

`replay` runs `check --since` on each commit that touched the core file, in a sparse clone of its own. `repairs`
compares our advice with Mesa's fix, for a JSON list of cases that have `id`, `broken` and `fixed` rules.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from nirverify.audit.source import R300_CONDITIONS
from nirverify.checker.batch import judge_rules
from nirverify.repair.suggestions import with_guards
from nirverify.report.document import fails, is_finding
from nirverify.rules.identity import rule_id
from nirverify.rules.parse import parse_text
from nirverify.rules.text import rule_text, source_text, with_marks
from nirverify.rules.tree import Constant, Variable, nodes
from nirverify.semantics.dialect import Dialect
from nirverify.workers.settings import Settings

CORE = "src/compiler/nir/nir_opt_algebraic.py"


class Replay:
    def __init__(self, git_dir, scratch):
        self.tree = Path(scratch, "mesa")
        subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", git_dir, self.tree], check=True)
        wanted = "/VERSION", "*.py", "/src/compiler/nir/nir_search*", *R300_CONDITIONS
        self.git("sparse-checkout", "set", "--no-cone", *wanted)

    def git(self, *arguments):
        return subprocess.run(["git", *arguments], cwd=self.tree, check=True, capture_output=True, text=True).stdout

    def wrote(self, commit, file, line):
        """By git's own diff, which knows nothing of rules."""
        blame = self.git("blame", f"-L{line},{line}", f"{commit}^..{commit}", "--", file)
        return not blame.startswith("^")

    def check(self, commit, *arguments):
        self.git("switch", "--detach", commit)
        command = [sys.executable, "-m", "nirverify", "check", "--format=json", f"--since={commit}^", *arguments]
        done = subprocess.run(command, cwd=self.tree, stdout=subprocess.PIPE, check=False)
        return json.loads(done.stdout or "null"), done.returncode


def replay(options):
    statuses, seconds, totals = Counter(), [], Counter()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Replay(options.git_dir.resolve(), scratch)
        limits = f"--max-count={options.last}", f"--before={options.before}T00:00Z"
        commits = options.commit or clone.git("log", "--first-parent", "--format=%h", *limits, "--", CORE).split()[::-1]
        cache = (options.cache_dir or Path(scratch, "cache")).resolve()
        for commit in commits:
            start = time.monotonic()
            report, status = clone.check(commit, options.path, f"--cache-dir={cache}")
            seconds.append(time.monotonic() - start)
            statuses[status] += 1
            rules = report["rules"] if report else []
            failing = list(filter(fails, rules))
            counts = Counter(
                judged=len(rules), failing=len(failing), accepted=sum(map(is_finding, rules)) - len(failing)
            )
            totals += counts
            subject = clone.git("log", "-1", "--format=%s").strip()
            print(f"{commit} status {status}, {dict(counts)}, {seconds[-1]:.1f} s: {subject}", flush=True)
            for entry in failing:
                where, mode = f"{entry['file']}:{entry['line']}", (entry["counterexample"] or {}).get("mode")
                marks = entry["marking"] and entry["suggestion"]
                print(f"    {where} {entry['verdict']}, mode {mode}, marks {marks}: {entry['rule']}")
                totals["failing on a line that the commit wrote"] += clone.wrote(commit, entry["file"], entry["line"])
    print(
        f"{len(commits)} commits: {statuses[0]} pass, {statuses[1]} fail, {statuses[2]} refused; rules: {dict(totals)}"
    )
    print(f"wall time: median {statistics.median(seconds):.1f} s, most {max(seconds):.1f} s")


def _only_guards_differ(broken, fixed):
    def skeleton(rule):
        search = [
            source_text(x) if isinstance(x, Constant) else x.name if isinstance(x, Variable) else x.opcode
            for x in nodes(rule.search)
        ]
        return search, source_text(rule.replace)

    return skeleton(broken) == skeleton(fixed)


def _as_shipped(case, dialect):
    """A case states a rule at the size where it fails. Where the fix names another, the rule had none."""
    text = case["broken"]
    if "@64" in text and text.replace("@64", "@32") == case["fixed"]:
        text = text.replace("@64", "")
    return parse_text(text, dialect)


def repairs(options):
    dialect, settings, tally = Dialect.parse(options.dialect), Settings(), Counter()
    for case in (case for case in json.loads(options.cases.read_bytes()) if case["fixed"]):
        broken, fixed = _as_shipped(case, dialect), parse_text(case["fixed"], dialect)
        (result,) = with_guards(judge_rules([broken], settings), settings)
        marking = result.judgement.marking
        ours = [with_marks(broken, marking.marks, marking.paths)] if marking else []
        ours += [parse_text(result.suggestion, dialect)] if result.suggestion else []
        kind = "a mark or guard" if _only_guards_differ(broken, fixed) else "a rewrite"
        outcome = "the same" if rule_id(fixed) in map(rule_id, ours) else "another" if ours else "none"
        tally[kind, outcome] += 1
        print(f"{case['id']}: Mesa's fix is {kind}; ours is {outcome}")
        if outcome == "another":
            print(f"    Mesa: {rule_text(fixed)}", *[f"ours: {rule_text(rule)}" for rule in ours], sep="\n    ")
    for (kind, outcome), count in sorted(tally.items()):
        print(f"{count:3} where Mesa's fix is {kind} and ours is {outcome}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("replay")
    command.set_defaults(run=replay)
    command.add_argument("git_dir", type=Path)
    command.add_argument("--last", type=int, default=50)
    command.add_argument("--before", default="2025-05-01")
    command.add_argument("--commit", action="append")
    command.add_argument("--path", default=CORE, help="what to check, such as src")
    command.add_argument("--cache-dir", type=Path, help="default: one that starts empty")
    command = commands.add_parser("repairs")
    command.set_defaults(run=repairs)
    command.add_argument("cases", type=Path)
    command.add_argument("--dialect", default="25.1")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
