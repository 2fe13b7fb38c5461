"""torch's fused Adam without the Optimizer class, which takes over a second to import."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.adam import adam

from harness.adapters.implementation import Implementation
from harness.training.batches import Batch
from harness.training.loop import Trainer


def applies(impl: Implementation, trainer: Trainer) -> bool:
    """Exact. A parameter that gets no gradient decays here, but it cannot affect the output."""
    return True


def apply(impl: Implementation, trainer: Trainer) -> Trainer:
    return LeanStep(trainer.network, trainer.task, trainer.batches, trainer.settings)


@dataclass(eq=False)
class LeanStep(Trainer):
    def __post_init__(self) -> None:
        self._groups = [
            _Adam([p for p in group["params"] if p.requires_grad], group["weight_decay"])
            for group in self.parameter_groups()
        ]

    def step(self, batch: Batch) -> None:
        self.network.train()
        loss = self.task.loss(self.network(batch), batch.labels)
        parameters = [parameter for group in self._groups for parameter in group.parameters]
        gradients = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
        for group in self._groups:
            own = [next(gradients).contiguous() for _ in group.parameters]
            group.update(own, self.settings.learning_rate)

    def optimizer_state(self) -> list[Tensor]:
        return [tensor for group in self._groups for tensor in group.state]

    def load_optimizer_state(self, state: list[Tensor]) -> None:
        for tensor, saved in zip(self.optimizer_state(), state, strict=True):
            tensor.copy_(saved)


@dataclass
class _Adam:
    parameters: list[Tensor]
    weight_decay: float

    def __post_init__(self) -> None:
        self._means = [torch.zeros_like(tensor) for tensor in self.parameters]
        self._squares = [torch.zeros_like(tensor) for tensor in self.parameters]
        self._steps = [torch.zeros((), device=tensor.device) for tensor in self.parameters]
        self.state = [*self._means, *self._squares, *self._steps]

    def update(self, gradients: list[Tensor], learning_rate: float) -> None:
        with torch.no_grad():
            adam(
                self.parameters,
                gradients,
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                maximize=False,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                lr=learning_rate,
                weight_decay=self.weight_decay,
            )
