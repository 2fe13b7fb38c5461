"""reports/NAME/, where a command replaces only what it wrote there itself."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from harness.errors import InputError
from harness.study.names import is_reference
from harness.study.store import write_whole

README, RECEIPT = "README.md", ".written.json"
ATTENTION_FILES = (README, "attention.csv", "entropy.png", "neighbourhood.png")
PLOTS = ("seeds", "curves", "timing", "effects", "scaling")
STUDY_FILES = (README, "runs.csv", *(f"{plot}.png" for plot in PLOTS))
TABLE_PLOTS = ("scores.png", "scores.pdf", "budget.png", "budget.pdf")
FILES_BY_KIND = {
    "attention": ATTENTION_FILES,
    "table": (README, "runs.csv", "trials.csv", "table.tex", *TABLE_PLOTS),
}


@dataclass(frozen=True)
class Author:
    """The study that a report shows."""

    kind: str
    command: str
    subject: str  # a digest of its data and recipes
    source: str = ""  # a digest of where its results are, if not under the working directory


class _Receipt(BaseModel):
    kind: str
    subject: str
    source: str
    files: list[tuple[str, str]]  # names and digests


@dataclass
class ReportFolder:
    name: str
    author: Author
    holds_name: bool  # so a report of its kind is its own, even of other data or recipes

    @property
    def path(self) -> Path:
        return Path("reports", self.name)

    @property
    def _usual_files(self) -> tuple[str, ...]:
        return FILES_BY_KIND.get(self.author.kind, STUDY_FILES)

    def obstacle(self, files: Mapping[str, bytes] | None = None) -> str:
        """Why these files, or before they are known any that a report has, cannot be written."""
        if self.path.exists() and not self.path.is_dir():
            return f"{self.path} is a file; move it away"
        own = self._own_files()
        for name in files or self._usual_files:
            path = self.path / name
            if not os.path.lexists(path) or name in own:
                continue
            if not (files and path.is_file() and path.read_bytes() == files[name]):
                return f"{path} was not written by this study, or has been edited; move it away"
        return ""

    def write(self, files: Mapping[str, bytes]) -> Path:
        if obstacle := self.obstacle(files):
            raise InputError(obstacle)
        old, new = self._own_files(), {name: _digest(content) for name, content in files.items()}
        self.path.mkdir(parents=True, exist_ok=True)
        if README in old and old[README] != new[README] and not (self.path / RECEIPT).exists():
            self._back_up(old[README])
        self._sign([*old.items(), *new.items()])  # a stopped command leaves some of each
        for name, content in files.items():
            write_whole(self.path / name, content)
        for outdated in old.keys() - new.keys():
            (self.path / outdated).unlink(missing_ok=True)
        self._sign([*new.items()])
        return self.path / README

    def _back_up(self, digest: str) -> None:
        """Without a receipt, nothing shows whether someone has added notes to the report."""
        if not is_reference(self.name):
            write_whole(self.path / f"README-{digest[:8]}.md", (self.path / README).read_bytes())

    def _sign(self, files: list[tuple[str, str]]) -> None:
        if not is_reference(self.name):  # git changes those, and keeps what they held
            receipt = _Receipt(**vars(self.author), files=files)
            write_whole(self.path / RECEIPT, receipt.model_dump_json().encode() + b"\n")

    def _own_files(self) -> dict[str, str]:
        """The digests of the files that are as this study left them, by name."""
        try:
            receipt = _Receipt.model_validate_json((self.path / RECEIPT).read_bytes())
        except (FileNotFoundError, ValidationError):
            return self._digests(self._recognised())
        if (receipt.kind, receipt.source) != (self.author.kind, self.author.source):
            return {}
        if not self.holds_name and receipt.subject != self.author.subject:
            return {}
        present = self._digests({name for name, _ in receipt.files})
        return dict(present.items() & set(receipt.files))

    def _recognised(self) -> set[str]:
        """Without a receipt, a report is known by its command, and its plots by its links."""
        if not (self.path / README).is_file():
            return set()
        text = (self.path / README).read_text(encoding="utf-8", errors="replace")
        lines = text.partition("## How to repeat this")[2].splitlines()
        start = ["python", "-m", f"harness.{self.author.kind}"]
        same_kind = any(line.split()[:3] == start for line in lines)
        # A copy under another name has the command too. Only attention has no results to ask.
        by_command = self.author.kind == "attention" and self.author.command in lines
        if by_command or (self.holds_name and same_kind):
            return {n for n in self._usual_files if not n.endswith(".png") or f"]({n})" in text}
        return set()

    def _digests(self, names: set[str]) -> dict[str, str]:
        files = [path for path in self.path.glob("*") if path.name in names and path.is_file()]
        return {path.name: _digest(path.read_bytes()) for path in files}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
