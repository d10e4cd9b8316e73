"""Streams a model's scores block by block, and keeps only each image's top k."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from czsl_bench.backbones.towers import Features
from czsl_bench.data.dataset import Indices
from czsl_bench.features.sources import FeatureSource
from czsl_bench.models.context import Pairs
from czsl_bench.models.model import Model
from czsl_bench.protocol.digest import TopK
from czsl_bench.protocol.matrix import ScoreSink
from czsl_bench.scoring.topk import select_top_columns
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.progress import show_progress_bar
from czsl_bench.utils.runtime import Runtime

type TopColumns = tuple[Tensor, Tensor]
"""Scores and their column indices, [B, k]."""


def get_block_shape(model: Model[Any], runtime: Runtime) -> tuple[int, int]:
    """Images and candidates in a block. On a CPU a block fits the cache, on a GPU it fills it."""
    batch_size, budget = (1024, 2 << 30) if runtime.is_cuda else (128, 32 << 20)
    return batch_size, max(budget // (batch_size * model.bytes_per_score), 1)


def split_range(start: int, stop: int, width: int) -> list[slice]:
    return [slice(first, min(first + width, stop)) for first in range(start, stop, width)]


class TopKScorer:
    """A model with its candidates, embedded once. They come in sorted groups. It sees no label."""

    @torch.no_grad()
    def __init__(self, model: Model[Any], groups: Sequence[Indices], runtime: Runtime) -> None:
        self.model, self.runtime, self.candidates = model.eval(), runtime, np.concatenate(groups)
        model.context.backbone.eval()
        self.batch_size, self.width = get_block_shape(model, runtime)
        self._group_edges = np.cumsum([0, *map(len, groups)]).tolist()
        pairs = Pairs.from_ids(self.candidates, model.context.vocabulary, runtime)
        self.pairs = model.embed_pairs(pairs)

    @torch.no_grad()
    def score_source(
        self, source: FeatureSource, top_k: int, sink: ScoreSink | None = None
    ) -> list[TopK]:
        """Each image's top k in each group. `sink` receives all the scores."""
        blocks = []
        with show_progress_bar("Scoring", len(source)) as advance:
            for features in source.blocks(self.batch_size):
                blocks.append(self._select_top(features, top_k, sink))
                advance(len(blocks[-1][0][0]))
        return [self._join_blocks(group, top_k) for group in zip(*blocks, strict=True)]

    def score_block(self, features: Features, top_k: int) -> list[TopK]:
        return [self._join_blocks([top], top_k) for top in self._select_top(features, top_k, None)]

    @torch.no_grad()
    def score_columns(self, features: Features, *ranges: tuple[int, int]) -> Tensor:
        """[B, n]: the scores of the candidates in each range of a start and a stop index."""
        embedded = self.model.embed_images(features, self.pairs)
        slices = [s for start, stop in ranges for s in split_range(start, stop, self.width)]
        return torch.cat([self.model.score(embedded, self.pairs, s).float() for s in slices], 1)

    @torch.no_grad()
    def _select_top(self, features: Features, k: int, sink: ScoreSink | None) -> list[TopColumns]:
        image_count = len(next(iter(features.values())))
        embedded = self.model.embed_images(features, self.pairs)
        by_group, all_scores = [], []
        for start, stop in pairwise(self._group_edges):
            tops = [_make_empty_top(image_count, k, self.runtime)] if start == stop else []
            for columns in split_range(start, stop, self.width):
                scores = self.model.score(embedded, self.pairs, columns)
                _check_shape(self.model, scores, (image_count, columns.stop - columns.start))
                values, indices = select_top_columns(scores.float(), k)
                tops.append((values, indices + columns.start))
                if sink is not None:
                    all_scores.append(scores.float().cpu())
            by_group.append(_merge_tops(tops, k))
        if sink is not None:
            sink(self.candidates, torch.cat(all_scores, 1).numpy())
        return by_group

    def _join_blocks(self, blocks: Sequence[TopColumns], top_k: int) -> TopK:
        values, columns = (torch.cat(part).cpu().numpy() for part in zip(*blocks, strict=True))
        return TopK.from_scores(values, self.candidates[columns], top_k)


def _merge_tops(tops: Sequence[TopColumns], k: int) -> TopColumns:
    """The top k of consecutive slices. Ties still go to the lower column."""
    if len(tops) == 1:
        return tops[0]
    values, columns = (torch.cat(part, 1) for part in zip(*tops, strict=True))
    values, indices = select_top_columns(values, k)
    return values, columns.gather(1, indices)


def _make_empty_top(image_count: int, k: int, runtime: Runtime) -> TopColumns:
    values = torch.full((image_count, k), -torch.inf, device=runtime.device)
    return values, torch.zeros_like(values, dtype=torch.int64)


def _check_shape(model: Model[Any], scores: Tensor, expected: tuple[int, int]) -> None:
    if scores.shape != expected:
        raise BenchError(
            f"{type(model).__name__}.score returned shape {tuple(scores.shape)} "
            f"for {expected[0]} images and {expected[1]} candidates."
        )
