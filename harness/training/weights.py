"""Initial weights. Each is drawn from (seed, its name), so no other draw can shift it."""

from math import sqrt

import numpy as np

from harness.training.recipe import Settings, Shape


def scales(init: str, shape: Shape) -> tuple[float, float]:
    """For the weight and each attention vector: the uniform bound, or the sd under `normal`."""
    inputs, heads, features = shape
    return {
        "glorot": (sqrt(6 / (inputs + heads * features)), sqrt(6 / (heads + features))),
        "per-head": (sqrt(6 / (inputs + features)), sqrt(6 / (1 + features))),
        "normal": (sqrt(4 / (inputs + heads * features)), sqrt(4 / (heads * features + features))),
        "linear": (1 / sqrt(inputs), 1 / sqrt(2 * features)),
    }[init]


def initial_weights(
    settings: Settings, shape: Shape, depth: int, seed: int
) -> dict[str, np.ndarray]:
    """The parameters that one layer learns."""
    weight_scale, vector_scale = scales(settings.init, shape)
    scorers = 1 if settings.tied_attention else shape.heads

    def draw(name: str, scale: float, *size: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([seed, depth, *name.encode()])
        unit = rng.standard_normal(size) if settings.init == "normal" else rng.uniform(-1, 1, size)
        return {name: scale * unit}

    weights = draw("weight", weight_scale, *shape)
    if settings.attention == "v2" and not settings.share_weights:
        weights |= draw("weight_target", weight_scale, *shape)
    if settings.attention not in ("v2", "uniform"):
        weights |= draw("att_target", vector_scale, scorers, shape.features)
    if settings.attention != "uniform":
        weights |= draw("att_source", vector_scale, scorers, shape.features)
    if settings.score_biases:
        scale = (
            vector_scale if settings.init == "linear" else 0
        )  # as torch.nn.Linear draws its bias
        weights |= draw("score_biases", scale, settings.score_biases, scorers)
    if settings.output_bias:
        weights["bias"] = np.zeros(shape[1:])
    return weights
