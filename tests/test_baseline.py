"""Stock PyG, which every speed is held against, is the recipe's own model."""

import pytest
import torch
from conftest import settings, toy

from harness.errors import InputError
from harness.layers import load_layer
from harness.timing import workloads
from harness.timing.plan import BASELINE, Case, Plan
from harness.training.loop import Trainer

NAMES = {  # ours, and PyG's in GATConv and in GATv2Conv
    "weight": ("lin.weight", "lin_l.weight"),
    "weight_target": ("lin_r.weight",),
    "att_source": ("att_src", "att"),
    "att_target": ("att_dst",),
    "bias": ("bias",),
}


def baseline_model(recipe, monkeypatch):
    """The module that the baseline's epoch trains."""
    trained, train = [], torch.nn.Module.train
    monkeypatch.setattr(
        torch.nn.Module, "train", lambda self, mode=True: trained.append(self) or train(self, mode)
    )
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
    ],
)
def test_with_our_weights_it_gives_our_logits(recipe, monkeypatch):
    data, stock = toy(density=1), baseline_model(recipe, monkeypatch).eval()
    convs = [module for module in stock.modules() if hasattr(module, "propagate")]
    model = Trainer(load_layer("handwritten"), data, recipe, 0).model
    for conv, learned in zip(convs, model.weights, strict=True):
        theirs = {name: p for name, p in conv.named_parameters() if p.requires_grad}
        assert len(theirs) == len(learned)
        for name, value in learned.items():
            (parameter,) = (theirs[other] for other in NAMES[name] if other in theirs)
            if name == "bias":  # ours is still zero, and has a row for each averaged head
                parameter.data.zero_()
            else:
                parameter.data.copy_(value.flatten(1).T if "weight" in name else value)
    whole = model.field(torch.arange(data.num_nodes).numpy())
    torch.testing.assert_close(stock(whole.x, torch.tensor(data.edges)), model.logits(whole))


@pytest.mark.parametrize("name", ["official", "blog", "global"])
def test_a_model_that_pyg_cannot_express_has_no_baseline(name, monkeypatch):
    with pytest.raises(InputError, match="PyG's layers cannot express"):
        baseline_model(settings(name), monkeypatch)
