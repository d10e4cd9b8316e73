"""An end-to-end experiment, and inference with a trained model."""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil
import torch

import czsl_bench
from benchmarks import generated
from benchmarks.context import BenchmarkContext
from benchmarks.timing import format_result, measure_seconds
from czsl_bench.results import Store

EPOCHS, BATCH_SIZE, PHOTO_COUNT = 20, 32, 2000


def _prepare_dataset(benchmark: BenchmarkContext) -> str | Path:
    root = Path(benchmark.temp_directory, "end-to-end")
    if not benchmark.dataset and not root.exists():
        generated.write_image_dataset(root, PHOTO_COUNT, 16, 16, 1, (60, 80))
    return benchmark.dataset or root


def measure_experiment(benchmark: BenchmarkContext) -> Iterator[str]:
    """IMAX with a frozen ViT-B/32, from files to both worlds' metrics, with an empty cache.

    The harness runs one epoch, whose time is extrapolated to `EPOCHS`. The baseline is timed for
    two batches of training and of each evaluation, excluding its data loading.
    """
    source, precision = _prepare_dataset(benchmark), benchmark.runtime.precision
    environment = {
        f"CZSL_BENCH_{suffix}": f"{benchmark.temp_directory}/{suffix}"
        for suffix in ("HOME", "CACHE")
    }
    options: dict[str, Any] = {"backbone": "clip-vit-b32", "device": "cpu", "precision": precision}
    options["overrides"] = {"epochs": 1, "batch_size": BATCH_SIZE}
    with mock.patch.dict(os.environ, environment):
        run_seconds = measure_seconds(
            lambda: czsl_bench.run("imax", source, ["cw", "ow"], **options)
        )
        epoch_seconds = Store().list_summaries()[0].stages["fit"].seconds
    seconds, dataset = run_seconds + (EPOCHS - 1) * epoch_seconds, czsl_bench.load_dataset(source)

    def measure_baseline_batch(name: str, *arguments: object) -> float:
        workload = benchmark.baselines[name](dataset, BATCH_SIZE, *arguments)
        workload()
        return measure_seconds(workload, 2)

    batch_counts = {split: len(dataset.samples[split]) / BATCH_SIZE for split in czsl_bench.SPLITS}
    step_seconds = measure_baseline_batch("training_step")
    cw_seconds, ow_seconds = (
        measure_baseline_batch("scoring_step", is_open) for is_open in (False, True)
    )
    baseline_seconds = EPOCHS * batch_counts["train"] * step_seconds
    baseline_seconds += EPOCHS * batch_counts["val"] * cw_seconds
    baseline_seconds += batch_counts["test"] * (cw_seconds + ow_seconds)
    ratio, target = baseline_seconds / seconds, benchmark.select_target(10, 6)
    measurements = (
        f"{seconds / 60:.1f} minutes ({run_seconds:.0f} s with one epoch, of "
        f"{epoch_seconds:.0f} s) against {baseline_seconds / 60:.0f} "
        f"({step_seconds:.2f} s a step), {ratio:.1f}× faster"
    )
    label = f"{EPOCHS} epochs on {dataset.name}"
    yield format_result(label, measurements, f"{target}×", ratio >= target)


def measure_prediction(benchmark: BenchmarkContext) -> Iterator[str]:
    """From files to tags, against the backbone alone on pixels that are in memory."""
    dataset = czsl_bench.load_dataset(source := _prepare_dataset(benchmark))
    files = [file for split in czsl_bench.SPLITS for file in dataset.image_files(split)]
    files = files[:PHOTO_COUNT]
    hardware: dict[str, Any] = {"device": "cpu", "precision": benchmark.runtime.precision}
    overrides = {"shrink": 0.3, "blend": 0, "prior": 0, "zero_shot": 0.5}
    for name in ("clip-vit-b32", "resnet18"):
        with mock.patch.dict(os.environ, CZSL_BENCH_HOME=f"{benchmark.temp_directory}/{name}"):
            runs = czsl_bench.run(
                "gaussian", source, "ow", backbone=name, overrides=overrides, **hardware
            )
            predictor = czsl_bench.Predictor.load(runs.id[0], **hardware)
        initial_rate = _measure_backbone_rate(predictor, files[:200])
        start, process = time.perf_counter(), psutil.Process()
        rss_gb = [process.memory_info().rss / 1e9 for _ in predictor.stream(files)]
        rate = len(files) / (time.perf_counter() - start)
        fraction = 2 * rate / (initial_rate + _measure_backbone_rate(predictor, files[:200]))
        measurements = (
            f"{rate:.0f} images/s, {fraction:.0%} of the backbone's alone; "
            f"{rss_gb[len(rss_gb) // 5]:.2f} GB after a fifth, {rss_gb[-1]:.2f} GB at the end"
        )
        yield format_result(f"{len(files):,} photos, {name}", measurements, "80%", fraction >= 0.8)


@torch.no_grad()
def _measure_backbone_rate(predictor: czsl_bench.Predictor, files: Sequence[str]) -> float:
    tower = predictor.model.context.backbone.image
    batches = torch.from_numpy(np.stack(list(map(tower.preprocessing.read, files)))).split(8)
    tower.encode(batches[0], ["pooled"])
    seconds = measure_seconds(lambda: [tower.encode(batch, ["pooled"]) for batch in batches])
    return len(files) / seconds
