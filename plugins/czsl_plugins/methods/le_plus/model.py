from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms
from czsl_bench.nn import ByDistance, PairMlp
from czsl_plugins.methods.le_plus import LePlusConfig


class LePlus(ByDistance[LePlusConfig]):
    def __init__(self, config: LePlusConfig, context: Context) -> None:
        super().__init__(config, context)
        self.attrs, self.objs = map(nn.Parameter, context.vectors(config.width))
        width = self.attrs.shape[1]
        self.image = nn.Linear(context.shapes["pooled"][0], width)
        self.pair = PairMlp(width, 2 * width, width)

    def compose(self, pairs: Pairs) -> Tensor:
        return self.pair(self.attrs, self.objs, pairs).relu()

    def embed_images(self, features: Features, pairs: object) -> Tensor:
        return self.image(features["pooled"]).float().relu()

    def loss(self, batch: Batch) -> Terms:
        images = self.embed_images(batch.features, None)
        positive, negative = self.compose_triplets(batch)
        return {"triplet": F.triplet_margin_loss(images, positive, negative, self.config.margin)}
