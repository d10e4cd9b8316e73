import torch
from torch import Tensor
from torch.nn import functional as F

from czsl_bench import Context, Examples, Pairs
from czsl_bench.nn import Lookup, Moments, learnt, relabel, summed, unit
from czsl_plugins.methods.cla.model import Cla
from czsl_plugins.methods.kmeans import KMeansConfig


class KMeans(Cla):
    """The nearest centre c maximises x·c − |c|²/2, so a constant 1 is appended to the features."""

    def __init__(self, config: KMeansConfig, context: Context) -> None:
        super().__init__(config, context)
        self.seen_centres = learnt()

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        self.seen_centres = Moments.of(examples).means

    def encode(self, pooled: Tensor) -> Tensor:
        return F.pad(unit(pooled), (0, 1), value=1)

    def classifiers(self, pairs: Pairs) -> list[Lookup]:
        lookups = super().classifiers(pairs)
        return [Lookup(F.pad(table, (0, 1)), indices) for table, indices in lookups]

    def revise(self, images: Tensor, candidates: Pairs) -> Tensor:
        """An empty class is centred on the image that CLA scored highest for it."""
        initial = summed(self.classifiers(candidates))
        best_indices = [(images @ chunk.T).argmax(0) for chunk in initial.float().split(256)]
        fallbacks = images[torch.cat(best_indices)]

        def build_classifiers(means: Tensor) -> Tensor:
            estimates = torch.where(means[:, -1:] > 0, means, fallbacks)[:, :-1]
            centres = self.with_seen(self.seen_centres, estimates, candidates)
            return torch.cat([centres, -centres.square().sum(1, keepdim=True) / 2], 1)

        return relabel(images, initial, build_classifiers, self.config.iterations)
