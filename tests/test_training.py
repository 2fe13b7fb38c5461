import gc
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import ROOT, settings, toy, weights
from torch.nn.functional import cross_entropy, elu, normalize
from torch_geometric.nn import GATConv

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.data.load import bundled_cora
from harness.errors import InputError
from harness.operators import GAT
from harness.training.architecture import BlockPlan, Shape
from harness.training.evaluate import evaluate
from harness.training.fast import fast_trainer
from harness.training.fit import fit
from harness.training.masks import Masks, places
from harness.training.plain import plain_trainer
from harness.training.recipe import built_in, load_recipe
from harness.training.stopping import Stopping
from harness.training.weights import InitialWeights
from impls import BUILT_IN

CURVE = [(0.70, 1.0), (0.80, 0.9), (0.82, 0.95), (0.78, 0.8), (0.75, 0.85)]


@pytest.mark.parametrize(
    ("keep", "epoch"),
    [("both", 1), ("accuracy", 2), ("first-best-accuracy", 2), ("loss", 3), ("last", 4)],
)
def test_which_epoch_is_kept(keep, epoch):
    stopping = Stopping(settings(keep=keep))
    assert max(n for n, scores in enumerate(CURVE) if stopping.keeps(*scores)) == epoch


@pytest.mark.parametrize(("keep", "again"), [("accuracy", True), ("first-best-accuracy", False)])
def test_a_tie(keep, again):
    stopping = Stopping(settings(keep=keep))
    assert [stopping.keeps(0.5, 1), stopping.keeps(0.5, 1)] == [True, again]


@pytest.mark.parametrize(
    ("rule", "epochs"), [("both", 5), ("accuracy", 4), ("loss", 3), ("never", 6)]
)
def test_when_training_stops(rule, epochs):
    stopping, curve = Stopping(settings(stop_on=rule, patience=1, max_epochs=6)), iter(CURVE * 2)
    while not stopping.done:
        stopping.keeps(*next(curve))
    assert stopping.epochs == epochs


@pytest.mark.parametrize(
    ("init", "weight", "vector"),
    [
        ("glorot", 0.0633, 0.6124),
        ("per-head", 0.0645, 0.8165),
        ("normal", 0.0517, 0.2357),
        ("linear", 0.0264, 0.25),
    ],
)
def test_initial_scales_on_cora(init, weight, vector):
    plan = BlockPlan(0, GAT, Shape(1433, 8, 8), dropout=0)
    drawn = [InitialWeights(settings(init=init), plan, seed).of_layer() for seed in range(60)]
    size = np.std if init == "normal" else lambda values: np.abs(values).max()
    tolerance = 0.03 if init == "normal" else 0.003
    for name, expected in (("weight", weight), ("att_target", vector), ("att_source", vector)):
        assert size([each[name] for each in drawn]) == pytest.approx(expected, rel=tolerance)


def test_masks_are_fair_and_independent():
    where = places(np.arange(50_000), 8)
    masks, other_seed = (Masks(seed, torch.float64, "cpu") for seed in (0, 1))
    first = masks.draw("a", where, 0.6)
    assert torch.equal(masks.draw("a", where[100:200], 0.6), first[100:200])
    others = [
        masks.draw("b", where, 0.6),
        other_seed.draw("a", where, 0.6),
        first.roll(1, 0),
        first.roll(1, 1),
    ]
    masks.advance()
    assert first.unique().tolist() == [0, 2.5]
    assert first.mean() == pytest.approx(1, abs=0.01)
    for other in [*others, masks.draw("a", where, 0.6)]:
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.008


def test_the_loop_equals_stock_pyg_with_torchs_adam():
    data = toy()
    trainer = plain_trainer(
        load_layer("handwritten"), data, settings(attention_dropout=0.0), 0, torch.float64
    )
    convs = torch.nn.ModuleList([GATConv(20, 8, 8), GATConv(64, 3)]).double()
    for conv, learned in zip(convs, weights(trainer), strict=True):
        conv.load_state_dict(
            {
                "lin.weight": learned["weight"].flatten(1).T,
                "bias": learned["bias"].flatten(),
                "att_src": learned["att_source"][None],
                "att_dst": learned["att_target"][None],
            }
        )
    optimizer = torch.optim.Adam(convs.parameters(), lr=0.005, weight_decay=5e-4)
    x = normalize(torch.tensor(data.features.toarray()).double(), p=1)
    edges, y, (train, val, _) = torch.tensor(data.edges), torch.tensor(data.labels), data.split(0)
    masks = Masks(0, torch.float64, "cpu")
    for _ in range(30):
        keep = [
            masks.draw(f"input {n}", places(np.arange(60), size), 0.6)
            for n, size in enumerate((20, 64))
        ]
        masks.advance()
        optimizer.zero_grad()
        cross_entropy(
            convs[1](elu(convs[0](x * keep[0], edges)) * keep[1], edges)[train], y[train]
        ).backward()
        optimizer.step()
        logits = convs[1](elu(convs[0](x, edges)), edges)[val]
        expected = (
            100 * (logits.argmax(1) == y[val]).double().mean().item(),
            cross_entropy(logits, y[val]).item(),
        )
        assert trainer.epoch() == pytest.approx(expected, abs=1e-12)


