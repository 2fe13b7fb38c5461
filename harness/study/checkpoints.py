"""results/NAME/.checkpoints/: a file for each long run that has not ended, by its key and seed."""

import io
import shutil
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.study import loading
from harness.study.digests import digest, own_code
from harness.study.records import Run, Study, Trial
from harness.study.store import Store, write_whole


@dataclass(frozen=True)
class Checkpoint:
    path: Path

    def save(self, state: dict[str, Any]) -> None:
        """A cluster's worker that does not see the study's folder raises OSError."""
        import torch

        content = io.BytesIO()
        torch.save({"state": state, "own_code": own_code(), "files": _users_files()}, content)
        self.path.parent.mkdir(exist_ok=True)
        (self.path.parent / ".gitignore").write_text("*\n")  # in any repository, not only ours
        write_whole(self.path, content.getvalue())

    def load(self) -> dict[str, Any] | None:
        """None if there is none. One that is damaged, or of other code, raises."""
        import torch

        if not self.path.exists():
            return None
        with zipfile.ZipFile(self.path) as archive:
            if archive.testzip():  # torch writes checksums, but does not check them
                raise ValueError("it is damaged")
        saved = torch.load(self.path, weights_only=True)
        if saved["own_code"] != own_code() or not _are_unchanged(saved["files"]):
            raise ValueError("the code has changed")
        return saved["state"]

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _users_files() -> list[tuple[str, str, str]]:
    """A run's key covers only those that its layer loaded when it was inspected."""
    files = [file for loaded in loading.so_far() for file in loaded.files]
    return [(file.name, str(file.path), file.digest) for file in files]


def _are_unchanged(files: list[tuple[str, str, str]]) -> bool:
    """Those loaded by now go by name, since a cluster's copies of them have new paths."""
    loaded = {name: content for name, _, content in _users_files()}
    return all(content == (loaded.get(name) or digest(Path(path))) for name, path, content in files)


class Checkpoints:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.folder.absolute() / ".checkpoints"

    def of(self, key: str, seed: int) -> Checkpoint:
        return Checkpoint(self._folder / f"{key}-{seed}.pt")

    def remove_stale(self, study: Study) -> None:
        """All but those of the study's unfinished runs and trials. Drafts go too."""
        if not self._folder.exists():
            return
        results, arms = self._store.load(study), study.arms
        keys = {arm.key for arm in arms} | {c.key for arm in arms for c in arm.candidates}
        records: list[Run | Trial] = [*results.runs.values(), *results.trials.values()]
        kept = {path for key in keys for path in self._folder.glob(f"{key}-*.pt")}
        kept -= {self.of(record.key, record.seed).path for record in records if record.finished}
        if not kept:
            shutil.rmtree(self._folder, ignore_errors=True)
            return
        for path in {*self._folder.iterdir()} - kept - {self._folder / ".gitignore"}:
            with suppress(OSError):
                path.unlink()
