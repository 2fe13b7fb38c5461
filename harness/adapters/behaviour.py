"""Ways to measure what a module does. None of them assumes that it is right."""

import random
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

Function = Callable[[Tensor], Tensor]
# By the names of autograd's nodes.
ACTIVATIONS = {
    "Elu": "ELU",
    "Relu": "ReLU",
    "LeakyRelu": "LeakyReLU",
    "PreluKernel": "PReLU",
    "Gelu": "GELU",
    "Silu": "SiLU",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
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


@contextmanager
def all_seeded(seed: int) -> Iterator[None]:
    """Whichever generator a constructor draws from, it shifts no other draw."""
    numpys, pythons = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng([]):
            for reseed in (torch.default_generator.manual_seed, np.random.seed, random.seed):
                reseed(seed)
            yield
    finally:
        np.random.set_state(numpys)
        random.setstate(pythons)


def scramble(module: nn.Module) -> nn.Module:
    """So that no parameter that starts at zero hides what it does."""
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.is_floating_point():
                parameter.normal_(std=max(parameter.shape, default=1) ** -0.5)
    return module


def seeded_output(function: Function, x: Tensor, seed: int = 0) -> Tensor:
    """Some modules drop entries even when they evaluate."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return function(x.clone()).detach()


def influence(function: Function, x: Tensor) -> Tensor:
    """[targets, sources]: how far each node's output moves when another's features do."""
    before, columns = seeded_output(function, x), []
    for node in range(len(x)):
        moved = x.clone()
        moved[node] += torch.randn_like(moved[node])
        columns.append((seeded_output(function, moved) - before).abs().amax(1))
    return torch.stack(columns, dim=1)


def are_alike(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-4, atol=1e-5)


def _autograd_nodes(output: Tensor, stop_at_softmax: bool = False) -> Iterator[Any]:
    """The operations that led to it."""
    waiting, seen = [output.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            yield node
            if not (stop_at_softmax and SOFTMAX.search(node.name())):
                waiting += [earlier for earlier, _ in node.next_functions]


def slopes(output: Tensor, stop_at_softmax: bool = False) -> list[float]:
    """Of its LeakyReLUs."""
    nodes = _autograd_nodes(output, stop_at_softmax)
    return [node._saved_negative_slope for node in nodes if hasattr(node, "_saved_negative_slope")]


def only_scores_with(slope: float, output: Tensor) -> bool:
    """Whether it has a LeakyReLU of this slope, which reaches it only through a softmax."""
    return slope in slopes(output) and slope not in slopes(output, stop_at_softmax=True)


def has_softmax(output: Tensor) -> bool:
    return any(SOFTMAX.search(node.name()) for node in _autograd_nodes(output))


def last_activation(output: Tensor) -> str:
    """That which made the output, if one did and its entries were only moved about since."""
    node = output.grad_fn
    while node is not None:
        name = node.name().partition("Backward")[0]
        if name not in REARRANGEMENTS:
            return ACTIVATIONS.get(name, "")
        node = node.next_functions[0][0]
    return ""


def parameters_behind(output: Tensor) -> list[nn.Parameter]:
    """Those that it has a gradient for."""
    leaves = [node.variable for node in _autograd_nodes(output) if hasattr(node, "variable")]
    return [leaf for leaf in leaves if isinstance(leaf, nn.Parameter)]
