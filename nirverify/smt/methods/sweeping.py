"""Merges subterms that are always equal. Testing suggests the pairs, and each is proved before it is used."""

from __future__ import annotations

import time

from nirverify.smt.query import Answer, Method
from nirverify.terms import Term, core, logic


def sweeping(decide: Method) -> Method:
    def method(formula: Term, seconds: float) -> Answer:
        from nirverify.smt.sampling import LANES, sample
        from nirverify.terms.vector import evaluate_lanes

        deadline = time.process_time() + seconds
        values = evaluate_lanes([formula], sample(formula)[0], LANES)
        first_with: dict[object, Term] = {}
        merged: dict[Term, Term] = {}
        for term in core.walk(formula):
            own = merged[term] = core.rebuild(term, [merged[arg] for arg in term.args])
            if not 1 < term.width <= 64 or values[term].size < LANES:
                continue
            earlier = first_with.setdefault((term.sort, values[term].tobytes()), own)
            left = deadline - time.process_time()
            if earlier is not own and left > 0 and decide(logic.ne(earlier, own), left / 8).status == "unsat":
                merged[term] = earlier
        left = deadline - time.process_time()
        proved = merged[formula] is not formula and left > 0 and decide(merged[formula], left).status == "unsat"
        return Answer("unsat" if proved else "unknown", "sweeping")

    return method
