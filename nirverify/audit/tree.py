"""The dialect of a Mesa checkout, cached by the content of the files that it follows from."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
import time
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from nirverify.audit.source import Source
from nirverify.semantics.audited import from_row
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.workers.cache import code_fingerprint

SECONDS = 5  # for each query about a definition that was not audited before
_KEPT_SECONDS = 30 * 24 * 3600


def _audited(source: Source) -> bytes:
    from nirverify.audit.checkout import Audit

    audit = Audit(source)
    features = [feature.name for feature in audit.dialect.features]
    opcodes = [astuple(definition) for definition in audit.departures(SECONDS)]
    return json.dumps([audit.dialect.version, features, opcodes, audit.stale_conditions()]).encode()


def _key(source: Source) -> str:
    digest = hashlib.sha256(json.dumps([code_fingerprint(), source.texts]).encode())
    for path in sorted(Path(__file__).parent.glob("*.*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _sealed(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).hexdigest().encode() + b"\n" + payload


def _cached(source: Source, directory: Path) -> bytes:
    """A cache that is damaged, or cannot be written, is as good as an empty one."""
    key = _key(source)
    with suppress(OSError):
        stored = (directory / key).read_bytes()
        payload = stored.partition(b"\n")[2]
        if stored == _sealed(key, payload):
            return payload
    payload = _audited(source)
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=directory, delete=False) as file:
            file.write(_sealed(key, payload))
        os.replace(file.name, directory / key)
        for path in directory.iterdir():
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
    return payload


def dialect_of_tree(root: Path, cache_dir: Path | None) -> Dialect:
    source = Source.read(root)
    payload = _audited(source) if cache_dir is None else _cached(source, cache_dir / "trees")
    (year, quarter), features, opcodes, stale = json.loads(payload)
    return Dialect(
        (year, quarter), frozenset(Feature[name] for name in features), tuple(map(from_row, opcodes)), frozenset(stale)
    )
