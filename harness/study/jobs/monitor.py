"""Beside a run, in its worker: it tells how far the run is, and keeps its checkpoint."""

import time
from typing import TYPE_CHECKING, Any

from harness.console import duration
from harness.errors import describe
from harness.study.checkpoints import Checkpoint
from harness.study.jobs.shared import Shared
from harness.study.worker import deadline, tell

if TYPE_CHECKING:
    from harness.training.fit import Fitted

SAVE_SECONDS = 20  # between checkpoints, and before the first
SAVES_PER_TIMEOUT = 4  # at least, or a run that times out would never get any further
SAVING_SHARE = 0.1  # of the time, at most: a disk may be slow
QUIET_SECONDS = 10  # a run that ends within them says nothing
TELL_SECONDS = 1


class Monitor:
    def __init__(self, shared: Shared, title: str, checkpoint: Checkpoint | None) -> None:
        self._shared, self._title, self._checkpoint = shared, title, checkpoint
        self._interval = min(SAVE_SECONDS, shared.timeout / SAVES_PER_TIMEOUT)
        start = time.monotonic()
        self._save_at, self._tell_at = start + self._interval, start + QUIET_SECONDS
        self._renew_at = start
        self._has_warned = False

    def saved(self) -> dict[str, Any] | None:
        """The state to resume from, if there is one that can be used."""
        try:
            state = self._checkpoint.load() if self._checkpoint else None
        except Exception as error:  # damage can show as any error
            self._say(f"starting again, as its checkpoint cannot be used ({describe(error)}).")
            return None
        if state:
            self._say(f"resuming from its checkpoint at epoch {len(state['history']['loss'])}.")
        return state

    def after_epoch(self, fitted: "Fitted") -> None:
        now = time.monotonic()
        if self._shared.timeout_is_per_epoch and now >= self._renew_at:
            deadline(self._shared.timeout)  # it starts a thread, which costs too much each epoch
            self._renew_at = now + SAVE_SECONDS
        if self._checkpoint and now >= self._save_at:
            self._save(self._checkpoint, fitted)
            saving = time.monotonic() - now
            self._save_at = now + max(self._interval, saving / SAVING_SHARE)
        if now >= self._tell_at:
            tell(self._title, _standing(fitted), is_status=True)
            self._tell_at = now + TELL_SECONDS

    def _save(self, checkpoint: Checkpoint, fitted: "Fitted") -> None:
        try:
            checkpoint.save(fitted.snapshot())
        except Exception as error:  # a full disk, or a class whose state cannot be pickled
            if not self._has_warned:
                self._say(f"going on, though no checkpoint can be written ({describe(error)}).")
            self._has_warned = True

    def _say(self, text: str) -> None:
        tell(self._title, text, is_status=False)


def _standing(fitted: "Fitted") -> str:
    scores, settings = fitted.history.score, fitted.trainer.settings
    of = f" of {settings.max_epochs}" if settings.stop_on == "never" else ""
    return (
        f"epoch {len(scores)}{of}, validation {fitted.trainer.task.metric} {scores[-1]:.1f} "
        f"(best {max(scores):.1f}), after {duration(fitted.seconds)}"
    )
