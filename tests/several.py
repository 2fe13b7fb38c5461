"""A small data set of several graphs, whose nodes are mixed together."""

import numpy as np

from harness.data.dataset import assemble
from harness.data.splits import Split
from harness.training.recipe import load_recipe


def toy_graphs(graphs=7, labels=4, density=1.0, seed=0):
    """The last two graphs validate and test. With `labels=None`, each node has one class."""
    rng = np.random.default_rng(seed)
    graph_of = rng.permutation(np.repeat(np.arange(graphs), rng.integers(6, 12, graphs)))
    members = [np.flatnonzero(graph_of == graph) for graph in range(graphs)]
    edges = np.hstack([rng.choice(nodes, (2, 2 * len(nodes))) for nodes in members])
    x = rng.normal(size=(len(graph_of), 9)) * (rng.random((len(graph_of), 9)) < density)
    y = rng.integers(2, size=(len(x), labels)) if labels else rng.integers(3, size=len(x))
    split = Split(np.flatnonzero(graph_of < graphs - 2), members[-2], members[-1])
    return assemble("toys", x, edges, y, fixed_splits=(split,), graphs=graph_of)


def narrow_ppi(name="paper", **changes):
    """A recipe's settings for PPI, with narrow heads."""
    return load_recipe(name, "ppi").changed({"hidden_features": 3} | changes).settings
