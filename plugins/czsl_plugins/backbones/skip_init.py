"""Skips weight initialisation for a network whose weights are all loaded afterwards."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor
from torch.nn import init
from torch.overrides import TorchFunctionMode

_INITS = {Tensor.uniform_, Tensor.normal_, init.uniform_, init.normal_, init.kaiming_uniform_}


class SkipInit(TorchFunctionMode):
    """Skips the random initialisation of parameters, which is slower than loading them."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if func in _INITS and (tensor := args[0] if args else kwargs["tensor"]).requires_grad:
            return tensor
        return func(*args, **kwargs)
