"""Runs a user's Python file in a child process, with limits on time, memory and writes.

The parent calls `run` with the name of a module, which calls `serve` when it is run as a program. The limits keep
an honest file from doing harm. They are no sandbox for a hostile one.

Starting Python costs more than running most files. So that program is a server, which runs no file itself and
forks for each. Within `shared_servers` it serves more than one.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextvars import ContextVar
from functools import lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from nirverify import reads
from nirverify.errors import InputError, Place

Failure = tuple[str, int]
"""A cause, and its line in the file or 0."""

_MOST_CHARACTERS = 500
_MESSAGE_BYTES = 1 << 13
_path = lru_cache(maxsize=1024)(Path)  # each job names the same modules


class _Server:
    """Its standard input is a socket that only we hold. It is sent a folder, and answers with the job's status."""

    def __init__(self, module: str, environment: dict[str, str]) -> None:
        import socket  # here, or the server would pay for these too
        import subprocess
        import tempfile

        with contextlib.ExitStack() as stack:
            self.folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nirverify-"))
            self._socket, theirs = socket.socketpair()
            stack.enter_context(self._socket)
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-B", "-m", module],
                    cwd=self.folder,
                    env=environment | {"TMPDIR": self.folder},
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            stack.callback(self._stop)
            self.close = stack.pop_all().close

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def status_of_job(self, scratch: str) -> int:
        try:
            self._socket.sendall(os.fsencode(scratch))
            answer = self._socket.recv(_MESSAGE_BYTES)
        except ConnectionError:
            answer = b""
        except BaseException:
            self._stop()  # before the job's folder is removed
            raise
        return int(answer) if answer else self._process.wait() or 1

    def _stop(self) -> None:
        import socket

        if self.is_running:
            self._socket.shutdown(socket.SHUT_WR)  # which a forked copy of our end cannot hold off
            self._process.wait()


_SERVERS: ContextVar[tuple[contextlib.ExitStack, dict[Hashable, _Server]]] = ContextVar("servers")


@contextlib.contextmanager
def shared_servers() -> Iterator[None]:
    """The servers that `run` starts stay until the outermost such block ends."""
    with contextlib.ExitStack() as stack:
        stack.callback(_SERVERS.reset, _SERVERS.set(_SERVERS.get((stack, {}))))
        yield


def _server_for(module: str) -> _Server:
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    search_path = os.pathsep.join([*map(os.path.abspath, inherited), str(Path(__file__).parents[1])])
    # A fixed seed keeps the order of rules that are made from a set.
    environment = {**os.environ, "PYTHONPATH": search_path, "PYTHONHASHSEED": "0"}
    (stack, servers), key = _SERVERS.get(), (module, frozenset(environment.items()))
    if key not in servers or not servers[key].is_running:
        servers[key] = _Server(module, environment)
        stack.callback(servers[key].close)
    return servers[key]


def run(module: str, path: Path, *arguments: object, seconds: int, memory: int) -> bytes:
    """Returns what the module's job makes of the file and the arguments. Any failure is an `InputError`."""
    import tempfile

    place = Place(str(path))
    try:
        with shared_servers(), tempfile.TemporaryDirectory(dir=(server := _server_for(module)).folder) as scratch:
            Path(scratch, "request").write_bytes(pickle.dumps((os.path.abspath(path), arguments, seconds, memory)))
            status = server.status_of_job(scratch)
            reply = Path(scratch, "reply").read_bytes() if status == 0 else b""
    except OSError as error:
        raise InputError(f"cannot run the file: {error}", place) from None
    if not reply:
        if status == -signal.SIGALRM:
            raise InputError(f"the file ran over the limit of {seconds} seconds", place)
        how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
        raise InputError(f"the file ended its process with {how} before it was read", place)
    result: bytes | Failure
    result, read = pickle.loads(reply)
    reads.note(*map(_path, read))
    if isinstance(result, bytes):
        return result
    raise error_of(result, path)


def error_of(failure: Failure, path: Path) -> InputError:
    cause, line = failure
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in cause[:_MOST_CHARACTERS])
    return InputError(printable, Place(str(path), line))


def serve(job: Callable[..., bytes], describe: Callable[[BaseException, str], Failure]) -> NoReturn:
    """The child's side: replies with `job(file, *arguments)`, or with `describe(error, file)` if that raises."""
    from nirverify.read_only import confine_to

    os.chdir(_forked_for_each_job())
    file, arguments, seconds, memory = pickle.loads(Path("request").read_bytes())
    _limit_process(seconds, memory)
    confine_to(os.getcwd())
    with open("reply", "wb") as reply:
        read: set[str] = set()
        sys.addaudithook(lambda event, details: read.update(_files_behind(details[0])) if event == "open" else None)
        result: bytes | Failure
        try:
            result = job(file, *arguments)
        except BaseException as error:
            result = describe(error, file)
        pickle.dump((result, read.union(map(os.path.abspath, module_files(list(sys.modules))))), reply)
    # Neither the file's threads nor its exit handlers hold us up.
    os._exit(0)


def _files_behind(name: object) -> Iterator[str]:
    """The file that is being opened, in the directory of the moment. Bytecode is read in place of its source."""
    if isinstance(name, str | bytes | os.PathLike):
        yield (path := os.path.abspath(os.fsdecode(name)))
        if path.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                yield source_from_cache(path)


def module_files(names: Iterable[str]) -> list[str]:
    """Asks no module for an attribute, since a lazy one would run code."""
    modules = [x for x in map(sys.modules.get, names) if issubclass(type(x), ModuleType)]
    files = [object.__getattribute__(module, "__dict__").get("__file__") for module in modules]
    return [file for file in files if isinstance(file, str)]


def _forked_for_each_job() -> str:
    """Returns only in a job's own process, with its folder. When the socket closes, the job and the server end."""
    import gc
    import resource  # noqa: F401 - once for all jobs

    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGCHLD})
    gc.freeze()  # a scan would make the job copy every page
    while scratch := os.fsdecode(os.read(0, _MESSAGE_BYTES)):
        if not (job := os.fork()):
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.close(woken)
            os.close(wake)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            sys.path[:] = [scratch if entry == os.getcwd() else entry for entry in sys.path]
            os.environ["TMPDIR"] = scratch
            return scratch
        while not (ended := os.waitpid(job, os.WNOHANG))[0]:
            if 0 in select.select([0, woken], [], [])[0]:
                os.kill(job, signal.SIGKILL)
            os.read(woken, _MESSAGE_BYTES)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(job, signal.SIGKILL)
        os.write(0, b"%d" % os.waitstatus_to_exitcode(ended[1]))
    os._exit(0)


def _limit_process(seconds: int, memory: int) -> None:
    """Sets limits that the kernel enforces, so that they hold even inside a long call into C."""
    import resource

    signal.alarm(seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
        memory = memory if allowed == resource.RLIM_INFINITY else min(memory, allowed)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
