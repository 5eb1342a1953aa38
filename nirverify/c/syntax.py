"""Tokenises C, and parses fragments of it with pycparser, which is imported on first use."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from nirverify.errors import InputError

Node = Any  # of pycparser.c_ast

MAX_LENGTH = 20_000
MAX_DEPTH = 120

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|' + _COMMENT.pattern, re.DOTALL)
_CONTINUATION = re.compile(r"\\\r?\n")
_TYPE_NAME = re.compile(r"\b(?:(?:u?int|float|bool)\d+_t|size_t|bool|nir_const_value|nir_def|nir_shader)\b")
_DECLARES = re.compile(r"(?:^|[(,;{}:]|\bconst|\bstatic) ?(nir_\w+|\w+_t)\b[ *]+(?=[A-Za-z_])")
_CLOSERS = {"(": ")", "{": "}"}
_TYPE_ARGUMENT = re.compile(r"(_check_overflow\s*\()\s*(\w+)\s*,")
_TOKEN = re.compile(r"\.?\d(?:[eEpP][-+]|[\w.])*|\w+|<<=?|>>=?|->|\+\+|--|&&|\|\||##|[-+*/%&|^<>=!]=|\S")


def without_comments(text: str) -> str:
    """Also joins continued lines."""
    return _STRING_OR_COMMENT.sub(lambda match: match[0] if match[0][0] == '"' else " ", _CONTINUATION.sub(" ", text))


def tokens(text: str, *, knows_strings: bool = True) -> list[str]:
    """Without `knows_strings`, a comment may start inside a string literal."""
    return _TOKEN.findall(without_comments(text) if knows_strings else _COMMENT.sub(" ", text))


def closing(words: list[str], start: int) -> int:
    """Where the bracket at `start` closes; past the end if it never does."""
    opener, after, unclosed = words[start], start + 1, 1
    try:
        while unclosed:
            end = words.index(_CLOSERS[opener], after)
            unclosed, after = unclosed + words[after:end].count(opener) - 1, end + 1
    except ValueError:
        return len(words)
    return after - 1


def split(words: list[str], separator: str) -> list[list[str]]:
    """At each separator outside parentheses."""
    parts: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += (word == "(") - (word == ")")
        if word == separator and not depth:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def _depth(root: Node) -> int:
    level, depth = [root], 0
    while level:
        level, depth = [child for node in level for child in node], depth + 1
    return depth


def _refusal(text: str, cause: str) -> InputError:
    shown = " ".join(text.split())
    return InputError(f"cannot read the C text {shown if len(shown) < 200 else shown[:200] + '...'!r}: {cause}")


def _parse(text: str, opening: str = "", ending: str = "") -> Node:
    from pycparser import c_parser

    if len(text) > MAX_LENGTH:
        raise _refusal(text, f"it is longer than {MAX_LENGTH} characters")
    code = _TYPE_ARGUMENT.sub(r"\1(\2)0,", " ".join(without_comments(text).split()))
    names = {*_TYPE_NAME.findall(code), *(() if opening else _DECLARES.findall(code))}
    typedefs = "".join(f"typedef int {name};" for name in names)
    try:
        unit = c_parser.CParser().parse(f"{typedefs} {opening}{code}{ending}")
    except RecursionError:
        raise _refusal(text, "it is nested too deeply") from None
    except Exception as error:  # pycparser meets some malformed input with errors other than its own
        raise _refusal(text, "syntax error " + re.sub(r"^[^ ]*: ", "", str(error)).replace(": ", " ", 1)) from None
    if len(unit.ext) != typedefs.count(";") + 1:
        raise _refusal(text, "its braces do not match")
    if _depth(unit) > MAX_DEPTH:
        raise _refusal(text, "it is nested too deeply")
    return unit.ext[-1]


@lru_cache(maxsize=4096)
def parse_statements(text: str) -> Node:
    return _parse(text, "void fragment_(void) { ", "; }").body


@lru_cache(maxsize=4096)
def parse_function(text: str) -> Node:
    return _parse(text)


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Node:
    items = _parse(text, "void fragment_(void) { return ", "; }").body.block_items
    if len(items) != 1 or items[0].expr is None:
        raise _refusal(text, "it is not one expression")
    return items[0].expr


def kind(node: Node) -> str:
    return type(node).__name__


def source(node: Node) -> str:
    from pycparser import c_generator

    return str(c_generator.CGenerator().visit(node))
