"""Saves a trainer's state, so that a killed run continues."""

import time
from pathlib import Path

import torch

from czsl_bench.training.trainer import Trainer
from czsl_bench.utils.files import atomic_write
from czsl_bench.utils.progress import log

WORK_PER_SAVE = 20
"""The minimum time between saves, as a multiple of the last save's duration."""


class StateSaver:
    def __init__(self, trainer: Trainer, path: Path) -> None:
        """If `path` exists, the trainer resumes from it."""
        self._trainer, self._path = trainer, path
        self._start_time = self._next_save_time = time.perf_counter()
        self.previous_seconds = 0.0
        if path.exists():
            state = torch.load(path, "cpu", weights_only=True)
            trainer.load_state_dict(state)
            self.previous_seconds = state["seconds"]
            log.info(f"Continuing after epoch {trainer.epoch}")

    def save_if_due(self) -> None:
        if (now := time.perf_counter()) >= self._next_save_time:
            seconds = self.previous_seconds + now - self._start_time
            with atomic_write(self._path) as file:
                torch.save(self._trainer.state_dict() | {"seconds": seconds}, file)
            self._next_save_time = now + WORK_PER_SAVE * (time.perf_counter() - now)
