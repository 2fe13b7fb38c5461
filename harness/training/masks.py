"""Dropout masks. Each entry is a hash of (seed, purpose, epoch, its place in the whole graph).

So all implementations see the same masks, and part of a mask costs only that part.
"""

from functools import lru_cache

import numpy as np
import torch
from numpy import uint32, uint64
from torch import Tensor

from impls.kernels.jit import call, inlined, kernel


def places(ids: np.ndarray, *shape: int) -> np.ndarray:
    """A number for each of the `shape` entries that belong to each id: [ids, *shape]."""
    within = np.arange(np.prod(shape), dtype=uint32)
    return (ids.astype(uint32)[:, None] * uint32(len(within)) + within).reshape(len(ids), *shape)


class SharedMasks:
    def __init__(self, seed: int, dtype: torch.dtype, device: str) -> None:
        self.seed, self.dtype, self.device = seed, dtype, device
        self._epoch = np.zeros(1, uint32)  # an array, so that a replay sees it advance

    def advance(self) -> None:
        self._epoch += 1

    def draw(self, purpose: str, where: np.ndarray, rate: float) -> Tensor:
        """0 with probability `rate`, else 1 / (1 - rate), for each of the places `where`."""
        mask = torch.empty(where.shape, dtype=self.dtype)
        stream = _stream(self.seed, purpose)
        call(_fill, where.ravel(), stream, self._epoch, rate, mask.numpy().ravel())
        return mask if self.device == "cpu" else mask.to(self.device)


class TorchMasks(SharedMasks):
    """What `F.dropout` draws, for timing the stock cost."""

    def draw(self, purpose: str, where: np.ndarray, rate: float) -> Tensor:
        mask = torch.empty(where.shape, dtype=self.dtype, device=self.device)
        return mask.bernoulli_(1 - rate).div_(1 - rate)


@lru_cache(maxsize=256)
def _stream(seed: int, purpose: str) -> int:
    return int(np.random.default_rng([seed, *purpose.encode()]).integers(2**63))


@inlined
def _mix(x: uint32) -> uint32:
    """Wellons's lowbias32 constants. The casts keep Numba in 32 bits, sixteen to a register."""
    x = uint32(uint32(x ^ (x >> uint32(16))) * uint32(0x7FEB352D))
    x = uint32(uint32(x ^ (x >> uint32(15))) * uint32(0x846CA68B))
    return uint32(x ^ (x >> uint32(16)))


@kernel
def _fill(where: np.ndarray, stream: int, epoch: np.ndarray, rate: float, out: np.ndarray) -> None:
    first = _mix(uint32(uint32(stream) + _mix(epoch[0])))
    second = _mix(uint32(uint32(uint64(stream) >> uint64(32)) ^ first))
    threshold, scale = uint32(rate * 2.0**32), out.dtype.type(1 / (1 - rate))
    for k in range(len(out)):
        draw = _mix(uint32(_mix(uint32(where[k] ^ first)) + second))
        out[k] = scale if draw >= threshold else out.dtype.type(0)
