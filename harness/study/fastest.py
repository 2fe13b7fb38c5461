"""Which layer trains a recipe fastest: measured once, and then remembered by the study."""

import json
import math
from contextlib import suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.study import jobs
from harness.study.digests import short_hash
from harness.study.enums import Status
from harness.study.pool import Executor
from harness.study.store import write_whole
from harness.training.settings import Settings

EPOCHS = 6


class Fastest:
    def __init__(self, executor: Executor, folder: Path) -> None:
        self._executor, self._path = executor, folder / "fastest.json"
        self._winners: dict[str, str] = {}  # the key of its runs, by a digest of all entrants' keys
        with suppress(FileNotFoundError, ValueError):
            self._winners = json.loads(self._path.read_bytes())

    def choose(self, specs: dict[str, str], settings: Settings, dataset: int) -> str:
        """Of these layers, given by the keys of their runs."""
        if len(specs) == 1:
            return next(iter(specs.values()))
        race = short_hash(sorted(specs))
        # Measured again, a close race could go the other way, and every seed be trained anew.
        if self._winners.get(race) not in specs:
            self._winners[race] = self._race(specs, settings, dataset)
            write_whole(self._path, json.dumps(self._winners, indent=1).encode() + b"\n")
        return specs[self._winners[race]]

    def _race(self, specs: dict[str, str], settings: Settings, dataset: int) -> str:
        running = {
            key: jobs.Call(jobs.pace, spec, (settings, EPOCHS), dataset).submit_to(self._executor)
            for key, spec in specs.items()
        }
        outcomes = {key: future.result() for key, future in running.items()}
        for outcome in outcomes.values():
            if outcome.status is Status.aborted:
                raise HarnessError(f"the fastest layer could not be found: {outcome.detail}")
        return min(outcomes, key=lambda key: outcomes[key].value or math.inf)
