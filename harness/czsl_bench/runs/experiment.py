"""`czsl-bench run`: from a `RunConfig` to stored records."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from czsl_bench.backbones.backbone import READY
from czsl_bench.data.dataset import Dataset
from czsl_bench.plugins.specs import MethodSpec
from czsl_bench.results.frames import to_frame
from czsl_bench.results.record import Record
from czsl_bench.results.store import Store
from czsl_bench.runs.config import Names, RunConfig
from czsl_bench.runs.evaluation import evaluate_model, make_model_loader
from czsl_bench.runs.fit import Fitter
from czsl_bench.runs.plan import Plan, TrialConfig, build_plan
from czsl_bench.runs.records import build_record
from czsl_bench.runs.selection import select_best_fits
from czsl_bench.utils.files import compute_fingerprint
from czsl_bench.utils.progress import log
from czsl_bench.utils.runtime import create_runtime


class ResultSink(Protocol):
    """Where records go: the database, or a sweep's inbox."""

    directory: Path

    def select_pending(self, run_ids: Sequence[str]) -> list[str]:
        """The ids that it lacks."""

    def add_run(self, record: Record, checkpoint: bytes) -> None: ...


def run_experiment(config: RunConfig, sink: ResultSink) -> list[str]:
    """Fit, score and store each run of `config` that `sink` lacks, and return the ids of all."""
    with create_runtime(config.device, config.precision) as runtime:
        plan = build_plan(config, runtime)  # Validates the inputs, and computes the run ids.
        pending_ids = sink.select_pending(list(plan.trials))
        _log_plan(plan, pending_ids, sink.directory)
        for trials in plan.group_runs(pending_ids):  # Runs that share their fits.
            with _open_state_directory(sink.directory, plan, trials) as state_directory:
                fitter = Fitter(plan, state_directory)
                best_fits = select_best_fits(fitter, trials)  # Reads no test label.
                shared_stages = dict(fitter.stages)
                for best, fit in best_fits:
                    trial, stages = best.trial, dict(shared_stages)
                    load_model = make_model_loader(fitter, best, fit, stages)
                    fields, checkpoint = evaluate_model(trial, fit, load_model, stages)
                    resolved = _resolve_config(config, trial)
                    fields |= {"run_config": resolved.to_json(), "command": resolved.to_command()}
                    record = build_record(trial.experiment, config.seed, runtime, **fields)
                    sink.add_run(record, checkpoint.to_bytes())
        return list(plan.trials)


def run(
    method: str | type | MethodSpec,
    dataset: str | Path | Dataset,
    setting: str | Sequence[str],
    *,
    backbone: str | None = None,
    semantics: Names = (),
    descriptions: str | Path | None = None,
    tune: str | None = None,
    feasibility: str | Path | None = None,
    seed: int = 0,
    overrides: Mapping[str, Any] | None = None,
    top_k: int | None = None,
    val_only: bool = False,
    tag: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> pd.DataFrame:
    """Fit, score and store a method, and return a row for each setting.

    A run that the results directory already holds is returned without any work, and one that was
    interrupted continues.
    """
    config = RunConfig.from_arguments(**locals())
    return to_frame(map(Store().get_summary, run_experiment(config, Store())))


def _log_plan(plan: Plan, pending_ids: Sequence[str], directory: Path) -> None:
    if stored_count := len(plan.trials) - len(pending_ids):
        log.info(f"{stored_count} of {len(plan.trials)} runs are in {directory} already")
    if pending_ids:
        experiment = plan.trials[pending_ids[0]][0].experiment
        inputs = [experiment.backbone.name, *(f"{s.name} vectors" for s in experiment.semantics)]
        log.info(
            f"{plan.config.method} ({experiment.config['preset']} preset) on "
            f"{experiment.dataset.name} with {', '.join(inputs)}"
        )


@contextmanager
def _open_state_directory(root: Path, plan: Plan, trials: Sequence[TrialConfig]) -> Iterator[Path]:
    """It is deleted once the runs are stored. After an error it stays, so that they continue."""
    keys = [trial.experiment.key for trial in trials]
    name = compute_fingerprint(keys, plan.config.seed, plan.runtime.device.type)
    yield (directory := root / "unfinished" / name)
    shutil.rmtree(directory, ignore_errors=True)


def _resolve_config(config: RunConfig, trial: TrialConfig) -> RunConfig:
    """The configuration that repeats just this run, with its defaults made explicit."""
    experiment = trial.experiment
    filter_name = experiment.feasibility.name if experiment.feasibility else "none"
    return replace(
        config,
        settings=[experiment.setting],
        backbone=None if experiment.backbone.name == READY else experiment.backbone.name,
        semantics=config.semantics or [source.name for source in experiment.semantics],
        feasibility=config.feasibility or filter_name if trial.setting.is_open else None,
        overrides=experiment.changes,
        device=None,
        **experiment.model_dump(include={"top_k", "precision", "tag"}),
    )
