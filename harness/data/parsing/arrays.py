"""Named arrays, in a file or in memory, whose shapes can be checked before they are read."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from harness.data.limits import Origin
from harness.errors import InputError

Array = Any  # an ndarray or a scipy sparse array


class Arrays(ABC):
    """An array's key is its name in lower case."""

    def __init__(self, origin: Origin, names: Iterable[str]) -> None:
        self.origin = origin
        self.untaken = list(names)
        self.names = {name.lower(): name for name in sorted(self.untaken)}  # x beats X

    @abstractmethod
    def shape(self, key: str) -> tuple[int, ...]: ...

    @abstractmethod
    def holds_text(self, key: str) -> bool: ...

    @abstractmethod
    def _read(self, key: str) -> Array: ...

    def take(self, key: str) -> Array:
        self.untaken.remove(self.names[key])
        return self._read(key)

    def first_of(self, keys: tuple[str, ...], what: str) -> str:
        for key in keys:
            if key in self.names:
                return key
        present = ", ".join(self.names) or "nothing"
        raise InputError(f"{self.origin} has no array {keys[0]!r} of {what}; it has {present}")

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.origin}: {problem}")

    def check_nodes(self, key: str, nodes: np.ndarray, count: int) -> None:
        if (outside := (nodes < 0) | (nodes >= count)).any():
            at = np.argwhere(outside)[0].tolist()
            raise self.error(f"{key}{at} is {nodes[*at]}, but the nodes are 0 to {count - 1}")


def strings(array: np.ndarray) -> list[str]:
    text = np.strings.decode(array, "latin-1") if array.dtype.kind == "S" else array
    return np.strings.strip(text).ravel().tolist()
