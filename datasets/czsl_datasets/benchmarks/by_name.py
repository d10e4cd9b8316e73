"""Fetches and loads the standard benchmarks by name."""

from pathlib import Path

import czsl_bench
from czsl_bench import SPLITS, BenchError, CacheEntry, Dataset
from czsl_bench.data import COUNT_TOLERANCE
from czsl_bench.utils import get_file_state, log, make_unknown_name_error
from czsl_datasets import layout_detection, standard_layout
from czsl_datasets.benchmarks.identification import count_primitives
from czsl_datasets.benchmarks.registry import BENCHMARKS, Benchmark
from czsl_datasets.classes.by_name import fetch_class_benchmark
from czsl_datasets.classes.registry import CLASS_BENCHMARKS


def load_benchmark(name: str) -> Dataset:
    return layout_detection.read_dataset(fetch_dataset(name), benchmark_name=name)


def fetch_dataset(name: str) -> Path:
    """Return the directory of a standard benchmark, downloading it unless it is cached."""
    if name in CLASS_BENCHMARKS:
        return fetch_class_benchmark(name)
    if name not in BENCHMARKS:
        raise make_unknown_name_error("benchmark", name, [*BENCHMARKS, *CLASS_BENCHMARKS])
    benchmark, cached = BENCHMARKS[name], CacheEntry("datasets", name).directory
    if cached.is_dir():
        return cached
    if benchmark.download is None:
        if Path(name).is_dir():
            return Path(name).resolve()
        raise BenchError(
            f"{name} cannot be downloaded by a program. Get it through {benchmark.homepage} into a "
            f"directory named {name}, and give that directory's path, or link it at {cached}."
        )
    if Path(name).is_dir():
        log.info(f"To use the directory {name} here and download nothing, call it ./{name}")
    return czsl_bench.fetch(benchmark.download, lambda root: _verify_download(root, benchmark))


def _verify_download(directory: Path, benchmark: Benchmark) -> None:
    dataset = standard_layout.read_dataset(directory)
    if count_primitives(dataset) != benchmark.primitive_counts:
        raise BenchError("it has {} attributes and {} objects".format(*count_primitives(dataset)))
    files = [file for split in SPLITS for file in dataset.image_files(split)]
    missing_count = sum(not get_file_state(file) for file in files)
    if missing_count > COUNT_TOLERANCE * len(files):
        raise BenchError(f"it lacks {missing_count:,} of its {len(files):,} images")
