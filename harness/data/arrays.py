"""Graphs in an .npz file, read without pickles."""

import math
import zipfile
import zlib
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from harness.data.dataset import Dataset, assemble
from harness.data.labels import class_numbers
from harness.data.limits import check_limit
from harness.data.splits import Split
from harness.errors import InputError

REQUIRED = ("x", "edge_index", "y")
MASKS = ("train_mask", "val_mask", "test_mask")


def read_npz(name: str, path: Path, directed: bool) -> Dataset:
    try:
        arrays = _read_arrays(path)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise InputError(f"{path} is not a readable .npz file: {error}") from None
    x, edges, y = (arrays[key] for key in REQUIRED)
    if x.ndim != 2 or not x.size or x.dtype.kind not in "biuf":
        raise InputError(f"{path}: x must be numbers of [nodes, features], not {x.dtype} {x.shape}")
    with np.errstate(over="ignore"):
        x = x.astype(np.float32)
    for row, column in np.argwhere(~np.isfinite(x))[:1]:
        raise InputError(f"{path}: x[{row}, {column}] is {x[row, column]}, not a finite number")
    if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
        found = f"{edges.dtype} {edges.shape}"
        raise InputError(f"{path}: edge_index must be integers of [2, edges], not {found}")
    for row, column in np.argwhere((edges < 0) | (edges >= len(x)))[:1]:
        problem = f"edge_index[{row}, {column}] is {edges[row, column]}"
        raise InputError(f"{path}: {problem}, but the nodes are 0 to {len(x) - 1}")
    for key in ("y", *MASKS):
        if key in arrays and arrays[key].shape not in ((len(x),), (len(x), 1)):
            raise InputError(f"{path}: {key} must have shape ({len(x)},), not {arrays[key].shape}")
    if y.dtype.kind in "US":
        y = np.strings.strip(np.strings.decode(y, "latin-1") if y.dtype.kind == "S" else y)
    labels = class_numbers(y.ravel(), lambda node: f"{path}, y[{node}]")
    split = _split(path, arrays, labels) if arrays.keys() & MASKS else None
    return assemble(name, x, edges, labels, directed=directed, fixed_split=split)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        members = {member.removesuffix(".npy").lower(): member for member in archive.namelist()}
        for key in REQUIRED:
            if key not in members:
                raise InputError(f"{path} has no array {key!r}; it has {', '.join(members)}")
        wanted = {key: members[key] for key in (*REQUIRED, *MASKS) if key in members}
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
        return {key: npy.read_array(archive.open(member)) for key, member in wanted.items()}


def _split(path: Path, arrays: dict[str, np.ndarray], labels: np.ndarray) -> Split:
    for key in MASKS:
        if key not in arrays:
            raise InputError(f"{path} lacks {key}; give all three masks or none")
        if not np.isin(arrays[key], (0, 1)).all():
            raise InputError(f"{path}: {key} must hold only True and False")
    masks = np.stack([arrays[key].ravel() for key in MASKS]).astype(bool)
    for node in np.flatnonzero(masks.sum(0) > 1)[:1]:
        names = " and ".join(np.array(MASKS)[masks[:, node]])
        raise InputError(f"{path}: {names} overlap at node {node}")
    for part, node in np.argwhere(masks & (labels < 0))[:1]:
        raise InputError(f"{path}: node {node} is in {MASKS[part]} but has no label")
    return Split(*map(np.flatnonzero, masks))
