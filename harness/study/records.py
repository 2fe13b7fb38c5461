"""The stored format. docs/format.md describes it; migrations.py opens older ones."""

import base64
import zlib
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel

from harness.agreement.findings import Findings
from harness.study.enums import Role, Stage, Status
from harness.timing.plan import Measurement
from harness.training.figures import Figure
from harness.training.recipe import Recipe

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
    activity: ClassVar[str]  # what a progress bar calls the making of these
    result_field: ClassVar[str]  # where a job's result goes

    format: int = FORMAT
    key: str  # a digest of everything that the result depends on, bar the seed
    status: Status = Status.ok
    detail: str = ""
    provenance: Provenance
    loaded: list[Stamp] = []  # one for each user's layer

    @property
    def finished(self) -> bool:
        """If not, the next command does its job again."""
        return self.status is Status.ok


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
    parameters: int | None = None  # how many are trained


class Scores(Fit):
    """A fit, and how its kept weights did on the test nodes."""

    test_score: float
    test_accuracy: float
    predictions: str  # see `pack`


class Trial(Record):
    """A candidate recipe, fitted on one seed. It is never evaluated on the test nodes."""

    activity, result_field = "Search", "fit"

    impl: str
    recipe: Recipe
    seed: int
    fit: Fit | None = None

    @property
    def finished(self) -> bool:
        """Settings that diverge would do so again."""
        return self.status in (Status.ok, Status.diverged)


class Run(Record):
    activity, result_field = "Training", "scores"

    impl: str
    recipe: Recipe
    seed: int
    scores: Scores | None = None


class Agreement(Record):
    activity, result_field = "Agreement", "findings"

    impl: str
    recipe: str
    findings: Findings | None = None


class Timing(Record):
    activity, result_field = "Timing", "measurements"

    measurements: list[Measurement] = []

    @property
    def finished(self) -> bool:
        return super().finished and not any(found.failed for found in self.measurements)


class Candidate(BaseModel):
    """A recipe that an arm's search tries."""

    recipe: Recipe
    key: str  # of its trials


class Arm(BaseModel):
    """One implementation under one recipe, on one data set."""

    impl: str
    recipe: Recipe
    dataset: int = 0  # its place in the study's `datasets`
    role: Role = Role.main
    factor: list[str] = []  # the recipe keys that a forward or backward arm changes
    method: str = ""  # its name in a table
    candidates: list[Candidate] = []  # if any, `recipe` is the best of them
    space: dict[str, str] = {}  # what they were drawn from, in words
    in_lockstep: bool = False  # of a class: it is given our weights, and does not train its own
    training: str = ""  # of a class: which of these, and why, in words
    not_run: str = ""  # why it cannot run
    key: str = ""  # of its runs; empty if it is not trained
    agreement_key: str = ""

    @property
    def first_recipe(self) -> Recipe:
        """Before any search. It is what the arm is checked under."""
        return self.candidates[0].recipe if self.candidates else self.recipe


class Study(BaseModel):
    """Which records a report shows. All others in the folder are stale, and stay untouched."""

    format: int = FORMAT
    name: str
    kind: str = "run"  # which report shows it
    command: str
    subject: str = ""  # a digest of its data and recipes, which tells it from others of its name
    notice: str | None = None
    data: dict[str, Any]  # the facts of its first data set
    more_data: list[dict[str, Any]] = []  # and of the others
    directed: bool = False  # edges kept the direction that they were given
    paper: Figure | None = None  # only where a verdict is possible
    claim: Figure | None = None
    baseline: str = ""  # the method that a table compares the others with
    margin: float = 1.0
    seeds: int = 0
    trial_seeds: list[int] = []
    stages: list[Stage] = []
    arms: list[Arm] = []
    timing_keys: dict[str, str] = {}  # by title

    @property
    def datasets(self) -> list[dict[str, Any]]:
        return [self.data, *self.more_data]


def pack(predictions: np.ndarray) -> str:
    return base64.b64encode(zlib.compress(predictions.astype("<u2").tobytes(), 9)).decode()


def unpack(predictions: str) -> np.ndarray:
    return np.frombuffer(zlib.decompress(base64.b64decode(predictions)), "<u2")
