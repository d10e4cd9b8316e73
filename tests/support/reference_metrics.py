"""Unoptimised reference implementations of the protocol's definitions."""

from itertools import pairwise
from math import inf
from pathlib import Path

import numpy as np

# Score matrices, with the standard evaluator's metrics for each.
SCORING_CASES_DIRECTORY = Path(__file__).parents[1] / "data" / "scoring"


def select_top_pairs(row, seen, unseen, bias, k):
    """Ties go to the lower pair id, −∞ is excluded, and `bias` ±∞ keeps each group's order."""

    def get_sort_key(pair):
        score = float(row[pair])
        if pair in seen:
            return 0, -score, pair
        return (-np.sign(bias), -score, pair) if abs(bias) == inf else (0, -(score + bias), pair)

    return sorted((pair for pair in (*seen, *unseen) if row[pair] > -inf), key=get_sort_key)[:k]


def compute_metrics(scores, labels, seen, unseen, k, object_count):
    seen, unseen = set(map(int, seen)), set(map(int, unseen))
    images = list(zip(scores, map(int, labels), strict=True))

    def list_hits(bias, is_seen):
        return [
            label in select_top_pairs(row, seen, unseen, bias, k)
            for row, label in images
            if (label in seen) == is_seen
        ]

    def summarise_curve(biases):
        points = [
            (np.mean(list_hits(bias, True)), np.mean(list_hits(bias, False))) for bias in biases
        ]
        area = sum((u1 - u0) * (s0 + s1) / 2 for (s0, u0), (s1, u1) in pairwise(points))
        harmonic = max(2 * s * u / (s + u) if s + u else 0 for s, u in points)
        return area, harmonic, max(s for s, _ in points), max(u for _, u in points)

    gaps = sorted(
        sorted((float(row[pair]) for pair in seen), reverse=True)[k - 1] - float(row[label]) - 1e-4
        for row, label in images
        if label not in seen and label in select_top_pairs(row, seen, unseen, inf, k)
    )
    auc, hm, best_seen, best_unseen = summarise_curve([*gaps[:: max(len(gaps) // 20, 1)], inf])

    # Every bias at which a true pair ties with any pair of the other group.
    ties = {
        (float(row[other]) - float(row[label])) * (-1 if label in seen else 1)
        for row, label in images
        for other in (unseen if label in seen else seen)
        if row[label] > -inf and row[other] > -inf
    }
    midpoints = [(a + b) / 2 for a, b in pairwise(sorted(ties))]
    auc_exact, hm_exact, _, _ = summarise_curve([-inf, *midpoints, inf])

    unbiased = [(select_top_pairs(row, seen, unseen, 0, k), label) for row, label in images]
    fractions = {
        "auc": auc,
        "hm": hm,
        "seen": best_seen,
        "unseen": best_unseen,
        "attr_acc": np.mean(
            [any(p // object_count == y // object_count for p in top) for top, y in unbiased]
        ),
        "obj_acc": np.mean(
            [any(p % object_count == y % object_count for p in top) for top, y in unbiased]
        ),
        "auc_exact": auc_exact,
        "hm_exact": hm_exact,
    }
    return {name: 100 * value for name, value in fractions.items()}


def compute_feasibility(attr_vectors, obj_vectors, seen, attr, obj):
    def compute_max_cosine(vectors, index, other_indices):
        cosines = (
            vectors[index]
            @ vectors[i]
            / np.linalg.norm(vectors[index])
            / np.linalg.norm(vectors[i])
            for i in other_indices
        )
        return max(cosines, default=-1)

    by_object = compute_max_cosine(obj_vectors, obj, [o for a, o in seen if a == attr])
    return (
        by_object + compute_max_cosine(attr_vectors, attr, [a for a, o in seen if o == obj])
    ) / 2
