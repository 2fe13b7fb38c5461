"""Initial weights. Each is drawn from (seed, block, its name), so no other draw can shift it."""

from math import sqrt

import numpy as np

from harness.training.architecture import BlockPlan, Shape
from harness.training.settings import Settings


def scales(init: str, shape: Shape) -> tuple[float, float]:
    """For a matrix and an attention vector: the uniform bound, or the sd under `normal`."""
    inputs, heads, features = shape
    return {
        "glorot": (sqrt(6 / (inputs + heads * features)), sqrt(6 / (heads + features))),
        "per-head": (sqrt(6 / (inputs + features)), sqrt(6 / (1 + features))),
        "normal": (sqrt(4 / (inputs + heads * features)), sqrt(4 / (heads * features + features))),
        "linear": (1 / sqrt(inputs), 1 / sqrt(2 * features)),
    }[init]


class InitialWeights:
    """Of one block."""

    def __init__(self, settings: Settings, plan: BlockPlan, seed: int) -> None:
        self.settings, self.plan, self.seed = settings, plan, seed

    def of_layer(self) -> dict[str, np.ndarray]:
        settings, operator, shape = self.settings, self.plan.operator, self.plan.shape
        matrix_scale, vector_scale = scales(settings.init, shape)
        scorers = 1 if settings.tied_attention else shape.heads
        matrices = ["weight"] if settings.share_weights else operator.matrices
        weights = {name: self._draw(name, matrix_scale, *shape) for name in matrices}
        for name in operator.vectors:
            weights[name] = self._draw(name, vector_scale, scorers, shape.features)
        if settings.score_biases and "score_bias" in operator.learns:
            # Zeros, unless they are drawn as torch.nn.Linear draws its bias.
            scale = vector_scale if settings.init == "linear" else 0
            size = settings.score_biases, scorers
            weights["score_biases"] = self._draw("score_biases", scale, *size)
        return weights

    def of_skip(self) -> np.ndarray:
        """[in, out]"""
        inputs, width = self.plan.shape.inputs, self.plan.width
        scale, _ = scales(self.settings.init, Shape(inputs, 1, width))
        return self._draw("skip", scale, inputs, width)

    def _draw(self, name: str, scale: float, *size: int) -> np.ndarray:
        rng = np.random.default_rng([self.seed, self.plan.depth, *name.encode()])
        if self.settings.init == "normal":
            return scale * rng.standard_normal(size)
        return scale * rng.uniform(-1, 1, size)
