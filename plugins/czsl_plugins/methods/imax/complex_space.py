"""Sections 3.6 and 3.8: similarity in complex space, and the pseudo-labels of APD.

A pair's embedding is p = t_obj + i·t_attr. It is never built: its product with z = r + i·m is a
term for the object plus a term for the attribute.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from czsl_bench import Pairs
from czsl_bench.nn import dot


@dataclass(frozen=True)
class Complex:
    """Objects are the real and attributes the imaginary part. Prototypes are [O, D] and [A, D]."""

    real: Tensor
    imag: Tensor


@dataclass(frozen=True)
class Similarity:
    """ρs − ρp (Eq. 16–19) between B complex vectors and any pair, stored as additive terms."""

    by_attr: Tensor
    by_obj: Tensor
    attr_square: Tensor
    obj_square: Tensor

    @classmethod
    def from_vectors(cls, z: Complex, prototypes: Complex, phase: bool = True) -> Self:
        """Without `phase`, ρs alone."""
        norm = (z.real.square() + z.imag.square()).sum(1, keepdim=True).clamp(min=1e-24).sqrt()
        r, m = z.real / norm, z.imag / norm
        # ρs = r·t_obj + m·t_attr, and ρp = m·t_obj − r·t_attr.
        attr_query, obj_query = (m + r, r - m) if phase else (m, r)
        squares = prototypes.imag.square().sum(1), prototypes.real.square().sum(1)
        return cls(dot(prototypes.imag, attr_query), dot(prototypes.real, obj_query), *squares)

    def score_pairs(self, pairs: Pairs) -> Tensor:
        """[B, len(pairs)]. The terms are [A, B] and [O, B], since rows are faster to gather."""
        attrs, objs = pairs.attrs, pairs.objs
        square = self.attr_square.index_select(0, attrs) + self.obj_square.index_select(0, objs)
        product = self.by_attr.index_select(0, attrs).add_(self.by_obj.index_select(0, objs))
        return (product * square.clamp(min=1e-24).rsqrt()[:, None]).T


@torch.no_grad()
def compute_pseudo_labels(
    prototypes: Complex, labels: Pairs, unseen: Pairs, epsilon: float
) -> Tensor:
    """μ [B, len(unseen)]: a distribution over the unseen pairs for each image's seen pair."""
    p_seen = Complex(prototypes.real[labels.objs], prototypes.imag[labels.attrs])
    rho_s = Similarity.from_vectors(p_seen, prototypes, phase=False)
    k = rho_s.score_pairs(unseen).argmax(1)  # Eq. 21
    y_k = unseen[k]
    has_affinity = (unseen.attrs[:, None] == y_k.attrs) | (unseen.objs[:, None] == y_k.objs)
    neighbour_count = has_affinity.sum(0) - 1  # K − 1
    mu = has_affinity * (epsilon / neighbour_count.clamp(min=1))  # Eq. 22, 23
    mu = mu.T.to(prototypes.real.dtype)
    return mu.scatter_(1, k[:, None], (1 - epsilon * (neighbour_count > 0))[:, None].to(mu.dtype))
