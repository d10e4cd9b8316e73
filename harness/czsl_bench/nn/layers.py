"""MLPs, and similarities that stay in float32 under autocast."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench.models.context import Pairs
from czsl_bench.utils.matmul import linear


def unit(x: Tensor) -> Tensor:
    return F.normalize(_promote_to_float32(x), dim=-1)


def dot(x: Tensor, y: Tensor) -> Tensor:
    """[B, n] from [B, D] and [n, D]. A temperature would magnify the error of half precision."""
    with torch.autocast(x.device.type, enabled=False):
        return linear(_promote_to_float32(x), _promote_to_float32(y))


def cosine(x: Tensor, y: Tensor) -> Tensor:
    return dot(unit(x), unit(y))


def _promote_to_float32(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


class Dropout(nn.Dropout):
    """Takes four mask values from each 64-bit random draw: torch's mask is slow on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and 0 < self.p < 1):
            return super().forward(x)
        draws = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(1 << 63), None)
        mask = draws.view(torch.int16)[: x.numel()].view(x.shape) >= int(65536 * self.p) - 32768
        return x * mask.view(torch.uint8).to(x.dtype).div_(1 - self.p)


class QuickGelu(nn.Module):
    """x·σ(1.702x), the activation of OpenAI's CLIP."""

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(1.702 * x).div_(1.702)


def perceptron(*widths: int, norm: bool = False, dropout: float = 0.0) -> nn.Sequential:
    """Linear layers of these `widths`, separated by layer norm (if `norm`), ReLU and dropout."""
    layers: list[nn.Module] = [nn.Linear(widths[0], widths[1])]
    for input_dim, output_dim in pairwise(widths[1:]):
        layers += [nn.LayerNorm(input_dim)] * norm
        layers += [nn.ReLU(), Dropout(dropout), nn.Linear(input_dim, output_dim)]
    return nn.Sequential(*layers)


class Mlp(nn.Module):
    """Two linear layers joined by a ReLU. The output is float32."""

    def __init__(
        self, inputs: int, hidden: int, outputs: int, dropout: float = 0.0, batch_norm: bool = False
    ) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, hidden)
        self.rest = nn.Sequential(
            nn.BatchNorm1d(hidden) if batch_norm else nn.Identity(),
            nn.ReLU(),
            Dropout(dropout),
            nn.Linear(hidden, outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        return _promote_to_float32(self.rest(self.first(x)))


class PairMlp(nn.Module):
    """An `Mlp` of [attribute, object] whose first layer runs per primitive, not per pair."""

    def __init__(self, width: int, hidden: int, outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.mlp = Mlp(2 * width, hidden, outputs, dropout)

    def forward(self, attrs: Tensor, objs: Tensor, pairs: Pairs) -> Tensor:
        """[len(pairs), outputs] from the vectors of all attributes and all objects."""
        attr_weight, obj_weight = self.mlp.first.weight.chunk(2, dim=1)
        attrs, objs = F.linear(attrs, attr_weight, self.mlp.first.bias), F.linear(objs, obj_weight)
        outputs = [
            self.mlp.rest(F.embedding(chunk.attrs, attrs) + F.embedding(chunk.objs, objs))
            for chunk in pairs.chunks()
        ]
        return _promote_to_float32(torch.cat(outputs))