def test_test_labels_do_not_touch_the_chosen_weights():
    cora = bundled_cora()
    cora.fixed_splits = (cora.split(0),)
    labels, test = cora.labels.copy(), cora.split(0).test
    labels[test] = np.random.default_rng(0).permutation(labels[test])
    graphs = cora, replace(cora, labels=labels)
    true, shuffled = (fit(load_layer("fused"), each, settings(), 0) for each in graphs)
    assert true.history == shuffled.history
    assert evaluate(shuffled.trainer, graphs[1], 0).accuracy < 30
    assert evaluate(true.trainer, cora, 0).accuracy > 70


def test_a_trainer_holds_no_test_label():
    data = toy()
    train, val, test = data.split(4)
    held = plain_trainer(load_layer("pyg"), data, settings(), 4).batches.dataset.labels
    assert (held[test] == -1).all()
    assert (held[[*train, *val]] == data.labels[[*train, *val]]).all()


def test_the_plain_path_runs_without_numba():
    program = """
import sys
sys.modules["numba"] = None
import torch
torch.set_num_threads(1)
from harness.adapters.loading import load_layer
from harness.data.load import load_dataset
from harness.training.plain import plain_trainer
from harness.training.recipe import load_recipe
recipe = load_recipe("official", "own", ["max_epochs=60"]).settings
trainer = plain_trainer(load_layer("handwritten"), load_dataset("examples/graph")[0], recipe, 0)
losses = trainer.fit().loss
assert losses[-1] < losses[0]
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def test_stopping_on_a_rising_loss():
    stopping = Stopping(settings(stop_on="rising-loss", patience=3))
    losses = iter([1, 9, 5, 4, 5.9, 5, 1])  # 5.9 is below the mean of 6; 5 is above that of 4.97
    while not stopping.done:
        stopping.keeps(0, next(losses))
    assert stopping.epochs == 6


def test_the_kept_weights_are_restored():
    recipe = settings(keep="loss", patience=5, stop_on="loss", norm="batch")
    fitted = fit(load_layer("fused"), toy(), recipe, 0)
    trainer, history = fitted.trainer, fitted.history
    assert history.kept_epoch == len(history.loss) - 6
    assert trainer.validate(trainer.batches.val).tolist() == [fitted.val_score, min(history.loss)]


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError):
        fast_trainer(load_layer("fused"), toy(), settings(learning_rate=1e30), 0).fit()


@pytest.mark.parametrize("name", built_in())
def test_built_in_recipes_load_for_every_data_set(name):
    heads = [
        load_recipe(name, data).settings.output_heads
        for data in ("cora", "citeseer", "pubmed", "own")
    ]
    has_one_setting = "example" in name or name in ("blog", "gcn", "mlp")
    assert heads == [1, 1, 1 if has_one_setting else 8, 1]


def test_a_file_extends_a_recipe_and_wins_over_its_data_tables(tmp_path):
    (path := tmp_path / "paper.toml").write_text(
        '\ufeffextends = "official"\r\nLearning_Rate = 0.02\r\n'
    )
    recipe = load_recipe(str(path), "pubmed", ["keep=last", "tied_attention=True"])
    changes = {"learning_rate": 0.02, "keep": "last", "tied_attention": True}
    assert recipe.settings == load_recipe("official", "pubmed").changed(changes).settings
    assert (recipe.label, recipe.published) == ("paper.toml keep=last tied_attention=true", None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("learnig_rate=1", "did you mean learning_rate"),
        ("lr=1", "did you mean learning_rate"),
        ("input_dropout=1", "less than 1"),
        ("max_epochs=0", "greater than"),
        ("max_epochs=true", "integer"),
        ("learning_rate=nan", "finite"),
        ("patience", "KEY=VALUE"),
        ("attention=global", "attention_dropout = 0"),
        ("hidden_heads=[2,2]", "one size for each"),
    ],
)
def test_a_bad_recipe_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        load_recipe("paper", changes=[change])


@pytest.mark.parametrize("draw", [lambda: torch.rand(()).item(), np.random.rand, random.random])
def test_a_layer_that_draws_for_itself_repeats_its_run(draw):
    plain = load_layer("pyg").layer
    noisy = Implementation(lambda x, graph, params: plain(x, graph, params) * draw())
    first, second = (fit(noisy, toy(), settings(max_epochs=3), 0).history for _ in range(2))
    assert first == second


@pytest.mark.parametrize("density", [0.15, 1])
@pytest.mark.parametrize("name", BUILT_IN)
def test_an_epoch_leaves_no_tensor_behind(name, density):
    def tensors_after_two_epochs():
        trainer.epoch()
        trainer.epoch()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    trainer = fast_trainer(load_layer(name), toy(density=density), settings(), 0)
    gc.disable()  # a cycle through autograd's graph may never be collected
    try:
        assert tensors_after_two_epochs() == tensors_after_two_epochs()
    finally:
        gc.enable()
