"""Finding the items of a few groups, in time that does not depend on how many others there are."""

import numpy as np


class Groups:
    def __init__(self, group_of_item: np.ndarray) -> None:
        self._items = group_of_item.argsort(kind="stable")
        self._starts = np.concatenate([[0], np.bincount(group_of_item).cumsum()])

    def of(self, groups: np.ndarray) -> np.ndarray:
        """The first group's items in ascending order, then the second's, and so on."""
        return self._items[ranges(self._starts[groups], self._starts[groups + 1])]


def ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Every `arange(start, end)`, joined."""
    counts = ends - starts
    return np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
