"""Which driver options, and which float mode, make rules' conditions true."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from nirverify.c.options import can_hold
from nirverify.ir.controls import float_mode
from nirverify.ir.shader import Shader
from nirverify.rules.tree import Rule
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import FLUSHES, FLUSHES_UNASKED, TOWARD_ZERO
from nirverify.terms import Term, bv, core, logic
from nirverify.terms.evaluate import evaluate

_CONTROL_BITS = 21
_REMEMBERED = 1 << 17  # each search goes through all guards in turn, so a cache for fewer would never hit


class Driver(NamedTuple):
    values: dict[str, int]  # by their names in C

    @property
    def settings(self) -> tuple[tuple[str, int], ...]:
        """The values, but for options that are 0, as one is that the driver does not name."""
        return tuple(sorted((name, x) for name, x in self.values.items() if x or not name.startswith("options->")))

    def __str__(self) -> str:
        shown = [name if x == 1 else f"{name} = {x:{'#x' if x > 255 else 'd'}}" for name, x in self.settings]
        unset = any(not value and name.startswith("options->") for name, value in self.values.items())
        if not shown:
            return "with no option set" if unset else "whatever the options"
        return f"with {', '.join(shown)}" + " and no other option" * unset

    def enabled(self, rules: Iterable[Rule]) -> Iterator[Rule]:
        """Those whose guards hold. An option that the driver does not set is 0."""
        given = {name for name, value in self.values.items() if value}
        for rule in rules:
            names, holds = _by_default(guard := guard_of(rule))
            if holds if given.isdisjoint(names) else _holds(guard, tuple([self.values.get(x, 0) for x in names])):
                yield rule

    def shader(self, dialect: Dialect) -> Shader:
        """An empty shader in this driver's float mode."""
        wanted = [name for mode in (*FLUSHES.values(), *TOWARD_ZERO.values()) if self.values.get(name := mode.value)]
        return _shader(dialect, sum(_control_bits(dialect)[name] for name in wanted))


@lru_cache(maxsize=_REMEMBERED)
def _holds(guard: Term, values: tuple[int, ...]) -> bool:
    return bool(evaluate(guard, dict(zip(_variables(guard), values, strict=True))))


@lru_cache(maxsize=_REMEMBERED)
def _by_default(guard: Term) -> tuple[tuple[str, ...], bool]:
    """The names in a guard, and whether it holds when all are 0."""
    names = tuple([x.value for x in _variables(guard)])
    return names, _holds(guard, (0,) * len(names))


def _shader(dialect: Dialect, controls: int) -> Shader:
    return Shader(dialect, info={"float_controls_execution_mode": hex(controls)})


@lru_cache(maxsize=8)
def _control_bits(dialect: Dialect) -> dict[str, int]:
    bits = {}
    for bit in range(_CONTROL_BITS):
        mode = float_mode(_shader(dialect, 1 << bit))
        for variable in (*map(FLUSHES.__getitem__, mode.flush), *map(TOWARD_ZERO.__getitem__, mode.rtz)):
            bits[variable.value] = 1 << bit
    return bits


@lru_cache(maxsize=_REMEMBERED)
def guard_of(rule: Rule) -> Term:
    if rule.condition is None:
        return logic.TRUE
    from nirverify.semantics.guards import read_guard  # loads the C parser

    return read_guard(rule.condition, rule.dialect).formula


@lru_cache(maxsize=_REMEMBERED)
def _is_option(name: str) -> bool:
    """Whether the driver chooses it, and not the shader."""
    from nirverify.semantics.guards import Guard

    return Guard(logic.ne(bv.var(name, 64), 0)).tests_an_option


@lru_cache(maxsize=_REMEMBERED)
def without_options(formula: Term) -> Term:
    """What is left of a guard for a driver that sets no option."""
    options = [x for x in _variables(formula) if x.width and _is_option(x.value)]
    return core.substitute(formula, {x: bv.const(0, x.width) for x in options})


def plain_driver_for(formula: Term) -> Driver | None:
    """One that sets no option, though its shader may have to be of some stage or mode."""
    driver = driver_for(without_options(formula))
    return driver and Driver({x.value: 0 for x in _variables(formula) if x.width} | driver.values)


_variables = lru_cache(maxsize=_REMEMBERED)(core.variables)
is_possible = lru_cache(maxsize=_REMEMBERED)(can_hold)


@lru_cache(maxsize=_REMEMBERED)
def driver_for(formula: Term) -> Driver | None:
    """A driver with as few options set as possible, or None if none is found."""
    values = {}
    # A guard sees only what the shader asks for, so flushing that nobody asked for never tells drivers apart.
    formula = core.substitute(formula, dict.fromkeys(FLUSHES_UNASKED.values(), logic.FALSE))
    for variable in sorted(core.variables(formula), key=lambda variable: variable.value):
        for value in _values_to_try(variable, formula):
            if is_possible(rest := core.substitute(formula, {variable: value})):
                formula, values[variable.value] = rest, int(value.value)
                break
        else:
            return None
    return Driver(values) if formula is logic.TRUE else None


def _values_to_try(variable: Term, formula: Term) -> list[Term]:
    if not variable.width:
        return [logic.FALSE, logic.TRUE]
    named = [term.value for term in core.walk(formula) if term.is_const and term.width]
    masks = [a | b for a in named for b in named]
    numbers = [0, 1, *sorted(value + step for value in named for step in (0, 1, -1)), *sorted(masks), -1]
    return [bv.const(number, variable.width) for number in dict.fromkeys(numbers)]
