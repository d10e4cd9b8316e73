"""Counts the bytes that torch allocates. Unlike the process's peak memory, the count is exact."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class AllocationCounter(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.total = self.largest = 0

    def __torch_dispatch__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        inputs, outputs = (
            {
                t.untyped_storage().data_ptr(): t.untyped_storage().nbytes()
                for t in tree_leaves(tree)
                if isinstance(t, Tensor) and not t.is_sparse
            }
            for tree in ((args, kwargs), result)
        )
        for address in outputs.keys() - inputs.keys():
            self.total += outputs[address]
            self.largest = max(self.largest, outputs[address])
        return result
