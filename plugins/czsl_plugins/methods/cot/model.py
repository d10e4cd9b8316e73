import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import Dropout, cosine, dot, perceptron, unit
from czsl_plugins.methods.cot import LEVEL_FEATURES, CotConfig

ExpertEmbeddings = tuple[Tensor, Tensor, Tensor]
"""An image's vectors [B, W] for its pair, its attribute and its object."""


class GuidedPooling(nn.Module):
    """Pools a layer's tokens with object-guided channel and spatial attention."""

    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.channels = perceptron(width + channels, width + channels // 16, channels)
        self.places = nn.Sequential(
            nn.Conv2d(2, 1, 3, padding=1, bias=False), nn.BatchNorm2d(1, momentum=0.01)
        )

    def forward(self, tokens: Tensor, obj: Tensor) -> Tensor:
        side = math.isqrt(tokens.shape[1])
        x = F.layer_norm(tokens[:, -side * side :], tokens.shape[2:])  # Without a class token.
        mean = x.mean(1)
        gains = self.channels(torch.cat([obj, mean], 1)).sigmoid()  # [B, C]
        gated = (gains[:, None] @ x.mT).view(-1, 1, side, side) / x.shape[2]
        maps = torch.cat([obj.mean(1).view(-1, 1, 1, 1).expand_as(gated), gated], 1)
        weights = self.places(maps).sigmoid().flatten(2)  # [B, 1, N]
        return mean + gains * (weights @ x)[:, 0] / x.shape[1]


class Cot(TrainedModel[CotConfig]):
    def __init__(self, config: CotConfig, context: Context) -> None:
        super().__init__(config, context)
        self.attrs, self.objs = map(nn.Parameter, context.vectors(config.width))
        width = self.attrs.shape[1]
        channels = [context.shapes[name][1] for name in LEVEL_FEATURES]
        self.to_obj = nn.Linear(context.shapes["pooled"][0], width)
        self.levels = nn.ModuleList(GuidedPooling(width, count) for count in channels)
        self.to_attr = nn.Linear(sum(channels), width)
        self.join = nn.Sequential(Dropout(0.2), perceptron(2 * width, width, width))
        self.compose = nn.Sequential(
            *(nn.Linear(2 * width, 3 * width), nn.BatchNorm1d(3 * width), nn.ReLU()),
            *(nn.Linear(3 * width, 2 * width), nn.BatchNorm1d(2 * width), nn.ReLU()),
            nn.Linear(2 * width, width),
        )
        self.use_mixing = False

    def rates(self) -> dict[str, float]:
        return super().rates() | dict.fromkeys(("attrs", "objs"), self.config.word_lr)

    def compose_vectors(self, attrs: Tensor, objs: Tensor) -> Tensor:
        return unit(self.compose(torch.cat([F.embedding(objs, self.objs), attrs], 1)))

    def embed_pairs(self, pairs: Pairs) -> tuple[Pairs, Tensor]:
        chunks = [pairs] if self.training else pairs.chunks()  # Batch norm needs all pairs.
        vectors = [
            self.compose_vectors(F.embedding(chunk.attrs, self.attrs), chunk.objs)
            for chunk in chunks
        ]
        return pairs, torch.cat(vectors)

    def embed_images(self, features: Features, pairs: object) -> ExpertEmbeddings:
        obj = self.to_obj(features["pooled"])
        levels = zip(self.levels, LEVEL_FEATURES, strict=True)
        pooled = [pool(features[name], obj) for pool, name in levels]
        attr = self.to_attr(torch.cat(pooled, 1))
        return self.join(torch.cat([obj, attr], 1)), attr, obj

    def score(
        self, images: ExpertEmbeddings, pairs: tuple[Pairs, Tensor], columns: slice
    ) -> Tensor:
        (pair, attr, obj), (candidates, vectors) = images, pairs
        scores = dot(unit(pair), vectors[columns])
        scores += cosine(attr, self.attrs).index_select(1, candidates.attrs[columns])
        return scores.add_(cosine(obj, self.objs).index_select(1, candidates.objs[columns]))

    def start_epoch(self, epoch: int) -> None:
        self.use_mixing = epoch >= self.config.mix_from

    def loss(self, batch: Batch) -> Terms:
        # With rarity 2, an attribute's probability is inversely proportional to its image count.
        is_mixed = self.use_mixing and torch.rand(()) < 0.5
        batches = [batch, batch.same_obj(2)] if is_mixed else [batch]
        features = {name: torch.cat([b.features[name] for b in batches]) for name in batch.features}
        labels = torch.cat([torch.stack([b.pairs, b.attrs, b.objs]) for b in batches], 1)
        (_, seen), experts = self.embed_pairs(self.context.seen), self.embed_images(features, None)
        pair, attr, obj = (
            F.cross_entropy(cosine(x, vectors) / self.config.tau, y)
            for x, vectors, y in zip(experts, (seen, self.attrs, self.objs), labels, strict=True)
        )
        terms = {"pair": pair, "attr": 0.6 * attr, "obj": 0.4 * obj}
        if len(batches) > 1:
            ratio = float(torch.rand(()))
            words, images = F.embedding(labels[1], self.attrs).chunk(2), experts[0].chunk(2)
            attrs, mixed = words[0].lerp(words[1], ratio), unit(images[0].lerp(images[1], ratio))
            positive = (mixed * self.compose_vectors(attrs, batch.objs)).sum(1, keepdim=True)
            logits = torch.cat([positive, dot(mixed, seen)], 1) / 0.1
            terms["mix"] = -logits.log_softmax(1)[:, 0].mean()
        return terms
