import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Terms
from czsl_bench.nn import ByPrimitives, Mlp, other_than
from czsl_plugins.methods.symnet import SymNetConfig


class Transformation(nn.Module):
    """Adds an attribute to an image's embedding, or removes it."""

    def __init__(self, words: Tensor, width: int, hidden: int) -> None:
        super().__init__()
        self.words = words
        self.attention = Mlp(words.shape[1], 512, width, batch_norm=True)
        self.out = Mlp(width + words.shape[1], hidden, width, batch_norm=True)

    def forward(self, images: Tensor, attrs: Tensor) -> Tensor:
        gains = F.embedding(attrs, 1 + self.attention(self.words).sigmoid())
        return self.out(torch.cat([gains * images, self.words[attrs]], 1))

    def compute_displacements(self, images: Tensor) -> Tensor:
        """[B, A]: the distance by which each attribute's transformation moves each embedding."""
        attr_count = len(self.words)
        attrs = torch.arange(attr_count, device=images.device).repeat(len(images))
        repeated = images.repeat_interleave(attr_count, 0)
        return compute_distance(self(repeated, attrs), repeated).view(-1, attr_count)


def compute_distance(x: Tensor, y: Tensor) -> Tensor:
    return (x - y).norm(dim=1)


class SymNet(ByPrimitives[SymNetConfig]):
    """Predicts the attribute whose addition moves the embedding least, and whose removal most."""

    def __init__(self, config: SymNetConfig, context: Context) -> None:
        super().__init__(config, context)
        (input_dim,), (attrs, objs) = context.shapes["pooled"], context.vectors()
        self.embed = nn.Linear(input_dim, config.width)
        self.add, self.remove = (
            Transformation(attrs, config.width, config.hidden) for _ in range(2)
        )
        self.name_attr = Mlp(config.width, 512, len(attrs), batch_norm=True)
        self.name_obj = Mlp(config.width, 512, len(objs), batch_norm=True)
        self.obj = Mlp(input_dim, 1024, len(objs), batch_norm=True)  # Used for scoring.

    def logits(self, features: Features) -> tuple[Tensor, Tensor]:
        x = self.embed(features["pooled"]).float()
        attr_logits = self.remove.compute_displacements(x) - self.add.compute_displacements(x)
        return attr_logits, self.obj(features["pooled"])

    def loss(self, batch: Batch) -> Terms:
        """The image has the attribute a, and lacks b."""
        config, add, remove = self.config, self.add, self.remove
        x, a = self.embed(batch.features["pooled"]).float(), batch.attrs
        b = other_than(a, len(add.words))
        plus_a, plus_b, minus_a, minus_b = add(x, a), add(x, b), remove(x, a), remove(x, b)

        def sum_distances(*pairs: tuple[Tensor, Tensor]) -> Tensor:
            return torch.stack([compute_distance(*pair).mean() for pair in pairs]).sum()

        def compute_triplet(positive: Tensor, negative: Tensor) -> Tensor:
            gap = compute_distance(x, positive) - compute_distance(x, negative)
            return (gap + config.margin).relu().mean()

        removed_probability = self.name_attr(minus_a).softmax(1).gather(1, a[:, None])
        attr_logits = (
            self.name_attr(x),
            -add.compute_displacements(x),
            remove.compute_displacements(x),
        )
        attr = torch.stack([F.cross_entropy(logits, a) for logits in attr_logits]).sum()
        obj_losses = [F.cross_entropy(self.name_obj(z), batch.objs) for z in (x, minus_a, plus_b)]
        closure = sum_distances((remove(plus_a, a), minus_a), (add(minus_b, b), plus_b))
        inversion = sum_distances((add(minus_a, a), x), (remove(plus_b, b), x))
        commutation = sum_distances((remove(plus_a, b), add(minus_b, a)))
        triplet_loss = compute_triplet(plus_a, minus_a) + compute_triplet(minus_b, plus_b)
        return {
            "attr": attr - (1 - removed_probability).clamp(min=1e-8).log().mean(),
            "obj": F.cross_entropy(self.obj(batch.features["pooled"]), batch.objs),
            "kept_obj": config.obj_weight * torch.stack(obj_losses).sum(),
            "symmetry": config.symmetry_weight * sum_distances((plus_a, x), (minus_b, x)),
            "axioms": config.axiom_weight * (closure + inversion + commutation),
            "triplet": triplet_loss,
        }
