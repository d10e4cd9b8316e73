"""Builds ranked tables from records. Only runs under equal conditions are ranked together."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from statistics import fmean
from typing import Any, NamedTuple

from czsl_bench.data.constants import format_assignments, format_value
from czsl_bench.data.settings import get_setting
from czsl_bench.plugins.registry import get_registry
from czsl_bench.protocol.bootstrap import compute_interval
from czsl_bench.results.record import Experiment, Summary
from czsl_bench.results.significance import SIGNIFICANCE_LEVEL, Difference, Estimate


@dataclass
class Row:
    """The runs of one experiment, which differ in the seed alone."""

    runs: Sequence[Summary]
    marks: list[str] = field(default_factory=list)
    """Caveats, and labels that distinguish this row from otherwise identical ones."""

    @property
    def experiment(self) -> Experiment:
        return self.runs[0].experiment

    @property
    def method(self) -> str:
        return self.experiment.method.name

    @property
    def changes(self) -> list[str]:
        return format_assignments(self.experiment.changes)

    @property
    def chosen(self) -> list[str]:
        """The values that its seeds chose for each searched key."""
        choices = (item for run in self.runs for item in run.fit.chosen.items())
        by_key = _group_by(choices, itemgetter(0))
        return [
            f"{items[0][0]}={'/'.join(dict.fromkeys(format_value(value) for _, value in items))}"
            for items in by_key
        ]

    @cached_property
    def validation(self) -> float | None:
        """The mean ranking metric on validation. None for external scores without that split."""
        if not all("val" in run.evaluations for run in self.runs):
            return None
        return fmean(run.evaluations["val"].metrics[self.experiment.ranked_by] for run in self.runs)

    @cached_property
    def estimate(self) -> Estimate:
        evaluations = [run.evaluation for run in self.runs]
        return Estimate.from_evaluations(evaluations, self.experiment.ranked_by)

    @property
    def score(self) -> float:
        return fmean(self.estimate.values)

    @property
    def interval(self) -> tuple[float, float]:
        return compute_interval(self.estimate.resamples)

    def compute_mean(self, metric: str) -> float:
        return fmean([run.evaluation.metrics[metric] for run in self.runs])

    def compute_deviation(self, metric: str) -> float | None:
        """Return the sample standard deviation over seeds, or None for a single seed."""
        if len(self.runs) < 2:
            return None
        values = [run.evaluation.metrics[metric] for run in self.runs]
        return math.dist(values, [fmean(values)] * len(values)) / math.sqrt(len(values) - 1)


class Conditions(NamedTuple):
    """The display values of the conditions that a ranking's runs share. Unset ones are empty."""

    backbone: str
    tuning: str
    semantics: str
    filter: str
    tag: str
    transductive: str
    origin: str

    @classmethod
    def from_summary(cls, run: Summary) -> Conditions:
        experiment = run.experiment
        return cls(
            experiment.backbone.name + " (stand-in)" * experiment.backbone.stand_in,
            run.fit.tuning,
            " + ".join(sorted(source.name for source in experiment.semantics)),
            experiment.feasibility.name if experiment.feasibility else "",
            experiment.tag or "",
            "transductive" * run.fit.read_test_images,
            "outside scores" * experiment.method.outside,
        )

    def __str__(self) -> str:
        labelled = ("semantics", "filter", "tag")
        parts = (
            f"{k}: {text}" if k in labelled else text for k, text in self._asdict().items() if text
        )
        return ", ".join(parts)


@dataclass(frozen=True)
class Ranking:
    conditions: Conditions
    methods: Sequence[Sequence[Row]]
    """Each method's rows, the best on validation first. That row's test result ranks the method."""

    @property
    def leader(self) -> Row:
        return self.methods[0][0]

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.methods for row in rows]

    def matches_leader(self, row: Row) -> bool:
        """Whether the difference between `row` and the leader is not significant."""
        return Difference.from_estimates(row.estimate, self.leader.estimate).p >= SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class Table:
    """One split, in one setting, under one protocol."""

    rankings: Sequence[Ranking]

    @property
    def experiment(self) -> Experiment:
        return self.rankings[0].leader.experiment

    @cached_property
    def key(self) -> str:
        return self.experiment.benchmark_key

    @property
    def rows(self) -> list[Row]:
        return [row for ranking in self.rankings for row in ranking.rows]

    @property
    def dataset(self) -> str:
        transfer, name = self.experiment.transfer, self.experiment.dataset.name
        return f"{transfer.trained_on} to {name}" if transfer else name

    @property
    def metrics(self) -> list[str]:
        names = get_setting(self.experiment.setting).get_metric_names(self.experiment.top_k)
        return [name for name in names if not name.endswith("_exact")]

    @property
    def warnings(self) -> list[str]:
        """The warnings of every copy of the dataset that a row was run on."""
        return sorted({text for row in self.rows for text in row.experiment.dataset.blemishes})


