"""The time and memory of each stage, for a run's record."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from czsl_bench.results.record import Cost
from czsl_bench.utils.runtime import Runtime


@contextmanager
def measure_stage(stages: dict[str, Cost], name: str, runtime: Runtime) -> Iterator[None]:
    """Add the block's time and peak memory to a stage. Resident memory is sampled at 20 Hz."""
    process, finished = psutil.Process(), threading.Event()
    peak = process.memory_info().rss

    def sample_memory() -> None:
        nonlocal peak
        while not finished.wait(0.05):
            peak = max(peak, process.memory_info().rss)

    if runtime.is_cuda:
        torch.cuda.init()
        torch.cuda.reset_peak_memory_stats(runtime.device)
    start = time.perf_counter()
    threading.Thread(target=sample_memory, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    gpu_peak = torch.cuda.max_memory_allocated(runtime.device) / 1e6 if runtime.is_cuda else None
    cost = Cost(
        seconds=time.perf_counter() - start,
        peak_memory_mb=max(peak, process.memory_info().rss) / 1e6,
        peak_gpu_memory_mb=gpu_peak,
    )
    stages[name] = stages.get(name, Cost()).add(cost)
