"""Base models with the common scoring functions. A subclass supplies only its embeddings."""

from abc import abstractmethod

import torch
from torch import Tensor
from torch.nn import functional as F

from czsl_bench.backbones.towers import Features
from czsl_bench.models.batch import Batch
from czsl_bench.models.config import TrainingConfig
from czsl_bench.models.context import Pairs
from czsl_bench.models.model import Terms, TrainedModel
from czsl_bench.nn.layers import dot


class ByProduct[T: TrainingConfig](TrainedModel[T]):
    """Scores by the dot product of image [B, D] and pair [n, D] vectors; cross-entropy loss."""

    def score(self, images: Tensor, pairs: Tensor, columns: slice) -> Tensor:
        return dot(images, pairs[columns])

    def loss(self, batch: Batch) -> Terms:
        pairs = self.embed_pairs(self.context.seen)
        scores = dot(self.embed_images(batch.features, pairs), pairs)
        return {"pair": F.cross_entropy(scores, batch.pairs)}


class ByDistance[T: TrainingConfig](TrainedModel[T]):
    """Scores by the negative squared distance between image [B, D] and pair [n, D] vectors."""

    @abstractmethod
    def compose(self, pairs: Pairs) -> Tensor:
        """[n, D]"""

    def compose_triplets(self, batch: Batch) -> tuple[Tensor, ...]:
        """The vectors [B, D] of each image's pair, and of a random other seen pair."""
        seen = self.context.seen
        indices = torch.cat([batch.pairs, other_than(batch.pairs, len(seen))])
        if len(seen) < len(indices):  # Each seen pair is composed once, however often it occurs.
            return F.embedding(indices, self.compose(seen)).chunk(2)
        return self.compose(seen[indices]).chunk(2)

    def embed_pairs(self, pairs: Pairs) -> tuple[Tensor, Tensor]:
        vectors = self.compose(pairs).float()
        return vectors, vectors.square().sum(1)

    def score(self, images: Tensor, pairs: tuple[Tensor, Tensor], columns: slice) -> Tensor:
        vectors, squared_norms = (part[columns] for part in pairs)
        scores = dot(2 * images, vectors).sub_(squared_norms)
        return scores.sub_(images.square().sum(1, keepdim=True))


class ByPrimitives[T: TrainingConfig](TrainedModel[T]):
    """Scores by the product of the attribute and object probabilities."""

    @abstractmethod
    def logits(self, features: Features) -> tuple[Tensor, Tensor]:
        """Return the attribute logits [B, A] and the object logits [B, O]."""

    def embed_pairs(self, pairs: Pairs) -> Pairs:
        return pairs

    def embed_images(self, features: Features, pairs: Pairs) -> list[Tensor]:
        return [logits.float().softmax(1) for logits in self.logits(features)]

    def score(self, images: list[Tensor], pairs: Pairs, columns: slice) -> Tensor:
        return joint(images[0], images[1], pairs[columns])

    def loss(self, batch: Batch) -> Terms:
        attrs, objs = self.logits(batch.features)
        return {
            "attr": F.cross_entropy(attrs, batch.attrs),
            "obj": F.cross_entropy(objs, batch.objs),
        }


def joint(by_attr: Tensor, by_obj: Tensor, pairs: Pairs) -> Tensor:
    """[B, n]: for each pair, its entry of `by_attr` [B, A] times its entry of `by_obj` [B, O]."""
    return by_attr.index_select(1, pairs.attrs) * by_obj.index_select(1, pairs.objs)


def other_than(indices: Tensor, count: int) -> Tensor:
    """For each of `indices`, sample a different index below `count` uniformly."""
    return (indices + torch.randint_like(indices, 1, max(count, 2))) % count
