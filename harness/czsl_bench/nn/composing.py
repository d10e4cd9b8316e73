"""Composition of primitive vectors into pair vectors, and averaging by primitive."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from czsl_bench.models.context import Context, Pairs
from czsl_bench.nn.layers import dot, unit


class Sums(NamedTuple):
    """Pair vectors stored as an attribute term plus an object term, and never materialised."""

    parts: Tensor  # [A + O, W]
    attr_rows: Tensor  # [n]
    obj_rows: Tensor
    lengths: Tensor

    def meet(self, images: Tensor) -> Tensor:
        """[A + O, B]: products of `parts` with normalised `images` [B, W], for `cosines`."""
        return dot(self.parts, unit(images))

    def cosines(self, met: Tensor, columns: slice = slice(None)) -> Tensor:
        """[B, n]"""
        attrs, objs = (met.index_select(0, indices[columns]) for indices in self[1:3])
        return ((attrs + objs) / self.lengths[columns, None]).T


class LinearComposer(nn.Module):
    """Learnt word vectors, and a linear layer over [attribute, object]."""

    def __init__(self, context: Context, at_least: int) -> None:
        super().__init__()
        self.attrs, self.objs = map(nn.Parameter, context.vectors(at_least))
        self.width, self._get_pair_ids = self.attrs.shape[1], context.ids
        self.layer = nn.Linear(2 * self.width, self.width)

    def forward(self, pairs: Pairs) -> Sums:
        attr_weight, obj_weight = self.layer.weight.chunk(2, dim=1)
        attrs, objs = dot(self.attrs, attr_weight) + self.layer.bias, dot(self.objs, obj_weight)
        squares = attrs.square().sum(1, keepdim=True) + objs.square().sum(1) + 2 * dot(attrs, objs)
        norms = squares.flatten().index_select(0, self._get_pair_ids(pairs)).clamp(min=1e-12).sqrt()
        return Sums(torch.cat([attrs, objs]), pairs.attrs, len(attrs) + pairs.objs, norms)


def by_primitive(values: Tensor, context: Context) -> tuple[Tensor, Tensor]:
    """Average `values` [S, ...] of the seen pairs by attribute and by object; 0 if no pair."""

    def average_groups(groups: Tensor, group_count: int) -> Tensor:
        sums = values.new_zeros(group_count, *values.shape[1:]).index_add(0, groups, values)
        counts = values.new_zeros(group_count).index_add(0, groups, values.new_ones(len(groups)))
        return sums / counts.clamp(min=1).view(-1, *[1] * (values.ndim - 1))

    seen, vocabulary = context.seen, context.vocabulary
    attr_means = average_groups(seen.attrs, len(vocabulary.attrs))
    return attr_means, average_groups(seen.objs, len(vocabulary.objs))
