"""Proves the transfer rules with z3, on a machine that fills a comparison's upper bits with anything.

Each status is a relation between the word that the machine holds and the one that NIR's semantics gives. If each rule
keeps that relation, and all but the bitwise operands of an instruction are right in every bit, then by induction no
consumer ever sees an undefined bit.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from nirverify.analysis.resolves.transfers import TRANSFERS, Role, Status, Transfer, role_of
from nirverify.errors import InternalError
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import Opcode, apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.methods.abstraction import solve_with
from nirverify.smt.query import Answer
from nirverify.smt.solvers import ask_z3
from nirverify.terms import Term, bv, logic
from nirverify.terms.evaluate import evaluate

BITS = 32
_SEEN = (Status.NON_BOOLEAN, Status.UNRESOLVED, Status.NO_RESOLVE)
_SECONDS = 60


class Case(NamedTuple):
    opcode: str
    sources: tuple[Status, ...]
    counterexample: list[tuple[int, int]] | None  # for each source, the word that NIR means and the one that is held


def resolved(word: Term) -> Term:
    """What the back end emits for NEEDS_RESOLVE."""
    return -(word & 1)


def describes(status: Status, meant: Term, held: Term) -> Term:
    is_boolean = logic.eq(meant, 0) | logic.eq(meant, -1)
    return {
        Status.NON_BOOLEAN: logic.eq(meant, held),
        Status.UNRESOLVED: is_boolean & logic.eq(meant & 1, held & 1),
        Status.NEEDS_RESOLVE: is_boolean & logic.eq(meant, resolved(held)),
        Status.NO_RESOLVE: is_boolean & logic.eq(meant, held),
    }[status]


def _result(opcode: Opcode, dialect: Dialect, words: Sequence[Term]) -> Term:
    """Each word is the first component of its source; any others are right in every bit."""
    sources = [
        [word, *[bv.var(f"component {index}.{lane}", BITS) for lane in range(1, kind.components)]]
        for index, (kind, word) in enumerate(zip(opcode.inputs, words, strict=True))
    ]
    return apply(opcode, Machine(dialect), BITS, sources)[0].bits


@lru_cache(maxsize=1024)
def _ask(formula: Term) -> Answer:
    answer = solve_with(ask_z3, formula, _SECONDS)
    if answer.status == "unknown":
        raise InternalError("z3 could not decide a rule of the resolve analysis")
    return answer


def _check(opcode: Opcode, dialect: Dialect, transfer: Transfer, statuses: tuple[Status, ...]) -> Case:
    role, (status, to_resolve) = role_of(opcode), transfer(statuses)
    meant, held = ([bv.var(f"{kind} {index}", BITS) for index in range(len(statuses))] for kind in ("meant", "held"))
    read = [
        resolved(word) if index in to_resolve and statuses[index] is Status.UNRESOLVED else word
        for index, word in enumerate(held)
    ]
    whole_words = {Role.BITWISE: 0, Role.SELECTION: 1}.get(role, len(read))
    sees_only_defined_bits = logic.all_of(map(logic.eq, meant[:whole_words], read))
    result = _result(opcode, dialect, [*meant[:whole_words], *read[whole_words:]])
    if role is Role.COMPARISON:
        result = (result & 1) | (bv.var("undefined", BITS) & -2)
    claim = sees_only_defined_bits & describes(status, _result(opcode, dialect, meant), result)
    answer = _ask(logic.all_of(map(describes, statuses, meant, held)) & ~claim)
    words = [(evaluate(a, answer.model), evaluate(b, answer.model)) for a, b in zip(meant, held, strict=True)]
    return Case(opcode.name, statuses, words if answer.status == "sat" else None)


def cases(dialect: Dialect, transfers: Mapping[Role, Transfer] = TRANSFERS) -> Iterator[Case]:
    """Each opcode that can work on 32-bit words alone, with each status of each source.

    A consumer's meaning plays no part, so one of each number of sources stands for the rest.
    """
    consumers: set[int] = set()
    for opcode in opcodes_of(dialect).values():
        role, count = role_of(opcode), len(opcode.inputs)
        if not opcode.meaning or any(kind.bits not in (0, BITS) for kind in (opcode.output, *opcode.inputs)):
            continue
        if role is Role.CONSUMER:
            if count in consumers or count > 4:
                continue
            consumers.add(count)
        for statuses in itertools.product(_SEEN, repeat=count):
            yield _check(opcode, dialect, transfers[role], statuses)
