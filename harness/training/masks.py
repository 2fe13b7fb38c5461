"""Dropout masks. Each entry is a hash of (seed, purpose, epoch, its place in the whole graph).

So all implementations see the same masks, and part of a mask costs only that part.
"""

from functools import lru_cache

import numpy as np
import torch
from numpy import uint32, uint64
from torch import Tensor

from impls.kernels.jit import call, inlined, kernel

MULTIPLIERS = 0x7FEB352D, 0x846CA68B  # of Wellons's lowbias32 hash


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
        return mask


class DeviceMasks(SharedMasks):
    """The same masks by torch's operations, so that they never pass through the CPU.

    torch has no unsigned arithmetic. int32 wraps to the same bits, and is compared with an offset.
    """

    def __init__(self, seed: int, dtype: torch.dtype, device: str) -> None:
        super().__init__(seed, dtype, device)
        self._keys: dict[str, Tensor] = {}  # by purpose; changed in place, as a replay needs
        self._places: dict[int, tuple[np.ndarray, Tensor]] = {}  # the array keeps its id taken

    def advance(self) -> None:
        super().advance()
        for purpose, keys in self._keys.items():
            keys.copy_(self._epochs_keys(purpose), non_blocking=True)

    def _epochs_keys(self, purpose: str) -> Tensor:
        keys = np.array(_keys(_stream(self.seed, purpose), self._epoch), uint32)
        return torch.from_numpy(keys.view(np.int32))

    def draw(self, purpose: str, where: np.ndarray, rate: float) -> Tensor:
        if purpose not in self._keys:
            self._keys[purpose] = self._epochs_keys(purpose).to(self.device)
        if id(where) not in self._places:
            self._places[id(where)] = where, torch.tensor(where.view(np.int32), device=self.device)
        first, second = self._keys[purpose]
        draws = _mix_tensor(_mix_tensor(self._places[id(where)][1] ^ first).add_(second))
        kept = draws.bitwise_xor_(-(2**31)) >= int(rate * 2.0**32) - 2**31
        return kept.to(self.dtype).mul_(1 / (1 - rate))


def shared_masks(seed: int, dtype: torch.dtype, device: str) -> SharedMasks:
    return (SharedMasks if device == "cpu" else DeviceMasks)(seed, dtype, device)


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
    """The casts keep Numba in 32 bits, sixteen to a register."""
    x = uint32(uint32(x ^ (x >> uint32(16))) * uint32(MULTIPLIERS[0]))
    x = uint32(uint32(x ^ (x >> uint32(15))) * uint32(MULTIPLIERS[1]))
    return uint32(x ^ (x >> uint32(16)))


def _mix_tensor(x: Tensor) -> Tensor:
    """`_mix`, in place."""

    def fold(shift: int) -> Tensor:
        return x.bitwise_xor_((x >> shift).bitwise_and_(2 ** (32 - shift) - 1))

    first, second = np.array(MULTIPLIERS, uint32).view(np.int32).tolist()
    fold(16).mul_(first)
    fold(15).mul_(second)
    return fold(16)


@kernel
def _keys(stream: int, epoch: np.ndarray) -> tuple[uint32, uint32]:
    first = _mix(uint32(uint32(stream) + _mix(epoch[0])))
    return first, _mix(uint32(uint32(uint64(stream) >> uint64(32)) ^ first))


@kernel
def _fill(where: np.ndarray, stream: int, epoch: np.ndarray, rate: float, out: np.ndarray) -> None:
    first, second = _keys(stream, epoch)
    threshold, scale = uint32(rate * 2.0**32), out.dtype.type(1 / (1 - rate))
    for k in range(len(out)):
        draw = _mix(uint32(_mix(uint32(where[k] ^ first)) + second))
        out[k] = scale if draw >= threshold else out.dtype.type(0)
