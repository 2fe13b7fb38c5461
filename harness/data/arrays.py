"""Graphs in an .npz file, read without pickles."""

import math
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from harness.data import given_split
from harness.data.dataset import Dataset, assemble
from harness.data.given_split import OR_RANDOM
from harness.data.labels import Classes, classes_of_numbers, classes_of_text
from harness.data.limits import check_limit
from harness.data.splits import Split
from harness.errors import InputError

REQUIRED = ("x", "edge_index", "y")
HINTS_AT_A_SPLIT = re.compile(r"(?<![a-z])(train|split|fold|tr_(idx|mask)|(idx|mask)_tr\b)")


def read_npz(name: str, path: Path, directed: bool, use_split: bool = True) -> Dataset:
    try:
        arrays, others = _read_arrays(path, use_split)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a readable .npz file: {error}") from None
    x = _features(path, arrays.pop("x"))
    edges = _edges(path, arrays.pop("edge_index"), len(x))
    classes = _classes(path, arrays.pop("y"), len(x))
    split = _split(path, arrays, classes.numbers)
    if use_split and split is None:
        for key in others:
            if HINTS_AT_A_SPLIT.search(key.lower()):
                fix = f"save train_mask, val_mask and test_mask, {OR_RANDOM}"
                raise InputError(f"{path}: {key} looks like a split, in an unknown form; {fix}")
    return assemble(
        name,
        x,
        edges,
        classes.numbers,
        directed=directed,
        fixed_split=split,
        class_names=classes.names,
        unused=[f"the array {key[:40]!r} of {path.name}" for key in others],
    )


def _read_arrays(path: Path, use_split: bool) -> tuple[dict[str, np.ndarray], list[str]]:
    """The arrays that are needed, by their names in lower case, and the names of the others."""
    with zipfile.ZipFile(path) as archive:
        names = {member: member.removesuffix(".npy") for member in archive.namelist()}
        members = {names[member].lower(): member for member in sorted(names)}  # x beats X
        for key in REQUIRED:
            if key not in members:
                raise InputError(f"{path} has no array {key!r}; it has {', '.join(members)}")
        parts = [key for key in members if key == "split" or given_split.part_named(key)]
        wanted = {key: members[key] for key in (*REQUIRED, *(parts if use_split else ()))}
        for key, member in wanted.items():  # headers first: a small file can unpack to terabytes
            with archive.open(member) as file:
                old = npy.read_magic(file) == (1, 0)
                read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                shape, _, dtype = read_header(file)
            if dtype.hasobject:
                raise InputError(f"{path}: {key} holds pickled objects; save numbers or strings")
            size = math.prod(shape)
            if key == "edge_index":
                check_limit(path, "edges", size // 2)
            else:
                check_limit(path, "nodes", math.prod(shape[:1]))
                check_limit(path, "feature values", size)
            check_limit(path, "bytes", size * dtype.itemsize)
        arrays = {key: npy.read_array(archive.open(member)) for key, member in wanted.items()}
    return arrays, [name for member, name in names.items() if member not in wanted.values()]


def _features(path: Path, x: np.ndarray) -> np.ndarray:
    if x.ndim != 2 or not x.size or x.dtype.kind not in "biuf":
        raise InputError(f"{path}: x must be numbers of [nodes, features], not {x.dtype} {x.shape}")
    with np.errstate(over="ignore"):
        x = x.astype(np.float32)
    if not np.isfinite(x).all():
        row, column = np.argwhere(~np.isfinite(x))[0]
        raise InputError(f"{path}: x[{row}, {column}] is {x[row, column]}, not a finite number")
    return x


def _edges(path: Path, edges: np.ndarray, count: int) -> np.ndarray:
    if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
        found = f"{edges.dtype} {edges.shape}"
        raise InputError(f"{path}: edge_index must be integers of [2, edges], not {found}")
    _check_nodes(path, "edge_index", edges, count)
    return edges


def _check_nodes(path: Path, key: str, nodes: np.ndarray, count: int) -> None:
    if (outside := (nodes < 0) | (nodes >= count)).any():
        at = np.argwhere(outside)[0].tolist()
        raise InputError(f"{path}: {key}{at} is {nodes[*at]}, but the nodes are 0 to {count - 1}")


def _classes(path: Path, y: np.ndarray, count: int) -> Classes:
    if y.shape not in ((count,), (count, 1)):
        raise InputError(f"{path}: y must have shape ({count},), not {y.shape}")
    if y.dtype.kind in "US":
        return classes_of_text(_text(y), lambda node: f"{path}, y[{node}]")
    if y.dtype.kind not in "biuf":
        raise InputError(f"{path}: y must be numbers or text, not {y.dtype}")
    if np.isinf(y).any():
        raise InputError(f"{path}: y[{np.isinf(y).argmax()}] is infinite, which is not a class")
    return classes_of_numbers(y.ravel())


def _text(array: np.ndarray) -> list[str]:
    text = np.strings.decode(array, "latin-1") if array.dtype.kind == "S" else array
    return np.strings.strip(text).ravel().tolist()


def _split(path: Path, arrays: dict[str, np.ndarray], labels: np.ndarray) -> Split | None:
    masks, count = {}, len(labels)
    for key, array in arrays.items():
        if key != "split":
            masks[key] = _mask(path, key, array, count)
        elif array.dtype.kind in "US" and array.size == count:
            masks |= given_split.masks_of_words(_text(array), lambda n: f"{path}, split[{n}]")
        else:
            problem = "split must be train, val, test or empty for each node"
            raise InputError(f"{path}: {problem}; save it so, {OR_RANDOM}")
    return given_split.split_of_masks(path, masks, labels, range(count), lambda _: str(path))


def _mask(path: Path, key: str, array: np.ndarray, count: int) -> np.ndarray:
    """From a mask, or from node numbers. No part of a split lists as many numbers as nodes."""
    if array.squeeze().ndim > 1:
        problem = f"{key} has shape {array.shape}, as for several splits"
        raise InputError(f"{path}: {problem}; save one of them, {OR_RANDOM}")
    array = array.ravel()
    if len(array) == count and array.dtype.kind in "biuf":
        return array
    if array.dtype.kind not in "iu" or ("mask" in key and np.isin(array, (0, 1)).all()):
        found = f"{array.dtype} {array.shape}"
        raise InputError(f"{path}: {key} must be a mask of ({count},) or node numbers, not {found}")
    _check_nodes(path, key, array, count)
    mask = np.isin(np.arange(count), array)
    if mask.sum() < len(array):
        raise InputError(f"{path}: {key} lists a node twice, or is a mask of the wrong length")
    return mask
