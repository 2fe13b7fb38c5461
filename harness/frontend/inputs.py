"""The data and the recipes that a command names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.console import say
from harness.errors import InputError
from harness.study.paths import legible
from harness.training.recipe import Recipe, load_recipe

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

CATEGORIES_SHOWN = 10


class LoadedData(NamedTuple):
    source: object  # a name, a path or a PyG Data
    dataset: Dataset
    notice: str | None  # that random splits stand in for the public one
    directed: bool


def load_data(
    source: object, split: str | None, data_dir: Path | None, directed: bool
) -> LoadedData:
    """It says at once whatever was not read as it stands."""
    from harness.data.load import load_dataset

    given = data_dir or os.environ.get("GAT_BENCH_DATA")
    folder = Path(given).expanduser() if given else None
    dataset, notice = load_dataset(source, split, folder, directed)
    dataset.name = legible(dataset.name)
    dataset.unused = [legible(phrase) for phrase in dataset.unused]
    if notice:
        say(notice)
    if dataset.unused:
        say(f"Not used: {'; '.join(dataset.unused)}.")
    for column, categories in dataset.one_hot.items():
        shown, rest = categories[:CATEGORIES_SHOWN], categories[CATEGORIES_SHOWN:]
        more = f" and {len(rest)} more" if rest else ""
        say(f"One-hot: {column} ({', '.join(shown)}{more}).")
    return LoadedData(source, dataset, notice, directed)


def load_recipes(sources: Sequence[str], data: LoadedData, changes: Sequence[str]) -> list[Recipe]:
    """Each once, as it applies to the data."""
    found: dict[str, Recipe] = {}
    for source in sources:
        recipe = load_recipe(source, data.dataset.recipe_table, changes, data.dataset.known_as)
        recipe.name = legible(recipe.name)
        if found.setdefault(recipe.name, recipe) != recipe:
            raise InputError(f"two different recipes are named {recipe.name}; rename one file")
    return list(found.values())
