"""Calling a function in a new Python, so that the caller's own stays as it was.

Workers come from `multiprocessing`, which would run the caller's script again, keep a fork server
alive, and need environment variables and signal handlers set.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeVar

from harness.errors import HarnessError, InputError
from harness.study.digests import PROJECT

T = TypeVar("T")
CALL, ANSWER = "call.pickle", "answer.pickle"


def call_in_new_interpreter(function: Callable[..., T], *arguments: Any) -> T:
    """Its result, or its exception. What it prints goes to sys.stdout and sys.stderr here."""
    with tempfile.TemporaryDirectory(prefix="gat-bench-") as folder:
        with Path(folder, CALL).open("wb") as file:
            pickle.dump((function, arguments), file)
        status = _run(folder)
        if not Path(folder, ANSWER).exists():
            raise HarnessError(f"the process that did the work ended with status {status}")
        result, error = pickle.loads(Path(folder, ANSWER).read_bytes())
    if error:
        raise error
    return result


def _run(folder: str) -> int:
    paths = [*map(os.path.abspath, sys.path), str(PROJECT)]
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as it; it.answer({folder!r})"],
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONIOENCODING": "utf-8:replace"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,  # Ctrl-C reaches only the caller, which passes it on once
    )
    assert process.stdin and process.stdout and process.stderr
    errors = threading.Thread(target=_relay, args=(process.stderr, sys.stderr), daemon=True)
    with process:
        errors.start()
        try:
            _relay(process.stdout, sys.stdout)
        finally:
            process.stdin.close()  # which tells it to stop, if it has not ended
            errors.join()  # every process that it started holds this pipe
    return process.returncode


def _relay(source: IO[str], target: IO[str]) -> None:
    for line in source:
        print(line, end="", file=target, flush=True)


def answer(folder: str) -> None:
    """In the new interpreter: make the call, and leave how it ended."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_with_caller, daemon=True).start()
    ending: tuple[Any, Exception | None]
    try:
        with Path(folder, CALL).open("rb") as file:
            function, arguments = pickle.load(file)
        ending = function(*arguments), None
    except KeyboardInterrupt:
        return
    except Exception as error:
        if not isinstance(error, InputError | HarnessError):
            error.add_note(traceback.format_exc())  # a pickle has no traceback
        ending = None, error
    Path(folder, ANSWER).write_bytes(pickle.dumps(ending))


def _stop_with_caller() -> None:
    os.read(0, 1)  # returns when the caller closes the pipe, or dies
    os.kill(os.getpid(), signal.SIGINT)
