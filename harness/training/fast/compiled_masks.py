"""The masks' own hash, compiled into one pass over their places."""

import numpy as np
import torch
from numba.extending import register_jitable
from torch import Tensor

from harness.adapters.implementation import Implementation
from harness.training.loop import Trainer
from harness.training.masks import Masks, mix, random_bits, step_keys, stream, threshold
from impls.kernels.jit import call, kernel

for _function in (mix, random_bits, step_keys, threshold):
    register_jitable(forceinline=True, _nrt=False)(_function)


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Always exact."""
    return trainer.batches.device == "cpu"


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    plain = trainer.network.masks
    trainer.network.masks = CompiledMasks(plain.seed, plain.dtype, plain.device)
    return trainer


class CompiledMasks(Masks):
    def __init__(self, seed: int, dtype: torch.dtype, device: str) -> None:
        super().__init__(seed, dtype, device)
        self._step = np.zeros(1, np.int64)  # an array, so that a replay sees it advance

    def advance(self) -> None:
        super().advance()
        self._step[0] = self.step

    def draw(self, purpose: str, where: Tensor, rate: float) -> Tensor:
        mask = torch.empty(where.shape, dtype=self.dtype)
        places, out = where.numpy().ravel(), mask.numpy().ravel()
        call(_fill, places, stream(self.seed, purpose), self._step, rate, out)
        return mask


@kernel
def _fill(places: np.ndarray, stream: int, step: np.ndarray, rate: float, out: np.ndarray) -> None:
    first, second = step_keys(stream, step[0])
    lowest_kept, scale = np.int32(threshold(rate)), out.dtype.type(1 / (1 - rate))
    for k in range(len(out)):
        bits = np.int32(random_bits(places[k], np.int32(first), np.int32(second)))
        out[k] = scale if bits >= lowest_kept else out.dtype.type(0)
