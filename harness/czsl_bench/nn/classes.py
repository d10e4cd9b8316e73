"""Semantic class vectors. For pairs, attributes and objects count as separate sources."""

from dataclasses import dataclass

import torch
from torch import Tensor

from czsl_bench.models.context import Context, Pairs
from czsl_bench.nn.layers import unit


@dataclass(frozen=True)
class Source:
    vectors: Tensor
    """[m, W], L2-normalised, in float64."""
    of_attrs: bool

    def rows(self, pairs: Pairs) -> Tensor:
        return pairs.attrs if self.of_attrs else pairs.objs

    def __call__(self, pairs: Pairs) -> Tensor:
        return self.vectors[self.rows(pairs)]


class ClassVectors:
    def __init__(self, context: Context) -> None:
        device = context.seen.objs.device
        self.sources = [
            Source(unit(torch.tensor(vectors, dtype=torch.float64, device=device)), of_attrs)
            for source in context.semantics
            for vectors, of_attrs in [(source.attrs, True), (source.objs, False)]
            if context.vocabulary.is_compositional or not of_attrs
        ]
        self.widths = [source.vectors.shape[1] for source in self.sources]

    def __call__(self, pairs: Pairs) -> Tensor:
        """[n, sum(widths)]: the sources concatenated with equal weight, then L2-normalised."""
        return unit(torch.cat([source(pairs) for source in self.sources], 1))


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """[m, n] from [m, D] and [n, D]."""
    squared_norms = x.square().sum(1, keepdim=True) + y.square().sum(1)
    return squared_norms.addmm_(x, y.T, alpha=-2).clamp_(min=0)


def median_gap(distances: Tensor) -> float:
    """Return the median of the non-zero squared `distances`, or 1 if all are zero."""
    nonzero = distances[distances > 1e-12]
    return nonzero.median().item() if len(nonzero) else 1.0
