"""Results as pandas frames."""

import json
from collections.abc import Iterable
from typing import Any, Self

import pandas as pd

from czsl_bench.results.record import Record, Summary
from czsl_bench.results.store import Store

_LABEL_COLUMNS = (
    *("id", "method", "dataset", "backbone", "setting", "seed", "split", "top_k"),
    *("semantics", "feasibility", "changes", "chosen", "transductive", "tag"),
    *("variant", "outside", "trained_on", "generated", "stand_in"),
)


class HashableDict(dict[str, Any]):
    """JSON values by key, as a cell that `groupby` and `sort_values` accept."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))  # Values may be lists.

    def __lt__(self, other: Self) -> bool:
        return json.dumps(self, sort_keys=True) < json.dumps(other, sort_keys=True)


def to_frame(summaries: Iterable[Summary]) -> pd.DataFrame:
    """Return one row per run, with its reported split's metrics. Inapplicable ones are NaN."""
    rows = [get_labels(summary) | summary.evaluation.metrics for summary in summaries]
    return pd.DataFrame(rows, columns=None if rows else _LABEL_COLUMNS)


def list_results(**filters: str | None) -> pd.DataFrame:
    """List runs, oldest first, filtered by `method`, `dataset`, `setting`, `backbone` and `tag`."""
    return to_frame(Store().list_summaries(**filters))


def load_record(run: str) -> Record:
    """Return the full record of the run whose id is, or starts with, `run`."""
    return Store().get_record(run)


def get_labels(summary: Summary) -> dict[str, object]:
    experiment = summary.experiment
    return {
        "id": summary.id,
        "method": experiment.method.name,
        "dataset": experiment.dataset.name,
        "backbone": experiment.backbone.name,
        "setting": experiment.setting,
        "seed": summary.seed,
        "split": experiment.split,
        "top_k": experiment.top_k,
        "semantics": tuple(source.name for source in experiment.semantics),
        "feasibility": experiment.feasibility and experiment.feasibility.name,
        "changes": HashableDict(experiment.changes),
        "chosen": HashableDict(summary.fit.chosen),
        "transductive": summary.fit.read_test_images,
        "tag": experiment.tag,
        "variant": experiment.method.variant,
        "outside": experiment.method.outside,
        "trained_on": experiment.transfer and experiment.transfer.trained_on,
        "generated": experiment.dataset.generated,
        "stand_in": experiment.backbone.stand_in,
    }
