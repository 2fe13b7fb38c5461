"""Small experiments on a module. None of them assumes that it is right."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

Function = Callable[[Tensor], Tensor]
# By the names of autograd's steps.
ACTIVATIONS = {
    "Elu": "ELU",
    "Relu": "ReLU",
    "LeakyRelu": "LeakyReLU",
    "PreluKernel": "PReLU",
    "Gelu": "GELU",
    "Silu": "SiLU",
    "Tanh": "tanh",
    "Sigmoid": "a sigmoid",
}
SOFTMAX = re.compile("Softmax|^ExpBackward")
REARRANGEMENTS = {
    *("View", "UnsafeView", "ReshapeAlias", "Clone", "ToCopy", "Squeeze", "Unsqueeze", "Select"),
    *("Permute", "Transpose", "T", "Cat", "Stack", "Mean", "Alias", "AsStrided"),
}


@contextmanager
def experimenting() -> Iterator[None]:
    """With the same random numbers each time, and no trace left on the caller's."""
    with torch.random.fork_rng([]), torch.enable_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.default_generator.manual_seed(0)
        yield


def scramble(module: nn.Module) -> nn.Module:
    """So that no parameter that starts at zero hides what it does."""
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.is_floating_point():
                parameter.normal_(std=max(parameter.shape, default=1) ** -0.5)
    return module


def seeded(function: Function, x: Tensor, seed: int = 0) -> Tensor:
    """Some modules drop entries even when they evaluate."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return function(x.clone()).detach()


def influence(function: Function, x: Tensor) -> Tensor:
    """[targets, sources]: how far each node's output moves when another's features do."""
    before, columns = seeded(function, x), []
    for node in range(len(x)):
        moved = x.clone()
        moved[node] += torch.randn_like(moved[node])
        columns.append((seeded(function, moved) - before).abs().amax(1))
    return torch.stack(columns, dim=1)


def are_alike(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-4, atol=1e-5)


def steps(output: Tensor, stop_at_softmax: bool = False) -> Iterator[Any]:
    """Autograd's record of the operations that led to it."""
    waiting, seen = [output.grad_fn], set()
    while waiting:
        step = waiting.pop()
        if step is not None and step not in seen:
            seen.add(step)
            yield step
            if not (stop_at_softmax and SOFTMAX.search(step.name())):
                waiting += [earlier for earlier, _ in step.next_functions]


def slopes(output: Tensor, stop_at_softmax: bool = False) -> list[float]:
    """Of its LeakyReLUs."""
    found = steps(output, stop_at_softmax)
    return [it._saved_negative_slope for it in found if hasattr(it, "_saved_negative_slope")]


def only_scores_with(slope: float, output: Tensor) -> bool:
    """Whether it has a LeakyReLU of this slope, which reaches it only through a softmax."""
    return slope in slopes(output) and slope not in slopes(output, stop_at_softmax=True)


def has_softmax(output: Tensor) -> bool:
    return any(SOFTMAX.search(step.name()) for step in steps(output))


def last_activation(output: Tensor) -> str:
    """That which made the output, if one did and its entries were only moved about since."""
    step = output.grad_fn
    while step is not None:
        name = step.name().partition("Backward")[0]
        if name not in REARRANGEMENTS:
            return ACTIVATIONS.get(name, "")
        step = step.next_functions[0][0]
    return ""


def unregistered(module: nn.Module, output: Tensor) -> tuple[tuple[int, ...], ...]:
    """The shapes of the trainable tensors behind an output that no optimiser would be given."""
    known = set(module.parameters())
    leaves = [step.variable for step in steps(output) if hasattr(step, "variable")]
    return tuple(
        tuple(it.shape) for it in leaves if isinstance(it, nn.Parameter) and it not in known
    )
