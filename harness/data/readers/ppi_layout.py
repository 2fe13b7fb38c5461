"""Graphs laid out as in ppi.zip: four files for each part of the split, zipped or in a folder."""

import io
import json
import zipfile
import zlib
from array import array
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.lib import format as npy

from harness.data.dataset import Dataset
from harness.data.limits import check_limit
from harness.data.parsing.array_graph import dataset_of, raw_graph
from harness.data.parsing.memory_arrays import MemoryArrays
from harness.data.parsing.raw_graph import RawGraph, join, join_split
from harness.errors import InputError

ZIP = "ppi.zip"
PARTS = ("train", "valid", "test")
KINDS = {
    "edge_index": "graph.json",
    "feats": "feats.npy",
    "labels": "labels.npy",
    "graph_id": "graph_id.npy",
}
FILES = [f"{part}_{kind}" for part in PARTS for kind in KINDS.values()]
# zipfile raises RuntimeError for a password, and for a compression that it lacks.
UNREADABLE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError)


def locate(path: Path) -> Path | None:
    """The zip or the folder that a path stands for. PyG keeps the files in raw/."""
    if path.is_file():
        if path.name in FILES:
            return path.parent
        return path if path.suffix.lower() == ".zip" else None
    for folder in (path, path / "raw"):
        if any((folder / file).is_file() for file in FILES):
            return folder
    return path / ZIP if (path / ZIP).is_file() else None


def read(
    path: Path, directed: bool = False, use_split: bool = True, content: bytes | None = None
) -> Dataset:
    """`content` is that of a zip that is not yet saved at the path."""
    if content is None and path.is_dir():
        folder = path.resolve()
        name = folder.parent.name if folder.name == "raw" else folder.name
        parts = _read_parts(path, path)
    else:
        name, parts = path.stem, _read_zip(path, content)
    raw = join_split(path, [[part] for part in parts]) if use_split else join(path, parts)
    return dataset_of(raw, name, path.name, directed)


def _read_zip(path: Path, content: bytes | None) -> list[RawGraph]:
    try:
        archive = zipfile.ZipFile(path if content is None else io.BytesIO(content))
    except UNREADABLE as error:
        raise InputError(f"{path} is cut off, or is no zip file: {error}") from None
    with archive:
        members = [
            each for each in archive.infolist() if PurePosixPath(each.filename).name in FILES
        ]
        check_limit(path, "bytes", sum(member.file_size for member in members))
        folders = sorted({member.filename.rpartition("/")[0] for member in members})
        if not folders:
            raise InputError(f"{path} has no {FILES[0]}; unpack it unless it is laid out as {ZIP}")
        if len(folders) > 1:
            raise InputError(f"{path} has graphs in {len(folders)} folders; unpack it and give one")
        return _read_parts(path, zipfile.Path(archive, f"{folders[0]}/".lstrip("/")))


def _read_parts(origin: Path, folder: Traversable) -> list[RawGraph]:
    if missing := [file for file in FILES if not (folder / file).is_file()]:
        raise InputError(f"{origin} lacks {', '.join(missing)}")
    raws = []
    for part in PARTS:
        arrays = {key: _array(origin, folder / f"{part}_{kind}") for key, kind in KINDS.items()}
        raws.append(raw_graph(MemoryArrays(f"the {part} part of {origin}", arrays), False))
    return raws


def _array(origin: Path, file: Traversable) -> np.ndarray:
    try:
        with file.open("rb") as stream:
            return npy.read_array(stream) if file.name.endswith(".npy") else _links(stream.read())
    except UNREADABLE as error:
        raise InputError(f"{origin}: {file.name} cannot be read: {error}") from None


def _links(text: bytes) -> np.ndarray:
    """The edges of NetworkX's node-link JSON, whose ids must be the rows of the arrays."""
    ends = array("d")  # some write 7.0 or "7"

    def collect(item: dict[str, Any]) -> dict[str, Any] | None:
        """Kept as dicts, PPI's links would take 300 MB."""
        if "source" not in item or "target" not in item:
            return item
        try:
            ends.extend((float(item["source"]), float(item["target"])))
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"the link {item!r:.80} must join two row numbers") from None
        return None

    graph = json.loads(text, object_hook=collect)
    links = graph.get("links", graph.get("edges")) if isinstance(graph, dict) else None
    if not isinstance(links, list) or 2 * len(links) != len(ends):
        raise ValueError("it needs a list of links, each with a source and a target")
    with np.errstate(invalid="ignore"):
        numbers = np.array(ends).astype(np.int64)
    if (odd := numbers != ends).any():
        raise ValueError(f"a link ends at {ends[odd.argmax()]}, which is no row number")
    edges = numbers.reshape(-1, 2).T
    if graph.get("directed", True):
        return edges
    return np.hstack([edges, edges[::-1, edges[0] != edges[1]]])
