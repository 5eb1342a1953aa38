"""Python runs this as it starts on an old revision's file. `gate/search_path.py` puts it on the path.

An absolute path or an editable install can lead that file back to the work tree. What has changed there must not
pass for what was there before.
"""

import json
import os
import sys

_TOP, _COPY, _INSTALLED = json.loads(os.environ["NIRVERIFY_REVISION"])
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))
_EXEMPT = tuple(
    os.path.join(os.path.realpath(x), "") for x in (_COPY, _PACKAGE, sys.prefix, sys.base_prefix, os.curdir)
)
_comparing: list[str] = []


def _refuse_changed(event: str, arguments: tuple[object, ...]) -> None:
    if event != "open" or _comparing or not isinstance(name := arguments[0], (str, bytes, os.PathLike)):
        return
    path = os.path.realpath(os.fsdecode(name))
    inside = [folder for folder in (*_EXEMPT, *_INSTALLED, _TOP) if path.startswith(folder)]
    if max(reversed(inside), key=len, default=None) != _TOP or not os.path.isfile(path):
        return
    copy = os.path.join(_COPY, path.removeprefix(_TOP))
    _comparing.append(path)
    try:
        is_same = os.path.isfile(copy) and _content(path) == _content(copy)
    finally:
        _comparing.pop()
    if not is_same:
        raise PermissionError(f"it reads {path} from the work tree, and not from the revision")


def _content(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


# The revision may hold a copy of nirverify, which must not be the one that runs.
sys.path.insert(0, os.path.dirname(_PACKAGE))
__import__("nirverify")
del sys.path[0]
sys.addaudithook(_refuse_changed)
