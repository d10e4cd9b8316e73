"""The ranking metric on resampled images. Runs on the same images get the same draws."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from czsl_bench.data.dataset import Indices
from czsl_bench.protocol.bias_curve import (
    BIAS_SAMPLES,
    MARGIN,
    BiasThresholds,
    Floats,
    harmonic_mean,
)
from czsl_bench.protocol.digest import Digest
from czsl_bench.utils.files import compute_fingerprint

RESAMPLE_COUNT = 1000
_DRAWS_PER_CHUNK = 1 << 17

Statistic = Callable[[Indices], Floats]
"""Maps the number of times that each image was drawn [R, N] to the metric [R]."""


def hash_images(digest: Digest) -> str:
    """Hash the images and labels. Digests with equal hashes get the same resamples."""
    columns = digest.image_ids, digest.labels.tolist(), digest.label_is_seen.tolist()
    return compute_fingerprint(sorted(zip(*columns, strict=True)))


def resample_metric(
    digest: Digest, bias: float, count: int = RESAMPLE_COUNT
) -> NDArray[np.float32]:
    """Return `count` bootstrap values in percent, stratified by seen and unseen, or by class.

    A stratum of n images gets n − 1 draws; n draws would underestimate a small class's variance.
    """
    is_compositional = digest.vocabulary.is_compositional
    strata = digest.label_is_seen if is_compositional else digest.labels
    order = np.lexsort((digest.labels, np.array(digest.image_ids), strata))
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    draw_counts = np.maximum(sizes - 1, 1)
    draw_starts, draw_sizes = starts.repeat(draw_counts), sizes.repeat(draw_counts)
    statistic = _area(digest) if is_compositional else _make_accuracy_statistic(digest, bias)

    rng = np.random.RandomState(0)  # Unlike `Generator`, it is the same in every NumPy.
    step, values = max(_DRAWS_PER_CHUNK // len(order), 1), []
    for start in range(0, count, step):
        offsets = np.arange(min(step, count - start))[:, None] * len(order)
        uniform = rng.random_sample((len(offsets), len(draw_sizes)))
        drawn = order[draw_starts + (uniform * draw_sizes).astype(int)]
        counts = np.bincount((offsets + drawn).ravel(), minlength=len(offsets) * len(order))
        values.append(statistic(counts.reshape(len(offsets), -1)))
    return (100 * np.concatenate(values)).astype(np.float32)


def compute_interval(values: NDArray[np.float32]) -> tuple[float, float]:
    """Return the central 95% interval of `values`."""
    ordered, tail = np.sort(values), len(values) // 40
    return float(ordered[tail]), float(ordered[-1 - tail])


def _area(digest: Digest) -> Statistic:
    """Return the standard AUC as a statistic. A resample's biases are a subset of the digest's."""
    thresholds = BiasThresholds.from_digest(digest)
    hits = np.flatnonzero(thresholds.can_hit & ~thresholds.is_seen)
    hits = hits[thresholds.gap[hits].argsort()]
    biases = np.append(thresholds.gap[hits] - MARGIN, np.inf)
    groups = [(is_seen, *thresholds.sort_hits(is_seen, biases)) for is_seen in (True, False)]

    def compute_area(counts: Indices) -> Floats:
        cumulative = counts[:, hits].cumsum(1)
        steps = np.maximum(cumulative[:, -1:] // BIAS_SAMPLES, 1) if len(hits) else counts[:, :1]
        ranks = steps * np.arange(2 * BIAS_SAMPLES)  # Ranks past the last hit select bias ∞.
        bias_indices = np.stack(
            [row.searchsorted(r, "right") for row, r in zip(cumulative, ranks, strict=True)]
        )
        seen, unseen = (
            np.take_along_axis(
                np.pad(counts[:, indices].cumsum(1), ((0, 0), (1, 0))), hit_counts[bias_indices], 1
            )
            / counts[0, thresholds.is_seen == is_seen].sum()
            for is_seen, indices, hit_counts in groups
        )
        return np.asarray(np.trapezoid(seen, unseen))

    return compute_area


def _make_accuracy_statistic(digest: Digest, bias: float) -> Statistic:
    is_hit = (digest.predictions(bias) == digest.labels[:, None]).any(1)
    _, classes, sizes = np.unique(digest.labels, return_inverse=True, return_counts=True)
    contributions = is_hit / np.maximum(sizes - 1, 1)[classes]
    groups = (mask for mask in (~digest.label_is_seen, digest.label_is_seen) if mask.any())
    weights = np.stack([contributions * mask / len(np.unique(classes[mask])) for mask in groups], 1)

    def compute_accuracy(counts: Indices) -> Floats:
        unseen, *seen = (counts @ weights).T
        return harmonic_mean(seen[0], unseen) if seen else unseen

    return compute_accuracy
