"""The training loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from harness.training.batches import Batch, Batches
from harness.training.model import Network
from harness.training.settings import Settings
from harness.training.stopping import Stopping
from harness.training.task import Task


@dataclass
class History:
    """On the validation nodes, after each epoch."""

    score: list[float] = field(default_factory=list)
    loss: list[float] = field(default_factory=list)
    kept_epoch: int = 0
    kept_weights: dict[str, Tensor] = field(default_factory=dict, compare=False, repr=False)


@dataclass(eq=False)
class Trainer:
    network: Network
    task: Task
    batches: Batches
    settings: Settings

    def fit(
        self, so_far: History | None = None, after_epoch: Callable[[History], None] = lambda _: None
    ) -> History:
        """Train until the recipe stops, and leave the network with the kept weights."""
        stopping, history = Stopping(self.settings), so_far or History()
        for score, loss in zip(history.score, history.loss, strict=True):
            stopping.keeps(score, loss)
        while not stopping.done:
            score, loss = self.epoch()
            history.score.append(score)
            history.loss.append(loss)
            if not math.isfinite(loss):
                epochs = len(history.loss)
                raise FloatingPointError(f"the validation loss is {loss} after epoch {epochs}")
            if stopping.keeps(score, loss):
                history.kept_epoch = len(history.loss) - 1
                weights = self.network.state_dict()
                history.kept_weights = {name: tensor.clone() for name, tensor in weights.items()}
            after_epoch(history)
        self.network.load_state_dict(history.kept_weights)
        return history

    def epoch(self) -> tuple[float, float]:
        """Train on every batch, and give the validation score and loss."""
        masks = self.network.masks
        for batch in self.batches.of_epoch(masks.seed, masks.step):
            self.step(batch)
            masks.advance()
        score, loss = self.validate(self.batches.val).tolist()
        return score, loss

    def step(self, batch: Batch) -> None:
        self.network.train()
        self.optimizer.zero_grad()
        loss = self.task.loss(self.network(batch), batch.labels)
        loss.backward()
        self.optimizer.step()

    def validate(self, batch: Batch) -> Tensor:
        return self.task.score_and_loss(self.logits(batch), batch.labels)

    def logits(self, batch: Batch) -> Tensor:
        self.network.eval()
        with torch.no_grad():
            return self.network(batch)

    @cached_property
    def optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameter_groups(), self.settings.learning_rate)

    def optimizer_state(self) -> Any:
        return self.optimizer.state_dict()

    def load_optimizer_state(self, state: Any) -> None:
        self.optimizer.load_state_dict(state)

    def parameter_groups(self) -> list[dict[str, Any]]:
        decay = self.settings.weight_decay
        if self.settings.decay_on == "all":
            return [{"params": list(self.network.parameters()), "weight_decay": decay}]
        return [
            {"params": list(self.network.blocks[:1].parameters()), "weight_decay": decay},
            {"params": list(self.network.blocks[1:].parameters()), "weight_decay": 0.0},
        ]
