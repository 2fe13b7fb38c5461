"""What a worker holds for all its jobs, and the form in which a study sends it one."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.adapters.specs import is_users
from harness.data.dataset import Dataset
from harness.study import gpu, loading
from harness.study.pool import Executor
from harness.study.worker import Outcome, deadline
from impls import BUILT_IN

LOAD_SECONDS = 300  # for importing a layer, which no run's time-out should have to cover


@dataclass
class Shared:
    dataset: Dataset | None = None  # the one that the job is on
    device: str = "cpu"
    timeout: float = LOAD_SECONDS
    load_seconds: float = LOAD_SECONDS
    timeout_is_per_epoch: bool = False  # so that it ends only a run that hangs
    datasets: Sequence[Dataset] = ()  # all of a study's, of which a `Call` picks one
    copies: dict[str, str] = field(default_factory=dict)  # on a cluster: each layer's folder
    session: Any = None  # of timing: it keeps the cases warm between a process's turns

    def layer(self, spec: str) -> Implementation:
        """Timing does not load its layers here, so it keeps a GPU's fastest kernels."""
        deadline(self.load_seconds)
        if self.device != "cpu":
            gpu.make_deterministic()
        loading.watch(spec, self.copies.get(spec))
        impl = load_layer(spec, self.copies.get(spec))
        if self.device != "cpu" and spec in BUILT_IN:
            return gpu.on_device(spec, impl, self.device)
        return impl

    @property
    def data(self) -> Dataset:
        assert self.dataset is not None
        return self.dataset


def owner(spec: str) -> str:
    """Who a layer's jobs belong to. Our layers share processes; a user's has its own."""
    return spec if is_users(spec) else ""


@dataclass(frozen=True)
class Call:
    """`job(shared, impl, *arguments)`, on one of a study's data sets."""

    job: Callable[..., Any]
    impl: str
    arguments: tuple
    dataset: int

    @property
    def owner(self) -> str:
        """A user's layer may keep what it built for one graph, so it has a process for each."""
        return f"{self.impl} on {self.dataset}" if is_users(self.impl) else ""

    def submit_to(self, executor: Executor) -> Future[Outcome]:
        return executor.submit(self, owner=self.owner)

    def __call__(self, shared: Shared) -> Any:
        shared = replace(shared, dataset=shared.datasets[self.dataset])
        return self.job(shared, self.impl, *self.arguments)
