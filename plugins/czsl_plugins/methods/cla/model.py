import torch
from torch import Tensor

from czsl_bench import Context, Examples, Pairs
from czsl_bench.nn import LinearModel, Lookup, Moments, learnt, relabel, summed, unit
from czsl_plugins.methods.cla import ClaConfig
from czsl_plugins.methods.cla.structure import (
    compute_seen_structure,
    compute_similarity,
    solve_fusion_weights,
)


def solve_encoder(moments: Moments, lam: float) -> Tensor:
    """Q_s [K, D] of Eq. 16, in which YYᵀ is the diagonal of the classes' counts."""
    return moments.solve(moments.counts, lam, (1 + lam) * moments.sums)


class Cla(LinearModel[ClaConfig]):
    """Spaces are indexed as M semantic spaces followed by the visual space."""

    def __init__(self, config: ClaConfig, context: Context) -> None:
        super().__init__(config, context)
        self.common = learnt()  # A_s [K, D]
        self.prototypes = learnt()  # Seen class prototypes [K, D]
        self.sharpness, self.totals = learnt(), learnt()  # Per space [M + 1]

    def fit(self, examples: Examples) -> None:
        moments, sigma = Moments.of(examples), self.config.sigma
        self.prototypes = unit(moments.sums)
        spaces = [source(self.context.seen) for source in self.vectors.sources] + [self.prototypes]
        self.sharpness, self.totals, inverse = examples.shared(
            "structure", lambda: compute_seen_structure(spaces, sigma), sigma
        )
        self.common = inverse @ solve_encoder(moments, self.config.lam)  # Eq. 3

    def classifiers(self, pairs: Pairs) -> list[Lookup]:
        """Eq. 5 and 11. Similarities are computed once per attribute and once per object."""
        lookups, space_count = [], len(self.totals)
        for index, source in enumerate(self.vectors.sources):
            unique, indices = source.rows(pairs).unique(return_inverse=True)
            seen = source(self.context.seen)
            to_seen = compute_similarity(source.vectors[unique], seen, self.sharpness[index])
            table = to_seen @ self.common / (space_count * self.totals[index])
            lookups.append(Lookup(table, indices))
        if not self.config.unseen_structure:
            return lookups
        is_unseen = ~self.is_seen(pairs)
        w_u = self._compute_w_u(self._get_semantic_vectors(pairs[is_unseen])).mean(0)
        return [Lookup(_apply_w_u(summed(lookups), w_u, is_unseen))]

    def revise(self, images: Tensor, candidates: Pairs) -> Tensor:
        """The structure evolution: lines 6 to 11 of Algorithm 1."""
        is_unseen, seen = ~self.is_seen(candidates), self._get_semantic_vectors(self.context.seen)
        semantic = self._get_semantic_vectors(candidates)
        semantic_w_u = self._compute_w_u([vectors[is_unseen] for vectors in semantic])
        semantic_to_seen = list(
            map(compute_similarity, semantic, seen, self.sharpness[:-1], strict=True)
        )

        def evolve_structure(means: Tensor) -> Tensor:
            visual = self.with_seen(self.prototypes, unit(means), candidates)
            prototypes, sharpness = visual[is_unseen], self.sharpness[-1]
            visual_w_u = _normalise_matrices(compute_similarity(prototypes, prototypes, sharpness))
            w_u = torch.cat([semantic_w_u, visual_w_u[None]])
            visual_to_seen = compute_similarity(visual, self.prototypes, sharpness)
            to_seen = torch.stack([*semantic_to_seen, visual_to_seen])  # [M + 1, n, K]
            w_su = _normalise_matrices(to_seen[:, is_unseen])
            gamma = solve_fusion_weights(w_u, w_su, self.config.delta)
            # If seen classes are candidates too, both groups use the scale of W_s.
            to_seen = w_su if is_unseen.all() else to_seen / self.totals[:, None, None]
            fused = torch.tensordot(gamma, to_seen, 1) @ self.common  # Eq. 12 and 5
            if self.config.unseen_structure:
                return _apply_w_u(fused, torch.tensordot(gamma, w_u, 1), is_unseen)
            return fused

        initial = summed(self.classifiers(candidates))
        return relabel(images, initial, evolve_structure, self.config.iterations)

    def _get_semantic_vectors(self, pairs: Pairs) -> list[Tensor]:
        return [source(pairs) for source in self.vectors.sources]

    def _compute_w_u(self, spaces: list[Tensor]) -> Tensor:
        """W_u of each semantic space [M, U, U]."""
        similarities = map(compute_similarity, spaces, spaces, self.sharpness[:-1], strict=True)
        return _normalise_matrices(torch.stack(list(similarities)))


def _normalise_matrices(matrices: Tensor) -> Tensor:
    """Normalise each matrix to sum to 1 (Eq. 6)."""
    return matrices / matrices.sum((-2, -1), keepdim=True).clamp(min=1e-300)


def _apply_w_u(classifiers: Tensor, w_u: Tensor, is_unseen: Tensor) -> Tensor:
    """Multiply the unseen classifiers by W_u (Eq. 9), scaled so that the mean row sum is 1."""
    return classifiers.index_put((is_unseen,), len(w_u) * w_u @ classifiers[is_unseen])
