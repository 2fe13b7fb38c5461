"""What a command asks for, before anything has been checked against the layers or the store."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.data.dataset import Dataset
from harness.timing.plan import Plan
from harness.training.recipe import Recipe

STAGES = ("agreement", "accuracy", "timing")


@dataclass
class Wanted:
    """A recipe, and the implementations to put it on."""

    recipe: Recipe
    specs: list[str]
    role: str = "main"  # only main arms are checked and timed
    train_fastest_only: bool = False


@dataclass
class Request:
    name: str
    kind: str
    command: str
    dataset: Dataset
    notice: str | None
    wanted: list[Wanted]
    seeds: int = 0
    stages: tuple[str, ...] = ("accuracy",)
    named: list[str] = field(default_factory=list)  # asked for by name, so they must run
    plans: dict[str, Plan] = field(default_factory=dict)  # timing, beyond that of the arms
    retime: bool = False  # measure again, though a timing is stored
    margin: float = 1.0
    device: str = "cpu"
    jobs: int | None = None
    timeout: float = 4 * 3600
    scheduler: str | None = None
    name_is_chosen: bool = False  # by the user, and not made from the data and recipes

    @property
    def specs(self) -> list[str]:
        return list(dict.fromkeys(spec for wanted in self.wanted for spec in wanted.specs))


def shown(path: str) -> str:
    """A path as it is stored and reported."""
    return legible(without_parents(path))


def legible(name: str) -> str:
    """A file's name as text: bytes that are not UTF-8 are spelled out."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def without_parents(path: str) -> str:
    """Never with the folders above the working one."""
    given = Path(path)
    if not given.is_absolute():
        return path
    return (
        given.relative_to(Path.cwd()).as_posix() if given.is_relative_to(Path.cwd()) else given.name
    )
