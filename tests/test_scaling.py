import numpy as np
import pytest
from scipy import sparse

from harness.adapters.loading import load_layer
from harness.data.dataset import assemble
from harness.training.evaluate import evaluate
from harness.training.fit import fit
from harness.training.recipe import load_recipe

RNG, N = np.random.default_rng(0), 300
LABELS = np.arange(N) % 2
EDGES = np.stack([np.arange(N - 2), np.arange(2, N)])
YEAR = RNG.integers(1990, 2025, (N, 1))
COUNTS = RNG.poisson(0.2, (N, 60))
WORDS = np.minimum(COUNTS, 1)
TF_IDF = COUNTS * RNG.uniform(0.02, 0.2, 60)
SIGNAL = RNG.normal(size=(N, 8)) + 2 * LABELS[:, None] - 1


def graph(x):
    return assemble("", np.asarray(x), EDGES, LABELS)


KINDS = {
    "indicators": (WORDS, "rows"),
    "a few indicators": (RNG.integers(2, size=(N, 3)), "rows"),
    "counts": (COUNTS, "rows"),
    "tf-idf": (TF_IDF, "rows"),
    "indicators and a year": (np.hstack([WORDS, YEAR]), "columns"),
    "counts and a year that few have": (np.hstack([COUNTS, YEAR * WORDS[:, :1]]), "columns"),
    "tf-idf and a page count": (np.hstack([TF_IDF, YEAR - 1989]), "columns"),
    "indicators and a constant": (np.hstack([WORDS, np.full((N, 1), 2020)]), "columns"),
    "indicators and a grade": (np.hstack([WORDS, 1 + YEAR % 3]), "columns"),
    "whole measurements": (RNG.integers(1, 6, (N, 20)), "columns"),
    "a few sparse amounts": (TF_IDF[:, :4], "columns"),
    "signed": (SIGNAL, "columns"),
    "one column": (COUNTS[:, :1], "columns"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_auto_suits_the_features_however_they_are_stored(kind):
    x, scaling = KINDS[kind]
    data, nodes = graph(x), np.arange(N)[::-3]
    assert data.facts()["scaling"] == scaling
    expected = data.scaled_features(nodes, True if scaling == "rows" else "standardize")
    actual = data.with_dense_features().scaled_features(nodes, "auto")
    np.testing.assert_allclose(actual, sparse.csr_array(expected).toarray(), rtol=1e-14)


def test_each_scaling_by_hand():
    x = np.array([[1, 0.1, 0, 0], [3, 0.1, 0, 0], [0, 0.1, -3, 0], [4, 0.1, 0, 0]], np.float32)
    data, nodes = assemble("", x, EDGES[:, :1], LABELS[:4]), np.array([2, 3])
    standard = 2 / np.sqrt(2.5)
    np.testing.assert_allclose(
        data.scaled_features(nodes, "standardize"), [[-standard, 0, -1, 0], [standard, 0, 0, 0]]
    )
    np.testing.assert_allclose(data.scaled_features(nodes, True), x[2:] / [[3.1], [4.1]])
    np.testing.assert_array_equal(data.scaled_features(nodes, False), x[2:])


def test_sparse_features_stay_sparse():
    data = graph(np.hstack([TF_IDF, YEAR]))
    assert data.scaled_features(np.arange(N), "auto").nnz == data.features.nnz


def test_a_part_of_a_graph_is_scaled_as_the_whole():
    last_have_a_year = YEAR * (np.arange(N) >= N - 20)[:, None]
    data = graph(np.hstack([WORDS + np.eye(N, 60), last_have_a_year]))
    part = data.within(40, 1000)
    assert part.features[:, [60]].nnz == 0
    assert part.scaler.suitable == "columns"
    first = np.array([0])
    assert (part.scaled_features(first, "auto") != data.scaled_features(first, "auto")).nnz == 0


@pytest.mark.parametrize(
    "x",
    [SIGNAL + 20, np.hstack([SIGNAL, 10_000 * YEAR + 101]), 20 + 3 * LABELS[:, None] + YEAR % 2],
    ids=["magnitude", "with a date", "one column"],
)
def test_an_easy_graph_is_learned_by_default(x):
    recipe = load_recipe("paper", "own", ["max_epochs=60"])
    data = graph(x)
    assert (
        evaluate(fit(load_layer("fused"), data, recipe.settings, 0).trainer, data, 0).accuracy > 97
    )
