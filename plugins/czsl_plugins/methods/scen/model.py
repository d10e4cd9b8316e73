import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import LinearComposer, Sums, dot, perceptron, unit
from czsl_plugins.methods.scen import ScenConfig


class Scen(TrainedModel[ScenConfig]):
    def __init__(self, config: ScenConfig, context: Context) -> None:
        super().__init__(config, context)
        self.words = LinearComposer(context, config.width)
        width = self.words.width
        self.image = perceptron(*context.shapes["pooled"], 768, width, norm=True, dropout=0.5)
        self.attr, self.obj = (
            perceptron(width, 1024, width, norm=True, dropout=0.5).append(nn.ReLU())
            for _ in range(2)
        )
        self.join = nn.Linear(2 * width, width)

    def embed_primitives(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        x = self.image(pooled)
        return self.attr(x), self.obj(x)

    def embed_pairs(self, pairs: Pairs) -> Sums:
        return self.words(pairs)

    def embed_images(self, features: Features, pairs: Sums) -> Tensor:
        attrs, objs = self.embed_primitives(features["pooled"])
        return pairs.meet(self.join(torch.cat([objs, attrs], 1)))

    def score(self, images: Tensor, pairs: Sums, columns: slice) -> Tensor:
        return pairs.cosines(images, columns)

    def loss(self, batch: Batch) -> Terms:
        config, pairs, batch_size = self.config, self.words(self.context.seen), len(batch.pairs)
        batches = (batch, batch.same_attr(), batch.same_obj())
        attrs, objs = self.embed_primitives(torch.cat([b.features["pooled"] for b in batches]))
        cosines = pairs.cosines(pairs.meet(self.join(torch.cat([objs, attrs], 1)[:batch_size])))
        # The image that shares one primitive is the negative for the other.
        attr, attr_positive, attr_negative = unit(attrs).split(batch_size)
        obj, obj_negative, obj_positive = unit(objs).split(batch_size)
        contrast = F.triplet_margin_loss(attr, attr_positive, attr_negative, config.margin)
        contrast = contrast + F.triplet_margin_loss(obj, obj_positive, obj_negative, config.margin)
        attr_loss = F.cross_entropy(config.scale * dot(attr, self.words.attrs), batch.attrs)
        obj_loss = F.cross_entropy(config.scale * dot(obj, self.words.objs), batch.objs)
        return {
            "pair": F.cross_entropy(config.scale * cosines, batch.pairs),
            "primitives": config.primitive_weight * (0.4 * attr_loss + 0.6 * obj_loss),
            "contrast": config.contrast_weight * contrast,
        }
