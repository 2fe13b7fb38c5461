"""How trouble is put into words."""

import difflib
import re
from collections.abc import Iterable


class InputError(Exception):
    """Something the user gave cannot be used. Commands print the message and exit with 2."""


class HarnessError(Exception):
    """The harness or the machine failed. That is never a verdict on a layer."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """What to try in place of an unknown name."""
    choices = list(choices)
    if len(close := [choice for choice in choices if choice.endswith(f"_{word}")]) > 1:
        return f"did you mean one of {', '.join(close)}?"
    close = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


def describe(error: BaseException) -> str:
    """An exception in one line, without folder names: it may be stored and published."""
    text = " ".join(str(error).split())
    text = re.sub(r"""(?<![\w/])(?:[A-Za-z]:)?[/\\](?:[^\s/\\'"]+[/\\])+""", "", text)
    return f"{type(error).__name__}: {text[:400]}".removesuffix(": ")
