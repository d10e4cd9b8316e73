"""The image and text towers that a backbone plugin implements."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from czsl_bench.backbones.views import VIEWS, crop_view
from czsl_bench.data.transforms import Preprocessing
from czsl_bench.utils.errors import BenchError, make_unknown_name_error
from czsl_bench.utils.runtime import Runtime

Features = Mapping[str, Tensor]
"""By name: `pooled` is [B, D]; `patches` and the inner layers `block0`, `block1`… are [B, N, C].

`depth25`, `depth50`, `depth75` and `depth100` are the blocks at that percentage of the depth.
Any of these [B, N, C] with `_mean` after its name is its mean over N.
`view0` to `view7` are `pooled` of fixed crops.
"""

Shapes = Mapping[str, tuple[int, ...]]
"""The shape of one image's features, by name."""

Prompt = tuple[int, ...]
"""Token ids, without start and end tokens. A negative id `~i` is row `i` of the soft tokens."""

PromptEncoder = Callable[[Tensor | None], Tensor]
"""Maps soft tokens [S, width], or None, to the prompts' `PromptOutput`."""

PromptOutput = Literal["unit", "raw", "states"]
"""Features [P, dim], normalised or raw; or the last block's states [P, L, width] of prompts of
equal length: those of the start token, the prompt, the end token and one padding token."""

DEPTHS = (25, 50, 75, 100)


class Tower(nn.Module, ABC):
    block_names: Sequence[str] = ()
    """The submodules that a method may wrap or replace, from input to output."""
    runtime = Runtime(torch.device("cpu"), "float32")

    def wrap_blocks(self, wrap: Callable[[nn.Module], nn.Module]) -> nn.ModuleList:
        """Replace each block with `wrap(block)`, and return the wrappers."""
        wrappers = nn.ModuleList(wrap(self.get_submodule(name)) for name in self.block_names)
        for name, wrapper in zip(self.block_names, wrappers, strict=True):
            self.set_submodule(name, wrapper)
        return wrappers

    def prepare_for_runtime(self, runtime: Runtime) -> None:
        """Cast the frozen matrices once. Autocast would cast them in every forward pass."""
        self.runtime = runtime
        for module in self.modules():
            parameters = list(module.parameters(recurse=False))
            is_attention = hasattr(module, "in_proj_bias")
            is_matmul = is_attention or isinstance(module, nn.Linear | nn.Conv2d)
            if is_matmul and not any(parameter.requires_grad for parameter in parameters):
                for parameter in parameters:
                    parameter.data = parameter.data.to(runtime.dtype)


class ImageTower(Tower):
    preprocessing: Preprocessing
    branches: Sequence[tuple[str, str]] = ()
    """The first and the last submodule of each residual branch of a transformer block."""
    channel_axis = 1
    """The channel axis of a block's output, if that is a feature map."""

    @abstractmethod
    def forward(self, images: Tensor) -> Features:
        """`pooled` and `patches` of normalised images [B, 3, H, W]."""

    def as_tokens(self, output: Tensor) -> Tensor:
        """[B, N, C] from a block's output."""
        return output.movedim(self.channel_axis, -1).flatten(1, 2) if output.ndim == 4 else output

    def list_feature_names(self) -> set[str]:
        token_names = ["patches", *self._map_features_to_blocks()]
        return {"pooled", *token_names, *(f"{name}_mean" for name in token_names), *VIEWS}

    def encode(self, pixels: Tensor, names: Collection[str]) -> Features:
        """The features with these names, of uint8 pixels [B, H, W, 3]."""
        for name in set(names) - self.list_feature_names():
            raise make_unknown_name_error("feature", name, self.list_feature_names())
        blocks, images = self._map_features_to_blocks(), self._normalise_pixels(pixels)
        bases = {name: name.removesuffix("_mean") for name in names}
        features: dict[str, Tensor] = {}

        def save_output(name: str, _block: nn.Module, _inputs: Any, output: Tensor) -> None:
            features[name] = self.as_tokens(output)

        with self.runtime.autocast():
            for name in VIEWS.keys() & names:
                features[name] = self(crop_view(images, name))["pooled"]
            with ExitStack() as hooks:
                for name in blocks.keys() & bases.values():
                    block = self.get_submodule(blocks[name])
                    hooks.enter_context(block.register_forward_hook(partial(save_output, name)))
                features |= self(images) if set(names) - VIEWS.keys() else {}
        return {
            name: features[name] if base == name else features[base].mean(1, dtype=torch.float32)
            for name, base in bases.items()
        }

    def project(self, states: Tensor) -> Tensor:
        """Apply the layers that follow the last block to a class token [..., C]."""
        raise BenchError(
            "This method needs an image tower with a class token, such as CLIP's ViTs."
        )

    @torch.no_grad()
    def infer_shapes(self, names: Collection[str]) -> Shapes:
        device = next(self.parameters()).device
        dummy_input = torch.zeros(1, *self.preprocessing.crop, 3, dtype=torch.uint8, device=device)
        return {name: tuple(x.shape[1:]) for name, x in self.encode(dummy_input, names).items()}

    def prepare_for_runtime(self, runtime: Runtime) -> None:
        super().prepare_for_runtime(runtime)
        self.to(memory_format=torch.channels_last)

    def _map_features_to_blocks(self) -> dict[str, str]:
        blocks = self.block_names
        indices = {f"depth{depth}": math.ceil(len(blocks) * depth / 100) - 1 for depth in DEPTHS}
        indices |= {f"block{index}": index for index in range(len(blocks))}
        return {name: blocks[index] for name, index in indices.items() if blocks}

    def _normalise_pixels(self, pixels: Tensor) -> Tensor:
        mean, std = 255 * torch.tensor([self.preprocessing.mean, self.preprocessing.std])
        mean, std = (value.to(pixels.device, non_blocking=True) for value in (mean, std))
        return pixels.float().sub_(mean).div_(std).permute(0, 3, 1, 2)  # Stays channels-last.


class TextTower(Tower):
    dim: int
    """The size of its features, and of the image tower's `pooled`."""
    width: int
    """The size of its token embeddings."""
    logit_scale: float

    @abstractmethod
    def tokenize(self, text: str) -> Prompt:
        """The token ids of `text`."""

    @abstractmethod
    def embed(self, pieces: Prompt) -> Tensor:
        """[len(pieces), width]: the token embeddings that initialise soft tokens."""

    @abstractmethod
    def encoder(self, prompts: Sequence[Prompt], output: PromptOutput = "unit") -> PromptEncoder:
        """Plan the computation of these prompts once. The result is differentiable and reusable."""

    @abstractmethod
    def project(self, states: Tensor) -> Tensor:
        """Apply the layers that follow the last block to the end token's state [..., width]."""
