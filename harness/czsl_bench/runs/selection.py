"""Fits every trial of some runs, and selects each run's best one on validation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from czsl_bench.results.provenance import measure_stage
from czsl_bench.results.record import Epoch, Fit, Trial
from czsl_bench.runs.fit import FitResult, Fitter
from czsl_bench.runs.plan import TrialConfig
from czsl_bench.utils.progress import DurationEstimator, format_duration, log, show_progress_bar

SCREENING_THRESHOLD, SCREENING_IMAGES, FINALIST_COUNT = 25_000, 5_000, 3
"""With more validation images than the first, trials use a sample, and only finalists use all."""


@dataclass
class TrialSelector:
    """The trial history of one run, and its best fits so far. The earliest wins a tie."""

    fitter: Fitter
    capacity: int = 1
    history: list[Trial] = field(default_factory=list)
    leaders: list[tuple[float, FitResult]] = field(default_factory=list)

    def add_result(self, result: FitResult) -> None:
        evaluator = result.evaluator
        if self.capacity > 1:
            evaluator = evaluator.sample_validation_split(SCREENING_IMAGES)
        with measure_stage(self.fitter.stages, "fit", self.fitter.runtime):
            score = result.validate(evaluator)
        values, image_count = result.trial.searched_values, len(evaluator.sources["val"])
        self.history.append(Trial(values=values, score=score, images=image_count))
        self.leaders = sorted([*self.leaders, (score, result)], key=lambda x: -x[0])[
            : self.capacity
        ]

    def select_best(self) -> FitResult:
        if self.capacity > 1:
            finalists, self.leaders, self.capacity = self.leaders, [], 1
            for _, result in finalists:
                self.add_result(result)
        ((_, best),) = self.leaders
        log.info(f"Validation chose {best.trial.label}")
        return best


def select_best_fits(fitter: Fitter, trials: Sequence[TrialConfig]) -> list[tuple[FitResult, Fit]]:
    """For each run among `trials`: its best fit, and the record's description of it."""
    by_fit: dict[str, list[TrialConfig]] = defaultdict(list)
    for trial in trials:
        by_fit[trial.fit_key].append(trial)
    if not any(trial.searched_values for trial in trials):
        results = [result for group in by_fit.values() for result in fitter.fit_trials(group)]
        return [(result, _describe_fit(result, ())) for result in results]

    is_screened = len(fitter.plan.validated.dataset.samples["val"]) > SCREENING_THRESHOLD
    capacity, estimator = FINALIST_COUNT if is_screened else 1, DurationEstimator(len(by_fit))
    selectors = {id(trial.experiment): TrialSelector(fitter, capacity) for trial in trials}
    with show_progress_bar("Searching", len(by_fit)) as advance:
        for group in by_fit.values():
            for result in fitter.fit_trials(group, quiet=True):
                selectors[id(result.trial.experiment)].add_result(result)
            advance(1)
            if (seconds := estimator.advance(1)) and seconds > 10:
                log.info(
                    f"The search of {len(by_fit)} fits will take about {format_duration(seconds)}"
                )
    return [(best := s.select_best(), _describe_fit(best, s.history)) for s in selectors.values()]


def _describe_fit(result: FitResult, history: Sequence[Trial]) -> Fit:
    trial, model, needs = result.trial, result.evaluator.model, result.trial.config.needs()
    backbone, is_augmented = model.context.backbone, trial.config.image_pipeline.augment != "none"
    return Fit(
        tuning=backbone.tuning,
        features="augmented" if is_augmented else "live" if backbone.is_image_changed else "cached",
        prompt_rule=model.prompt_rule,
        read_unseen_pairs=needs.unseen_pairs,
        read_test_images=needs.test_images,
        trials=tuple(history),
        chosen=trial.searched_values,
        history=tuple(Epoch(**epoch) for epoch in result.stopper.history),
        best_epoch=result.stopper.best_epoch or None,
        refitted=not trial.setting.is_compositional and trial.experiment.split == "test",
    )
