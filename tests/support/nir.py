"""Small shaders for tests, written as their instructions alone."""

import re

from nirverify.analysis.policy import AS_MESA
from nirverify.engine.matcher import RuleSet
from nirverify.engine.rewriter import Setup, rewrite_shader
from nirverify.errors import Place
from nirverify.ir import read_dump, write_dump
from nirverify.rules.parse import parse_rule
from nirverify.semantics.dialect import Dialect

HEADERS = {"26.2": "min_subgroup_size: 1\n", "25.1": "subgroup_size: 0\n", "22.3": "ray queries: 0\n"}
INPUTS = "32 %0 = @load_a; 32 %1 = @load_b; 32 %2 = @load_c"


def shader_text(body, release="26.2", header=""):
    """`body` has its lines between semicolons, in the syntax of the release."""
    lines = "".join(f"    {line.strip()}\n" for line in body.split(";"))
    label = "block_0" if release == "22.3" else "b0"
    return f"shader: MESA_SHADER_FRAGMENT\n{HEADERS[release]}{header}\nimpl main {{\n    block {label}:\n{lines}}}\n"


def rules_of(*tuples, release="26.2"):
    return [
        parse_rule(raw, Dialect.parse(release), Place("rules.py", line), "pass") for line, raw in enumerate(tuples, 1)
    ]


def run(rules, body, release="26.2", header="", **setup):
    """The record, and the instructions afterwards, with single spaces and without the inline constants."""
    dump = read_dump(shader_text(body, release, header))
    record = rewrite_shader(dump.shaders[0], [RuleSet(rules)], Setup(**setup))
    text = write_dump(dump).partition("impl main {")[2]
    read_dump(write_dump(dump))
    return record, [re.sub(r"(%\d+) \([^)]*\)", r"\1", " ".join(line.split())) for line in text.split("\n")[2:-2]]


def fires(rule, body, release="26.2", rules_release=None, header="", **setup):
    """Whether the rule fires in one run of the matcher. The body may use %0 to %2, and its last value is stored."""
    last = re.findall(r"(%\d+) =", body)[-1]
    body = f"{INPUTS}; {body}; @store ({last})"
    record, _ = run(
        rules_of(rule, release=rules_release or release), body, release, header, **{"policy": AS_MESA, **setup}
    )
    return bool(record.fired)


def corpus_dumps(shared):
    """The plain dumps and captures. The corpus also holds compressed logs of every pass."""
    folders = ("22.3.6", "26.2.3", "logs", "pairs")
    return sorted(path for folder in folders for path in (shared / "nir-corpus" / folder).iterdir())
