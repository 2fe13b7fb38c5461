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
        held = [_graphs_in(graphs, f"the {part} part") for part, graphs in _parts(source)]
        parts = [[_raw_graph(data, place, False) for place, data in part.items()] for part in held]
        _refuse_overlap(held)
        raws = [raw for part in parts for raw in part]
        raw = join_split(ORIGIN, parts) if use_split else join(ORIGIN, raws)
    else:
        graphs = _graphs_in(source, _called(source))
        raws = [_raw_graph(data, place, use_split) for place, data in graphs.items()]
        raw = join(_called(source), raws)
    title = "the Data object" if len(raws) == 1 else "the Data objects"
    return dataset_of(raw, _name(source), title, directed)


def _parts(source: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    parts = {part_named(str(key).lower()): graphs for key, graphs in source.items()}
    if len(source) != len(Split._fields) or parts.keys() != set(Split._fields):
        keys = ", ".join(map(repr, list(source)[:6])) or "no key"
        raise InputError(f"a dict of graphs must be {AS_PARTS}, but this one has {keys}")
    return [(part, parts[part]) for part in Split._fields]


def _graphs_in(source: Any, origin: str) -> dict[str, Any]:
    """Each `Data`, by what a message calls it."""
    if _is_data(source):
        return {origin: source}
    if not _holds_graphs(source):
        kind = type(source).__name__
        raise InputError(f"a data set is a name, a path, a PyG Data or several, not this {kind}")
    if not len(source):
        raise InputError(f"{origin} holds 0 graphs")
    graphs = {}
    for number in range(len(source)):
        data, place = source[number], f"graph {number} of {origin}"
        if not _is_data(data):
            hint = f"; give a split of graphs as {AS_PARTS}" if _holds_graphs(data) else ""
            raise InputError(f"{place} is a {type(data).__name__}, not a PyG Data{hint}")
        graphs[place] = data
    return graphs


def _refuse_overlap(parts: list[dict[str, Any]]) -> None:
    """A graph is known by its tensors' memory, as each slice of a data set makes new objects."""
    earlier: dict[tuple, str] = {}
    for part in parts:
        own = {tuple(map(_address, data.to_dict().values())): at for at, data in part.items()}
        for memory, place in own.items():
            if memory in earlier:
                raise InputError(f"{place} is also {earlier[memory]}; the parts must not overlap")
        earlier |= own


def _address(value: Any) -> int:
    is_dense = str(getattr(value, "layout", "")) == "torch.strided"
    return value.data_ptr() if is_dense else id(value)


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
