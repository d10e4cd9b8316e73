"""The loader's worker processes."""

import multiprocessing
import subprocess
import sys

import pytest

from czsl_bench import load_backbone, load_dataset
from czsl_bench.features.sources import EncoderSource
from czsl_bench.training.loader import TrainingLoader
from synthetic_data import CPU

KILLED_TRAINING = """
import os, signal
from czsl_bench import Runtime, load_backbone, load_dataset
from czsl_bench.features.sources import EncoderSource
from czsl_bench.training.loader import TrainingLoader
source = EncoderSource(load_dataset("demo").image_files("train"), load_backbone("tiny"), ["pooled"])
for _ in TrainingLoader(source, 64, Runtime.choose("cpu")):
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has workers")
def test_loader_workers_exit_when_their_process_is_killed():
    """The pipe closes only when the workers, which inherit it, have exited too."""
    command = [sys.executable, "-c", KILLED_TRAINING]
    assert subprocess.run(command, stdout=subprocess.PIPE, timeout=120).returncode == -9


def test_loader_needs_no_workers_in_a_daemon_process(image_dataset, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    files = load_dataset(image_dataset).image_files("train")
    loader = TrainingLoader(EncoderSource(files, load_backbone("tiny"), ["pooled"]), 4, CPU)
    assert sorted(index for indices, _ in loader for index in indices) == [*range(len(files))]
