"""python -m harness.compare"""

from typing import Annotated

from typer import Argument, Option

from harness import cli
from harness.errors import InputError, suggest
from harness.study.enums import Stage


def compare(
    before: Annotated[str, Argument(metavar="NAME_A", help="The study before the change.")],
    after: Annotated[str, Argument(metavar="NAME_B", help="The study after it.")],
    max_drop: Annotated[
        float, Option(min=0, metavar="POINTS", help="The loss of test score to allow.")
    ] = 0.5,
    max_slowdown: Annotated[
        float, Option(min=0, metavar="PERCENT", help="The added time to allow.")
    ] = 25,
    only: Annotated[
        list[str] | None,
        Option(metavar="STAGE", help="Compare only agreement, accuracy or timing. Repeatable."),
    ] = None,
) -> int:
    """Did a change do harm? Exit with 1 on a regression, or if one cannot be ruled out."""
    from harness.reporting.comparison import Comparison
    from harness.study.store import Store

    stages = [_stage(name.lower()) for name in only or Stage]
    comparison = Comparison(
        Store.named(before).load(), Store.named(after).load(), max_drop, max_slowdown, stages
    )
    print(comparison.text())
    if comparison.incomparable:
        raise InputError(comparison.incomparable)
    return 0 if comparison.passed else 1


def _stage(name: str) -> Stage:
    if name not in list(Stage):
        raise InputError(f"--only: there is no stage {name!r}; {suggest(name, Stage)}")
    return Stage(name)


if __name__ == "__main__":
    cli.main(compare)
