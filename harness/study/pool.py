"""Worker processes that may hang, crash or be killed at any moment, and lose only their own job.

Each has a pipe to itself. Pools that share one queue break when a worker dies holding its lock.
"""

import os
import re
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, Self

import psutil

from harness.adapters.tracebacks import place_in_users_code
from harness.console import News, show
from harness.errors import describe
from harness.study.enums import Status
from harness.study.processes import context, start
from harness.study.worker import Outcome, kill_group, serve

_SIGNAL_NAMES = {number.value: number.name for number in signal.Signals}


class Executor(Protocol):
    def submit(
        self, job: Callable[..., Any], *arguments: Any, owner: str = ""
    ) -> Future[Outcome]: ...


class _Worker:
    def __init__(self, shared: Any, threads: int, listener: Callable[[News], None]) -> None:
        self._listener = listener
        self._shared, self._threads, self._context = shared, threads, context()
        self._process: Any = None
        self._stopping = threading.Lock()
        self.owner: str | None = None  # whose jobs its process runs; None while it has none
        handle, self._log = tempfile.mkstemp(prefix="gat-bench-")
        os.close(handle)

    def run(self, job: Callable[..., Any], arguments: tuple, owner: str) -> Outcome:
        if owner != self.owner or not self._process.is_alive():
            self.stop()
            if not (started := self._start(owner)).ok:
                self.stop()
                return started
        try:
            self._pipe.send((job, arguments))
            outcome, sound = self._receive()
        except (EOFError, OSError):
            self.stop(grace=5)
            return post_mortem(self._process.exitcode, Path(self._log).read_text(errors="replace"))
        if not sound:
            self.stop()
        return outcome

    def _start(self, owner: str) -> Outcome:
        try:
            Path(self._log).write_bytes(b"")
            self._pipe, theirs = self._context.Pipe()
            with theirs:
                process = start(serve, (theirs, self._log, self._threads), self._threads)
            with self._stopping:
                self._process, self.owner = process, owner
            self._pipe.send(self._shared)
            return self._receive()
        except (EOFError, OSError, MemoryError) as error:
            return Outcome.aborted(f"a worker could not start: {describe(error)}")

    def _receive(self) -> Any:
        """Its answer. News that comes first is passed on, and a status ends with its job."""
        news = None
        try:
            while isinstance(message := self._next_message(), News):
                self._listener(news := message)
            return message
        finally:
            if news:
                self._listener(News(news.title, "", is_status=True))

    def _next_message(self) -> Any:
        # The pipe outlives a worker whose layer started a process that still holds it.
        while not self._pipe.poll(0.2):
            with self._stopping:
                if not self._process.is_alive() and not self._pipe.poll():
                    raise EOFError
        return self._pipe.recv()

    def stop(self, grace: float = 0) -> None:
        with self._stopping:  # two threads that both wait for a process can miss its end
            if self.owner is None:
                return
            self.owner = None
            self._process.join(grace)
            # If it ended long ago, its number may be another process's by now.
            if self._process.is_alive() or not psutil.pid_exists(self._process.pid):
                kill_group(self._process.pid)
            self._process.kill()
            self._process.join()

    def close(self) -> None:
        self.stop()
        Path(self._log).unlink(missing_ok=True)


def post_mortem(exit_code: int, last_words: str) -> Outcome:
    """Why a worker died, from how it ended and the stack that it left."""
    found = re.findall(r'File "(.*)", line (\d+)', last_words)
    frames = [(file, int(line)) for file, line in found]
    where = place_in_users_code(frames)
    if limit := re.search(r"Timeout \((.*)\)", last_words):
        if not where and any("numba" in Path(file).parts for file, _ in frames):
            return Outcome.aborted(f"the kernels were still compiling after {limit[1]}")
        return Outcome(Status.timeout, f"it gave no answer within {limit[1]}{where}")
    if exit_code >= 0:
        return Outcome(Status.killed, f"its process exited with status {exit_code}{where}")
    name = _SIGNAL_NAMES.get(-exit_code, f"signal {-exit_code}")
    if name == "SIGKILL":
        detail = "its process was killed, perhaps for lack of memory"
        return Outcome(Status.killed, detail, external=True)
    from_outside = name in ("SIGTERM", "SIGHUP", "SIGXCPU")
    return Outcome(Status.killed, f"its process died of {name}{where}", external=from_outside)


class Pool:
    """Calls `job(shared, *arguments)` in workers, which start when needed and get `shared` once.

    Jobs of different owners never share a process. At most `workers` processes live at a time.
    """

    def __init__(
        self,
        workers: int,
        shared: Any = None,
        threads: int = 1,
        fresh: bool = False,
        listener: Callable[[News], None] = show,
    ) -> None:
        self._fresh = fresh  # a new process for every job
        self._workers = [_Worker(shared, threads, listener) for _ in range(workers)]
        self._idle = list(self._workers)  # the last to finish a job comes first
        self._choosing = threading.Lock()
        self._waiters = ThreadPoolExecutor(workers)

    def submit(self, job: Callable[..., Any], *arguments: Any, owner: str = "") -> Future[Outcome]:
        return self._waiters.submit(self._run, job, arguments, owner)

    def _run(self, job: Callable[..., Any], arguments: tuple, owner: str) -> Outcome:
        with self._choosing:
            # Best is one that the owner has, then one with no process that would have to end.
            worker = min(self._idle, key=lambda w: (w.owner != owner, w.owner is not None))
            self._idle.remove(worker)
        try:
            return worker.run(job, arguments, owner)
        finally:
            if self._fresh:
                worker.stop()
            with self._choosing:
                self._idle.insert(0, worker)

    def close(self) -> None:
        self._waiters.shutdown(wait=False, cancel_futures=True)
        while len(self._idle) < len(self._workers):  # one may be starting just now
            for worker in self._workers:
                worker.stop()
            time.sleep(0.01)
        for worker in self._workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
