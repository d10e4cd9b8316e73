"""Results reported in papers. They are shown next to measured results, never ranked with them."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from czsl_bench.results import Ranking, Row, Table

BACKBONES = {"ResNet-18": "resnet18", "ViT-B/16": "vit-b16-dino", "CLIP ViT-L/14": "clip-vit-l14"}
_METRICS = ("auc", "hm", "seen", "unseen", *(f"top{k}" for k in range(1, 6)))
_IMAX_URL = "https://ieeexplore.ieee.org/document/10737702"
_VARIANT_CONFIGS: dict[str, dict[str, object]] = {
    "DFSP (i2t)": {"fusion": "i2t"},
    "DFSP (t2i)": {"fusion": "t2i"},
    "DFSP (BiF)": {"fusion": "BiF"},
    "CompCos (cw)": {"open_world": False},
    "SAE (V to S)": {"direction": "v-to-s"},
    "SAE (S to V)": {"direction": "s-to-v"},
}


@dataclass(frozen=True)
class PublishedResult:
    name: str
    """The method's name as printed in the paper."""
    dataset: str
    setting: str
    backbone: str
    tuning: str
    semantics: str
    transductive: bool
    metrics: Mapping[str, str]
    """The values as printed, so with the paper's precision."""
    source: str

    @property
    def method(self) -> str:
        return self.name.partition(" ")[0].lower()

    @property
    def variant_config(self) -> dict[str, object]:
        """The config values that distinguish this variant from the method's others."""
        if self.name == "CompCos":
            return {"open_world": self.setting == "ow"}
        return _VARIANT_CONFIGS.get(self.name, {})

    @property
    def conditions(self) -> str:
        tuning = self.tuning.replace("unstated", "tuning unstated")
        parts = self.backbone, tuning, self.semantics, "transductive" * self.transductive
        return ", ".join(filter(None, parts))

    @property
    def score(self) -> float:
        return float(next(iter(self.metrics.values())))

    @property
    def url(self) -> str:
        arxiv = re.search(r"arXiv (\d{4}\.\d{5})", self.source)
        return f"https://arxiv.org/abs/{arxiv[1]}" if arxiv else _IMAX_URL

    def find_comparable_rows(self, table: Table) -> Iterator[tuple[Ranking, Row]]:
        """Yield the method's best row on validation, per ranking with this backbone and tuning."""
        for ranking in table.rankings:
            run = ranking.leader.runs[0]
            published = BACKBONES.get(self.backbone), self.tuning, self.transductive
            measured = run.experiment.backbone.name, run.fit.tuning, run.fit.read_test_images
            if measured == published and not run.experiment.method.outside:
                rows = (row for row in ranking.rows if row.method == self.method)
                required = self.variant_config.items()
                matching = (row for row in rows if required <= row.experiment.config.items())
                if row := next(matching, None):
                    yield ranking, row


@dataclass(frozen=True)
class Survey:
    """The published results for one benchmark in one setting."""

    dataset: str
    setting: str
    groups: Mapping[str, list[PublishedResult]]
    """The results by conditions, in descending order of score."""

    @property
    def results(self) -> list[PublishedResult]:
        return [result for group in self.groups.values() for result in group]

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.results for name in result.metrics))

    def matches_table(self, table: Table) -> bool:
        experiment = table.experiment
        key = experiment.dataset.benchmark, experiment.setting, experiment.top_k
        return key == (self.dataset, self.setting, 1) and not experiment.transfer


def read_published_csv(name: str) -> list[dict[str, str]]:
    text = (files("czsl_leaderboard") / "figures" / f"{name}.csv").read_text("utf-8")
    return list(csv.DictReader(text.splitlines()))


def extract_metrics(entry: Mapping[str, str]) -> dict[str, str]:
    return {name: entry[name] for name in _METRICS if entry.get(name)}


@cache
def load_surveys() -> list[Survey]:
    by_benchmark: dict[tuple[str, str], dict[str, list[PublishedResult]]] = {}
    for entry in read_published_csv("czsl") + read_published_csv("cla"):
        result = PublishedResult(
            " ".join(entry["method"].split()),
            entry["dataset"],
            entry.get("setting", "zsl"),
            entry.get("backbone", "GoogLeNet"),
            entry.get("tuning", "frozen"),
            entry.get("semantics", ""),
            entry.get("transductive") == "yes",
            extract_metrics(entry),
            entry["source"],
        )
        groups = by_benchmark.setdefault((result.dataset, result.setting), {})
        group = groups.setdefault(result.conditions, [])
        group.append(result)
        group.sort(key=lambda result: -result.score)
    return [Survey(*key, groups) for key, groups in by_benchmark.items()]
