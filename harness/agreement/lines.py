"""Finding the line of a user's layer that makes a given torch call."""

import linecache
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from torch.overrides import TorchFunctionMode

from harness.adapters.tracebacks import first_users_line
from harness.agreement.blame import LayerError, layers_work


def callers_line() -> str:
    """The innermost line of the user's layer that is running now, as `FILE, line N: CODE`."""
    frames: list[tuple[str, int]] = []
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") == layers_work.__module__:
            return first_users_line(frames)
        frames.append((frame.f_code.co_filename, line))
    return ""  # the harness itself made the call


def line_that_calls(pattern: str, run: Callable[[], object]) -> str:
    """The user's line that calls a torch function of that name, unless several do."""
    if not pattern:
        return ""
    with _Calls(pattern) as calls, suppress(LayerError):
        run()
    lines = calls.lines - {""}
    return lines.pop() if len(lines) == 1 else ""


def line_that_defines(owners: Sequence[tuple[object, str]]) -> str:
    """The user's line that sets the innermost of these (module, attribute) pairs."""
    places = []
    for module, attribute in reversed(owners):
        code = type(module).__init__.__code__
        for line in sorted({line for _, _, line in code.co_lines() if line}):
            if re.search(rf"self\.{attribute}\s*=", linecache.getline(code.co_filename, line)):
                places.append((code.co_filename, line))
    return first_users_line(places)


class _Calls(TorchFunctionMode):
    def __init__(self, pattern: str) -> None:
        super().__init__()
        self.pattern, self.lines = pattern, set[str]()

    def __torch_function__(
        self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if re.fullmatch(self.pattern, getattr(func, "__name__", "").strip("_")):
            self.lines.add(callers_line())
        return func(*args, **(kwargs or {}))
