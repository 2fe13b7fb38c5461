"""The conventions around a layer's attention. The oracle follows them, so they never fail it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from harness.agreement.probes import AXES, Probe, select
from harness.training.architecture import Shape
from impls.contract import Graph, Layer, Params

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {  # of [nodes, outputs]
    "none": lambda out: out,
    "ELU": functional.elu,
    "ReLU": functional.relu,
    **{
        f"LeakyReLU({slope})": partial(functional.leaky_relu, negative_slope=slope)
        for slope in (0.01, 0.1, 0.2, 0.25, 0.3)
    },
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "GELU": functional.gelu,
    "SiLU": functional.silu,
    "SELU": functional.selu,
    "Mish": functional.mish,
    "softplus": functional.softplus,
    "softmax": partial(functional.softmax, dim=1),
    "log-softmax": partial(functional.log_softmax, dim=1),
    "L2 norm": functional.normalize,
    "layer norm": lambda out: functional.layer_norm(out, out.shape[1:]),
}


class Added(NamedTuple):
    """Biases and residuals, each of [nodes or 1, heads or 1, features]."""

    before_activation: tuple[Tensor, ...] = ()
    after_activation: tuple[Tensor, ...] = ()


@dataclass(frozen=True, eq=False)
class Frame:
    size: Shape | None = None  # if it has just one; smaller probes are padded with zeros
    slope: float | None = None  # likewise
    ties: Mapping[str, str] = field(default_factory=dict)  # matrices that are another one
    query_scale: float = 1.0  # for a dot product that is not divided by sqrt(features)
    merge: Literal["concat", "mean", "sum"] = "concat"
    heads_last: bool = False  # its output's columns run over features, then heads
    activation: str = "none"
    activates_each_head: bool = False  # before they are merged
    skip: str = ""  # the field of Added that its input joins unchanged, if any
    skip_heads_last: bool = False

    @property
    def is_of_class(self) -> bool:
        """A function in the contract takes any size."""
        return self.size is not None

    def fit(self, probe: Probe) -> Probe:
        """The nearest probe that such a layer can be given."""
        sizes = probe.params.weight.shape
        for axis, size, most in zip("ihf", sizes, self.size or sizes, strict=True):
            if size > most:
                probe = select(probe, axis, torch.arange(size) < most)
        if self.slope is None and not self.ties:
            return probe
        return replace(probe, params=self.followed(probe.params))

    def around(self, attention: Layer) -> Layer:
        """A layer that has these conventions around the given attention."""
        if self is BARE:
            return attention

        def framed(x: Tensor, graph: Graph, params: Params) -> Tensor:
            return self.finish(attention(x, graph, self.scaled(params)), x)

        return self.padded(framed)

    def padded(self, layer: Layer) -> Layer:
        """A layer of this frame's size as one of any smaller size. Merged heads are repeated."""

        def smaller(x: Tensor, graph: Graph, params: Params) -> Tensor:
            _, heads, features = params.weight.shape
            params = self.followed(params)
            if self.size and self.size != params.weight.shape:
                sizes = dict(zip("ihf", self.size, strict=True))
                given = {name: getattr(params, name) for name in AXES}
                tensors = {k: _pad(v, AXES[k], sizes) for k, v in given.items() if v is not None}
                x, params = _pad(x, "ni", sizes), replace(params, **tensors)  # type: ignore[arg-type]
            return layer(x, graph, params)[:, :heads, :features].expand(-1, heads, -1)

        return smaller

    def finish(self, heads: Tensor, x: Tensor, added: Added = Added()) -> Tensor:  # noqa: B008
        """From the attention's result to the output: [nodes, heads or 1, features]."""
        if self.skip:
            own = self._split(x, self.skip_heads_last)
            added = added._replace(**{self.skip: (*getattr(added, self.skip), own)})
        terms = [heads, *added.before_activation]
        if not self.activates_each_head:
            terms = [self._merged(term) for term in terms]
        total = sum(terms[1:], terms[0])
        activated = self._merged(ACTIVATIONS[self.activation](total.flatten(1)).view_as(total))
        return sum(map(self._merged, added.after_activation), activated)

    def by_head(self, columns: Tensor) -> Tensor:
        """[nodes, outputs] as [nodes, heads or 1, features]."""
        return self._split(columns, self.heads_last)

    def _split(self, columns: Tensor, heads_last: bool) -> Tensor:
        assert self.size
        if heads_last:
            return columns.unflatten(1, (self.size.features, -1)).transpose(1, 2)
        return columns.unflatten(1, (-1, self.size.features))

    def _merged(self, heads: Tensor) -> Tensor:
        if self.merge == "concat":
            return heads
        return heads.mean(1, keepdim=True) if self.merge == "mean" else heads.sum(1, keepdim=True)

    def scaled(self, params: Params) -> Params:
        """With queries that make the oracle's dot products those of such a layer."""
        if self.query_scale == 1 or params.weight_target is None:
            return params
        return replace(params, weight_target=params.weight_target * self.query_scale)

    def followed(self, params: Params) -> Params:
        """With the slope and the tied matrices that such a layer has, whatever it is given."""
        tied = {name: getattr(params, other) for name, other in self.ties.items()}
        slope = params.negative_slope if self.slope is None else self.slope
        return replace(params, negative_slope=slope, **tied)


BARE = Frame()  # of a function in the contract


def _pad(tensor: Tensor, axes: str, sizes: dict[str, int]) -> Tensor:
    missing = [sizes.get(axis, size) - size for axis, size in zip(axes, tensor.shape, strict=True)]
    return functional.pad(tensor, [side for count in missing[::-1] for side in (0, count)])
