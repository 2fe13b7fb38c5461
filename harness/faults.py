"""python -m harness.faults"""

from typing import TYPE_CHECKING

from harness import cli
from harness.adapters.specs import FAULT_PREFIX
from harness.errors import InputError
from harness.frontend import shared_options as shared
from harness.study.spec import ArmSpec, StudySpec
from harness.training.settings import Settings

if TYPE_CHECKING:
    from harness.data.dataset import Dataset

MOST_EDGE_FEATURES = 2_000_000_000  # a faulty layer then takes about a minute an epoch


class FaultsOptions(shared.StudyOptions, shared.WorkerOptions):
    """Measure what each known fault does to accuracy, paired with a right layer."""

    verb = "faults"
    seeds: shared.Seeds = 20
    dataset: shared.DataSource = "cora"
    directed: shared.Directed = False

    def spec(self) -> StudySpec:
        data, (recipe,) = self.load_with_recipes(self.dataset, self.directed, ["paper"])
        self._refuse_too_slow(data.dataset, recipe.settings)

        from harness.agreement.faults import FAULTS

        return StudySpec(
            self.identity([data], [recipe], ["faults", *recipe.changes]),
            [data.dataset],
            [ArmSpec(recipe, ["fused", *(FAULT_PREFIX + fault for fault in FAULTS)])],
            seeds=self.seeds,
            directed=self.directed,
            resources=self.resources,
        )

    def _refuse_too_slow(self, dataset: "Dataset", settings: Settings) -> None:
        from harness.timing.sizes import edge_features, total_width

        is_local_cpu = self.device == "cpu" and not self.scheduler
        if is_local_cpu and edge_features(dataset, settings) > MOST_EDGE_FEATURES:
            raise InputError(
                f"the faulty layers work edge by edge, and with {total_width(dataset, settings):,} "
                f"features on each of {dataset.name}'s {dataset.edges.shape[1]:,} edges, training "
                "them all would take days for each seed; use a narrower model (--set "
                "hidden_features=16 --set output_heads=1), --device cuda or --scheduler"
            )


faults = cli.command(FaultsOptions)

if __name__ == "__main__":
    cli.main(faults)
