"""Graphs in PyG's objects. They are known by their methods, so that no torch is imported."""

from collections.abc import Mapping, Sized
from typing import Any

from harness.data.dataset import Dataset
from harness.data.parsing.array_graph import dataset_of, raw_graph
from harness.data.parsing.given_split import part_named
from harness.data.parsing.memory_arrays import MemoryArrays
from harness.data.parsing.raw_graph import RawGraph, join, join_split
from harness.data.splits import Split
from harness.errors import InputError

ORIGIN = "the data"
NOT_DATA = {"name", "num_nodes", "num_classes", "ptr"}
AS_PARTS = 'dataset={"train": ..., "val": ..., "test": ...}'


def read_pyg(source: Any, directed: bool, use_split: bool = True) -> Dataset:
    """From a `Data` or `Batch`, a list or data set of them, or a dict of those for each part."""
    if isinstance(source, Mapping):
        parts = [_raw_graphs(graphs, f"the {part} part", False) for part, graphs in _parts(source)]
        raws = [raw for part in parts for raw in part]
        raw = join_split(ORIGIN, parts) if use_split else join(ORIGIN, raws)
    else:
        raws = _raw_graphs(source, _called(source), use_split)
        raw = join(_called(source), raws)
    title = "the Data object" if len(raws) == 1 else "the Data objects"
    return dataset_of(raw, _name(source), title, directed)


def _parts(source: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    parts = {part_named(str(key).lower()): graphs for key, graphs in source.items()}
    if len(source) != len(Split._fields) or parts.keys() != set(Split._fields):
        keys = ", ".join(map(repr, list(source)[:6])) or "no key"
        raise InputError(f"a dict of graphs must be {AS_PARTS}, but this one has {keys}")
    return [(part, parts[part]) for part in Split._fields]


def _raw_graphs(source: Any, origin: str, use_split: bool) -> list[RawGraph]:
    if _is_data(source):
        return [_raw_graph(source, origin, use_split)]
    if not _holds_graphs(source):
        kind = type(source).__name__
        raise InputError(f"a data set is a name, a path, a PyG Data or several, not this {kind}")
    if not len(source):
        raise InputError(f"{origin} holds 0 graphs")
    raws = []
    for number in range(len(source)):
        data, place = source[number], f"graph {number} of {origin}"
        if not _is_data(data):
            hint = f"; give a split of graphs as {AS_PARTS}" if _holds_graphs(data) else ""
            raise InputError(f"{place} is a {type(data).__name__}, not a PyG Data{hint}")
        raws.append(_raw_graph(data, place, use_split))
    return raws


def _raw_graph(data: Any, origin: str, use_split: bool) -> RawGraph:
    """A `Batch` is read as it stands, by its `batch`: it may have changed since it was made."""
    if hasattr(data, "node_types"):
        raise InputError(
            f"{origin} is a HeteroData with several kinds of node or edge; "
            "give a Data with one of each, as to_homogeneous() makes"
        )
    values = {name: value for name, value in data.to_dict().items() if name not in NOT_DATA}
    return raw_graph(MemoryArrays(origin, values), use_split)


def _is_data(source: Any) -> bool:
    return hasattr(type(source), "node_stores")


def _holds_graphs(source: Any) -> bool:
    """A list, or a data set of PyG's or torch's, such as `train + val`."""
    is_array = isinstance(source, str | bytes | Mapping) or hasattr(type(source), "shape")
    return isinstance(source, Sized) and hasattr(source, "__getitem__") and not is_array


def _called(source: Any) -> str:
    return "the Data object" if _is_data(source) else f"the {type(source).__name__}"


def _name(source: Any) -> str:
    """Its attribute `name`, or that of its only graph."""
    has_one = not _is_data(source) and _holds_graphs(source) and len(source) == 1
    holders = (source, source[0]) if has_one else (source,)
    names = (getattr(holder, "name", None) for holder in holders)
    return next((name for name in names if isinstance(name, str) and name), "data")
