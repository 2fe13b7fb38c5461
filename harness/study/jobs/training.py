"""Jobs that train a layer."""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.data.dataset import assemble
from harness.errors import InputError
from harness.study.checkpoints import Checkpoint
from harness.study.jobs.monitor import Monitor
from harness.study.jobs.shared import Shared
from harness.study.records import Fit, Scores, pack
from harness.study.worker import deadline
from harness.training.evaluate import evaluate
from harness.training.recipe import load_recipe
from harness.training.settings import Settings

if TYPE_CHECKING:
    from harness.training.fit import Fitted

CURVE_POINTS = 40
LONG_CURVE_POINTS = 200  # runs on several graphs are few, long, and slow to level off


def train(
    shared: Shared,
    spec: str,
    settings: Settings,
    seed: int,
    in_lockstep: bool = False,
    title: str = "",
    checkpoint: Checkpoint | None = None,
) -> Scores:
    """`in_lockstep` is for a class, which otherwise trains its own parameters."""
    return _scores(shared, _fit(shared, spec, settings, seed, title, checkpoint, in_lockstep), seed)


def fit(
    shared: Shared, spec: str, settings: Settings, seed: int, title: str, checkpoint: Checkpoint
) -> Fit:
    """For a search: nothing here reads a test label."""
    return _summary(_fit(shared, spec, settings, seed, title, checkpoint))


def attention(
    shared: Shared, spec: str, settings: Settings, seed: int
) -> tuple[Scores, list[float], np.ndarray, list[np.ndarray]]:
    """A run's scores and validation losses, all edges, and each layer's attention."""
    from harness.training.attention import read_attention

    impl = shared.layer(spec)
    if lacking := {"return_attention", *settings.needs()} - impl.supports:
        raise InputError(f"{spec} does not declare {', '.join(sorted(lacking))}")
    fitted = _fit(shared, spec, settings, seed, f"Seed {seed}")
    return _scores(shared, fitted, seed), fitted.history.loss, *read_attention(impl, fitted.trainer)


def _fit(
    shared: Shared,
    spec: str,
    settings: Settings,
    seed: int,
    title: str,
    checkpoint: Checkpoint | None = None,
    in_lockstep: bool = False,
) -> "Fitted":
    from harness.training.fit import fit

    impl = shared.layer(spec)
    if in_lockstep and impl.module_class:
        from harness.agreement.classes.training import as_function

        impl = as_function(impl.module_class)
    compile_kernels(spec == "fused")
    deadline(shared.timeout)
    monitor = Monitor(shared, title, checkpoint)
    saved = monitor.saved()
    return fit(impl, shared.data, settings, seed, shared.device, saved, monitor.after_epoch)


def _scores(shared: Shared, fitted: "Fitted", seed: int) -> Scores:
    found = evaluate(fitted.trainer, shared.data, seed)
    return Scores(
        **dict(_summary(fitted)),
        test_score=found.score,
        test_accuracy=found.accuracy,
        predictions=pack(found.predictions),
    )


def _summary(fitted: "Fitted") -> Fit:
    history = fitted.history
    is_one_graph = fitted.trainer.batches.dataset.graphs is None
    stride = math.ceil(len(history.loss) / (CURVE_POINTS if is_one_graph else LONG_CURVE_POINTS))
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
    compile_kernels(False, "float64")


@cache
def compile_kernels(fused: bool, dtype: str = "float32") -> None:
    """On a toy graph, so that compiling counts toward no run's time or time-out."""
    import torch

    from harness.training.fast import fast_trainer
    from impls.features import project

    stand_in = Implementation(lambda x, _, p: project(x, p.weight), frozenset({"sparse_features"}))
    toy = assemble("", np.eye(9), np.zeros((2, 0), int), np.arange(9) % 2)
    impl = load_layer("fused") if fused else stand_in
    fast_trainer(impl, toy, load_recipe("paper").settings, 0, getattr(torch, dtype)).epoch()
