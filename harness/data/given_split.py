"""A split that a user's file gives, under the names that people give it."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.data.cells import MISSING
from harness.data.labels import Place
from harness.data.splits import Split
from harness.errors import InputError

Masks = dict[str, np.ndarray]  # by their names in the file
OR_RANDOM = "or pass --split random"
PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_MARK = "mask|split|idx|index|indices"
_NAME = re.compile(
    rf"(?:(?:{_MARK}|is|in)s?[\W_]*)?({'|'.join(PARTS)})"
    rf"(?:[\W_]*(?:{_MARK}|node|n?id|set|flag)s?)*[\W_]*\d*"
)
_HELD_OUT = re.compile(r"(is|in)[\W_]*test([\W_]*set)?")


def part_named(name: str) -> str | None:
    """The part that train_mask, idx_val, is_test and their like stand for."""
    match = _NAME.fullmatch(name)
    return PARTS[match[1]] if match else None


def names_a_split(name: str) -> bool:
    """Unlike `train` or `test_1`, which may be features."""
    return bool(part_named(name) and re.search(_MARK, name))


def mask_columns(names: list[str], values: np.ndarray) -> list[int]:
    """The columns of a table that are masks, and not features."""
    if certain := [column for column, name in enumerate(names) if names_a_split(name)]:
        return certain
    parts = {
        column: part
        for column, name in enumerate(names)
        if (part := part_named(name) or _part_mentioned(name)) and _is_binary(values[:, column])
    }
    for column, part in parts.items():
        # In a bag of words, `train` is a word; as a mask it stands beside the other masks.
        is_beside = any(parts.get(other, part) != part for other in (column - 1, column + 1))
        is_marked = part_named(names[column]) and names[column] not in PARTS
        if (part == "train" and (is_marked or is_beside)) or _HELD_OUT.fullmatch(names[column]):
            return list(parts)
    return []


def _part_mentioned(name: str) -> str | None:
    """The part in a name of any other form, such as used_for_training."""
    parts = {PARTS[word] for word in re.findall("[a-z]+", name) if word in PARTS}
    return parts.pop() if len(parts) == 1 else None


def masks_of_words(words: Sequence[str], place: Place) -> Masks:
    """From train, val, test or nothing for each node."""
    parts = {word: PARTS.get(word.strip().lower(), "") for word in dict.fromkeys(words)}
    for word, part in parts.items():
        if not part and word.strip().lower() not in MISSING:
            problem = f"the split {word!r} is not train, val, test or empty"
            raise InputError(f"{place(words.index(word))}: {problem}")
    if not any(parts.values()):
        return {}
    chosen = np.array([parts[word] for word in words])
    return {f"the {part} split": chosen == part for part in Split._fields}


def split_of_masks(
    path: Path, masks: Masks, labels: np.ndarray, ids: Sequence[object], place: Place
) -> Split | None:
    if not masks:
        return None
    for name, mask in masks.items():
        if not _is_binary(mask):
            raise InputError(f"{path}: {name} must hold only True and False, or 1 and 0")
    names = [_name_of(part, path, masks) for part in Split._fields]
    chosen = np.stack([masks[name] for name in names]).astype(bool)
    if (shared := chosen.sum(0) > 1).any():
        node = int(shared.argmax())
        both = " and ".join(np.array(names)[chosen[:, node]])
        raise InputError(f"{place(node)}: {both} overlap at node {ids[node]!r}")
    if (unlabelled := chosen.any(0) & (labels < 0)).any():
        node = int(unlabelled.argmax())
        name = names[chosen[:, node].argmax()]
        raise InputError(f"{place(node)}: node {ids[node]!r} is in {name} but has no label")
    return Split(*map(np.flatnonzero, chosen))


def _name_of(part: str, path: Path, masks: Masks) -> str:
    names = [name for name in masks if (part_named(name) or _part_mentioned(name)) == part]
    if not names:
        given = f"{path} has {', '.join(masks)} but lacks {part}_mask"
        raise InputError(f"{given}; give all three parts of the split, {OR_RANDOM}")
    for other in names[1:]:
        if not np.array_equal(masks[names[0]], masks[other]):
            raise InputError(f"{path}: {names[0]} and {other} differ; keep one split, {OR_RANDOM}")
    return names[0]


def _is_binary(values: np.ndarray) -> bool:
    return bool(np.isin(values, (0, 1)).all())
