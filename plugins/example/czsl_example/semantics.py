from collections.abc import Mapping, Sequence
from string import ascii_lowercase

import numpy as np

from czsl_bench import Semantics, Vectors, as_words


class Letters(Semantics):
    def vectors(self, names: Sequence[str], aliases: Mapping[str, str]) -> Vectors:
        counts = [[as_words(name).count(letter) for letter in ascii_lowercase] for name in names]
        return np.array(counts, np.float32)
