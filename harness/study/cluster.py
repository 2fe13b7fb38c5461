"""The same jobs on a Dask cluster, whose workers may come, go, or be unfit for them."""

import logging
import pickle
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Self

from distributed import Client, WorkerPlugin, get_worker

from harness.console import News, say, show
from harness.errors import InputError, describe
from harness.study import jobs
from harness.study.sources import Sources
from harness.study.station import software
from harness.study.worker import Outcome

CONNECT_SECONDS, WORKER_SECONDS = 10, 120
CANNOT_IMPORT = 'it cannot import gat-bench; run pip install ".[cluster]" there'


def _plugin_and_task(
    name: str, payload: bytes, expected: dict[str, str]
) -> tuple[Any, Callable[..., Any]]:
    """The plugin that Dask hands to each worker, early or late, and the task that runs a job.

    They are local so that they travel as code. By name, they would crash a worker that lacks them.
    """

    class StationPlugin(WorkerPlugin):
        def setup(self, worker: Any) -> None:
            self.station, self.refusal = None, ""
            try:
                from harness.study.station import Station

                threads = worker.state.nthreads
                self.station = Station(
                    payload, expected, threads, lambda news: worker.log_event(name, list(news))
                )
            except ImportError:
                self.refusal = CANNOT_IMPORT
            except Exception as error:
                self.refusal = getattr(error, "strerror", None) or str(error) or repr(error)

        def teardown(self, worker: Any) -> None:
            if self.station:
                self.station.close()

    def gat_bench_job(call: bytes, gpu: str | None) -> Any:
        """The job's outcome; or else the worker's address, and why it is refused."""
        worker = get_worker()
        plugin = worker.plugins[name]
        if refusal := plugin.refusal or plugin.station.refusal(gpu):
            time.sleep(1)  # or Dask would send it every job, as the worker that is always free
            return worker.address, f"the worker {worker.name} is refused: {refusal}"
        return plugin.station.run(call)

    return StationPlugin(), gat_bench_job


class Cluster:
    """Used like a Pool. A job that meets a refused worker goes to another."""

    def __init__(self, address: str, shared: jobs.Shared, layers: dict[str, Sources]) -> None:
        payload = pickle.dumps((shared, {spec: layer.to_send() for spec, layer in layers.items()}))
        expected = software([name for layer in layers.values() for name in layer.versions])
        self._name = f"gat-bench-{uuid.uuid4().hex}"
        self._plugin, self._task = _plugin_and_task(self._name, payload, expected)
        self._address = address
        self._running: set[Any] = set()  # Dask cancels a task whose future is dropped
        self._refused: dict[str, str] = {}  # why, by the worker's address
        self._give_up_at = 0.0  # if by then there are only refused workers
        self.gpu: str | None = None  # the model of the first worker that is fit; "" on CPUs
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {address} ({describe(error)})"
            ) from None

    def __enter__(self) -> Self:
        try:
            self._find_a_worker()
        except BaseException:
            self.__exit__()
            raise
        return self

    def _find_a_worker(self) -> None:
        scheduler = f"the scheduler at {self._address}"
        try:
            self._client.run_on_scheduler(software, [])
        except ImportError:
            raise InputError(f"{scheduler} is refused: {CANNOT_IMPORT}") from None
        self._client.subscribe_topic(self._name, lambda event: show(News(*event[1])))
        self._client.register_plugin(self._plugin, name=self._name)
        # An adaptive cluster starts no worker without a task.
        first = self.submit(jobs.check_device)
        try:
            self._client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"{scheduler} has no workers") from None
        if not (outcome := first.result()).ok:
            raise InputError(outcome.detail)
        self.gpu = outcome.value

    def submit(self, job: Callable[..., Any], *arguments: Any, owner: str = "") -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self._send(pickle.dumps((job, arguments, owner)), future)
        return future

    def _send(self, call: bytes, future: Future[Outcome], workers: list[str] | None = None) -> None:
        # Those workers are preferred but not required, since they too may leave.
        where = {"workers": workers, "allow_other_workers": True} if workers else {}
        remote = self._client.submit(self._task, call, self.gpu, pure=False, **where)
        self._running.add(remote)
        remote.add_done_callback(partial(self._finish, call, future))

    def _finish(self, call: bytes, future: Future[Outcome], remote: Any) -> None:
        try:
            answer = remote.result()
            if isinstance(answer, Outcome):
                future.set_result(answer)
            else:
                self._send_elsewhere(call, future, *answer)
        except BaseException as error:
            future.set_result(Outcome.aborted(f"the cluster lost it: {describe(error)}"))
        finally:
            # Dask would compute a result again if it is still held when its worker dies.
            self._running.discard(remote)
            remote.release()

    def _send_elsewhere(self, call: bytes, future: Future[Outcome], worker: str, why: str) -> None:
        is_news = worker not in self._refused
        self._refused[worker] = why
        present = self._client.scheduler_info(n_workers=-1)["workers"]
        others = [address for address in present if address not in self._refused]
        if others or (is_news and self.gpu is not None):
            self._give_up_at = time.monotonic() + WORKER_SECONDS
        if not others and (self.gpu is None or time.monotonic() > self._give_up_at):
            future.set_result(Outcome.aborted("; ".join(self._refused.values())))
            return
        if is_news:
            say(f"Going on, though {why}.")
        self._send(call, future, others)

    def __exit__(self, *_: object) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._running))
            with suppress(ValueError):  # it may not have been registered yet
                self._client.unregister_worker_plugin(self._name)
        self._client.close()
