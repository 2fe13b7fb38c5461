"""Attention layers in many styles, with planted faults. They share no code with the checker."""

from dataclasses import dataclass, fields

import torch
from torch import nn
from torch.nn import functional

CONVENTIONS = {
    "model": ["gat", "gat", "gat", "gatv2", "dot"],
    "graph": ["edges", "edges, target first", "rows", "columns"],
    "mask": [-torch.inf, -9e15],
    "epsilon": [0, 1e-16],
    "heads": ["inside", "inside", "one", "list"],
    "merge": ["concat", "concat", "heads last", "mean"],
    "matrix": ["hfi", "ihf", "hif", "ifh"],
    "vectors": ["two", "target first", "source first", "interleaved"],
    "own_target_matrix": [False, False, True],
    "slope": [None, None, 0.2, 0.1],
    "loops": ["none", "safely", "always"],
    "output_bias": [False, True],
    "projection_bias": [False, True],
    "score_bias": [False, True],
    "activation": [nn.Identity, nn.ELU, nn.ReLU, nn.Tanh],
    "residual": ["", "", "before", "after"],
    "norm": [False, False, True],
    "drops": ["attention", "attention", "input attention", "projection", "output", ""],
    "spare_parameter": [False, True],
}
# At most one of each can be planted: they change the same line, or one hides the other.
EXCLUSIVE = [
    {"no-leaky-relu", "default-slope"},
    {"no-leaky-relu", "one-vector"},
    {"no-maximum", "global-maximum", "clipped-scores", "halved-scores"},
    {"softmax-by-source", "softmax-over-all-pairs"},
    {"softmax-over-all-pairs", "global-maximum"},
]


@dataclass(frozen=True)
class Style:
    model: str = "gat"
    graph: str = "edges"
    mask: float = -torch.inf
    epsilon: float = 0
    heads: str = "inside"
    merge: str = "concat"
    matrix: str = "hfi"
    vectors: str = "two"
    own_target_matrix: bool = False
    slope: float | None = None  # if it is fixed
    loops: str = "none"
    output_bias: bool = False
    projection_bias: bool = False
    score_bias: bool = False
    activation: type = nn.Identity
    residual: str = ""
    norm: bool = False
    drops: str = "attention"
    spare_parameter: bool = False
    faults: frozenset = frozenset()

    def possible_faults(self):
        names = ["softmax-by-source", "negated-scores", "no-self-attention", "no-maximum"]
        names += ["global-maximum", "clipped-scores", "halved-scores", "softmax-over-all-pairs"]
        names += ["softmax-per-feature", "no-gradient"]
        if self.drops:
            names += ["dropout-when-evaluating"]
        if self.heads == "inside" and self.merge == "concat":
            names += ["reshaped-heads"]
        if self.model != "dot":
            names += ["default-slope"]
        if self.model != "dot" and self.heads == "inside":
            names += ["shared-vector"]
        if self.model == "gat":
            names += ["one-vector", "no-leaky-relu"]
        if self.model == "gatv2" and self.own_target_matrix:
            names += ["sends-target-projection"]
        return names

    def __repr__(self):
        changed = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        return f"Style({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


def random_style(rng, faults):
    conventions = {name: rng.choice(choices) for name, choices in CONVENTIONS.items()}
    while True:
        planted = frozenset(rng.sample(Style(**conventions).possible_faults(), faults))
        if all(len(planted & group) < 2 for group in EXCLUSIVE):
            return Style(**conventions, faults=planted)


def weights(*shape):
    return nn.Parameter(torch.randn(shape) / 3)


class Projection(nn.Module):
    def __init__(self, style, inputs, heads, features):
        super().__init__()
        sizes, self.order = {"i": inputs, "h": heads, "f": features}, style.matrix
        self.w = weights(*(sizes[axis] for axis in style.matrix))
        self.b = nn.Parameter(torch.zeros(heads, features)) if style.projection_bias else 0

    def forward(self, x):
        return torch.einsum(f"ni,{self.order}->nhf", x, self.w) + self.b


