"""Training on batches of whole graphs, and on several labels a node."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import weights
from hypothesis import given
from hypothesis import strategies as st
from several import narrow_ppi, toy_graphs
from sklearn.metrics import f1_score, roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits, elu
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv

from harness.adapters.loading import load_layer
from harness.errors import InputError
from harness.training.architecture import plan_blocks
from harness.training.evaluate import evaluate, majority
from harness.training.fast import fast_trainer
from harness.training.fit import fit
from harness.training.groups import Groups
from harness.training.metrics import METRICS
from harness.training.plain import plain_trainer
from harness.training.recipe import built_in, load_recipe
from impls import BUILT_IN


def as_pyg(data):
    whole = Data(
        x=torch.tensor(data.features).double(),
        edge_index=torch.tensor(data.edges),
        y=torch.tensor(data.labels).double(),
    )
    return [whole.subgraph(torch.tensor(data.graphs == g)) for g in range(data.graphs.max() + 1)]


def pyg_conv(ours, concat):
    inputs, heads, features = ours["layer.weight"].shape
    conv = GATConv(inputs, features, heads, concat=concat, residual=True).double()
    values = {
        "lin.weight": ours["layer.weight"].flatten(1).T,
        "res.weight": ours["skip.weight"].T,
        "att_src": ours["layer.att_source"][None],
        "att_dst": ours["layer.att_target"][None],
        "bias": torch.zeros_like(conv.bias),
    }
    conv.load_state_dict(values)
    return conv


def test_training_is_that_of_a_pyg_script():
    data, recipe = toy_graphs(), narrow_ppi("pyg-example", graphs_per_batch=2, shuffle=False)
    trainer = fast_trainer(load_layer("fused"), data, recipe, 0, torch.float64)
    blocks = [dict(block.named_parameters()) for block in trainer.network.blocks]
    convs = torch.nn.ModuleList(map(pyg_conv, blocks, [True, True, False]))
    optimizer = torch.optim.Adam(convs.parameters(), lr=0.005)
    *train, val, _ = as_pyg(data)

    def logits(graph):
        x = elu(convs[0](graph.x, graph.edge_index))
        return convs[2](elu(convs[1](x, graph.edge_index)), graph.edge_index)

    for _ in range(3):
        for batch in DataLoader(train, batch_size=2):
            optimizer.zero_grad()
            binary_cross_entropy_with_logits(logits(batch), batch.y).backward()
            optimizer.step()
        score, loss = trainer.epoch()
        assert score == pytest.approx(100 * f1_score(val.y, logits(val) > 0, average="micro"))
        # Adam's epsilon tells one bias from the mean of six.
        expected = binary_cross_entropy_with_logits(logits(val), val.y).item()
        assert loss == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize(("labels", "density", "size"), [(4, 1, 2), (None, 0.15, 1), (4, 0.15, 0)])
def test_the_tricks_are_exact_on_batches(name, labels, density, size):
    data, impl = toy_graphs(labels=labels, density=density), load_layer(name)
    dropouts = dict.fromkeys(["input_dropout", "hidden_dropout", "attention_dropout"], 0.3)
    recipe = narrow_ppi(graphs_per_batch=size, shuffle=True, max_epochs=3, **dropouts)
    plain = plain_trainer(impl.stock(), data, recipe, 0, torch.float64).fit()
    fast = fast_trainer(impl, data, recipe, 0, torch.float64).fit()
    assert fast.loss == pytest.approx(plain.loss, rel=0, abs=1e-12)


@pytest.mark.parametrize("normalize", [False, "standardize"])
def test_validation_and_test_graphs_take_no_part_in_training(normalize):
    data = toy_graphs()
    held_out = data.graphs >= 5
    other = replace(
        data,
        features=np.where(held_out[:, None], data.features * 7 + 1, data.features),
        labels=np.where(held_out[:, None], 1 - data.labels, data.labels),
        edges=data.edges[:, ~held_out[data.edges[0]]],
    )
    recipe = narrow_ppi(norm="batch", normalize_features=normalize, max_epochs=3, keep="last")
    first, second = (fit(load_layer("fused"), each, recipe, 0) for each in (data, other))
    assert first.history.loss != second.history.loss
    torch.testing.assert_close(weights(first.trainer), weights(second.trainer), rtol=0, atol=0)


@given(st.integers(0, 6), st.integers(0, 99))
def test_an_epoch_takes_each_training_graph_once_and_whole(size, seed):
    data, recipe = toy_graphs(), narrow_ppi(graphs_per_batch=size, shuffle=True)
    batches = plain_trainer(load_layer("fused"), data, recipe, 0).batches

    def epoch(step):
        return [batch.subgraphs[0].nodes.tolist() for batch in batches.of_epoch(seed, step)]

    assert sorted(np.concatenate(epoch(0))) == data.split(0).train.tolist()
    counts = [len(set(data.graphs[nodes])) for nodes in epoch(0)]
    assert (sum(counts), counts[0]) == (5, min(size or 5, 5))
    assert epoch(0) == epoch(0)
    assert any(epoch(step) != epoch(0) for step in range(1, 9)) == (0 < size < 5)


@given(st.lists(st.integers(0, 5), min_size=1), st.randoms())
def test_groups(group_of_item, random):
    wanted = random.choices(range(max(group_of_item) + 1), k=3)
    expected = [item for g in wanted for item, own in enumerate(group_of_item) if own == g]
    assert Groups(np.array(group_of_item)).of(np.array(wanted)).tolist() == expected


@given(st.integers(0, 999))
def test_multi_label_metrics_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels = np.vstack([np.eye(2, 5), 1 - np.eye(2, 5), rng.random((20, 5)) < 0.3]).astype(np.int8)
    logits = rng.integers(-3, 3, labels.shape) / 2
    expected = {
        "micro-f1": f1_score(labels, logits > 0, average="micro"),
        "macro-f1": f1_score(labels, logits > 0, average="macro"),
        "auc": roc_auc_score(labels, logits),
    }
    for name, value in expected.items():
        score = METRICS[name](torch.tensor(logits), torch.tensor(labels))
        assert score == pytest.approx(100 * value, abs=1e-9)


def test_the_test_score_is_that_of_the_predictions():
    data = toy_graphs()
    fitted = fit(load_layer("fused"), data, narrow_ppi(max_epochs=2), 0)
    found, labels = evaluate(fitted.trainer, data, 0), data.labels[data.split(0).test]
    assert found.score == pytest.approx(100 * f1_score(labels, found.predictions, average="micro"))
    all_ones = 100 * f1_score(labels, np.ones_like(labels), average="micro")
    assert majority(data)["accuracy"] == pytest.approx(all_ones)


def test_accuracy_is_refused_for_several_labels():
    with pytest.raises(InputError, match="micro-f1, macro-f1 or auc"):
        plain_trainer(load_layer("fused"), toy_graphs(), narrow_ppi(metric="accuracy"), 0)


def test_global_attention_is_refused_for_several_graphs():
    with pytest.raises(InputError, match="would mix the graphs"):
        plain_trainer(load_layer("dense"), toy_graphs(), narrow_ppi("global"), 0)


@pytest.mark.parametrize("name", built_in())
def test_every_recipe_has_a_network_for_ppi(name):
    assert plan_blocks(load_recipe(name, "ppi").settings, 50, 121)[-1].width == 121


@pytest.mark.parametrize(
    ("name", "control", "skips"),
    [
        ("paper", "uniform", 1024 * 1024 + 1024),
        ("pyg-example", "pyg-example-uniform", (50 + 1024 + 121) * 1024),
    ],
)
def test_the_ppi_models(name, control, skips):
    recipe, uniform = (load_recipe(each, "ppi").settings for each in (name, control))
    assert uniform == recipe.model_copy(update={"attention": "uniform"})
    data = replace(toy_graphs(labels=121))
    data.features = np.ones((data.num_nodes, 50), np.float32)
    network = plain_trainer(load_layer("fused"), data, recipe, 0).network
    matrices, vectors = (50 + 1024 + 6 * 121) * 1024, 3 * (1024 + 1024 + 6 * 121)
    assert sum(tensor.numel() for tensor in network.parameters()) == matrices + vectors + skips
