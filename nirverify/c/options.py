"""Whether a formula over driver options can hold, decided without a solver.

It is exact where each option is only compared with constants, or only tested under constant masks. Any other
test counts as a truth value of its own, which errs toward "can hold".
"""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from operator import or_

from nirverify.terms import BOOL, Term, bv, core, logic

MAX_MASK_BITS = 10
MAX_TRIALS = 3000


def _is_test(term: Term) -> bool:
    return term.sort == BOOL and any(arg.sort != BOOL for arg in term.args)


def _tested_option(test: Term) -> tuple[Term, Term | None] | None:
    """The option that is compared with a constant, and its mask."""
    unknown = [arg for arg in test.args if not arg.is_const]
    if len(unknown) != 1 or unknown[0].sort.kind != "bv":
        return None
    x = unknown[0]
    if x.op == "bv.and" and x.args[0].op == "var" and x.args[1].is_const:
        return x.args[0], x.args[1]
    return (x, None) if x.op == "var" else None


def _representative_values(option: Term, tests: dict[Term, Term | None]) -> list[Term] | None:
    """Values of the option that give every outcome that its tests can have together."""
    plain = [test for test, mask in tests.items() if mask is None]
    mask = reduce(or_, (mask.value for mask in tests.values() if mask is not None), 0)
    if not mask:
        values = [arg.value + step for test in plain for arg in test.args if arg.is_const for step in (0, 1, -1)]
    elif mask.bit_count() <= MAX_MASK_BITS and all(test is logic.eq(option, 0) for test in plain):
        values = [0]
        for bit in [1 << index for index in range(option.width) if mask >> index & 1]:
            values += [value | bit for value in values]
        values.append(~mask)
    else:
        return None
    return [bv.const(value, option.width) for value in dict.fromkeys(values)]


def _domains(formula: Term) -> tuple[Term, dict[Term, list[Term]]]:
    """The formula with a fresh boolean for each test that we cannot read, and the values to try for each option."""
    tests: dict[Term, dict[Term, Term | None]] = defaultdict(dict)
    opaque = []
    for test in filter(_is_test, core.walk(formula)):
        if subject := _tested_option(test):
            tests[subject[0]][test] = subject[1]
        else:
            opaque.append(test)
    domains = {}
    for option, its_tests in tests.items():
        if values := _representative_values(option, its_tests):
            domains[option] = values
        else:
            opaque += its_tests
    names = {test: core.var(f"test {index}", BOOL) for index, test in enumerate(opaque)}
    return core.substitute(formula, names), domains


def can_hold(formula: Term) -> bool:
    formula, domains = _domains(formula)
    pending, seen = [formula], {formula}
    trials = 0
    while pending and trials < MAX_TRIALS and logic.TRUE not in seen:
        current = pending.pop()
        for option in core.variables(current)[:1]:
            for value in domains.get(option, (logic.FALSE, logic.TRUE)):
                trials += 1
                if (rest := core.substitute(current, {option: value})) not in seen:
                    seen.add(rest)
                    pending.append(rest)
    return bool(pending) or logic.TRUE in seen
