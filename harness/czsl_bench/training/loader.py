"""The training batches of an epoch. Worker processes decode live images ahead of the steps."""

import math
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from czsl_bench.data.dataset import Indices
from czsl_bench.features.sources import PIXELS, FeatureSource, Inputs
from czsl_bench.utils.runtime import Runtime

type BatchKey = tuple[Indices, int]
"""The sample indices of a batch, and the seed of its augmentation."""

_MAX_WORKERS = 8


class BatchSampler(Sampler[BatchKey]):
    """Near-equal batches, so that none has a single image."""

    def __init__(self, source: FeatureSource, batch_size: int) -> None:
        self._source, self._batch_count = source, math.ceil(len(source) / batch_size)
        self._keys: list[BatchKey] = []

    def __len__(self) -> int:
        return self._batch_count

    def __iter__(self) -> Iterator[BatchKey]:
        return iter(self._keys)

    def shuffle(self) -> None:
        """Draw all of an epoch's random numbers now, so that prefetching cannot reorder them."""
        batches = np.array_split(torch.randperm(len(self._source)).numpy(), self._batch_count)
        self._keys = [(indices, self._source.draw_seed()) for indices in batches]


class _BatchDataset(Dataset[tuple[Indices, Any]]):
    def __init__(self, source: FeatureSource) -> None:
        self._source = source

    def __getitem__(self, key: BatchKey) -> tuple[Indices, Any]:
        inputs = self._source.load(*key)
        # A tensor would leave a worker through shared memory, which is small in containers.
        return key[0], inputs[PIXELS].numpy() if PIXELS in inputs else inputs


def _exit_with_parent(parent_id: int, _worker_id: int) -> None:
    """torch's worker would wait forever to send its last batch to a killed process."""

    def watch_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()


class TrainingLoader:
    """Yields the sample indices and the inputs of each batch, in a new order at each iteration."""

    def __init__(self, source: FeatureSource, batch_size: int, runtime: Runtime) -> None:
        self._source, self._runtime = source, runtime
        self._sampler = BatchSampler(source, batch_size)
        self._loader: DataLoader[Any] | None = None

    def __len__(self) -> int:
        return len(self._sampler)

    def __iter__(self) -> Iterator[tuple[Indices, Inputs]]:
        # Only a forked worker starts without running the user's script again.
        can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
        worker_count = min(max((os.process_cpu_count() or 1) - 1, 1), _MAX_WORKERS)
        worker_count *= self._source.is_live and can_fork
        if self._loader is None or self._loader.num_workers != worker_count:
            self._loader = DataLoader(
                _BatchDataset(self._source),
                batch_size=None,
                sampler=self._sampler,
                collate_fn=tuple,
                num_workers=worker_count,
                persistent_workers=worker_count > 0,
                multiprocessing_context="fork" if worker_count else None,
                worker_init_fn=partial(_exit_with_parent, os.getpid()),
                generator=torch.Generator(),  # Else it would draw its seed from the run's.
            )
        self._sampler.shuffle()
        for indices, inputs in self._loader:
            is_pixels = isinstance(inputs, np.ndarray)
            yield indices, {PIXELS: self._runtime.send(inputs)} if is_pixels else inputs

    def close(self) -> None:
        """Stop the workers."""
        self._loader = None