class Heads(nn.Module):
    """From x and edge counts [target, source] to [nodes, heads, features]."""

    def __init__(self, style, inputs, heads, features, slope, drop):
        super().__init__()
        self.style, self.faults, self.drop = style, style.faults, drop
        self.slope = 0.01 if "default-slope" in self.faults else style.slope or slope
        self.p = Projection(style, inputs, heads, features)
        is_dot = style.model == "dot"
        self.q = Projection(style, inputs, heads, features) if style.own_target_matrix else None
        self.r = Projection(style, inputs, heads, features) if is_dot else None
        scorers = 1 if "shared-vector" in self.faults else heads
        self.is_single = style.model == "gatv2" or "one-vector" in self.faults
        if is_dot:
            return
        if self.is_single or style.vectors == "two":
            self.u, self.v = weights(scorers, features), weights(scorers, features)
        else:
            self.u = weights(scorers, 2 * features)
        self.c = nn.Parameter(torch.zeros(scorers, 1)) if style.score_bias else 0

    def vectors(self):
        u = self.u.detach() if "no-gradient" in self.faults else self.u
        if self.is_single or self.style.vectors == "two":
            return u, u if self.is_single else self.v
        if self.style.vectors == "interleaved":
            return u[:, ::2], u[:, 1::2]
        return u.chunk(2, 1)[:: 1 if self.style.vectors == "target first" else -1]

    def scores(self, x, z):
        """[target, source, heads, 1]"""
        own = z if self.q is None else self.q(x)
        if "sends-target-projection" in self.faults:
            own, z = z, own

        def summed(terms):
            return terms if "softmax-per-feature" in self.faults else terms.sum(-1, keepdim=True)

        if self.style.model == "dot":
            key = self.r(x).detach() if "no-gradient" in self.faults else self.r(x)
            return summed(own[:, None] * key) / z.shape[2] ** 0.5
        target, source = self.vectors()
        if self.style.model == "gatv2":
            return summed(functional.leaky_relu(own[:, None] + z, self.slope) * source)
        raw = summed(own * target)[:, None] + summed(z * source) + self.c
        return raw if "no-leaky-relu" in self.faults else functional.leaky_relu(raw, self.slope)

    def forward(self, x, counts):
        z = self.drop(self.p(x), "projection")
        e, counts = self.scores(x, z), counts[..., None, None]
        if "negated-scores" in self.faults:
            e = -e
        if "clipped-scores" in self.faults:
            e = e.clamp(-2, 2)
        e = e.masked_fill(counts == 0, self.style.mask)
        while "halved-scores" in self.faults and e.max() > 10:
            e = e / 2

        axes = (0,) if "softmax-by-source" in self.faults else (1,)
        axes = (0, 1) if "softmax-over-all-pairs" in self.faults else axes
        if "global-maximum" in self.faults:
            e = e - e.max()
        elif "no-maximum" not in self.faults:
            e = e - e.amax(axes, keepdim=True)
        powers = e.exp() * counts
        alpha = self.drop(
            powers / (powers.sum(axes, keepdim=True) + self.style.epsilon), "attention"
        )
        return (alpha * z).sum(1)


class Generated(nn.Module):
    style = Style()

    def __init__(self, in_features, out_features, heads, negative_slope=0.2, dropout=0.0):
        super().__init__()
        style, self.rate = self.style, dropout
        split = [1] * heads if style.heads == "list" else [heads]
        self.parts = nn.ModuleList(
            Heads(style, in_features, count, out_features, negative_slope, self.drop)
            for count in split
        )
        width = out_features * (1 if style.merge == "mean" else heads)
        self.shift = nn.Parameter(torch.zeros(width)) if style.output_bias else 0
        self.side = nn.Linear(in_features, width, bias=False) if style.residual else None
        self.norm = nn.LayerNorm(width) if style.norm else nn.Identity()
        self.activation = style.activation()
        self.spare = nn.Linear(2, 11) if style.spare_parameter else None

    def with_edge_features(self, features):
        return self.spare(features)

    def drop(self, tensor, site):
        is_on = self.training or "dropout-when-evaluating" in self.style.faults
        return functional.dropout(tensor, self.rate, is_on and site in self.style.drops)

    def attend(self, x, counts):
        style, loops = self.style, torch.eye(len(x)).to(x)
        if "no-self-attention" in style.faults:
            counts = counts * (1 - loops)
        elif style.loops != "none":
            counts = counts + loops if style.loops == "always" else counts.maximum(loops)
        x = self.drop(x, "input")
        out = torch.cat([part(x, counts) for part in self.parts], 1)
        if "reshaped-heads" in style.faults:
            out = out.transpose(0, 1)
        if style.merge == "mean":
            out = out.mean(1)
        out = (out.mT if style.merge == "heads last" else out).reshape(len(x), -1) + self.shift
        out = self.activation(self.norm(out + self.side(x) if style.residual == "before" else out))
        return self.drop(out + self.side(x) if style.residual == "after" else out, "output")


class OnEdges(Generated):
    def forward(self, x, edge_index):
        ends = edge_index.flip(0) if self.style.graph == "edges" else edge_index
        counts = x.new_zeros(len(x), len(x)).index_put(tuple(ends), x.new_ones(()), accumulate=True)
        return self.attend(x, counts)


class OnAdjacency(Generated):
    def forward(self, x, adj):
        return self.attend(x, (adj if self.style.graph == "rows" else adj.T).to(x))


def layer_class(style):
    class Layer(OnEdges if style.graph.startswith("edges") else OnAdjacency):
        pass

    class OneHead(Layer):
        def __init__(self, in_features, out_features, negative_slope=0.2, dropout=0.0):
            super().__init__(in_features, out_features, 1, negative_slope, dropout)

    Layer.style = style
    return OneHead if style.heads == "one" else Layer
