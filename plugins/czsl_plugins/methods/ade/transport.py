"""Earth mover's (EMD) similarity between the cross-attention maps of two images."""

import math

import numpy as np
import ot
import torch
from torch import Tensor
from torch.nn import functional as F


def compute_emd_similarity(forward: Tensor, reverse: Tensor) -> Tensor:
    """Return the batch mean, from attention maps [B, 1 + N, 1 + N] with the class token first.

    The mass of a patch is the attention that it receives from the other image's class token. The
    flow is exact, and is treated as a constant in the gradient.
    """
    if forward.shape[1] > 100:
        forward, reverse = (_pool_patches(_pool_patches(maps).mT).mT for maps in (forward, reverse))
    gains = (forward[:, 1:, 1:] + reverse[:, 1:, 1:].mT) / 2
    sources, sinks = (_normalise_masses(maps[:, 0, 1:]) for maps in (reverse, forward))
    costs = gains.detach().neg().add(gains.detach().max()).double().contiguous().cpu().numpy()
    problems = zip(sources, sinks, costs, strict=True)
    flows = [ot.emd(*problem, center_dual=False) for problem in problems]
    return gains.shape[1] * (torch.from_numpy(np.stack(flows)).to(gains) * gains).sum((1, 2)).mean()


def _normalise_masses(weights: Tensor) -> np.ndarray:
    masses = F.normalize(weights.detach().double(), p=1) + 1e-5
    return F.normalize(masses, p=1).cpu().numpy()


def _pool_patches(maps: Tensor) -> Tensor:
    """Average the last axis over 2×2 windows of patches."""
    side = math.isqrt(maps.shape[2] - 1)
    patches = F.avg_pool2d(maps[..., 1:].unflatten(2, (side, side)), 2)
    return torch.cat([maps[..., :1], patches.flatten(2)], 2)
