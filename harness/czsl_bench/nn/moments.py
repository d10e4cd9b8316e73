"""Single-pass statistics of the training features, for linear closed-form fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from czsl_bench.models.batch import Examples
from czsl_bench.nn.layers import unit


@dataclass(frozen=True)
class Moments:
    """Moments of features X [N, D], in float64. One eigendecomposition serves all regularisers."""

    counts: Tensor
    """[K]: the image count of each seen class."""
    sums: Tensor
    """[K, D]: the feature sum of each seen class."""
    gram: Tensor
    """XᵀX"""

    @classmethod
    def of(cls, examples: Examples) -> Self:
        """Return the moments of the normalised `pooled` features, cached across a search."""
        return examples.shared("moments", lambda: cls.measure(examples, unit))

    @classmethod
    def measure(
        cls,
        examples: Examples,
        transform: Callable[[Tensor], Tensor],
        kinds: Sequence[str] = ("pooled",),
    ) -> Self:
        """Compute the moments of the features named in `kinds`, transformed and concatenated."""
        counts = sums = gram = torch.zeros(())
        for batch in examples.blocks(4096):
            x = torch.cat([transform(batch.features[name].double()) for name in kinds], 1)
            counts = counts + batch.pairs.bincount(minlength=examples.pair_count).double()
            sums = sums + x.new_zeros(examples.pair_count, x.shape[1]).index_add_(0, batch.pairs, x)
            gram = gram + x.T @ x
        return cls(counts, sums, gram)

    @cached_property
    def eigen(self) -> tuple[Tensor, Tensor]:
        """Eigenvalues and eigenvectors: XᵀX = basis · diag(spectrum) · basisᵀ"""
        spectrum, basis = torch.linalg.eigh(self.gram)
        return spectrum.clamp(min=0), basis

    @property
    def means(self) -> Tensor:
        return self.sums / self.counts.clamp(min=1)[:, None]

    def solve(self, shifts: Tensor | float, scale: float, right: Tensor) -> Tensor:
        """Solve the Sylvester equation diag(shifts)·W + scale·W·XᵀX = right for W [k, D].

        With a scalar shift this is ridge regression. If it is singular, W has minimum norm.
        """
        spectrum, basis = self.eigen
        divisors = torch.as_tensor(shifts).to(right).reshape(-1, 1) + scale * spectrum
        factors = torch.where(divisors > 1e-14 * divisors.max(), 1 / divisors, 0)
        return (right @ basis * factors) @ basis.T


@dataclass(frozen=True)
class Spread:
    """Per-dimension statistics [D] of the training images' `pooled` features, in float64."""

    mean: Tensor
    deviation: Tensor
    highest: Tensor
    lowest: Tensor

    @classmethod
    def of(cls, examples: Examples) -> Spread:
        @torch.no_grad()
        def compute_spread() -> Spread:
            blocks = (batch.features["pooled"].double() for batch in examples.blocks(4096))
            statistics = ((x.sum(0), x.square().sum(0), x.amax(0), x.amin(0)) for x in blocks)
            sums, squares, maxima, minima = map(torch.stack, zip(*statistics, strict=True))
            mean = sums.sum(0) / len(examples)
            variance = (squares.sum(0) / len(examples) - mean.square()).clamp(min=0)
            return cls(mean, variance.sqrt(), maxima.amax(0), minima.amin(0))

        return examples.shared("spread", compute_spread)

    @property
    def reach(self) -> Tensor:
        """The maximum absolute deviation from the mean."""
        return torch.maximum(self.highest - self.mean, self.mean - self.lowest)
