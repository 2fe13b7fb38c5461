"""python -m harness.faults"""

from harness import cli
from harness.adapters.specs import FAULT_PREFIX
from harness.frontend import shared_options as shared
from harness.study.spec import ArmSpec, StudySpec


class FaultsOptions(shared.StudyOptions, shared.WorkerOptions):
    """Measure what each known fault does to accuracy, paired with a right layer."""

    verb = "faults"
    seeds: shared.Seeds = 20
    dataset: shared.DataSource = "cora"
    directed: shared.Directed = False

    def spec(self) -> StudySpec:
        data, (recipe,) = self.load_with_recipes(self.dataset, self.directed, ["paper"])

        from harness.agreement.faults import FAULTS

        return StudySpec(
            self.identity([data], [recipe], ["faults", *recipe.changes]),
            [data.dataset],
            [ArmSpec(recipe, ["fused", *(FAULT_PREFIX + fault for fault in FAULTS)])],
            seeds=self.seeds,
            directed=self.directed,
            resources=self.resources,
        )


faults = cli.command(FaultsOptions)

if __name__ == "__main__":
    cli.main(faults)
