"""What a study's spec can ask for: several data sets, and a search before the runs."""

from dataclasses import replace
from pathlib import Path

from conftest import toy
from studies import recipe, results_of

from harness.study import search
from harness.study.spec import ArmSpec, Identity, Resources, StudySpec


def test_each_data_set_gets_its_own_search_and_more_trials_reuse_the_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials = [recipe().changed({"learning_rate": rate}) for rate in (1e-9, 0.1, 0.3)]

    def tuned(count):
        arms = [ArmSpec(recipe(), ["fused"], dataset=n, trials=trials[:count]) for n in (0, 1)]
        spec = StudySpec(Identity("s", "run"), [toy(), toy(90, 7, seed=1)], arms, seeds=1)
        return results_of(replace(spec, trial_seeds=[7, 8], resources=Resources(jobs=1)))

    tuned(2)
    results = tuned(3)
    lines = Path("results/s/trials.jsonl").read_text().splitlines()
    assert len(lines) == 2 * 3 * 2
    assert not [line for line in lines if "test_" in line]
    sizes = []
    for arm, facts in zip(results.study.arms, results.study.datasets, strict=True):
        scores = [search.mean_val_score(each, [7, 8], results.trials) for each in arm.candidates]
        run = results.runs[arm.key, 0]
        assert len(set(scores)) > 1
        assert run.recipe == arm.recipe == trials[scores.index(max(scores))]
        assert run.provenance.data == facts["fingerprint"]
        sizes.append(run.scores.parameters)
    assert sizes[0] - sizes[1] == (20 - 7) * 64  # so each was trained on its own features
