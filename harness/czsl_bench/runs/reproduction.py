"""`czsl-bench reproduce RUN`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from czsl_bench.data.dataset import Dataset
from czsl_bench.plugins.registry import get_registry
from czsl_bench.results.record import Experiment, Record
from czsl_bench.results.store import Store
from czsl_bench.runs.config import RunConfig
from czsl_bench.runs.experiment import run_experiment
from czsl_bench.runs.objects import register_dataset
from czsl_bench.utils.errors import BenchError


def repeat_run(
    run: str, *, dataset: str | Path | Dataset | None = None, device: str | None = None
) -> pd.DataFrame:
    """Fit and score a record's experiment again, and store nothing.

    It returns the `recorded` value beside the value `now`, for every metric and for whatever else
    differs. `dataset` is the location of the run's data on this machine.
    """
    recorded = Store().get_record(run)
    if recorded.experiment.method.outside:
        raise BenchError(f"{recorded.id} holds outside scores, which cannot be made again here.")
    if parent_id := recorded.rescored_from:
        raise BenchError(f"{recorded.id} scored the model of {parent_id}. Reproduce that.")
    config = replace(
        RunConfig.from_record(recorded),
        dataset=register_dataset(dataset or recorded.experiment.dataset.source),
        overrides=_get_recorded_values(recorded.experiment),
        device=device,
    )
    with TemporaryDirectory() as directory:
        store = Store(Path(directory))
        repeated = store.get_record(*run_experiment(config, store))
    rows = _compare_records(recorded, repeated)
    return pd.DataFrame(rows, columns=["what", "recorded", "now", "same"])


def _get_recorded_values(experiment: Experiment) -> dict[str, Any]:
    """Every key, since the preset may have changed. A key added since then gets its default."""
    fields = get_registry().methods.find(experiment.method.name).load_config().model_fields
    return {
        key: experiment.config.get(key, field.get_default(call_default_factory=True))
        for key, field in fields.items()
    } | experiment.changes


def _compare_records(recorded: Record, repeated: Record) -> Iterator[tuple[str, Any, Any, bool]]:
    for split, evaluation in recorded.evaluations.items():
        for name, expected in evaluation.metrics.items():
            actual = repeated.evaluations[split].metrics[name]
            yield f"{split} {name}", expected, actual, abs(expected - actual) < 1e-9
    old, new = map(_flatten_conditions, (recorded, repeated))
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield key, old.get(key), new.get(key), False


def _flatten_conditions(record: Record) -> dict[str, Any]:
    fields = {
        "experiment": True,
        "hardware": True,
        "libraries": True,
        "fit": {"best_epoch", "chosen"},
    }
    values = record.public().model_dump(mode="json", include=fields)  # type: ignore[arg-type]
    values["experiment"]["dataset"].pop("source")
    (flat,) = pd.json_normalize(values.pop("experiment") | values).to_dict("records")
    return {str(key): value for key, value in flat.items()}
