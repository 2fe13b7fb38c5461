"""Which nodes train, validate and test."""

from typing import NamedTuple

import numpy as np

from harness.errors import InputError

TRAIN_PER_CLASS, VALIDATION_NODES, TEST_NODES = 20, 500, 1000


class Split(NamedTuple):
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def random_split(labels: np.ndarray, seed: int) -> Split:
    """Planetoid's sizes where they fit; else a fifth of each class, then a third of the rest."""
    rng = np.random.default_rng([seed, *b"split"])
    nodes = rng.permutation(np.flatnonzero(labels >= 0))
    nodes = nodes[np.argsort(labels[nodes], kind="stable")]
    sizes = np.bincount(labels[nodes])
    rank = np.arange(len(nodes)) - (sizes.cumsum() - sizes)[labels[nodes]]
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
    return Split(*map(np.sort, (nodes[trains], rest[:cut], rest[cut : cut + TEST_NODES])))
