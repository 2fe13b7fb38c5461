"""A study from start to finish, for the commands that run one: data, runs, report, exit status."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from typer import Context

from harness import naming
from harness.console import say
from harness.data.dataset import Dataset
from harness.data.load import load_dataset
from harness.data.planetoid import NAMES
from harness.errors import InputError
from harness.repeating import command_line
from harness.study.processes import shared_imports, warm_up
from harness.study.request import Request, Wanted, legible, shown
from harness.study.runner import run_study
from harness.study.store import Results, Store, checked_name, default_name
from harness.training.recipe import Recipe, load_recipe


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
            recipe.name = legible(recipe.name)
            if found.setdefault(recipe.name, recipe) != recipe:
                raise InputError(f"two different recipes are named {recipe.name}; rename one file")
        return list(found.values())

    def load(self, specs: Sequence[str] = ()) -> Dataset:
        """The data. Meanwhile, the workers import what the layers `specs` are known to need."""
        get = self.options.get
        warm_up(shared_imports(specs, get("device") or "cpu"))
        folder = Path(get("data_dir")).expanduser() if get("data_dir") else None  # type: ignore[arg-type]
        self.dataset, self.notice = load_dataset(
            self.source, get("split"), folder, bool(get("directed"))
        )
        self.dataset.name = legible(self.dataset.name)
        self.dataset.unused = [legible(phrase) for phrase in self.dataset.unused]
        if self.notice:
            say(self.notice)
        if self.dataset.unused:
            say(f"Not used: {'; '.join(self.dataset.unused)}.")
        return self.dataset

    def study_name(self, *parts: str) -> str:
        name, dataset = self.options["name"], self.dataset
        if name and self.notice:  # or it would replace the public-split study of that name
            kept = Store(name).study()
            return f"{name}-random" if kept and kept.data["split"] == "public" else name
        data = [dataset.name]
        if not dataset.published and dataset.name.lower() in NAMES:
            data.insert(0, "own")
        if self.options.get("directed"):
            data.append("directed")
        return name or default_name(*data, dataset.split_name, *parts)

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
            name_is_chosen=self.options["name"] is not None,
            **rest,
        )

    def command(self) -> str:
        """The command that repeats this study, wherever it is run."""
        options = self.options | ({"split": "random"} if self.notice else {})
        return command_line(self.kind, self.context.command.params, options)


def conduct(request: Request) -> int:
    recipes = [wanted.recipe for wanted in request.wanted if wanted.role in naming.ASKED_FOR]
    author = naming.author(request.kind, request.command, request.dataset.fingerprint, recipes)
    claim = partial(naming.claim, request.name, author, request.name_is_chosen)
    while True:
        store = Store(claim().name)
        taken = f", as {request.name} is another's name" if store.name != request.name else ""
        say(f"Study {store.name}{taken}.")
        with store.locked(say):
            if claim().name == store.name:  # or the command that held the lock has taken it
                return _carry_out(replace(request, name=store.name), store)


def _carry_out(request: Request, store: Store) -> int:
    with store.revising():
        run_study(request, store)
    results = store.load()
    publish(store, results)
    missing = [
        s for s in request.named if all(a.not_run for a in results.study.arms if a.impl == shown(s))
    ]
    return int(bool(missing) or all(arm.not_run for arm in results.study.arms) or _failed(results))


def publish(store: Store, results: Results) -> None:
    from harness.reporting import page, writer

    folder = naming.folder_for(store, results.study)
    built, files = writer.build(results)
    path = folder.write(files)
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
    from harness.reporting import page

    checks = [results.agreements.get(arm.agreement_key) for arm in results.study.arms]
    passed = all(check.findings and check.findings.passed for check in checks if check)
    return bool(page.failures(results)) or not passed
