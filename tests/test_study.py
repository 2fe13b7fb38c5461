"""The store, the workers and the timing session."""

import os
import signal
import time
from types import SimpleNamespace

import pytest
from conftest import settings, toy

from harness.errors import InputError, describe
from harness.study import worker
from harness.study.measuring import schedule
from harness.study.pool import Pool
from harness.study.records import Provenance, Study, Timing
from harness.study.store import Store
from harness.timing import session, workloads
from harness.timing.plan import Case, Plan


def record(key, status="ok"):
    return Timing(key=key, status=status, provenance=Provenance(versions={}, cpu="", machine=""))


@pytest.fixture
def store(tmp_path):
    store = Store("s", tmp_path)
    with store.locked(print):
        store.save(Study(name="s", command="", data={}))
        yield store


def test_a_torn_record_costs_only_itself(store):
    for key in "ab":
        store.append(record(key))
    path = store.folder / "timing.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    store.append(record("c"))
    assert list(store.load().timings) == ["a", "c"]
    assert store.damaged == {"timing.jsonl line 2"}


def test_a_finished_record_beats_a_failed_one_in_any_order(store):
    for each in (record("a"), record("a", "killed"), record("b", "killed"), record("b")):
        store.append(each)
    assert [each.status for each in store.load().timings.values()] == ["ok", "ok"]


def test_a_newer_format_is_refused(store):
    (store.folder / "runs.jsonl").write_text('{"format": 99}\n')
    with pytest.raises(InputError, match=r"runs\.jsonl line 1 has format 99.*upgrade"):
        store.load()


@pytest.mark.parametrize(
    "name", ["../x", "/x", "a/b", "a\\b", "..", ".", "", "C:x", "a\n", "README.md"]
)
def test_a_name_cannot_leave_its_folder(name):
    with pytest.raises(InputError, match="cannot name a study"):
        Store(name)


def test_a_clone_does_not_reuse_shipped_results(tmp_path):
    stores = [Store("reference-x", tmp_path / clone) for clone in "ab"]
    for store in stores:
        store.folder.mkdir(parents=True)
    assert stores[0].salt() == stores[0].salt() != stores[1].salt()


def test_stored_errors_name_no_folder():
    assert (
        describe(OSError("no /home/ada/lib/x.so, C:\\Users\\ada\\y.dll or a/b"))
        == "OSError: no x.so, y.dll or a/b"
    )


def misbehave(shared, how):
    worker.deadline(0.3)
    {
        "ok": lambda: None,
        "error": lambda: 1 / 0,
        "timeout": lambda: time.sleep(60),
        "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
        "out of memory": lambda: bytearray(1 << 60),
    }[how]()
    return shared, os.getpid()


def test_a_job_that_goes_wrong_loses_only_itself(monkeypatch):
    statuses = ["error", "ok", "timeout", "killed", "out of memory", "ok"]
    with Pool(1, "shared") as pool:
        outcomes = [future.result() for future in [pool.submit(misbehave, how) for how in statuses]]
        assert [outcome.status for outcome in outcomes] == statuses
        assert "time.sleep(60)" in outcomes[2].detail
        os.kill(outcomes[-1].value[1], signal.SIGKILL)  # while it is idle
        time.sleep(0.5)
        assert pool.submit(misbehave, "ok").result().value[0] == "shared"


def test_rounds_interleave_and_slow_cases_get_fewer(monkeypatch):
    cost, clock = {"quick": 0.01, "slow": 2.0}, SimpleNamespace(now=0.0)

    def prepare(plan, case, dataset):
        return lambda: setattr(clock, "now", clock.now + cost[case.impl])

    class Benchmark:
        enabled = True

        def pedantic(self, work, rounds, warmup_rounds):
            self.stats = SimpleNamespace(
                stats=SimpleNamespace(data=[session._seconds(work) for _ in range(rounds)])
            )

    monkeypatch.setattr(session, "prepare", prepare)
    monkeypatch.setattr(session, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    timing = session.Session(
        Plan(cases=[Case(name, "step") for name in cost], settings=settings()), None
    )
    order = schedule(timing.plan)
    assert all(order[n] != order[n + 1] for n in range(0, 10, 2))
    for case in order:
        timing.time(Benchmark(), case)
    assert [m.samples for m in timing.measurements.values()] == [[[0.01] * 15] * 5, [[2.0]] * 3]


def test_a_stock_dense_mask_of_pubmeds_size_is_refused_before_it_is_allocated():
    data, plan = toy(nodes=19_717), Plan(cases=[], settings=settings())
    with pytest.raises(InputError, match=r"11\.6 GiB per tensor"):
        workloads.prepare(plan, Case("dense", "step"), data)
    assert workloads.prepare(plan, Case("dense", "epoch"), data)()[1] > 0
