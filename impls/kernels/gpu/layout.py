"""Edges as compressed sparse rows, by target and by source, built on the device."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

HUB_DEGREE = 256  # one warp would hold everything up on a longer row


class Rows(NamedTuple):
    """Row r has entries starts[r]:starts[r + 1]."""

    starts: Tensor
    columns: Tensor  # each entry's other node
    order: Tensor  # where each entry stood before it was sorted
    hubs: Tensor  # the rows with more than HUB_DEGREE entries


def _compress(rows: Tensor, columns: Tensor, count: int) -> Rows:
    rows, order = rows.sort(stable=True)
    starts = torch.searchsorted(rows, torch.arange(count + 1, dtype=rows.dtype, device=rows.device))
    return Rows(starts, columns[order], order, (starts.diff() > HUB_DEGREE).nonzero().view(-1))


class Layout:
    def __init__(self, edge_index: Tensor, targets: int, sources: int) -> None:
        if edge_index.shape[1]:
            lows, highs = torch.stack(edge_index.aminmax(dim=1)).tolist()
            for low, high, size in zip(lows, highs, (sources, targets), strict=True):
                if not 0 <= low <= high < size:
                    raise IndexError(f"an index lies outside 0 to {size - 1}")
        source, self._target = edge_index.int()  # sorts in half the time
        self._sources = sources
        self.by_target = _compress(self._target, source, targets)
        self.order = self.by_target.order

    @property
    def sorted_targets(self) -> Tensor:
        return self._target[self.order]

    @cached_property
    def by_source(self) -> Rows:
        """Its `order` gives each entry's place in `by_target`. Inference never needs it."""
        return _compress(self.by_target.columns, self.sorted_targets, self._sources)
