"""The tries that failed, and the message that they make if none succeeds."""

import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness.adapters.building.constructors import Sizes
from harness.adapters.building.guesses import Guess
from harness.adapters.tracebacks import is_not_the_layers, users_line
from harness.errors import InputError, describe

SHOWN = 3


class Failure(NamedTuple):
    tried: str
    problem: str
    progress: float  # the line of `forward` that it reached


class Failures:
    def __init__(self) -> None:
        self._distinct: list[Failure] = []
        self._seen: set[tuple[str, int]] = set()

    def add(self, tried: str, problem: str) -> None:
        """For a try that ran, but was not confirmed."""
        self._distinct.append(Failure(tried, problem, math.inf))

    @contextmanager
    def trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if is_not_the_layers(error):
                raise
            frames = traceback.walk_tb(error.__traceback__)
            lines = (line for frame, line in frames if frame.f_code.co_name == "forward")
            reached = next(lines, 0)
            if (str(error), reached) not in self._seen:  # thousands may end alike
                self._seen.add((str(error), reached))
                self._distinct.append(Failure(what, describe(error) + users_line(error), reached))

    def refusal(self, name: str, first: Guess | None) -> InputError:
        """With the likeliest try, and those that came furthest."""
        by_problem: dict[str, str] = {}
        for failure in [
            self._distinct[0],
            *sorted(self._distinct, key=lambda each: -each.progress),
        ]:
            by_problem.setdefault(failure.problem, failure.tried)
        shown = [f"  {tried}\n    {problem}" for problem, tried in by_problem.items()][:SHOWN]
        example = first.example() if first else "(inputs, features, heads=heads)"
        names = ", ".join(Sizes._fields)
        lines = [
            f"{name} could not be built and called. These were among the tries:",
            *shown,
            f'Give its arguments yourself, as in "FILE.py:{name}{example}". They may be numbers, '
            f"or use {names}, nodes, edge_index, adjacency and dgl_graph.",
            "If it is the call that fails, give a subclass with forward(x, edge_index).",
        ]
        return InputError("\n".join(lines))
