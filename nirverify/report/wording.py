"""What every format says of a rule and of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple

from nirverify.errors import Place
from nirverify.report.document import Document, Entry, is_finding, remark_fails
from nirverify.semantics.dialect import Dialect, Feature

MEANINGS = {
    "wrong": "fails, and no mark was found that saves it",
    "needs-flag": "fails as written, and holds once marked",
    "dead": "can never match, or is never defined",
    "unknown": "was not decided",
    "lowering": "lowers a loosely specified operation within Vulkan's bound",
    "inexact": "holds as its `~` or `contract` allows",
    "proved": "holds bit for bit",
}
"""In the order of the funnel."""

IMPACTS = {
    "value": "in value, on ordinary inputs",
    "rounding": "only by rounding, or as an approximation",
    "special": "only where an infinity or a NaN goes in or comes out",
    "zero-sign": "only in a zero's sign, or through one",
    "mode": "only under flushing or another rounding",
    "vector": "only in lanes after the first",
    "fragile": "only once later rules use what the replacement's missing marks allow",
    "nan-bits": "only in which NaN comes out",
}
"""How the sides differ, worst first."""

_REMEDIES = {
    "wrong": "correct the rule; if these inputs never reach it, state that in nirverify.toml, or else use a baseline",
    "needs-flag": "correct the replacement; if these inputs never reach it, state that in nirverify.toml",
    "dead": "remove the rule, or correct what keeps it from matching",
    "unknown": "nothing is known against the rule; `nirverify explain` shows where it was left undecided",
}
_MOST_SIZES = 5
_SHARED_FOLDERS = ("compiler", "gallium", "drivers", "auxiliary")
BUNDLED = "these are nirverify's bundled rules; give a PATH to check your own"
NEEDLESS_INEXACT = "it holds without its `~` or `contract`, which only keeps it from exact shaders"


class Advice(NamedTuple):
    text: str
    rule: str | None = None  # proved, and ready to paste


class Stage(NamedTuple):
    """One step from all rules to the proved."""

    verdict: str
    rules: int
    accepted: int
    left: int  # rules with a better verdict


def printable(text: str) -> str:
    """Spells out whatever a terminal or a reader would act on or hide: controls, escapes, changes of direction."""
    return text if text.isprintable() else "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def place(entry: Entry) -> str:
    return str(Place(entry["file"], entry["line"]))


def origin(entry: Entry) -> str:
    return f"{entry['file']} ({entry['pass']})" if entry["pass"] else str(entry["file"])


def driver(entry: Entry) -> str:
    """The part of Mesa that a rule's file belongs to, such as `nir`, `radeonsi` or `freedreno`; else its folder."""
    folders = PurePath(entry["file"]).parent.parts
    within = folders[len(folders) - folders[::-1].index("src") :] if "src" in folders else folders[-1:]
    return next((name for name in within if name not in _SHARED_FOLDERS), within[-1] if within else ".")


def written(entry: Entry, key: str = "rule") -> str | None:
    """The `rule`, or the `marked` or `repaired` one, as its source spells it. An older report has only plain text."""
    plain = {
        "rule": entry["rule"],
        "marked": entry["marking"] and entry["marking"]["rule"],
        "repaired": entry["repaired"],
    }
    text: str | None = entry.get("written", plain)[key]
    return text


def headline(entry: Entry) -> str:
    if entry["marking"]:
        return f"it fails as written, and holds once marked `{entry['suggestion']}`"
    return entry["reason"] or f"it {MEANINGS[entry['verdict']]}"


def impact(entry: Entry) -> str | None:
    if not entry.get("impact"):
        return None
    if not entry["counterexample"]:
        return f"{entry['impact']}: the rule builds invalid NIR"
    undecided = " or ".join(f"`{name}`" for name in entry.get("undecided_impacts", ()))
    doubt = f"; no worse input was found, but {undecided} is not ruled out" * bool(undecided)
    return f"{entry['impact']}: the sides differ {IMPACTS[entry['impact']]}{doubt}"


def circumstances(example: Entry) -> str:
    mode = "in the default float mode" if example["mode"] == "default" else f"under {example['mode']}"
    values = [*example["inputs"].values(), example["search"], example["replace"]]
    has_mode = example["mode"] != "default" or any(value["type"] == "float" for value in values)
    return f"at {example['sizes']}" + f" {mode}" * has_mode


def results(example: Entry) -> str:
    """The results of both sides, in hex if they would print alike, as two NaNs do."""
    view = "bits" if example["search"]["decoded"] == example["replace"]["decoded"] else "decoded"
    found, given = (", ".join(example[side][view]) for side in ("search", "replace"))
    if example["replace"]["undefined"] and example["search"]["bits"] == example["replace"]["bits"]:
        return f"the search gives {', '.join(example['search']['decoded'])}, and the replacement is undefined"
    undefined = " or any other value" * example["replace"]["undefined"]
    return f"the search gives {found}, the replacement {given}{undefined}"


