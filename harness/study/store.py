"""results/NAME/: study.json, and one append-only file of JSON lines for each kind of record."""

import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from harness.errors import InputError, suggest
from harness.study.enums import Status
from harness.study.locking import folder_lock
from harness.study.migrations import migrated
from harness.study.names import checked_name, is_reference
from harness.study.records import FORMAT, Agreement, Provenance, Record, Run, Study, Timing, Trial

R = TypeVar("R", bound=Record)
M = TypeVar("M", bound=BaseModel)
FILES: dict[type[Record], str] = {
    Run: "runs.jsonl",
    Agreement: "agreement.jsonl",
    Timing: "timing.jsonl",
    Trial: "trials.jsonl",
}


@dataclass
class Results:
    study: Study
    runs: dict[tuple[str, int], Run]  # by key and seed
    agreements: dict[str, Agreement]
    timings: dict[str, Timing]
    trials: dict[tuple[str, int], Trial] = field(default_factory=dict)  # by key and seed

    def records(self) -> list[Record]:
        """All, the stale ones too."""
        kinds = self.runs, self.agreements, self.timings, self.trials
        return [record for records in kinds for record in records.values()]

    def provenances(self) -> list[Provenance]:
        """Of the records that the study shows."""
        arms, seeds = self.study.arms, range(self.study.seeds)
        records = [
            *(self.runs.get((arm.key, seed)) for arm in arms for seed in seeds),
            *(self.agreements.get(arm.agreement_key) for arm in arms),
            *(self.timings.get(key) for key in self.study.timing_keys.values()),
        ]
        return [record.provenance for record in records if record]


def write_whole(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Store:
    def __init__(self, name: str, root: Path = Path()) -> None:
        self.name = checked_name(name)
        self.folder = root / "results" / name
        self.damaged: set[str] = set()  # where the lines that could not be read are
        self._revision: list[Study] | None = None  # what is saved while a finished study shows

    @classmethod
    def named(cls, name: str) -> "Store":
        """By name, or as a shell completes it: results/NAME/ or reports/NAME/."""
        path = Path(name)
        return (
            cls(path.name, path.parent.parent)
            if path.parent.name in ("results", "reports")
            else cls(name)
        )

    @property
    def exists(self) -> bool:
        return (self.folder / "study.json").exists()

    @property
    def is_shipped(self) -> bool:
        """Whether it came with the repository. One that was computed here has its salt."""
        return is_reference(self.name) and self.exists and not (self.folder / ".salt").exists()

    def foreign_file(self) -> Path | None:
        """A file with one of our names, in a folder where nothing is a study's."""
        if self.study() or any(self._records(kind) for kind in FILES):
            return None
        paths = [self.folder / name for name in ("study.json", *FILES.values())]
        return next((path for path in paths if path.exists()), None)

    def locked(self, say: Callable[[str], None]) -> AbstractContextManager[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        waiting = f"Waiting for another command that is using the study {self.name}."
        return folder_lock(self.folder, waiting, say)

    @contextmanager
    def revising(self) -> Iterator[None]:
        """A finished study goes on showing until this block ends well. Any other yields at once."""
        unfinished = self.folder / ".unfinished"
        revision: list[Study] = []
        if self.study() and not unfinished.exists():
            self._revision = revision
        else:
            unfinished.touch()
        try:
            yield
        finally:
            self._revision = None
        if revision:
            self.save(revision[-1])
        unfinished.unlink(missing_ok=True)

    def salt(self) -> str:
        """Goes into the keys of a shipped study, so that a clone never reuses its records."""
        if not is_reference(self.name):
            return ""
        if not (path := self.folder / ".salt").exists():
            write_whole(path, secrets.token_hex(8).encode())
        return path.read_text()

    def append(self, record: Record) -> None:
        line = record.model_dump_json().encode() + b"\n"
        with (self.folder / FILES[type(record)]).open("a+b") as file:
            if file.tell():
                file.seek(-1, os.SEEK_END)
                line = line if file.read(1) == b"\n" else b"\n" + line  # close a torn record
            file.write(line)
            file.flush()
            os.fsync(file.fileno())

    def save(self, study: Study) -> None:
        if self._revision is not None:
            self._revision.append(study)
            return
        write_whole(self.folder / "study.json", study.model_dump_json(indent=1).encode() + b"\n")

    def study(self) -> Study | None:
        path = self.folder / "study.json"
        return self._parse(Study, path.read_bytes(), path.name) if path.is_file() else None

    def load(self, study: Study | None = None) -> Results:
        if not (study := study or self.study()):
            names = sorted(path.parent.name for path in self.folder.parent.glob("*/study.json"))
            if self.name in names:
                raise InputError(f"{self.folder / 'study.json'} is damaged; run its command again")
            hint = suggest(self.name, names) if names else "run `python -m harness.run` first"
            raise InputError(f"there is no study {self.name} in {self.folder.parent}/; {hint}")
        return Results(
            study,
            runs={(run.key, run.seed): run for run in self._records(Run)},
            agreements={record.key: record for record in self._records(Agreement)},
            timings={record.key: record for record in self._records(Timing)},
            trials={(trial.key, trial.seed): trial for trial in self._records(Trial)},
        )

    def _records(self, kind: type[R]) -> list[R]:
        """In order of precedence: later beats earlier, and finished beats failed."""
        path = self.folder / FILES[kind]
        lines = enumerate(path.read_bytes().splitlines() if path.is_file() else [], 1)
        parsed = (
            self._parse(kind, text, f"{path.name} line {n}") for n, text in lines if text.strip()
        )
        return sorted(filter(None, parsed), key=lambda record: record.status is Status.ok)

    def _parse(self, kind: type[M], text: bytes, where: str) -> M | None:
        try:
            content = json.loads(text)
            if content["format"] <= FORMAT:
                return kind.model_validate(migrated(content))
        except (ValueError, LookupError, TypeError):
            self.damaged.add(where)
            return None
        raise InputError(
            f"{self.folder}: {where} has format {content['format']}, but this version of "
            f"gat-bench reads up to {FORMAT}; upgrade it"
        )
