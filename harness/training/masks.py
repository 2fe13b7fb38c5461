"""Dropout masks. Each entry is a hash of (seed, purpose, step, its place in the data set).

So all implementations and devices see the same masks, and part of a mask costs only that part.

The hash works in the low 32 bits of whatever it is given: an int32 tensor, a Python integer or,
compiled by fast/, a machine word. torch has no unsigned arithmetic, so its numbers are signed.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

SIGN_BIT = -(2**31)
CACHED_PLACES = 1 << 17  # the hash makes 25 passes, so a CPU takes this many at a time


def places(ids: np.ndarray, *shape: int) -> Tensor:
    """A number for each of the `shape` entries that belong to each id: int32 [ids, *shape]."""
    within = np.arange(np.prod(shape), dtype=np.int32)
    numbers = ids.astype(np.int32)[:, None] * np.int32(len(within)) + within
    return torch.from_numpy(numbers.reshape(len(ids), *shape))


class Masks:
    def __init__(self, seed: int, dtype: torch.dtype, device: str) -> None:
        self.seed, self.dtype, self.device, self.step = seed, dtype, device, 0
        self._keys: dict[str, Tensor] = {}  # by purpose; changed in place, for a replay to see

    def advance(self) -> None:
        """On to the next training step's masks."""
        self.step += 1
        for purpose, keys in self._keys.items():
            keys.copy_(self._current_keys(purpose), non_blocking=True)

    def draw(self, purpose: str, where: Tensor, rate: float) -> Tensor:
        """0 with probability `rate`, else 1 / (1 - rate), for each of the places `where`."""
        if purpose not in self._keys:
            self._keys[purpose] = self._current_keys(purpose).to(self.device)
        first, second = self._keys[purpose]
        blocks = where.flatten().split(CACHED_PLACES) if where.is_cpu else [where.flatten()]
        kept = torch.cat([random_bits(block, first, second) >= threshold(rate) for block in blocks])
        return kept.view(where.shape).to(self.dtype).mul_(1 / (1 - rate))

    def _current_keys(self, purpose: str) -> Tensor:
        keys = step_keys(stream(self.seed, purpose), self.step)
        return torch.tensor([key % 2**32 for key in keys]).to(torch.int32)


class TorchMasks(Masks):
    """What `F.dropout` draws, for timing the stock cost."""

    def draw(self, purpose: str, where: Tensor, rate: float) -> Tensor:
        mask = torch.empty(where.shape, dtype=self.dtype, device=self.device)
        return mask.bernoulli_(1 - rate).div_(1 - rate)


@lru_cache(maxsize=256)
def stream(seed: int, purpose: str) -> int:
    return int(np.random.default_rng([seed, *purpose.encode()]).integers(2**63))


def step_keys(stream: int, step: int) -> tuple[int, int]:
    first = mix(stream + mix(step))
    return first, mix((stream >> 32) ^ first)


def random_bits(place: Any, first_key: Any, second_key: Any) -> Any:
    return mix(mix(place ^ first_key) + second_key) ^ SIGN_BIT


def threshold(rate: float) -> int:
    """The int32 that this share of all int32 lie below."""
    return int(rate * 2.0**32) + SIGN_BIT


def mix(x: Any) -> Any:
    """Wellons's lowbias32. Each shift is masked, to clear what it brings in from above."""
    x = (x ^ ((x >> 16) & 0xFFFF)) * 0x7FEB352D
    x = (x ^ ((x >> 15) & 0x1FFFF)) * (0x846CA68B - 2**32)
    return x ^ ((x >> 16) & 0xFFFF)
