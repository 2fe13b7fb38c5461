"""The pytest-benchmark cases. Under plain pytest: one round of the built-ins on Cora."""

from functools import cache
from typing import Any

import pytest

from harness.data.built_in.bundled import bundled_cora
from harness.timing.plan import BASELINE, MEASURES, Case, Plan
from harness.timing.session import Session
from harness.training.recipe import load_recipe
from impls import BUILT_IN


@cache
def _session(config: pytest.Config) -> Session:
    for plugin in config.pluginmanager.get_plugins():
        if isinstance(plugin, Session):
            return plugin
    cases = [Case(BASELINE, "epoch"), *(Case(i, measure) for i in BUILT_IN for measure in MEASURES)]
    return Session(
        Plan(cases=cases, settings=load_recipe("paper").settings, rounds=1), bundled_cora()
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.parametrize("case", _session(metafunc.config).turn, ids=" ".join)


def test_time(benchmark: Any, pytestconfig: pytest.Config, case: Case) -> None:
    benchmark.group = MEASURES.get(case.measure)
    measurement = _session(pytestconfig).time(benchmark, case)
    assert not measurement.failed, measurement.not_run
    if measurement.not_run:
        pytest.skip(measurement.not_run)
