"""What a model receives when it is built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from czsl_bench.backbones.backbone import Backbone
from czsl_bench.backbones.towers import Shapes, TextTower
from czsl_bench.data.dataset import Indices, Vocabulary
from czsl_bench.features.semantics import NameVectors
from czsl_bench.utils.runtime import Runtime


@dataclass(frozen=True)
class Pairs:
    """A list of pairs, as indices [n] into the vocabulary. Classes are `objs`, with `attrs` 0."""

    attrs: Tensor
    objs: Tensor

    @classmethod
    def from_ids(cls, ids: Indices, vocabulary: Vocabulary, runtime: Runtime) -> Self:
        return cls(*map(runtime.send, vocabulary.primitives(ids)))

    def __len__(self) -> int:
        return len(self.attrs)

    def __getitem__(self, index: slice | Tensor) -> Self:
        return type(self)(self.attrs[index], self.objs[index])

    def chunks(self, size: int = 4096) -> list[Self]:
        """For work that would not fit in memory with every pair of the open world at once."""
        return list(map(type(self), self.attrs.split(size), self.objs.split(size), strict=True))


@dataclass(frozen=True)
class Context:
    """All that a model may know of its task. Tensors are on the run's device."""

    vocabulary: Vocabulary
    seen: Pairs
    unseen: Pairs | None
    """None unless `Needs.unseen_pairs`."""
    shapes: Shapes
    backbone: Backbone
    semantics: Sequence[NameVectors]
    """Empty for a method that reads names by prompts."""
    describe: Callable[[Indices], Sequence[Sequence[str]]] | None = None
    """With `--descriptions`: returns the sentences about the pairs with these `ids`."""

    @property
    def text(self) -> TextTower:
        assert self.backbone.text is not None, "set MethodSpec.names to 'prompts' or 'either'"
        return self.backbone.text

    @property
    def known(self) -> Pairs:
        """The seen pairs, followed by `unseen` if the method receives those."""
        lists = [self.seen] if self.unseen is None else [self.seen, self.unseen]
        return Pairs(torch.cat([p.attrs for p in lists]), torch.cat([p.objs for p in lists]))

    def ids(self, pairs: Pairs) -> Tensor:
        """[n]: the id of each pair, which is the same in any list."""
        return pairs.attrs * len(self.vocabulary.objs) + pairs.objs

    def locate(self, pairs: Pairs, among: Pairs) -> tuple[Tensor, Tensor]:
        """Each pair's index in a sorted list such as `seen`, and whether the list contains it."""
        ids, listed_ids = self.ids(pairs), self.ids(among)
        indices = torch.searchsorted(listed_ids, ids).clamp(max=len(among) - 1)
        return indices, listed_ids[indices] == ids

    def vectors(self, at_least: int = 0) -> tuple[Tensor, Tensor]:
        """The attribute vectors [A, W] and object vectors [O, W], with the sources concatenated.

        They are padded with zeros to the width `at_least`.
        """
        attrs = np.hstack([source.attrs for source in self.semantics])
        objs = np.hstack([source.objs for source in self.semantics])
        device, padding = self.seen.attrs.device, ((0, 0), (0, max(at_least - attrs.shape[1], 0)))
        attrs, objs = np.pad(attrs, padding), np.pad(objs, padding)
        return torch.from_numpy(attrs).to(device), torch.from_numpy(objs).to(device)
