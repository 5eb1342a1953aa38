"""Bitwuzla and z3, each under a budget of CPU time."""

from __future__ import annotations

import importlib.util
import threading
import time
from fractions import Fraction
from functools import cache
from typing import Any

from nirverify.smt.diagrams import ask_diagrams, suits_diagrams
from nirverify.smt.query import Answer
from nirverify.terms import BOOL, FLOATS, Term
from nirverify.terms.core import walk
from nirverify.terms.encoding import without_floats
from nirverify.terms.evaluate import evaluate
from nirverify.terms.small_floats import SmallFloats
from nirverify.terms.smtlib import script

_POLL_SECONDS = 0.02
_AT_ONCE = 0.002  # seconds in which a solver's rewriting settles most queries
_FOR_DIAGRAMS = 0.1
_MOST_ANSWERS = 2048
_answers: dict[Term, Answer] = {}


@cache
def has_bitwuzla() -> bool:
    return importlib.util.find_spec("bitwuzla") is not None


def bitwuzla_takes(formula: Term) -> bool:
    sorts = {term.sort for term in walk(formula)}
    return has_bitwuzla() and all(sort.kind in ("bool", "bv", "rounding") or sort in FLOATS.values() for sort in sorts)


def ask_bitwuzla(formula: Term, seconds: float) -> Answer:
    import bitwuzla

    text, symbols = script(formula)
    options = bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    options.set(bitwuzla.Option.PP_SKELETON_PREPROC, False)  # on our queries it takes as long as all the rest
    options.set(bitwuzla.Option.PP_NORMALIZE, "(bvadd" in text or "(bvmul" in text)
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    parser.parse("(set-logic QF_BVFP)\n" + text, True, False)
    solver = parser.bitwuzla()
    # It asks very often. The wall clock is far cheaper to read, and never behind the CPU's.
    earliest, deadline = time.monotonic() + seconds, time.process_time() + seconds
    solver.configure_terminator(lambda: time.monotonic() > earliest and time.process_time() > deadline)
    status = solver.check_sat()
    if status != bitwuzla.Result.SAT:
        return Answer("unsat" if status == bitwuzla.Result.UNSAT else "unknown", "bitwuzla")
    values = {variable: solver.get_value(parser.parse_term(name)).value() for variable, name in symbols.items()}
    return Answer("sat", "bitwuzla", {v: x if v.sort == BOOL else int(x, 2) for v, x in values.items()})


def _rational(value: Any) -> Any:
    """An irrational root is approximated, also where z3 leaves an expression over it, such as its whole part."""
    import z3

    if z3.is_algebraic_value(value):
        return value.approx(30)
    return z3.simplify(value.decl()(*map(_rational, value.children()))) if value.children() else value


def _z3_value(model: Any, variable: Term, name: str) -> Any:
    import z3

    if variable.sort == BOOL:
        return z3.is_true(model.eval(z3.Bool(name, model.ctx), True))
    if variable.sort.kind == "bv":
        return model.eval(z3.BitVec(name, variable.width, model.ctx), True).as_long()
    if variable.sort.kind == "integer":
        return _rational(model.eval(z3.Int(name, model.ctx), True)).as_long()
    return Fraction(_rational(model.eval(z3.Real(name, model.ctx), True)).as_fraction())


def ask_z3(formula: Term, seconds: float) -> Answer:
    import z3

    text, symbols = script(formula)
    solver = z3.Solver(ctx=z3.Context())  # a fresh context, so that earlier queries cannot sway this one
    solver.set("ctrl_c", False)
    solver.from_string(text)
    deadline, finished = time.process_time() + seconds, threading.Event()

    # z3's own timeout goes by the clock, and its step limit does not bound its time.
    def interrupt_when_due() -> None:
        while not finished.wait(_POLL_SECONDS):
            if time.process_time() > deadline:
                solver.interrupt()

    watcher = threading.Thread(target=interrupt_when_due, daemon=True)
    watcher.start()
    try:
        status = solver.check()
    finally:
        finished.set()
        watcher.join()
    if status != z3.sat:
        return Answer("unsat" if status == z3.unsat else "unknown", "z3")
    model = solver.model()
    return Answer("sat", "z3", {variable: _z3_value(model, variable, name) for variable, name in symbols.items()})


def ask_solver(formula: Term, seconds: float) -> Answer:
    small = SmallFloats(formula)
    answer = _ask(small.formula, seconds)
    if answer.status != "sat" or small.formula is formula:
        return answer
    model = small.widened(answer.model)
    return answer._replace(model=model) if evaluate(formula, model) else _ask(formula, seconds)


def _ask(formula: Term, seconds: float) -> Answer:
    """Small floats are the same at every bit size, so most of their queries have been asked before."""
    if formula in _answers:
        return _answers[formula]
    if (answer := _solve(formula, seconds)).status != "unknown":
        if len(_answers) > _MOST_ANSWERS:
            _answers.clear()
        _answers[formula] = answer
    return answer


def _solve(formula: Term, seconds: float) -> Answer:
    deadline, plain = time.process_time() + seconds, without_floats(formula)
    if plain.is_const:
        return Answer("sat" if plain.value else "unsat", "normal form")
    ask = ask_bitwuzla if bitwuzla_takes(plain) else ask_z3
    if suits_diagrams(formula):  # either may be a thousand times quicker than the other
        for method, most in ((ask, _AT_ONCE), (ask_diagrams, _FOR_DIAGRAMS)):
            if (answer := method(plain, min(seconds / 2, most))).status != "unknown":
                return answer
    return ask(plain, max(0, deadline - time.process_time()))
