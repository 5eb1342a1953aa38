"""A driver's options, from the command line or a file."""

from __future__ import annotations

import re
from pathlib import Path

from nirverify.errors import InputError, Place

_OPTION = re.compile(r"\.?([A-Za-z_]\w*(?:(?:->|\.)\w+)*)(?: *= *(.+?))?[,;]?", re.ASCII)
_NUMBER = re.compile(r"(~?)(-?(?:0x[0-9a-f]{1,16}|[1-9][0-9]{0,19}|0))u?", re.IGNORECASE)
_COMMENT = re.compile(r"(#|//).*|/\*.*?\*/")


def named_value(word: str) -> int | None:
    """The value of a number, `true`, `false` or one of Mesa's enumerators."""
    if number := _NUMBER.fullmatch(word):
        return ~int(number[2], 0) if number[1] else int(number[2], 0)
    if word in ("true", "false"):
        return int(word == "true")
    from nirverify.semantics.guards import ENUMERATORS

    return ENUMERATORS.get(word)


def parse_option(text: str, place: Place | None = None) -> tuple[str, int]:
    """`NAME`, `NAME=VALUE`, or a line of a C initialiser. A value may join several with `|`."""
    match = _OPTION.fullmatch(" ".join(text.split()))
    if not match:
        raise InputError(f"{text[:80]!r} is not of the form NAME or NAME=VALUE", place)
    value = 0
    for word in map(str.strip, (match[2] or "1").split("|")):
        part = named_value(word)
        if part is None:
            raise InputError(f"{word[:80]!r} is not a number, true, false or an enumerator that we know", place)
        value |= part
    return match[1].removeprefix("options->"), value % (1 << 64)


def read_options(path: Path) -> dict[str, int]:
    """One option a line, with comments as in Python or C."""
    try:
        lines = path.read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", Place(str(path))) from error
    texts = ((number, _COMMENT.sub("", line).strip()) for number, line in enumerate(lines, 1))
    return dict(parse_option(text, Place(str(path), number)) for number, text in texts if text)
