"""What a study stores about its data, and a report says."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from harness.data.splits import Split

if TYPE_CHECKING:
    from harness.data.dataset import Dataset


def facts_of(dataset: Dataset) -> dict[str, Any]:
    in_degree = np.bincount(dataset.edges[1], minlength=dataset.num_nodes)
    nonzero = np.asarray((dataset.features != 0).sum(axis=1))
    split = dataset.split(0)
    names = dataset.names_of_classes
    in_all, in_train = _class_counts(dataset, dataset.labelled), _class_counts(dataset, split.train)
    return {
        "name": dataset.name,
        "split": dataset.split_name,
        "splits": len(dataset.fixed_splits),
        "fingerprint": dataset.fingerprint,
        "known_as": dataset.known_as,
        "nodes": dataset.num_nodes,
        "edges": dataset.edges.shape[1],
        "features": dataset.features.shape[1],
        "nonzero_features": int(nonzero.sum()),
        "classes": dataset.num_classes,
        "split_sizes": [len(part) for part in split],
        "graphs": _graph_counts(dataset, split),
        "multi_label": dataset.is_multi_label,
        "class_names": names,
        "class_counts": in_all.tolist(),
        "untrained_classes": [names[number] for number in np.flatnonzero(in_train == 0)],
        "scaling": dataset.scaler.suitable,
        "suitable_metric": dataset.suitable_metric,
        "unused": dataset.unused,
        "one_hot": dataset.one_hot,
        "unlabelled": int((~dataset.labelled).sum()),
        "featureless": int((nonzero == 0).sum()),
        "isolated": int((in_degree == 0).sum()),
        "cleaned": dataset.cleaned,
    }


def _class_counts(dataset: Dataset, nodes: np.ndarray) -> np.ndarray:
    if dataset.is_multi_label:
        return dataset.labels[nodes].sum(0)
    return np.bincount(dataset.labels[nodes], minlength=dataset.num_classes)


def _graph_counts(dataset: Dataset, split: Split) -> list[int] | None:
    if dataset.graphs is None:
        return None
    return [len(np.unique(dataset.graphs[nodes])) for nodes in split]
