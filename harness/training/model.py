"""The network around a layer: parameters, dropout, bias, merging of heads and activation."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import elu

from harness.data.dataset import Dataset
from harness.layers import Implementation
from harness.training.activation import activate
from harness.training.fields import Field, Hop, input_rows, receptive_hops
from harness.training.masks import SharedMasks
from harness.training.pieces import in_pieces
from harness.training.recipe import Settings
from harness.training.weights import initial_weights
from impls.contract import Layer, Params
from impls.features import SparseRows


class Model:
    def __init__(
        self, impl: Implementation, dataset: Dataset, settings: Settings, masks: SharedMasks
    ) -> None:
        self.impl, self.dataset, self.settings, self.masks = impl, dataset, settings, masks
        self._on_fields = "target_rows" in impl.supports and settings.attention != "global"
        divisible = self._on_fields and "replay" not in impl.supports
        self._layer: Layer = partial(in_pieces, impl.layer) if divisible else impl.layer
        self.shapes = settings.shapes(dataset.features.shape[1], dataset.num_classes)
        like = {"dtype": masks.dtype, "device": masks.device}
        self.weights = [
            {
                name: torch.tensor(value, requires_grad=True, **like)  # type: ignore[arg-type]
                for name, value in initial_weights(settings, shape, depth, masks.seed).items()
            }
            for depth, shape in enumerate(self.shapes)
        ]
        self.parameters = [tensor for layer in self.weights for tensor in layer.values()]
        # Stands in for what the recipe does not learn: a bias, or uniform attention's vectors.
        self._zeros = [
            layer["weight"].new_zeros(layer["weight"].shape[1:]) for layer in self.weights
        ]

    def field(self, nodes: np.ndarray) -> Field:
        """All that is needed to compute these nodes: less, if the layer takes the shortcuts."""
        dataset, settings, device = self.dataset, self.settings, self.masks.device
        if self._on_fields:
            hops, rows = receptive_hops(dataset, nodes, settings.layers, device), None
        else:
            hops = (
                receptive_hops(dataset, np.arange(dataset.num_nodes), 1, device) * settings.layers
            )
            rows = torch.as_tensor(nodes, device=device)
        normalize = settings.normalize_features
        x = input_rows(dataset, hops[0].nodes, normalize, self.masks.dtype, device)
        return Field(hops, x, rows)

    def logits(
        self, field: Field, training: bool = False, attention: list[Tensor] | None = None
    ) -> Tensor:
        """The wanted nodes' class scores. A list for `attention` gets each layer's."""
        x = field.x
        for depth, hop in enumerate(field.hops):
            params = self._params(depth)
            params.return_attention = attention is not None
            if training:
                x = self._drop_input(x, field, depth)
                self._add_masks(params, hop, depth)
            if isinstance(x, SparseRows) and "sparse_features" not in self.impl.supports:
                x = x.to_dense()
            out = self._layer(x, hop.graph, params)
            if attention is not None:
                out, alpha = out
                attention.append(alpha)
            x = self._merge(out.to(self.masks.dtype), depth)
        assert isinstance(x, Tensor)
        return x if field.rows is None else x[field.rows]

    def _params(self, depth: int) -> Params:
        learned, zeros = self.weights[depth], self._zeros[depth]
        vectors = [learned.get(name, zeros) for name in ("att_target", "att_source")]
        if self.settings.tied_attention:
            vectors = [vector.expand_as(zeros).contiguous() for vector in vectors]
        params = Params(learned["weight"], vectors[0], vectors[1], self.settings.negative_slope)
        if "score_biases" in learned:
            params.score_bias = learned["score_biases"].sum(0).expand(len(zeros))
        if self.settings.attention in ("global", "v2"):
            params.attention = self.settings.attention
        if self.settings.attention == "v2":
            params.weight_target = learned.get("weight_target", params.weight)
        return params

    def _drop_input(self, x: Tensor | SparseRows, field: Field, depth: int) -> Tensor | SparseRows:
        rate = self.settings.hidden_dropout if depth else self.settings.input_dropout
        if not rate:
            return x
        inputs, heads, _ = self.shapes[depth]
        copies = heads if self.settings.per_head_dropout else 1
        if isinstance(x, SparseRows):
            keep = self.masks.draw(f"input {depth}", field.entry_places(copies), rate)
            return SparseRows(x.pattern, keep.mul_(x.values))
        shape = (copies, inputs) if copies > 1 else (inputs,)
        keep = self.masks.draw(f"input {depth}", field.hops[depth].places("nodes", *shape), rate)
        return keep * (x[:, None] if copies > 1 else x)

    def _add_masks(self, params: Params, hop: Hop, depth: int) -> None:
        _, heads, features = self.shapes[depth]
        if rate := self.settings.attention_dropout:
            params.dropout = rate
            params.keep = self.masks.draw(f"attention {depth}", hop.places("edges", heads), rate)
        if rate := self.settings.value_dropout:
            where = hop.places("nodes", heads, features)
            params.value_keep = self.masks.draw(f"values {depth}", where, rate)

    def _merge(self, out: Tensor, depth: int) -> Tensor:
        bias = self.weights[depth].get("bias", self._zeros[depth])
        hidden = depth < self.settings.layers - 1
        if hidden and self.settings.hidden_merge == "concat":
            return activate(out, bias)
        mean = (out + bias).mean(1) if len(bias) > 1 else out.squeeze(1) + bias
        return elu(mean) if hidden else mean
