"""The splits that a user's data gives, under the names that people give them."""

import re
from collections.abc import Sequence

import numpy as np

from harness.data.limits import Origin, check_limit
from harness.data.parsing.cells import MISSING
from harness.data.parsing.labels import Place
from harness.data.splits import Split, labelled_nodes
from harness.errors import InputError

Masks = dict[str, np.ndarray]  # by their names, which end in a number if there are several splits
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


def holds_words(name: str) -> bool:
    """Whether it is `split`, or one of several such as `split_0`: train, val or test per node."""
    return bool(re.fullmatch(r"split([\W_]*\d+)?", name))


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
        if (part := part_in(name)) and is_binary(values[:, column])
    }
    for column, part in parts.items():
        # In a bag of words, `train` is a word; as a mask it stands beside the other masks.
        is_beside = any(parts.get(other, part) != part for other in (column - 1, column + 1))
        is_marked = part_named(names[column]) and names[column] not in PARTS
        if (part == "train" and (is_marked or is_beside)) or _HELD_OUT.fullmatch(names[column]):
            return list(parts)
    return []


def part_in(name: str) -> str | None:
    """The part in a name of any form, such as used_for_training."""
    parts = {PARTS[word] for word in re.findall("[a-z]+", name) if word in PARTS}
    return part_named(name) or (parts.pop() if len(parts) == 1 else None)


def looks_like_a_split(name: str, words: Sequence[str]) -> bool:
    """Whether a text column says train and val or test, or says yes and no of such a part."""
    distinct = {word.lower() for word in set(words)} - MISSING
    parts = {PARTS[word] for word in distinct if word in PARTS}
    if "train" in parts and len(parts) > 1:
        return True
    return bool(part_in(name)) and distinct <= {"yes", "no", "y", "n", "t", "f", "x"}


def masks_of_words(name: str, words: Sequence[str], place: Place) -> Masks:
    """From train, val, test or nothing for each node."""
    parts = {word: PARTS.get(word.strip().lower(), "") for word in dict.fromkeys(words)}
    for word, part in parts.items():
        if not part and word.strip().lower() not in MISSING:
            problem = f"the split {word!r} is not train, val, test or empty"
            raise InputError(f"{place(words.index(word))}: {problem}")
    if not any(parts.values()):
        return {}
    chosen = np.array([parts[word] for word in words])
    number = _number(name)
    ending = "" if number is None else f" {number}"
    return {f"the {part} split{ending}": chosen == part for part in Split._fields}


def splits_of_masks(
    origin: Origin,
    masks: Masks,
    labels: np.ndarray,
    graphs: np.ndarray,
    ids: Sequence[object],
    place: Place,
) -> tuple[Split, ...]:
    """A mask may take in unlabelled nodes only by taking in their whole graph."""
    if not masks:
        return ()
    for name, mask in masks.items():
        if not is_binary(mask):
            raise InputError(f"{origin}: {name} must hold only True and False, or 1 and 0")
    labelled, splits = labelled_nodes(labels), []
    for names in _names_by_split(origin, masks):
        chosen = np.stack([masks[name] for name in names]).astype(bool)  # [3, nodes]
        if (shared := chosen.sum(0) > 1).any():
            node = int(shared.argmax())
            both = " and ".join(np.array(names)[chosen[:, node]])
            raise InputError(f"{place(node)}: {both} overlap at node {ids[node]!r}")
        for mask in chosen:
            is_cut = np.bincount(graphs, weights=~mask) > 0  # for each graph
            mask &= labelled | is_cut[graphs]
        if (unlabelled := chosen.any(0) & ~labelled).any():
            node = int(unlabelled.argmax())
            name = names[chosen[:, node].argmax()]
            raise InputError(f"{place(node)}: node {ids[node]!r} is in {name} but has no label")
        splits.append(Split(*map(np.flatnonzero, chosen)))
    return tuple(splits)


def _names_by_split(origin: Origin, masks: Masks) -> list[list[str]]:
    """The names of each split's three masks. A part's only mask, if unnumbered, serves them all."""
    parts = {part: _names_by_number(part, origin, masks) for part in Split._fields}
    if all(len(names) == 1 for names in parts.values()):
        return [[name for names in parts.values() for name in names.values()]]
    numbers = sorted({number for names in parts.values() for number in names if number is not None})
    check_limit(origin, "splits", len(numbers))
    for part, names in parts.items():
        if names.keys() not in ({None}, set(numbers)):
            problem = f"{len(numbers)} splits are numbered, but the {part} part has {len(names)}"
            raise InputError(f"{origin}: {problem}; give it once for each, {OR_RANDOM}")
    return [[names.get(number) or names[None] for names in parts.values()] for number in numbers]


def _names_by_number(part: str, origin: Origin, masks: Masks) -> dict[int | None, str]:
    names: dict[int | None, str] = {}
    for name in masks:
        if part_in(name) == part:
            first = names.setdefault(_number(name), name)
            if not np.array_equal(masks[first], masks[name]):
                raise InputError(f"{origin}: {first} and {name} differ; keep one, {OR_RANDOM}")
    if not names:
        given = f"{origin} has {', '.join(list(masks)[:6])} but lacks {part}_mask"
        raise InputError(f"{given}; give all three parts of the split, {OR_RANDOM}")
    return names


def _number(name: str) -> int | None:
    match = re.search(r"\d+$", name)
    return int(match[0]) if match else None


def is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1)).all())
