"""On a Dask worker: the data and layers that it was sent, and a local pool that runs its jobs."""

import multiprocessing
import os
import pickle
import platform
import tempfile
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.console import News
from harness.errors import InputError
from harness.study import jobs, machine
from harness.study.digests import own_code
from harness.study.pool import Pool
from harness.study.processes import warm_up
from harness.study.sources import version
from harness.study.worker import Outcome


def software(libraries: list[str]) -> dict[str, str]:
    """What must be the same on every machine."""
    versions = {name: version(name) for name in (*machine.LIBRARIES, *libraries)}
    return versions | {"python": platform.python_version(), "gat-bench code": own_code()}


class Station:
    def __init__(
        self,
        payload: bytes,
        expected: dict[str, str],
        threads: int,
        listener: Callable[[News], None],
    ) -> None:
        """`payload` is opened only once the software is known to be the client's."""
        found = software(list(expected))
        if names := sorted(name for name in expected if found[name] != expected[name]):
            raise InputError(", ".join(f"its {n} is {found[n]}, not {expected[n]}" for n in names))
        shared, layers = pickle.loads(payload)
        self._folder = tempfile.TemporaryDirectory(prefix="gat-bench-")
        self._copies = {spec: f"{self._folder.name}/{n}" for n, spec in enumerate(layers)}
        for spec, files in layers.items():
            for name, content in files.items():
                path = Path(self._copies[spec], name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        multiprocessing.current_process().daemon = False  # or it may not start processes
        # Dask's nanny sets it. glibc then gives back, and faults in again, every epoch's tensors.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
        warm_up()
        self._pool = Pool(threads, replace(shared, copies=self._copies), listener=listener)
        self._testing = threading.Lock()
        self._self_test: Outcome | None = None

    def refusal(self, gpu: str | None) -> str:
        """Why it cannot take jobs whose results are to be those of this model of GPU."""
        with self._testing:
            if self._self_test is None:
                self._self_test = self._test_itself()
        outcome = self._self_test
        if outcome.ok and gpu not in (None, outcome.value):
            return f"its GPU is {outcome.value}, not {gpu}"
        return outcome.detail

    def _test_itself(self) -> Outcome:
        """What a machine lacks must not read as a layer's failure, job after job."""
        for spec in self._copies:
            loaded = self._pool.submit(jobs.inspect, spec, owner=jobs.owner(spec)).result()
            if not loaded.ok:
                return loaded
        return self._pool.submit(jobs.check_device).result()

    def run(self, call: bytes) -> Outcome:
        job, arguments, owner = pickle.loads(call)
        outcome = self._pool.submit(job, *arguments, owner=owner).result()
        return replace(
            outcome,
            host={"cpu": machine.cpu(), "machine": machine.identity()},
            loaded=[replace(loaded, remote=True) for loaded in outcome.loaded],
        )

    def close(self) -> None:
        self._pool.close()
        self._folder.cleanup()
