"""From a job's outcome to a stored record."""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import as_completed
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.console import progress, say
from harness.study.checkpoints import Checkpoint
from harness.study.enums import Status
from harness.study.jobs import Call
from harness.study.keys import Keys
from harness.study.pool import Executor
from harness.study.records import Agreement, Record
from harness.study.store import Store
from harness.study.worker import Outcome


class Job(NamedTuple):
    """A call, and the record that is to hold its result."""

    call: Call
    kind: type[Record]
    key: str
    fields: dict[str, Any]  # of the record, as far as they are known beforehand
    arm: str = ""  # of a run or a trial: what the command calls its arm
    checkpoint: Checkpoint | None = None


@dataclass
class Recorder:
    store: Store
    keys: Keys

    def run(self, jobs: Iterable[Job], executor: Executor) -> None:
        """Store each result as it ends. Kinds differ in pace, so each has its own time left."""
        running = {job.call.submit_to(executor): job for job in jobs}
        finished, left = as_completed(running), Counter(job.kind for job in running.values())

        def ends(kind: type[Record]) -> Iterator[Job]:
            while left[kind]:
                future = next(finished)
                job = running[future]
                record = self.record(job.kind, job.key, future.result(), **job.fields)
                _settle_checkpoint(job, record)
                left[job.kind] -= 1
                if job.kind is kind:
                    yield job

        for kind in left:
            list(progress(ends(kind), left[kind], kind.activity))

    def record(self, kind: type[Record], key: str, outcome: Outcome, **fields: Any) -> Record:
        basis = self.keys.bases[key]
        if basis.was_edited(outcome.loaded):
            outcome = Outcome.aborted("its source files were edited while the study ran")
        if outcome.ok:
            fields[kind.result_field] = outcome.value
        record = kind(
            key=key,
            status=_stored_status(kind, outcome),
            detail=outcome.detail,
            provenance=basis.provenance.model_copy(update=outcome.host),
            loaded=basis.stamps(outcome.loaded),
            **fields,
        )
        self.store.append(record)
        return record


def _settle_checkpoint(job: Job, record: Record) -> None:
    if not job.checkpoint or not job.checkpoint.path.exists():
        return
    if record.status in (Status.ok, Status.diverged):
        job.checkpoint.remove()
    else:
        title = f"{job.arm}, seed {job.fields['seed']}"
        say(f"{title}: stopped ({record.status}); the same command resumes it.")


def _stored_status(kind: type[Record], outcome: Outcome) -> Status:
    if outcome.status is Status.refused:
        return Status.error
    if kind is Agreement and outcome.external and outcome.status is not Status.out_of_memory:
        return Status.aborted  # a check that was killed would read as a verdict
    return outcome.status
