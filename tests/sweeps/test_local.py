"""Local sweeps: failing jobs, resumption after a kill, and concurrent workers."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from czsl_bench.results import Store
from sweep_files import write_sweep

PLUGIN_PATH = Path(__file__).parents[1] / "support" / "sweep_plugin.py"
NOISY_SWEEP = f'plugins = "{PLUGIN_PATH}"\nmethod = "noisy"\ndataset = "demo"\n'


def read_results(results_directory):
    return {
        summary.id: (summary.evaluations, summary.fit)
        for summary in Store(results_directory).list_summaries()
    }


def make_sweep_command(file, *options):
    return [
        sys.executable,
        "-m",
        "czsl_bench",
        "sweep",
        file,
        "--device",
        "cpu",
        "--json",
        *options,
    ]


def test_sweep_isolates_failures_and_skips_stored_runs(tmp_path, results_directory):
    text = NOISY_SWEEP + 'settings = ["cw", "ow"]\n'
    text += 'overrides = [{ fault = "sigkill" }, { fault = "exception" }, { power = 2 }, {}]'
    result = subprocess.run(
        make_sweep_command(write_sweep(tmp_path, text)), capture_output=True, text=True
    )
    assert (result.returncode, len(result.stdout.splitlines())) == (1, 4)
    assert "2 of 3 jobs failed" in result.stderr
    assert all(
        message in result.stderr for message in ("process died", "KeyError: 'injected fault'")
    )
    assert result.stderr.count("Epoch 1/3") == 1  # One fit serves all four runs.

    file = write_sweep(tmp_path, NOISY_SWEEP + 'setting = "ow"')
    script = f"import czsl_bench; print(len(czsl_bench.sweep({str(file)!r})))"
    (results_directory / "script.py").write_text(script)  # It has no `__main__` guard.
    expected = Store().list_summaries()
    assert (
        subprocess.check_output(
            [sys.executable, results_directory / "script.py"],
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        )
        == b"1\n"
    )
    assert Store().list_summaries() == expected


@pytest.mark.parametrize("kill_count", [2, pytest.param(12, marks=pytest.mark.slow)])
def test_sweep_resumed_after_kill_matches_uninterrupted_sweep(
    kill_count, results_directory, tmp_path
):
    text = NOISY_SWEEP + f'settings = ["cw", "ow"]\nseeds = {[*range(kill_count + 1)]}\n'
    file = write_sweep(
        tmp_path,
        text
        + 'overrides = { epochs = 8, patience = 0, sleep_seconds = 0.08, schedule = "one-cycle" }',
    )
    environment = os.environ | {"CZSL_BENCH_HOME": str(tmp_path / "uninterrupted")}
    subprocess.run(make_sweep_command(file), env=environment, check=True, capture_output=True)
    rng, resume_count = random.Random(0), 0
    for _ in range(kill_count):
        with subprocess.Popen(make_sweep_command(file), stderr=subprocess.PIPE, text=True) as sweep:
            for line in sweep.stderr:
                resume_count += "Continuing after epoch" in line
                if line.startswith("Epoch"):
                    break
            time.sleep(rng.uniform(0.05, 1.0 if kill_count > 2 else 0.4))
            workers = psutil.Process(sweep.pid).children()
            sweep.kill()
            sweep.stderr.read()  # Blocks until the orphaned workers exit.
        assert workers
    final_result = subprocess.run(
        make_sweep_command(file), check=True, capture_output=True, text=True
    )
    assert resume_count + final_result.stderr.count("Continuing after epoch") >= kill_count // 2
    assert len(read_results(results_directory)) == 2 * (kill_count + 1)
    assert read_results(results_directory) == read_results(tmp_path / "uninterrupted")


@pytest.mark.slow
def test_sweep_stores_all_records_with_eight_workers(tmp_path, results_directory):
    file = write_sweep(tmp_path, NOISY_SWEEP + f'settings = ["cw", "ow"]\nseeds = {[*range(16)]}')
    subprocess.run(
        make_sweep_command(file, *["--device", "cpu"] * 7), check=True, capture_output=True
    )
    assert (
        len(read_results(results_directory))
        == len(list(results_directory.glob("checkpoints/*")))
        == 32
    )
