"""A run that shares its cores with other processes."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

from benchmarks import generated
from benchmarks.context import BenchmarkContext
from benchmarks.timing import format_result
from czsl_bench.results import Store

RUN = "run --method compcos --backbone tiny --semantics random --setting cw --set epochs=10"


def measure_contention(benchmark: BenchmarkContext) -> Iterator[str]:
    """The fit time of `run` beside a busy loop on half of the cores, over its time alone."""
    dataset = generated.write_image_dataset(
        Path(benchmark.temp_directory, "contention"), 5000, 10, 10
    )
    process_count = max(torch.get_num_threads() // 2, 1)
    command = [sys.executable, "-m", "czsl_bench", *RUN.split(), "--device", "cpu"]

    def time_fit(busy_count: int) -> float:
        with ExitStack() as stack:
            results_directory = stack.enter_context(TemporaryDirectory())
            for _ in range(busy_count):
                loop = subprocess.Popen([sys.executable, "-c", "while True: pass"])
                stack.callback(stack.enter_context(loop).kill)
            environment = os.environ | {
                "CZSL_BENCH_HOME": results_directory,
                "CZSL_BENCH_CACHE": benchmark.temp_directory,
            }
            subprocess.run(
                [*command, "--dataset", dataset], env=environment, capture_output=True, check=True
            )
            (summary,) = Store(Path(results_directory)).list_summaries()
            return summary.stages["fit"].seconds

    rounds = [(time_fit(0), time_fit(process_count)) for _ in range(3)]
    idle_seconds, busy_seconds = map(median, zip(*rounds, strict=True))
    ratio = busy_seconds / idle_seconds
    measurements = f"{busy_seconds:.1f} s against {idle_seconds:.1f} s alone, {ratio:.1f}× slower"
    yield format_result("CompCos with half of the cores busy", measurements, "2×", ratio <= 2)
