"""The experiments behind a Stacking. Each builds new modules, since one may cache its graph."""

from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn

from harness.adapters.behaviour import (
    all_seeded,
    are_alike,
    influence,
    last_activation,
    scramble,
    seeded_output,
)
from harness.adapters.calling.edge_habits import EdgeHabits
from harness.adapters.calling.graphs import Edges
from harness.adapters.modules import PROBE_SIZES, ModuleClass
from harness.adapters.probe_graph import FIRST_COMPONENT, PROBE, RENUMBERED

SHAPE = PROBE_SIZES[:3]


def activation(module_class: ModuleClass) -> str:
    """That it ends in, or nothing."""
    module, x = _module(module_class), _features(module_class)
    return last_activation(module_class.call(module, x, PROBE.index))


def has_bias(module_class: ModuleClass) -> bool:
    zeros = torch.zeros_like(_features(module_class))
    return bool(module_class.call(_module(module_class), zeros, PROBE.index).any())


def edge_habits(module_class: ModuleClass) -> EdgeHabits:
    return EdgeHabits(_reverses_edges(module_class), _adds_self_loops(module_class))


def is_bound_when_built(module_class: ModuleClass) -> bool:
    """As when it holds its constructor's graph in a closure, or is both lazy and cached."""
    return _is_stale(module_class, _module(module_class))


def keeps_first_graph(module_class: ModuleClass) -> bool:
    module = _module(module_class)
    _output(module_class, module, PROBE)
    return _is_stale(module_class, module)


def mixes_graphs(module_class: ModuleClass) -> bool:
    """Whether a component gets other outputs alone than as a part of PROBE."""
    with suppress(Exception):
        alone = _output(module_class, _module(module_class), FIRST_COMPONENT)
        together = _output(module_class, _module(module_class), PROBE)
        return not are_alike(alone, together[: len(alone)])
    return True


def _reverses_edges(module_class: ModuleClass) -> bool:
    """On edges from each node to those with higher numbers."""
    upward = PROBE.index[:, PROBE.index[0] <= PROBE.index[1]]
    function = partial(module_class.call, _module(module_class), edge_index=upward)
    moves = influence(function, _features(module_class))
    source, target = upward[:, upward[0] != upward[1]]
    return bool(moves[source, target].sum() > 2 * moves[target, source].sum())


def _adds_self_loops(module_class: ModuleClass) -> bool:
    """A second loop takes a share from a node's neighbours, but is lost on a lone node: node 0."""
    source, target = PROBE.index
    links = PROBE.index[:, (source != target) & (source != 0) & (target != 0)]
    with_loops = torch.cat([links, torch.arange(PROBE.nodes).expand(2, -1)], 1)
    looped = _output(module_class, _module(module_class), Edges(with_loops, PROBE.nodes))
    with suppress(Exception):  # some refuse a node with no edge
        bare = _output(module_class, _module(module_class), Edges(links, PROBE.nodes))
        return are_alike(bare[0], looped[0]) and not are_alike(bare[1:], looped[1:])
    return False


def _is_stale(module_class: ModuleClass, module: nn.Module) -> bool:
    """Whether it differs on a new graph from modules that know no other, where those agree."""
    first, second = (
        _output(module_class, _module(module_class, RENUMBERED), RENUMBERED) for _ in range(2)
    )
    actual = _output(module_class, module, RENUMBERED)
    return are_alike(first, second) and not are_alike(actual, first)


def _module(module_class: ModuleClass, built_on: Edges = PROBE) -> nn.Module:
    """With the same weights each time."""
    with all_seeded(0):
        module = module_class.build(*SHAPE, graph=built_on).eval()
    torch.default_generator.manual_seed(1)
    return scramble(module)


def _features(module_class: ModuleClass) -> Tensor:
    columns = module_class.input_width(*SHAPE)
    return torch.randn(PROBE.nodes, columns, generator=torch.Generator().manual_seed(2))


def _output(module_class: ModuleClass, module: nn.Module, graph: Edges) -> Tensor:
    function = partial(module_class.call, module, edge_index=graph.index)
    return seeded_output(function, _features(module_class)[: graph.nodes])
