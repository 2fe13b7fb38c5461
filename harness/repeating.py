"""The command line that repeats a study, wherever it is run."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from harness.study.request import legible, without_parents

# These change where or how fast a study runs, but not what it finds.
NOT_REPEATED = {"name", "data_dir", "jobs", "scheduler", "timeout", "retime"}
ALWAYS_SPELLED = {"seeds", "against"}
NAME_OR_PATH = {"dataset", "recipe", "against"}


def command_line(kind: str, options: Iterable[Any], values: Mapping[str, Any]) -> str:
    """`options` are the command's, as typer has them."""
    words = ["python", "-m", f"harness.{kind}"]
    for option in options:
        value = values.get(option.name)
        implied = value == option.default and option.name not in ALWAYS_SPELLED
        if option.name in NOT_REPEATED or value is None or implied:
            continue
        for each in value if isinstance(value, list | tuple) else [value]:
            words.append(option.opts[0])
            if each is not True:
                words.append(_quoted(_portable(option.name, str(each))))
    return " ".join(words)


def _portable(option: str, value: str) -> str:
    if option not in {"impl", *NAME_OR_PATH} or not os.path.isabs(value):
        return value
    path = without_parents(value)
    # Or a folder named cora would turn into Cora.
    return f"./{path}" if option in NAME_OR_PATH and "/" not in path else path


def _quoted(word: str) -> str:
    if legible(word) == word:
        return shlex.quote(word)
    escaped = re.sub(rb"[^\w./-]", lambda byte: rb"\x%02x" % byte[0][0], os.fsencode(word))
    return f"$'{escaped.decode()}'"  # the shell's way to write bytes that are not text
