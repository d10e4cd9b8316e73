import torch
from torch import Tensor
from torch.nn import functional as F

from czsl_bench import Batch, Context, Features, Terms
from czsl_bench.nn import dot, feasibility, margins, unit
from czsl_plugins.methods.cge.model import Cge
from czsl_plugins.methods.co_cge import CoCgeConfig


class CoCge(Cge):
    config: CoCgeConfig

    def __init__(self, config: CoCgeConfig, context: Context) -> None:
        super().__init__(config, context)
        self.train_pairs = context.known if config.open_world else context.seen
        self.margins = torch.zeros(())

    def embed_images(self, features: Features, pairs: Tensor) -> Tensor:
        return unit(super().embed_images(features, pairs))

    def start_epoch(self, epoch: int) -> None:
        config, seen, unseen = self.config, self.context.seen, self.context.unseen
        if config.open_world and unseen is not None:
            attrs, objs = self.graph.eval().embed_primitives()
            scores = feasibility(attrs, objs, seen, unseen)
            self.margins = margins(scores, len(seen), epoch, config.warm_up, config.margin)
            self.graph.train().weights[len(seen) :] = scores.clamp(min=0) if epoch > 1 else 0

    def loss(self, batch: Batch) -> Terms:
        pairs = self.embed_pairs(self.train_pairs)
        cosines = dot(self.embed_images(batch.features, pairs), pairs)
        return {"pair": F.cross_entropy(self.config.scale * (cosines + self.margins), batch.pairs)}
