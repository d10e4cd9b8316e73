"""Base model for methods that score by the dot product of an image and a per-class classifier."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from czsl_bench.backbones.towers import Features
from czsl_bench.features.sources import FeatureSource
from czsl_bench.models.config import Config
from czsl_bench.models.context import Context, Pairs
from czsl_bench.models.model import Model
from czsl_bench.nn.classes import ClassVectors
from czsl_bench.nn.layers import dot, unit


class Lookup(NamedTuple):
    """One additive term of the candidates' classifiers, `table[rows]`. Cost grows with `table`."""

    table: Tensor
    rows: Tensor | None = None
    """None if the table has a row for each candidate."""


def learnt(dtype: torch.dtype = torch.float64) -> Tensor:
    """Return an empty buffer, which `fit` or `adapt` replaces with a tensor of any shape."""
    return nn.Buffer(torch.empty(0, dtype=dtype))


def dense(classify: Callable[[Pairs], Tensor], pairs: Pairs) -> list[Lookup]:
    """Compute non-additive classifiers with `classify`, in chunks of 2,048 pairs."""
    return [Lookup(torch.cat([classify(chunk).float() for chunk in pairs.chunks(2048)]))]


def summed(lookups: Sequence[Lookup]) -> Tensor:
    """[n, D]: each candidate's classifier."""
    terms = [table if indices is None else table[indices] for table, indices in lookups]
    return torch.stack(terms).sum(0)


class LinearModel[C: Config](Model[C]):
    def __init__(self, config: C, context: Context) -> None:
        super().__init__(config, context)
        self.vectors = ClassVectors(context)
        self.adapted_ids, self.adapted = learnt(torch.int64), learnt()

    def encode(self, pooled: Tensor) -> Tensor:
        """[B, D]: the input of the classifiers."""
        return unit(pooled)

    @abstractmethod
    def classifiers(self, pairs: Pairs) -> Sequence[Lookup]:
        """Return the fitted classifiers of `pairs` as additive terms."""

    def revise(self, images: Tensor, candidates: Pairs) -> Tensor:
        """With `Needs.test_images`: return classifiers [n, D] adapted to the encoded `images`."""
        raise NotImplementedError

    def through(self, mapping: Tensor, pairs: Pairs) -> list[Lookup]:
        """`self.vectors(pairs) @ mapping`, as a term for each source."""
        sources = self.vectors.sources
        scaled = mapping / len(sources) ** 0.5
        parts = zip(sources, scaled.split(self.vectors.widths), strict=True)
        return [Lookup(source.vectors @ weight, source.rows(pairs)) for source, weight in parts]

    def is_seen(self, pairs: Pairs) -> Tensor:
        return self.context.locate(pairs, self.context.seen)[1]

    def with_seen(self, known: Tensor, estimates: Tensor, pairs: Pairs) -> Tensor:
        """`estimates` for the unseen among `pairs`, and the rows of `known` for the seen."""
        indices, is_seen = self.context.locate(pairs, self.context.seen)
        return torch.where(is_seen[:, None], known[indices], estimates)

    def adapt(self, images: FeatureSource, candidates: Pairs) -> None:
        encoded = torch.cat([self.encode(block["pooled"]) for block in images.blocks(1024)])
        self.adapted_ids, order = self.context.ids(candidates).sort()
        self.adapted = self.revise(encoded.float(), candidates)[order].double()

    def embed_pairs(self, pairs: Pairs) -> list[Lookup]:
        if len(self.adapted_ids):
            indices = torch.searchsorted(self.adapted_ids, self.context.ids(pairs))
            return [Lookup(self.adapted[indices].float())]
        # With no more candidates than table rows, summing the terms first is cheaper.
        lookups = self.classifiers(pairs)
        if len(pairs) <= sum(len(table) for table, _ in lookups):
            lookups = [Lookup(summed(lookups))]
        return [Lookup(table.float(), indices) for table, indices in lookups]

    def embed_images(self, features: Features, pairs: Sequence[Lookup]) -> list[Tensor]:
        x = self.encode(features["pooled"]).float()
        return [x if indices is None else dot(x, table) for table, indices in pairs]

    def score(self, images: Sequence[Tensor], pairs: Sequence[Lookup], columns: slice) -> Tensor:
        first, *rest = (
            dot(x, table[columns]) if indices is None else x.index_select(1, indices[columns])
            for x, (table, indices) in zip(images, pairs, strict=True)
        )
        return sum(rest, first)
