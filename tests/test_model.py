"""The network against models written with torch and PyG, and the metrics against scikit-learn."""

import numpy as np
import pytest
import torch
from conftest import logits, settings, toy
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn
from torch.nn.functional import batch_norm, layer_norm, relu
from torch_geometric.nn import GATConv

from harness.adapters.loading import load_layer
from harness.errors import InputError
from harness.training.architecture import plan_blocks
from harness.training.metrics import METRICS
from harness.training.plain import plain_trainer

NO_DROPOUT = {"input_dropout": 0.0, "hidden_dropout": 0.0, "attention_dropout": 0.0}
NORMS = {
    "batch": lambda x: batch_norm(x, None, None, training=True),
    "layer": lambda x: layer_norm(x, x.shape[1:]),
}


@pytest.mark.parametrize("norm", NORMS)
def test_linear_layers_residuals_and_norms_lie_in_the_usual_order(norm):
    keys = {"residual": ["identity", "learned"], "linear_before": 1, "linear_after": 1}
    recipe = settings(norm=norm, activation="relu", hidden_heads=[2, 3], **keys, **NO_DROPOUT)
    data = toy(density=1)
    trainer = plain_trainer(load_layer("handwritten"), data, recipe, 0, torch.float64)
    before, *middle, after = trainer.network.blocks

    x = relu(trainer.batches.val.x @ before.layer.weight.flatten(1))
    for block in middle:
        inputs, heads, features = block.layer.weight.shape
        conv = GATConv(inputs, features, heads, residual=True).double()
        conv.lin.weight.data = block.layer.weight.flatten(1).T
        conv.att_src.data[0], conv.att_dst.data[0] = block.layer.att_source, block.layer.att_target
        conv.res.weight.data[:] = block.skip.weight.T if block is middle[1] else torch.eye(16)
        x = relu(NORMS[norm](conv(x, torch.tensor(data.edges))))
    expected = x @ after.layer.weight.flatten(1)
    torch.testing.assert_close(logits(trainer, np.arange(60), training=True), expected)


def test_an_identity_residual_goes_where_the_widths_agree():
    plans = plan_blocks(settings(layers=3, residual="identity"), 20, 3)
    assert [plan.residual for plan in plans] == ["none", "identity", "none"]


@pytest.mark.parametrize(
    ("residual", "message"),
    [
        ("identity", "as wide as its input"),
        (["identity", "none"], "takes 20 features and gives 64"),
    ],
)
def test_an_identity_residual_that_fits_nowhere_is_refused(residual, message):
    with pytest.raises(InputError, match=message):
        plan_blocks(settings(residual=residual), 20, 3)


def test_decay_on_the_first_layer_leaves_the_second_alone():
    def after_a_step(**keys):
        trainer = plain_trainer(load_layer("pyg"), toy(), settings(**keys), 0)
        trainer.epoch()
        return [block.layer.weight for block in trainer.network.blocks]

    decayed, free = after_a_step(decay_on="first", weight_decay=9.0), after_a_step(weight_decay=0.0)
    assert list(map(torch.equal, decayed, free)) == [False, True]


@given(st.integers(0, 999), st.integers(2, 5), st.integers(5, 60))
def test_the_metrics_are_scikit_learns(seed, classes, nodes):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), rng.integers(classes, size=nodes)])
    scores = torch.tensor(rng.normal(size=(6, classes)))[rng.integers(6, size=len(labels))]  # ties
    shares, predictions = scores.softmax(1), scores.argmax(1)
    expected = {
        "accuracy": sklearn.accuracy_score(labels, predictions),
        "macro-f1": sklearn.f1_score(labels, predictions, average="macro"),
        "micro-f1": sklearn.f1_score(labels, predictions, average="micro"),
        "auc": sklearn.roc_auc_score(
            labels, shares[:, 1] if classes == 2 else shares, multi_class="ovr"
        ),
    }
    for name, value in expected.items():
        assert METRICS[name](scores, torch.tensor(labels)) == pytest.approx(100 * value, abs=1e-9)


def test_a_class_that_never_occurs_is_left_out_of_a_mean():
    scores, labels = torch.eye(4)[[0, 1, 1, 2]], torch.tensor([0, 1, 2, 2])
    assert METRICS["macro-f1"](scores, labels) == pytest.approx(100 * (1 + 2 / 3 + 2 / 3) / 3)
    assert METRICS["auc"](scores, labels) == pytest.approx(100 * (1 + 5 / 6 + 3 / 4) / 3)
