from collections.abc import Callable

import torch
from torch import Tensor

from czsl_bench import Context, Examples, Pairs
from czsl_bench.nn import LinearModel, Lookup, Moments, Spread, dense, learnt, unit
from czsl_plugins.methods.dmap import DmapConfig
from czsl_plugins.methods.eszsl.model import solve_ridge

_PROJECTION_RIDGE = 1e-4
_FALLBACK_COUNT = 100  # Images averaged for a class with no assigned image.


class Dmap(LinearModel[DmapConfig]):
    """ESZSL, with class vectors then replaced by the means of their assigned images."""

    def __init__(self, config: DmapConfig, context: Context) -> None:
        super().__init__(config, context)
        self.centre, self.reach = learnt(), learnt()  # Per feature [D]
        self.by_class, self.seen_means = learnt(), learnt()  # [K, D]

    def encode(self, pooled: Tensor) -> Tensor:
        return (pooled - self.centre) / self.reach

    def fit(self, examples: Examples) -> None:
        spread = Spread.of(examples)
        self.centre, self.reach = spread.mean, _replace_zero_divisors(spread.reach)
        moments = examples.shared("centred", lambda: Moments.measure(examples, self.encode))
        self.seen_means = moments.means
        # The labels are ±1, and the features sum to zero.
        self.by_class = moments.solve(self.config.gamma, 1.0, 2 * moments.sums)

    def classifiers(self, pairs: Pairs) -> list[Lookup]:
        mapping, project = self._fit_mapping(self.vectors(self.context.seen))
        return dense(
            lambda chunk: project(self.vectors(chunk), self.is_seen(chunk)) @ mapping, pairs
        )

    def revise(self, images: Tensor, candidates: Pairs) -> Tensor:
        seen, vectors = self.vectors(self.context.seen), self.vectors(candidates)
        is_seen = self.is_seen(candidates)
        for _ in range(self.config.iterations):
            mapping, project = self._fit_mapping(seen)
            cosines = unit(images @ mapping.T.float()) @ project(vectors, is_seen).T.float()
            means = self._average_most_confident(images, cosines)
            seen, vectors = self.seen_means, self.with_seen(self.seen_means, means, candidates)
        mapping, project = self._fit_mapping(seen)
        return project(vectors, is_seen) @ mapping

    def _fit_mapping(self, seen: Tensor) -> tuple[Tensor, Callable[[Tensor, Tensor], Tensor]]:
        """Return the mapping [W, D] for the `seen` vectors, and a projection into their space."""
        centre = seen.mean(0) * self.config.centre
        scale = _replace_zero_divisors((seen - centre).abs().amax(0)) if self.config.centre else 1
        seen = unit((seen - centre) / scale)
        onto_seen = solve_ridge(seen, seen, _PROJECTION_RIDGE)

        def project(vectors: Tensor, is_seen: Tensor) -> Tensor:
            normalised = unit((vectors - centre) / scale)
            return torch.where(is_seen[:, None], normalised, unit(normalised @ onto_seen))

        min_max_scaled = (seen - seen.min()) / _replace_zero_divisors(seen.max() - seen.min())
        return solve_ridge(min_max_scaled, self.by_class, self.config.lam), project

    def _average_most_confident(self, images: Tensor, cosines: Tensor) -> Tensor:
        labels, means = cosines.argmax(1), []
        for label, column in enumerate(cosines.T):
            members, count = (labels == label).nonzero()[:, 0], self.config.members
            if not len(members):
                members, count = torch.arange(len(images), device=images.device), _FALLBACK_COUNT
            top_indices = column[members].topk(min(count, len(members))).indices
            means.append(images[members[top_indices]].mean(0))
        return torch.stack(means).double()


def _replace_zero_divisors(divisor: Tensor) -> Tensor:
    return torch.where(divisor > 1e-12, divisor, 1)
