from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import AttentionBlock, Dropout, QuickGelu, SoftPrompts, by_primitive, dot, unit
from czsl_plugins.methods.plid import PlidConfig

_CHUNK_SIZE = 512


class TextEmbeddings(NamedTuple):
    pairs: Pairs
    pair_vectors: Tensor
    attr_vectors: Tensor
    obj_vectors: Tensor


def compute_gap_variance(x: Tensor, samples: Tensor, labels: Tensor) -> Tensor:
    """[B, n]: variance of each class's cosine minus the true class's, over `samples` [n, N, D].

    The feature dimensions are assumed independent. No n × n covariance is formed.
    """
    centred = samples - samples.mean(1, keepdim=True)
    variances = dot(x.square(), centred.square().sum(1))
    weighted = x.square()[:, None] * centred.index_select(0, labels)
    covariances = dot(weighted.flatten(1), centred.flatten(1))
    true_variances = variances.gather(1, labels[:, None])
    return (variances + true_variances - 2 * covariances) / (samples.shape[1] + 1)


class Plid(TrainedModel[PlidConfig]):
    prompt_rule = "'a photo of' learnt for pairs; a soft token a name"

    def __init__(self, config: PlidConfig, context: Context) -> None:
        super().__init__(config, context)
        width, tower, rate = context.text.dim, context.backbone.image, config.dropout
        self.prompts = SoftPrompts(
            context, dropout=config.token_dropout, pairs_only=True, output="raw"
        )
        self.read, self.look = (
            AttentionBlock(width, cross=True, dropout=rate, branch_dropout=rate)
            if is_enabled
            else None
            for is_enabled in (context.describe, config.views)
        )
        self.to_attr, self.to_obj = (
            nn.Sequential(
                nn.Linear(width, 4 * width), QuickGelu(), Dropout(0.1), nn.Linear(4 * width, width)
            )
            for _ in range(2)
        )
        if config.last_block and config.tune != "full":
            self.last = tower.get_submodule(tower.block_names[-1]).requires_grad_(True)
        self._encode_cached = lru_cache(64)(self._encode_descriptions)

    @torch.no_grad()
    def _encode_descriptions(self, ids: tuple[int, ...]) -> Tensor:
        text, describe = self.context.text, self.context.describe
        assert describe is not None
        sentences = (s for texts in describe(np.array(ids)) for s in texts[: self.config.sentences])
        features = text.encoder(list(map(text.tokenize, sentences)), "raw")(None)
        return features.unflatten(0, (len(ids), -1)).to(text.runtime.dtype)

    def embed_descriptions(self, pairs: Pairs) -> Tensor:
        """[n, N, D]: the features of the pairs' descriptions."""
        chunks = self.context.ids(pairs).split(_CHUNK_SIZE)
        return torch.cat([self._encode_cached(tuple(ids.tolist())) for ids in chunks]).float()

    def embed_prompts(self, pairs: Pairs) -> Tensor:
        x = self.prompts(pairs)[-1]
        return self.read(x[:, None], self.embed_descriptions(pairs))[:, 0] if self.read else x

    def embed_pairs(self, pairs: Pairs) -> TextEmbeddings:
        vectors = seen = self.embed_prompts(self.context.seen)
        if pairs is not self.context.seen:
            vectors = torch.cat(list(map(self.embed_prompts, pairs.chunks(2 * _CHUNK_SIZE))))
        return TextEmbeddings(pairs, vectors, *by_primitive(seen, self.context))

    def embed_images(self, features: Features, pairs: TextEmbeddings) -> list[Tensor]:
        """Return the normalised pair, attribute and object embeddings."""
        x = features["pooled"]
        if self.look:
            views = torch.stack([features[f"view{i}"] for i in range(self.config.views)], 1)
            x = x + self.look(x[:, None], views)[:, 0]
        return [unit(embedding) for embedding in (x, self.to_attr(x), self.to_obj(x))]

    def compute_logits(
        self, images: list[Tensor], texts: TextEmbeddings, columns: slice
    ) -> list[Tensor]:
        scale, candidates = self.context.text.logit_scale, texts.pairs[columns]
        vectors = texts.pair_vectors[columns], texts.attr_vectors, texts.obj_vectors
        pair, attr, obj = (scale * dot(x, unit(y)) for x, y in zip(images, vectors, strict=True))
        recomposed = attr.index_select(1, candidates.attrs) + obj.index_select(1, candidates.objs)
        weight = 1 - float(torch.rand(())) ** (1 / 9) if self.training else 0.1  # Beta(1, 9)
        return [pair.lerp(recomposed, weight), attr, obj]

    def score(self, images: list[Tensor], pairs: TextEmbeddings, columns: slice) -> Tensor:
        return self.compute_logits(images, pairs, columns)[0]

    def compute_margins(
        self, images: list[Tensor], texts: TextEmbeddings, batch: Batch
    ) -> list[Tensor]:
        """Return logit margins that make each loss bound its expectation over descriptions."""
        seen, descriptions = self.context.seen, self.embed_descriptions(self.context.seen)
        offsets = descriptions, *by_primitive(descriptions, self.context)
        pairs, attrs, objs = (
            unit(mean[:, None] + offset) for mean, offset in zip(texts[1:], offsets, strict=True)
        )
        if self.config.by_object:
            samples = by_primitive(pairs, self.context)[1]
            pair_variance = compute_gap_variance(images[0], samples, batch.objs)
            pair_variance = pair_variance.index_select(1, seen.objs)
        else:
            pair_variance = compute_gap_variance(images[0], pairs, batch.pairs)
        variances = (
            pair_variance,
            compute_gap_variance(images[1], attrs, batch.attrs),
            compute_gap_variance(images[2], objs, batch.objs),
        )
        return [self.context.text.logit_scale**2 / 2 * variance for variance in variances]

    def loss(self, batch: Batch) -> Terms:
        config, texts = self.config, self.embed_pairs(self.context.seen)
        images = self.embed_images(batch.features, texts)
        logits = self.compute_logits(images, texts, slice(None))
        if self.read:
            margins = self.compute_margins(images, texts, batch)
            logits = list(map(torch.add, logits, margins, strict=True))
        one_hot = F.one_hot(batch.pairs, len(texts.pairs))
        same_attr = (texts.pairs.attrs == batch.attrs[:, None]).float() - one_hot
        target = (1 - config.smoothing) * one_hot + config.smoothing * F.normalize(same_attr, p=1)
        return {
            "pair": F.cross_entropy(logits[0], target),
            "attr": config.primitive_weight * F.cross_entropy(logits[1], batch.attrs),
            "obj": config.primitive_weight * F.cross_entropy(logits[2], batch.objs),
        }
