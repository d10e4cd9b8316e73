"""`--tune`. It changes the image tower by the same means that any method may use."""

from typing import Any

from torch import Tensor, nn

from czsl_bench.backbones.towers import ImageTower
from czsl_bench.data.constants import Tuning
from czsl_bench.utils.errors import BenchError


class Adapter(nn.Module):
    """A scaled bottleneck that starts as zero, as in AdaptFormer (Chen et al., 2022) and Troika."""

    def __init__(self, width: int, bottleneck: int = 64, dropout: float = 0.1) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(width, bottleneck), nn.Linear(bottleneck, width)
        self.dropout = nn.Dropout(dropout)
        for parameter in (self.down.bias, self.up.weight, self.up.bias):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        return 0.1 * self.up(self.dropout(self.down(x).relu()))


class _BranchStart(nn.Module):
    """Wraps the first module of a residual branch, and passes its input to the `_BranchEnd`."""

    def __init__(self, module: nn.Module, inputs: list[Tensor]) -> None:
        super().__init__()
        self.module, self.inputs = module, inputs

    def forward(self, x: Tensor) -> Tensor:
        self.inputs.append(x)
        return self.module(x)


class _BranchEnd(nn.Module):
    """Wraps the last module of a residual branch, and adds an adapter of the branch's input."""

    def __init__(self, module: nn.Module, inputs: list[Tensor], adapter: Adapter) -> None:
        super().__init__()
        self.module, self.inputs, self.adapter = module, inputs, adapter

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x) + self.adapter(self.inputs.pop())


class _AdaptedBlock(nn.Module):
    """Wraps a block without known branches, and adds an adapter of its output."""

    def __init__(self, module: nn.Module, channel_axis: int, adapter: Adapter) -> None:
        super().__init__()
        self.module, self.channel_axis, self.adapter = module, channel_axis, adapter

    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        x = self.module(*args, **kwargs)
        axis = self.channel_axis if x.ndim == 4 else -1
        return x + self.adapter(x.movedim(axis, -1)).movedim(-1, axis)


def apply_fine_tuning(tower: ImageTower, tuning: Tuning) -> nn.Module:
    """Change the tower, and return its trainable modules."""
    if tuning == "frozen":
        return nn.ModuleList()
    if not list(tower.parameters()):
        raise BenchError("Ready features cannot be tuned. Add --tune frozen.")
    if tuning == "full":
        return tower.requires_grad_(True)
    if not tower.block_names:
        raise BenchError("This backbone has no blocks to put adapters in. Try --tune full.")
    shapes = tower.infer_shapes([f"block{index}" for index in range(len(tower.block_names))])
    adapters = nn.ModuleList()
    for name, (*_, width) in zip(tower.block_names, shapes.values(), strict=True):
        block = tower.get_submodule(name)
        for first, last in tower.branches:
            adapters.append(adapter := Adapter(width))
            inputs: list[Tensor] = []
            block.set_submodule(first, _BranchStart(block.get_submodule(first), inputs))
            block.set_submodule(last, _BranchEnd(block.get_submodule(last), inputs, adapter))
        if not tower.branches:
            adapters.append(adapter := Adapter(width))
            tower.set_submodule(name, _AdaptedBlock(block, tower.channel_axis, adapter))
    return adapters
