"""How trouble is put into words."""

import difflib
import errno
import re
from collections.abc import Iterable, Iterator

# Libraries raise a plain RuntimeError, OSError or ImportError when memory runs out.
_NO_MEMORY = re.compile(
    "allocate memory|out of memory|not enough memory|bad_alloc|ALLOC_FAILED|failed to map segment"
)
_NO_RESOURCES = {errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.EIO}


class InputError(ValueError):
    """Something the user gave cannot be used. Commands print the message and exit with 2."""


class HarnessError(Exception):
    """The harness or the machine failed. That is never a verdict on a layer."""


def lacks_memory(error: BaseException) -> bool:
    return any(
        isinstance(cause, MemoryError) or _NO_MEMORY.search(str(cause)) for cause in _causes(error)
    )


def is_external(error: BaseException) -> bool:
    """Whether it is trouble of the harness or the machine, which says nothing about a layer."""
    return lacks_memory(error) or any(
        isinstance(cause, HarnessError)
        or (isinstance(cause, OSError) and cause.errno in _NO_RESOURCES)
        for cause in _causes(error)
    )


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    if error.__cause__ and error.__cause__ is not error:
        yield from _causes(error.__cause__)


def suggest(word: str, choices: Iterable[str]) -> str:
    """What to try in place of an unknown name."""
    choices = list(choices)
    if not choices:
        return "there is none to choose from"
    if len(close := [choice for choice in choices if choice.endswith(f"_{word}")]) > 1:
        return f"did you mean one of {', '.join(close)}?"
    close = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


def describe(error: BaseException) -> str:
    """An exception in one line, without folder names: it may be stored and published."""
    text = " ".join(str(error).split())
    text = re.sub(r"""(?<![\w/])(?:[A-Za-z]:)?[/\\](?:[^\s/\\'"]+[/\\])+""", "", text)
    return f"{type(error).__name__}: {text[:400]}".removesuffix(": ")
