"""The splits that named arrays give: as masks, node numbers or words, one split or several."""

import re

import numpy as np
from scipy import sparse

from harness.data.limits import check_limit
from harness.data.parsing import given_split
from harness.data.parsing.arrays import Arrays, strings
from harness.data.parsing.given_split import OR_RANDOM, Masks
from harness.data.splits import Split

HINTS_AT_A_SPLIT = re.compile(r"(?<![a-z])(train|split|fold|tr_(idx|mask)|(idx|mask)_tr\b)")


def splits_of_arrays(arrays: Arrays, labels: np.ndarray) -> tuple[Split, ...]:
    count = len(labels)
    masks = _masks_of_parts(arrays, count)
    for key in filter(given_split.holds_words, arrays.names):
        masks |= _masks_of_words(arrays, key, count)
    if not masks:
        for name in arrays.untaken:
            if HINTS_AT_A_SPLIT.search(name.lower()):
                fix = f"give train_mask, val_mask and test_mask, {OR_RANDOM}"
                raise arrays.error(f"{name} looks like a split, in an unknown form; {fix}")
    origin = arrays.origin
    return given_split.splits_of_masks(origin, masks, labels, range(count), lambda _: str(origin))


def _masks_of_words(arrays: Arrays, key: str, count: int) -> Masks:
    if not arrays.holds_text(key) or arrays.shape(key) not in ((count,), (count, 1), (1, count)):
        problem = f"{key} must be train, val, test or empty for each node"
        raise arrays.error(f"{problem}; save it so, {OR_RANDOM}")
    words = strings(arrays.take(key))
    return given_split.masks_of_words(key, words, lambda node: f"{arrays.origin}, {key}[{node}]")


def _masks_of_parts(arrays: Arrays, count: int) -> Masks:
    """An array of several splits gives a numbered mask for each."""
    parts = {key: _part(arrays, key) for key in arrays.names if given_split.part_named(key)}
    indexes = [part for part in parts.values() if part.ndim == 2 and not _are_masks(part, count)]
    masks = {}
    for key, part in parts.items():
        if part.ndim == 1:
            masks[key] = _mask(arrays, key, part, count)
            continue
        if part.shape == (count, count):
            problem = f"{key} is square, so its rows or its columns could be the splits"
            raise arrays.error(f"{problem}; give each as {key}_0, {key}_1 and so on")
        axis = 1 - part.shape.index(count) if _are_masks(part, count) else _splits_axis(indexes)
        check_limit(arrays.origin, "splits", part.shape[axis])
        check_limit(arrays.origin, "mask values", part.shape[axis] * count)
        for number, row in enumerate(np.moveaxis(part, axis, 0)):
            masks[f"{key} {number}"] = _mask(arrays, f"{key} {number}", row, count)
    return masks


def _part(arrays: Arrays, key: str) -> np.ndarray:
    part = arrays.take(key)
    if sparse.issparse(part) or part.dtype.kind not in "biuf" or part.squeeze().ndim > 2:
        found = f"{part.dtype} {part.shape}"
        raise arrays.error(f"{key} must be masks or node numbers, not {found}")
    return np.atleast_1d(part.squeeze())


def _are_masks(part: np.ndarray, count: int) -> bool:
    """No part of a split lists as many numbers as there are nodes."""
    return count in part.shape


def _splits_axis(indexes: list[np.ndarray]) -> int:
    """Of matrices of node numbers: the axis on which they agree, or else the shorter one."""
    heights, widths = ({part.shape[axis] for part in indexes} for axis in (0, 1))
    if len(heights) != len(widths):
        return 0 if len(heights) < len(widths) else 1
    return 0 if max(heights) <= max(widths) else 1


def _mask(arrays: Arrays, key: str, part: np.ndarray, count: int) -> np.ndarray:
    """From one mask, or one list of node numbers."""
    if _are_masks(part, count):
        return part
    if part.dtype.kind not in "iu" or ("mask" in key and np.isin(part, (0, 1)).all()):
        found = f"{part.dtype} {part.shape}"
        raise arrays.error(f"{key} must be a mask of ({count},) or node numbers, not {found}")
    arrays.check_nodes(key, part, count)
    mask = np.isin(np.arange(count), part)
    if mask.sum() < len(part):
        raise arrays.error(f"{key} lists a node twice, or is a mask of the wrong length")
    return mask
