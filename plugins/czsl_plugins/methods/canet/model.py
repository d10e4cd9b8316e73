import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import cosine, dot, joint, perceptron, unit
from czsl_plugins.methods.canet import CaNetConfig


class CaNet(TrainedModel[CaNetConfig]):
    """Conditions each attribute vector on the image and on its predicted object."""

    def __init__(self, config: CaNetConfig, context: Context) -> None:
        super().__init__(config, context)
        self.attrs, self.objs = map(nn.Parameter, context.vectors(config.width))
        (dim,), width = context.shapes["pooled"], self.attrs.shape[1]

        def build_mlp(*widths: int) -> nn.Sequential:
            layers = perceptron(*widths, norm=True, dropout=0.5)
            for layer in (layers[0], layers[-1]):
                assert isinstance(layer, nn.Linear)
                nn.init.normal_(layer.weight, 0, 0.001)
                nn.init.zeros_(layer.bias)
            return layers

        self.to_attr, self.to_obj, self.to_pair = (build_mlp(dim, dim, width) for _ in range(3))
        self.compose = build_mlp(2 * width, 2 * width, width)
        self.condition = build_mlp(width + dim, width, width)
        self.learner = build_mlp(width, 2 * width, width)
        self.hyper = nn.Linear(width, 3 * width)  # The gains of the learner's two layers.
        nn.init.kaiming_normal_(self.hyper.weight)
        nn.init.zeros_(self.hyper.bias)

    def embed_pairs(self, pairs: Pairs) -> tuple[Pairs, Tensor]:
        def embed_chunk(chunk: Pairs) -> Tensor:
            words = F.embedding(chunk.attrs, self.attrs), F.embedding(chunk.objs, self.objs)
            return unit(self.compose(torch.cat(words, 1)).relu())

        return pairs, torch.cat([embed_chunk(chunk) for chunk in pairs.chunks()])

    def embed_images(self, features: Features, pairs: object) -> tuple[Tensor, Tensor, Tensor]:
        """The cosines with the attributes [B, A] and the objects [B, O], and a vector for pairs."""
        x = features["pooled"]
        objs = cosine(self.to_obj(x), self.objs)
        condition = self.condition(torch.cat([F.embedding(objs.argmax(1), self.objs), x], 1)).relu()
        first_gains, last_gains = self.hyper(condition)[:, None].split(2 * self.attrs.shape[1], 2)
        hidden = first_gains * self.learner[0](self.attrs)
        conditional = last_gains * self.learner[1:](hidden)  # [B, A, W]
        attrs = (unit(conditional) * unit(self.to_attr(x))[:, None]).sum(2)
        return attrs, objs, unit(self.to_pair(x))

    def score(
        self, images: tuple[Tensor, Tensor, Tensor], pairs: tuple[Pairs, Tensor], columns: slice
    ) -> Tensor:
        (attrs, objs, x), (candidates, vectors) = images, pairs
        primitives = joint((attrs + 1) / 2, (objs + 1) / 2, candidates[columns])
        return ((dot(x, vectors[columns]) + 1) / 2).lerp_(primitives, self.config.alpha)

    def loss(self, batch: Batch) -> Terms:
        (attrs, objs, x), tau = self.embed_images(batch.features, None), self.config.tau
        _, vectors = self.embed_pairs(self.context.seen)
        return {
            "attr": F.cross_entropy(attrs / tau, batch.attrs) / 2,
            "obj": F.cross_entropy(objs / tau, batch.objs) / 2,
            "pair": F.cross_entropy(dot(x, vectors) / tau, batch.pairs),
        }
