from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import SoftPrompts, joint, token_width, tokens, unit
from czsl_plugins.methods.troika import TroikaConfig

Memory = list[tuple[Tensor, Tensor]]
"""For each layer, the keys and the values of an image's tokens [B, heads, N, 64]."""


class TextEmbeddings(NamedTuple):
    pairs: Pairs
    attr_vectors: Tensor
    obj_vectors: Tensor
    pair_vectors: Tensor


class Traction(nn.Module):
    """One layer in which text features attend to an image's tokens."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.out, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.dropout, self.heads = nn.Dropout(dropout), max(width // 64, 1)

    def split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def project_memory(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.split_heads(self.key(x)), self.split_heads(self.value(x))

    def forward(self, texts: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """[B, n, D]. In the first layer the texts are [1, n, D], the same for every image."""
        queries = self.split_heads(self.query(texts)).expand(len(keys), -1, -1, -1)
        attended = F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        texts = texts + self.dropout(self.out(attended))
        # x·σ(1.702x) as one kernel, with the factor in the weights.
        hidden = F.silu(F.linear(self.norm(texts), 1.702 * self.up.weight, 1.702 * self.up.bias))
        update = F.linear(self.dropout(hidden), self.down.weight / 1.702, self.down.bias)
        return texts + self.dropout(update)


class Troika(TrainedModel[TroikaConfig]):
    """Three paths, for the pair, the attribute and the object, each with its own prompts."""

    bytes_per_score = 8192

    def __init__(self, config: TroikaConfig, context: Context) -> None:
        super().__init__(config, context)
        width = token_width(context)
        self.prompts = SoftPrompts(context, dropout=config.token_dropout)
        self.prompt_rule = self.prompts.rule
        self.attr, self.obj = (
            nn.Sequential(nn.Linear(width, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout())
            for _ in range(2)
        )
        self.token_norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(Traction(width, config.dropout) for _ in range(config.layers))
        self.pull = nn.Parameter(torch.full((width,), 0.1))

    def compute_logits(self, images: Tensor, memory: Memory, texts: Tensor) -> Tensor:
        """[B, n]: the logits of each image against `texts` after traction towards that image."""
        updates = texts[None]
        with self.context.text.runtime.autocast():
            for layer, (keys, values) in zip(self.layers, memory, strict=True):
                updates = layer(updates, keys, values)
        cosines = (unit(texts + self.pull * updates) * unit(images)[:, None]).sum(2)
        return self.context.text.logit_scale * cosines

    def embed_pairs(self, pairs: Pairs) -> TextEmbeddings:
        return TextEmbeddings(pairs, *self.prompts(pairs))

    def embed_images(
        self, features: Features, pairs: TextEmbeddings
    ) -> tuple[Tensor, Memory, Tensor, Tensor]:
        pooled, x, memories = features["pooled"], tokens(features), []
        with self.context.text.runtime.autocast():
            for _ in range(3):  # The authors' code normalises the tokens again for each path.
                x = self.token_norm(x)
                memories.append([layer.project_memory(x) for layer in self.layers])  # type: ignore[operator]
        attrs = self.compute_logits(self.attr(pooled), memories[1], pairs.attr_vectors)
        objs = self.compute_logits(self.obj(pooled), memories[2], pairs.obj_vectors)
        return pooled, memories[0], attrs, objs

    def score(
        self, images: tuple[Tensor, Memory, Tensor, Tensor], pairs: TextEmbeddings, columns: slice
    ) -> Tensor:
        pooled, memory, attrs, objs = images
        primitives = joint(attrs.softmax(1), objs.softmax(1), pairs.pairs[columns])
        return self.compute_logits(pooled, memory, pairs.pair_vectors[columns]) + primitives

    def loss(self, batch: Batch) -> Terms:
        texts, weight = self.embed_pairs(self.context.seen), self.config.primitive_weight
        pooled, memory, attrs, objs = self.embed_images(batch.features, texts)
        pair_logits = self.compute_logits(pooled, memory, texts.pair_vectors)
        return {
            "pair": F.cross_entropy(pair_logits, batch.pairs),
            "attr": weight * F.cross_entropy(attrs, batch.attrs),
            "obj": weight * F.cross_entropy(objs, batch.objs),
        }
