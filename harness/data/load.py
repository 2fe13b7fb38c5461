"""From `--dataset` and `--split` to a Dataset."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from harness.data import names
from harness.data.built_in import lookup, planetoid, ppi
from harness.data.built_in.bundled import bundled_cora
from harness.data.built_in.cache import UnavailableError
from harness.data.dataset import Dataset
from harness.data.finding import find_graph
from harness.data.limits import Origin, check_limit
from harness.data.parsing.given_split import OR_RANDOM
from harness.data.readers import pyg
from harness.data.readers.files import read_path
from harness.errors import InputError, suggest


def load_dataset(
    source: object, split: str | None = None, data_dir: Path | None = None, directed: bool = False
) -> tuple[Dataset, str | None]:
    """The data set, and a notice if random splits had to stand in for the public one.

    `source` is a name, a path, or one or several PyG `Data`.
    """
    name, use_split = names.built_in_name(source), split != "random"
    origin = Path(source).expanduser() if isinstance(source, str | PathLike) else pyg.ORIGIN
    try:
        if name == "lookup":
            return _lookup(use_split), None
        if name and directed:
            raise InputError(f"--directed is for your own graphs; {name} is undirected")
        if name == "ppi":
            dataset = ppi.load(data_dir)
            return (dataset if use_split else replace(dataset, fixed_splits=())), None
        if name:
            return _planetoid(name, split, data_dir)
        if isinstance(origin, Path):
            dataset = _read_or_find(origin, data_dir, directed, use_split)
        else:
            dataset = pyg.read_pyg(source, directed, use_split)
        dataset = _usable(dataset, origin, split)
        return (ppi.as_published(dataset) if ppi.is_ppi(dataset) else dataset), None
    except MemoryError:
        raise InputError(f"there is not enough memory to load {origin}") from None


def _lookup(use_split: bool) -> Dataset:
    if not use_split:
        raise InputError("lookup's graphs are split whole; leave out --split random")
    return lookup.generate()


def _planetoid(name: str, split: str | None, data_dir: Path | None) -> tuple[Dataset, str | None]:
    if (name, split) == ("cora", "random"):
        return bundled_cora(), None
    try:
        dataset = planetoid.load(name, data_dir)
    except UnavailableError as error:
        trouble = f"The public split of {name.title()} could not be had: {error}."
        if name != "cora" or split == "public":
            raise InputError(f"{trouble} {planetoid.HOW_TO_GET}") from None
        instead = "This study uses random splits, so it has no verdict against the paper."
        return bundled_cora(), f"{trouble} {instead} {planetoid.HOW_TO_GET}"
    if split == "random":
        dataset = replace(dataset, fixed_splits=())
    return dataset, None


def _read_or_find(path: Path, data_dir: Path | None, directed: bool, use_split: bool) -> Dataset:
    """A name that is no path is looked for in the data folder."""
    dataset = read_path(path, directed, use_split)
    may_find = len(path.parts) == 1
    if dataset is None and may_find and data_dir and (found := find_graph(path.name, data_dir)):
        dataset = read_path(found, directed, use_split)
    if dataset is not None:
        return dataset
    problem = f"the data set {path} is neither a built-in name nor a path"
    if may_find and data_dir:
        problem += f", and is not in {data_dir}"
    if path.name.lower() in names.BY_FINGERPRINT.values():
        hint = f"put {path.name.lower()}.npz in a folder, and pass that as --data-dir"
    else:
        hint = suggest(path.name, names.BUILT_IN)
    raise InputError(f"{problem}; {hint}")


def _usable(dataset: Dataset, origin: Origin, split: str | None) -> Dataset:
    """A user's graph, once it is known to have something to learn and to be scored on."""
    if dataset.num_classes < 2:
        raise InputError(f"{origin} needs labels of two classes or more")
    check_limit(origin, "classes", dataset.num_classes)
    if _has_labels_of_graphs(dataset):
        raise InputError(
            f"{origin} gives all nodes of a graph the same label; labels of whole graphs cannot "
            "be learnt here"
        )
    if split == "public" and not dataset.fixed_splits:
        raise InputError(f"{origin} has no split of its own; leave out --split to draw random ones")
    splits = dataset.fixed_splits or (dataset.split(0),)
    for number, parts in enumerate(splits):
        for part, nodes in parts._asdict().items():
            if not len(nodes):
                which = f"the {part} split" + (f" {number}" if len(splits) > 1 else "")
                raise InputError(f"{origin}: {which} is empty; fill it {OR_RANDOM}")
    dataset.name, dataset.unused = _printable(dataset.name), list(map(_printable, dataset.unused))
    return dataset.with_classes_in_training_order()


def _has_labels_of_graphs(dataset: Dataset) -> bool:
    if dataset.graphs is None:
        return False
    labels, graphs = dataset.labels[dataset.labelled], dataset.graphs[dataset.labelled]
    _, first, graph = np.unique(graphs, return_index=True, return_inverse=True)
    return len(labels) > 2 * len(first) and np.array_equal(labels, labels[first[graph]])


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which no report or record can."""
    return text.encode(errors="replace").decode()
