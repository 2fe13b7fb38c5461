"""python -m harness.explain"""

from contextlib import suppress
from typing import Annotated

from typer import Context, Option

from harness import cli
from harness.adapters.specs import check_spec
from harness.errors import InputError
from impls import BUILT_IN

# These make sense only together: "never" with the paper's cap would train for 100,000 epochs.
TOGETHER = (("stop_on", "patience", "max_epochs"), ("layers", "hidden_heads", "hidden_features"))


def explain(
    context: Context,
    recipe: Annotated[str, Option(metavar="NAME|FILE.toml", help="The recipe to explain.")],
    against: Annotated[
        str, Option(metavar="NAME|FILE.toml", help="The recipe to compare it with.")
    ] = "paper",
    seeds: cli.Seeds = 30,
    impl: Annotated[
        str | None, Option(metavar="NAME", help="By default the fastest that can run each recipe.")
    ] = None,
    dataset: cli.Data = "cora",
    split: cli.Split = None,
    directed: cli.Directed = False,
    changes: cli.Changes = None,
    name: cli.Name = None,
    jobs: cli.Jobs = None,
    data_dir: cli.DataDir = None,
    device: cli.Device = "cpu",
    timeout: cli.Timeout = cli.TIMEOUT,
    scheduler: cli.Scheduler = None,
) -> int:
    """Measure what each difference between two recipes is worth. --set changes both."""
    named = [check_spec(impl)] if impl else []

    from harness.conduct import Setting, conduct
    from harness.console import say
    from harness.study.request import Wanted
    from harness.training.recipe import spell

    setting = Setting("explain", context)
    chosen = setting.recipes([recipe, against])  # only one, if it is named twice
    first, second = chosen[0], chosen[-1]
    ours, theirs = first.settings.model_dump(), second.settings.model_dump()
    differing = [key for key in ours if ours[key] != theirs[key]]
    if not differing:
        raise InputError(
            f"{recipe} and {against} have the same settings, so there is no gap to explain"
        )
    setting.load(named or BUILT_IN)

    listed = any(isinstance(value, list) for value in [*ours.values(), *theirs.values()])
    groups = TOGETHER if listed and "layers" in differing else TOGETHER[:1]
    factors: dict[tuple[str, ...], list[str]] = {}
    for key in differing:
        say(f"{key}: {spell(ours[key])} in {first.name}, {spell(theirs[key])} in {second.name}")
        factor = next((group for group in groups if key in group), (key,))
        factors.setdefault(factor, []).append(key)

    arms = {"recipe": first, "against": second}
    for keys in factors.values():
        for end, base, values in (("forward", first, theirs), ("backward", second, ours)):
            with suppress(InputError):  # no valid recipe: the report shows this end as not run
                arms[f"{end}:{', '.join(keys)}"] = base.changed({key: values[key] for key in keys})
    wanted = [
        Wanted(arm, named or list(BUILT_IN), role, train_fastest_only=True)
        for role, arm in arms.items()
    ]
    return conduct(
        setting.request(wanted, first.name, "against", second.name, *first.changes, named=named)
    )


if __name__ == "__main__":
    cli.main(explain)
