"""Each command and its Python function, in a new process, at three sizes and in edge cases."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import generated
from benchmarks.context import BenchmarkContext
from czsl_bench import load_dataset
from czsl_bench.results import Store

# The counts of images, attributes, objects and words in a name, and the image size.
SHAPES = {
    "small": (300, 6, 10, 1, (32, 32)),
    "typical": (3000, 20, 40, 1, (32, 32)),
    "ten times": (30_000, 60, 130, 1, (32, 32)),
    "few pairs": (30_000, 3, 5, 1, (32, 32)),
    "few images": (3000, 200, 300, 1, (32, 32)),
    "long names": (3000, 20, 40, 10, (32, 32)),
    "large JPEGs": (120, 3, 5, 1, (4000, 3000)),
}
RUN_OPTIONS = "--dataset data --backbone tiny --setting ow --set epochs=1"
CALL_ARGUMENTS = "'data', 'ow', backbone='tiny', overrides={'epochs': 1}"
SWEEP = """
methods = "imax"
datasets = "data"
backbones = "tiny"
settings = "ow"
overrides = { epochs = 1 }
grid = { lr = [0.001, 0.002] }
"""
# By command: its arguments, and the equivalent call. The default module is `czsl_bench`.
COMMANDS = {
    "dataset check": ("data", "check_dataset('data')"),
    "dataset split": ("data --out a", "czsl_datasets.own.export:split_dataset('data', 'b')"),
    "run": (f"--method imax {RUN_OPTIONS}", f"run('imax', {CALL_ARGUMENTS})"),
    "rescore": ("ID --top-k 2", "rescore('ID', top_k=2)"),
    "reproduce": ("ID", "repeat_run('ID')"),
    "sweep": ("sweep.toml", "sweep('sweep.toml')"),
    "tune": (
        f"--method imax {RUN_OPTIONS} --trials 2",
        f"tune('imax', {CALL_ARGUMENTS}, trials=2)",
    ),
    "evaluate": ("scores.npy --dataset data --setting ow", "evaluate('scores.npy', 'data', 'ow')"),
    "predict": ("ID data/images --json", "Predictor.load('ID')('data/images')"),
    "retrieve": ("ID PAIR", "retrieve('ID', PAIR, out='sheet.png')"),
    "explain": ("ID data/images/0.jpg", "explain('ID', 'data/images/0.jpg', 'why.png')"),
    "transfer": ("ID --dataset data", "transfer('ID', 'data')"),
    "plot": ("lr", "czsl_leaderboard.sensitivity:plot_sensitivity('lr', 'lr.png')"),
    "results list": ("", "list_results()"),
    "results show": ("ID", "load_record('ID')"),
    "results compare": ("ID ID", "compare_results('ID', 'ID')"),
    "results export": ("--out all.jsonl", "export_results(out='all.jsonl')"),
    "results import": ("all.jsonl", "import_results('all.jsonl')"),
    "leaderboard build": ("", "czsl_leaderboard.site:build_site()"),
    "results delete": ("ID --yes", "delete_results('ID')"),
    "cache list": ("", "list_cache()"),
    "cache clear": ("", "clear_cache()"),
}
SIZE_INDEPENDENT_COMMANDS = {
    "plugin new": ("one", "czsl_plugins.authoring.scaffold:new_plugin('two')"),
    "plugin check": ("imax", "check_method('imax')"),
    "demo": ("", "czsl_leaderboard.demo:run_demo()"),
}
_TIMING_SCRIPT = "import time; from {module} import {name}; t = time.perf_counter(); {call}; "
_TIMING_SCRIPT += "print(time.perf_counter() - t)"
# A child's `ru_maxrss` starts at its parent's RSS, so a small intermediate process spawns it.
_PEAK_MEMORY_SCRIPT = (
    "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
)
_PEAK_MEMORY_SCRIPT += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"


def _measure_process(
    arguments: list[str], directory: Path, interface: str
) -> tuple[float, float, str]:
    """Seconds, peak GB and the last line of output. Results and cache are per `interface`."""
    environment = {"CZSL_BENCH_HOME": f"{interface}-home", "CZSL_BENCH_CACHE": f"{interface}-cache"}
    options: dict[str, Any] = {
        "cwd": directory,
        "env": os.environ | environment,
        "capture_output": True,
        "text": True,
    }
    command = [sys.executable, "-c", _PEAK_MEMORY_SCRIPT, sys.executable, *arguments]
    start = time.perf_counter()
    *output, peak = subprocess.run(command, check=True, **options).stdout.splitlines()
    return time.perf_counter() - start, int(peak) / 1e6, "".join(output[-1:])


def measure_commands(benchmark: BenchmarkContext) -> Iterator[str]:
    """A function's time excludes its first imports. Edge cases time only `run` and `predict`."""
    for index, (shape, sizes) in enumerate(SHAPES.items()):
        directory = Path(benchmark.temp_directory, f"commands-{index}")
        dataset = load_dataset(generated.write_image_dataset(directory / "data", *sizes))
        size = len(dataset.samples["test"]), dataset.vocabulary.pair_count
        np.save(directory / "scores.npy", np.random.default_rng(0).random(size, "f4"))
        (directory / "sweep.toml").write_text(SWEEP)
        commands = COMMANDS if index <= 2 else {name: COMMANDS[name] for name in ("run", "predict")}
        pair, run_id = repr(dataset.vocabulary.name(0)), ""
        for name, templates in (
            commands | (SIZE_INDEPENDENT_COMMANDS if index == 0 else {})
        ).items():
            arguments, call = (
                template.replace("ID", run_id).replace("PAIR", pair) for template in templates
            )
            command = ["-m", "czsl_bench", *shlex.split(f"{name} {arguments}")]
            seconds, peak, _ = _measure_process(command, directory, "cli")
            line = f"{shape:12}{name:18}{seconds:5.1f} s {peak:4.1f} GB"
            if index <= 2:
                _, peak, output = _measure_process(
                    ["-c", _make_timing_script(call)], directory, "api"
                )
                line += f"; in Python {float(output):5.1f} s {peak:4.1f} GB"
            run_id = run_id or "".join(Store(directory / "cli-home").list_ids())
            yield line


def _make_timing_script(call: str) -> str:
    module, call = call.split(":", 1) if call.startswith("czsl_") else ("czsl_bench", call)
    return _TIMING_SCRIPT.format(module=module, name=re.split(r"\W", call)[0], call=call)
