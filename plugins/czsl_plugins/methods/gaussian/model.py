from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from czsl_bench import BenchError, Context, Examples, Features, Model, Pairs
from czsl_bench.nn import Moments, dot, learnt, unit, zero_shot_features
from czsl_plugins.methods.gaussian import GaussianConfig


class Candidates(NamedTuple):
    indices: Tensor
    """[n, 3]: table indices of the attribute, the object and the pair."""
    biases: Tensor
    prompts: Tensor | None
    """[n, D], or None if the score has no zero-shot term."""


class Gaussian(Model[GaussianConfig]):
    """A pair's mean is the sum of an attribute effect, an object effect and, if seen, a residual.

    Its score is a sum of three terms too, so no pair needs a vector. The tables have a row for each
    attribute, object and seen pair, and a last row of zeros.
    """

    def __init__(self, config: GaussianConfig, context: Context) -> None:
        super().__init__(config, context)
        if text := context.backbone.text:
            self.prompt_rule = "'a photo of', then the attribute and the object"
            if text.dim != context.shapes["pooled"][0]:
                raise BenchError("The features are not this backbone's. Try --backbone resnet18.")
        self.feature_names = sorted(context.shapes)
        self.centre, self.weights, self.log_counts = (learnt(torch.float32) for _ in range(3))
        self.lengths = learnt(torch.float32)  # [A, O]: μᵀΣ⁻¹μ
        self._prompt_cache: dict[bytes, Tensor] = {}

    def get_table_indices(self, pairs: Pairs) -> Tensor:
        """[n, 3]: table indices of the attribute, the object and the pair (last if unseen)."""
        vocabulary, seen = self.context.vocabulary, self.context.seen
        indices, is_seen = self.context.locate(pairs, seen)
        offset = len(vocabulary.attrs) + len(vocabulary.objs)
        pair_indices = offset + indices.where(is_seen, len(seen))
        return torch.stack([pairs.attrs, len(vocabulary.attrs) + pairs.objs, pair_indices], 1)

    def fit(self, examples: Examples) -> None:
        config, seen, vocabulary = self.config, self.context.seen, self.context.vocabulary
        indices = self.get_table_indices(seen)
        attr_count, obj_count = len(vocabulary.attrs), len(vocabulary.objs)
        moments = examples.shared(
            "layers", lambda: Moments.measure(examples, unit, self.feature_names)
        )
        self._prompt_cache = examples.shared("prompts", dict)
        centre = moments.sums.sum(0) / len(examples)
        counts, targets = moments.counts[:, None], moments.means - centre

        # Ridge regression of the seen pairs' means, weighted by their image counts.
        design = targets.new_zeros(len(targets), attr_count + obj_count)
        design.scatter_(1, indices[:, :2], 1)
        pair_weights = counts / (1 + config.blend * counts)
        gram = design.T @ (pair_weights * design)
        gram.diagonal().add_(config.ridge)
        effects = torch.linalg.solve(gram, design.T @ (pair_weights * targets))
        residuals = config.blend * pair_weights * (targets - design @ effects)
        means = design @ effects + residuals

        covariance = examples.shared(
            "covariance",
            lambda: _compute_covariance(moments, centre + means),
            config.ridge,
            config.blend,
        )
        table = F.pad(torch.cat([effects, residuals]), (0, 0, 0, 1))
        covariance = _shrink_covariance(covariance, config.shrink)
        weights = torch.linalg.solve(covariance, table, left=False)

        products = weights[: attr_count + obj_count] @ effects.T
        squares = products.diagonal()
        cross_terms = 2 * products[:attr_count, attr_count:]
        squared_norms = squares[:attr_count, None] + cross_terms + squares[attr_count:]
        seen_weights = F.embedding_bag(indices, weights, mode="sum")
        squared_norms[seen.attrs, seen.objs] = (seen_weights * means).sum(1)
        log_counts = F.pad(torch.cat([design.T @ counts, counts])[:, 0].clamp(min=1).log(), (0, 1))
        self.centre, self.weights = centre.float(), weights.float().contiguous()
        self.lengths, self.log_counts = squared_norms.float(), log_counts.float()

    def embed_pairs(self, pairs: Pairs) -> Candidates:
        indices, config = self.get_table_indices(pairs), self.config
        # An unseen pair's count is estimated as its attribute's count times its object's.
        counts, is_seen = self.log_counts[indices], indices[:, 2] < len(self.weights) - 1
        prior = counts[:, 2].where(is_seen, counts[:, :2].sum(1))
        biases = config.prior * prior - self.lengths[pairs.attrs, pairs.objs] / 2
        uses_text = config.zero_shot and self.context.backbone.text
        return Candidates(indices, biases, self.encode_prompts(pairs) if uses_text else None)

    def encode_prompts(self, pairs: Pairs) -> Tensor:
        key = self.context.ids(pairs).cpu().numpy().tobytes()
        if key not in self._prompt_cache:
            if len(self._prompt_cache) > 1:  # A search needs two entries: closed and open world.
                self._prompt_cache.clear()
            self._prompt_cache[key] = zero_shot_features(self.context, pairs)
        return self._prompt_cache[key]

    def embed_images(self, features: Features, pairs: Candidates) -> tuple[Tensor, Tensor]:
        """Return each table row's term of the score [rows, B], and the pooled feature."""
        x = torch.cat([unit(features[name]) for name in self.feature_names], 1)
        return dot(self.weights, x - self.centre).contiguous(), unit(features["pooled"])

    def score(self, images: tuple[Tensor, Tensor], pairs: Candidates, columns: slice) -> Tensor:
        terms, pooled = images
        scores = F.embedding_bag(pairs.indices[columns], terms, mode="sum").T
        scores = scores + pairs.biases[columns]
        if pairs.prompts is None:
            return scores
        weight = self.config.zero_shot * self.context.text.logit_scale
        return dot(weight * pooled, pairs.prompts[columns]).add_(scores)


def _compute_covariance(moments: Moments, means: Tensor) -> Tensor:
    """Return the covariance of the image features about their pairs' `means`."""
    half = (moments.sums - moments.counts[:, None] * means / 2).T @ means
    return (moments.gram - half - half.T) / moments.counts.sum()


def _shrink_covariance(covariance: Tensor, fraction: float) -> Tensor:
    """Shrink `covariance` towards its diagonal. The floor handles constant dimensions."""
    variances = covariance.diagonal()
    floor = 1e-3 * variances.mean().clamp(min=1e-9)
    return covariance.diagonal_scatter(variances + fraction * (variances + floor))
