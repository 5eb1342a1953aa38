"""The functions that a C file defines, as tokens, so that layout and comments do not count."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from nirverify.c.syntax import closing, split, tokens, without_comments

_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^)\n]*)\))?(.*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#(.*)", re.MULTILINE)
# These start with their word, which `re` finds far sooner than a boundary.
_ENUM = re.compile(r"enum\b(?<!\wenum)[^{};()]*\{([^{}]*)\}")
_TYPEDEF = re.compile(r"typedef(?<!\wtypedef)\s([\w\s]*)\s(\w+)\s*;")
_MOST_TOKENS = 1_000_000
_MOST_NESTING = 8


class CFunction(NamedTuple):
    parameters: list[str]
    body: list[str]


def _expanded(words: list[str], macros: Mapping[str, CFunction]) -> list[str]:
    """One round of expanding the macros that take arguments."""
    result: list[str] = []
    done = 0
    for index in [index for index, word in enumerate(words) if word in macros]:
        if index >= done and words[index + 1 : index + 2] == ["("] and len(result) < _MOST_TOKENS:
            macro, end = macros[words[index]], closing(words, index + 1)
            values = dict(zip(macro.parameters, split(words[index + 2 : end], ","), strict=False))
            text = " ".join(part for word in macro.body for part in values.get(word, [word]))
            result += words[done:index] + text.replace(" ## ", "").split()
            done = end + 1
    return (result + words[done:])[:_MOST_TOKENS]


def functions(text: str) -> dict[str, CFunction]:
    """By name. A macro without arguments counts as a function. Two definitions of a name get both bodies, joined."""
    text = without_comments(text)
    macros, found = {}, {}
    for name, parameters, body in (match.groups() for match in _DEFINE.finditer(text)):
        if parameters is None:
            found[name] = CFunction([], tokens(body))
        else:
            macros[name] = CFunction(re.findall(r"\w+", parameters), tokens(body))
    words = tokens(_DIRECTIVE.sub(lambda match: "" if "define" in match[1] else match[1] + ";", text))
    for _ in range(_MOST_NESTING):
        if not macros.keys().isdisjoint(words):
            words = _expanded(words, macros)
    index = 0
    while index < len(words):
        if words[index] == "(":
            name, end = words[index - 1], closing(words, index)
            if words[end + 1 : end + 2] == ["{"]:
                names = [part[-1] for part in split(words[index + 1 : end], ",") if part]
                index, end = end + 1, closing(words, end + 1)
                found[name] = CFunction(names, (found[name].body if name in found else []) + words[index:end])
            index = end
        index += 1
    return found


def definitions(text: str) -> dict[str, CFunction]:
    """A header's functions, and also its macros, enumerators and plain typedefs, each with all of its definitions."""
    text = without_comments(text)
    named = [(match[1], tokens(f"{match[2] or ''} : {match[3]}")) for match in _DEFINE.finditer(text)]
    code = _DIRECTIVE.sub("", text)
    named += [(name, tokens(kind)) for kind, name in _TYPEDEF.findall(code)]
    named += [(part[0], part[1:]) for body in _ENUM.findall(code) for part in split(tokens(body), ",") if part]
    found = {name: function for name, function in functions(text).items() if function.body[:1] == ["{"]}
    for name, body in named:
        parameters, earlier = found.get(name, ([], []))
        found[name] = CFunction(parameters, earlier + body)
    return found


def reachable(words: list[str], defined: Mapping[str, CFunction]) -> list[str]:
    """The functions that these tokens name, and those that they name in turn."""
    names = list(dict.fromkeys(word for word in words if word in defined))
    for name in names:
        names += [word for word in dict.fromkeys(defined[name].body) if word in defined and word not in names]
    return names
