"""The probes, data and recipe that the ladder gives a layer."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from harness.adapters.implementation import Implementation
from harness.agreement import probes
from harness.agreement.frame import Frame
from harness.agreement.hard_probes import awkward, declared
from harness.agreement.probes import Probe
from harness.data.dataset import Dataset, assemble
from harness.operators import Operator
from harness.operators.operator import Reach
from harness.training.architecture import Shape, graph_shapes
from harness.training.recipe import load_recipe
from harness.training.settings import Settings

SMALL_ENOUGH_FOR_N_SQUARED = 300
MAX_NODES, MAX_EDGES = 4000, 40_000  # the oracle is slow
WIDE = 256  # a layer with more features than this, in all its heads, is checked on less data
MOST_SHRINKAGE = 16


def short_recipe(operator: Operator) -> Settings:
    return load_recipe(operator.recipe, changes=["max_epochs=20"]).settings


def suite_for(
    rng: np.random.Generator, impl: Implementation, operator: Operator, device: str, frame: Frame
) -> Iterator[Probe]:
    supports = impl.supports if device == "cpu" else impl.supports - {"sparse_features"}
    if operator.reach == Reach.WHOLE_GRAPH:
        supports -= {"target_rows"}
    for probe in [*probes.small(rng), *awkward(rng), *declared(rng, supports)]:
        may_be_quadratic = operator.is_quadratic or frame.size is not None
        if not may_be_quadratic or len(probe.x) <= SMALL_ENOUGH_FOR_N_SQUARED:
            fitted = frame.fit(probes.for_operator(rng, probe, operator))
            yield frame.fit(probes.off_kink(rng, fitted))


def recipe_probes(rng: np.random.Generator, dataset: Dataset, settings: Settings) -> list[Probe]:
    """One on the data, and one in the shape of each wide layer."""
    shaped = [_shaped(rng, shape, settings.operator) for shape in _wide_shapes(dataset, settings)]
    return [_on_data(dataset, settings.operator), *shaped]


def lockstep_data(dataset: Dataset, settings: Settings) -> Dataset:
    """The data, or a part of it. A node's cost grows as the square of the widest layer's width."""
    width = max((s.heads * s.features for s in _wide_shapes(dataset, settings)), default=WIDE)
    return _part(dataset, settings.operator, min((width / WIDE) ** 2, MOST_SHRINKAGE))


def _wide_shapes(dataset: Dataset, settings: Settings) -> list[Shape]:
    shapes = graph_shapes(settings, dataset.features.shape[1], dataset.num_classes)
    return [shape for shape in dict.fromkeys(shapes) if shape.heads * shape.features > WIDE]


@lru_cache(maxsize=4)
def _part(dataset: Dataset, operator: Operator, shrinkage: float) -> Dataset:
    nodes, edges = int(MAX_NODES / shrinkage), int(MAX_EDGES / shrinkage)
    if operator.is_quadratic:
        nodes = min(nodes, SMALL_ENOUGH_FOR_N_SQUARED)
    return dataset.within(nodes, edges)


@lru_cache(maxsize=4)
def _on_data(dataset: Dataset, operator: Operator) -> Probe:
    dataset = _part(dataset, operator, 1.0)
    rng, x = np.random.default_rng(0), dataset.with_dense_features().features
    x = x / (np.abs(x).max() or 1)
    x[~x.any(1), 0] = 1  # a featureless node would score exactly zero, on the LeakyReLU's kink
    probe = probes.on_graph(rng, dataset.name, x, dataset.edges_with_loops, 8, 8)
    return probes.off_kink(rng, probes.for_operator(rng, probe, operator))


def _shaped(rng: np.random.Generator, shape: Shape, operator: Operator) -> Probe:
    name = f"{shape.inputs} inputs to {shape.heads} heads of {shape.features}"
    probe = probes.drawn(rng, name, "directed", 23, *shape)
    return probes.off_kink(rng, probes.for_operator(rng, probe, operator))


def toy_dataset(rng: np.random.Generator, inputs: int = 6, classes: int = 3) -> Dataset:
    x, edges = rng.normal(size=(40, inputs)), rng.integers(40, size=(2, 120))
    return assemble("a random graph", x, edges, np.arange(40) % classes, directed=True)
