"""The cost of a command, with all the processes that it starts."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

NIRVERIFY = (sys.executable, "-m", "nirverify")


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # of the largest process
    output: str

    def __str__(self):
        return f"{self.cpu:9.2f} s CPU {self.wall:9.2f} s wall {self.megabytes:6.0f} MB"


def measure(*command, statuses=(0, 1)):
    # As for an installed package, whose byte code is compiled once.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode not in statuses:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, output.read())


def fastest(*command, repeats=7):
    return min((measure(*command) for _ in range(repeats)), key=lambda cost: cost.cpu)
