"""When to stop, and which epoch's weights to keep."""

import math

from harness.training.recipe import Settings


class Stopping:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.epochs = self._waited = 0
        self._best_accuracy, self._best_loss = -math.inf, math.inf

    def keeps(self, accuracy: float, loss: float) -> bool:
        """Take one epoch's validation scores, and say whether its weights replace those kept."""
        accurate, low = accuracy >= self._best_accuracy, loss <= self._best_loss
        resets = {"both": accurate or low, "accuracy": accurate, "loss": low, "never": True}
        keeps = {
            "both": accurate and low,
            "accuracy": accurate,
            "first-best-accuracy": accuracy > self._best_accuracy,
            "loss": low,
            "last": True,
        }
        self.epochs += 1
        self._waited = 0 if resets[self.settings.stop_on] else self._waited + 1
        self._best_accuracy = max(self._best_accuracy, accuracy)
        self._best_loss = min(self._best_loss, loss)
        return keeps[self.settings.keep]

    @property
    def done(self) -> bool:
        return self._waited >= self.settings.patience or self.epochs >= self.settings.max_epochs
