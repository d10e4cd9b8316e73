"""A transformer block, and helpers for image token sequences."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from czsl_bench.backbones.towers import Features
from czsl_bench.models.context import Context
from czsl_bench.nn.layers import Dropout, QuickGelu
from czsl_bench.utils.errors import BenchError


def token_width(context: Context) -> int:
    (width,) = context.shapes["pooled"]
    if context.shapes["patches"][-1] != width:
        raise BenchError("This method needs patches as wide as the pooled features, as in a ViT.")
    return width


def tokens(features: Features) -> Tensor:
    """[B, 1 + N, D]: the pooled feature, then the patches."""
    return torch.cat([features["pooled"][:, None], features["patches"]], 1)


class Attention(nn.Module):
    """Multi-head attention with head width 64. Keys have no bias: the softmax would cancel it."""

    def __init__(self, width: int, bias: bool = True, dropout: float = 0.0) -> None:
        super().__init__()
        self.query, self.value = nn.Linear(width, width, bias), nn.Linear(width, width, bias)
        self.key, self.out = nn.Linear(width, width, False), nn.Linear(width, width)
        self.heads, self.dropout = max(width // 64, 1), dropout

    def split(self, x: Tensor) -> Tensor:
        """Reshape [B, n, D] to [B, heads, n, 64]."""
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        """Attend from queries `x` [B, n, D] to `memory` [B, N, D], giving [B, n, D]."""
        queries, dropout = self.split(self.query(x)), self.dropout * self.training
        if x.shape[1] == 1:
            return self.out(self._attend_single_query(queries[:, :, 0], memory, dropout))
        keys, values = self.split(self.key(memory)), self.split(self.value(memory))
        attended = F.scaled_dot_product_attention(queries, keys, values, dropout_p=dropout)
        return self.out(attended.transpose(1, 2).flatten(2))

    def _attend_single_query(self, queries: Tensor, memory: Tensor, dropout: float) -> Tensor:
        """Project the query and the attended vector, which is cheaper than every memory token."""
        shape = self.heads, queries.shape[2], -1
        projected = torch.einsum("bhd,hdw->bhw", queries, self.key.weight.view(shape))
        weights = F.dropout((projected @ memory.mT / shape[1] ** 0.5).softmax(2), dropout)
        attended = torch.einsum("bhw,hdw->bhd", weights @ memory, self.value.weight.view(shape))
        if self.value.bias is not None:
            bias = self.value.bias.view(self.heads, -1)
            attended = attended + weights.sum(2, keepdim=True) * bias
        return attended.flatten(1)[:, None]


class AttentionBlock(nn.Module):
    """Pre-norm residual attention and MLP. The defaults match CLIP's block."""

    def __init__(
        self,
        width: int,
        cross: bool = False,
        activation: Callable[[], nn.Module] = QuickGelu,
        bias: bool = True,
        dropout: float = 0.0,
        branch_dropout: float = 0.0,
    ) -> None:
        """With `cross`, `memory` has a separate layer norm. `dropout` applies to the MLP's hidden
        layer, and `branch_dropout` to the attention weights and the MLP's output."""
        super().__init__()
        self.norm, self.memory_norm = nn.LayerNorm(width), nn.LayerNorm(width) if cross else None
        self.attention = Attention(width, bias, branch_dropout)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            activation(),
            Dropout(dropout),
            nn.Linear(4 * width, width),
            Dropout(branch_dropout),
        )

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        """`x` needs to contain only the tokens whose output is used."""
        x = x + self.attention(self.norm(x), (self.memory_norm or self.norm)(memory))
        return x + self.mlp(x)
