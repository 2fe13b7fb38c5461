"""results/NAME/: study.json, and one append-only file of JSON lines for each kind of record."""

import json
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from harness.errors import InputError, suggest
from harness.study.records import FORMAT, Agreement, Provenance, Record, Run, Study, Timing

R = TypeVar("R", bound=Record)
M = TypeVar("M", bound=BaseModel)
FILES = {Run: "runs.jsonl", Agreement: "agreement.jsonl", Timing: "timing.jsonl"}
SHIPPED = "reference-"


@dataclass
class Results:
    study: Study
    runs: dict[tuple[str, int], Run]  # by key and seed
    agreements: dict[str, Agreement]
    timings: dict[str, Timing]

    def provenances(self) -> list[Provenance]:
        """Of the records that the study shows."""
        arms, seeds = self.study.arms, range(self.study.seeds)
        records = [
            *(self.runs.get((arm.key, seed)) for arm in arms for seed in seeds),
            *(self.agreements.get(arm.agreement_key) for arm in arms),
            *(self.timings.get(key) for key in self.study.timing_keys.values()),
        ]
        return [record.provenance for record in records if record]


def checked_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w.+= -]{0,118}[\w+=-])?", name) or name.lower() == "readme.md":
        rule = (
            "use up to 120 letters, digits, spaces and . _ + = -, and start with a letter or digit"
        )
        raise InputError(f"{name!r} cannot name a study: {rule}")
    return name


def default_name(*parts: str) -> str:
    name = re.sub(r"[^\w.+=]+", "-", "-".join(parts))[:100].strip("-.+=")
    return f"own-{name}" if name.startswith(SHIPPED) else name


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

    @classmethod
    def named(cls, name: str) -> "Store":
        """By name, or as a shell completes it: results/NAME/ or reports/NAME/."""
        path = Path(name)
        return (
            cls(path.name, path.parent.parent)
            if path.parent.name in ("results", "reports")
            else cls(name)
        )

    @contextmanager
    def locked(self, say: Callable[[str], None]) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say(f"Waiting for another command that is using the study {self.name}.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def salt(self) -> str:
        """Goes into the keys of a shipped study, so that a clone never reuses its records."""
        if not self.name.startswith(SHIPPED):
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
        runs = {(run.key, run.seed): run for run in self._records(Run)}
        agreements = {record.key: record for record in self._records(Agreement)}
        return Results(study, runs, agreements, {t.key: t for t in self._records(Timing)})

    def _records(self, kind: type[R]) -> list[R]:
        """In order of precedence: later beats earlier, and finished beats failed."""
        path = self.folder / FILES[kind]
        lines = enumerate(path.read_bytes().splitlines() if path.is_file() else [], 1)
        parsed = (
            self._parse(kind, text, f"{path.name} line {n}") for n, text in lines if text.strip()
        )
        return sorted(filter(None, parsed), key=lambda record: record.status == "ok")

    def _parse(self, kind: type[M], text: bytes, where: str) -> M | None:
        try:
            content = json.loads(text)
            if content["format"] > FORMAT:
                raise InputError(
                    f"{self.folder}: {where} has format {content['format']}, but this version of "
                    f"gat-bench reads up to {FORMAT}; upgrade it"
                )
            return kind.model_validate(content)
        except (ValueError, KeyError, TypeError):
            self.damaged.add(where)
            return None
