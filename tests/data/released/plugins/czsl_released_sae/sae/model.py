import torch
from torch import Tensor

from czsl_bench import Context, Examples, Pairs
from czsl_bench.nn import LinearModel, Lookup, Moments, dense, learnt, unit
from czsl_released_sae.sae import SaeConfig


class Sae(LinearModel[SaeConfig]):
    """In either direction the score is a cosine."""

    def __init__(self, config: SaeConfig, context: Context) -> None:
        super().__init__(config, context)
        self.map = learnt()  # W [W, D]

    def fit(self, examples: Examples) -> None:
        """SᵀS·W + λ·W·XᵀX = (1 + λ)·SᵀX, in which S has a row for each image."""
        moments = Moments.of(examples)
        vectors = self.vectors(self.context.seen)
        lam = self.config.lam
        _, roots, basis = examples.shared(
            "classes", lambda: torch.linalg.svd(moments.counts.sqrt()[:, None] * vectors, False)
        )
        right = (1 + lam) * basis @ vectors.T @ moments.sums
        self.map = basis.T @ moments.solve(roots.square(), lam, right)

    def encode(self, pooled: Tensor) -> Tensor:
        return unit(pooled @ self.map.T.float() if self.config.direction == "v-to-s" else pooled)

    def classifiers(self, pairs: Pairs) -> list[Lookup]:
        if self.config.direction == "v-to-s":
            return self.through(torch.eye(len(self.map)).to(self.map), pairs)
        return dense(lambda some: unit(self.vectors(some) @ self.map), pairs)
