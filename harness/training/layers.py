"""A block's layer, as a module that gives [targets, heads, features]."""

import torch
from torch import Tensor, nn

from harness.operators.operator import VECTORS
from harness.training.batches import Subgraph
from harness.training.masks import Masks
from harness.training.weights import InitialWeights
from impls.contract import Features, Layer, Params


class Linear(nn.Module):
    """A layer before or after the graph layers."""

    def __init__(self, initial: InitialWeights) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.from_numpy(initial.of_layer()["weight"]))

    def forward(self, x: Features, subgraph: Subgraph, masks: Masks) -> Tensor:
        return (x @ self.weight.flatten(1)).unsqueeze(1)


class ContractLayer(nn.Module):
    """An operator's parameters, and the implementation's function that computes with them."""

    zeros: Tensor

    def __init__(self, function: Layer, initial: InitialWeights) -> None:
        super().__init__()
        self.function, self.settings, self.plan = function, initial.settings, initial.plan
        for name, value in initial.of_layer().items():
            self.register_parameter(name, nn.Parameter(torch.from_numpy(value)))
        self._names = [name for name, _ in self.named_parameters()]
        self.register_buffer("zeros", torch.zeros(self.plan.shape[1:]), persistent=False)

    def forward(self, x: Features, subgraph: Subgraph, masks: Masks) -> Tensor:
        params = self.params()
        if self.training:
            self._add_masks(params, subgraph, masks)
        return self.function(x, subgraph.graph, params).to(masks.dtype)

    def params(self) -> Params:
        """The contract's tensors, with zeros for a vector that the operator lacks."""
        learned, operator = {name: getattr(self, name) for name in self._names}, self.plan.operator
        tensors: dict = {name: learned.get(name, learned["weight"]) for name in operator.matrices}
        for name in VECTORS:
            tensors[name] = learned.get(name, self.zeros)
            if self.settings.tied_attention:
                tensors[name] = tensors[name].expand_as(self.zeros).contiguous()
        if "score_biases" in learned:
            tensors["score_bias"] = learned["score_biases"].sum(0).expand(len(self.zeros))
        slope = self.settings.negative_slope
        return Params(**tensors, negative_slope=slope, attention=operator.computed_as)

    def _add_masks(self, params: Params, subgraph: Subgraph, masks: Masks) -> None:
        depth, (_, heads, features) = self.plan.depth, self.plan.shape
        if rate := self.settings.attention_dropout:
            params.dropout = rate
            params.keep = masks.draw(f"attention {depth}", subgraph.edge_places(heads), rate)
        if rate := self.settings.value_dropout:
            where = subgraph.node_places(heads, features)
            params.value_keep = masks.draw(f"values {depth}", where, rate)
