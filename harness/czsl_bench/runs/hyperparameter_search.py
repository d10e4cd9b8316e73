"""`czsl-bench tune`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from czsl_bench.data.constants import format_assignments
from czsl_bench.data.dataset import Dataset
from czsl_bench.models.search import is_searched
from czsl_bench.plugins.specs import MethodSpec
from czsl_bench.results.frames import to_frame
from czsl_bench.results.record import SearchBudget, check_seed
from czsl_bench.results.store import Store
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.experiment import run_experiment
from czsl_bench.runs.fit import Fitter
from czsl_bench.runs.plan import build_plan
from czsl_bench.runs.resolution import ResolvedPlugins
from czsl_bench.training.trainer import Trainer
from czsl_bench.utils.errors import BenchError, require_extra
from czsl_bench.utils.progress import disable_logging, log
from czsl_bench.utils.runtime import Runtime, create_runtime

if TYPE_CHECKING:
    import optuna

type Space = dict[str, list[Any]]


def tune(
    method: str | type | MethodSpec,
    dataset: str | Path | Dataset,
    setting: str,
    *,
    trials: int = 20,
    seeds: Sequence[int] = (0,),
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Search the method's space on validation, then run the best configuration with each seed.

    A value in `overrides` fixes its key, and a list replaces the key's declared values.
    The other `options` are those of `run`.
    """
    require_extra("optuna", extra="tune")
    if trials < 1 or not seeds:
        raise BenchError("Tuning takes at least one trial and one seed.")
    for seed in seeds:
        check_seed(seed)
    config = RunConfig.from_arguments(
        method, dataset, [setting], overrides=overrides, seed=seeds[0], **options
    )
    (space, fixed), store = _resolve_space(config), Store()
    store.prepare()
    with create_runtime(config.device, config.precision) as runtime:
        best, budget = _search_space(
            replace(config, overrides=fixed, val_only=True), space, trials, runtime
        )
        log.info(f"Validation chose {' '.join(format_assignments(best))}")
    config = replace(config, overrides=fixed | best)
    run_ids = [run_experiment(replace(config, seed=seed), store)[0] for seed in seeds]
    for run_id in run_ids:
        store.amend(run_id, tuned_by=budget)
    return to_frame(map(store.get_summary, run_ids))


def _resolve_space(config: RunConfig) -> tuple[Space, dict[str, Any]]:
    """The values to try by key, and the overrides that fix a key."""
    config_class = ResolvedPlugins(replace(config, overrides={})).method.load_config()
    lists = {
        key: value
        for key, value in config.overrides.items()
        if key in config_class.model_fields and is_searched(config_class, key, value)
    }
    fixed = {key: value for key, value in config.overrides.items() if key not in lists}
    space = {
        k: list(v) for k, v in {**config_class.search_space, **lists}.items() if k not in fixed
    }
    if not space:
        raise BenchError(
            f"{config.method} has nothing to search. Give a list: --set 'KEY=[1,2,3]'."
        )
    for key, values in lists.items():  # Raises for an invalid value.
        ResolvedPlugins(replace(config, overrides={**fixed, key: values}))
    return space, fixed


def _search_space(
    config: RunConfig, space: Space, trial_limit: int, runtime: Runtime
) -> tuple[dict[str, Any], SearchBudget]:
    import optuna

    size, tried, errors = math.prod(map(len, space.values())), dict[str, optuna.Trial](), []
    trial_count = min(trial_limit, size)
    sampler = (
        optuna.samplers.GridSampler(space, config.seed)
        if size <= trial_limit
        else optuna.samplers.TPESampler(seed=config.seed, n_startup_trials=max(trial_limit // 3, 2))
    )

    def run_trial(trial: optuna.Trial) -> float:
        values = {key: trial.suggest_categorical(key, choices) for key, choices in space.items()}
        if tried.setdefault(label := " ".join(format_assignments(values)), trial) is not trial:
            raise optuna.TrialPruned  # The sampler has repeated itself, which costs no trial.
        if len(tried) == trial_count:
            trial.study.stop()
        outcome = "pruned"
        try:
            with disable_logging(len(tried) > 1):
                score = _score_trial(
                    replace(config, overrides={**config.overrides, **values}), trial, runtime
                )
            outcome = f"{score:.2f}"
            return score
        except BenchError as error:
            errors.append(error)
            outcome = f"failed: {error}"
            raise
        finally:
            log.info(f"Trial {len(tried)}/{trial_count}, {label}: {outcome}")

    with ExitStack() as stack:
        stack.callback(optuna.logging.set_verbosity, optuna.logging.get_verbosity())
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        pruner = optuna.pruners.MedianPruner(n_startup_trials=3)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        study.optimize(run_trial, n_trials=50 * trial_limit, catch=BenchError)
    distinct = [study.trials[trial.number] for trial in tried.values()]
    if not any(trial.state == optuna.trial.TrialState.COMPLETE for trial in distinct):
        raise BenchError(f"Every trial failed. The last: {errors[-1]}")
    return study.best_params, SearchBudget(
        space=space,
        trials=len(distinct),
        pruned=sum(trial.state == optuna.trial.TrialState.PRUNED for trial in distinct),
        epochs=sum(len(trial.intermediate_values) for trial in distinct),
    )


def _score_trial(config: RunConfig, trial: optuna.Trial, runtime: Runtime) -> float:
    import optuna

    plan = build_plan(config, runtime)
    (inner_trials,) = plan.trials.values()

    def report_epoch(trainer: Trainer) -> None:
        if len(inner_trials) == 1:  # Else the preset searches more keys, within this trial.
            (stopper,) = trainer.stoppers
            trial.report(stopper.history[-1]["val"][stopper.metric], trainer.epoch)
            # A schedule with a warm-up gets a quarter of its epochs before it can be pruned.
            if 4 * trainer.epoch >= trainer.config.epochs and trial.should_prune():
                raise optuna.TrialPruned

    fitter = Fitter(plan, on_epoch=report_epoch)
    return max(fitter.fit_trials([inner], quiet=True)[0].validate() for inner in inner_trials)
