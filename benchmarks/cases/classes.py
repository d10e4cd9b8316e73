"""Class-level methods."""

from collections.abc import Iterator

import numpy as np

from benchmarks.context import BenchmarkContext
from benchmarks.timing import compare_workloads, format_speedup
from czsl_bench import Examples, Vocabulary
from czsl_bench.features.sources import ArraySource
from czsl_bench.nn import Moments, unit
from czsl_plugins.methods.cla import ClaConfig
from czsl_plugins.methods.cla.model import solve_encoder


def measure_sylvester_solver(benchmark: BenchmarkContext) -> Iterator[str]:
    """CLA's encoder for each λ, from the features of CUB's 7,057 images of 150 seen classes."""
    features = np.random.default_rng(0).random((7057, 1024), np.float32)
    labels, lams = np.arange(7057) % 150, list(ClaConfig.search_space["lam"])
    source = ArraySource({"pooled": features}, benchmark.runtime)
    vocabulary = Vocabulary.of_classes([""] * 150)
    examples = Examples(source, labels, np.arange(150), vocabulary, benchmark.runtime)

    def solve_encoders() -> None:
        moments = Moments.measure(examples, unit)
        for lam in lams:
            solve_encoder(moments, lam)

    baseline = benchmark.baselines["sylvester"](features, labels, lams)
    times = compare_workloads(solve_encoders, baseline, round_count=3)
    yield format_speedup(f"{len(lams)} values of λ, 1,024 dimensions", *times, 15)
