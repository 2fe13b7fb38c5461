"""One command at a time in a study's folder."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

NO_LOCKS = {errno.ENOLCK, errno.EOPNOTSUPP}  # as on NFS without its lock daemon


@contextmanager
def folder_lock(folder: Path, waiting: str, say: Callable[[str], None]) -> Iterator[None]:
    """It says `waiting` if another process has the lock."""
    lock: BaseFileLock = FileLock(folder / ".lock")
    try:
        _acquire(lock, lambda: say(waiting))
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        # The file's existence is the lock, so one killed on another machine leaves it behind.
        lock = SoftFileLock(folder / ".busy")
        _acquire(lock, lambda: say(f"{waiting} If there is none, delete {lock.lock_file}."))
    try:
        yield
    finally:
        lock.release()


def _acquire(lock: BaseFileLock, announce_wait: Callable[[], None]) -> None:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        announce_wait()
        lock.acquire()
