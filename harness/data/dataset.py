"""A labelled graph, or the disjoint union of several, in one form whatever its source."""

import copy
import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
from scipy import sparse

from harness.data.edges import canonical_edges
from harness.data.facts import facts_of
from harness.data.names import BY_FINGERPRINT
from harness.data.parts import part_of_graph, part_of_graphs
from harness.data.scaling import Features, Scaler
from harness.data.splits import (
    Split,
    labelled_nodes,
    random_split,
    random_split_of_graphs,
    random_split_of_nodes,
)

SPARSE_BELOW = 0.25  # the share of non-zero features under which the sparse path is used
IMBALANCED_FROM = 2  # two classes are imbalanced if one is this many times the other


@dataclass(eq=False)
class Dataset:
    name: str
    features: Features  # float32
    edges: np.ndarray  # int64 [2, edges], sources then targets; sorted, no repeats, no self-loops
    labels: np.ndarray  # classes, or int8 [nodes, labels] of 0 and 1; -1 where unlabelled
    fixed_splits: tuple[Split, ...] = ()  # with none, each seed draws its own
    published: bool = False  # one of the paper's data sets
    generated: bool = False  # by the harness
    ids: list[str] | None = None
    cleaned: dict[str, int] = field(default_factory=dict)  # what was dropped from the edge list
    class_names: list[str] | None = None  # of a user's graph
    unused: list[str] = field(default_factory=list)  # what else the files held, in words
    one_hot: dict[str, list[str]] = field(default_factory=dict)  # each text column's categories
    graphs: np.ndarray | None = None  # of several, each node's; a graph's nodes may lie apart

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def is_multi_label(self) -> bool:
        return self.labels.ndim == 2

    @property
    def labelled(self) -> np.ndarray:
        """A mask of the nodes."""
        return labelled_nodes(self.labels)

    @cached_property
    def num_classes(self) -> int:
        return self.labels.shape[1] if self.is_multi_label else int(self.labels.max()) + 1

    @property
    def names_of_classes(self) -> list[str]:
        return self.class_names or [str(number) for number in range(self.num_classes)]

    @property
    def split_name(self) -> str:
        if not self.fixed_splits:
            return "random"
        return "public" if self.published else "given"

    @property
    def known_as(self) -> str | None:
        """The data set whose published figures apply: one with this content and these splits."""
        if self.generated or self.split_name == "public":
            return self.name
        return BY_FINGERPRINT.get(self.fingerprint)

    @property
    def is_built_in(self) -> bool:
        return self.published or self.generated

    @property
    def recipe_table(self) -> str:
        """Which table of a recipe file applies."""
        if self.is_built_in:
            return self.name
        return "own" if self.graphs is None else "graphs"

    @cached_property
    def suitable_metric(self) -> Literal["auc", "accuracy", "micro-f1"]:
        """ROC-AUC for two imbalanced classes, where always giving the larger would look good."""
        if self.is_multi_label:
            return "micro-f1"
        if self.num_classes != 2:
            return "accuracy"
        # A stratified split trains on equally many of each class.
        nodes = self.labelled if self._is_split_by_class else self.split(0).train
        fewer, more = sorted(np.bincount(self.labels[nodes], minlength=2))
        return "auc" if more >= IMBALANCED_FROM * fewer else "accuracy"

    @property
    def _is_split_by_class(self) -> bool:
        """Then all the labels have a say in which nodes train."""
        return not self.fixed_splits and self.graphs is None and not self.is_multi_label

    def split(self, seed: int) -> Split:
        if self.fixed_splits:
            return self.fixed_splits[seed % len(self.fixed_splits)]
        if self.graphs is not None:
            return random_split_of_graphs(self.graphs, self.labelled, seed)
        if self.is_multi_label:
            return random_split_of_nodes(self.labelled, seed)
        return random_split(self.labels, seed)

    def with_classes_in_training_order(self) -> "Dataset":
        """Numbered as the first split's training nodes show them.

        A class's number picks its initial weights, so no test label may have a say in it.
        """
        if self.is_multi_label or self._is_split_by_class:
            return self
        train, val, _ = self.split(0)
        in_order = np.concatenate([self.labels[train], self.labels[val], self.labels])
        order = _classes_by_appearance(in_order)
        names = [self.names_of_classes[number] for number in order]
        return replace(self, labels=_renumbered(self.labels, order), class_names=names)

    def for_fitting(self, seed: int) -> "Dataset":
        """With this seed's split alone, and labels only on its training and validation nodes."""
        train, val, _ = split = self.split(seed)
        blind = copy.copy(self)
        blind.num_classes, blind.fixed_splits = self.num_classes, (split,)
        blind.labels = np.full_like(self.labels, -1)
        blind.labels[train], blind.labels[val] = self.labels[train], self.labels[val]
        blind.suitable_metric = self.suitable_metric
        blind.edges_with_loops, blind.scaler = self.edges_with_loops, self.scaler  # computed once
        if self.graphs is not None:
            # Dropout masks are keyed on an edge's place, which held-out edges must not shift.
            held_out = ~self._in_training_graphs(seed)[self.edges_with_loops[1]]
            blind.edges_with_loops = self.edges_with_loops.take(held_out.argsort(stable=True), 1)
            if len(self.fixed_splits) != 1:
                blind.scaler = Scaler(self.features, self._in_training_graphs(seed))
        return blind

    @cached_property
    def edges_with_loops(self) -> np.ndarray:
        return np.hstack([self.edges, np.tile(np.arange(self.num_nodes), (2, 1))])

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that can affect a result. Names and ids cannot."""
        x, labels = self.features, self.labels
        # The numbers of a user's classes follow from the rest.
        if self.class_names and not self.is_multi_label:
            labels = _renumbered(labels, _classes_by_appearance(labels))
        stored = (x.indptr, x.indices) if sparse.issparse(x) else ()
        digest = hashlib.sha256(np.ascontiguousarray(x.data if stored else x, "<f4").data)
        graphs = () if self.graphs is None else (self.graphs,)
        for part in (x.shape, *stored, self.edges, labels, *graphs, *chain(*self.fixed_splits)):
            digest.update(str(np.shape(part)).encode())
            digest.update(np.ascontiguousarray(part, "<i8").tobytes())
        return digest.hexdigest()[:16]

    @cached_property
    def scaler(self) -> Scaler:
        """Of several graphs, it is fitted to those that seed 0 trains on."""
        return Scaler(self.features, None if self.graphs is None else self._in_training_graphs(0))

    def _in_training_graphs(self, seed: int) -> np.ndarray:
        """A mask of the nodes."""
        assert self.graphs is not None
        return np.isin(self.graphs, self.graphs[self.split(seed).train])

    def scaled_features(self, nodes: np.ndarray, normalize: bool | str) -> Features:
        """These nodes' features in float64, under the recipe key `normalize_features`."""
        return self.scaler.scale(self.features[nodes].astype(np.float64), normalize)

    def within(self, max_nodes: int, max_edges: int) -> "Dataset":
        """The graph or, if it is larger than this, a part of it that keeps neighbours together."""
        if self.num_nodes <= max_nodes and self.edges.shape[1] <= max_edges:
            return self
        if self.graphs is None:
            classes = np.where(self.labelled, 0, -1) if self.is_multi_label else self.labels
            nodes, edges = part_of_graph(self.edges, classes, max_nodes, max_edges)
            part = Dataset(self.name, self.features[nodes], edges, self.labels[nodes])
        else:
            split = self.split(0)
            nodes, edges = part_of_graphs(self.edges, self.graphs, split, max_nodes, max_edges)
            part = Dataset(self.name, self.features[nodes], edges, self.labels[nodes])
            part.graphs = np.unique(self.graphs[nodes], return_inverse=True)[1]
            part.fixed_splits = (Split(*(np.flatnonzero(np.isin(nodes, each)) for each in split)),)
            part.num_classes = self.num_classes
        # A node has the same input in the part as in the whole.
        part.scaler.suitable, part.scaler.columns = self.scaler.suitable, self.scaler.columns
        part.suitable_metric = self.suitable_metric
        return part

    def with_dense_features(self) -> "Dataset":
        x = self.features
        return replace(self, features=x.toarray() if sparse.issparse(x) else x)

    def facts(self) -> dict[str, Any]:
        return facts_of(self)


