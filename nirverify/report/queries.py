"""The queries that a verdict rests on, as SMT-LIB scripts for a solver of the reader's own."""

from __future__ import annotations

from collections.abc import Iterator

from nirverify.checker.judge import judge
from nirverify.report.document import size_namer
from nirverify.report.wording import printable
from nirverify.rules.encoder import encode_search
from nirverify.rules.instances import instances
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Rule, Sizes
from nirverify.smt.context import Context, Query
from nirverify.smt.methods.abstraction import abstracted, is_hardware
from nirverify.terms import core
from nirverify.terms.smtlib import script
from nirverify.workers.state import WorkerState


def _script(rule: Rule, query: Query, sizes: Sizes, verdict: str) -> str:
    marked = ",".join(map(str, query.scope[1:]))
    text, symbols = script(abstracted(query.formula, is_hardware)[0])
    inputs = {
        core.variables(x)[0]: f"{name}[{lane}]" if len(lanes) > 1 else name
        for name, lanes in encode_search(instances(rule, sizes)[-1]).inputs.items()
        for lane, x in enumerate(lanes)
    }
    comments = [
        f"{rule.place}: {rule_text(rule)}",
        f"{size_namer(rule)(sizes)} is {verdict}{marked and '. This query is of the rule once marked ' + marked}.",
        f"Asks for {query.goal.value}.",
        f"Expected: {query.answer.status} ({query.answer.method})",
        *[f"  {symbol}: {inputs.get(term, term.value)}" for term, symbol in symbols.items()],
    ]
    return "".join(f"; {printable(comment)}\n" for comment in comments) + f"(set-logic ALL)\n{text}(check-sat)\n"


def scripts(rule: Rule, worker: WorkerState, *, seconds: float) -> list[str]:
    """Judges the rule anew, since the cache keeps no queries."""
    log: list[Query] = []
    judgement = judge(rule, Context(seconds, worker, log))

    def of_size(sizes: Sizes, verdict: str) -> Iterator[str]:
        return (_script(rule, query, sizes, verdict) for query in log if query.scope[0] == sizes)

    return list(dict.fromkeys(text for size in judgement.sizes for text in of_size(size.sizes, size.verdict.value)))
