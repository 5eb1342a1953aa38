import functools
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext

import psutil
import pytest

from nirverify.checker.batch import judge_rules
from nirverify.errors import InputError
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.workers.pool import LocalPool, Lost
from nirverify.workers.settings import Settings
from tests.support import tasks

HARD = "(('umul_high', 'a@64', ('imul', b, {})), ('umul_high', ('iadd', ('imul', b, {}), b), a))"
RULES = ["(('ishl', a, -32), a)", "(('fadd', a, 0.0), a)", "(('~fmul', a, 0.0), 0.0)", "(('imin', a, a), a)"]


@contextmanager
def beside_a_thread():
    stop = threading.Event()
    thread = threading.Thread(target=stop.wait)
    thread.start()
    yield
    stop.set()
    thread.join()


@pytest.mark.parametrize("setting", [nullcontext, beside_a_thread])
def test_a_crash_a_hang_or_a_lack_of_memory_costs_one_step(setting):
    with setting():
        outcomes = dict(LocalPool(2).map_unordered(tasks.with_an_accident, ["none", *tasks.ACCIDENTS, "none"]))
    assert [outcomes[index] for index in range(5)] == [["done"] * 3, *[["done", "given up", "done"]] * 3, ["done"] * 3]


def test_an_item_that_always_kills_its_worker_is_the_only_one_lost():
    outcomes = dict(LocalPool(2).map_unordered(tasks.die_on_three, range(100)))
    assert isinstance(outcomes.pop(3), Lost)
    assert outcomes == {item: item for item in range(100) if item != 3}


def test_an_input_error_reaches_the_caller_and_ends_the_workers():
    before = set(psutil.Process().children())
    with pytest.raises(InputError, match="bad item"):
        list(LocalPool(2).map_unordered(tasks.refuse, range(9)))
    assert set(psutil.Process().children()) <= before


def test_the_number_of_workers_changes_nothing():
    rules = [parse_text(text, Dialect.of()) for text in RULES]
    one, three = ([result.judgement for result in judge_rules(rules, Settings(jobs=jobs))] for jobs in (1, 3))
    assert [(x.verdict, x.counterexample, x.marking) for x in one] == [
        (x.verdict, x.counterexample, x.marking) for x in three
    ]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process(tmp_path, how):
    path = tmp_path / "rules.py"
    path.write_text(f"a, b = 'ab'\nrules = [{', '.join(HARD.format(2 * n + 3, 2 * n + 2) for n in range(40))}]\n")
    command = [sys.executable, "-m", "nirverify", "check", path, "--jobs", "2", "--no-cache", "--timeout", "600"]
    # A shell's background job ignores SIGINT, and its children would inherit that.
    interruptible = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=interruptible)
    while len(workers := psutil.Process(run.pid).children()) < 2:
        assert run.poll() is None
        time.sleep(0.01)
    (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
    assert "Traceback" not in run.communicate(timeout=20)[1]
    assert run.returncode == (130 if how == signal.SIGINT else -how)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, timeout=5)[1])


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


def test_a_cluster_loses_nothing_when_a_worker_is_killed(cluster):
    victim = next(iter(cluster.workers.values())).pid
    outcomes = {}
    for index, outcome in (
        Settings(scheduler=cluster.scheduler_address).executor().map_unordered(tasks.slowly_square, range(160))
    ):
        if not outcomes:
            os.kill(victim, signal.SIGKILL)
        assert index not in outcomes
        outcomes[index] = outcome
    assert outcomes == {item: item * item for item in range(160)}


def test_a_cluster_gives_the_same_verdicts(cluster):
    rules = [parse_text(text, Dialect.of()) for text in RULES]
    there = judge_rules(rules, Settings(scheduler=cluster.scheduler_address))
    assert [result.verdict for result in there] == ["wrong", "needs-flag", "inexact", "proved"]


def test_a_bad_scheduler_address_is_an_input_error():
    with pytest.raises(InputError, match="cannot reach"):
        list(Settings(scheduler="nonsense://127.0.0.1:1").executor().map_unordered(tasks.slowly_square, [1]))
