"""Helpers for the templates: page filenames, per-method results, and chart data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean
from typing import Any

from czsl_bench.data import get_metric_title
from czsl_bench.plugins import get_registry
from czsl_bench.results import Ranking, Row, Summary, Table
from czsl_bench.utils import compute_fingerprint
from czsl_leaderboard.published import PublishedResult, Survey


@cache
def make_slug(name: str) -> str:
    """Return a filename-safe form of `name`. Distinct names, even by case, get distinct slugs."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    return slug if slug == name and slug else f"{slug}--{compute_fingerprint(name)[:8]}"


def get_table_filename(table: Table) -> str:
    return f"table-{make_slug(table.dataset)}-{table.experiment.setting}-{table.key[:8]}.html"


def get_survey_filename(survey: Survey) -> str:
    return f"published-{survey.dataset.lower()}-{survey.setting}.html"


def get_method_filename(name: str) -> str:
    return f"method-{make_slug(name)}.html"


@dataclass
class MethodView:
    name: str
    summary: str = ""
    citation: str = ""
    departures: Sequence[str] = ()
    is_installed: bool = False
    measured: list[tuple[Table, Ranking, int, Row]] = field(default_factory=list)
    published: list[tuple[Survey, PublishedResult]] = field(default_factory=list)


def gather_methods(tables: Sequence[Table], surveys: Sequence[Survey]) -> list[MethodView]:
    methods = {
        spec.name: MethodView(spec.name, spec.summary, spec.citation, spec.departures, True)
        for spec in get_registry().methods
    }
    for table in tables:
        for ranking in table.rankings:
            for rank, (row, *_) in enumerate(ranking.methods, 1):
                info = row.experiment.method
                recorded = MethodView(info.name, info.summary, info.citation, info.departures)
                methods.setdefault(info.name, recorded).measured.append((table, ranking, rank, row))
    for survey in surveys:
        for result in survey.results:
            methods.setdefault(result.method, MethodView(result.method)).published.append(
                (survey, result)
            )
    return [methods[name] for name in sorted(methods)]


def get_row_chart_data(row: Row, with_curve: bool) -> dict[str, Any]:
    """Return the first seed's curve, and each cost's mean over the seeds that recorded it."""
    costs: dict[str, list[float]] = {}
    for run in row.runs:
        for name, value in _get_costs(run).items():
            costs.setdefault(name, []).append(value)
    return {
        "name": " ".join([row.method, *row.changes]),
        "score": round(row.score, 2),
        "hardware": row.runs[0].hardware,
        "costs": {name: float(f"{fmean(values):.3g}") for name, values in costs.items()},
        "curve": _round_points(row.runs[0].evaluation.curve) if with_curve else [],
    }


def _get_costs(run: Summary) -> dict[str, float]:
    costs = {"fit": run.stages["fit"].seconds} if "fit" in run.stages else {}
    for name in ("parameters", "flops", "milliseconds") if "method" in run.sizes else ():
        costs[name] = getattr(run.sizes["method"], name)
        costs[f"all-{name}"] = sum(getattr(size, name) for size in run.sizes.values())
    return costs


def get_run_charts(run: Summary) -> list[dict[str, Any]]:
    """Return the non-empty charts of `run`, each with a title, axis labels and named lines."""
    history, metric = run.fit.history, run.experiment.ranked_by
    curves = {
        split: _round_points(evaluation.curve)
        for split, evaluation in sorted(run.evaluations.items())
        if evaluation.curve
    }
    scores = [(epoch.epoch, epoch.val[metric]) for epoch in history if metric in epoch.val]
    losses: dict[str, list[tuple[int, float]]] = {}
    for epoch in history:
        for term, value in epoch.loss.items():
            losses.setdefault(term, []).append((epoch.epoch, round(value, 4)))
    charts = [
        ("Seen against unseen accuracy", "Unseen (%)", "Seen (%)", curves),
        (
            "Validation",
            "Epoch",
            get_metric_title(metric),
            {"val": _round_points(scores)} if scores else {},
        ),
        ("Training loss", "Epoch", "Loss", dict(sorted(losses.items()))),
    ]
    return [
        dict(zip(("title", "x", "y", "lines"), chart, strict=True)) for chart in charts if chart[3]
    ]


def _round_points(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    return [(round(x, 2), round(y, 2)) for x, y in points]
