"""Runs jobs on Slurm, through submitit."""

import shutil
import time
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

from czsl_bench.sweeps.jobs import Job, Outcome
from czsl_bench.utils.errors import BenchError, make_unknown_name_error
from czsl_bench.utils.files import atomic_write, compute_fingerprint
from czsl_bench.utils.process import configure_process
from czsl_bench.utils.progress import log

POLL_SECONDS = 2.0
_MAX_ARRAY_SIZE = 1000  # Slurm's default limit.
_ACTIVE_STATES = {"PENDING", "CONFIGURING", "RUNNING", "REQUEUED", "SUSPENDED", "COMPLETING"}
_DEFAULTS = {"job_name": "czsl-bench", "time": 240, "cpus_per_task": 4, "gpus_per_node": 1}


class _Task:
    """A submitit callable that is requeued and resumes after pre-emption or a timeout."""

    def __call__(self, job: Job) -> Outcome:
        configure_process()
        return job()

    def checkpoint(self, job: Job) -> submitit.helpers.DelayedSubmission:
        return submitit.helpers.DelayedSubmission(self, job)


def make_executor(directory: Path, parameters: Mapping[str, Any]) -> submitit.SlurmExecutor:
    """Validate `parameters` and return an executor. Nothing is submitted."""
    for key in parameters.keys() - (valid_keys := submitit.SlurmExecutor._valid_parameters()):
        raise make_unknown_name_error("key of [slurm]", key, valid_keys)
    if not shutil.which("sbatch") or not shutil.which("srun"):
        raise BenchError("This machine has no Slurm: sbatch or srun is not on the path.")
    executor = submitit.SlurmExecutor(directory, max_num_timeout=50)
    has_gpu_request = {"gres", "gpus_per_task"} & parameters.keys()
    defaults = _DEFAULTS | ({"gpus_per_node": 0} if has_gpu_request else {})
    merged = defaults | dict(parameters)
    executor.update_parameters(**merged | {"gpus_per_node": merged["gpus_per_node"] or None})
    return executor


def run_on_slurm(
    jobs: Sequence[Job], executor: submitit.SlurmExecutor
) -> Generator[tuple[Job, Outcome]]:
    """Submit `jobs` and yield their outcomes. Jobs that are already queued are not resubmitted."""
    id_paths = [executor.folder / f"{compute_fingerprint(repr(job.config))}.id" for job in jobs]
    queued: dict[int, submitit.Job[Outcome]] = {
        index: submitit.SlurmJob(executor.folder, id_path.read_text())
        for index, id_path in enumerate(id_paths)
        if id_path.exists()
    }
    queued = {
        index: slurm_job for index, slurm_job in queued.items() if slurm_job.state in _ACTIVE_STATES
    }
    unsubmitted = [index for index in range(len(jobs)) if index not in queued]
    for start in range(0, len(unsubmitted), _MAX_ARRAY_SIZE):
        chunk = unsubmitted[start : start + _MAX_ARRAY_SIZE]
        try:
            submitted = executor.map_array(_Task(), [jobs[index] for index in chunk])
        except (FailedJobError, FailedSubmissionError) as error:
            raise BenchError(f"Slurm refused the jobs. See the file's [slurm].\n{error}") from None
        for index, slurm_job in zip(chunk, submitted, strict=True):
            queued[index] = slurm_job
            with atomic_write(id_paths[index]) as file:
                file.write(slurm_job.job_id.encode())
    log.info(
        f"Submitted {len(unsubmitted)} jobs, and waiting for {len(queued)}. Logs: {executor.folder}"
    )

    while queued:
        time.sleep(POLL_SECONDS)
        for index in [index for index, slurm_job in queued.items() if slurm_job.done()]:
            slurm_job = queued.pop(index)
            try:
                outcome = slurm_job.result()
            except FailedJobError, UncompletedJobError:
                outcome = Outcome(
                    error=f"Slurm's job ended as {slurm_job.state}. See {slurm_job.paths.stderr}."
                )
            id_paths[index].unlink(missing_ok=True)
            log.info(f"{jobs[index]}: {'failed' if outcome.error else 'done'}; {len(queued)} left")
            yield jobs[index], outcome
