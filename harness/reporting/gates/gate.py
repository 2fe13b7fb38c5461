"""What every stage's gate shares: its result, and how A's arms are paired with B's."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.reporting.samples import samples
from harness.study.enums import Role
from harness.study.records import Arm
from harness.study.store import Results


@dataclass
class Gate:
    """What one stage found. It passes only if it has no regression and left nothing untested."""

    paragraphs: list[str] = field(default_factory=list)
    regressions: list[str] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)
    compared: int = 0


class Name(NamedTuple):
    """What a result is paired by."""

    impl: str
    recipe: str  # without its --set changes
    kind: str  # an arm's role, or what was timed
    factor: tuple[str, ...] = ()
    method: str = ""
    dataset: int = 0

    @classmethod
    def of(cls, arm: Arm) -> "Name":
        return cls(arm.impl, arm.recipe.name, arm.role, tuple(arm.factor), arm.method, arm.dataset)


class Pairing:
    """By name; but where each study has only one layer, or one recipe, those two are paired."""

    def __init__(self, a: Results, b: Results) -> None:
        mains = [[Name.of(s.arm) for s in samples(r) if s.arm.role is Role.main] for r in (a, b)]
        self._impls = _lone(*({name.impl for name in names} for names in mains))
        self._recipes = _lone(*({name.recipe for name in names} for names in mains))

    def __call__(self, in_a: Iterable[Name], in_b: Iterable[Name]) -> dict[Name, Name]:
        """B's name for each of A's that has one."""
        present, found = set(in_b), {}
        for name in in_a:
            impl = self._impls.get(name.impl, name.impl)
            recipe = self._recipes.get(name.recipe, name.recipe)
            guesses = name, name._replace(recipe=recipe), name._replace(impl=impl, recipe=recipe)
            if partner := next((guess for guess in guesses if guess in present), None):
                found[name] = partner
        return found


def _lone(in_a: set[str], in_b: set[str]) -> dict[str, str]:
    return dict(zip(in_a, in_b, strict=True)) if len(in_a) == len(in_b) == 1 else {}
