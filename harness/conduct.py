"""A study from start to finish, for the commands that run one: data, runs, report, exit status."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from typer import Context

from harness.console import say
from harness.data.dataset import Dataset
from harness.data.load import load_dataset
from harness.data.planetoid import NAMES
from harness.errors import InputError
from harness.study.pool import warm_up
from harness.study.request import Request, Wanted, shown
from harness.study.runner import run_study
from harness.study.store import Results, Store, checked_name, default_name
from harness.training.recipe import Recipe, load_recipe

# These change where or how fast a study runs, but not what it finds.
NOT_REPEATED = {"name", "data_dir", "jobs", "scheduler", "timeout", "retime"}
ALWAYS_SPELLED = {"seeds", "against"}


class Setting:
    """The data and recipes that a command's options name."""

    def __init__(self, kind: str, context: Context) -> None:
        self.kind, self.context, self.options = kind, context, context.params
        self.source = self.options.get("dataset", "cora")
        if self.options["name"] is not None:
            checked_name(self.options["name"])

    def recipes(self, sources: Sequence[str]) -> list[Recipe]:
        """Each once, as it applies to the data, with the changes of --set."""
        data = self.source.lower() if self.source.lower() in NAMES else "own"
        found: dict[str, Recipe] = {}
        for source in sources:
            recipe = load_recipe(source, data, self.options["changes"] or ())
            if found.setdefault(recipe.name, recipe) != recipe:
                raise InputError(f"two different recipes are named {recipe.name}; rename one file")
        return list(found.values())

    def load(self, specs: Sequence[str] = ()) -> Dataset:
        """The data. Meanwhile, the workers import what the layers `specs` are known to need."""
        warm_up(
            ["torch", "numba", *["torch_geometric.nn"] * bool({"pyg", "handwritten"} & {*specs})]
        )
        get = self.options.get
        folder = Path(get("data_dir")).expanduser() if get("data_dir") else None  # type: ignore[arg-type]
        self.dataset, self.notice = load_dataset(
            self.source, get("split"), folder, bool(get("directed"))
        )
        if self.notice:
            say(self.notice)
        return self.dataset

    def study_name(self, *parts: str) -> str:
        name, dataset = self.options["name"], self.dataset
        if name and self.notice:  # or it would replace the public-split study of that name
            kept = Store(name).study()
            return f"{name}-random" if kept and kept.data["split"] == "public" else name
        return name or default_name(dataset.name, dataset.split_name, *parts)

    def request(self, wanted: list[Wanted], *name: str, **rest: Any) -> Request:
        passed = ("seeds", "margin", "device", "jobs", "timeout", "scheduler", "retime")
        rest = {key: self.options[key] for key in passed if key in self.options} | rest
        return Request(
            self.study_name(*name),
            self.kind,
            self.command(),
            self.dataset,
            self.notice,
            wanted,
            **rest,
        )

    def command(self) -> str:
        """The command that repeats this study, wherever it is run."""
        words = ["python", "-m", f"harness.{self.kind}"]
        options = self.options | ({"split": "random"} if self.notice else {})
        for option in self.context.command.params:
            name, value = str(option.name), options.get(str(option.name))
            implied = value == option.default and name not in ALWAYS_SPELLED
            if name in NOT_REPEATED or not value or implied:
                continue
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [option.opts[0]] if each is True else [option.opts[0], shown(str(each))]
        return shlex.join(words)


def conduct(request: Request) -> int:
    store = Store(request.name)
    say(f"Study {request.name}.")
    with store.locked(say):
        run_study(request, store)
        results = store.load()
        publish(store, results)
    missing = [
        s for s in request.named if all(a.not_run for a in results.study.arms if a.impl == shown(s))
    ]
    return int(bool(missing) or all(arm.not_run for arm in results.study.arms) or _failed(results))


def publish(store: Store, results: Results) -> None:
    from harness.reporting import page, writer

    built, files = writer.build(results)
    path = writer.write(store.name, files)
    lines = [f"Failed: {line}" for line in page.failures(results)]
    lines += [f"Not run: {line}" for line in page.not_run(results)]
    if store.damaged:
        lines.append(f"Skipped, as it is damaged: {', '.join(sorted(store.damaged)[:5])}.")
    summarise(built.answers, [*filter(None, [results.study.notice]), *lines], path)


def summarise(answers: dict[str, str], remarks: list[str], report: Path) -> None:
    say()
    for question, answer in answers.items():
        say(question)
        say(answer, "  ")
    for remark in remarks:
        say(remark)
    say(f"Report: {report}")


def _failed(results: Results) -> bool:
    from harness.reporting import agreement, page

    return bool(page.failures(results)) or not all(
        f.passed for f in agreement.collect(results).values()
    )
