"""The strings of a rule: its opcodes and its variables, with all that is attached to them."""

from __future__ import annotations

import re
import reprlib
from functools import lru_cache
from typing import NamedTuple, TypeVar

from nirverify.errors import InputError

COMPONENT_LETTERS = "xyzwefghijklmnop"
PREFIX_MARKS = ("~", "!")
LISTED_MARKS = (
    *("nsz", "nnan", "ninf", "contract"),
    *("preserve_sz", "preserve_nan_inf", "preserve_nan_inf_sz", "many-comm-expr"),
)

_COMPONENTS = {letter: index for letters in (COMPONENT_LETTERS, "abcd") for index, letter in enumerate(letters)}
_VECTORS = {f"vec{count}": count for count in range(1, 5)}
_TYPES = ("uint", "int", "float", "bool")
_IDENTIFIER = r"[A-Za-z_]\w*"
_LIST = r"(?:\((?P<list>[^()]+)\))?"
_OPCODE = re.compile(
    rf"(?P<prefix>~?%?!?)(?P<name>{_IDENTIFIER})(?:@(?P<bits>\d{{1,3}}))?{_LIST}(?:\.(?P<swizzle>[a-pw-z]))?", re.ASCII
)
_VARIABLE = re.compile(
    rf"(?P<constant>#)?(?P<name>{_IDENTIFIER})(?:@(?P<type>{'|'.join(_TYPES)})?(?P<bits>\d{{1,3}})?)?{_LIST}"
    r"(?:\.(?P<swizzle>[a-pw-z]{1,16}))?",
    re.ASCII,
)
_QUOTED_LITERAL = re.compile(r"#?([-+~]?\.?\d|(True|False)\b)")

_Item = TypeVar("_Item")

_brief = reprlib.Repr()
_brief.maxlevel, _brief.maxstring, _brief.maxother = 3, 80, 80
quote = _brief.repr
"""A user's value for a message: escaped, and cut short."""


class OpcodeText(NamedTuple):
    name: str
    bits: int | None
    marks: frozenset[str]
    conditions: tuple[str, ...]
    swizzle: int | None
    components: int | None


class VariableText(NamedTuple):
    name: str
    constant: bool
    bits: int | None
    producer_type: str | None
    constant_type: str | None
    condition: str | None
    swizzle: tuple[int, ...] | None


@lru_cache(maxsize=8192)
def read_opcode(text: str, has_exact_mark: bool) -> OpcodeText:
    match = _OPCODE.fullmatch(text)
    if not match:
        raise InputError(f"{quote(text)} is not of the form [~][!]opcode[@bits][(conditions)][.component]")
    prefix_conditions = {"%": "is_used_more_than_once"}
    if not has_exact_mark:
        prefix_conditions["!"] = "is_not_used_by_if"
    words = [prefix_conditions.get(sign, sign) for sign in match["prefix"]] + _words(match)
    marks = frozenset(word for word in words if word in PREFIX_MARKS + LISTED_MARKS)
    if marks.issuperset(PREFIX_MARKS):
        raise InputError(f"{quote(text)} cannot be both inexact (~) and exact (!)")
    components = _at_most_one([_VECTORS[word] for word in words if word in _VECTORS], "component count", text)
    return OpcodeText(
        match["name"],
        int(match["bits"] or 0) or None,
        marks,
        tuple(dict.fromkeys(word for word in words if word not in marks and word not in _VECTORS)),
        _COMPONENTS.get(match["swizzle"]),
        components,
    )


@lru_cache(maxsize=8192)
def read_variable(text: str) -> VariableText:
    if _QUOTED_LITERAL.match(text):
        raise InputError(f"{quote(text)} is not a variable's name; write a constant without quotes")
    match = _VARIABLE.fullmatch(text)
    if not match:
        raise InputError(f"{quote(text)} is not of the form [#]name[@[type][bits]][(condition)][.swizzle]")
    words = _words(match)
    types = [word for word in words if word in _TYPES]
    if types and not match["constant"]:
        raise InputError(f"{quote(text)} has a type in parentheses, which only a constant ('#name') can have")
    return VariableText(
        match["name"],
        bool(match["constant"]),
        int(match["bits"] or 0) or None,
        match["type"],
        _at_most_one(types, "type", text),
        _at_most_one([word for word in words if word not in _TYPES], "condition", text),
        tuple(_COMPONENTS[letter] for letter in match["swizzle"]) if match["swizzle"] else None,
    )


def _words(match: re.Match[str]) -> list[str]:
    words = [word.strip() for word in match["list"].split(",")] if match["list"] else []
    for word in words:
        if not word.isidentifier() and word not in LISTED_MARKS:
            raise InputError(f"{quote(word)} in {quote(match.string)} is not the name of a condition")
    return words


def _at_most_one(items: list[_Item], what: str, text: str) -> _Item | None:
    if len(items) > 1:
        raise InputError(f"{quote(text)} has more than one {what}")
    return items[0] if items else None
