from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Examples, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import ClassVectors, Spread, dense, dot
from czsl_plugins.methods.sje import SjeConfig


class Sje(TrainedModel[SjeConfig]):
    """The score is xᵀWφ, maximised over the matrices W if there are several."""

    def __init__(self, config: SjeConfig, context: Context, matrix_count: int = 1) -> None:
        super().__init__(config, context)
        (width,), self.vectors = context.shapes["pooled"], ClassVectors(context)
        self.seen_vectors = self.embed_pairs(context.seen)
        self.maps = nn.Parameter(
            torch.randn(matrix_count, sum(self.vectors.widths), width) / width**0.5
        )
        self.centre, self.scale = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))

    def fit(self, examples: Examples) -> None:
        """Standardise each feature, then scale all so that the overall maximum is 1."""
        spread = Spread.of(examples)
        deviation = torch.where(spread.deviation > 1e-6 * spread.reach.max(), spread.deviation, 1)
        self.centre.copy_(spread.mean)
        self.scale.copy_(deviation * ((spread.highest - spread.mean) / deviation).max())

    def embed_pairs(self, pairs: Pairs) -> Tensor:
        return dense(self.vectors, pairs)[0].table

    def embed_images(self, features: Features, pairs: Tensor) -> Tensor:
        """[B, matrices, W]"""
        x = (features["pooled"] - self.centre) / self.scale
        return dot(x, self.maps.flatten(0, 1)).unflatten(1, self.maps.shape[:2])

    def score(self, images: Tensor, pairs: Tensor, columns: slice) -> Tensor:
        return dot(images, pairs[columns]).amax(1)

    def score_seen(self, batch: Batch) -> Tensor:
        images = self.embed_images(batch.features, self.seen_vectors)
        return self.score(images, self.seen_vectors, slice(None))

    def loss(self, batch: Batch) -> Terms:
        """The structured hinge loss: the maximum margin violation over the classes."""
        scores = self.score_seen(batch)
        margins = 1 - F.one_hot(batch.pairs, scores.shape[1])
        true_scores = scores.gather(1, batch.pairs[:, None])
        return {"hinge": (scores + margins - true_scores).amax(1).sum()}

    def optimizers(self) -> Sequence[torch.optim.Optimizer]:
        return [torch.optim.SGD(self.parameter_groups())]
