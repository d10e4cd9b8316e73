"""The sweeps of the papers' tables, and comparison of their results with the published ones."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from czsl_bench.data import format_value
from czsl_bench.plugins import get_registry
from czsl_bench.results import Experiment, Row, Store, make_tables
from czsl_bench.utils import make_unknown_name_error
from czsl_leaderboard.published import (
    BACKBONES,
    PublishedResult,
    extract_metrics,
    load_surveys,
    read_published_csv,
)

_SWEEP_DIRECTORY = Path(__file__).with_name("sweeps")
_ABLATIONS = [f"imax-table{number}" for number in range(5, 10)]
_CLA_DATASETS = {"awa1": "AwA", "cub": "CUB"}


def list_paper_tables() -> list[str]:
    return sorted([*(path.stem for path in _SWEEP_DIRECTORY.glob("*.toml")), "imax-ablations"])


def paper_sweeps(*names: str) -> list[Path]:
    """Return the sweep files of the tables `names`, for `czsl_bench.sweep`."""
    for name in set(names) - set(list_paper_tables()):
        raise make_unknown_name_error("table", name, list_paper_tables())
    stems = (
        stem for name in names for stem in (_ABLATIONS if name == "imax-ablations" else [name])
    )
    return [_SWEEP_DIRECTORY / f"{stem}.toml" for stem in dict.fromkeys(stems)]


def has_ablations(files: Sequence[Path]) -> bool:
    return any(file.stem in _ABLATIONS for file in files)


def compare_with_published(
    run_ids: Collection[str], common_overrides: Mapping[str, Any] = {}, use_ablations: bool = False
) -> pd.DataFrame:
    """Return one row per experiment among `run_ids`. `changes` omits `common_overrides`.

    `published` has the nearest published values by dataset, and `published_with` their conditions.
    `difference` is None unless the benchmark, the backbone and its tuning match.
    """
    selected_ids, rows = set(run_ids), []
    for table in make_tables(run for run in Store().list_summaries() if run.id in selected_ids):
        for ranking in table.rankings:
            for row in sorted(
                ranking.rows, key=lambda row: (row.method, len(row.changes), row.changes)
            ):
                changes = _get_specific_changes(row.experiment, common_overrides)
                metric = row.experiment.ranked_by
                candidates = _find_ablations(row, changes) if use_ablations else []
                published, is_comparable = _select_nearest(row, candidates or _find_published(row))
                rows.append(
                    {
                        "dataset": table.dataset,
                        "setting": row.experiment.setting,
                        "conditions": str(ranking.conditions),
                        "method": row.method,
                        "changes": changes,
                        "metric": metric,
                        "measured": row.score,
                        "deviation": row.compute_deviation(metric),
                        "seeds": len(row.runs),
                        "difference": row.score - float(published[0].metrics[metric])
                        if is_comparable
                        else None,
                        "published": {
                            result.dataset: result.metrics[metric] for result in published
                        },
                        "published_with": published[0].conditions if published else None,
                    }
                )
    return pd.DataFrame(rows)


def _get_specific_changes(
    experiment: Experiment, common_overrides: Mapping[str, Any]
) -> dict[str, Any]:
    config_class = get_registry().methods.find(experiment.method.name).load_config()
    scalars = {key: value for key, value in common_overrides.items() if not isinstance(value, list)}
    validated = config_class.from_values(scalars).model_dump(mode="json", include=set(scalars))
    shared = {**common_overrides, **validated}
    differing = {k: v for k, v in experiment.config.items() if shared.get(k, v) != v}
    return {k: v for k, v in experiment.changes.items() if k not in shared} | differing


def _find_published(row: Row) -> list[PublishedResult]:
    experiment = row.experiment
    return [
        result
        for survey in load_surveys()
        for result in survey.results
        if (result.method, result.setting) == (row.method, experiment.setting)
        and result.variant_config.items() <= experiment.config.items()
        and experiment.ranked_by in result.metrics
    ]


def _find_ablations(row: Row, changes: Mapping[str, Any]) -> list[PublishedResult]:
    assignments = {f"{k}={format_value(v).removesuffix('.0')}" for k, v in changes.items()}
    setting, conditions = row.experiment.setting, ("ViT-B/16", "frozen", "", False)
    by_dataset = {
        entry["dataset"]: PublishedResult(
            "IMAX", entry["dataset"], setting, *conditions, extract_metrics(entry), ""
        )
        for entry in read_published_csv("imax-ablations")
        if (row.method, entry["setting"], set(entry["changes"].split()))
        == ("imax", setting, assignments)
    }
    return list(by_dataset.values())


def _select_nearest(
    row: Row, published: list[PublishedResult]
) -> tuple[list[PublishedResult], bool]:
    """Return the closest `published` results of equal conditions, and whether `row` matches."""
    experiment, benchmark = row.experiment, row.experiment.dataset.benchmark or ""
    sources = {source.name.replace("glove", "glo") for source in experiment.semantics}
    predicates: list[Callable[[PublishedResult], bool]] = [
        lambda result: result.dataset == _CLA_DATASETS.get(benchmark, benchmark),
        lambda result: BACKBONES.get(result.backbone) == experiment.backbone.name,
        lambda result: result.tuning == row.runs[0].fit.tuning,
        lambda result: not result.semantics or ("+" in result.semantics) == (len(sources) > 1),
        lambda result: not result.semantics or sources <= set(result.semantics.split(" + ")),
    ]
    for predicate in predicates:  # Skip a predicate that no result satisfies.
        published = list(filter(predicate, published)) or published
    published = [result for result in published if result.conditions == published[0].conditions]
    return published, bool(published) and all(predicate(published[0]) for predicate in predicates)
