"""Pair feasibility and feasibility margins, from a model's primitive vectors."""

import torch
from torch import Tensor

from czsl_bench.models.context import Pairs
from czsl_bench.protocol.feasibility import compute_feasibility_scores


def feasibility(attrs: Tensor, objs: Tensor, seen: Pairs, pairs: Pairs) -> Tensor:
    """[n]: the open-world filter's score of `pairs`, from these vectors [A, D] and [O, D]."""
    arrays = (tensor.detach().cpu().numpy() for tensor in (attrs, objs, seen.attrs, seen.objs))
    return torch.from_numpy(compute_feasibility_scores(*arrays)).to(attrs)[pairs.attrs, pairs.objs]


def margins(unseen: Tensor, seen: int, epoch: int, warm_up: int, margin: float) -> Tensor:
    """Return cosine margins for `seen` seen pairs, then for the feasibility scores `unseen`.

    As in CompCos, the margin is proportional to feasibility. Epoch 1 masks the unseen pairs.
    """
    progress = min((epoch - 1) / warm_up, 1)
    offsets = -margin * progress * unseen if progress else torch.full_like(unseen, -10)
    return torch.cat([offsets.new_zeros(seen), offsets])
