"""Each block of docs/findings.md: a rule that Mesa 26.2.3 ships, a witness on its folder, and a fix."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from nirverify.checker.judge import judge
from nirverify.checker.results import Verdict
from nirverify.rules.parse import parse_text
from nirverify.rules.text import source_text
from nirverify.rules.tree import Expression, Variable, nodes
from nirverify.semantics.dialect import Dialect
from nirverify.smt.context import Context
from nirverify.workers.settings import DEFAULT_TIMEOUT
from tests.support.folding import evaluate, parse_mode
from tests.support.mesa26 import PASSES

PAGE = (Path(__file__).parents[2] / "docs" / "findings.md").read_text("utf-8")


class Block(NamedTuple):
    shipped: str
    witness: str
    fixed: str


BLOCKS = [Block(*text.splitlines()) for text in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)]
each_block = pytest.mark.parametrize(
    "block", BLOCKS, ids=lambda block: "-".join(re.findall(r"\w\w+", block.shipped)[:3])
)


def parsed(text):
    return parse_text(text, Dialect.of((26, 2)))


def outline(text):
    """The library has its own names for variables, spells out inferred sizes, and has no option conditions."""
    rule, names = parsed(text), {}

    def describe(node):
        if isinstance(node, Variable):
            return names.setdefault(node.name, len(names)), node.condition
        if isinstance(node, Expression):
            return node.opcode, node.marks, frozenset(node.conditions)
        return source_text(node)

    return rule.assignments and [describe(node) for side in (rule.search, rule.replace) for node in nodes(side)]


@pytest.fixture(scope="module")
def shipped(mesa):
    roots = {parsed(block.shipped).search.opcode for block in BLOCKS}
    rules = [rule for name in PASSES for rule in mesa.rules(name) if re.search(r"\w+", rule[0][0])[0] in roots]
    return [outline(re.sub(r"\b(inf|nan)\b", r"float('\1')", repr(rule[:2]))) for rule in rules]


def test_the_page_has_the_known_miscompiles():
    starts = ("(('ishl', a, -32)", "(('imad24_ir3', a, 1,", "(('ffract', ('ffract', a))")
    assert all(any(block.shipped.startswith(start) for block in BLOCKS) for start in starts)


@each_block
def test_the_rule_is_refuted_and_its_fix_is_proved(block):
    before, after = (judge(parsed(text), Context(DEFAULT_TIMEOUT)) for text in (block.shipped, block.fixed))
    assert before.verdict in (Verdict.WRONG, Verdict.NEEDS_FLAG) and before.counterexample
    assert after.verdict.passes, after.reason


@each_block
def test_mesa_ships_the_rule(shipped, block):
    assert outline(block.shipped) in shipped


@each_block
def test_the_folder_gives_the_witness(mesa, block):
    rule, (given, results) = parsed(block.shipped), block.witness.split(": ")
    values = re.findall(r"(\w+)@(\d+)=([\w,]+)", given)
    classes = {node.name: node.size_class for node in nodes(rule.search) if isinstance(node, Variable)}
    fitting = [x for x in rule.assignments if all(x[classes[name]] == int(size) for name, size, _ in values)]
    inputs = {name: [[int(part, 16) for part in bits.split(",")]] for name, _, bits in values}
    folded = mesa.run(evaluate, rule, fitting[-1], inputs, parse_mode(given))
    shown = ["nan" if "nan" in results and np.isnan(x.floats[0, 0]) else f"{x.bits[0, 0]:x}" for x in folded[:2]]
    assert folded.matches[0] and shown[0] != shown[1]
    assert " -> ".join(shown) == results
