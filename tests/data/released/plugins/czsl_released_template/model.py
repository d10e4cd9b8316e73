from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import Mlp, PairMlp, dot, unit
from czsl_released_template import ReleasedTemplateModelConfig


class ReleasedTemplateModel(TrainedModel[ReleasedTemplateModelConfig]):
    def __init__(self, config: ReleasedTemplateModelConfig, context: Context) -> None:
        super().__init__(config, context)
        self.attrs, self.objs = map(nn.Parameter, context.vectors())
        self.image = Mlp(context.shapes["pooled"][0], config.width, config.width, config.dropout)
        self.pair = PairMlp(self.attrs.shape[1], config.width, config.width, config.dropout)

    def embed_pairs(self, pairs: Pairs) -> Tensor:
        """[n, width], once for all the candidates."""
        return unit(self.pair(self.attrs, self.objs, pairs))

    def embed_images(self, features: Features, pairs: Tensor) -> Tensor:
        """[B, width], for a block of images."""
        return unit(self.image(features["pooled"]))

    def score(self, images: Tensor, pairs: Tensor, columns: slice) -> Tensor:
        """[B, some], for a slice of the candidates."""
        return dot(images, pairs[columns])

    def loss(self, batch: Batch) -> Terms:
        seen = self.embed_pairs(self.context.seen)
        cosines = dot(self.embed_images(batch.features, seen), seen)
        return {"pair": F.cross_entropy(cosines / self.config.tau, batch.pairs)}
