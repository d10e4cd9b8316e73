"""Fetches and loads the xlsa17 benchmarks by name. One archive contains all five."""

from pathlib import Path

from czsl_bench import Dataset, fetch
from czsl_datasets.classes import xlsa
from czsl_datasets.classes.registry import CLASS_BENCHMARKS, XLSA17


def load_class_benchmark(name: str) -> Dataset:
    return xlsa.read_dataset(fetch_class_benchmark(name))


def fetch_class_benchmark(name: str) -> Path:
    def verify_download(directory: Path) -> None:
        for benchmark_name in CLASS_BENCHMARKS:
            xlsa.check_files(directory / benchmark_name.upper())

    return fetch(XLSA17, verify_download) / name.upper()
