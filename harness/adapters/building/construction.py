"""Making a module from its constructor, with every parameter given a value."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from harness.adapters.building.constructors import Constructor, Sizes
from harness.adapters.calling.graphs import Edges
from harness.adapters.calling.surroundings import surroundings
from harness.adapters.probe_graph import LARGER

_TORCHS_ATTRIBUTES = set(vars(nn.Module()))


@dataclass
class Origin:
    """Kept on a module whose constructor takes the graph, to build it again for another."""

    sizes: Sizes
    random_state: Tensor
    edges: Edges
    graph_buffers: list[str] = field(default_factory=list)  # and not, say, a norm's statistics


def construct(constructor: Constructor, sizes: Sizes, edges: Edges) -> nn.Module:
    origin = Origin(sizes, torch.get_rng_state(), edges)
    with surroundings(constructor.name), _empty_as_nan():
        module = constructor(sizes, edges)
        if not isinstance(module, nn.Module):
            raise TypeError(f"it gives a {type(module).__name__}, which is not an nn.Module")
        _initialise(module)
    if constructor.needs_graph:
        vars(module)["_origin"] = origin
        origin.graph_buffers = list(_graph_buffers(module, _twin(constructor, origin, LARGER)))
        for name in origin.graph_buffers:  # so that loading the kept weights brings no graph back
            _set_transient_buffer(module, name, module.get_buffer(name))
    for parameter in module.parameters():
        if not is_lazy(parameter):  # as the fused optimiser needs them
            parameter.data = parameter.data.contiguous()
    return module.float()


def move_to_graph(module: nn.Module, constructor: Constructor, edges: Edges) -> None:
    """Give it what its constructor makes of another graph. Its parameters stay."""
    origin: Origin = vars(module)["_origin"]
    if origin.edges is edges:
        return
    twin = _twin(constructor, origin, edges).to(edges.index.device, edges.dtype)
    for path, part in twin.named_modules():
        for name, value in vars(part).items():
            if name not in _TORCHS_ATTRIBUTES and not callable(value):
                vars(module.get_submodule(path))[name] = value
    for name in origin.graph_buffers:
        _set_transient_buffer(module, name, twin.get_buffer(name))
    origin.edges = edges


def _twin(constructor: Constructor, origin: Origin, edges: Edges) -> nn.Module:
    """Built with the same sizes and random numbers, for another graph."""
    with torch.random.fork_rng([]), surroundings(constructor.name, edges.dtype, edges.index.device):
        torch.set_rng_state(origin.random_state)
        return constructor(origin.sizes, edges)


def _graph_buffers(module: nn.Module, twin: nn.Module) -> Iterator[str]:
    """Those that differ in a twin, or are left empty as a cache is."""
    for path, part in module.named_modules():
        for attribute, buffer in part._buffers.items():
            name = f"{path}.{attribute}" if path else attribute
            if buffer is None or not buffer.to_dense().equal(twin.get_buffer(name).to_dense()):
                yield name


def _set_transient_buffer(module: nn.Module, name: str, value: Tensor) -> None:
    path, _, attribute = name.rpartition(".")
    module.get_submodule(path).register_buffer(attribute, value, persistent=False)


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
