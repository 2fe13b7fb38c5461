"""The options that several commands have, and the parts of a spec that they give."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from typer import Option

from harness.adapters.specs import check_spec
from harness.data.names import recipe_table
from harness.frontend.inputs import LoadedData, load_data, load_recipes
from harness.frontend.options import (
    Options,
    Spelled,
    device_name,
    lower_case,
    path_as_text,
    positive,
    repeatable,
)
from harness.frontend.repeating import how_to_repeat, portable
from harness.study.digests import subject_digest
from harness.study.names import checked_name
from harness.study.spec import TIMEOUT, Identity, Resources, StudySpec
from harness.training.recipe import Recipe, built_in, load_recipe, spell
from harness.training.settings import Metric


class SplitName(StrEnum):
    public = "public"
    random = "random"


def layer_spec(layer: Any) -> str:
    """Of a layer that is named, or given as a function or class."""
    layer = path_as_text(layer)
    if isinstance(layer, str):
        return check_spec(layer)
    from harness.adapters.objects import spec_of

    return spec_of(layer)


def _changes(given: Any) -> Any:
    """As KEY=VALUE."""
    if not isinstance(given, Mapping):
        return [given] if isinstance(given, str) else given
    return [f"{k}={spell(list(v) if isinstance(v, tuple) else v)}" for k, v in given.items()]


def _device(given: Any) -> str:
    return device_name(str(given))  # it may be a torch.device


Seeds = Annotated[
    int,
    Field(ge=1, le=100_000),
    Spelled.always,
    Option(metavar="N", help="Train seeds 0 to N - 1."),
]
Layer = Annotated[str, BeforeValidator(layer_spec), Spelled.as_layer]
Layers = Annotated[list[str], repeatable(layer_spec), Spelled.as_layer]
RecipeSource = Annotated[str, BeforeValidator(path_as_text), Spelled.as_name_or_path]
RecipeSources = Annotated[list[str], repeatable(path_as_text), Spelled.as_name_or_path]
DataSource = Annotated[
    Any,  # in Python, a PyG Data too, or several as one data set
    BeforeValidator(path_as_text),
    Spelled.as_name_or_path,
    Option(parser=str, metavar="NAME|PATH", help="A built-in data set's name, or your own graph."),
]
Directed = Annotated[
    bool, Option("--directed", help="Keep the direction of your own graph's edges.")
]
Device = Annotated[
    str, BeforeValidator(_device), Option("--device", metavar="DEVICE", help="cpu, cuda or cuda:N.")
]
MetricName = Annotated[
    Metric | None,
    BeforeValidator(lower_case),
    Option(parser=str, metavar="NAME", help="accuracy, auc, macro-f1 or micro-f1."),
]
Retime = Annotated[
    bool,
    Spelled.never,
    Option("--retime", help="Measure timing again, and keep the stored training runs."),
]


class StudyOptions(Options):
    """Of every command that trains or times."""

    split: Annotated[
        SplitName | None,
        BeforeValidator(lower_case),
        Option(
            case_sensitive=False,
            help="By default the data's own split, or random ones if there is none.",
        ),
    ] = None
    set: Annotated[
        list[str],
        BeforeValidator(_changes),
        Option("--set", metavar="KEY=VALUE", help="Change a recipe key. Repeatable."),
    ] = []
    name: Annotated[
        str | None,
        AfterValidator(checked_name),
        Spelled.never,
        Option("--name", metavar="NAME", help="The study's folder in results/ and reports/."),
    ] = None
    data_dir: Annotated[
        Path | None,
        Spelled.never,
        Option(metavar="DIR", help="Where the published data is; by default, GAT_BENCH_DATA."),
    ] = None

    def spec(self) -> StudySpec:
        raise NotImplementedError

    def execute(self) -> int:
        from harness.frontend.launch import launch

        return 0 if launch(self.spec()).passed else 1

    @property
    def changes(self) -> list[str]:
        """To every recipe, as KEY=VALUE."""
        return self.set

    def recipes(self, sources: Sequence[str], data: LoadedData) -> list[Recipe]:
        return load_recipes(sources, data, self.changes)

    def load(self, source: Any, directed: bool = False) -> LoadedData:
        return load_data(source, self.split, self.data_dir, directed)

    def load_with_recipes(
        self, source: Any, directed: bool, recipe_sources: Sequence[str]
    ) -> tuple[LoadedData, list[Recipe]]:
        for recipe in recipe_sources:  # a typing mistake should not wait for a large graph
            load_recipe(recipe, recipe_table(source), self.changes)
        data = self.load(source, directed)
        return data, self.recipes(recipe_sources, data)

    def identity(
        self,
        data: Sequence[LoadedData],
        recipes: Sequence[Recipe],
        name_parts: Sequence[str],
        recipe_sources: Sequence[str] = (),
    ) -> Identity:
        """`recipes` are those that the options name. A default name ends in `name_parts`."""
        from harness.frontend.naming import study_name

        notice = next((loaded.notice for loaded in data if loaded.notice), None)
        as_run = self
        if all(loaded.notice for loaded in data):
            as_run = self.model_copy(update={"split": SplitName.random})
        files = [portable(s) for s in recipe_sources if s.lower() not in built_in()]
        fingerprint = " ".join(loaded.dataset.fingerprint for loaded in data)
        return Identity(
            name=study_name(self.name, data, name_parts),
            kind=self.verb,
            command=how_to_repeat(as_run),
            subject=subject_digest(self.verb, fingerprint, [r.label for r in recipes], files),
            name_is_chosen=self.name is not None,
            notice=notice,
        )


class WorkerOptions(Options):
    """Of the commands that train many runs."""

    jobs: Annotated[
        int | None,
        Field(ge=1, le=1024),
        Spelled.never,
        Option(
            metavar="N", help="Worker processes. By default, as many as cores and memory allow."
        ),
    ] = None
    device: Device = "cpu"
    timeout: Annotated[
        float | None,
        AfterValidator(positive),
        Spelled.never,
        Option(
            metavar="SECONDS",
            help="Stop a run after this long; the same command resumes it. By default, "
            f"only one that ends no epoch in {TIMEOUT // 3600} hours.",
        ),
    ] = None
    scheduler: Annotated[
        str | None,
        Spelled.never,
        Option(metavar="ADDRESS", help="Send the work to this Dask scheduler."),
    ] = None

    @property
    def resources(self) -> Resources:
        return Resources(
            self.device,
            self.jobs,
            self.timeout or TIMEOUT,
            self.scheduler,
            timeout_is_per_epoch=self.timeout is None,
        )
