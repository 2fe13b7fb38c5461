"""python -m harness.compare"""

from typing import Annotated

from typer import Argument, Option

from harness import cli


def compare(
    before: Annotated[str, Argument(metavar="NAME_A", help="The study before the change.")],
    after: Annotated[str, Argument(metavar="NAME_B", help="The study after it.")],
    max_drop: Annotated[
        float, Option(min=0, metavar="POINTS", help="The loss of accuracy to allow.")
    ] = 0.5,
    max_slowdown: Annotated[
        float, Option(min=0, metavar="PERCENT", help="The added time to allow.")
    ] = 25,
) -> int:
    """Did a change alter anything? Exit with 1 on a regression that is significant and large."""
    from harness.errors import InputError
    from harness.reporting.comparison import Comparison
    from harness.study.store import Store

    comparison = Comparison(
        Store.named(before).load(), Store.named(after).load(), max_drop, max_slowdown
    )
    print(comparison.text())
    if comparison.incomparable:
        raise InputError(comparison.incomparable)
    return int(bool(comparison.regressions))


if __name__ == "__main__":
    cli.main(compare)
