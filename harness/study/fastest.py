"""Which layer trains a recipe fastest: measured once, and then remembered by the study."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.data.dataset import Dataset
from harness.errors import HarnessError
from harness.study import jobs
from harness.study.digests import short_hash
from harness.study.enums import Status
from harness.study.pool import Executor
from harness.study.store import write_whole
from harness.training.settings import Settings


class Fastest:
    def __init__(self, executor: Executor, folder: Path, datasets: Sequence[Dataset]) -> None:
        self._executor, self._path = executor, folder / "fastest.json"
        self._datasets = datasets
        self._winners: dict[str, str] = {}  # the key of its runs, by a digest of all entrants' keys
        self._on_graphs: dict[tuple, str] = {}  # the winning layer, by data, operator and entrants
        with suppress(FileNotFoundError, ValueError):
            self._winners = json.loads(self._path.read_bytes())

    def choose(self, specs: dict[str, str], settings: Settings, dataset: int) -> str:
        """Of these layers, given by the keys of their runs."""
        if len(specs) == 1:
            return next(iter(specs.values()))
        race = short_hash(sorted(specs))
        # Measured again, a close race could go the other way, and every seed be trained anew.
        if self._winners.get(race) not in specs:
            winner = self._winner(list(specs.values()), settings, dataset)
            self._winners[race] = next(key for key, spec in specs.items() if spec == winner)
            write_whole(self._path, json.dumps(self._winners, indent=1).encode() + b"\n")
        return specs[self._winners[race]]

    def _winner(self, specs: list[str], settings: Settings, dataset: int) -> str:
        """On several graphs a race is costly, so recipes of one operator share it."""
        if self._datasets[dataset].graphs is None:
            return self._race(specs, settings, dataset)
        entry = dataset, settings.operator.computed_as, *specs
        if entry not in self._on_graphs:
            self._on_graphs[entry] = self._race(specs, settings, dataset)
        return self._on_graphs[entry]

    def _race(self, specs: list[str], settings: Settings, dataset: int) -> str:
        running = {
            spec: jobs.Call(jobs.race, spec, (settings,), dataset).submit_to(self._executor)
            for spec in specs
        }
        outcomes = {spec: future.result() for spec, future in running.items()}
        for outcome in outcomes.values():
            if outcome.status is Status.aborted:
                raise HarnessError(f"the fastest layer could not be found: {outcome.detail}")
        seconds = {spec: outcome.value for spec, outcome in outcomes.items() if outcome.ok}
        if not seconds:  # a part of the data may be unfit where the whole is not
            return "fused" if "fused" in specs else specs[0]
        return min(seconds, key=lambda spec: seconds[spec])
