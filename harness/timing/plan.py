"""What is to be timed, and what was measured. Nothing here imports torch."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from harness.training.recipe import Settings

BASELINE = "stock PyG"
COMPILED, DENSE_PEER = "pyg, compiled", "DenseGATConv"
MEASURES = {
    "step": "Stock training step",
    "inference": "Stock inference",
    "layer": "Layer alone",
    "epoch": "Harness epoch",
}
MAX_EDGES = 500_000  # a larger graph is timed on a part of it


class Case(NamedTuple):
    impl: str
    measure: str  # one of MEASURES, or "run": a whole run's time over its epochs


class Synthetic(BaseModel, frozen=True):
    """A generated graph, for timing a layer alone."""

    kind: Literal["uniform", "power-law"]
    edges: int
    heads: int = 8
    features: int = 8


class Plan(BaseModel):
    cases: list[Case]
    settings: Settings
    graph: Synthetic | None = None  # in place of the data set
    rounds: int = 5
    threads: int = 1
    device: str = "cpu"


class Measurement(BaseModel):
    impl: str
    measure: str
    graph: Synthetic | None = None
    samples: list[list[float]] = []  # seconds, for each call of each round
    peak_bytes: int | None = None
    not_run: str = ""
    failed: bool = False  # it was tried; otherwise it was ruled out beforehand
