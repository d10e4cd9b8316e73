import torch
from torch import Tensor
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Pairs, Terms, TrainedModel
from czsl_bench.nn import LinearComposer, Sums, feasibility, margins, perceptron
from czsl_plugins.methods.compcos import CompCosConfig


class CompCos(TrainedModel[CompCosConfig]):
    def __init__(self, config: CompCosConfig, context: Context) -> None:
        super().__init__(config, context)
        self.words = LinearComposer(context, config.width)
        widths = *context.shapes["pooled"], 768, self.words.width
        self.image = perceptron(*widths, norm=True, dropout=0.5)
        self.train_pairs, self.margins = context.known, torch.zeros(())

    def embed_pairs(self, pairs: Pairs) -> Sums:
        return self.words(pairs)

    def embed_images(self, features: Features, pairs: Sums) -> Tensor:
        return pairs.meet(self.image(features["pooled"]))

    def score(self, images: Tensor, pairs: Sums, columns: slice) -> Tensor:
        return pairs.cosines(images, columns)

    def start_epoch(self, epoch: int) -> None:
        config, seen, unseen = self.config, self.context.seen, self.context.unseen
        if unseen is not None:
            scores = feasibility(self.words.attrs, self.words.objs, seen, unseen)
            self.margins = margins(scores, len(seen), epoch, config.warm_up, config.margin)

    def loss(self, batch: Batch) -> Terms:
        pairs = self.embed_pairs(self.train_pairs)
        cosines = pairs.cosines(self.embed_images(batch.features, pairs))
        return {"pair": F.cross_entropy(self.config.scale * (cosines + self.margins), batch.pairs)}
