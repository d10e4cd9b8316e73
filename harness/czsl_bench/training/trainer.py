"""The one training loop, with selection on validation and early stopping."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from czsl_bench.data.dataset import Indices
from czsl_bench.features.sources import Inputs
from czsl_bench.models.batch import Batch, Examples
from czsl_bench.models.model import OptimizerStep, Terms, TrainedModel, sum_terms
from czsl_bench.models.state import copy_state, list_tensors, load_state
from czsl_bench.training.early_stopping import EarlyStopping
from czsl_bench.training.loader import TrainingLoader
from czsl_bench.training.module import TrainingModule
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.progress import DurationEstimator, format_duration, log, show_progress_bar
from czsl_bench.utils.rng import fork_rng, get_rng_state, set_rng_state
from czsl_bench.utils.runtime import Runtime

type Validate = Callable[[list[int]], Sequence[dict[str, float]]]
"""Returns the model's present validation metrics, for the stoppers with these indices."""

_FINITE_CHECK_INTERVAL = 50  # In steps. Reading a loss synchronises with the device.


class Trainer:
    """Trains one model for several settings, each with its own `EarlyStopping`.

    Validation draws no random number, and a setting that has stopped is no longer validated. So
    each setting selects what it would have selected alone.
    """

    def __init__(
        self,
        model: TrainedModel[Any],
        examples: Examples,
        runtime: Runtime,
        stoppers: Sequence[EarlyStopping] = (),
        validate: Validate = lambda indices: [],
        quiet: bool = False,
    ) -> None:
        self._has_custom_step = type(model).step is not TrainedModel.step
        if model.config.accumulate > 1 and self._has_custom_step:
            raise BenchError("This method takes its own steps, which cannot be accumulated.")
        self.model, self.config, self.module = model, model.config, TrainingModule(model)
        self.examples, self.runtime, self.epoch = examples, runtime, 0
        self.stoppers, self._validate = stoppers, validate
        self._log = log.debug if quiet else log.info
        self.loader = TrainingLoader(examples.source, self.config.batch_size, runtime)
        self._estimator = DurationEstimator(len(self.loader) * self.config.epochs)
        self.optimizers = model.optimizers()
        self.schedules = [model.schedule(o, len(self.loader)) for o in self.optimizers]
        self.scaler = torch.GradScaler(runtime.device.type, enabled=runtime.precision == "float16")

    def train(self, epochs: int | None = None, on_epoch: Callable[[], None] = lambda: None) -> None:
        """Train until every setting has stopped, or else for exactly `epochs`."""
        last_epoch = self.config.epochs if epochs is None else epochs
        with closing(self.loader):
            while self.epoch < last_epoch and (epochs or self._list_active_stoppers()):
                self.run_epoch()
                on_epoch()

    def run_epoch(self) -> None:
        active = self._list_active_stoppers()
        self.epoch += 1
        losses, state = self._train_epoch(), None
        report = f"Epoch {self.epoch}/{self.config.epochs}: loss {sum(losses.values()):.3f}"
        with fork_rng(self.runtime.device):
            all_metrics = self._validate(active)
        self.model.config = self.config  # Scoring replaces it, to reveal the `ScoringOnly` keys.
        for index, metrics in zip(active, all_metrics, strict=True):
            stopper = self.stoppers[index]
            if stopper.add_epoch(losses, metrics):
                stopper.best_state = state = state or copy_state(self.model)
            report += f", {stopper.label} val {stopper.metric} {metrics[stopper.metric]:.2f}"
        self._log(report)

    def run_step(self, indices: Indices, inputs: Inputs | None = None) -> Terms:
        """One update on these samples. By default their inputs are loaded now."""
        source, totals = self.examples.source, dict[str, Any]()
        inputs = inputs or source.load(indices, source.draw_seed())
        parts, start = np.array_split(indices, min(self.config.accumulate, len(indices))), 0
        try:
            for part in parts:
                fraction, rows = len(part) / len(indices), slice(start, start := start + len(part))
                batch = self.examples.attach_labels(part, {k: x[rows] for k, x in inputs.items()})
                terms = self._update_model(
                    batch, partial(self._descend, fraction, part is parts[-1])
                )
                totals = {
                    k: totals.get(k, 0) + fraction * term.detach() for k, term in terms.items()
                }
        except torch.OutOfMemoryError as error:
            raise BenchError(
                f"The device ran out of memory at a batch of {len(parts[0])}. "
                "Try a smaller one, with --set batch_size=... or --set accumulate=..."
            ) from error
        for schedule in self.schedules:
            schedule.step()
        if seconds := self._estimator.advance(1):
            bound = "up to" if self.config.patience else "about"
            self._log(f"Training will take {bound} {format_duration(seconds)}, without validation")
        return totals

    def estimate_training_time(self) -> None:
        """Take just enough steps to log the estimate. The model is unusable afterwards."""
        self.module.train().model.start_epoch(1)
        indices = np.arange(min(self.config.batch_size, len(self.examples)))
        for _ in range(self._estimator.total):
            if self._estimator.seconds is None:
                self.run_step(indices)

    def state_dict(self) -> dict[str, Any]:
        """All that the next epoch depends on. `torch.load(weights_only=True)` reads it back."""
        return {
            "epoch": self.epoch,
            "model": copy_state(self.model),
            "trainable": [k for k, x in list_tensors(self.model).items() if x.requires_grad],
            "stoppers": [dict(vars(stopper)) for stopper in self.stoppers],
            "components": [c.state_dict() for c in self._list_components()],
            "rng": get_rng_state(self.runtime.device),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.epoch = state["epoch"]
        load_state(self.model, state["model"])
        for name, tensor in list_tensors(self.model).items():
            tensor.requires_grad_(name in state["trainable"])
        for stopper, fields in zip(self.stoppers, state["stoppers"], strict=True):
            vars(stopper).update(fields)
        for component, saved in zip(self._list_components(), state["components"], strict=True):
            component.load_state_dict(saved)
        set_rng_state(state["rng"], self.runtime.device)

    def _list_components(self) -> list[Any]:
        return [*self.optimizers, *self.schedules, self.scaler]

    def _list_active_stoppers(self) -> list[int]:
        return [i for i, s in enumerate(self.stoppers) if not s.has_stopped(self.config.patience)]

    def _train_epoch(self) -> dict[str, float]:
        """The mean of each loss term."""
        self.module.train()
        if type(self.model).start_epoch is not TrainedModel.start_epoch:
            with self.module.backbone.guard_frozen_attributes():
                self.model.start_epoch(self.epoch)
        totals: dict[str, Any] = defaultdict(float)
        with show_progress_bar(f"Epoch {self.epoch}", len(self.loader)) as advance:
            for step_count, (indices, inputs) in enumerate(self.loader, 1):
                for name, term in self.run_step(indices, inputs).items():
                    totals[name] += term.float()
                if step_count % _FINITE_CHECK_INTERVAL == 0 or step_count == len(self.loader):
                    self._check_finite(totals)
                advance(1)
        self.module.backbone.track_changes()
        return {name: float(total) / len(self.loader) for name, total in totals.items()}

    def _update_model(self, batch: Batch, descend: OptimizerStep) -> Terms:
        with self.runtime.autocast():
            if self._has_custom_step:
                return self.model.step(self.module.encode_batch(batch), descend)
            terms = self.module(batch)
        descend(sum_terms(terms))
        return terms

    def _descend(
        self,
        fraction: float,
        is_last_part: bool,
        loss: Tensor,
        optimizers: Sequence[Optimizer] | None = None,
    ) -> None:
        with torch.autocast(self.runtime.device.type, enabled=False):
            self.scaler.scale(loss if fraction == 1 else fraction * loss).backward()
            if is_last_part:
                self.module.backbone.track_trainable()
                for optimizer in optimizers or self.optimizers:
                    self.scaler.step(optimizer)
                self.scaler.update()
                self.model.zero_grad()
                for optimizer in self.optimizers:  # These may have parameters of the backbone.
                    optimizer.zero_grad()
        torch.clear_autocast_cache()  # Else a second loss in this step would see the old weights.

    def _check_finite(self, totals: Mapping[str, Tensor]) -> None:
        for name, total in totals.items():
            if not total.isfinite():
                raise BenchError(
                    f"Training diverged in epoch {self.epoch}: the {name!r} loss is {total.item()}."
                    f" Try a learning rate below {self.config.lr:g}, with --set lr=..."
                )
