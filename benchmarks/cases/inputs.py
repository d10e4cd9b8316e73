"""From the command line to features."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from unittest import mock

import czsl_bench
from benchmarks import generated
from benchmarks.context import BenchmarkContext
from benchmarks.timing import compare_workloads, format_result, format_speedup, measure_seconds
from czsl_bench import Backbone, load_backbone
from czsl_bench.audit import scan_images, validate_dataset
from czsl_bench.features.store import FeatureStore, ImageSet


def measure_extraction(benchmark: BenchmarkContext) -> Iterator[str]:
    """From uncached files to features on disk. The harness hashes and checks the files first."""
    if benchmark.dataset:
        files = czsl_bench.load_dataset(benchmark.dataset).image_files("train")[:320]
    else:
        files = generated.write_photos(Path(benchmark.temp_directory, "photos"), 320, (500, 375))

    def extract_features(backbone: Backbone) -> None:
        czsl_bench.clear_cache()
        hashes = [scan.content for scan in scan_images(Path(), files) if scan]
        FeatureStore(backbone, ["pooled"]).open_source(ImageSet(files, hashes))

    output_path = Path(benchmark.temp_directory, "features.pt")
    for name in ("clip-vit-b32", "resnet18"):
        backbone = load_backbone(name)
        backbone.prepare_for_runtime(benchmark.runtime)
        with mock.patch.dict(os.environ, CZSL_BENCH_CACHE=benchmark.temp_directory):
            baseline = benchmark.baselines["extraction"](name, files, output_path)
            times = compare_workloads(partial(extract_features, backbone), baseline)
        target = benchmark.select_target(2.5, 1.2)
        yield format_speedup(f"{len(files)} images, {name}", *times, target)


def measure_dataset_loading(benchmark: BenchmarkContext) -> Iterator[str]:
    """All that a run does with a dataset before its features: read it, and check every file."""
    root = generated.write_image_dataset(Path(benchmark.temp_directory, "dataset"), 100_000)

    def load_and_validate(path: Path) -> None:
        validate_dataset(czsl_bench.load_dataset(path))

    with mock.patch.dict(os.environ, CZSL_BENCH_CACHE=benchmark.temp_directory):
        uncached_seconds = measure_seconds(partial(load_and_validate, root))
        yield f"100,000 images of 8 × 8 are first read in {uncached_seconds:.1f} s"
        for path in (root, root / "labels.csv"):
            load_dataset = partial(czsl_bench.load_dataset, path)
            load_seconds = median(measure_seconds(load_dataset) for _ in range(3))
            total_seconds = measure_seconds(partial(load_and_validate, path))
            measurements = f"{load_seconds:.2f} s to open, {total_seconds:.2f} s with the checks"
            label = f"100,000 rows, {path.name}"
            yield format_result(label, measurements, "2 s", load_seconds <= 2)


def measure_startup(benchmark: BenchmarkContext) -> Iterator[str]:
    for arguments in (["--help"], ["list", "methods"]):
        command = [sys.executable, "-m", "czsl_bench", *arguments]
        run_command = partial(subprocess.check_output, command)
        seconds = median(measure_seconds(run_command) for _ in range(9))
        yield format_result(" ".join(arguments), f"{seconds:.2f} s", "0.4 s", seconds <= 0.4)
