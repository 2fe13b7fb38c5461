"""A timing session: a pytest plugin that hands cases.py its plan and keeps the samples."""

import io
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pytest

from harness.adapters.tracebacks import users_line
from harness.data.dataset import Dataset
from harness.errors import HarnessError, InputError, describe
from harness.timing.plan import COMPILED, Case, Measurement, Plan
from harness.timing.workloads import Work, prepare

ROUND_SECONDS, MAX_CALLS = 0.15, 50  # for each case in each round
SLOW_SECONDS, SLOW_ROUNDS = 0.5, 3  # an N x N mask would otherwise take most of the session


class Session:
    def __init__(self, plan: Plan, dataset: Dataset, heartbeat: Callable[[], None] = lambda: None):
        self.plan, self.dataset, self.heartbeat = plan, dataset, heartbeat
        self.turn = plan.cases  # what cases.py is to time, in order
        self.measurements = {
            case: Measurement(impl=case.impl, measure=case.measure, graph=plan.graph)
            for case in plan.cases
        }
        self._ready: dict[Case, tuple[Work, int]] = {}

    def run(self, turn: list[Case], measurements: dict[Case, Measurement]) -> None:
        """Have pytest time these cases, and add their samples to `measurements`."""
        self.turn, self.measurements = turn, measurements
        cases = Path(__file__).with_name("cases.py")
        for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTEST_XDIST_WORKER"):
            os.environ.pop(name, None)
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()) as output:
            options = ["-c", os.devnull, "--noconftest", f"--rootdir={cases.parent}", "-s"]
            options += ["--assert=plain", f"--benchmark-storage={scratch}"]
            plugins = ["-ppytest_benchmark.plugin", "-pno:cacheprovider", "-pno:faulthandler"]
            status = pytest.main([str(cases), *options, *plugins], [self])
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            raise HarnessError(f"pytest ended with {status}: {output.getvalue()[-300:]}")

    def time(self, benchmark: Any, case: Case) -> Measurement:
        measurement = self.measurements[case]
        if measurement.not_run or self._has_enough(measurement):
            return measurement
        self.heartbeat()
        try:
            work, calls = self._warmed_up(case)
            # Other cases have run since; a quick one gets a call to refill the caches.
            result = benchmark.pedantic(work, rounds=calls, warmup_rounds=1 if calls > 2 else 0)
        except InputError as error:
            measurement.not_run = str(error)
        except Exception as error:
            measurement.not_run, measurement.failed = describe(error) + users_line(error), True
        else:
            epochs = result if case.measure == "run" else 1
            seconds = benchmark.stats.stats.data if benchmark.enabled else []
            measurement.samples.append([float(f"{value / epochs:.4g}") for value in seconds])
        return measurement

    def _has_enough(self, measurement: Measurement) -> bool:
        rounds = measurement.samples
        if measurement.measure == "run" or len(rounds) < SLOW_ROUNDS:
            return False
        return all(seconds[0] > SLOW_SECONDS for seconds in rounds)

    def _warmed_up(self, case: Case) -> tuple[Work, int]:
        if case not in self._ready:
            work, calls = prepare(self.plan, case, self.dataset), 1
            if case.measure == "run":
                prepare(self.plan, Case(case.impl, "epoch"), self.dataset)()
            elif _seconds(work) < SLOW_SECONDS or case.impl == COMPILED:  # judge by a second call
                calls = max(1, min(MAX_CALLS, round(ROUND_SECONDS / _seconds(work))))
            self._ready[case] = work, calls
        return self._ready[case]


def _seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
