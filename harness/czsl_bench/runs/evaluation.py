"""Calibrates a fitted model on validation, scores its splits, and makes its checkpoint."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from czsl_bench.data.constants import Split
from czsl_bench.models.checkpoint import Checkpoint
from czsl_bench.models.state import copy_state
from czsl_bench.protocol.metrics import find_best_bias
from czsl_bench.results.provenance import measure_stage
from czsl_bench.results.record import Cost, Fit
from czsl_bench.runs.fit import FitResult, Fitter
from czsl_bench.runs.plan import TrialConfig
from czsl_bench.runs.profiler import profile_model
from czsl_bench.scoring.evaluator import Evaluator
from czsl_bench.scoring.reference import add_reference

type ModelLoader = Callable[[Split], tuple[Evaluator, Checkpoint]]
"""Prepares the model that scores a split, and returns it with the checkpoint it was built from."""


def make_model_loader(
    fitter: Fitter, best: FitResult, fit: Fit, stages: dict[str, Cost]
) -> ModelLoader:
    """For the test split of classes, the loader fits again, with the validation classes."""

    def load_model(split: Split) -> tuple[Evaluator, Checkpoint]:
        result = best
        with measure_stage(stages, "fit", fitter.runtime):
            if split == "test" and fit.refitted:
                result = fitter.fit_without_validation(best.trial, split, best.stopper.best_epoch)
            return result.load_weights(split), result.initial_checkpoint

    return load_model


def evaluate_model(
    trial: TrialConfig,
    fit: Fit,
    load_model: ModelLoader,
    stages: dict[str, Cost],
    scores_path: Path | None = None,
) -> tuple[dict[str, Any], Checkpoint]:
    """The measured fields of the record, and the checkpoint. The scoring is added to `stages`."""
    final_split, threshold, digests, states = trial.experiment.split, None, {}, {}
    for split in dict.fromkeys(["val", final_split]):
        scorer = None  # Its embedded pairs are freed before the next are computed.
        evaluator, checkpoint = load_model(split)
        with measure_stage(stages, "scoring", evaluator.runtime):
            threshold = evaluator.select_threshold(trial) if split == "val" else threshold
            unseen = evaluator.get_unseen_candidates(trial, split, threshold)
            scorer = evaluator.create_scorer(trial, split, [unseen])
            (digests[split],) = evaluator.score_split(trial, split, scorer)
        if split == final_split or fit.has_model_per_split:
            states[split] = copy_state(evaluator.model)
    assert scorer is not None
    bias = find_best_bias(digests["val"])
    if scores_path is not None:
        evaluator.save_scores(trial, final_split, scorer, bias, scores_path)

    arrays = {**checkpoint.arrays, "candidates": unseen}
    arrays.pop("feasibility", None)  # A rescored run may have dropped the filter.
    if trial.feasibility is not None:
        arrays["feasibility"] = trial.feasibility.scores
    update = {
        "config": trial.config.model_dump(mode="json"),
        "setting": trial.setting.name,
        "bias": bias,
    }
    metadata, state = checkpoint.metadata.model_copy(update=update), states.pop(final_split)
    checkpoint = replace(
        checkpoint,
        metadata=metadata,
        arrays=arrays,
        state=state,
        validation_state=states.get("val", {}),
    )
    sizes = profile_model(scorer, evaluator.sources[final_split], metadata.from_images)
    if fit.read_test_images:  # `adapt` may have changed the backbone too.
        fit = fit.model_copy(update={"tuning": evaluator.model.context.backbone.tuning})
    fields = {"fit": fit, "digests": digests, "bias": bias, "feasibility_threshold": threshold}
    return fields | {"sizes": sizes, "stages": stages}, add_reference(checkpoint, scorer)
