"""The metrics of every setting, from a digest and with NumPy alone. All are in percent."""

import numpy as np

from czsl_bench.data.dataset import Indices
from czsl_bench.protocol.bias_curve import BiasThresholds, Floats, Mask, harmonic_mean
from czsl_bench.protocol.digest import NO_PAIR, Digest

PROTOCOL_VERSION = 1
"""Increment it whenever the same scores would give different metrics."""


def compute_metrics(digest: Digest, bias: float = 0.0) -> dict[str, float]:
    """`bias` is the calibration of `gzsl`. It has no effect in the other settings."""
    if digest.vocabulary.is_compositional:
        fractions = _compute_pair_metrics(digest)
    elif digest.label_is_seen.any():
        hits, counts, is_seen = _count_hits_by_class(digest, bias)
        seen, unseen = ((hits[:, -1] / counts)[mask].mean() for mask in (is_seen, ~is_seen))
        fractions = {"hm": harmonic_mean(seen, unseen), "seen": seen, "unseen": unseen}
    else:
        hits, counts, _ = _count_hits_by_class(digest, 0.0)
        fractions = {f"top{k}": (column / counts).mean() for k, column in enumerate(hits.T, 1)}
    return {name: 100 * float(value) for name, value in fractions.items()}


def find_best_bias(digest: Digest) -> float:
    """Return the bias with the best harmonic mean, or 0 without seen images, as in `zsl`."""
    if not digest.label_is_seen.any():
        return 0.0
    return BiasThresholds.from_digest(digest).compute_exact_curve().best_bias


def compute_curve(digest: Digest) -> list[tuple[float, float]]:
    """Return (unseen, seen) accuracy at each of the standard biases."""
    if not digest.label_is_seen.any():
        return []
    curve = BiasThresholds.from_digest(digest).compute_standard_curve()
    return list(zip((100 * curve.unseen).tolist(), (100 * curve.seen).tolist(), strict=True))


def _compute_pair_metrics(digest: Digest) -> dict[str, float | Floats]:
    thresholds = BiasThresholds.from_digest(digest)
    standard, exact = thresholds.compute_standard_curve(), thresholds.compute_exact_curve()
    predicted = digest.predictions()
    attrs, objs = digest.vocabulary.primitives(predicted)
    true_attrs, true_objs = digest.vocabulary.primitives(digest.labels[:, None])
    return {
        "auc": standard.area,
        "hm": standard.harmonic_means.max(),
        "seen": standard.seen.max(),
        "unseen": standard.unseen.max(),
        "attr_acc": ((attrs == true_attrs) & (predicted != NO_PAIR)).any(1).mean(),
        "obj_acc": ((objs == true_objs) & (predicted != NO_PAIR)).any(1).mean(),
        "auc_exact": exact.area,
        "hm_exact": exact.harmonic_means.max(),
    }


def _count_hits_by_class(digest: Digest, bias: float) -> tuple[Floats, Indices, Mask]:
    """Return each class's hits at top-1 to top-k [C, k], image count [C] and seen flag [C]."""
    _, first, classes, counts = np.unique(digest.labels, True, True, True)
    hits = np.zeros((len(counts), digest.top_k))
    np.add.at(hits, classes, (digest.predictions(bias) == digest.labels[:, None]).cumsum(1))
    return hits, counts, digest.label_is_seen[first]
