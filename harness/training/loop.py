"""The one training loop. It never reads a test label."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam

from harness.data.dataset import Dataset
from harness.layers import Implementation
from harness.training.loss import CrossEntropy
from harness.training.masks import SharedMasks, shared_masks
from harness.training.model import Model
from harness.training.recipe import Settings
from harness.training.replay import replayed
from harness.training.stopping import Stopping


@dataclass
class History:
    accuracy: list[float]  # on the validation nodes, in percent, after each step
    loss: list[float]
    kept_epoch: int


class Trainer:
    def __init__(
        self,
        impl: Implementation,
        dataset: Dataset,
        settings: Settings,
        seed: int,
        dtype: torch.dtype = torch.float32,
        device: str = "cpu",
        masks: Callable[[int, torch.dtype, str], SharedMasks] = shared_masks,
    ) -> None:
        self.settings, self.split, self.steps = settings, dataset.split(seed), 0
        self.model = Model(impl, dataset, settings, masks(seed, dtype, device))
        self._train, self._val = (
            (self.model.field(nodes), CrossEntropy(dataset.labels[nodes], device))
            for nodes in (self.split.train, self.split.val)
        )
        parameters = self.model.parameters
        self._means = [torch.zeros_like(tensor) for tensor in parameters]
        self._squares = [torch.zeros_like(tensor) for tensor in parameters]
        self._counts = [torch.zeros((), device=device) for _ in parameters]
        self._run_step: Callable[[], Any] = self._step
        self._run_validation: Callable[[], Any] = self._validation
        if "replay" in impl.supports:
            self._run_step = replayed(self._step, device)
            self._run_validation = replayed(self._validation, device)

    def step(self) -> None:
        self._run_step()
        self.model.masks.advance()
        self.steps += 1

    def validate(self) -> tuple[float, float]:
        """Accuracy in percent, and loss."""
        accuracy, loss = self._run_validation().tolist()
        return accuracy, loss

    def epoch(self) -> tuple[float, float]:
        self.step()
        return self.validate()

    def _step(self) -> None:
        field, cross_entropy = self._train
        parameters = self.model.parameters
        logits = self.model.logits(field, training=True)
        _, d_logits = cross_entropy(logits)
        gradients = torch.autograd.grad(logits, parameters, d_logits, materialize_grads=True)
        with torch.no_grad():  # torch's Adam, without the Optimizer class and its cost per call
            adam(
                parameters,
                [gradient.contiguous() for gradient in gradients],
                self._means,
                self._squares,
                [],
                self._counts,
                fused=True,
                amsgrad=False,
                maximize=False,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                lr=self.settings.learning_rate,
                weight_decay=self.settings.weight_decay,
            )

    def _validation(self) -> np.ndarray | torch.Tensor:
        field, cross_entropy = self._val
        with torch.no_grad():
            return cross_entropy(self.model.logits(field))[0]

    def fit(self) -> History:
        """Train until the recipe stops, and leave the model with the kept weights."""
        stopping, history, kept = Stopping(self.settings), History([], [], 0), []
        while not stopping.done:
            accuracy, loss = self.epoch()
            if not math.isfinite(loss):
                raise FloatingPointError(f"the validation loss is {loss} after epoch {self.steps}")
            history.accuracy.append(accuracy)
            history.loss.append(loss)
            if stopping.keeps(accuracy, loss):
                history.kept_epoch = self.steps - 1
                kept = [tensor.detach().clone() for tensor in self.model.parameters]
        with torch.no_grad():
            for tensor, value in zip(self.model.parameters, kept, strict=True):
                tensor.copy_(value)
        return history

    def predict(self, nodes: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self.model.logits(self.model.field(nodes)).argmax(1).cpu().numpy()
