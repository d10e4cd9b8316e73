"""What a model receives when it is fitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from torch import Tensor

from czsl_bench.backbones.towers import Features
from czsl_bench.data.dataset import Dataset, Indices, Vocabulary
from czsl_bench.data.samplers import SharedPrimitiveSampler
from czsl_bench.features.sources import FeatureSource, Inputs
from czsl_bench.utils.runtime import Runtime


@dataclass(frozen=True)
class Batch:
    features: Features
    attrs: Tensor
    objs: Tensor
    pairs: Tensor
    """Indices into `Context.seen`."""
    _draw: Callable[[int, float], Batch] = field(repr=False)

    def same_attr(self, rarity: float = 0) -> Batch:
        """Draw for each image one with another object, or of its own pair if there is none.

        An image's probability is proportional to its pair's image count to the power of −`rarity`.
        """
        return self._draw(0, rarity)

    def same_obj(self, rarity: float = 0) -> Batch:
        """As `same_attr`, with the same object and another attribute."""
        return self._draw(1, rarity)


class Examples:
    """The training images with their labels."""

    def __init__(
        self,
        source: FeatureSource,
        labels: Indices,
        seen: Indices,
        vocabulary: Vocabulary,
        runtime: Runtime,
    ) -> None:
        self.source, self.pair_count, self._runtime = source, len(seen), runtime
        self._labels = np.stack([*vocabulary.primitives(labels), seen.searchsorted(labels)])
        self._shared: dict[str, tuple[object, Any]] = {}
        self._samplers: dict[tuple[int, float], SharedPrimitiveSampler] = {}

    @classmethod
    def from_dataset(cls, source: FeatureSource, dataset: Dataset, runtime: Runtime) -> Self:
        labels, seen = dataset.samples["train"].labels, dataset.pairs["train"]
        return cls(source, labels, seen, dataset.vocabulary, runtime)

    def __len__(self) -> int:
        return len(self.source)

    def batch(self, indices: Indices) -> Batch:
        """These images, encoded together."""
        inputs = self.source.load(indices, self.source.draw_seed())
        return self.attach_labels(indices, self.source.encode(inputs))

    def blocks(self, size: int) -> Iterator[Batch]:
        """Every image in order, `size` at a time."""
        for indices in self.source.split_indices(size):
            yield self.attach_labels(indices, self.source.take(indices))

    def attach_labels(self, indices: Indices, inputs: Inputs) -> Batch:
        def draw_batch(shared_axis: int, rarity: float) -> Batch:
            if (shared_axis, rarity) not in self._samplers:
                labels = self._labels[shared_axis], self._labels[1 - shared_axis]
                self._samplers[shared_axis, rarity] = SharedPrimitiveSampler(*labels, rarity)
            return self.batch(self._samplers[shared_axis, rarity].draw(indices))

        attrs, objs, pairs = self._runtime.send(self._labels.take(indices, axis=1))
        return Batch(inputs, attrs, objs, pairs, draw_batch)

    def shared[T](self, name: str, compute: Callable[[], T], *values: object) -> T:
        """`compute()`, cached for consecutive fits of a search with the `values` that it reads."""
        if name not in self._shared or self._shared[name][0] != values:
            self._shared.pop(name, None)  # Free the last result before computing the next.
            self._shared[name] = values, compute()
        return self._shared[name][1]
