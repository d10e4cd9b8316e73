"""The device and the precision that a run computes in."""

import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor

from czsl_bench.utils.errors import BenchError, make_unknown_name_error
from czsl_bench.utils.matmul import FasterLinear
from czsl_bench.utils.progress import show_progress
from czsl_bench.utils.rng import fork_rng

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_LIBRARIES = ("czsl-bench", "torch", "torchvision", "open_clip_torch", "timm", "numpy", "pillow")


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str
    """The dtype of matrix products in the towers and in training. Scores are always float32."""

    @classmethod
    def choose(cls, device: str | None = None, precision: str | None = None) -> Self:
        """Default to CUDA if it is available, and to the device's fastest precision."""
        resolved = _resolve_device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        check_precision(precision)
        return cls(resolved, precision or _get_fastest_precision(resolved))

    @property
    def dtype(self) -> torch.dtype:
        return PRECISIONS[self.precision]

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Compute matrix products in `precision`, with the fastest available kernels."""
        is_reduced = self.dtype != torch.float32
        uses_default_linear = is_reduced or self.is_cuda or torch.is_grad_enabled()
        with (
            torch.autocast(self.device.type, self.dtype if is_reduced else None, is_reduced),
            nullcontext() if uses_default_linear else FasterLinear(),
        ):
            yield

    def send(self, array: NDArray[Any]) -> Tensor:
        """Copy `array` to the device without blocking."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.is_cuda else tensor

    def has_memory_for(self, byte_count: int) -> bool:
        """Whether that much takes under a third of the device's free memory."""
        if self.is_cuda:
            return 3 * byte_count < torch.cuda.mem_get_info(self.device)[0]
        return 3 * byte_count < psutil.virtual_memory().available

    def describe_hardware(self) -> str:
        if self.is_cuda:
            return torch.cuda.get_device_name(self.device)
        instructions = torch.backends.cpu.get_cpu_capability()
        return f"{_get_cpu_name()}, {instructions}, {torch.get_num_threads()} threads"


def check_precision(precision: str | None) -> None:
    if precision is not None and precision not in PRECISIONS:
        raise make_unknown_name_error("precision", precision, PRECISIONS)


@contextmanager
def create_runtime(device: str | None, precision: str | None) -> Iterator[Runtime]:
    """Show progress within the block, and restore the caller's random generators after it."""
    runtime = Runtime.choose(device, precision)
    with show_progress(), fork_rng(runtime.device):
        yield runtime


@cache
def get_library_versions() -> Mapping[str, str]:
    """Cached, so that they stay those of the loaded code if the environment is upgraded."""
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def _resolve_device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    match = re.fullmatch(r"cuda(?::(\d+))?", name)
    if match is None:
        raise make_unknown_name_error("device", name, ["cpu", "cuda", "cuda:N"])
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise BenchError(f"Cannot use {name}: torch finds {count} CUDA devices. Try --device cpu.")
    return torch.device("cuda", index)


def _get_fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bfloat16" if major >= 8 else "float16" if major == 7 else "float32"
    # Without the instructions for it, bfloat16 is several times slower than float32.
    return "bfloat16" if torch.cpu._is_avx512_bf16_supported() else "float32"


def _get_cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return match[1] if match else platform.processor() or platform.machine()
