"""Work for pools, which they must be able to import."""

import ctypes
import faulthandler
import os
import time
from dataclasses import replace

from nirverify.errors import InputError


def _spin():
    while True:
        pass


ACCIDENTS = {"crash": lambda: ctypes.string_at(0), "hang": _spin, "memory": lambda: bytearray(8 << 30)}


def with_an_accident(item, worker):
    """Three steps, of which the middle one goes wrong."""
    faulthandler.disable()
    watchdog = replace(worker.watchdog, grace_seconds=0.2)
    steps = {"first": lambda: "done", "second": ACCIDENTS.get(item, lambda: "done"), "third": lambda: "done"}
    return [watchdog.run(name, 0.01, work, "given up") for name, work in steps.items()]


def die_on_three(item, worker):
    if item == 3:
        os._exit(1)
    return item


def refuse(item, worker):
    raise InputError("bad item")


def slowly_square(item, worker):
    time.sleep(0.02)
    return item * item
