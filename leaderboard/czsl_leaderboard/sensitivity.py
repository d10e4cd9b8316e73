"""Plots a metric against a swept config key, with its standard deviation over seeds."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from czsl_bench import BenchError, Split
from czsl_bench.data import format_value, get_metric_title
from czsl_bench.results import Conditions, Store, Summary
from czsl_bench.utils import create_figure, make_unknown_name_error

_MAX_LINES = 12


def plot_sensitivity(
    key: str,
    out: str | Path,
    *,
    metric: str | None = None,
    split: Split = "val",
    **filters: str | None,
) -> pd.DataFrame:
    """Draw a line for each set of runs that differ only in `key` and the seed. Return the points.

    The filters are those of `list_results`.
    """
    points = _collect_points(key, metric, split, filters)
    lines = points.groupby("line", sort=False)
    if lines.ngroups > _MAX_LINES:
        raise BenchError(
            f"That makes {lines.ngroups} lines. Narrow it with --method, --dataset, --setting, "
            "--backbone or --tag."
        )
    is_numeric = all(type(value) in (int, float) for value in points["value"])
    with create_figure(out, (6, 4)) as figure:
        axes = figure.subplots()
        for label, line in lines:
            line = line.sort_values("value") if is_numeric else line
            x = line["value"].astype(float) if is_numeric else line["value"].map(format_value)
            axes.errorbar(
                x, line["mean"], line["deviation"].fillna(0), marker="o", capsize=3, label=label
            )
        positive = [value for value in points["value"] if is_numeric and value > 0]
        if positive and max(positive) > 99 * min(positive):
            options = {} if len(positive) == len(points) else {"linthresh": min(positive)}
            axes.set_xscale("symlog" if options else "log", **options)
        names = " or ".join(map(get_metric_title, points["metric"].unique()))
        axes.set(xlabel=key, ylabel=f"{'Validation' if split == 'val' else 'Test'} {names} (%)")
        axes.grid(alpha=0.3)
        figure.legend(loc="outside lower center", frameon=False, fontsize="small")
    return points


def _collect_points(
    key: str, metric: str | None, split: Split, filters: dict[str, Any]
) -> pd.DataFrame:
    runs = [run for run in Store().list_summaries(**filters) if split in run.evaluations]
    if not runs:
        raise BenchError(f"There are no such runs with {split} results.")
    if key not in (keys := {name for run in runs for name in run.experiment.config}):
        raise make_unknown_name_error("key", key, keys)
    lines: dict[str, dict[str, dict[int, Any]]] = {}
    for run in runs:
        config = run.experiment.config
        if key in config and key not in run.fit.chosen and not run.experiment.transfer:
            update = {"config": config | {key: None}, "selected_by": None, "split": "val"}
            update["dataset"] = run.experiment.dataset.model_copy(update={"contents": {}})  # type: ignore[assignment]
            line = lines.setdefault(run.experiment.model_copy(update=update).key, {})
            line.setdefault(format_value(config[key]), {})[run.seed] = run
    swept = [line for line in lines.values() if len(line) > 1]
    if not swept:
        raise BenchError(
            f"No runs differ in {key} alone. Sweep it with: grid = {{ {key} = [...] }}"
        )

    first_runs = [next(iter(next(iter(line.values())).values())) for line in swept]
    label_parts = [_get_label_parts(run, key) for run in first_runs]
    common, rows = set.intersection(*map(set, label_parts)), []
    labels = [
        ", ".join([*parts[:3], *(part for part in parts[3:] if part and part not in common)])
        for parts in label_parts
    ]
    for number, (label, first_run, line) in enumerate(
        zip(labels, first_runs, swept, strict=True), 1
    ):
        name = metric or first_run.experiment.ranked_by
        if name not in first_run.evaluations[split].metrics:
            raise make_unknown_name_error("metric", name, first_run.evaluations[split].metrics)
        for by_seed in line.values():
            values = [run.evaluations[split].metrics[name] for run in by_seed.values()]
            rows.append(
                {
                    "line": label + f" #{number}" * (labels.count(label) > 1),
                    "value": next(iter(by_seed.values())).experiment.config[key],
                    "metric": name,
                    "mean": np.mean(values),
                    "deviation": np.std(values, ddof=1) if len(values) > 1 else np.nan,
                    "seeds": len(values),
                }
            )
    return pd.DataFrame(rows).astype({"value": object})


def _get_label_parts(run: Summary, key: str) -> list[str]:
    """Return the method, dataset and setting, then the conditions and the changes except `key`."""
    experiment = run.public().experiment
    names = experiment.method.name, experiment.dataset.name, experiment.setting
    changes = [f"{k}={format_value(value)}" for k, value in experiment.changes.items() if k != key]
    return [*names, *Conditions.from_summary(run)[:5], *changes]
