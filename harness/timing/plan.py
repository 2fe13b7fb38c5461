"""What is to be timed, and what was measured. Nothing here imports torch."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from harness.training.settings import Settings

BASELINE = "stock PyG"
DROP_IN, COMPILED, DENSE_PEER = "gat_bench.nn", "pyg, compiled", "DenseGATConv"
MODULES = DROP_IN, "pyg", COMPILED, DENSE_PEER  # on a generated graph, these skip the contract
MEASURES = {
    "step": "Stock training step",
    "inference": "Stock inference",
    "layer": "Layer alone",
    "epoch": "Harness epoch",
}
WHOLE_EPOCH = "whole epoch"  # a measure on all the data, however large
MAX_EDGES = 500_000  # a larger graph is timed on a part of it


class Case(NamedTuple):
    impl: str
    measure: str  # one of MEASURES, WHOLE_EPOCH, or "run": a whole run's time over its epochs


class Synthetic(BaseModel, frozen=True):
    """A generated graph, for timing a layer alone."""

    kind: Literal["uniform", "power-law", "cora"]  # "cora" is Cora itself, for a first layer
    edges: int
    heads: int = 8
    features: int = 8
    attention: Literal["masked", "v2"] = "masked"
    fresh: bool = False  # each call gets a new edge list, so nothing can be prepared once

    @property
    def is_the_papers(self) -> bool:
        """Whether the layer is the paper's first, on a graph that stays the same."""
        plain = Synthetic(kind=self.kind, edges=self.edges)
        return self == plain and self.kind in ("uniform", "power-law")


class Plan(BaseModel):
    cases: list[Case]
    settings: Settings
    graph: Synthetic | None = None  # in place of the data set
    rounds: int = 5
    threads: int = 1
    device: str = "cpu"


class Part(BaseModel, frozen=True):
    """The size of what was timed in place of larger data."""

    nodes: int
    edges: int
    graphs: int


class Measurement(BaseModel):
    impl: str
    measure: str
    graph: Synthetic | None = None
    part: Part | None = None
    samples: list[list[float]] = []  # seconds, for each call of each round
    peak_bytes: int | None = None  # what one call adds; of a whole epoch, all that its worker holds
    not_run: str = ""
    failed: bool = False  # it was tried; otherwise it was ruled out beforehand
