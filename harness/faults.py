"""python -m harness.faults"""

from typer import Context

from harness import cli
from harness.adapters.specs import FAULT_PREFIX


def faults(
    context: Context,
    seeds: cli.Seeds = 20,
    dataset: cli.Data = "cora",
    split: cli.Split = None,
    directed: cli.Directed = False,
    changes: cli.Changes = None,
    name: cli.Name = None,
    jobs: cli.Jobs = None,
    data_dir: cli.DataDir = None,
    timeout: cli.Timeout = cli.TIMEOUT,
    scheduler: cli.Scheduler = None,
) -> int:
    """Measure what each known fault does to accuracy, paired with a right layer."""
    from harness.conduct import Setting, conduct
    from harness.study.request import Wanted

    setting = Setting("faults", context)
    (recipe,) = setting.recipes(["paper"])
    setting.load()

    from harness.agreement.faults import FAULTS

    wanted = Wanted(recipe, ["fused", *(FAULT_PREFIX + fault for fault in FAULTS)])
    return conduct(setting.request([wanted], "faults", *recipe.changes))


if __name__ == "__main__":
    cli.main(faults)
