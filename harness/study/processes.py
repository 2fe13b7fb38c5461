"""How worker processes come to be: their environment, and the server that forks them."""

import atexit
import multiprocessing
import multiprocessing.util
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import psutil

LONGEST_SOCKET_FOLDER = 64  # a socket's path has at most 107 bytes, and Python adds up to 36

# What workers must find set when their libraries load. The user's own values stand.
_ENVIRONMENT = {
    # Huge pages, and freed blocks of up to 32 MiB kept for the next step. Without them, torch
    # spends most of a large graph's step on page faults.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=0x2000000"
    ":glibc.malloc.trim_threshold=0x20000000",
    # Or BLAS's idle threads spin on the cores that the next kernel needs.
    "OPENBLAS_THREAD_TIMEOUT": "4",
    "VECLIB_MAXIMUM_THREADS": "1",  # see `start`
    # Importing PyG calls it, and a user can do nothing about that.
    "PYTHONWARNINGS": "ignore:`torch.jit.script` is deprecated",
}
_starting = threading.Lock()


@cache
def context() -> Any:
    """A fork server imports torch once for all workers; elsewhere, forking is not safe."""
    os.environ.update(_ENVIRONMENT | os.environ)
    forks = sys.platform == "linux" and _has_socket_folder()
    return multiprocessing.get_context("forkserver" if forks else "spawn")


def start(target: Callable[..., None], arguments: tuple, threads: int) -> Any:
    process = context().Process(target=target, args=arguments, daemon=True)
    with _starting:
        # macOS's BLAS reads this as NumPy loads it, and threadpoolctl cannot limit it later.
        os.environ["VECLIB_MAXIMUM_THREADS"] = str(threads)
        process.start()
    return process


def _has_socket_folder() -> bool:
    """Have multiprocessing make its one temporary folder where a socket's path will fit."""
    usual = tempfile.gettempdir()
    for folder in (usual, "/tmp", "/var/tmp"):
        if len(os.fsencode(folder)) <= LONGEST_SOCKET_FOLDER and os.access(folder, os.W_OK):
            tempfile.tempdir = folder
            try:
                multiprocessing.util.get_temp_dir()
            finally:
                tempfile.tempdir = usual
            return True
    return False


def shared_imports(specs: Sequence[str], device: str) -> list[str]:
    """What to import once for all workers."""
    if device != "cpu":
        # No process that is forked after CUDA has started can use it, and PyG imports optional
        # libraries that start it.
        return ["torch"]
    modules = ["torch", "numba", "harness.study.jobs", "harness.training.fit"]
    if {"pyg", "handwritten"} & set(specs):
        modules.append("torch_geometric.nn")
    return modules


def warm_up(modules: Sequence[str] = ("torch",)) -> None:
    """Start importing for the workers while the command goes on. Only the first call counts."""
    if context().get_start_method() != "forkserver":
        return
    from multiprocessing import forkserver, resource_tracker

    context().set_forkserver_preload(list(modules))
    if threading.current_thread() is not threading.main_thread():
        return  # it may not set signal handlers; the first worker starts the server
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
