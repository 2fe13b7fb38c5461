"""A recipe says how to train. It is a TOML file, which may extend another."""

import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from harness.data.names import RECIPE_TABLES, WITH_FIGURES
from harness.errors import InputError, suggest
from harness.training.figures import Figure, GivenFigure
from harness.training.settings import NICKNAMES, PER_HIDDEN_LAYER, Metric, Settings
from harness.training.space import Space, parse_space

FOLDER = Path(__file__).with_name("recipes")
PUBLISHED = ("paper", "official", "pyg-example", "dgl-example", "blog")
FIGURE_NAMES = (*WITH_FIGURES, "own")


class Recipe(BaseModel):
    name: str
    changes: list[str] = []  # KEY=VALUE, on top of the named recipe
    settings: Settings
    source: str = ""
    published: Figure | None = None  # this recipe's own figure on this data set
    search: Space | None = Field(None, exclude=True)  # no run depends on it

    @property
    def label(self) -> str:
        return " ".join([self.name, *self.changes])

    @property
    def changed_keys(self) -> list[str]:
        return [change.partition("=")[0] for change in self.changes]

    def changed(self, values: dict[str, Any], where: str = "--set") -> "Recipe":
        """Its published figure stays, unless the operator changes. `where` is for messages."""
        settings = _validate(self.settings.model_dump() | values, where)
        changes = [f"{key}={spell(value)}" for key, value in values.items()]
        return Recipe(
            name=self.name,
            changes=self.changes + changes,
            settings=settings,
            published=self.published if settings.operator is self.settings.operator else None,
            search=self.search,
        )


def spell(value: Any) -> str:
    """A value as `--set` takes it."""
    return str(value).lower() if isinstance(value, bool) else str(value).replace(" ", "")


def built_in() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_recipe(
    source: str, data: str = "cora", changes: Sequence[str] = (), known_as: str | None = None
) -> Recipe:
    """A built-in recipe or a file, as it applies to `data`, with KEY=VALUE `changes`.

    `known_as` is `Dataset.known_as`: a user's file may hold a published graph.
    """
    path = _locate(source, Path())
    values, content = _resolve(path, data, ())
    # A user's paper.toml must not pass for the paper's recipe.
    name = path.name if path.parent != FOLDER and path.stem in built_in() else path.stem
    search = values.pop("search", None)
    settings = _validate(values, source)
    figures = _figures(content.get("published", {}), settings.metric, source)
    recipe = Recipe(
        name=name,
        settings=settings,
        source=str(content.get("source", "")),
        published=figures.get(known_as or "", figures.get(_tables_for(data)[0])),
        search=None if search is None else _space(search, source),
    )
    return recipe.changed(parse_changes(changes)) if changes else recipe


def parse_changes(changes: Iterable[str]) -> dict[str, Any]:
    """From each KEY=VALUE of --set."""
    return _plain_keys(map(_parse_change, changes), "--set")


def _space(table: Any, where: str) -> Space:
    if not (isinstance(table, dict) and table):
        raise InputError(f"{where}: search must be a table with a key or more")
    return parse_space(_plain_keys(table.items(), where), where)


def _figures(table: Any, metric: Metric, where: str) -> dict[str, Figure]:
    """Every entry is checked, since a key added at the end of a file lands in this table."""
    if not isinstance(table, dict):
        raise InputError(f"{where}: published must be a table, as in the recipe paper")
    figures = {}
    for data, figure in _plain_keys(table.items(), where).items():
        if data not in FIGURE_NAMES:
            raise InputError(
                f"{where}: {data!r} under [published] is not one of {', '.join(FIGURE_NAMES)}; "
                "recipe keys go above the first table"
            )
        try:
            figures[data] = GivenFigure.model_validate({"metric": metric} | figure).plain()
        except (ValidationError, TypeError):
            raise InputError(
                f"{where}: [published.{data}] takes mean, sd and runs, the first two in percent"
            ) from None
    return figures


def _locate(source: str, folder: Path) -> Path:
    if source.lower() in built_in():
        return FOLDER / f"{source.lower()}.toml"
    path = folder / Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"there is no recipe or file {source}; {suggest(source, built_in())}")
    return path.resolve()


def _resolve(path: Path, data: str, heirs: tuple[Path, ...]) -> tuple[dict, dict]:
    """The keys in force, and the file's own content."""
    if path in heirs:
        raise InputError(f"{path.name} extends itself")
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path.name} is not valid TOML in UTF-8: {error}") from None
    content = _plain_keys(content.items(), path.name)
    values: dict[str, Any] = {}
    if "extends" in content:
        values, _ = _resolve(_locate(str(content["extends"]), path.parent), data, (*heirs, path))
    tables = {
        key: _plain_keys(content[key].items(), path.name)
        for key in RECIPE_TABLES
        if isinstance(content.get(key), dict)
    }
    values |= {
        k: v for k, v in content.items() if k not in (*tables, "extends", "source", "published")
    }
    for table in (values, *tables.values()):
        _check_keys(table.keys() - {"search"}, path.name)
    for name in _tables_for(data):
        values |= tables.get(name, {})
    return values, content


def _tables_for(data: str) -> tuple[str, ...]:
    """The most general first."""
    return ("own", data) if data == "graphs" else (data,)


def _plain_keys(pairs: Iterable[tuple[str, Any]], where: str) -> dict[str, Any]:
    """Keys in one spelling. A key may have only one value, or the other would be lost."""
    table: dict[str, Any] = {}
    for spelled, value in pairs:
        key = spelled.strip().lower().replace("-", "_")
        if key in table and table[key] != value:
            both = f"as {spell(table[key])} and as {spell(value)}"
            raise InputError(f"{where}: {key} is given twice, {both}; a recipe takes one value")
        table[key] = value
    return table


def _parse_change(change: str) -> tuple[str, Any]:
    key, equals, text = change.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {change!r}")
    text = " ".join(text.lower().split())
    with suppress(tomllib.TOMLDecodeError):
        return key, tomllib.loads(f"value = {text}")["value"]
    for number in (int, float):  # TOML has no .01, 5. or 08
        with suppress(ValueError):
            return key, number(text)
    return key, text


def _check_keys(keys: Iterable[str], where: str) -> None:
    for key in sorted(keys):
        if key not in Settings.model_fields:
            hint = suggest(NICKNAMES.get(key, key), [*Settings.model_fields, "extends"])
            raise InputError(f"{where}: unknown recipe key {key!r}; {hint}")


def _validate(values: dict[str, Any], where: str) -> Settings:
    _check_keys(values, where)
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        elif first["type"] == "missing":
            problem = f'{first["loc"][0]} is not set; start the file with extends = "paper"'
        else:
            problem = f"{first['loc'][0]} = {first['input']!r}: {first['msg'].lower()}"
            if first["loc"][0] in PER_HIDDEN_LAYER:
                problem += ", or a list such as [8,4]"
            elif first["loc"][0] == "normalize_features":
                problem += ', "standardize" or "auto"'
        raise InputError(f"{where}: {problem}") from None
