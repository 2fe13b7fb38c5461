"""The probes, data and recipe that the ladder gives a layer."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from harness.adapters.implementation import Implementation
from harness.agreement import probes
from harness.agreement.frame import Frame
from harness.agreement.probes import Probe
from harness.data.dataset import Dataset, assemble
from harness.operators import Operator
from harness.operators.operator import Reach
from harness.training.architecture import Shape
from harness.training.recipe import load_recipe
from harness.training.settings import Settings

SMALL_ENOUGH_FOR_N_SQUARED = 300


def short_recipe(operator: Operator) -> Settings:
    return load_recipe(operator.recipe, changes=["max_epochs=20"]).settings


def suite_for(
    rng: np.random.Generator, impl: Implementation, operator: Operator, device: str, frame: Frame
) -> Iterator[Probe]:
    supports = impl.supports if device == "cpu" else impl.supports - {"sparse_features"}
    if operator.reach == Reach.WHOLE_GRAPH:
        supports -= {"target_rows"}
    for probe in [*probes.small(rng), *probes.awkward(rng), *probes.declared(rng, supports)]:
        may_be_quadratic = operator.is_quadratic or frame.size is not None
        if not may_be_quadratic or len(probe.x) <= SMALL_ENOUGH_FOR_N_SQUARED:
            fitted = frame.fit(probes.for_operator(rng, probe, operator))
            yield frame.fit(probes.off_kink(rng, fitted))


@lru_cache(maxsize=4)
def dataset_probe(dataset: Dataset, operator: Operator) -> Probe:
    rng, x = np.random.default_rng(0), dataset.with_dense_features().features
    x = x / (np.abs(x).max() or 1)
    x[~x.any(1), 0] = 1  # a featureless node would score exactly zero, on the LeakyReLU's kink
    probe = probes.on_graph(rng, dataset.name, x, dataset.edges_with_loops, 8, 8)
    return probes.off_kink(rng, probes.for_operator(rng, probe, operator))


def shape_probe(rng: np.random.Generator, shape: Shape, operator: Operator) -> Probe:
    """For a layer of the recipe's that is wider than the other probes."""
    name = f"{shape.inputs} inputs to {shape.heads} heads of {shape.features}"
    probe = probes.drawn(rng, name, "directed", 23, *shape)
    return probes.off_kink(rng, probes.for_operator(rng, probe, operator))


def toy_dataset(rng: np.random.Generator, inputs: int = 6, classes: int = 3) -> Dataset:
    x, edges = rng.normal(size=(40, inputs)), rng.integers(40, size=(2, 120))
    return assemble("a random graph", x, edges, np.arange(40) % classes, directed=True)
