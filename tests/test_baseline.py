"""Stock PyG, which every speed is held against, is the recipe's own model."""

import numpy as np
import pytest
import torch
from conftest import settings, toy

from harness.adapters.loading import load_layer
from harness.errors import InputError
from harness.timing import graphs, workloads
from harness.timing.plan import BASELINE, Case, Plan, Synthetic
from harness.training.plain import plain_trainer
from impls.pyg import PARAMETERS


def baseline_model(recipe, monkeypatch):
    """The module that the baseline's epoch trains."""
    trained, train = [], torch.nn.Module.train
    monkeypatch.setattr(
        torch.nn.Module, "train", lambda self, mode=True: trained.append(self) or train(self, mode)
    )
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)  # so biases stay zero
    workloads.prepare(Plan(cases=[], settings=recipe), Case(BASELINE, "epoch"), toy())()
    return trained[0]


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
        settings(layers=3, residual="identity", norm="layer", linear_before=1, linear_after=2),
    ],
)
def test_with_our_weights_it_gives_our_logits(recipe, monkeypatch):
    data, stock = toy(density=1), baseline_model(recipe, monkeypatch).eval()
    ours = plain_trainer(load_layer("pyg"), data, recipe, 0)
    for block, own in zip(stock.blocks, ours.network.blocks, strict=True):
        learned = dict(own.layer.named_parameters())
        for name, theirs in PARAMETERS[block.plan.operator.computed_as].items():
            if name in learned:
                value = learned[name]
                block.conv.get_parameter(theirs).data.copy_(
                    value.flatten(1).T if value.dim() == 3 else value
                )
    whole = ours.batches.scoring(np.arange(data.num_nodes))
    edges = data.edges_with_loops if recipe.attention == "dot" else data.edges
    torch.testing.assert_close(stock(whole.x, torch.tensor(edges)), ours.logits(whole))


@pytest.mark.parametrize("name", ["official", "blog", "global"])
def test_a_model_that_pyg_cannot_express_has_no_baseline(name, monkeypatch):
    with pytest.raises(InputError, match="PyG's layers cannot express"):
        baseline_model(settings(name), monkeypatch)


@pytest.mark.parametrize("kind", ["uniform", "power-law", "ppi"])
def test_a_generated_graph_has_the_edges_asked_for(kind):
    x, (source, target) = graphs.generate(Synthetic(kind=kind, edges=14_000))
    assert len(source) == len({*zip(source, target, strict=True)}) == 14_000
    assert (source == target).sum() == len(x)
    assert (np.diff(target) >= 0).all()
