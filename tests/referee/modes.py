"""Float modes, and the C conditions of a rule that depend on them."""

import re
from functools import cache
from typing import NamedTuple

from tests.referee.shader import FLOAT_SIZES
from tests.referee.tables import Inexpressible

KEEP, FLUSH, RTNE, RTZ = 0x1, 0x8, 0x40, 0x200  # for fp16; each wider size has the next bit
_TESTS = {"denorm_preserve": KEEP, "denorm_flush_to_zero": FLUSH, "rounding_mode_rtne": RTNE, "rounding_mode_rtz": RTZ}
_MODE_TEST = re.compile(
    rf"nir_is_({'|'.join(_TESTS)})\(\s*(?:shader->)?info(?:->|\.)float_controls_execution_mode,\s*(\d+)\)"
)
_COMPARISON = re.compile(r"(?:\b[a-z]\b|\b\d[\w.]*|[-+*&<>=!() ])+")


def bit(request, size):
    return request << size // 32


class Mode(NamedTuple):
    asked: int  # float_controls_execution_mode
    chosen: int  # what the hardware does where nothing is asked: FLUSH, and RTZ for narrowing

    def leaves_open(self, size, one, other):
        return not self.asked & (bit(one, size) | bit(other, size))

    def __str__(self):
        def names(flags):
            found = [f"{name}{size}" for name, x in _TESTS.items() for size in FLOAT_SIZES if flags & bit(x, size)]
            return ", ".join(found) or "nothing"

        return f"the shader asks for {names(self.asked)}; the hardware adds {names(self.chosen)}"


PLAIN = Mode(sum(bit(KEEP, size) | bit(RTNE, size) for size in FLOAT_SIZES), 0)


def random_mode(random):
    asked = chosen = 0
    alike = random.random() < 0.6
    for size in FLOAT_SIZES:
        if size == 16 or not alike:
            denormals = random.choice(((KEEP, 0), (FLUSH, 0), (FLUSH, 0), (0, FLUSH), (0, FLUSH), (0, 0)))
            rounding = random.choice(((RTNE, 0), (RTZ, 0), (0, RTZ), (0, RTZ), (0, 0)))
        asked |= bit(denormals[0] | rounding[0], size)
        chosen |= bit(denormals[1] | rounding[1], size)
    return Mode(asked, chosen)


def _split(text, operator):
    parts, depth, start = [], 0, 0
    for at, letter in enumerate(text):
        depth += (letter == "(") - (letter == ")")
        if depth < 0:
            return []
        if not depth and text.startswith(operator, at):
            parts.append(text[start:at])
            start = at + len(operator)
    return [*parts, text[start:]]


@cache
def _parsed(text):
    """A tree of `any`, `all` and "not" over the text of the tests."""
    text = text.strip()
    for operator, combine in ("||", any), ("&&", all):
        if len(parts := _split(text, operator)) > 1:
            return combine, *map(_parsed, parts)
    if text.startswith("!"):
        return "not", _parsed(text[1:])
    if text.startswith("(") and text.endswith(")") and _split(text[1:-1], "&&"):
        return _parsed(text[1:-1])
    return text


def _can_be(tree, wanted, asked, other):
    if isinstance(tree, str):
        if test := _MODE_TEST.fullmatch(tree):
            return bool(asked & bit(_TESTS[test[1]], int(test[2]))) == wanted
        if "float_controls" in tree and not tree.startswith("nir_is_float_control_"):
            raise Inexpressible(tree)
        return (tree == "true") == wanted if tree in ("true", "false") else other(tree, wanted)
    combine, *parts = tree
    if combine == "not":
        return _can_be(parts[0], not wanted, asked, other)
    return (any if (combine is any) == wanted else all)(_can_be(part, wanted, asked, other) for part in parts)


def can_fire(condition, mode):
    """Whether some driver's options make the condition true."""
    return condition is None or _can_be(_parsed(condition), True, mode.asked, lambda *_: True)


@cache
def _comparison(text):
    """Only what C and Python read alike: one comparison, and `&` inside parentheses."""
    if not _COMPARISON.fullmatch(text) or len(re.findall(r"[<>=!]=?", text)) != 1 or len(_split(text, "&")) > 1:
        raise Inexpressible(text)
    return compile(text, "when", "eval")


def when_holds(text, mode, constants):
    def test(comparison, wanted):
        try:
            return eval(_comparison(comparison), {"__builtins__": {}}, constants) == wanted
        except (NameError, TypeError, SyntaxError):
            raise Inexpressible(comparison) from None

    return _can_be(_parsed(text), True, mode.asked, test)
