"""Which nodes train, validate and test."""

from typing import NamedTuple

import numpy as np

from harness.errors import InputError

TRAIN_PER_CLASS, VALIDATION_NODES, TEST_NODES = 20, 500, 1000
HELD_OUT = 0.1  # for validation, and again for testing, where there are no classes to go by


class Split(NamedTuple):
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def labelled_nodes(labels: np.ndarray) -> np.ndarray:
    """A mask. In multi-label data a node has all its labels or none."""
    return (labels[:, 0] if labels.ndim == 2 else labels) >= 0


def random_split_of_graphs(graphs: np.ndarray, labelled: np.ndarray, seed: int) -> Split:
    """The labelled nodes of whole graphs. `graphs` has each node's graph."""
    drawn = _hold_out(np.unique(graphs[labelled]), "graphs", seed)
    return Split(*(np.flatnonzero(labelled & np.isin(graphs, part)) for part in drawn))


def random_split_of_nodes(labelled: np.ndarray, seed: int) -> Split:
    return Split(*map(np.sort, _hold_out(np.flatnonzero(labelled), "nodes", seed)))


def _hold_out(items: np.ndarray, what: str, seed: int) -> list[np.ndarray]:
    """Those for training, validation and testing."""
    if len(items) < 3:
        raise InputError(
            f"{len(items)} labelled {what} are too few to split: training, validation and test "
            "need one each; give more, or give train_mask, val_mask and test_mask"
        )
    held_out = max(1, round(HELD_OUT * len(items)))
    shuffled = np.random.default_rng([seed, *b"split"]).permutation(items)
    return np.split(shuffled, [-2 * held_out, -held_out])


def random_split(labels: np.ndarray, seed: int) -> Split:
    """Planetoid's sizes where they fit; else a fifth of each class, then a third of the rest."""
    rng = np.random.default_rng([seed, *b"split"])
    nodes = rng.permutation(np.flatnonzero(labels >= 0))
    nodes = nodes[np.argsort(labels[nodes], kind="stable")]  # by class, and shuffled within each
    sizes = np.bincount(labels[nodes])
    starts = sizes.cumsum() - sizes
    # For each node: its place in its class, that class's size, and how many of the class train.
    rank = np.arange(len(nodes)) - starts[labels[nodes]]
    size = sizes[labels[nodes]]
    quota = np.clip(size // 5, 1, TRAIN_PER_CLASS)
    trains = rank < quota

    # Ordered by their quantile within a class, any stretch of the rest is stratified.
    quantile = (rank - quota + rng.random(len(nodes)))[~trains] / (size - quota)[~trains]
    rest = nodes[~trains][np.argsort(quantile)]
    if len(rest) < 2:
        raise InputError(
            f"{len(nodes)} labelled nodes in {len(sizes)} classes are too few to split: "
            "each class trains on one node or more, and validation and test need one each"
        )
    cut = int(np.clip(len(rest) // 3, 1, VALIDATION_NODES))
    train, val, test = nodes[trains], rest[:cut], rest[cut : cut + TEST_NODES]
    return Split(np.sort(train), np.sort(val), np.sort(test))
