"""A faster form of the activation in OpenAI's CLIP."""

from typing import Any

import torch
from open_clip.transformer import QuickGELU
from torch import nn


@torch.no_grad()
def fold_quick_gelu(tower: nn.Module) -> None:
    """Replace x·σ(1.702x) by silu(1.702x) / 1.702, a single kernel, and fold 1.702 into weights."""
    modules: list[Any] = list(tower.modules())
    for mlp in modules:
        has_quick_gelu = isinstance(getattr(mlp, "gelu", None), QuickGELU)
        if has_quick_gelu and not any(parameter.requires_grad for parameter in mlp.parameters()):
            mlp.c_fc.weight.mul_(1.702)
            mlp.c_fc.bias.mul_(1.702)
            mlp.c_proj.weight.div_(1.702)
            mlp.gelu = nn.SiLU()
