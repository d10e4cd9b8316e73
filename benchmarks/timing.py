"""Interleaved timing of two workloads, which cancels drift in the machine's speed."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

Workload = Callable[[], object]


def measure_seconds(workload: Workload, repeat_count: int = 1) -> float:
    start = perf_counter()
    for _ in range(repeat_count):
        workload()
    return (perf_counter() - start) / repeat_count


def compare_workloads(
    workload: Workload, baseline: Workload, round_count: int = 5
) -> tuple[float, float]:
    """The median seconds of each, after a warm-up. A round repeats each for about 0.5 s or more."""
    workloads = workload, baseline
    repeat_counts = [max(int(0.5 / measure_seconds(function)), 1) for function in workloads]
    rounds = [
        list(map(measure_seconds, workloads, repeat_counts, strict=True))
        for _ in range(round_count)
    ]
    return median(times[0] for times in rounds), median(times[1] for times in rounds)


def format_speedup(label: str, seconds: float, baseline_seconds: float, target: float) -> str:
    ratio = baseline_seconds / seconds
    times = f"{seconds * 1e3:,.1f} ms against {baseline_seconds * 1e3:,.0f} ms"
    return format_result(label, f"{times}, {ratio:.1f}× faster", f"{target}×", ratio >= target)


def format_result(label: str, measurements: str, target: str, is_met: bool) -> str:
    return f"{label}: {measurements} (target {target}: {'met' if is_met else 'MISSED'})"
