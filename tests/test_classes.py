"""A user's class is built and called as its author meant, or else refused."""

import copy
from functools import partial

import pytest
import styles
import torch
from styles import Core, Plain
from torch import nn

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.errors import InputError

NODES = 9
LOOPS = torch.arange(NODES).expand(2, -1)
DIRECTED = torch.cat([torch.tensor([[0, 0, 1, 2, 3, 5, 8, 8], [1, 2, 2, 4, 0, 6, 6, 7]]), LOOPS], 1)
STYLES = [
    *("Plain", "OneHeadWithElu", "HeadsFirstAndBatched", "TotalWidthAndHeadsLast"),
    *("AveragesByDefault", "BiasMaskInATuple", "TrueMeansMasked", "ChannelsFirst"),
    *("SparseAdjacency", "ScipyAdjacency", "NumpyAdjacency", "EdgePairs", "TwoListsAndExtras"),
    *("PygData", "GraphInConstructor", "Configured", "Nameless", "PairOfSizes"),
    *("PassesOnArguments", "ForItsOwnMachine", "WritesToItsArguments", "Lazy", "Uninitialised"),
    pytest.param("DglGraphFirst", marks=pytest.mark.dgl),
]


def found(layer):
    return Implementation.of(layer).module_class


@pytest.mark.parametrize("style", STYLES)
def test_each_style_computes_the_same_gat(style, capsys):
    kind = load_layer(f"styles:{style}").module_class
    module = copy.deepcopy(kind.build(6, 2, 4, slope=0.3, dropout=0.5)).double().eval()
    heads = 1 if style in ("OneHeadWithElu", "Nameless") else 2
    assert module.weight.shape == (6, heads, 4)
    assert module.slope == (0.3 if "slope" in kind.takes else 0.2)
    assert module.rate == (0.5 if "dropout" in kind.takes else 0)

    x = torch.randn(NODES, 6, dtype=torch.float64)
    expected = module.on_edges(x, *DIRECTED)
    expected = expected.mean(1) if kind.averages_heads else expected.flatten(1)
    if style == "OneHeadWithElu":
        expected = nn.functional.elu(expected)
    for _ in range(2):
        torch.testing.assert_close(kind.call(module, x, DIRECTED), expected, rtol=0, atol=1e-12)
    assert kind.runs_in_float64
    assert capsys.readouterr().out == ""


def test_arguments_without_telling_names_are_told_by_what_they_do():
    assert found(styles.Nameless).built_as == "Nameless(m=inputs, o=features, p=dropout, q=slope)"


LIBRARY_LAYERS = [
    *(f"torch_geometric.nn:{name}Conv" for name in ("GAT", "GATv2", "DenseGAT", "Transformer")),
    *(f"torch_geometric.nn:{name}Conv" for name in ("SAGE", "GCN")),
    *(pytest.param(f"dgl.nn:{n}Conv", marks=pytest.mark.dgl) for n in ("GAT", "GATv2", "DotGat")),
]


@pytest.mark.parametrize("spec", LIBRARY_LAYERS)
def test_a_librarys_layer_loads_by_name(spec):
    kind = load_layer(spec).module_class
    x = torch.randn(NODES, 6, requires_grad=True)
    out = kind.call(kind.build(6, 2, 4).eval(), x, DIRECTED)
    assert out.shape == (NODES, 4 if "SAGE" in spec or "GCN" in spec else 8)
    (heard,) = torch.autograd.grad(out[2].sum(), x)
    assert heard.any(1).nonzero().flatten().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "takes", "weight"),
    [
        ("(13, 4, heads=2)", set(), (13, 2, 4)),
        ("(inputs, 2 * features, heads=int(8 / 2))", {"inputs", "features"}, (6, 4, 6)),
        ("(dropout=0.1)", {"inputs", "heads", "features", "slope"}, (6, 5, 3)),
    ],
)
def test_the_users_arguments_are_kept_and_only_what_is_missing_is_added(arguments, takes, weight):
    kind = load_layer(f"styles:Plain{arguments}").module_class
    assert (kind.takes, kind.build(6, 5, 3).weight.shape) == (takes, weight)
    assert kind.input_width(6, 5, 3) == weight[0]


