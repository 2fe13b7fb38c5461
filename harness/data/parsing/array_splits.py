"""The splits that named arrays give, one or several: as masks, node numbers, words or graphs."""

import math
import re

import numpy as np
from scipy import sparse

from harness.data.limits import check_limit
from harness.data.parsing import given_split
from harness.data.parsing.arrays import Arrays, strings
from harness.data.parsing.given_split import OR_RANDOM, Masks
from harness.data.parsing.graph_ids import Graphs

HINTS_AT_A_SPLIT = re.compile(r"(?<![a-z])(train|split|fold|tr_(idx|mask)|(idx|mask)_tr\b)")
LISTS_GRAPHS = re.compile(rf"({'|'.join(given_split.PARTS)})_?graph(s|_?ids?)")
LIST_GRAPHS_SO = "list their ids as train_graphs, val_graphs and test_graphs"


def masks_of_arrays(arrays: Arrays, graphs: Graphs) -> Masks:
    masks = _masks_of_parts(arrays, graphs)
    for key in arrays.names:
        if given_split.holds_words(key):
            masks |= _masks_of_words(arrays, key, graphs)
        elif LISTS_GRAPHS.fullmatch(key):
            masks[key] = _mask_of_graph_ids(arrays, key, graphs)
    if not masks:
        for name in arrays.untaken:
            if HINTS_AT_A_SPLIT.search(name.lower()):
                fix = f"give train_mask, val_mask and test_mask, {OR_RANDOM}"
                raise arrays.error(f"{name} looks like a split, in an unknown form; {fix}")
    return masks


def _masks_of_words(arrays: Arrays, key: str, graphs: Graphs) -> Masks:
    size = math.prod(arrays.shape(key))
    if not arrays.holds_text(key) or size not in (len(graphs.numbers), len(graphs.ids)):
        problem = f"{key} must be train, val, test or empty for each node"
        raise arrays.error(f"{problem}; save it so, {OR_RANDOM}")
    words = strings(arrays.take(key))
    masks = given_split.masks_of_words(key, words, lambda at: f"{arrays.origin}, {key}[{at}]")
    return {name: _for_each_node(arrays, key, mask, graphs) for name, mask in masks.items()}


def _mask_of_graph_ids(arrays: Arrays, key: str, graphs: Graphs) -> np.ndarray:
    listed = strings(arrays.take(key)) if arrays.holds_text(key) else _part(arrays, key).tolist()
    numbers = {graph: number for number, graph in enumerate(graphs.ids.tolist())}
    for graph in listed:
        if isinstance(graph, bool | list) or graph not in numbers:
            raise arrays.error(f"{key} must list graph ids, but no node has the id {graph!r:.40}")
    return np.isin(graphs.numbers, [numbers[graph] for graph in listed])


def _for_each_node(arrays: Arrays, key: str, mask: np.ndarray, graphs: Graphs) -> np.ndarray:
    """From a mask of the nodes, or of the graphs."""
    if len(mask) == len(graphs.numbers):
        return mask
    if (graphs.ids[1:] < graphs.ids[:-1]).any():
        problem = f"{key} has a value for each graph, but unsorted ids leave their order open"
        raise arrays.error(f"{problem}; {LIST_GRAPHS_SO}")
    return mask[graphs.numbers]


def _masks_of_parts(arrays: Arrays, graphs: Graphs) -> Masks:
    """An array of several splits gives a numbered mask for each."""
    count = len(graphs.numbers)
    parts = {key: _part(arrays, key) for key in arrays.names if given_split.part_named(key)}
    _refuse_graph_numbers(arrays, parts, graphs)
    indexes = [part for part in parts.values() if part.ndim == 2 and not _are_masks(part, count)]
    masks = {}
    for key, part in parts.items():
        if part.ndim == 1:
            masks[key] = _mask(arrays, key, part, graphs)
            continue
        if part.shape == (count, count):
            problem = f"{key} is square, so its rows or its columns could be the splits"
            raise arrays.error(f"{problem}; give each as {key}_0, {key}_1 and so on")
        axis = 1 - part.shape.index(count) if _are_masks(part, count) else _splits_axis(indexes)
        check_limit(arrays.origin, "splits", part.shape[axis])
        check_limit(arrays.origin, "mask values", part.shape[axis] * count)
        for number, row in enumerate(np.moveaxis(part, axis, 0)):
            masks[f"{key} {number}"] = _mask(arrays, f"{key} {number}", row, graphs)
    return masks


def _refuse_graph_numbers(arrays: Arrays, parts: dict[str, np.ndarray], graphs: Graphs) -> None:
    """A train_idx that lists graphs would pass for one that lists the first few nodes."""
    if not parts or not 1 < len(graphs.ids) < len(graphs.numbers):
        return
    listed = np.sort(np.concatenate([part.ravel() for part in parts.values()]))
    if any(np.array_equal(listed, all_) for all_ in (np.sort(graphs.ids), range(len(graphs.ids)))):
        problem = f"{', '.join(parts)} seem to list graphs, not nodes"
        raise arrays.error(f"{problem}; {LIST_GRAPHS_SO}")


def _part(arrays: Arrays, key: str) -> np.ndarray:
    part = arrays.take(key)
    if sparse.issparse(part) or part.dtype.kind not in "biuf" or part.squeeze().ndim > 2:
        found = f"{part.dtype} {part.shape}"
        raise arrays.error(f"{key} must be masks or node numbers, not {found}")
    return np.atleast_1d(part.squeeze())


def _are_masks(part: np.ndarray, count: int) -> bool:
    """No part of a split of one graph lists as many numbers as there are nodes."""
    return count in part.shape


def _splits_axis(indexes: list[np.ndarray]) -> int:
    """Of matrices of node numbers: the axis on which they agree, or else the shorter one."""
    heights, widths = ({part.shape[axis] for part in indexes} for axis in (0, 1))
    if len(heights) != len(widths):
        return 0 if len(heights) < len(widths) else 1
    return 0 if max(heights) <= max(widths) else 1


def _mask(arrays: Arrays, key: str, part: np.ndarray, graphs: Graphs) -> np.ndarray:
    """From one mask of nodes or of graphs, or one list of node numbers."""
    count = len(graphs.numbers)
    is_mask = part.dtype == bool or ("mask" in key and given_split.is_binary(part))
    if is_mask and len(part) in (count, len(graphs.ids)):
        return _for_each_node(arrays, key, part, graphs)
    if len(part) == count:  # one graph of several may list all its nodes
        lists_all = np.array_equal(np.sort(part), np.arange(count))
        return np.ones(count, bool) if lists_all else part
    if is_mask or (part.size and part.dtype.kind not in "iu"):
        found = f"{part.dtype} {part.shape}"
        raise arrays.error(f"{key} must be a mask of ({count},) or node numbers, not {found}")
    arrays.check_nodes(key, part, count)
    mask = np.isin(np.arange(count), part)
    if mask.sum() < len(part):
        raise arrays.error(f"{key} lists a node twice, or is a mask of the wrong length")
    return mask
