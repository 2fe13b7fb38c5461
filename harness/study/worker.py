"""Inside a worker process: one thread, a watchdog, and no failure that goes unreported."""

import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from multiprocessing.connection import Connection
from typing import Any

from harness.adapters.tracebacks import users_line
from harness.console import News
from harness.errors import InputError, describe, is_external, lacks_memory
from harness.study import gpu, loading
from harness.study.enums import Status

IDLE_SECONDS = 600  # a worker that a vanished cluster client left behind goes away by itself
_last_words = 2  # the file that gets the stack on a crash or time-out
_parent: Connection | None = None


@dataclass
class Outcome:
    status: Status = Status.ok
    detail: str = ""
    value: Any = None
    host: dict[str, str] | None = None  # the CPU and machine, if they are not this one
    external: bool = False  # the harness or the machine failed, and not the layer
    loaded: list[loading.Loaded] = field(default_factory=list)  # by users' layers

    @property
    def ok(self) -> bool:
        return self.status is Status.ok

    @classmethod
    def aborted(cls, detail: str) -> "Outcome":
        return cls(Status.aborted, detail, external=True)

    def refusal(self, spec: str) -> str:
        """For a job that was to load a layer: why it could not."""
        return (
            self.detail
            if self.status is Status.refused
            else f"{spec} cannot be loaded: {self.detail}"
        )


def deadline(seconds: float) -> None:
    """End this process in `seconds`, unless a new deadline is set or the job ends first."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=_last_words)


def tell(title: str, text: str, is_status: bool) -> None:
    """Have the command show this, while the job goes on."""
    if _parent:
        _parent.send(News(title, text, is_status))


def watched(layer: Callable[..., Any], seconds: float) -> Callable[..., Any]:
    """The layer, with a new deadline for each call."""

    @wraps(layer)
    def call(*arguments: Any) -> Any:
        deadline(seconds)
        return layer(*arguments)

    return call


def serve(connection: Connection, log: str, threads: int) -> None:
    """Say whether it started. Then answer each job with its outcome, and whether to go on."""
    try:
        try:
            _set_up_process(connection, log)
            shared = connection.recv()
            _set_up_torch(threads)
        except Exception as error:
            connection.send(Outcome.aborted(f"a worker could not start: {describe(error)}"))
            return
        connection.send(Outcome())
        while connection.poll(IDLE_SECONDS):
            job, arguments = connection.recv()
            outcome = _attempt(job, shared, *arguments)
            outcome.loaded = loading.so_far()
            sound = not outcome.external and gpu.is_sound(after_error=not outcome.ok)
            faulthandler.cancel_dump_traceback_later()
            gc.collect()
            gc.freeze()  # what survives is libraries; collections need not walk them again
            sys.stdout.flush()
            connection.send((outcome, sound))
    except (EOFError, OSError):
        pass  # the parent has gone
    kill_group(os.getpid())


def kill_group(worker: int) -> None:
    """End a worker together with the processes that its layer started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker, signal.SIGKILL)


def _set_up_process(connection: Connection, log: str) -> None:
    global _last_words, _parent
    _parent = connection
    gc.freeze()  # or the first collection walks, and so copies, all that the fork server imported
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if sys.platform != "win32":
        os.setsid()  # so it leads a process group
        os.register_at_fork(after_in_child=connection.close)  # a fork must not answer for it
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    # The platform's default, under which a library's locks leave nothing behind a killed worker.
    multiprocessing.set_start_method(None, force=True)
    multiprocessing.current_process().daemon = False  # or a layer may not start processes
    os.dup2(2, 1)  # a layer's prints must not end up in the command's output
    _last_words = os.open(log, os.O_WRONLY | os.O_APPEND)
    faulthandler.enable(_last_words)


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    kill_group(os.getpid())
    os._exit(1)


def _set_up_torch(threads: int) -> None:
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(threads)
    threadpool_limits(threads)
    # Weight decay drives unused weights into the denormal range, where arithmetic crawls.
    torch.set_flush_denormal(True)


def _attempt(job: Callable[..., Any], *arguments: Any) -> Outcome:
    try:
        return Outcome(value=job(*arguments))
    except InputError as error:
        return Outcome(Status.refused, str(error))
    except (Exception, SystemExit) as error:
        detail = describe(error) + users_line(error)
        if lacks_memory(error):
            return Outcome(Status.out_of_memory, detail, external=True)
        if is_external(error):
            return Outcome.aborted(detail)
        if isinstance(error, FloatingPointError):
            return Outcome(Status.diverged, str(error))
        return Outcome(Status.error, detail)
