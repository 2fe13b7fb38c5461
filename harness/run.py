"""python -m harness.run"""

from enum import StrEnum
from typing import Annotated

from typer import Context, Option

from harness import cli
from harness.adapters.specs import check_spec
from harness.errors import InputError
from impls import BUILT_IN


class Stage(StrEnum):
    agreement = "agreement"
    accuracy = "accuracy"
    timing = "timing"


class Train(StrEnum):
    all = "all"
    fastest = "fastest"


def run(
    context: Context,
    seeds: cli.Seeds = 10,
    impl: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"{', '.join(BUILT_IN)} (by default all), FILE.py:FUNCTION or "
            "package.module:FUNCTION. Repeatable.",
        ),
    ] = None,
    dataset: cli.Data = "cora",
    split: cli.Split = None,
    directed: cli.Directed = False,
    recipe: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE.toml", help="How to train; by default paper. Repeatable."),
    ] = None,
    changes: cli.Changes = None,
    only: Annotated[
        list[Stage] | None,
        Option(
            case_sensitive=False, metavar="STAGE", help="agreement, accuracy or timing. Repeatable."
        ),
    ] = None,
    train: Annotated[
        Train,
        Option(
            case_sensitive=False,
            help="Train every layer, or only the fastest that can run each recipe.",
        ),
    ] = Train.all,
    margin: Annotated[
        float,
        Option(
            metavar="POINTS", callback=cli.positive, help="How near the paper counts as reproduced."
        ),
    ] = 1.0,
    retime: cli.Retime = False,
    name: cli.Name = None,
    jobs: cli.Jobs = None,
    data_dir: cli.DataDir = None,
    device: cli.Device = "cpu",
    timeout: cli.Timeout = cli.TIMEOUT,
    scheduler: cli.Scheduler = None,
) -> int:
    """Check GAT layers against an oracle, train them over many seeds, time them, and report."""
    named = list(dict.fromkeys(map(check_spec, impl or [])))
    if retime and only and Stage.timing not in only:
        raise InputError("--retime measures timing, which --only leaves out; add --only timing")

    from harness.conduct import Setting, conduct
    from harness.study.request import Wanted
    from harness.training.recipe import PUBLISHED

    setting = Setting("run", context)
    recipes = setting.recipes(recipe or ["paper"])
    data = setting.load(named or BUILT_IN)
    wanted = [
        Wanted(r, named or list(BUILT_IN), train_fastest_only=train == "fastest") for r in recipes
    ]
    if (data.name, data.split_name) == ("cora", "public") and not (impl or recipe or changes):
        wanted += [Wanted(r, ["fused"], "published") for r in setting.recipes(PUBLISHED)]
    stages = tuple(str(stage) for stage in Stage if stage in (only or Stage))
    parts = [*(r.name for r in recipes), *recipes[0].changes]
    return conduct(setting.request(wanted, *parts, stages=stages, named=named))


if __name__ == "__main__":
    cli.main(run)
