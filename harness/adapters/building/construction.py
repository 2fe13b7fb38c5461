"""Making a module from its constructor, with every parameter given a value."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from harness.adapters.building.constructors import Constructor, Sizes
from harness.adapters.calling.graphs import Edges
from harness.adapters.calling.surroundings import surroundings

_MODULES_OWN = set(vars(nn.Module()))


@dataclass
class Origin:
    """Kept on a module whose constructor takes the graph, to build it again for another."""

    sizes: Sizes
    random_state: Tensor
    edges: Edges


def construct(constructor: Constructor, sizes: Sizes, edges: Edges) -> nn.Module:
    origin = Origin(sizes, torch.get_rng_state(), edges)
    with surroundings(constructor.name), _empty_as_nan():
        module = constructor(sizes, edges)
        if not isinstance(module, nn.Module):
            raise TypeError(f"it gives a {type(module).__name__}, which is not an nn.Module")
        _initialise(module)
    if constructor.needs_graph:
        vars(module)["_origin"] = origin
        for part in filter(_may_hold_graph, module.modules()):  # no kept weights bring it back
            part._non_persistent_buffers_set.update(part._buffers)
    for parameter in module.parameters():
        if not is_lazy(parameter):  # as the fused optimiser needs them
            parameter.data = parameter.data.contiguous()
    return module.float()


def move_to_graph(module: nn.Module, constructor: Constructor, edges: Edges) -> None:
    """Give it what its constructor makes of another graph. Its parameters stay."""
    origin: Origin = vars(module)["_origin"]
    if origin.edges is edges:
        return
    with torch.random.fork_rng([]), surroundings(constructor.name, edges.dtype, edges.index.device):
        torch.set_rng_state(origin.random_state)
        twin = constructor(origin.sizes, edges).to(edges.index.device, edges.dtype)
    parts = dict(module.named_modules())
    for name, new in twin.named_modules():
        state = {key: value for key, value in vars(new).items() if key not in _MODULES_OWN}
        vars(parts[name]).update({key: it for key, it in state.items() if not callable(it)})
        if _may_hold_graph(new):
            parts[name]._buffers.update(new._buffers)
    origin.edges = edges


def _may_hold_graph(module: nn.Module) -> bool:
    """In its buffers. A norm's are its statistics."""
    return not hasattr(module, "track_running_stats")


@contextmanager
def _empty_as_nan() -> Iterator[None]:
    """In its deterministic mode torch fills new memory with NaN, which shows what is never set."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(before or "warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


def _initialise(module: nn.Module) -> None:
    """Some classes leave that to the network that holds them."""
    if _unset(module) and hasattr(module, "reset_parameters"):
        module.reset_parameters()  # type: ignore[operator]
    for name, parameter in _unset(module).items():
        if "bias" in name or name.rpartition(".")[2] == "b":
            nn.init.zeros_(parameter)
        else:
            nn.init.xavier_uniform_(torch.atleast_2d(parameter.data.squeeze()))


def _unset(module: nn.Module) -> dict[str, Tensor]:
    """A parameter may start at zero on purpose, but not all of them."""
    parameters = {name: it for name, it in module.named_parameters() if not is_lazy(it)}
    has_lazy = any(map(is_lazy, module.parameters()))
    if not has_lazy and not any(it.nan_to_num().any() for it in parameters.values()):
        return dict(parameters)
    return {name: it for name, it in parameters.items() if it.isnan().any()}
