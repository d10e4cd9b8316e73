import torch
from torch import Tensor

from czsl_bench import Context, Examples, Pairs
from czsl_bench.nn import LinearModel, Lookup, dense, learnt, median_gap, squared_distances
from czsl_plugins.methods.sync import SyncConfig
from czsl_plugins.methods.sync.one_vs_rest import fit_one_vs_rest


def compute_similarity(x: Tensor, y: Tensor, sharpness: Tensor | float) -> Tensor:
    """[m, n], with rows that sum to 1."""
    return squared_distances(x, y).mul_(-sharpness).softmax(1)


class Sync(LinearModel[SyncConfig]):
    """Each classifier is a convex combination of phantom classifiers, one at each seen class."""

    def __init__(self, config: SyncConfig, context: Context) -> None:
        super().__init__(config, context)
        self.phantoms, self.sharpness = learnt(), learnt()

    def fit(self, examples: Examples) -> None:
        lam, seen = 2**self.config.log2_lam, self.context.seen
        weights = examples.shared("classifiers", lambda: fit_one_vs_rest(examples, lam), lam)
        self.sharpness = weights.new_tensor(self.config.sigma / self.compute_distance_scale())
        self.phantoms = torch.linalg.pinv(self.compute_seen_similarity(seen)) @ weights

    def compute_distance_scale(self) -> float:
        seen = self.vectors(self.context.seen)
        return median_gap(squared_distances(seen, seen))

    def compute_seen_similarity(self, pairs: Pairs) -> Tensor:
        seen = self.vectors(self.context.seen)
        return compute_similarity(self.vectors(pairs), seen, self.sharpness)

    def classifiers(self, pairs: Pairs) -> list[Lookup]:
        return dense(lambda chunk: self.compute_seen_similarity(chunk) @ self.phantoms, pairs)
