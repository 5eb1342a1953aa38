"""Where a term's value hangs on certain of its subterms."""

from __future__ import annotations

from collections.abc import Callable

from nirverify.terms import logic
from nirverify.terms.core import Term, walk


def tainted(root: Term, taints: Callable[[Term], Term], meaning: Callable[[Term], Term] = lambda term: term) -> Term:
    """A subterm taints its users where `taints` holds of it, except those that another operand decides.

    `meaning` gives the truth value of a condition.
    """
    found: dict[Term, Term] = {}
    for term in walk(root):
        ways = [found[x] for x in term.args]
        inherited = logic.any_of(ways)
        if inherited is not logic.FALSE and term.op == "ite":
            inherited = ways[0] | logic.ite(meaning(term.args[0]), ways[1], ways[2])
        elif inherited is not logic.FALSE and term.op in ("bool.and", "bool.or"):
            decides = (~meaning(x) if term.op == "bool.and" else meaning(x) for x in term.args)
            inherited &= ~logic.any_of(~way & x for way, x in zip(ways, decides, strict=True))
        found[term] = inherited | taints(term)
    return found[root]
