"""The argument of every benchmark case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from benchmarks.timing import Workload
from czsl_bench import Runtime


@dataclass(frozen=True)
class BenchmarkContext:
    runtime: Runtime
    baselines: Mapping[str, Callable[..., Workload]]
    dataset: str | None
    temp_directory: str

    def select_target(self, with_bfloat16: float, without_bfloat16: float) -> float:
        return with_bfloat16 if self.runtime.precision == "bfloat16" else without_bfloat16
