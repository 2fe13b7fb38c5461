"""A study as a value: what to run, before it is checked against the layers or the store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.study.enums import Role, Stage
from harness.training.settings import metric_in_force

if TYPE_CHECKING:
    from harness.data.dataset import Dataset
    from harness.timing.plan import Plan
    from harness.training.figures import Figure
    from harness.training.recipe import Recipe

TIMEOUT = 4 * 3600


@dataclass(frozen=True)
class Identity:
    """What a study is called, and what tells it from others."""

    name: str
    kind: str  # which report shows it
    command: str = ""  # repeats it
    subject: str = ""  # a digest of its data and recipes; layers, seeds and stages may vary
    name_is_chosen: bool = False  # by the user, and not made from the data and recipes
    notice: str | None = None  # that other data stands in for what was asked for


@dataclass(frozen=True)
class Resources:
    device: str = "cpu"
    jobs: int | None = None
    timeout: float = TIMEOUT
    scheduler: str | None = None
    timeout_is_per_epoch: bool = True  # or else it is for a whole run


@dataclass(frozen=True)
class ArmSpec:
    """A recipe on a data set, and the implementations to put it on. Each gives an arm."""

    recipe: Recipe
    impls: Sequence[str]
    dataset: int = 0  # its place among the study's
    role: Role = Role.main
    factor: Sequence[str] = ()  # the recipe keys that a forward or backward arm changes
    method: str = ""  # in a table, its name; it trains on the first of `impls` that can run it
    checked: bool = False  # against the oracle; or by the invariants, if it is a user's method
    timed: bool = False  # on the first data set
    train_fastest_only: bool = False
    trials: Sequence[Recipe] = ()  # if any, the best on validation data replaces `recipe`
    space: Mapping[str, str] = field(default_factory=dict)  # what they were drawn from, in words


@dataclass(frozen=True)
class StudySpec:
    identity: Identity
    datasets: Sequence[Dataset]
    arms: Sequence[ArmSpec]
    seeds: int = 0
    trial_seeds: Sequence[int] = ()  # each trial is fitted on these
    stages: Sequence[Stage] = (Stage.accuracy,)
    required: Sequence[str] = ()  # the implementations that were asked for by name, so must run
    timing_plans: Mapping[str, Plan] = field(default_factory=dict)  # beyond the arms', by title
    retime: bool = False  # measure again, though a timing is stored
    claim: Figure | None = None  # someone's figure, to give a verdict against
    baseline: str = ""  # the method that a table compares the others with
    margin: float = 1.0
    directed: bool = False  # edges kept the direction that they were given
    resources: Resources = Resources()

    def __post_init__(self) -> None:
        for arm in self.arms:  # refuses a metric that the data cannot have, before any run does
            metric_in_force(arm.recipe.settings.metric, self.datasets[arm.dataset].suitable_metric)

    @property
    def impls(self) -> list[str]:
        return list(dict.fromkeys(impl for arm in self.arms for impl in arm.impls))
