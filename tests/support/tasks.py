"""Work for pools, which they must be able to import."""

import ctypes
import faulthandler
import os
import time

from nirverify.errors import InputError
from nirverify.workers import watchdog as watchdog_module
from nirverify.workers.watchdog import watchdog


def _spin():
    while True:
        pass


ACCIDENTS = {"crash": lambda: ctypes.string_at(0), "hang": _spin, "memory": lambda: bytearray(8 << 30)}


def with_an_accident(item):
    """Three steps, of which the middle one goes wrong."""
    faulthandler.disable()
    watchdog_module._GRACE_SECONDS = 0.2
    steps = {"first": lambda: "done", "second": ACCIDENTS.get(item, lambda: "done"), "third": lambda: "done"}
    return [watchdog.run(name, 0.01, work, "given up") for name, work in steps.items()]


def die_on_three(item):
    if item == 3:
        os._exit(1)
    return item


def refuse(item):
    raise InputError("bad item")


def slowly_square(item):
    time.sleep(0.02)
    return item * item
