"""Runs jobs on this machine, one at a time on each device."""

import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

import torch

from czsl_bench.sweeps.jobs import Job, Outcome
from czsl_bench.utils.progress import log
from czsl_bench.utils.runtime import Runtime

# Unlike a `multiprocessing` child, this one does not run the user's script again.
_WORKER_CODE = """import sys; sys.path[:] = sys.argv[1:]
from czsl_bench.sweeps.worker import serve_jobs; serve_jobs()"""


class _Worker:
    """A process for one device, so that a crash ends one job and no more."""

    def __init__(self, device: str, thread_count: int, prefix: str) -> None:
        self.device, self.prefix = device, prefix
        self._settings = thread_count, prefix, log.getEffectiveLevel()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        if self._process is None:
            command, pipe = [sys.executable, "-c", _WORKER_CODE, *sys.path], subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
            self._send(self._settings)

    def run_job(self, job: Job) -> Outcome:
        try:
            self._send(pickle.dumps((job, self.device)))
            return pickle.load(self._process.stdout)  # type: ignore[union-attr,arg-type]
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            self.stop()
            return Outcome(error="Its process died, perhaps for lack of memory.")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()

    def _send(self, message: object) -> None:
        if self._process is not None and self._process.stdin is not None:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()


def resolve_devices(requested: Sequence[str]) -> list[str]:
    """By default every GPU, or else the CPU."""
    devices = requested or [f"cuda:{i}" for i in range(torch.cuda.device_count())] or ["cpu"]
    return [str(Runtime.choose(device, "float32").device) for device in devices]


def run_locally(jobs: Sequence[Job], devices: Sequence[str]) -> Generator[tuple[Job, Outcome]]:
    thread_count, waiting = (
        max(torch.get_num_threads() // len(devices), 1),
        deque(enumerate(jobs, 1)),
    )
    running: dict[Future[Outcome], tuple[_Worker, Job]] = {}

    def start_next_job(worker: _Worker) -> None:
        if waiting:
            number, job = waiting.popleft()
            log.info(f"{worker.prefix}Job {number}/{len(jobs)}: {job}")
            worker.start()
            running[pool.submit(worker.run_job, job)] = worker, job

    with ThreadPoolExecutor(len(devices)) as pool, ExitStack() as stack:
        for number, device in enumerate(devices, 1):
            worker = _Worker(device, thread_count, f"[worker {number}] " * (len(devices) > 1))
            stack.callback(worker.stop)
            start_next_job(worker)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, job = running.pop(future)
                yield job, future.result()
                start_next_job(worker)