def _classes_by_appearance(labels: np.ndarray) -> np.ndarray:
    classes, first = np.unique(labels[labels >= 0], return_index=True)
    return classes[first.argsort()]


def _renumbered(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The class `order[i]` becomes class i."""
    numbers = np.full(labels.max() + 2, -1)  # the last is for no label
    numbers[order] = np.arange(len(order))
    return numbers[labels]


def assemble(
    name: str,
    features: Features,
    edges: np.ndarray,
    labels: np.ndarray,
    *,
    directed: bool = False,
    graphs: np.ndarray | None = None,
    **rest: Any,
) -> Dataset:
    """A Dataset from raw parts: edges lose repeats and self-loops, and go both ways by default."""
    edges, cleaned = canonical_edges(edges, len(labels), directed)
    labels = labels.astype(np.int8 if labels.ndim == 2 else np.int64)
    features = features.astype(np.float32)
    dataset = Dataset(name, features, edges, labels, cleaned=cleaned, **rest)
    if graphs is not None and graphs.any():
        dataset.graphs = graphs
    sample = dataset.scaler.sample  # so that no held-out graph picks the arithmetic of training
    if (sample != 0).sum() < SPARSE_BELOW * np.prod(sample.shape):
        features = sparse.csr_array(features)
        features.sum_duplicates()  # which also sorts each row
        features.eliminate_zeros()
    else:
        features = features.toarray() if sparse.issparse(features) else features
        features = np.ascontiguousarray(features + np.float32(0))  # -0.0 becomes 0.0
    return replace(dataset, features=features)
