import torch

from czsl_bench import Batch, Context, Terms
from czsl_bench.nn import other_than
from czsl_plugins.methods.latem import LatemConfig
from czsl_plugins.methods.sje.model import Sje


class Latem(Sje):
    def __init__(self, config: LatemConfig, context: Context) -> None:
        super().__init__(config, context, config.matrices)

    def loss(self, batch: Batch) -> Terms:
        """A ranking hinge loss against one random negative class."""
        scores = self.score_seen(batch)
        negatives = other_than(batch.pairs, scores.shape[1])
        positive, negative = scores.gather(1, torch.stack([batch.pairs, negatives], 1)).T
        return {"hinge": (1 + negative - positive).relu().sum()}
