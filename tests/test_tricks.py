"""Each speed trick against the plain path, in float64."""

import gc
import weakref
from dataclasses import replace

import pytest
import torch
from conftest import settings, toy
from hypothesis import given
from hypothesis import strategies as st

from harness.adapters.implementation import Implementation
from harness.adapters.loading import load_layer
from harness.operators import OPERATORS
from harness.training.fast import (
    TRICKS,
    chunks,
    fast_trainer,
    receptive_fields,
    replay,
    sparse_products,
)
from harness.training.plain import plain_trainer
from impls import BUILT_IN
from impls.features import SparseRows


def trained(trainer):
    """The first logits and gradients, and the validation curves of four epochs."""
    (batch,), network = trainer.batches.train, trainer.network.train()
    logits = network(batch)
    gradients = torch.autograd.grad(
        trainer.task.loss(logits, batch.labels), [*network.parameters()]
    )
    curves = torch.tensor([trainer.epoch() for _ in range(4)], dtype=torch.float64)
    return [logits, *gradients, curves]


def assert_exact(impl, recipe, tricks=TRICKS, data=None):
    data = data or toy()
    expected = trained(plain_trainer(impl.stock(), data, recipe, 0, torch.float64))
    actual = trained(fast_trainer(impl, data, recipe, 0, torch.float64, tricks=tricks))
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-12)


def can_run(impl, recipe):
    return recipe.needs().keys() <= impl.supports


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "EDGES_AT_ONCE", 40)


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=lambda operator: operator.name)
@pytest.mark.parametrize("name", BUILT_IN)
def test_each_trick_alone_and_all_together(name, operator):
    impl, recipe = load_layer(name), settings(operator.recipe, layers=3, output_heads=2)
    if not can_run(impl, recipe):
        pytest.skip(f"{name} does not compute {operator.name}")
    for tricks in [*([trick] for trick in TRICKS), TRICKS]:
        assert_exact(impl, recipe, tricks)


@pytest.mark.parametrize("trick", TRICKS, ids=lambda trick: trick.__name__)
def test_each_trick_is_used_under_the_papers_recipe(trick):
    impl = load_layer({replay: "fused", sparse_products: "styles:Plain"}.get(trick, "pyg"))
    earlier = TRICKS[: TRICKS.index(trick)]
    assert trick.applies(impl, fast_trainer(impl, toy(), settings(), 0, tricks=earlier))


@pytest.mark.parametrize("name", ["handwritten", "dense", "fused"])
@pytest.mark.parametrize("density", [0.15, 1])
def test_the_authors_masks(name, density):
    assert_exact(load_layer(name), settings("official", layers=3), data=toy(density=density))


@pytest.mark.parametrize("recipe", ["paper", "blog", "uniform"])
def test_fused_sums_a_narrow_input_before_it_projects(recipe):
    data, recipe = toy(density=1), settings(recipe, hidden_heads=3, hidden_features=130)
    expected = trained(plain_trainer(load_layer("handwritten"), data, recipe, 0, torch.float64))
    actual = trained(fast_trainer(load_layer("fused"), data, recipe, 0, torch.float64))
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-11)


@given(
    st.sampled_from(["fused", "pyg", "examples/plain_layer.py:layer"]),
    st.fixed_dictionaries(
        {
            "hidden_merge": st.sampled_from(["concat", "mean"]),
            "residual": st.sampled_from(["none", "identity", "learned"]),
            "residual_bias": st.booleans(),
            "output_bias": st.booleans(),
            "norm": st.sampled_from(["none", "layer", "batch"]),
            "activation": st.sampled_from(["elu", "gelu", "tanh", "none"]),
            "linear_before": st.integers(0, 2),
            "linear_after": st.integers(0, 2),
            "decay_on": st.sampled_from(["all", "first"]),
            "metric": st.sampled_from(["accuracy", "auc", "macro-f1"]),
        }
    ),
)
def test_any_architecture(name, keys):
    if keys["norm"] == "batch":  # it cancels a bias, and Adam would magnify that rounding
        keys |= {"output_bias": False, "residual_bias": False}
    assert_exact(load_layer(name), settings(layers=3, hidden_heads=4, hidden_features=5, **keys))


@pytest.mark.filterwarnings("ignore:invalid value")  # a cut leaves GCN with degrees of zero
@pytest.mark.parametrize("recipe", [settings(norm="batch"), settings("global"), settings("gcn")])
def test_a_receptive_field_is_not_taken_where_it_would_be_wrong(recipe):
    impl = load_layer("dense" if recipe.attention == "global" else "fused")
    plain, cut = (plain_trainer(impl, toy(), recipe, 0, torch.float64) for _ in range(2))
    assert not receptive_fields.applies(impl, plain)
    assert receptive_fields.apply(impl, cut).epoch()[1] != pytest.approx(plain.epoch()[1], abs=1e-6)


def test_chunks_are_small_and_keep_no_copies_of_sparse_features():
    impl, sizes, copies = load_layer("handwritten"), [], []

    def layer(x, graph, params):
        sizes.append(graph.edge_index.shape[1])
        if isinstance(x, SparseRows):
            copies.append(weakref.ref(x.pattern))
        return impl.layer(x, graph, params)

    trainer = fast_trainer(replace(impl, layer=layer), toy(), settings(), 0)
    trainer.epoch()
    gc.collect()
    assert max(sizes) < 50
    assert len(copies) > 4
    assert not any(copy() for copy in copies)


@given(
    st.sampled_from(
        ["paper", "official", "blog", "uniform", "v2", "v2-shared", "dot", "gcn", "mlp"]
    ),
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from(["concat", "mean"]),
    st.sampled_from([0.1, 1.0]),
    st.sampled_from(["none", "layer", "batch"]),
)
def test_a_replay_gives_the_same_bits(recipe, layers, heads, merge, density, norm):
    impl, data = load_layer("fused"), toy(density=density)
    recipe = settings(
        recipe, layers=layers, output_heads=heads, hidden_merge=merge, norm=norm, max_epochs=6
    )
    others = [trick for trick in TRICKS if trick is not replay]
    replayed, eager = (
        fast_trainer(impl, data, recipe, 3, tricks=each) for each in (TRICKS, others)
    )
    assert replayed.fit() == eager.fit()
    states = replayed.network.state_dict(), eager.network.state_dict()
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_a_layer_that_reads_values_cannot_be_replayed():
    def layer(x, graph, params):
        return load_layer("fused").layer(x * float(x.detach().sum()), graph, params)

    with pytest.raises(TypeError, match="cannot be replayed"):
        fast_trainer(Implementation(layer, frozenset({"replay"})), toy(), settings(), 0).fit()
