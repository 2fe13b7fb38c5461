"""Worker processes that may hang, crash or be killed at any moment, and lose only their own job.

Each has a pipe to itself. Pools that share one queue break when a worker dies holding its lock.
"""

import atexit
import multiprocessing
import os
import queue
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from harness.layers import place_in_users_code
from harness.study.worker import Outcome, serve

# A fork server imports torch once for all workers; elsewhere, forking is not safe.
_CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")

# What workers must find set when their libraries load. The user's own values stand.
_ENVIRONMENT = {
    # Huge pages. Without them, torch spends most of a large graph's step on page faults.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # Or BLAS's idle threads spin on the cores that the next kernel needs.
    "OPENBLAS_THREAD_TIMEOUT": "4",
    # Importing PyG calls it, and a user can do nothing about that.
    "PYTHONWARNINGS": "ignore:`torch.jit.script` is deprecated",
}
os.environ.update(_ENVIRONMENT | os.environ)


def warm_up(modules: Sequence[str] = ("torch",)) -> None:
    """Start importing for the workers while the command goes on. Only the first call counts."""
    if sys.platform == "linux":
        from multiprocessing import forkserver, resource_tracker

        _CONTEXT.set_forkserver_preload(list(modules))
        resource_tracker.ensure_running()
        before = psutil.Process().children()
        # A child inherits this, so an early Ctrl-C does not print the fork server's traceback.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            forkserver.ensure_running()
        finally:
            signal.signal(signal.SIGINT, handler)
        # While it imports, it would hold the output of a command that has already ended.
        for server in {*psutil.Process().children()} - {*before}:
            atexit.register(_stop_server, server)


def _stop_server(server: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        server.kill()


class _Worker:
    def __init__(self, shared: Any, threads: int) -> None:
        self._shared, self._threads = shared, threads
        self._process: Any = None
        self._stopping = threading.Lock()
        handle, self._log = tempfile.mkstemp(prefix="gat-bench-")
        os.close(handle)

    def run(self, job: Callable[..., Any], arguments: tuple) -> Outcome:
        try:
            if not (self._process and self._process.is_alive()):
                self._start()
            self._pipe.send((job, arguments))
            return self._pipe.recv()
        except (EOFError, OSError):
            if self._process is None:
                raise
            self.stop(grace=5)
            return self._post_mortem()

    def _start(self) -> None:
        Path(self._log).write_bytes(b"")
        self._pipe, theirs = _CONTEXT.Pipe()
        process = _CONTEXT.Process(
            target=serve, args=(theirs, self._log, self._threads), daemon=True
        )
        process.start()
        self._process = process
        theirs.close()
        self._pipe.send(self._shared)

    def stop(self, grace: float = 0) -> None:
        with self._stopping:  # two threads that both wait for a process can miss its end
            if self._process:
                self._process.join(grace)
                self._process.kill()
                self._process.join()

    def _post_mortem(self) -> Outcome:
        words, code = Path(self._log).read_text(errors="replace"), self._process.exitcode
        frames = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', words)]
        where = place_in_users_code(frames)
        if limit := re.search(r"Timeout \((.*)\)", words):
            return Outcome("timeout", f"it gave no answer within {limit[1]}{where}")
        if code == -9:
            return Outcome("killed", "its process was killed, perhaps for lack of memory")
        cause = (
            f"died of {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
        )
        return Outcome("killed", f"its process {cause}{where}")

    def close(self) -> None:
        self.stop()
        Path(self._log).unlink(missing_ok=True)


class Pool:
    """Calls `job(shared, *arguments)` in workers, which start when needed and get `shared` once."""

    def __init__(
        self, workers: int, shared: Any = None, threads: int = 1, fresh: bool = False
    ) -> None:
        self._fresh = fresh  # a new process for every job
        self._workers = [_Worker(shared, threads) for _ in range(workers)]
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._waiters = ThreadPoolExecutor(workers)

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Future[Outcome]:
        return self._waiters.submit(self._run, job, arguments)

    def _run(self, job: Callable[..., Any], arguments: tuple) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(job, arguments)
        finally:
            if self._fresh:
                worker.stop()
            self._idle.put(worker)

    def close(self) -> None:
        self._waiters.shutdown(wait=False, cancel_futures=True)
        while self._idle.qsize() < len(self._workers):  # one may be starting just now
            for worker in self._workers:
                worker.stop()
            time.sleep(0.01)
        for worker in self._workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
