"""Seen and unseen accuracy as a function of the bias on unseen candidates. NumPy only."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from czsl_bench.data.dataset import Indices
from czsl_bench.protocol.digest import NO_PAIR, Digest

# The standard evaluator samples about `BIAS_SAMPLES` biases, each `MARGIN` below an image's gap.
BIAS_SAMPLES = 20
MARGIN = 1e-4

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def harmonic_mean(seen: Floats | np.float64, unseen: Floats | np.float64) -> Floats:
    return 2 * seen * unseen / np.where(seen + unseen > 0, seen + unseen, 1)


@dataclass(frozen=True)
class Curve:
    """Accuracies, as fractions, on images of seen and of unseen pairs as the bias rises."""

    biases: Floats
    seen: Floats
    unseen: Floats

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.seen, self.unseen))

    @property
    def harmonic_means(self) -> Floats:
        return harmonic_mean(self.seen, self.unseen)

    @property
    def best_bias(self) -> float:
        return float(self.biases[self.harmonic_means.argmax()])


@dataclass(frozen=True)
class BiasThresholds:
    """For each image, the bias at which it changes from a hit to a miss, or the reverse.

    A true pair of rank r ≤ k in its own group is in the top k exactly while it beats its rival,
    the (k − r + 1)-th best of the other group.
    """

    is_seen: Mask
    can_hit: Mask
    """The true pair is among the k best of its own group."""
    has_rival: Mask
    wins_tie: Mask
    threshold: Floats
    """The bias at which the true pair ties with its rival."""
    gap: Floats
    """The k-th best seen score minus the true pair's score."""
    weight: Floats
    """Each image's weight: 1 for pairs, and the inverse of its class's size for classes."""

    @classmethod
    def from_digest(cls, digest: Digest) -> Self:
        is_seen, seen, unseen = digest.label_is_seen, digest.seen, digest.unseen
        indices = np.arange(len(is_seen))
        is_label = np.where(is_seen[:, None], seen.pairs, unseen.pairs) == digest.labels[:, None]
        rank = is_label.argmax(1)
        rival_rank = digest.top_k - 1 - rank
        seen_index = indices, np.where(is_seen, rank, rival_rank)
        unseen_index = indices, np.where(is_seen, rival_rank, rank)
        rival = np.where(is_seen, unseen.pairs[unseen_index], seen.pairs[seen_index])
        with np.errstate(invalid="ignore"):  # −∞ minus −∞, only for images that cannot hit.
            threshold = seen.scores[seen_index] - unseen.scores[unseen_index]
            gap = seen.scores[:, -1] - unseen.scores[unseen_index]
        labels, weight = digest.labels, np.ones(len(indices))
        if not digest.vocabulary.is_compositional:
            weight /= np.bincount(labels)[labels]
        can_hit, has_rival, wins_tie = is_label.any(1), rival != NO_PAIR, labels < rival
        return cls(is_seen, can_hit, has_rival, wins_tie, threshold, gap, weight)

    def compute_standard_curve(self) -> Curve:
        gaps = np.sort(self.gap[self.can_hit & ~self.is_seen]) - MARGIN
        return self._compute_curve(np.append(gaps[:: max(len(gaps) // BIAS_SAMPLES, 1)], np.inf))

    def compute_exact_curve(self) -> Curve:
        """Evaluate at a bias below, between and above the distinct thresholds."""
        thresholds = np.unique(self.threshold[self.can_hit & self.has_rival])
        if not len(thresholds):
            return self._compute_curve(np.zeros(1))
        padding = max(np.abs(thresholds).max(), 1)
        edges = np.concatenate([thresholds[:1] - padding, thresholds, thresholds[-1:] + padding])
        return self._compute_curve((edges[:-1] + edges[1:]) / 2)

    def sort_hits(self, is_seen: bool, biases: Floats) -> tuple[Indices, Indices]:
        """Return a group's image indices in order of becoming hits, and the hit count per bias."""
        indices = np.flatnonzero(self.can_hit & (self.is_seen == is_seen))
        # A seen pair gains as the bias falls, so it is the unseen case with the signs flipped.
        sign = -1 if is_seen else 1
        thresholds = np.where(self.has_rival[indices], sign * self.threshold[indices], -np.inf)
        wins = self.wins_tie[indices] | ~self.has_rival[indices]
        thresholds = np.where(wins, thresholds, np.nextafter(thresholds, np.inf))
        order = thresholds.argsort(kind="stable")
        return indices[order], thresholds[order].searchsorted(sign * biases, "right")

    def _compute_curve(self, biases: Floats) -> Curve:
        def compute_accuracy(is_seen: bool) -> Floats:
            indices, hit_counts = self.sort_hits(is_seen, biases)
            weights = np.append(0, self.weight[indices].cumsum())
            return weights[hit_counts] / self.weight[self.is_seen == is_seen].sum()

        return Curve(biases, compute_accuracy(True), compute_accuracy(False))
