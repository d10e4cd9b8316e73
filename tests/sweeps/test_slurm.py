"""Sweeps through submitit, with its local executor."""

import pytest
import submitit

import czsl_bench
from czsl_bench import BenchError
from czsl_bench.results import Store
from czsl_bench.sweeps import slurm
from sweep_files import write_sweep


def test_slurm_sweep_collects_job_archives(tmp_path, monkeypatch, results_directory):
    def make_local_executor(log_directory, parameters):
        assert parameters == {"partition": "gpu"}
        return submitit.LocalExecutor(log_directory)

    monkeypatch.setattr(slurm, "make_executor", make_local_executor)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0.1)
    text = 'method = "clip"\ndataset = "demo"\nbackbone = "tiny"\nsetting = "cw"\n'
    file = write_sweep(tmp_path, text + 'slurm.partition = "gpu"')
    (run_id,) = czsl_bench.sweep(file, slurm=True).id
    assert Store().get_checkpoint_path(run_id).exists()
    assert list((results_directory / "inbox").iterdir()) == []


def test_make_executor_rejects_unknown_key(tmp_path):
    with pytest.raises(BenchError, match="Did you mean 'partition'"):
        slurm.make_executor(tmp_path, {"partion": "gpu"})
