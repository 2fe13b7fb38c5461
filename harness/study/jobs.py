"""What workers do. Each job takes its worker's `Shared`, and imports torch only when it runs."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.adapters.specs import is_users
from harness.agreement.classes.mapping import Mapping
from harness.agreement.findings import Findings
from harness.data.dataset import Dataset, assemble
from harness.errors import InputError
from harness.study import gpu, loading
from harness.study.pool import Executor
from harness.study.records import Fit, Scores, pack
from harness.study.worker import Outcome, deadline, watched
from harness.timing.plan import Case, Measurement, Plan
from harness.training.evaluate import evaluate
from harness.training.recipe import load_recipe
from harness.training.settings import Settings
from impls import BUILT_IN

if TYPE_CHECKING:
    from harness.training.fit import Fitted

LOAD_SECONDS = 300  # for importing a layer, which no run's time-out should have to cover
REHEARSAL_SECONDS = 30
PACE_SECONDS = 1  # after which two epochs are enough
CURVE_POINTS = 40


@dataclass
class Shared:
    dataset: Dataset | None = None  # the one that the job is on
    device: str = "cpu"
    timeout: float = LOAD_SECONDS
    load_seconds: float = LOAD_SECONDS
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


@dataclass
class Inspection:
    supports: frozenset[str]
    mapping: Mapping | None = None  # of a class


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


def inspect(shared: Shared, spec: str) -> Inspection:
    impl = shared.layer(spec)
    if impl.module_class:
        return Inspection(impl.supports, Mapping("it could not be examined"))
    return Inspection(impl.supports)


def rehearse(shared: Shared, spec: str) -> Inspection:
    """Inspect a layer and take one tiny step with it, so that it loads what it imports late."""
    import torch

    from harness.agreement.blame import call, refuse_frozen_parameters
    from harness.agreement.classes.training import mapping
    from impls.contract import Graph, Params

    impl = shared.layer(spec)
    if impl.module_class:
        found = mapping(impl.module_class)
        return Inspection(impl.supports | {found.attention}, found)
    deadline(min(shared.timeout, REHEARSAL_SECONDS))
    edges = torch.tensor([[0, 1, 2, 0, 1], [0, 1, 2, 1, 2]])
    weight, target, source = (
        torch.rand(s, requires_grad=True) for s in [(4, 2, 3), (2, 3), (2, 3)]
    )
    params = Params(weight, target, source, dropout=0.5, keep=torch.full((5, 2), 2.0))
    try:
        output = call(impl.layer, torch.rand(3, 4), Graph(edges, 3), params)
        refuse_frozen_parameters(output)
        output.sum().backward()
    except InputError:
        raise
    except Exception:
        pass  # judging it is for other jobs
    return Inspection(impl.supports)


def check_device(shared: Shared) -> str:
    """The GPU's model, if the device is one."""
    return "" if shared.device == "cpu" else gpu.model(shared.device)


def train(
    shared: Shared, spec: str, settings: Settings, seed: int, in_lockstep: bool = False
) -> Scores:
    """`in_lockstep` is for a class, which otherwise trains its own parameters."""
    return _scores(shared, _fit(shared, spec, settings, seed, in_lockstep), seed)


def _scores(shared: Shared, fitted: "Fitted", seed: int) -> Scores:
    found = evaluate(fitted.trainer, shared.data, seed)
    return Scores(
        **dict(_summary(fitted)),
        test_score=found.score,
        test_accuracy=found.accuracy,
        predictions=pack(found.predictions),
    )


def fit(shared: Shared, spec: str, settings: Settings, seed: int) -> Fit:
    """For a search: nothing here reads a test label."""
    return _summary(_fit(shared, spec, settings, seed))


def _fit(
    shared: Shared, spec: str, settings: Settings, seed: int, in_lockstep: bool = False
) -> "Fitted":
    from harness.training.fit import fit

    impl = shared.layer(spec)
    if in_lockstep and impl.module_class:
        from harness.agreement.classes.training import as_function

        impl = as_function(impl.module_class)
    _compile_kernels(spec == "fused")
    deadline(shared.timeout)
    return fit(impl, shared.data, settings, seed, shared.device)


