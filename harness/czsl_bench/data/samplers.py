"""Draws images that share one primitive and differ in the other."""

import numpy as np
import torch

from czsl_bench.data.dataset import Indices


class SharedPrimitiveSampler:
    def __init__(self, shared: Indices, other: Indices, rarity: float) -> None:
        pair = shared * (other.max() + 1) + other
        self._order = pair.argsort(kind="stable")
        # In that order, an image's pair is a contiguous range within its shared primitive's range.
        self._ranges = np.stack(
            [
                key[self._order].searchsorted(key, side)
                for key in (shared, pair)
                for side in ("left", "right")
            ]
        )
        sizes = (self._ranges[3] - self._ranges[2])[self._order]
        self._cumulative_weights = np.concatenate([[0], np.cumsum(sizes ** -float(rarity))])

    def draw(self, sample_indices: Indices) -> Indices:
        ranges = self._ranges[:, sample_indices]
        start, stop, pair_start, pair_stop = self._cumulative_weights[ranges]
        has_others = ranges[1] - ranges[0] > ranges[3] - ranges[2]
        skipped = (pair_stop - pair_start) * has_others
        points = start + torch.rand(len(sample_indices)).numpy() * (stop - start - skipped)
        points += skipped * (points >= pair_start)
        positions = self._cumulative_weights.searchsorted(points, "right") - 1
        return self._order[positions.clip(ranges[0], ranges[1] - 1)]
