"""When to stop, and which epoch's weights to keep."""

import math
from collections import deque
from statistics import fmean

from harness.training.settings import Settings


class Stopping:
    """In the recipe's rules, "accuracy" stands for the validation score in the recipe's metric."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.epochs = self._waited = 0
        self._best_score, self._best_loss = -math.inf, math.inf
        self._recent_losses: deque[float] = deque(maxlen=settings.patience + 1)

    def keeps(self, score: float, loss: float) -> bool:
        """Take one epoch's validation results, and say whether its weights replace those kept."""
        high, low = score >= self._best_score, loss <= self._best_loss
        resets = {"both": high or low, "accuracy": high, "loss": low}
        keeps = {
            "both": high and low,
            "accuracy": high,
            "first-best-accuracy": score > self._best_score,
            "loss": low,
            "last": True,
        }
        self.epochs += 1
        self._waited = 0 if resets.get(self.settings.stop_on, True) else self._waited + 1
        self._best_score = max(self._best_score, score)
        self._best_loss = min(self._best_loss, loss)
        self._recent_losses.append(loss)
        return keeps[self.settings.keep]

    @property
    def done(self) -> bool:
        if self.epochs >= self.settings.max_epochs:
            return True
        if self.settings.stop_on == "rising-loss" and self.epochs > self.settings.patience:
            *earlier, last = self._recent_losses
            return last > fmean(earlier)
        return self._waited >= self.settings.patience
