"""The leaderboard, through the command line."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import generated, records
from benchmarks.context import BenchmarkContext
from benchmarks.timing import format_result, measure_seconds
from czsl_bench import Record
from czsl_bench.results import Store


def populate_store(store: Store, run_count: int) -> None:
    """Three seeds of 25 methods with 40 keys and 50 epochs, on 4 backbones and 2 datasets."""
    dataset = generated.make_dataset(generated.UT_ZAPPOS, 100)
    digests = [records.make_digest(dataset, 1 + seed / 10, seed) for seed in range(13)]
    templates = [
        records.make_record(records.make_experiment(dataset), digest, digest, epochs=50)
        for digest in digests
    ]
    datasets = [dataset, replace(generated.make_dataset(generated.UT_ZAPPOS, 101), name="other")]

    def make_entry(index: int) -> tuple[str, Record]:
        row, seed = divmod(index, 3)
        changes = {"lr": row // 200} if row >= 200 else {}
        config = {f"key{k}": 0.5 for k in range(40)} | changes
        fields = {"backbone": f"b{row // 25 % 4}", "changes": changes, "config": config}
        experiment = records.make_experiment(datasets[row // 100 % 2], f"m{row % 25}", **fields)
        update = {"id": experiment.compute_run_id(seed), "experiment": experiment, "seed": seed}
        return "", templates[index % len(templates)].model_copy(update=update)

    store.merge(map(make_entry, range(run_count)))


def measure_site_build(benchmark: BenchmarkContext) -> Iterator[str]:
    for run_count, target in ((1000, 5), (10_000, 50)):
        results_directory = Path(benchmark.temp_directory, f"leaderboard-{run_count}")
        populate_store(Store(results_directory), run_count)
        command = [sys.executable, "-m", "czsl_bench", "leaderboard", "build"]
        environment = os.environ | {"CZSL_BENCH_HOME": str(results_directory)}
        seconds = measure_seconds(
            partial(subprocess.run, command, check=True, env=environment, capture_output=True)
        )
        label = f"{run_count:,} runs"
        yield format_result(label, f"{seconds:.1f} s", f"{target} s", seconds <= target)
