"""The document itself, in ASCII, with a line for each rule so that `grep` and `diff` work on it."""

from __future__ import annotations

import json

from nirverify.report.document import Document


def _lines(value: object) -> str:
    if isinstance(value, list) and value:
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
    return json.dumps(value)


def render(report: Document) -> str:
    return "{" + ",\n ".join(f"{json.dumps(key)}: {_lines(value)}" for key, value in report.items()) + "}\n"
