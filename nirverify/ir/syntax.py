"""The pieces of NIR's printed form that reading and writing share."""

from __future__ import annotations

import re

from nirverify.ir import instruction as ir

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\ufeff")
"""Terminal control sequences, and the byte-order mark."""

DEFINITION = re.compile(
    r"(?:(div |con )?(\d{1,2})(?:x(\d{1,2}))? +(%|ssa_)|vec(\d{1,2}) +(\d{1,2}) (div |con )?ssa_)(\d{1,9})(\..*?)? = "
)
"""Groups: divergence, bits, components, sigil since 23.2; components, bits, divergence before; number; debug name."""

_INLINE = r"(?:0x[0-9a-f]+|true|false|-?(?:inf|nan|\d+\.\d+(?:e[+-]\d+)?))"
REFERENCE = re.compile(rf"(?:%|(?<![\w@])ssa_)(\d{{1,9}})(?!\w)( \({_INLINE}(?:, {_INLINE})*\))?")
"""A value's number, and the constant that may be printed after it."""

_NAMED = re.compile(r"(?:%|ssa_)(\d{1,9})(?=\.)")
PASS_FLAGS = re.compile(r" \(pass_flags: 0x[0-9a-f]+\)")
COMMENT = re.compile(r"//|/\*")
LITERAL_INDEX = re.compile(r"\[(-?\d{1,20})\]")
"""How a deref prints a constant index, without naming the value."""

NARROW_LETTERS, WIDE_LETTERS = "xyzw", "abcdefghijklmnop"
EXACTNESS = {
    "exact": ir.EXACT,
    "no-contract": ir.NO_CONTRACT,
    "no-reassoc": ir.NO_REASSOC,
    "no-transform": ir.NO_TRANSFORM,
}
PRESERVATION = {"sz": ir.PRESERVE_SZ, "inf": ir.PRESERVE_INF, "nan": ir.PRESERVE_NAN}
WRAPPING = {".nsw": ir.NO_SIGNED_WRAP, ".nuw": ir.NO_UNSIGNED_WRAP}


def code_of(text: str) -> str:
    """A line up to its first comment."""
    comment = COMMENT.search(text)
    return text[: comment.start()] if comment else text


def without_debug_names(text: str, names: dict[int, str]) -> str:
    """`%7.color.xy` as `%7.xy`. A name may hold any character, so only its definition tells where it ends."""
    kept, position = [], 0
    while match := _NAMED.search(text, position):
        kept.append(text[position : match.end()])
        name = names.get(int(match[1]), "")
        position = match.end() + len(name) * text.startswith(name, match.end())
    return "".join(kept) + text[position:]
