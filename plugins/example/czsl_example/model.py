from torch import Tensor
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import Mlp, PairMlp, cosine
from czsl_example import JointConfig


class Joint(TrainedModel[JointConfig]):
    def __init__(self, config: JointConfig, context: Context) -> None:
        super().__init__(config, context)
        self.attrs, self.objs = context.vectors()
        self.image = Mlp(context.shapes["pooled"][-1], config.width, config.width)
        self.pair = PairMlp(self.attrs.shape[1], config.width, config.width)

    def embed_pairs(self, pairs: Pairs) -> Tensor:
        return self.pair(self.attrs, self.objs, pairs)

    def embed_images(self, features: Features, pairs: Tensor) -> Tensor:
        return self.image(features["pooled"])

    def score(self, images: Tensor, pairs: Tensor, columns: slice) -> Tensor:
        return cosine(images, pairs[columns])

    def loss(self, batch: Batch) -> Terms:
        scores = cosine(self.image(batch.features["pooled"]), self.embed_pairs(self.context.seen))
        return {"pair": F.cross_entropy(scores / self.config.tau, batch.pairs)}
