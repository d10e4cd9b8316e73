"""Sections 3.3 and 3.4: extraction of object and attribute embeddings from image features.

Z^p is `patches` [B, HW, C], and Z^c is `pooled`. A 1×1 convolution is a linear layer on patches.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from czsl_bench.nn import Mlp, cosine, dot

SE_REDUCTION = 12

_CHUNK_ELEMENTS = {"cpu": 1 << 19, "cuda": 1 << 27}


class Decoupler(nn.Module):
    def compute_patch_weights(self, patches: Tensor, *inputs: Tensor) -> Tensor | None:
        """[B, HW]: the weight of each patch, given `forward`'s arguments. None if uniform."""
        return None


class Agv(Decoupler):
    """The attention-guided visual decoupler."""

    def __init__(self, pooled_dim: int, dim: int, spatial: bool, channel: bool) -> None:
        super().__init__()
        self.filter = nn.Linear(dim, 1, bias=False) if spatial else None
        self.norm = nn.BatchNorm1d(1) if spatial else nn.Identity()
        self.se_block = Mlp(pooled_dim, max(dim // SE_REDUCTION, 1), dim) if channel else None

    def compute_patch_weights(self, patches: Tensor, *inputs: Tensor) -> Tensor | None:
        if self.filter is None:
            return None
        return self.norm(self.filter(patches).mT).sigmoid()[:, 0]  # Eq. 1

    def forward(self, patches: Tensor, pooled: Tensor) -> Tensor:
        with torch.autocast(patches.device.type, enabled=False):  # A cast would cost more.
            if (a_sp := self.compute_patch_weights(patches)) is None:
                z = patches.mean(1)
            else:
                z = (a_sp[:, None] @ patches)[:, 0] / patches.shape[1]  # Eq. 2
        if self.se_block is None:
            return z
        a_ch = self.se_block(pooled).sigmoid()  # Eq. 3
        return z * a_ch + z  # Eq. 4


class Oga(Decoupler):
    """Object-guided attribute extraction."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.filter = nn.Linear(dim, dim, bias=False)

    def forward(self, patches: Tensor, z_o: Tensor, p_o: Tensor) -> Tensor:
        weights = cosine(z_o, p_o).softmax(1).detach()  # Eq. 5: [B, O]
        filtered = self.filter(patches) if self.training else dot(patches, self.filter.weight)
        return compute_weighted_deviation(filtered, p_o, weights)

    def compute_patch_weights(self, patches: Tensor, *inputs: Tensor) -> Tensor:
        """Each patch's term of Eq. 6, its distance from the objects, under Eq. 5's weights."""
        z_o, p_o = inputs
        distances = torch.cdist(self.filter(patches), p_o[None]) / p_o.shape[1] ** 0.5
        return (distances @ cosine(z_o, p_o).softmax(1)[..., None])[..., 0]


def compute_weighted_deviation(patches: Tensor, p_o: Tensor, weights: Tensor) -> Tensor:
    """Eq. 6 and 7 without the HW axis: the mean of (z − p)² is Var(z) + (mean(z) − p)²."""
    mean, variance = _Moments.apply(patches, p_o.dtype)
    variance = variance.clamp(min=1e-12)  # The root has no gradient at 0.
    return _WeightedRoots.apply(mean, variance, p_o, weights[:, None]).squeeze(1)


class _Moments(torch.autograd.Function):
    """The mean and the variance [B, 1, D] over patches, with a quarter of autograd's passes."""

    @staticmethod
    def forward(ctx: Any, patches: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        centred, ctx.dtype = patches.to(dtype, copy=True), patches.dtype
        mean = centred.mean(1, keepdim=True)
        ctx.save_for_backward(centred.sub_(mean))
        return mean, (centred * centred).mean(1, keepdim=True)  # Several times faster than `var`.

    @staticmethod
    def backward(ctx: Any, d_mean: Tensor, d_variance: Tensor) -> tuple[Tensor, None]:
        (centred,) = ctx.saved_tensors
        patch_count = centred.shape[1]
        d_patches = (centred * (2 / patch_count * d_variance)).add_(d_mean / patch_count)
        return d_patches.to(ctx.dtype), None


class _WeightedRoots(torch.autograd.Function):
    """Σ_o w·σ, where σ = √(variance + (mean − p)²) is [B, O, D].

    Autograd would save several tensors of that size. Here both passes process chunks of images in
    two reused buffers.
    """

    @staticmethod
    def forward(ctx: Any, mean: Tensor, variance: Tensor, p_o: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(mean, variance, p_o, weights)
        result = torch.empty_like(mean)
        for chunk, _, sigma in _iter_deviations(mean, variance, p_o):
            torch.bmm(weights[chunk], sigma, out=result[chunk])  # Eq. 7
        return result

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        mean, variance, p_o, weights = ctx.saved_tensors
        d_mean, d_variance, d_p = (torch.zeros_like(x) for x in (mean, variance, p_o))
        for chunk, offset, sigma in _iter_deviations(mean, variance, p_o):
            slope = torch.div(d_output[chunk], sigma, out=sigma).mul_(weights[chunk].mT)
            d_variance[chunk] = slope.sum(1, keepdim=True) / 2
            d_mean[chunk] = offset.mul_(slope).sum(1, keepdim=True)
            d_p -= offset.sum(0)
        return d_mean, d_variance, d_p, None  # Eq. 5's weights are detached.


def _iter_deviations(
    mean: Tensor, variance: Tensor, p_o: Tensor
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yield slices of the batch, with their mean − p and their σ (Eq. 6)."""
    chunk_size = min(max(_CHUNK_ELEMENTS[mean.device.type] // p_o.numel(), 1), len(mean))
    buffers = p_o.new_empty(2, chunk_size, *p_o.shape)
    for start in range(0, len(mean), chunk_size):
        chunk = slice(start, start + chunk_size)
        offset, sigma = buffers[:, : len(mean[chunk])]
        torch.sub(mean[chunk], p_o, out=offset)
        yield chunk, offset, torch.addcmul(variance[chunk], offset, offset, out=sigma).sqrt_()


class AveragePool(Decoupler):
    """The replacement for AGV or OGA in the ablations of Tables 6 and 7."""

    def __init__(self, mlp: nn.Module) -> None:
        super().__init__()
        self.mlp = mlp

    def forward(self, patches: Tensor, *_unused: Tensor) -> Tensor:
        return self.mlp(patches.mean(1))
