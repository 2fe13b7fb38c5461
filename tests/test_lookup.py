"""The generated data set `lookup`, and the recipes that go with it and with minesweeper."""

import numpy as np
import pytest

from harness.data.load import load_dataset
from harness.errors import InputError
from harness.training.architecture import plan_blocks
from harness.training.recipe import load_recipe


@pytest.fixture(scope="module")
def lookup():
    return load_dataset("lookup")[0]


def test_a_querys_label_is_the_value_of_the_key_of_its_name(lookup):
    names, values = np.split(lookup.features.toarray(), 2, axis=1)
    keys, queries = lookup.edges
    assert (values[queries] == 0).all()
    assert (lookup.labels[keys] == -1).all()
    assert (np.bincount(queries, minlength=6000) == 10 * (lookup.labels >= 0)).all()
    keys, queries = lookup.edges[:, names[keys].argmax(1) == names[queries].argmax(1)]
    np.testing.assert_array_equal(queries, np.flatnonzero(lookup.labels >= 0))
    np.testing.assert_array_equal(lookup.labels[queries], values[keys].argmax(1))


def test_graphs_are_split_whole_and_none_comes_twice(lookup):
    split = lookup.split(3)
    assert [len(set(nodes // 20)) for nodes in split] == [200, 50, 50]
    assert (np.diff(lookup.edges // 20, axis=0) == 0).all()
    assert len(np.unique(lookup.labels[np.concatenate(split)].reshape(-1, 10), axis=0)) == 300
    with pytest.raises(InputError, match="split whole"):
        load_dataset("lookup", "random")


def test_it_is_the_same_everywhere(lookup):
    assert (lookup.fingerprint, lookup.known_as) == ("0cd4302e256ab4f6", "lookup")


@pytest.mark.parametrize("name", ["v2", "v2-shared", "dot", "uniform", "gcn", "mlp"])
def test_methods_differ_there_only_in_their_operator(name):
    settings, paper = (load_recipe(each, "lookup").settings for each in (name, "paper"))
    differing = {key for key, value in settings if value != getattr(paper, key)}
    assert differing - {"share_weights"} == {"attention"}
    plans = plan_blocks(settings, 20, 10)
    assert [plan.shape for plan in plans] == [(20, 1, 64), (64, 1, 64), (64, 1, 10)]
    assert [(plan.is_linear, plan.dropout) for plan in plans] == [(True, 0), (False, 0), (True, 0)]


@pytest.mark.parametrize("table", ["own", "lookup", "pubmed"])
def test_tuned_gnn_is_its_authors_network(table):
    plans = plan_blocks(load_recipe("tuned-gnn", table).settings, 7, 2)
    assert [plan.dropout for plan in plans] == [0, *[0.2] * 15]
    blocks = [(plan.width, plan.residual, plan.norm, plan.activation) for plan in plans]
    assert blocks == [*[(64, "learned", "batch", "relu")] * 15, (2, "none", "none", "none")]
