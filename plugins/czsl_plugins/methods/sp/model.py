import torch
from torch import Tensor

from czsl_bench import Context, Examples, Pairs
from czsl_bench.nn import Moments, learnt, relabel
from czsl_plugins.methods.sp import SpConfig
from czsl_plugins.methods.sync.model import Sync, compute_similarity


class Sp(Sync):
    """SynC, with the visual class structure propagated into the semantic structure."""

    config: SpConfig

    def __init__(self, config: SpConfig, context: Context) -> None:
        super().__init__(config, context)
        self.seen_means = learnt()

    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        self.seen_means = Moments.of(examples).means

    def compute_distance_scale(self) -> float:
        return 1.0

    def compute_seen_similarity(self, pairs: Pairs) -> Tensor:
        """Average the similarities over the semantic sources."""
        sources, seen = self.vectors.sources, self.context.seen
        similarities = [compute_similarity(s(pairs), s(seen), self.sharpness) for s in sources]
        return torch.stack(similarities).mean(0)

    def revise(self, images: Tensor, candidates: Pairs) -> Tensor:
        semantic, is_unseen = self.compute_seen_similarity(candidates), ~self.is_seen(candidates)
        initial = semantic @ self.phantoms

        def propagate_structure(means: Tensor) -> Tensor:
            visual = means[is_unseen]
            from_unseen = compute_similarity(visual, visual, self.sharpness) @ initial[is_unseen]
            from_seen = compute_similarity(visual, self.seen_means, self.sharpness) @ self.phantoms
            # Average the three terms, so that unseen classifiers keep the scale of seen ones.
            updated = (initial[is_unseen] + from_unseen + from_seen) / 3
            return initial.index_put((is_unseen,), updated)

        return relabel(images, initial, propagate_structure, self.config.iterations)
