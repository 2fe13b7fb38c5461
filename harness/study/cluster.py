"""The same jobs on a Dask cluster. Each Dask worker runs them in a local pool of its own."""

import logging
import multiprocessing
import tempfile
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from distributed import Client, WorkerPlugin, get_worker

from harness.errors import InputError, describe
from harness.study import machine
from harness.study.jobs import Shared
from harness.study.pool import Pool
from harness.study.sources import all_project_sources
from harness.study.worker import Outcome

CONNECT_SECONDS, FIRST_WORKER_SECONDS = 10, 120
CANNOT_IMPORT = 'it cannot import gat-bench; run pip install ".[cluster]" there'


def software() -> dict[str, str]:
    return machine.versions() | {"gat-bench code": all_project_sources().digest()}


def differences(expected: dict[str, str], found: object) -> str:
    if not isinstance(found, dict):
        return CANNOT_IMPORT
    names = sorted(name for name in expected | found if expected.get(name) != found.get(name))
    return ", ".join(
        f"its {n} is {found.get(n, 'missing')}, not {expected.get(n, 'missing')}" for n in names
    )


class _Delivery(WorkerPlugin):
    """Dask hands this to each worker once, including those that join later."""

    def __init__(self, shared: Shared, layers: dict[str, dict[str, bytes]]) -> None:
        self.shared, self.layers, self.expected = shared, layers, software()

    def setup(self, worker: Any) -> None:
        self.mismatch = differences(self.expected, software())
        self.folder = tempfile.TemporaryDirectory(prefix="gat-bench-")
        copies = {spec: f"{self.folder.name}/{number}" for number, spec in enumerate(self.layers)}
        for spec, files in self.layers.items():
            for name, content in files.items():
                Path(copies[spec], name).parent.mkdir(parents=True, exist_ok=True)
                Path(copies[spec], name).write_bytes(content)
        multiprocessing.current_process().daemon = False  # or it may not start processes
        self.pool = Pool(worker.state.nthreads, replace(self.shared, copies=copies))

    def teardown(self, worker: Any) -> None:
        self.pool.close()
        self.folder.cleanup()


def _run_there(delivery: str, job: Callable[..., Any], arguments: tuple) -> Outcome:
    worker = get_worker()
    plugin: Any = worker.plugins[delivery]
    if plugin.mismatch:
        return Outcome("error", f"the worker {worker.name} is refused: {plugin.mismatch}")
    outcome = plugin.pool.submit(job, *arguments).result()
    return replace(outcome, host={"cpu": machine.cpu(), "machine": machine.identity()})


class Cluster:
    """Used like a Pool."""

    def __init__(self, address: str, shared: Shared, layers: dict[str, dict[str, bytes]]) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address} ({describe(error)})"
            ) from None
        try:
            self._check_software(address)
        except InputError:
            self._client.close()
            raise
        self._delivery = f"gat-bench-{uuid.uuid4().hex}"
        self._client.register_plugin(_Delivery(shared, layers), name=self._delivery)
        self._held: list[Any] = []  # Dask cancels a task whose future is dropped

    def _check_software(self, address: str) -> None:
        try:
            self._client.run_on_scheduler(software)
        except ImportError:
            raise InputError(f"the scheduler at {address} is refused: {CANNOT_IMPORT}") from None
        try:
            self._client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"the scheduler at {address} has no workers") from None
        workers, expected = self._client.scheduler_info(n_workers=-1)["workers"], software()
        refused = [
            f"the worker {workers.get(worker, {}).get('name', worker)} is refused: {mismatch}"
            for worker, found in self._client.run(software, on_error="return").items()
            if (mismatch := differences(expected, found))
        ]
        if refused:
            raise InputError("; ".join(refused))

    def submit(self, job: Callable[..., Any], *arguments: Any) -> Future[Outcome]:
        future: Future[Outcome] = Future()

        def finish(remote: Any) -> None:
            try:
                future.set_result(remote.result())
            except BaseException as error:
                future.set_result(Outcome("killed", f"the cluster lost it: {describe(error)}"))

        remote = self._client.submit(_run_there, self._delivery, job, arguments, pure=False)
        remote.add_done_callback(finish)
        self._held.append(remote)
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client.status == "running":
            self._client.cancel(self._held)
            self._client.unregister_worker_plugin(self._delivery)
        self._client.close()
