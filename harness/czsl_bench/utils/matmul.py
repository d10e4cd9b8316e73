"""Large float32 products on a CPU go through oneDNN: on AMD, up to twice as fast as MKL."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, as a oneDNN convolution where that is faster. Its backward pass gains little."""
    is_large = x.numel() * len(weight) > 1 << 26 and weight.ndim == 2
    if not (is_large and x.is_cpu and x.dtype == torch.float32) or torch.is_grad_enabled():
        return F.linear(x, weight, bias)
    pixels = x.contiguous().view(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)  # Channels-last.
    return F.conv2d(pixels, weight[..., None, None], bias)[0, ..., 0].T.unflatten(0, x.shape[:-1])


class FasterLinear(TorchFunctionMode):
    """A context in which calls of `F.linear` go to `linear`."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return linear(*args) if func is F.linear and not kwargs else func(*args, **(kwargs or {}))
