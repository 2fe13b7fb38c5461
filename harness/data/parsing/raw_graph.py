"""A graph as its arrays give it, before its labels and splits are interpreted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from harness.data.limits import Origin, check_limit
from harness.data.parsing.arrays import Array
from harness.data.parsing.given_split import OR_RANDOM, Masks
from harness.data.scaling import Features
from harness.data.splits import Split
from harness.errors import InputError


@dataclass(eq=False)
class RawGraph:
    origin: Origin
    features: Features
    edges: np.ndarray
    labels: Array  # [nodes] of numbers or text, or [nodes, columns]
    labels_key: str
    graphs: np.ndarray  # each node's; all 0 in a single graph
    masks: Masks
    ids: list[str] | None
    class_names: list[str] | None
    unused: list[str]
    # For messages: where the user finds each node, and under which number.
    origin_of: Callable[[int], Origin]
    numbers: Sequence[int]

    @property
    def num_nodes(self) -> int:
        return len(self.graphs)


def join_split(origin: Origin, parts: Sequence[Sequence[RawGraph]]) -> RawGraph:
    """The graphs that train, validate and test, in that order."""
    for name, part in zip(Split._fields, parts, strict=True):
        for raw in part:
            raw.masks = {f"the {name} split": np.ones(raw.num_nodes, bool)}
    return join(origin, list(chain(*parts)))


def join(origin: Origin, raws: Sequence[RawGraph]) -> RawGraph:
    """Their disjoint union."""
    if len(raws) == 1:
        return raws[0]
    first, counts = raws[0], [raw.num_nodes for raw in raws]
    for raw in raws:
        _refuse_unlike(raw, first)
    check_limit(origin, "nodes", sum(counts))
    check_limit(origin, "feature values", sum(counts) * first.features.shape[1])
    check_limit(origin, "edges", sum(raw.edges.shape[1] for raw in raws))

    starts = np.cumsum([0, *counts[:-1]])
    first_graphs = np.cumsum([0, *(raw.graphs.max() + 1 for raw in raws[:-1])])
    edges = [raw.edges.astype(np.int64) + start for raw, start in zip(raws, starts, strict=True)]
    owners = np.repeat(np.arange(len(raws)), counts)
    origins = [raw.origin for raw in raws]
    ids = [each for raw in raws for each in raw.ids or ()]
    return RawGraph(
        origin,
        features=_stacked([raw.features for raw in raws]),
        edges=np.hstack(edges),
        labels=_stacked([raw.labels for raw in raws]),
        labels_key=first.labels_key,
        graphs=np.concatenate([raw.graphs for raw in raws]) + first_graphs[owners],
        masks=_joined_masks(origin, raws),
        ids=ids if len(set(ids)) == len(owners) else None,
        class_names=first.class_names,
        unused=list(dict.fromkeys(phrase for raw in raws for phrase in raw.unused)),
        origin_of=lambda node: origins[owners[node]],
        numbers=(np.arange(len(owners)) - starts[owners]).tolist(),
    )


def _refuse_unlike(raw: RawGraph, first: RawGraph) -> None:
    for what, own, other in (
        ("features", raw.features.shape, first.features.shape),
        ("labels", raw.labels.shape, first.labels.shape),
    ):
        if own[1:] != other[1:]:
            problem = f"{raw.origin} has {what} of shape {own}, but {first.origin} has {other}"
            raise InputError(f"{problem}; every node needs as many {what} as every other")
    if raw.class_names != first.class_names:
        raise InputError(f"{raw.origin} and {first.origin} have different class_names")
    if bool(raw.masks) != bool(first.masks):
        having, lacking = (raw, first) if raw.masks else (first, raw)
        problem = f"{having.origin} has a split, but {lacking.origin} has none"
        raise InputError(f"{problem}; give each graph its part, {OR_RANDOM}")


def _stacked(arrays: list[Array]) -> Array:
    if any(map(sparse.issparse, arrays)):
        return sparse.vstack([sparse.csr_array(array) for array in arrays], "csr")
    return np.concatenate(arrays)


def _joined_masks(origin: Origin, raws: Sequence[RawGraph]) -> Masks:
    """A graph that lacks a mask has no node in it."""
    names = dict.fromkeys(name for raw in raws for name in raw.masks)
    check_limit(origin, "mask values", len(names) // 3 * sum(raw.num_nodes for raw in raws))
    return {
        name: np.concatenate([raw.masks.get(name, np.zeros(raw.num_nodes, bool)) for raw in raws])
        for name in names
    }