def test_an_instance_is_copied_and_never_changed():
    given = Plain(13, 4, 2)
    before = given.weight.clone()
    kind = found(given)
    module = kind.build(6, 5, 3)
    assert module is not given and kind.input_width(6, 5, 3) == 13
    assert torch.equal(module.weight, before) and torch.equal(given.weight, before)


def test_a_partial_keeps_its_arguments():
    assert found(partial(Plain, heads=4)).build(6, 2, 3).weight.shape == (6, 4, 3)


def test_a_class_with_one_width_gets_one_that_its_heads_divide():
    kind = found(nn.MultiheadAttention)
    assert kind.input_width(6, 2, 4) == 8
    assert kind.call(kind.build(6, 2, 4), torch.randn(NODES, 8), DIRECTED).shape == (NODES, 8)


class NoGraph(Plain):
    def forward(self, x):
        return self.attend(x, x.new_zeros(len(x), len(x)))


class IgnoresItsGraph(Plain):
    def forward(self, x, adj):
        return self.attend(x, adj * 0)


class MultipliesByItsAdjacency(Plain):
    def forward(self, x, adj):
        h = x @ self.weight.flatten(1)
        return (h @ h.T * adj).softmax(1) @ h


class InvertsItsAdjacency(Plain):
    def forward(self, x, adj):
        return self.attend(x, -1e9 * (adj > 0))


class OneSoftmaxOverABiasMask(Plain):
    def forward(self, x, mask):
        h = x @ self.weight.flatten(1)
        return (h @ h.T / 20 + mask).flatten().softmax(0).view(len(x), len(x)) @ h


@pytest.mark.parametrize(
    ("layer", "form"),
    [
        (NoGraph, None),
        (IgnoresItsGraph, "adjacency"),
        (MultipliesByItsAdjacency, "adjacency"),
        (InvertsItsAdjacency, "adjacency"),
        (OneSoftmaxOverABiasMask, "bias_mask"),
    ],
)
def test_a_mistake_is_not_hidden_by_another_form_of_graph(layer, form):
    assert getattr(found(layer).convention.form, "name", None) == form


class Tempered(Plain):
    def __init__(self, in_dim, out_dim, temperature):
        super().__init__(in_dim, out_dim)
        self.temperature = temperature

    def forward(self, x, edge_index):
        return super().forward(x / self.temperature, edge_index)


def test_no_number_is_made_up_for_an_unknown_argument():
    with pytest.raises(InputError) as refusal:
        found(Tempered)
    assert "what temperature is for cannot be told" in str(refusal.value)
    assert "Tempered(in_dim=inputs, out_dim=features, temperature=...)" in str(refusal.value)
    assert "features" in Implementation.of_class(Tempered, "(temperature=2)").module_class.takes


class Teleports(Plain):
    def __init__(self, in_dim, out_dim, alpha=0.1):
        super().__init__(in_dim, out_dim)
        self.alpha = alpha

    def forward(self, x, edge_index):
        h = x @ self.weight.flatten(1)
        return (self.alpha * h).index_add(0, edge_index[1], h[edge_index[0]])


def test_an_alpha_that_is_no_slope_keeps_its_default():
    assert found(Teleports).build(6, 1, 4, slope=0.3).alpha == 0.1


class Broken(Plain):
    def forward(self, x, edge_index):
        return self.on_edges(x, *edge_index).flaten(1)


class WeighsEachNode(Plain):
    def __init__(self, in_dim, out_dim, num_nodes):
        super().__init__(in_dim, out_dim)
        self.scale = nn.Parameter(torch.ones(num_nodes, 1))

    def forward(self, x, edge_index):
        return self.scale * super().forward(x, edge_index)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (Broken, r"no attribute 'flaten' \(test_classes.py, line \d+: return self.on_edges"),
        (WeighsEachNode, "serves only one graph"),
        (Core, "has no forward method"),
        (dict, "is a class, but not a torch.nn.Module"),
    ],
)
def test_what_cannot_be_called_is_refused_with_its_cause(layer, message):
    with pytest.raises(InputError, match=message):
        found(layer)


def test_looking_at_a_class_draws_none_of_the_callers_random_numbers():
    state = torch.get_rng_state()
    found(Plain)
    assert torch.equal(torch.get_rng_state(), state)
