"""A user's class in our network, with its own parameters, and the checks that any layer gets."""

import numpy as np
import pytest
import styles
import torch
from conftest import logits, settings, toy
from styles import Plain
from torch import nn

from harness.adapters import memory
from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.agreement import invariants
from harness.errors import InputError
from harness.training.fast import fast_trainer
from harness.training.fit import fit
from harness.training.layers import ContractLayer
from harness.training.module_layer import ModuleLayer
from harness.training.plain import plain_trainer
from impls.features import SparseRows

RECIPE = settings(hidden_heads=2, hidden_features=4, output_heads=2, max_epochs=4)
NODES = np.arange(60)


def style(name):
    return load_layer(f"styles:{name}")


@pytest.mark.parametrize(
    "name",
    [
        *("Plain", "OneHeadWithElu", "AveragesByDefault", "TotalWidthAndHeadsLast", "Lazy"),
        *("GraphInConstructor", "AgainstTheEdges", "AlwaysAddsLoops"),
    ],
)
def test_with_the_same_weights_each_style_is_our_own_gat_on_a_directed_graph(name):
    theirs = plain_trainer(style(name), toy(), RECIPE, 0, torch.float64)
    ours = plain_trainer(load_layer("handwritten"), toy(), RECIPE, 0, torch.float64)
    pairs = zip(theirs.network.find(ModuleLayer), ours.network.find(ContractLayer), strict=True)
    for own, layer in pairs:
        layer.weight.data = torch.cat([part.weight for part in own.parts], 1)
        vectors = torch.cat([part.vectors for part in own.parts], 1)
        layer.att_target.data, layer.att_source.data = vectors
    torch.testing.assert_close(logits(theirs, NODES), logits(ours, NODES), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "name", ["OneHeadWithElu", "Lazy", "Uninitialised", "AllZeros", "DrawsFromNumpy"]
)
def test_every_parameter_trains_and_a_seed_fixes_the_run(name):
    impl = style(name)
    start = plain_trainer(impl, toy(), RECIPE, 1).network.state_dict()
    first, again, other = (fit(impl, toy(), RECIPE, seed) for seed in (1, 1, 2))
    assert first.history.loss == again.history.loss != other.history.loss
    trained = first.trainer.network.state_dict()
    assert len(trained) >= 6 and not any(torch.equal(start[key], trained[key]) for key in trained)


class UsesItsInputInManyWays(Plain):
    def __init__(self, in_dim, out_dim):
        super().__init__(in_dim, out_dim)
        self.linear = nn.Linear(in_dim, out_dim)

    def forward(self, x, edge_index):
        weight = self.linear.weight.T
        products = self.linear(x) + x.mm(weight) + x @ weight + (x + 1) @ weight
        return super().forward(x, edge_index).add_(products) + (x @ weight[:, 0])[:, None]


@pytest.mark.parametrize(
    "layer",
    [
        *(styles.DrawsFromNumpy, styles.GraphInConstructor, styles.WritesToItsArguments),
        UsesItsInputInManyWays,
    ],
)
def test_the_speed_tricks_change_nothing(layer):
    impl, losses = Implementation.of(layer), []
    for make in plain_trainer, fast_trainer:
        trainer = make(impl, toy(density=0.05), RECIPE, 0, torch.float64)
        torch.manual_seed(0)
        losses.append(trainer.fit().loss)
    np.testing.assert_allclose(*losses, rtol=0, atol=1e-12)


def test_sparse_features_are_multiplied_as_such_where_the_class_allows(monkeypatch):
    products, multiply = [], SparseRows.__matmul__
    monkeypatch.setattr(SparseRows, "__matmul__", lambda *it: products.append(1) or multiply(*it))
    trainer = fast_trainer(Implementation.of(UsesItsInputInManyWays), toy(density=0.05), RECIPE, 0)
    logits(trainer, NODES)
    assert len(products) == 2 * 3  # heads, and products of x itself with a matrix


def test_it_gets_the_recipes_rates_and_its_real_modes():
    recipe = settings(negative_slope=0.1, attention_dropout=0.3, input_dropout=0.0, layers=1)
    trainer = plain_trainer(style("Plain"), toy(), recipe, 0)
    (module,) = trainer.network.find(ModuleLayer)[0].parts
    assert (module.slope, module.rate) == (0.1, 0.3)
    assert torch.equal(logits(trainer, NODES), logits(trainer, NODES))
    assert not torch.equal(logits(trainer, NODES, True), logits(trainer, NODES, True))


