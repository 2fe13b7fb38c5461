"""The stored format. docs/format.md describes it; migrations.py opens older ones."""

import base64
import zlib
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from harness.agreement.findings import Findings
from harness.timing.plan import Measurement
from harness.training.recipe import Figure, Recipe

FORMAT = 3


class Provenance(BaseModel):
    versions: dict[str, str]
    cpu: str
    machine: str  # a digest that tells machines apart without naming them
    threads: int = 1
    device: str = "cpu"
    gpu: str = ""  # its model, if the device is one
    commit: str = ""
    code: str = ""  # a digest of the source files that computed the record
    data: str = ""  # the data's fingerprint


class Stamp(BaseModel):
    """What a job of a user's layer loaded beyond what its key covers."""

    files: dict[str, str] = {}  # digests, by name under the folder that they were imported from
    versions: dict[str, str] = {}  # by distribution


class Record(BaseModel):
    format: int = FORMAT
    key: str  # a digest of everything that the result depends on, bar the seed
    status: str = "ok"  # or: error, diverged, timeout, killed, out of memory, aborted
    detail: str = ""
    provenance: Provenance
    loaded: list[Stamp] = []  # one for each user's layer


class Fit(BaseModel):
    """What fitting found. Scores are in percent."""

    metric: str
    val_score: float | None  # of the kept weights; formats 1 and 2 may not have it
    epochs: int
    kept_epoch: int
    train_seconds: float
    curve_stride: int  # the curves hold epochs 0, stride, 2 stride and so on
    val_scores: list[float]
    val_loss: list[float]


class Scores(Fit):
    """A fit, and how its kept weights did on the test nodes."""

    test_score: float
    test_accuracy: float
    predictions: str  # see `pack`


class Run(Record):
    impl: str
    recipe: Recipe
    seed: int
    scores: Scores | None = None


class Agreement(Record):
    impl: str
    recipe: str
    findings: Findings | None = None


class Timing(Record):
    measurements: list[Measurement] = []


class Arm(BaseModel):
    """One implementation under one recipe."""

    impl: str
    recipe: Recipe
    role: str = "main"  # or "published"; explain has its own
    not_run: str = ""  # why it cannot run
    key: str = ""  # of its runs; empty if it is not trained
    agreement_key: str = ""


class Study(BaseModel):
    """Which records a report shows. All others in the folder are stale, and stay untouched."""

    format: int = FORMAT
    name: str
    kind: Literal["run", "explain", "faults", "benchmark"] = "run"
    command: str
    notice: str | None = None
    data: dict[str, Any]
    paper: Figure | None = None  # only where a verdict is possible
    margin: float = 1.0
    seeds: int = 0
    stages: list[str] = []
    arms: list[Arm] = []
    timing_keys: dict[str, str] = {}  # by title


def pack(predictions: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(predictions.astype("<u2").tobytes(), 9)).decode()


def unpack(predictions: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(predictions)), "<u2")
