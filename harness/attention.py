"""python -m harness.attention"""

from typing import Annotated

from typer import Context, Option

from harness import cli
from harness.adapters.specs import check_spec
from harness.errors import InputError


def attention(
    context: Context,
    seed: Annotated[int, Option(min=0, metavar="N", help="Which run to look at.")] = 0,
    node: Annotated[str | None, Option(metavar="ID", help="Whose neighbourhood to plot.")] = None,
    impl: Annotated[str, Option(metavar="NAME", help="Which layer to train.")] = "fused",
    recipe: Annotated[str, Option(metavar="NAME|FILE.toml", help="How to train.")] = "paper",
    dataset: cli.Data = "cora",
    split: cli.Split = None,
    directed: cli.Directed = False,
    changes: cli.Changes = None,
    name: cli.Name = None,
    data_dir: cli.DataDir = None,
) -> int:
    """Train one run, which is the same as that seed in any study, and export its attention."""
    spec = check_spec(impl)

    from harness import naming
    from harness.conduct import Setting, summarise
    from harness.console import say
    from harness.reporting import attention_page, writer
    from harness.study import jobs
    from harness.study.pool import Pool
    from harness.training.evaluate import majority

    setting = Setting("attention", context)
    (chosen,) = setting.recipes([recipe])
    if not (operator := chosen.settings.operator).has_attention:
        raise InputError(f"{operator.name} has no attention weights per edge")
    data = setting.load([spec])
    ids = data.ids or [str(number) for number in range(data.num_nodes)]
    if node is not None and node not in ids:
        raise InputError(f"there is no node {node!r}; the ids run from {ids[0]!r} to {ids[-1]!r}")
    study = setting.study_name(chosen.name, *chosen.changes, "attention", str(seed))
    author = naming.author("attention", setting.command(), data.fingerprint, [chosen])
    folder = naming.claim(study, author, chosen=name is not None)

    with Pool(1, jobs.Shared(data, timeout=cli.TIMEOUT)) as pool:
        outcome = pool.submit(jobs.attention, spec, chosen.settings, seed).result()
    if outcome.status == "refused":
        raise InputError(outcome.detail)
    if outcome.status != "ok":
        say(f"The run failed ({outcome.status}): {outcome.detail}.")
        return 1
    title = f"Attention on {data.name}: recipe {chosen.label}, seed {seed}"
    accuracy, val_loss, edges, layers = outcome.value
    page, tables = attention_page.build(title, ids, node, accuracy, edges, layers)
    facts = data.facts() | {"majority": majority(data)}
    page = attention_page.with_baseline(page, facts, chosen, accuracy, val_loss)
    files = writer.render("attention", page, command=author.command, notice=setting.notice)
    summarise(page.answers, [], folder.write(files | tables))
    return 0


if __name__ == "__main__":
    cli.main(attention)
