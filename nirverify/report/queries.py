"""A rule's queries as an SMT-LIB script, for a solver of the reader's own."""

from __future__ import annotations

from collections.abc import Iterator

from nirverify.checker.judge import claimed_sides
from nirverify.checker.results import Result
from nirverify.prover.obligation import Obligation
from nirverify.report.document import size_namer
from nirverify.report.wording import printable
from nirverify.rules.text import rule_text
from nirverify.smt.methods.abstraction import abstracted, is_hardware
from nirverify.terms.smtlib import script


def smtlib_lines(result: Result, seconds: float) -> Iterator[str]:
    rule = result.rule
    name = size_namer(rule)
    yield printable(f"; {rule.place}: {result.verdict.value}: {rule_text(rule)}")
    yield "; Each query asks for a float mode and inputs on which the sides differ, bit for bit."
    for size in result.judgement.sizes:
        if size.sizes not in rule.assignments:
            continue
        sides = claimed_sides(rule, size.sizes, seconds)
        obligation = Obligation(sides)
        answer = obligation.decide(seconds)  # which adds the search's choices to the formula
        text, symbols = script(abstracted(obligation.formula, is_hardware)[0])
        inputs = {
            x: f"{variable}[{lane}]" if len(lanes) > 1 else variable
            for variable, lanes in sides.inputs.items()
            for lane, x in enumerate(lanes)
        }
        yield printable(f"; {name(size.sizes)} is {size.verdict.value}. Expected: {answer.status} ({answer.method})")
        yield from (printable(f";   {symbol}: {inputs.get(term, term.value)}") for term, symbol in symbols.items())
        yield f"(set-logic ALL)\n{text}(check-sat)\n(reset)\n"
