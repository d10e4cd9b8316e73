"""Builds a trial's model, opens its features, and fits it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from czsl_bench.backbones.backbone import load_backbone
from czsl_bench.backbones.identity import encode_reference_image
from czsl_bench.data.constants import Split
from czsl_bench.data.dataset import Dataset, Indices
from czsl_bench.data.folds import Fold, make_fold
from czsl_bench.features.sources import ArraySource
from czsl_bench.features.splits import (
    Sources,
    infer_feature_shapes,
    open_sources,
    select_fold_sources,
)
from czsl_bench.models.batch import Examples
from czsl_bench.models.checkpoint import Checkpoint, CheckpointMetadata
from czsl_bench.models.model import Model, TrainedModel
from czsl_bench.models.state import State, copy_state, load_state
from czsl_bench.results.provenance import measure_stage
from czsl_bench.results.record import Cost
from czsl_bench.runs.plan import Plan, TrialConfig
from czsl_bench.scoring.evaluator import Evaluator
from czsl_bench.training.early_stopping import EarlyStopping
from czsl_bench.training.state import StateSaver
from czsl_bench.training.trainer import Trainer
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import compute_fingerprint
from czsl_bench.utils.rng import fork_rng, seed_rng

LONG_EXTRACTION_SECONDS = 300
"""Before a longer extraction, the training time is estimated too."""


@dataclass(frozen=True)
class FitResult:
    """One trial's weights for a model that other trials may share."""

    trial: TrialConfig
    seed: int
    evaluator: Evaluator
    initial_checkpoint: Checkpoint
    stopper: EarlyStopping
    adapted_states: dict[Split, State] = field(default_factory=dict)

    def load_weights(self, split: Split) -> Evaluator:
        """Load this trial's weights. A transductive model adapts them once to each split."""
        model, device = self.evaluator.model, self.evaluator.runtime.device
        load_state(model, self.adapted_states.get(split, self.stopper.best_state))
        if self.trial.config.needs().test_images and split not in self.adapted_states:
            seed_rng(self.seed, device)
            self.evaluator.adapt_model(self.trial, split)
            self.adapted_states[split] = copy_state(model)
        seed_rng(self.seed, device)  # What follows must not depend on the other trials.
        return self.evaluator

    def validate(self, evaluator: Evaluator | None = None) -> float:
        """The ranking metric, by default on the whole validation split."""
        default = self.load_weights("val")
        return (evaluator or default).validate([self.trial])[0][self.trial.ranking_metric]


