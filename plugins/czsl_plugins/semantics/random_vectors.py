"""A fixed random vector for each name."""

from collections.abc import Mapping, Sequence

import numpy as np

from czsl_bench import Semantics, Vectors, as_words

_WIDTH = 64


class RandomVectors(Semantics):
    def vectors(self, names: Sequence[str], aliases: Mapping[str, str]) -> Vectors:
        seeds = ([0, *as_words(name).encode()] for name in names)
        return np.array(
            [np.random.RandomState(seed).normal(size=_WIDTH) for seed in seeds], np.float32
        )
