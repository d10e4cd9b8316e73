"""The attributes, objects and pairs with a run's highest and lowest accuracy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from czsl_bench.data.dataset import Indices
from czsl_bench.protocol.digest import NO_PAIR, Digest

_EXTREME_COUNT, _MIN_IMAGES = 5, 5


class Accuracy(NamedTuple):
    name: str
    images: int
    percent: float


def find_extreme_accuracies(digest: Digest, bias: float) -> dict[str, list[Accuracy]]:
    """Return the best and then the worst of each label type, skipping labels with few images."""
    vocabulary, predicted = digest.vocabulary, digest.predictions(bias)

    def rank_labels(
        predictions: Indices, true: Indices, get_name: Callable[[int], str]
    ) -> list[Accuracy]:
        hits = ((predictions == true[:, None]) & (predicted != NO_PAIR)).any(1)
        labels, inverse, counts = np.unique(true, return_inverse=True, return_counts=True)
        percents = 100 * np.bincount(inverse, hits) / counts
        order = np.lexsort((-counts, -percents))
        order = order[counts[order] >= min(_MIN_IMAGES, int(counts.max()))]
        extremes = np.append(order[:_EXTREME_COUNT], order[_EXTREME_COUNT:][-_EXTREME_COUNT:])
        return [
            Accuracy(get_name(int(labels[i])), int(counts[i]), float(percents[i])) for i in extremes
        ]

    by_label = {vocabulary.nouns: rank_labels(predicted, digest.labels, vocabulary.name)}
    if not vocabulary.is_compositional:
        return by_label
    (attrs, objs), true = vocabulary.primitives(predicted), vocabulary.primitives(digest.labels)
    return {
        "attributes": rank_labels(attrs, true[0], vocabulary.attrs.__getitem__),
        "objects": rank_labels(objs, true[1], vocabulary.objs.__getitem__),
        **by_label,
    }
