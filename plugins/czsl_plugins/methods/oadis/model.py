import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from czsl_bench import Batch, Context, Features, Pairs, Terms
from czsl_bench.nn import ByProduct, Dropout, cosine, perceptron, unit
from czsl_plugins.methods.oadis import OaDisConfig

_AFFINITY_SCALE = 10
_IGNORE_INDEX = -100  # The label that `cross_entropy` ignores.


def pool_by_affinity(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Pool patches [B, N, C]: common part of `first`, common and distinct parts of `second`."""
    affinity = _AFFINITY_SCALE * (F.normalize(first, dim=2) @ F.normalize(second, dim=2).mT).float()
    first_pooled = affinity.softmax(1).mean(2)[:, None] @ first
    weights = torch.stack([affinity.softmax(2).mean(1), (-affinity).softmax(2).mean(1)], 1)
    second_pooled = weights @ second
    return first_pooled[:, 0], second_pooled[:, 0], second_pooled[:, 1]


class OaDis(ByProduct[OaDisConfig]):
    def __init__(self, config: OaDisConfig, context: Context) -> None:
        super().__init__(config, context)
        self.attrs, self.objs = map(nn.Parameter, context.vectors())
        word_dim, width, channels = self.attrs.shape[1], config.width, config.channels
        self.widen = nn.Linear(context.shapes["patches"][1], channels, bias=False)
        self.norm, self.dropout = nn.BatchNorm1d(channels), Dropout(config.channel_dropout)
        self.to_pair, self.to_attr, self.to_obj = (nn.Linear(channels, width) for _ in range(3))
        self.join = nn.Linear(2 * width, width)
        self.word_dropout = Dropout(config.word_dropout)
        self.name_attr, self.name_obj = nn.Linear(word_dim, width), nn.Linear(word_dim, width)
        if config.conditioned:
            self.attr_code, self.obj_code = nn.Linear(word_dim, 600), nn.Linear(word_dim, 600)
            self.gated = nn.Linear(600, 600)
        widths = (word_dim + 600, 600) if config.conditioned else (2 * word_dim,)
        self.compose = perceptron(*widths, width)

    def rates(self) -> dict[str, float]:
        return super().rates() | dict.fromkeys(("attrs", "objs"), self.config.word_lr)

    def project_patches(self, features: Features) -> Tensor:
        x = self.widen(features["patches"])
        x = self.norm(x.flatten(0, 1)).view_as(x).relu()
        return x * self.dropout(torch.ones_like(x[:, :1]))  # Whole channels are dropped.

    def embed_pairs(self, pairs: Pairs) -> Tensor:
        def embed_chunk(chunk: Pairs) -> Tensor:
            attrs, objs = F.embedding(chunk.attrs, self.attrs), F.embedding(chunk.objs, self.objs)
            if self.config.conditioned:
                attrs = self.gated(self.attr_code(attrs).relu() * self.obj_code(objs).relu()).relu()
            return unit(self.compose(self.word_dropout(torch.cat([objs, attrs], 1))))

        first, *rest = pairs.chunks(8192)  # Open-world activations would take gigabytes.
        checkpointed = (checkpoint(embed_chunk, chunk, use_reentrant=False) for chunk in rest)
        return torch.cat([embed_chunk(first), *checkpointed])

    def embed_images(self, features: Features, pairs: Tensor) -> Tensor:
        return unit(self.to_pair(self.project_patches(features).mean(1)))

    def compute_masked_loss(
        self, x: Tensor, vectors: Tensor, labels: Tensor, mask: Tensor
    ) -> Tensor:
        """Return the mean cross-entropy over the images where `mask` is true."""
        logits = cosine(x, vectors) / self.config.tau
        total = F.cross_entropy(logits, labels.where(mask, _IGNORE_INDEX), reduction="sum")
        return total / mask.sum().clamp(min=1)

    def loss(self, batch: Batch) -> Terms:
        config, context = self.config, self.context
        same_attr, same_obj = batch.same_attr(), batch.same_obj()
        mask = same_attr.objs != batch.objs  # False if the attribute has no other object.
        x, seen = self.project_patches(batch.features), self.embed_pairs(context.seen)
        *attrs, other_obj = pool_by_affinity(x, self.project_patches(same_attr.features))
        *objs, other_attr = pool_by_affinity(x, self.project_patches(same_obj.features))
        attrs, objs = list(map(self.to_attr, attrs)), list(map(self.to_obj, objs))

        pair = cosine(self.to_pair(x.mean(1)), seen) / config.tau
        terms = {"pair": F.cross_entropy(pair, batch.pairs)}
        for name, shared, vectors, labels in (
            ("attr", attrs, self.name_attr(self.word_dropout(self.attrs)), batch.attrs),
            ("obj", objs, self.name_obj(self.word_dropout(self.objs)), batch.objs),
        ):
            arguments = torch.cat(shared), vectors, labels.repeat(2), mask.repeat(2)
            terms[name] = 0.25 * self.compute_masked_loss(*arguments)
        recomposed = self.join(torch.cat([attrs[1], objs[1]], 1))
        loss = self.compute_masked_loss(recomposed, seen, batch.pairs, mask)
        terms["recomposed"] = config.recomposed_weight * loss

        # The parts of the two sampled images that differ from the anchor form a new pair.
        synthetic = self.join(torch.cat([self.to_attr(other_attr), self.to_obj(other_obj)], 1))
        synthetic_labels = Pairs(same_obj.attrs, same_attr.objs)
        assert context.unseen is not None
        for name, pairs, vectors in (
            ("made up, seen", context.seen, seen),
            ("made up, unseen", context.unseen, self.embed_pairs(context.unseen)),
        ):
            indices, is_listed = context.locate(synthetic_labels, pairs)
            loss = self.compute_masked_loss(synthetic, vectors, indices, mask & is_listed)
            terms[name] = config.made_up_weight * loss
        return terms