def sizes_by_verdict(entry: Entry) -> str:
    groups: dict[str, list[str]] = {}
    for size in entry["sizes"]:
        groups.setdefault(size["verdict"], []).append(size["sizes"])
    if len(groups) == 1 and len(entry["sizes"]) > _MOST_SIZES:
        return f"{entry['sizes'][0]['verdict']} at all {len(entry['sizes']):,} combinations"
    return "; ".join(f"{verdict} at {', '.join(groups[verdict])}" for verdict in MEANINGS if verdict in groups)


def notes(entry: Entry) -> Iterator[str]:
    if entry["counterexample"] and entry["counterexample"]["remark"]:
        yield entry["counterexample"]["remark"]
    if (
        entry["counterexample"]
        and entry["counterexample"]["mode"] != "default"
        and all(size["holds_in_default_mode"] for size in entry["sizes"])
        and not (entry["marking"] or {}).get("replacement")  # that field is of a replacement with every control
        and "nir_is_" not in f"{entry['condition']} {entry['when']}"
    ):
        yield "it holds in the default float mode, but the matcher applies it in every mode"
    if (matches := entry.get("shader_matches")) is not None:
        yield f"it matches {counted(matches, 'instruction')} of the given shaders"
    yield from entry["notes"]
    subject = "the verdict" if entry["verdict"] in _REMEDIES and not entry["marking"] else "the proof"
    yield from (f"{subject} assumes {assumption}" for assumption in entry.get("assumptions", ()))
    if entry["needless_inexact"]:
        yield NEEDLESS_INEXACT


def advice(entry: Entry) -> Iterator[Advice]:
    marking, repaired = written(entry, "marked"), written(entry, "repaired")
    if marking:
        yield Advice(f"add `{entry['suggestion']}`; this is proved", marking)
    if repaired and repaired != marking:
        yield Advice(f"{'or ' * bool(marking)}write it so; this is proved", repaired)
    if entry["internal_error"]:
        yield Advice("this is a fault of nirverify or of a solver, not of the rule; please report it")
    elif entry["verdict"] == "unknown" and "no model of the condition" in (entry["reason"] or ""):
        yield Advice("state what it means under [conditions] in nirverify.toml, which `check` reads")
    elif entry["verdict"] in _REMEDIES and not (marking or repaired):
        yield Advice(_REMEDIES[entry["verdict"]])


def funnel(report: Document) -> list[Stage]:
    accepted = Counter(x["verdict"] for x in report["rules"] if x["accepted"] is not None and is_finding(x))
    stages, left = [], len(report["rules"])
    for verdict in MEANINGS:
        left -= report["summary"][verdict]
        stages.append(Stage(verdict, report["summary"][verdict], accepted[verdict], left))
    return stages


def outcome(report: Document) -> str:
    findings = [entry for entry in report["rules"] if is_finding(entry)]
    accepted = sum(entry["accepted"] is not None for entry in findings)
    failing, rules = len(findings) - accepted, counted(len(report["rules"]), "rule")
    failing += sum(map(remark_fails, report["remarks"]))
    text = f"FAILED: {counted(failing, 'finding')} in {rules}" if failing else f"passed: {rules}"
    text += f", {accepted:,} {'more ' * bool(failing)}accepted" * bool(accepted)
    if left_out := report.get("not_judged"):
        since, unselected = left_out["since"], left_out["unselected"]
        parts = [f"{counted(left_out['unchanged'], 'rule')} unchanged since {since}"] * (since is not None)
        parts += [f"{counted(unselected, 'rule')} outside the selection"] * bool(unselected)
        text += printable(f"; not judged: {', '.join(parts)}") * bool(parts)
    text += f"; left out: {counted(report.get('other_impacts', 0), 'finding')} of other impacts" * bool(
        report.get("other_impacts")
    )
    text += f"; {BUNDLED}" * bool(report.get("bundled"))
    shard = report.get("shard")
    return text + (f" (shard {shard['index']}/{shard['count']} of {counted(shard['total'], 'rule')})" if shard else "")


def distinct(names: Iterable[str]) -> Iterator[str]:
    """Makes names unique by numbering the repeats."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}-{seen[name]}"


def provenance(entry: Entry) -> str:
    return (
        f"as Mesa {entry['dialect']}"
        + f", in pass {entry['pass']}" * bool(entry["pass"])
        + f", by {', '.join(entry['methods'])}" * bool(entry["methods"])
        + f", in {entry['seconds']:.2f} s"
        + " (cached)" * bool(entry["cached"])
    )


def modes(entry: Entry) -> str:
    if not Dialect.parse(entry["dialect"]).has(Feature.FLOAT_MODES):
        return f"only the default one, as Mesa {entry['dialect']} has no other; hardware may flush denormals in it"
    every = "denormals kept or flushed, rounding to nearest even or toward zero, asked for or not, for each size apart"
    return every + ", as far as the rule's condition allows" * bool(entry["condition"])
