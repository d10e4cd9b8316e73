"""The command in a new process: its standard error, OpenMP settings and imports."""

import subprocess
import sys

import pytest

from synthetic_data import run_method


def test_cli_stderr_ends_with_last_log_message(image_dataset):
    """In a process that has imported open_clip, whose extensions report leaks at exit."""
    arguments = [
        "--method",
        "imax",
        "--dataset",
        image_dataset,
        "--backbone",
        "tiny",
        "--setting",
        "cw",
    ]
    command = [sys.executable, "-m", "czsl_bench", "run", *arguments, "--set", "epochs=1"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stderr.splitlines()[-1].startswith("Epoch 1/1: loss")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the settings of GNU OpenMP")
@pytest.mark.parametrize(("policy", "spin_count"), [(None, 0), ("ACTIVE", 30_000_000_000)])
def test_cli_defaults_to_passive_openmp_wait_policy(monkeypatch, policy, spin_count):
    monkeypatch.setenv("OMP_DISPLAY_ENV", "VERBOSE")
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    if policy:
        monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    arguments = ["run", "--method", "clip", "--dataset", "absent", "--setting", "cw"]
    command = [sys.executable, "-m", "czsl_bench", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert f"GOMP_SPINCOUNT = '{spin_count}'" in result.stderr


IMPORT_CHECK_SCRIPT = """
import sys
from czsl_bench.cli.main import main
for command in sys.argv[1:]:
    assert not main(command.split(), standalone_mode=False)
from czsl_plugins.methods.imax.config import ImaxConfig
sys.exit("torch" in sys.modules)
"""


def test_cli_help_results_and_leaderboard_commands_do_not_import_torch(
    feature_dataset, built_models, results_directory
):
    (record,) = run_method("linear", feature_dataset)
    commands = ["--help", "run --help", "demo --help", "list methods", "list backbones"]
    commands += ["results list", f"results show {record.id}", "leaderboard build"]
    commands += [f"results compare {record.id} {record.id}", "results export --format latex"]
    commands += [
        f"results export --out {results_directory}/out",
        f"results import {results_directory}/out",
    ]
    commands += [f"results delete {record.id} --yes"]
    subprocess.run([sys.executable, "-c", IMPORT_CHECK_SCRIPT, *commands], check=True)