def test_an_activation_or_bias_of_its_own_is_not_applied_twice():
    def hidden(impl):
        block = fast_trainer(impl, toy(), RECIPE, 0, tricks=[]).network.blocks[0]
        return block.plan.activation, block.merge.bias is not None

    assert hidden(style("Plain")) == ("elu", True)
    assert hidden(style("FixedRelu")) == ("none", False)
    assert hidden(load_layer("torch_geometric.nn:GATConv")) == ("elu", False)
    assert any(
        "ends in ReLU" in note for note in invariants.check(style("FixedRelu"), RECIPE).notes
    )


class HeadsInAList(nn.Module):
    def __init__(self, in_dim, out_dim, num_heads):
        super().__init__()
        self.heads = [Plain(in_dim, out_dim) for _ in range(num_heads)]

    def forward(self, x, edge_index):
        return torch.cat([head(x, edge_index) for head in self.heads], 1)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("styles:Plain(7, 4)", r"always takes 7 columns.*Plain\(inputs, features, heads=heads\)"),
        ("styles:Plain(inputs, 5)", "gives 5 columns, not 4"),
        ("torch.nn:MultiheadAttention", "set linear_before = 1 and linear_after = 1"),
        (HeadsInAList, r"parameters\(\) lacks, so it would never be trained"),
        (Plain(20, 4), "give its class instead"),
    ],
)
def test_what_cannot_be_stacked_is_refused_with_a_remedy(layer, message):
    impl = load_layer(layer) if isinstance(layer, str) else Implementation.of(layer)
    with pytest.raises(InputError, match=message):
        plain_trainer(impl, toy(), RECIPE, 0).epoch()


def test_a_graph_too_large_for_all_pairs_is_refused_but_not_for_edges():
    large = toy(nodes=200_000, features=4)
    with pytest.raises(InputError, match=r"all pairs of nodes, .* GiB for 200,000 nodes"):
        plain_trainer(style("Plain"), large, RECIPE, 0).epoch()
    on_edges = load_layer("torch_geometric.nn:GATConv").module_class
    assert memory._bytes_kept_per_pair(on_edges, (4, 2, 4)) == 0


def test_the_dense_graph_is_made_once():
    seen = []

    class Watching(Plain):
        def forward(self, x, adj):
            seen.append(adj)
            return self.on_adjacency(x, adj)

    trainer = plain_trainer(Implementation.of(Watching), toy(), RECIPE, 0)
    seen.clear()
    trainer.fit()
    assert len(seen) == 16 and all(adj is seen[0] for adj in seen)


class DropsWhenEvaluating(Plain):
    def forward(self, x, edge_index):
        return nn.functional.dropout(super().forward(x, edge_index), 0.2)


class KnowsNodeNumbers(Plain):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index) + torch.arange(len(x))[:, None] / 100


class KnowsEdgeNumbers(Plain):
    def forward(self, x, edge_index):
        source, target = edge_index
        weights = torch.linspace(0, 1, len(source))[:, None]
        return super().forward(x.index_add(0, target, weights * x[source]), edge_index)


class HasASpare(Plain):
    def __init__(self, in_dim, out_dim):
        super().__init__(in_dim, out_dim)
        self.spare = nn.Linear(2, 2, bias=False)


@pytest.mark.parametrize(
    ("layer", "rung", "detail"),
    [
        (DropsWhenEvaluating, "repeats", "two evaluations differ"),
        (KnowsNodeNumbers, "node order", "numbering the nodes anew"),
        (KnowsEdgeNumbers, "edge order", "shuffling the edges"),
        (HasASpare, "gradients", "no gradient reaches spare.weight"),
    ],
)
def test_each_invariant_catches_its_own_fault_and_no_other(layer, rung, detail):
    (failure,) = invariants.check(Implementation.of(layer), RECIPE).failures
    assert failure.name == rung and detail in failure.detail


def test_a_shortcut_that_a_function_declares_falsely_is_caught():
    plain = load_layer("handwritten").layer

    def centred(x, graph, params):
        return plain(x - x.mean(0), graph, params)

    findings = invariants.check(Implementation(centred, frozenset({"target_rows"})), RECIPE)
    assert [rung.name for rung in findings.failures] == ["shortcuts"]


@pytest.mark.parametrize(
    "spec", ["torch_geometric.nn:TransformerConv", "torch_geometric.nn:GCNConv", "handwritten"]
)
def test_sound_layers_that_are_not_gat_pass_too(spec):
    findings = invariants.check(load_layer(spec), RECIPE, toy())
    assert [rung.status for rung in findings.rungs] == ["passed"] * 5
