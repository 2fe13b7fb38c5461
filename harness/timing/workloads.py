"""The work that each case times."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.adapters.loading import load_layer
from harness.data.dataset import Dataset
from harness.errors import InputError
from harness.timing import graphs
from harness.timing.plan import (
    BASELINE,
    DENSE_PEER,
    DROP_IN,
    MODULES,
    WHOLE_EPOCH,
    Case,
    Plan,
    Synthetic,
)
from harness.training.architecture import BlockPlan, Shape, graph_shapes
from harness.training.batches import Subgraph
from harness.training.fast import fast_trainer
from harness.training.layers import ContractLayer
from harness.training.masks import Masks, TorchMasks
from harness.training.module_layer import ModuleLayer
from harness.training.plain import plain_trainer
from harness.training.weights import InitialWeights
from impls.contract import Graph

Work = Callable[[], object]  # may return an int: the number of epochs that it ran
MAX_TENSOR_BYTES = 1 << 29  # a dense mask holds about seven such tensors at its peak


def prepare(plan: Plan, case: Case, dataset: Dataset) -> Work:
    """Raises InputError, before allocating, for a case that is too large."""
    work = _work(plan, case, dataset)
    if plan.device == "cpu":
        return work

    def synchronised() -> object:
        result = work()
        torch.cuda.synchronize(plan.device)
        return result

    return synchronised


def _work(plan: Plan, case: Case, dataset: Dataset) -> Work:
    settings, device = plan.settings, plan.device
    if case.measure == "layer":
        return _layer_alone(plan, case.impl, dataset)
    if case.impl in (BASELINE, DROP_IN):
        from harness.timing.stock import StockScript

        return StockScript(dataset, settings, device, drops_in=case.impl == DROP_IN).epoch
    impl = load_layer(case.impl)
    if case.measure == "run":
        return lambda: len(fast_trainer(impl, dataset, settings, 0, device=device).fit().loss)
    if case.measure in ("epoch", WHOLE_EPOCH):
        return fast_trainer(impl, dataset, settings, 0, device=device).epoch
    stock = plain_trainer(impl.stock(), _dense(dataset), settings, 0, device=device)
    stock.network.masks = TorchMasks(0, torch.float32, device)
    is_step = case.measure == "step"
    batch = stock.batches.train[0] if is_step else stock.batches.val
    for shape in graph_shapes(settings, dataset.features.shape[1], dataset.num_classes):
        _check_size(case.impl, len(batch.x), shape, settings.attention)
    return partial(stock.step if is_step else stock.validate, batch)


_dense = lru_cache(maxsize=1)(Dataset.with_dense_features)


def _check_size(spec: str, nodes: int, shape: Shape, attention: str) -> None:
    if spec == DENSE_PEER:
        spec, attention = "dense", "v2"  # its messages are N x N too, as GATv2's scores are
    if spec in MODULES:
        return
    count = getattr(load_layer(spec).layer, "stock_tensor_size", None)
    size = 4 * count(nodes, shape.heads, shape.features, attention) if count else 0
    if size > MAX_TENSOR_BYTES:
        limit = f"the limit is {MAX_TENSOR_BYTES / 2**30:g}"
        raise InputError(f"its N x N form needs {size / 2**30:,.1f} GiB per tensor; {limit}")


def _layer_alone(plan: Plan, spec: str, dataset: Dataset) -> Work:
    """The first layer, forward and backward, without dropout."""
    is_generated = plan.graph is not None and plan.graph.kind != "cora"
    arrays = (
        generated(plan.graph)
        if is_generated
        else (_dense(dataset).features, dataset.edges_with_loops)
    )
    x, edge_index = (torch.as_tensor(array, device=plan.device) for array in arrays)
    if plan.graph:
        shape = Shape(x.shape[1], plan.graph.heads, plan.graph.features)
    else:
        shape = graph_shapes(plan.settings, x.shape[1], dataset.num_classes)[0]
    _check_size(spec, len(x), shape, (plan.graph or plan.settings).attention)

    if plan.graph and spec in MODULES:
        from harness.timing.peers import module_layer

        forward, learned = module_layer(spec, plan.graph, x, edge_index)
    else:
        forward, learned = _one_layer(plan, spec, x, edge_index, shape)
    if is_generated:  # as a hidden layer; a data set's features need no gradient
        learned.append(x.requires_grad_())
    direction = x.new_ones(len(x) * shape.heads * shape.features)

    def work() -> None:
        out = forward()
        torch.autograd.grad(out, learned, direction.view(out.shape), allow_unused=True)

    return work


@lru_cache(maxsize=2)
def generated(graph: Synthetic) -> tuple:
    return graphs.generate(graph)


def _one_layer(
    plan: Plan, spec: str, x: Tensor, edge_index: Tensor, shape: Shape
) -> tuple[Callable, list]:
    bare: dict[str, Any] = {"tied_attention": False, "score_biases": 0}
    if plan.graph:
        bare |= {"attention": plan.graph.attention, "share_weights": False}
    else:
        bare["attention"] = plan.settings.operator.computed_as
    settings = plan.settings.model_copy(update=bare)
    initial = InitialWeights(settings, BlockPlan(0, settings.operator, shape, dropout=0), seed=0)
    impl = load_layer(spec)
    if impl.module_class:
        own = ModuleLayer(impl.module_class, settings, initial.plan, seed=0).to(x).eval()
        nodes, edges = np.arange(len(x)), np.arange(edge_index.shape[1])
        whole, masks = Subgraph(Graph(edge_index, len(x)), nodes, edges), Masks(0, x.dtype, "cpu")
        return partial(own, x, whole, masks), [it for it in own.parameters() if it.requires_grad]
    layer = ContractLayer(impl.stock().layer, initial).to(x)
    graph, params = Graph(edge_index, len(x)), layer.params()
    return lambda: layer.function(x, graph, params), list(layer.parameters())