def _summary(fitted: "Fitted") -> Fit:
    history = fitted.history
    stride = math.ceil(len(history.loss) / CURVE_POINTS)
    return Fit(
        metric=fitted.trainer.task.metric,
        val_score=fitted.val_score,
        epochs=len(history.loss),
        kept_epoch=history.kept_epoch,
        train_seconds=round(fitted.seconds, 6),
        curve_stride=stride,
        val_scores=[round(value, 2) for value in history.score[::stride]],
        val_loss=[round(value, 6) for value in history.loss[::stride]],
        parameters=sum(p.numel() for p in fitted.trainer.network.parameters() if p.requires_grad),
    )


def compile_for_agreement(shared: Shared) -> None:
    _compile_kernels(False, "float64")


@cache
def _compile_kernels(fused: bool, dtype: str = "float32") -> None:
    """On a toy graph, so that compiling counts toward no run's time or time-out."""
    import torch

    from harness.training.fast import fast_trainer
    from impls.features import project

    stand_in = Implementation(lambda x, _, p: project(x, p.weight), frozenset({"sparse_features"}))
    toy = assemble("", np.eye(9), np.zeros((2, 0), int), np.arange(9) % 2)
    impl = load_layer("fused") if fused else stand_in
    fast_trainer(impl, toy, load_recipe("paper").settings, 0, getattr(torch, dtype)).epoch()


def pace(shared: Shared, spec: str, settings: Settings, epochs: int = 1) -> float:
    """Seconds for the quickest of so many epochs. The first has one-off costs."""
    from harness.training.fast import fast_trainer

    impl = shared.layer(spec)
    _compile_kernels(spec == "fused")
    deadline(shared.timeout)
    trainer = fast_trainer(impl, shared.data, settings, 0, device=shared.device)
    seconds: list[float] = []
    while len(seconds) < epochs and sum(seconds[1:]) < PACE_SECONDS:
        start = time.perf_counter()
        trainer.epoch()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def attention(
    shared: Shared, spec: str, settings: Settings, seed: int
) -> tuple[Scores, list[float], np.ndarray, list[np.ndarray]]:
    """A run's scores and validation losses, all edges, and each layer's attention."""
    from harness.training.attention import read_attention

    impl = shared.layer(spec)
    if lacking := {"return_attention", *settings.needs()} - impl.supports:
        raise InputError(f"{spec} does not declare {', '.join(sorted(lacking))}")
    fitted = _fit(shared, spec, settings, seed)
    return _scores(shared, fitted, seed), fitted.history.loss, *read_attention(impl, fitted.trainer)


def agree(shared: Shared, spec: str, settings: Settings | None, seed: int = 0) -> Findings:
    from harness.agreement.classes.judge import judge
    from harness.agreement.ladder import climb

    impl = shared.layer(spec)
    if impl.module_class:
        return judge(impl.module_class, seed, shared.device, lambda: deadline(shared.timeout))
    impl = replace(impl, layer=watched(impl.layer, shared.timeout))
    return climb(impl, seed, shared.dataset, settings, shared.device)


def check_invariants(shared: Shared, spec: str, settings: Settings) -> Findings:
    from harness.agreement import invariants

    impl = shared.layer(spec)
    deadline(shared.timeout)
    return invariants.check(impl, settings, shared.dataset, shared.device)


def conventions(shared: Shared, spec: str) -> dict[str, str]:
    from harness.agreement.conventions import conventions

    return conventions(watched(shared.layer(spec).layer, min(shared.timeout, 5)), shared.device)


def peak_memory(shared: Shared, plan: Plan, case: Case) -> int:
    from harness.timing.memory import peak_memory

    deadline(shared.timeout + LOAD_SECONDS)
    loading.watch(case.impl)
    return peak_memory(plan, case, shared.data)


def time_cases(
    shared: Shared, plan: Plan, turn: list[Case], so_far: dict[Case, Measurement]
) -> dict[Case, Measurement]:
    """Add a round's samples for each case of `turn`, in order. A process serves one plan."""
    from harness.timing.session import Session

    loading.watch(turn[0].impl)
    if shared.session is None:
        shared.session = Session(plan, shared.data, lambda: deadline(shared.timeout + LOAD_SECONDS))
    shared.session.run(turn, so_far)
    return so_far
