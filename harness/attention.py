"""python -m harness.attention"""

from typing import Annotated

from pydantic import Field
from typer import Option

from harness import cli
from harness.console import say
from harness.errors import InputError
from harness.frontend import shared_options as shared
from harness.study.enums import Status
from harness.study.spec import TIMEOUT


class AttentionOptions(shared.StudyOptions):
    """Train one run, which is the same as that seed in any study, and export its attention."""

    verb = "attention"
    seed: Annotated[int, Field(ge=0), Option(metavar="N", help="Which run to look at.")] = 0
    node: Annotated[str | None, Option(metavar="ID", help="Whose neighbourhood to plot.")] = None
    impl: Annotated[shared.Layer, Option(metavar="NAME", help="Which layer to train.")] = "fused"
    recipe: Annotated[
        shared.RecipeSource, Option(metavar="NAME|FILE.toml", help="How to train.")
    ] = "paper"
    dataset: shared.DataSource = "cora"
    directed: shared.Directed = False

    def execute(self) -> int:
        """It stores no results, so it is one job and no study."""
        from harness.frontend import launch, naming
        from harness.reporting import attention_page, writer
        from harness.study import jobs
        from harness.study.pool import Pool
        from harness.study.processes import shared_imports, warm_up
        from harness.training.evaluate import majority

        data, (recipe,) = self.load_with_recipes(self.dataset, self.directed, [self.recipe])
        if not (operator := recipe.settings.operator).has_attention:
            raise InputError(f"{operator.name} has no attention weights per edge")
        warm_up(shared_imports([self.impl], "cpu"))
        dataset, node, seed = data.dataset, self.node, self.seed
        ids = dataset.ids or [str(number) for number in range(dataset.num_nodes)]
        if node is not None and node not in ids:
            raise InputError(
                f"there is no node {node!r}; the ids run from {ids[0]!r} to {ids[-1]!r}"
            )
        name_parts = [recipe.name, *recipe.changes, "attention", str(seed)]
        identity = self.identity([data], [recipe], name_parts, [self.recipe])
        folder = naming.claim(identity)

        with Pool(1, jobs.Shared(dataset, timeout=TIMEOUT, timeout_is_per_epoch=True)) as pool:
            outcome = pool.submit(jobs.attention, self.impl, recipe.settings, seed).result()
        if outcome.status is Status.refused:
            raise InputError(outcome.detail)
        if not outcome.ok:
            say(f"The run failed ({outcome.status}): {outcome.detail}.")
            return 1

        title = f"Attention on {dataset.name}: recipe {recipe.label}, seed {seed}"
        scores, val_loss, edges, layers = outcome.value
        page, tables = attention_page.build(title, ids, node, scores, edges, layers)
        facts = dataset.facts() | {"majority": majority(dataset)}
        page = attention_page.with_baseline(page, facts, recipe, scores.test_score, val_loss)
        files = writer.render("attention", page, command=identity.command, notice=identity.notice)
        launch.summarise(page.answers, [], folder.write(files | tables))
        return 0


attention = cli.command(AttentionOptions)

if __name__ == "__main__":
    cli.main(attention)
