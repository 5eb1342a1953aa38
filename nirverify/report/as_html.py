"""One offline page. It reads without its script, which only searches, filters and binds keys."""

from __future__ import annotations

import base64
import hashlib
import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mako.lookup import TemplateLookup

from nirverify.report import wording
from nirverify.report.document import Document, Entry, fails, is_finding
from nirverify.terms import FLOATS

_TEMPLATES = Path(__file__).with_name("templates")


class Field(NamedTuple):
    name: str
    digits: str  # binary

    @property
    def hex(self) -> str:
        return f"{int(self.digits, 2):0{(len(self.digits) + 3) // 4}x}"


def fields(value: Entry, lane: int) -> list[Field]:
    """A float's sign, exponent and mantissa; the bytes of anything else."""
    width = value["bit_size"]
    digits = f"{int(value['bits'][lane], 16):0{width}b}"
    if value["type"] != "float" or width not in FLOATS:
        return [Field("byte", digits[start : start + 8]) for start in range(0, width, 8)]
    end = 1 + FLOATS[width].exponent
    return [Field("sign", digits[:1]), Field("exponent", digits[1:end]), Field("mantissa", digits[end:])]


def differing(trace: Entry) -> Iterator[Entry]:
    if trace["first_difference"]:
        yield trace["value"]
    for source in trace["sources"]:
        yield from differing(source)


def status(entry: Entry) -> str:
    return "failing" if fails(entry) else "accepted" if is_finding(entry) else "passing"


def as_text(value: object) -> str:
    """Every expression in a template goes through this."""
    return html.escape(wording.printable(str(value)))


def as_prose(text: str) -> str:
    """Text, with what stands between backticks set as code."""
    return re.sub("`([^`]+)`", r"<code>\1</code>", as_text(text))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def render(report: Document) -> str:
    lookup = TemplateLookup(
        [str(_TEMPLATES)],
        default_filters=["as_text"],
        strict_undefined=True,
        imports=[
            f"from {__name__} import as_prose, as_text, differing, fields, status",
            "from nirverify.report import wording",
        ],
    )
    style, script = ((_TEMPLATES / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    rules = zip(report["rules"], wording.distinct(entry["id"] for entry in report["rules"]), strict=True)
    page: str = lookup.get_template("report.html.mako").render(
        report=report,
        rules=sorted(rules, key=lambda rule: (not fails(rule[0]), not is_finding(rule[0]))),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
    )
    return page