def make_tables(summaries: Iterable[Summary]) -> list[Table]:
    """Build the tables of the runs that have test results, with local paths redacted."""
    tested = [summary.public() for summary in summaries if summary.experiment.split == "test"]
    tested.sort(key=lambda run: (run.finished, run.id))
    tables = [
        _make_table(runs) for runs in _group_by(tested, lambda run: run.experiment.benchmark_key)
    ]
    return sorted(tables, key=_get_sort_key)


def _make_table(runs: Sequence[Summary]) -> Table:
    # A record of format 1 has no hash of its backbone's code. It joins the first that has.
    backbones = [run.experiment.backbone for run in reversed(runs)]
    first_hashes = {(b.name, b.weights): b.code_hash for b in backbones if b.code_hash}

    def get_key(run: Summary) -> Hashable:
        backbone = run.experiment.backbone
        code_hash = backbone.code_hash or first_hashes.get((backbone.name, backbone.weights))
        return code_hash, _get_conditions_key(run)

    groups = _group_by(runs, get_key)
    label_counts = Counter(Conditions.from_summary(group[0]) for group in groups)
    rankings: list[Ranking] = []
    for group in groups:
        conditions = Conditions.from_summary(group[0])
        if label_counts[conditions] > 1:  # Other weights, code or vectors under the same names.
            number = sum(ranking.conditions[1:] == conditions[1:] for ranking in rankings) + 1
            conditions = conditions._replace(backbone=f"{conditions.backbone} #{number}")
        rankings.append(_make_ranking(group, conditions))
    table = Table(sorted(rankings, key=lambda ranking: ranking.conditions))
    _mark_other_images(table.rows)
    return table


def _make_ranking(runs: Sequence[Summary], conditions: Conditions) -> Ranking:
    by_key = _group_by(runs, lambda run: run.experiment.key)
    rows = [Row(sorted(seeds, key=lambda run: run.seed), _get_marks(seeds)) for seeds in by_key]
    rows.sort(key=lambda row: math.inf if row.validation is None else -row.validation)
    for similar_rows in _group_by(rows, lambda row: (row.method, *row.changes)):
        _mark_differences(similar_rows)
    methods = _group_by(rows, lambda row: row.method)
    return Ranking(conditions, sorted(methods, key=lambda variants: -variants[0].score))


def _get_marks(seeds: Sequence[Summary]) -> list[str]:
    run, method = seeds[0], seeds[0].experiment.method
    tuning = next(filter(None, (seed_run.tuned_by for seed_run in seeds)), None)
    marks = [
        method.variant and f"variant {method.variant}",
        "augmented" * (run.fit.features == "augmented"),
        "rescored" * bool(run.experiment.selected_by and not run.experiment.transfer),
        "read the names of unseen pairs" * run.fit.read_unseen_pairs,
        tuning and f"tuned in {tuning.trials} trials",
    ]
    return [mark for mark in marks if mark]


def _mark_differences(rows: Sequence[Row]) -> None:
    labellers: list[Callable[[Experiment], str]] = [
        lambda experiment: experiment.precision,
        lambda experiment: f"source {experiment.method.source_hash[:6]}",
        lambda experiment: (
            f"harness {experiment.harness_hash[:6]}" if experiment.harness_hash else ""
        ),
        lambda experiment: (
            f"descriptions {experiment.descriptions.fingerprint[:6]}"
            if experiment.descriptions
            else ""
        ),
    ]
    for get_label in labellers if len(rows) > 1 else ():
        values = [get_label(row.experiment) for row in rows]
        for row, value in zip(rows, values, strict=True) if len(set(values)) > 1 else ():
            row.marks += filter(None, [value])


def _mark_other_images(rows: Sequence[Row]) -> None:
    """Mark rows run on different images. A fingerprint ignores pixels and a few missing files."""
    copies = [
        (row.runs[0].evaluation.images, row.experiment.dataset.contents.get("test")) for row in rows
    ]
    common_images = Counter(images for images, _ in copies).most_common(1)[0][0]
    common_files = Counter(files for _, files in copies if files).most_common(1)
    for row, (images, files) in zip(rows, copies, strict=True):
        if images != common_images or (files and files != common_files[0][0]):
            row.marks.append("another copy of the images")


def _get_conditions_key(run: Summary) -> Hashable:
    experiment = run.experiment
    return (
        experiment.backbone.weights,
        run.fit.tuning,
        frozenset(source.fingerprint for source in experiment.semantics),
        experiment.feasibility and experiment.feasibility.fingerprint,
        run.fit.read_test_images,
        experiment.tag,
        experiment.method.outside,
    )


def _get_sort_key(table: Table) -> tuple[Any, ...]:
    experiment, dataset = table.experiment, table.experiment.dataset
    benchmarks = [*get_registry().datasets.names, dataset.benchmark]
    benchmark_index = benchmarks.index(dataset.benchmark)
    dataset_key = dataset.generated, bool(experiment.transfer), benchmark_index, table.dataset
    return *dataset_key, experiment.setting, experiment.top_k, experiment.benchmark_key


def _group_by[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