class Fitter:
    """Fits the trials of a search. They share the backbone and the features while these last."""

    def __init__(
        self,
        plan: Plan,
        state_directory: Path | None = None,
        on_epoch: Callable[[Trainer], None] = lambda trainer: None,
    ) -> None:
        """Each trainer saves its state in `state_directory`, and resumes from it."""
        self.plan, self.runtime, self.stages = plan, plan.runtime, dict[str, Cost]()
        self._state_directory, self._on_epoch = state_directory, on_epoch
        is_used = plan.backbone.is_prepared
        self._backbone = load_backbone(plan.backbone.name) if is_used else plan.backbone
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._sources: Sources = {}
        self._folds: dict[Split, Fold] = {}
        self._inputs: dict[Split, tuple[Sources, Examples | None]] = {}

    def fit_trials(
        self,
        trials: Sequence[TrialConfig],
        quiet: bool = False,
        split: Split = "val",
        epochs: int | None = None,
    ) -> list[FitResult]:
        """Fit the model that scores `split`, for trials with one `fit_key`.

        Each trial selects its own epoch on validation, unless the number of `epochs` is given.
        """
        if self._backbone.is_changed:
            self._backbone, self._sources, self._inputs = load_backbone(self._backbone.name), {}, {}
        is_backbone_shared = self._backbone.is_prepared
        if split not in self._folds:
            self._folds[split] = make_fold(
                self.plan.validated.dataset, trials[0].setting.name, split
            )
        fold = self._folds[split]
        checkpoint = self._make_initial_checkpoint(trials[0], fold.dataset)
        seed_rng(self.plan.config.seed, self.runtime.device)
        model = checkpoint.build_model(self._backbone, self.runtime)
        self._check_backbone(is_backbone_shared)
        if split not in self._inputs:
            with measure_stage(self.stages, "features", self.runtime):
                self._inputs[split] = self._open_inputs(trials[0], fold, model, checkpoint)
        sources, examples = self._inputs[split]
        evaluator = Evaluator(model, fold.dataset, sources, self.runtime)

        stoppers = [EarlyStopping(trial.label, trial.ranking_metric) for trial in trials]
        with measure_stage(self.stages, "fit", self.runtime):
            if examples is not None and type(model).fit is not Model.fit:
                with self._backbone.guard_frozen_attributes():
                    model.fit(examples)
                self._backbone.track_changes(read_all=True)
            if examples is not None and isinstance(model, TrainedModel):

                def validate(indices: list[int]) -> list[dict[str, float]]:
                    return evaluator.validate([trials[index] for index in indices])

                validated = stoppers if epochs is None else ()
                trainer = Trainer(model, examples, self.runtime, validated, validate, quiet)
                self._train(
                    trainer, epochs, compute_fingerprint([t.searched_values for t in trials], split)
                )
        self._check_backbone(is_backbone_shared)
        final_state = {} if stoppers[0].history else copy_state(model)
        for stopper in stoppers:
            stopper.best_state = stopper.best_state or final_state
        seed = self.plan.config.seed
        return [
            FitResult(t, seed, evaluator, checkpoint, s)
            for t, s in zip(trials, stoppers, strict=True)
        ]

    def fit_without_validation(self, trial: TrialConfig, split: Split, epochs: int) -> FitResult:
        return self.fit_trials([trial], True, split, epochs)[0]

    def _train(self, trainer: Trainer, epochs: int | None, name: str) -> None:
        on_epoch: Callable[[], None] = partial(self._on_epoch, trainer)
        if self._state_directory is not None:
            saver = StateSaver(trainer, self._state_directory / f"{name}.pt")
            resumed = Cost(seconds=saver.previous_seconds)
            self.stages["fit"], on_epoch = (
                self.stages.get("fit", Cost()).add(resumed),
                saver.save_if_due,
            )
        trainer.train(epochs, on_epoch)
        tracked_count = len(self._backbone.get_changed_tensors())
        self._backbone.track_changes(read_all=True)
        if len(self._backbone.get_changed_tensors()) > tracked_count:
            raise BenchError(
                "The method wrote to frozen backbone weights through `.data`, so its epochs were "
                "not saved whole. Unfreeze those weights in `__init__`."
            )

    def _check_backbone(self, is_shared: bool) -> None:
        if is_shared and self._backbone.is_changed:
            raise BenchError("Only some values of this search change the backbone. Run them apart.")

    def _make_initial_checkpoint(self, trial: TrialConfig, dataset: Dataset) -> Checkpoint:
        """All that the model is built from. Nothing in it depends on a test image or label."""
        whole, needs, backbone = self.plan.validated.dataset, trial.config.needs(), self._backbone
        self._shapes = self._shapes or dict(
            infer_feature_shapes(whole, backbone, needs.features, needs.optional_features)
        )
        metadata = CheckpointMetadata(
            method=trial.experiment.method.name,
            config=trial.config.model_dump(mode="json"),
            backbone=backbone.name,
            backbone_weights=backbone.fingerprint,
            shapes=self._shapes,
            from_images=not whole.has_ready_features,
            attrs=dataset.vocabulary.attrs,
            objs=dataset.vocabulary.objs,
            semantics=tuple((source.source, source.fingerprint) for source in self.plan.semantics),
        )
        arrays: dict[str, Any] = get_known_pairs(trial, dataset)
        if self.plan.descriptions is not None:
            arrays["descriptions"] = self.plan.descriptions.to_array()
        return Checkpoint(metadata, arrays, self.plan.semantics)

    def _open_inputs(
        self, trial: TrialConfig, fold: Fold, model: Model[Any], checkpoint: Checkpoint
    ) -> tuple[Sources, Examples | None]:
        """The sources to score, and the examples to fit on."""

        def on_estimate(seconds: float) -> None:
            if seconds > LONG_EXTRACTION_SECONDS and isinstance(model, TrainedModel):
                _estimate_training_time(self.plan, checkpoint)

        validated, (_, augmentation, view_count) = self.plan.validated, trial.config.image_pipeline
        arguments = self._backbone, self._shapes
        needs_train = trial.setting.is_calibrated or (model.learns and augmentation == "none")
        splits = [split for split in validated.contents if split != "train" or needs_train]
        with fork_rng(self.runtime.device):  # The result must not depend on what is stored already.
            self._sources = self._sources or open_sources(
                validated, splits, *arguments, on_estimate=on_estimate
            )
            sources = training_sources = select_fold_sources(fold, self._sources)
            if augmentation != "none":
                views = open_sources(
                    validated, fold.origins["train"], *arguments, augmentation, view_count
                )
                training_sources = select_fold_sources(fold, views)
        if not model.learns:
            return sources, None
        return sources, Examples.from_dataset(training_sources["train"], fold.dataset, self.runtime)


def get_known_pairs(trial: TrialConfig, dataset: Dataset) -> dict[str, Indices]:
    """The pairs that a model receives while it is fitted."""
    pairs = {"seen": dataset.pairs["train"]}
    if trial.config.needs().unseen_pairs:
        pairs["unseen"] = dataset.candidates(trial.setting.name, "val", "test").unseen
    return pairs


@torch.enable_grad()
def _estimate_training_time(plan: Plan, checkpoint: Checkpoint) -> None:
    """Time a few steps of a disposable model, with one image's features for every image."""
    dataset, runtime = plan.validated.dataset, plan.runtime
    model = checkpoint.build_model(load_backbone(checkpoint.metadata.backbone), runtime)
    if isinstance(model, TrainedModel) and type(model).fit is Model.fit:
        features = encode_reference_image(model.context.backbone, model.context.shapes)
        row_indices = dict.fromkeys(features, np.zeros(len(dataset.samples["train"]), np.int64))
        source = ArraySource(features, runtime, row_indices, view_count=0)
        examples = Examples.from_dataset(source, dataset, runtime)
        Trainer(model, examples, runtime).estimate_training_time()
