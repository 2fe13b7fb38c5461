"""Stock PyG, which every speed is held against, is the recipe's own model."""

import numpy as np
import pytest
import torch
from conftest import settings, toy
from several import narrow_ppi, toy_graphs

from harness.adapters.loading import load_layer
from harness.errors import InputError
from harness.timing import graphs, workloads
from harness.timing.plan import BASELINE, Case, Plan, Synthetic
from harness.timing.stock import StockScript
from harness.training.plain import plain_trainer
from impls import drop_in
from impls.pyg import PARAMETERS


def copy_weights(ours, stock):
    """The biases of both start at zero."""
    for block, own in zip(stock.model.blocks, ours.network.blocks, strict=True):
        learned = dict(own.layer.named_parameters())
        for name, theirs in PARAMETERS[block.plan.operator.computed_as].items():
            if name in learned:
                value = learned[name]
                block.conv.get_parameter(theirs).data.copy_(
                    value.flatten(1).T if value.dim() == 3 else value
                )
        if block.plan.residual == "learned":
            (block.skip or block.conv.res).weight.data.copy_(own.skip.weight.T)


@pytest.mark.parametrize(
    "recipe",
    [
        settings(),
        settings(layers=1),
        settings(layers=3, hidden_heads=[2, 3], hidden_merge="mean", output_heads=8),
        settings("uniform", output_bias=False, negative_slope=0.5),
        settings("v2", negative_slope=0.5),
        settings("v2", share_weights=True),
        settings("dot"),
        settings("dot", share_weights=True),
        settings("mlp"),
        settings("v2", residual="learned", output_heads=2),
        settings("dot", residual="learned", output_heads=2),
        settings(layers=3, residual="identity", norm="layer", linear_before=1, linear_after=2),
    ],
)
def test_with_our_weights_it_gives_our_logits(recipe):
    data = toy(density=1)
    stock, ours = (
        StockScript(data, recipe, "cpu"),
        plain_trainer(load_layer("pyg"), data, recipe, 0),
    )
    copy_weights(ours, stock)
    (graph,) = stock.val
    whole = ours.batches.scoring(np.arange(data.num_nodes))
    torch.testing.assert_close(stock.model.eval()(graph.x, graph.edge_index), ours.logits(whole))


@pytest.mark.parametrize(
    ("labels", "graphs_per_batch", "drops_in"), [(4, 2, False), (4, 1, True), (None, 0, False)]
)
def test_on_several_graphs_it_trains_as_we_do(labels, graphs_per_batch, drops_in):
    data = toy_graphs(labels=labels)
    # Without biases, of which we have one for each head where it has one for their mean.
    changes = {"output_bias": False, "shuffle": False, "graphs_per_batch": graphs_per_batch}
    recipe = narrow_ppi("pyg-example", **changes)
    stock = StockScript(data, recipe, "cpu", drops_in)
    ours = plain_trainer(load_layer("pyg"), data, recipe, 0)
    copy_weights(ours, stock)
    assert isinstance(stock.model.blocks[0].conv, drop_in.GATConv) == drops_in
    for _ in range(3):
        assert stock.epoch() == pytest.approx(ours.epoch(), rel=1e-4)


@pytest.mark.parametrize("name", ["official", "blog", "global"])
def test_a_model_that_pyg_cannot_express_has_no_baseline(name):
    with pytest.raises(InputError, match="PyG's layers cannot express"):
        workloads.prepare(Plan(cases=[], settings=settings(name)), Case(BASELINE, "epoch"), toy())


def test_a_batch_too_large_for_pyg_is_refused_before_it_is_allocated(monkeypatch):
    monkeypatch.setattr("harness.timing.stock.MAX_MESSAGE_BYTES", 10_000)
    StockScript(toy_graphs(), narrow_ppi(), "cpu")
    with pytest.raises(InputError, match="a batch's messages need"):
        StockScript(toy_graphs(), narrow_ppi(graphs_per_batch=0), "cpu")


@pytest.mark.parametrize("kind", ["uniform", "power-law"])
def test_a_generated_graph_has_the_edges_asked_for(kind):
    x, (source, target) = graphs.generate(Synthetic(kind=kind, edges=14_000))
    assert len(source) == len({*zip(source, target, strict=True)}) == 14_000
    assert (source == target).sum() == len(x)
    assert (np.diff(target) >= 0).all()
