"""Selection of the best epoch on validation."""

from dataclasses import dataclass, field
from typing import Any

from czsl_bench.models.state import State


@dataclass
class EarlyStopping:
    """The validation history of one setting, and the model's state at its best epoch."""

    label: str
    metric: str
    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    best_state: State = field(default_factory=dict)

    def add_epoch(self, losses: dict[str, float], metrics: dict[str, float]) -> bool:
        """Return whether it is the best epoch so far. The earliest wins a tie."""
        self.history.append({"epoch": len(self.history) + 1, "loss": losses, "val": metrics})
        best = self.history[self.best_epoch - 1]["val"][self.metric]
        if not self.best_epoch or metrics[self.metric] > best:
            self.best_epoch = len(self.history)
        return self.best_epoch == len(self.history)

    def has_stopped(self, patience: int) -> bool:
        return 0 < patience <= len(self.history) - self.best_epoch
