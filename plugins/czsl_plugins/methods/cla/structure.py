"""The similarities between classes in one space, and the weights that fuse several spaces."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from czsl_bench.nn import median_gap, squared_distances


def compute_similarity(x: Tensor, y: Tensor, sharpness: Tensor) -> Tensor:
    """The numerator of Eq. 6, with Σ⁻¹ = sharpness · I in Eq. 7."""
    return squared_distances(x, y).mul_(-sharpness).exp_()


def compute_seen_structure(spaces: Sequence[Tensor], sigma: float) -> tuple[Tensor, Tensor, Tensor]:
    """Return each space's sharpness and Eq. 6 denominator, and W_s⁺, from seen class vectors."""
    class_count = len(spaces[0])
    sharpness, totals = spaces[0].new_empty(2, len(spaces))
    fused = spaces[0].new_zeros(class_count, class_count)
    for index, vectors in enumerate(spaces):
        distances = squared_distances(vectors, vectors)
        sharpness[index] = sigma / median_gap(distances)
        totals[index] = distances.mul_(-sharpness[index]).exp_().sum()
        fused += distances.div_(totals[index] * len(spaces))  # Eq. 12, with β = 1 / (M + 1)
    return sharpness.clone(), totals.clone(), torch.linalg.pinv(fused, rtol=1e-10, hermitian=True)


def solve_fusion_weights(w_u: Tensor, w_su: Tensor, delta: float) -> Tensor:
    """γ of Eq. 14, from each space's W_u and W_su. The visual space is the last."""
    u, su = w_u.flatten(1), w_su.flatten(1)
    signs = u.new_tensor([1] * (len(u) - 1) + [-1])
    gram = (u @ u.T + delta * su @ su.T) * signs.outer(signs)
    return u.new_tensor(minimise_on_simplex(gram.cpu().numpy()))


def minimise_on_simplex(gram: np.ndarray) -> np.ndarray:
    """Return the exact minimiser of γᵀGγ subject to γ ≥ 0 and Σγ = 1.

    With G = RᵀR, it is the u ≥ 0 that minimises |Ru|² + (Σu − 1)², divided by its sum.
    """
    values, vectors = np.linalg.eigh(gram / gram.trace())
    root = np.sqrt(values.clip(min=0))[:, None] * vectors.T
    solution, _ = nnls(np.vstack([root, np.ones(len(gram))]), np.eye(len(gram) + 1)[-1])
    return solution / solution.sum()
