import gc
import random
import weakref
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from conftest import settings, toy
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, elu, normalize
from torch_geometric.nn import GATConv

from harness.data.load import bundled_cora
from harness.errors import InputError
from harness.layers import Implementation, load_layer
from harness.training import pieces
from harness.training.loop import Trainer
from harness.training.masks import SharedMasks, places
from harness.training.recipe import Shape, built_in, load_recipe
from harness.training.run import run
from harness.training.stopping import Stopping
from harness.training.weights import initial_weights
from impls import BUILT_IN
from impls.features import SparseRows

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
    drawn = [initial_weights(settings(init=init), Shape(1433, 8, 8), 0, seed) for seed in range(60)]
    size = np.std if init == "normal" else lambda values: np.abs(values).max()
    tolerance = 0.03 if init == "normal" else 0.003
    for name, expected in (("weight", weight), ("att_target", vector), ("att_source", vector)):
        assert size([each[name] for each in drawn]) == pytest.approx(expected, rel=tolerance)
    assert not drawn[0]["bias"].any()


def test_masks_are_fair_and_independent():
    where = places(np.arange(50_000), 8)
    masks, other_seed = (SharedMasks(seed, torch.float64, "cpu") for seed in (0, 1))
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
    trainer = Trainer(load_layer("fused"), data, settings(attention_dropout=0.0), 0, torch.float64)
    convs = torch.nn.ModuleList([GATConv(20, 8, 8), GATConv(64, 3)]).double()
    for conv, learned in zip(convs, trainer.model.weights, strict=True):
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
    masks = SharedMasks(0, torch.float64, "cpu")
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


def _outputs_and_gradients(impl, data, recipe):
    model = Trainer(impl, data, recipe, 0, torch.float64).model
    logits = model.logits(model.field(data.split(0).train), training=True)
    return [logits, *torch.autograd.grad(logits.sin().mean(), model.parameters)]


@pytest.mark.parametrize(
    ("name", "shortcut"),
    [*product(BUILT_IN, ["sparse_features", "target_rows"]), ("dense", "tiles")],
)
def test_each_shortcut_equals_the_plain_computation(name, shortcut):
    impl, data = load_layer(name), toy()
    recipe = settings(
        "official" if "value_dropout" in impl.supports else "paper", layers=3, output_heads=2
    )
    plain = impl.stock()
    quick = (
        replace(plain, layer=impl.layer)
        if shortcut == "tiles"
        else replace(plain, supports=plain.supports | {shortcut})
    )
    assert quick != plain
    expected = _outputs_and_gradients(plain, data.with_dense_features(), recipe)
    torch.testing.assert_close(
        _outputs_and_gradients(quick, data, recipe), expected, rtol=0, atol=1e-12
    )


@pytest.mark.parametrize("name", ["handwritten", "pyg", "dgl", "dense"])
@pytest.mark.parametrize("density", [0.15, 1.0])
def test_a_graph_in_pieces_equals_the_whole(name, density, monkeypatch):
    impl, data, sizes = load_layer(name), toy(density=density), []
    recipe = settings("official" if "value_dropout" in impl.supports else "paper")
    expected = _outputs_and_gradients(impl, data, recipe)

    def layer(x, graph, params):
        sizes.append(graph.edge_index.shape[1])
        return impl.layer(x, graph, params)

    monkeypatch.setattr(pieces, "EDGES_AT_ONCE", 10)
    actual = _outputs_and_gradients(replace(impl, layer=layer), data, recipe)
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-12)
    assert max(sizes) < 20


def test_pieces_keep_no_copies_of_sparse_features(monkeypatch):
    impl, copies = load_layer("handwritten"), []

    def layer(x, graph, params):
        copies.extend([weakref.ref(x.pattern)] if isinstance(x, SparseRows) else [])
        return impl.layer(x, graph, params)

    monkeypatch.setattr(pieces, "EDGES_AT_ONCE", 10)
    trainer = Trainer(replace(impl, layer=layer), toy(density=0.15), settings("paper"), 0)
    trainer.epoch()
    gc.collect()
    assert len(copies) > 4
    assert not any(copy() for copy in copies)


@given(
    st.sampled_from(["paper", "official", "blog", "uniform", "v2", "v2-shared"]),
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from(["concat", "mean"]),
    st.sampled_from([0.1, 1.0]),
)
def test_a_replay_gives_the_same_bits(recipe, layers, heads, merge, density):
    impl, data = load_layer("fused"), toy(density=density)
    recipe = settings(recipe, layers=layers, output_heads=heads, hidden_merge=merge, max_epochs=6)
    eager = Implementation(impl.layer, impl.supports - {"replay"})
    replayed, plain = (Trainer(each, data, recipe, 3) for each in (impl, eager))
    assert replayed.fit() == plain.fit()
    assert all(map(torch.equal, replayed.model.parameters, plain.model.parameters))


def test_a_layer_that_reads_values_cannot_be_replayed():
    def layer(x, graph, params):
        return load_layer("fused").layer(x * float(x.sum()), graph, params)

    with pytest.raises(TypeError, match="cannot be replayed"):
        Trainer(Implementation(layer, frozenset({"replay"})), toy(), settings(), 0).step()


def test_test_labels_do_not_touch_the_chosen_weights():
    cora = bundled_cora()
    cora.fixed_split = cora.split(0)
    labels, test = cora.labels.copy(), cora.split(0).test
    labels[test] = np.random.default_rng(0).permutation(labels[test])
    true, shuffled = (
        run(load_layer("fused"), d, settings(), 0) for d in (cora, replace(cora, labels=labels))
    )
    assert all(map(torch.equal, true.trainer.model.parameters, shuffled.trainer.model.parameters))
    assert shuffled.test_accuracy < 30 < true.test_accuracy


def test_the_kept_weights_are_restored():
    trainer = Trainer(
        load_layer("fused"), toy(), settings(keep="loss", patience=5, stop_on="loss"), 0
    )
    history = trainer.fit()
    assert history.kept_epoch == len(history.loss) - 6
    assert trainer.validate()[1] == min(history.loss)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError):
        Trainer(load_layer("fused"), toy(), settings(learning_rate=1e30), 0).fit()


@pytest.mark.parametrize("name", built_in())
def test_built_in_recipes_load_for_every_data_set(name):
    heads = [
        load_recipe(name, data).settings.output_heads
        for data in ("cora", "citeseer", "pubmed", "own")
    ]
    assert heads == [1, 1, 1 if name in ("pyg-example", "dgl-example", "blog") else 8, 1]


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
    first, second = (run(noisy, toy(), settings(max_epochs=3), 0).history for _ in range(2))
    assert first == second


@pytest.mark.parametrize("density", [0.15, 1])
@pytest.mark.parametrize("name", BUILT_IN)
def test_an_epoch_leaves_no_tensor_behind(name, density):
    def tensors_after_two_epochs():
        trainer.epoch()
        trainer.epoch()
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    trainer = Trainer(load_layer(name), toy(density=density), settings(), 0)
    gc.disable()  # a cycle through autograd's graph may never be collected
    try:
        assert tensors_after_two_epochs() == tensors_after_two_epochs()
    finally:
        gc.enable()
