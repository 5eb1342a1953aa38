"""Fifteen classes that partition the floats, sets of them as bit masks, and tables over them.

    z zero   d denormal   s normal, below 1   o one   f above 1, with a fraction   w above 1, whole   i infinity

A capital is the negative class, and n is NaN. An integer is in the class of its value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from nirverify.ir.constants import as_float
from nirverify.terms import FLOATS
from nirverify.terms.core import signed

Classes = int
LETTERS = "zdsofwiZDSOFWIn"
REMEMBERED = 1 << 16
_MIRROR = 7  # from a positive class's bit to that of its negative
_SINGLES = dict.fromkeys(1 << index for index in range(len(LETTERS)))  # a set in order


@cache
def named(letters: str) -> Classes:
    return sum(1 << LETTERS.index(letter) for letter in set(letters))


ANYTHING = named(LETTERS)
PLUS, MINUS, NAN = named("zdsofwi"), named("ZDSOFWI"), named("n")
ZEROS, INFINITIES, FRACTIONS = named("zZ"), named("iI"), named("dsfDSF")
NEGATIVE, POSITIVE = MINUS & ~ZEROS, PLUS & ~ZEROS


def letters_of(classes: Classes) -> str:
    return "".join(letter for letter in LETTERS if classes & named(letter))


@lru_cache(maxsize=REMEMBERED)
def singles(classes: Classes) -> tuple[Classes, ...]:
    return tuple([single for single in _SINGLES if classes & single])


def union(sets: Iterable[Classes]) -> Classes:
    result = 0
    for classes in sets:
        result |= classes
    return result


def negated(classes: Classes) -> Classes:
    return classes & ~(PLUS | MINUS) | (classes & PLUS) << _MIRROR | (classes & MINUS) >> _MIRROR


def magnitude(classes: Classes) -> Classes:
    return (classes | negated(classes)) & ~MINUS


def flushable(classes: Classes) -> Classes:
    """With the zeros that its denormals may be flushed to."""
    return classes | (classes & named("dD")) >> 1


def either_zero(classes: Classes) -> Classes:
    return classes | ZEROS if classes & ZEROS else classes


@lru_cache(maxsize=REMEMBERED)
def class_of(value: int, bits: int, reading: str = "float") -> Classes:
    """The class of these bits, read as a float, int, uint or bool."""
    if reading != "float":
        number = value if reading == "uint" else signed(value, bits)
        found = named("zow"[min(abs(number), 2)])
        return negated(found) if number < 0 else found
    size = abs(as_float(value, bits))
    tests = {
        "n": math.isnan(size),
        "z": size == 0,
        "d": value % (1 << bits - 1) >> FLOATS[bits].fraction == 0,
        "s": size < 1,
        "o": size == 1,
        "i": math.isinf(size),
        "w": size.is_integer(),
    }
    found = named(next((letter for letter, passed in tests.items() if passed), "f"))
    return negated(found) if value >> bits - 1 else found


def lifted(on_singles: Callable[..., Classes]) -> Callable[..., Classes]:
    """A function of single classes, extended to sets by union. What holds of each class then holds of any set."""

    @lru_cache(maxsize=REMEMBERED)
    def on_sets(*sets: Classes) -> Classes:
        for index, classes in enumerate(sets):
            if classes not in _SINGLES:
                result, given = 0, list(sets)
                for part in singles(classes):
                    given[index] = part
                    result |= on_sets(*given)
                return result
        return on_singles(*sets)

    return on_sets


def mapping(text: str) -> Callable[[Classes], Classes]:
    """Reads "ds:z o:o" as: d and s give z, o gives o.

    A negative class that is not listed gives the negation of what its positive gives. Any other gives itself.
    """
    table = {named(key): named(value) for keys, value in (entry.split(":") for entry in text.split()) for key in keys}
    return lifted(lambda x: table.get(x) or (negated(table.get(negated(x), negated(x))) if x & MINUS else x))


def triangle(text: str) -> dict[tuple[Classes, Classes], Classes]:
    """The lower half of a table. Each row starts with its class, and the columns run in the order of the rows."""
    rows = [[named(word) for word in line.split()] for line in text.strip().splitlines()]
    return {(row[0], column[0]): entry for row in rows for column, entry in zip(rows, row[1:], strict=False)}


def product_table(text: str) -> Callable[[Classes, Classes], Classes]:
    """Multiplication, from the products of magnitudes."""
    table = triangle(text)

    def product(a: Classes, b: Classes) -> Classes:
        smaller, larger = sorted((magnitude(a), magnitude(b)))
        result = table.get((larger, smaller), NAN)
        return result if bool(a & MINUS) == bool(b & MINUS) else negated(result)

    return lifted(product)


def sum_table(sums: str, differences: str) -> Callable[[Classes, Classes], Classes]:
    """Addition, from row plus column and row minus column."""
    alike, opposed = triangle(sums), triangle(differences)

    def total(a: Classes, b: Classes) -> Classes:
        smaller, larger = sorted((a, b), key=lambda x: (magnitude(x), -x))  # of equal magnitudes, the positive leads
        table = alike if bool(a & MINUS) == bool(b & MINUS) else opposed
        result = table.get((magnitude(larger), magnitude(smaller)), NAN)
        return negated(result) if larger & MINUS else result

    return lifted(total)


_ASCENDING = [named(letters) for letters in ["I", "WF", "O", "S", "D", "Z", "z", "d", "s", "o", "fw", "i", "n"]]


@lifted
def least(a: Classes, b: Classes) -> Classes:
    """fmin, which passes over a NaN."""
    return next(level & (a | b) for level in _ASCENDING if level & (a | b))


def greatest(a: Classes, b: Classes) -> Classes:
    return negated(least(negated(a), negated(b)))
