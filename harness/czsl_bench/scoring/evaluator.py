"""Evaluates one model on the splits of one fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from czsl_bench.data.constants import Split
from czsl_bench.data.dataset import Dataset, Indices, Samples
from czsl_bench.data.settings import EvaluationSetting
from czsl_bench.features.sources import ConcatSource, TensorSource
from czsl_bench.features.splits import Sources
from czsl_bench.models.config import Config
from czsl_bench.models.context import Pairs
from czsl_bench.models.model import Model
from czsl_bench.protocol.digest import Digest
from czsl_bench.protocol.feasibility import Feasibility, choose_band
from czsl_bench.protocol.matrix import open_matrix_writer
from czsl_bench.protocol.metrics import compute_metrics, find_best_bias
from czsl_bench.scoring.scorer import TopKScorer
from czsl_bench.utils.runtime import Runtime


@dataclass(frozen=True)
class ScoringConfig:
    """All that an evaluation depends on, apart from the model's weights."""

    setting: EvaluationSetting
    top_k: int
    config: Config
    feasibility: Feasibility | None = None

    @property
    def ranking_metric(self) -> str:
        return self.setting.get_ranking_metric(self.top_k)


@dataclass(frozen=True)
class Evaluator:
    model: Model[Any]
    dataset: Dataset
    sources: Sources
    runtime: Runtime

    def validate(self, configs: Sequence[ScoringConfig]) -> list[dict[str, float]]:
        """The metrics that select a model. They use no filter, so all filters share a fit."""
        evaluator = self.encode_validation_split() if len(configs) > 1 else self
        metrics = []
        for config in configs:
            (digest,) = evaluator.score_split(config, "val", self.create_scorer(config, "val"))
            bias = find_best_bias(digest) if config.setting.is_calibrated else 0.0
            metrics.append(compute_metrics(digest, bias))
        return metrics

    @torch.no_grad()
    def encode_validation_split(self) -> Self:
        """An evaluator that encodes live validation images only once, if their features fit."""
        source = self.sources["val"]
        size = 4 * len(source) * sum(map(math.prod, self.model.context.shapes.values()))
        if not (source.is_live and self.runtime.has_memory_for(size)):
            return self
        self.model.eval().context.backbone.eval()
        features = source.take(np.arange(len(source)))
        return replace(self, sources={"val": TensorSource(features, self.runtime)})

    def sample_validation_split(self, image_count: int) -> Self:
        """An evaluator with about that many validation images, stratified by label."""
        samples = self.dataset.samples["val"]
        indices = np.sort(samples.labels.argsort(kind="stable")[:: len(samples) // image_count])
        subset = Samples(samples.ids, samples.labels).take(indices)
        dataset = replace(self.dataset, samples={**self.dataset.samples, "val": subset})
        source = ConcatSource([(self.sources["val"], indices)])
        return replace(self, dataset=dataset, sources={"val": source})

    def select_threshold(self, config: ScoringConfig) -> float | None:
        """The feasibility threshold with the best validation AUC, if there is a filter."""
        if config.feasibility is None:
            return None
        thresholds, bands = config.feasibility.split_into_bands(
            self.get_unseen_candidates(config, "val")
        )
        digests = self.score_split(config, "val", self.create_scorer(config, "val", bands))
        return float(thresholds[choose_band(digests)])

    def get_unseen_candidates(
        self, config: ScoringConfig, split: Split, threshold: float | None = None
    ) -> Indices:
        unseen = self.dataset.candidates(config.setting.name, split).unseen
        if config.feasibility is None or threshold is None:
            return unseen
        return unseen[config.feasibility.scores[unseen] >= threshold]

    def adapt_model(self, config: ScoringConfig, split: Split) -> None:
        candidates = self.dataset.candidates(config.setting.name, split)
        ids = np.concatenate([candidates.seen, candidates.unseen])
        self.model.config = config.config
        pairs = Pairs.from_ids(ids, self.dataset.vocabulary, self.runtime)
        self.model.eval().adapt(self.sources[split], pairs)
        self.model.context.backbone.track_changes(read_all=True)

    def create_scorer(
        self, config: ScoringConfig, split: Split, unseen_groups: Sequence[Indices] = ()
    ) -> TopKScorer:
        """A scorer of the seen candidates and `unseen_groups`: by default, all unseen ones."""
        self.model.config = config.config
        candidates = self.dataset.candidates(config.setting.name, split)
        groups = [candidates.seen, *(unseen_groups or [candidates.unseen])]
        return TopKScorer(self.model, groups, self.runtime)

    def score_split(self, config: ScoringConfig, split: Split, scorer: TopKScorer) -> list[Digest]:
        """A digest for each group of unseen candidates, from one pass over the scores."""
        seen, *unseen_groups = scorer.score_source(self.sources[split], config.top_k)
        return [Digest.from_top_k(self.dataset, split, seen, unseen) for unseen in unseen_groups]

    def save_scores(
        self, config: ScoringConfig, split: Split, scorer: TopKScorer, bias: float, path: Path
    ) -> None:
        """Write the matrix from which `evaluate` computes the same metrics."""
        bias = bias if config.setting.is_calibrated else 0.0
        with open_matrix_writer(path, self.dataset, split, config.setting.name, bias) as sink:
            scorer.score_source(self.sources[split], 1, sink)
