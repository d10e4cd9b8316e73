"""Frozen features in float16, for each encoder and feature name, with a row for each image hash.

Files only grow, so an interrupted extraction continues, and readers need no lock.
"""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, count
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from czsl_bench.backbones.backbone import Backbone
from czsl_bench.backbones.identity import encode_reference_image, hash_encoder, is_close
from czsl_bench.backbones.towers import DEPTHS
from czsl_bench.cache.entries import CacheEntry, acquire_lock
from czsl_bench.data.augmentation import AUGMENTATION_VERSION
from czsl_bench.data.constants import Augmentation
from czsl_bench.features.sources import ArraySource
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import atomic_write, compute_fingerprint, get_file_state
from czsl_bench.utils.progress import show_progress_bar
from czsl_bench.utils.runtime import Runtime

FORMAT = 2
SMALL_FEATURES = ("pooled", "patches_mean", *(f"depth{depth}_mean" for depth in DEPTHS))
"""Stored in every pass over the images, so that the next method needs no second pass."""

COMMIT_SECONDS, _COMMIT_BYTES = 5.0, 256 << 20
_KEY_TYPE = np.dtype("S24")

type Rows = dict[bytes, NDArray[np.float16]]


def get_batch_size(runtime: Runtime) -> int:
    return 128 if runtime.is_cuda else 8


@dataclass(frozen=True)
class ImageSet:
    """Image files with their content hashes, and the view of them that is to be encoded."""

    files: Sequence[str]
    hashes: Sequence[str]
    augmentation: Augmentation = "none"
    view_index: int = 0
    view_count: int = 1

    @property
    def suffix(self) -> str:
        view = f"-{self.augmentation}{AUGMENTATION_VERSION}-{self.view_index}"
        return "" if self.augmentation == "none" else view


class _Column:
    """One feature on disk. Row i of `NAME.f16` is that of hash i of `NAME.keys`."""

    def __init__(self, directory: Path, name: str, shape: tuple[int, ...]) -> None:
        self.data_path, self.keys_path = directory / f"{name}.f16", directory / f"{name}.keys"
        self.shape, self.row_bytes = shape, 2 * math.prod(shape)
        self._states, self._row_count, self._index = ["", ""], 0, dict[bytes, int]()

    def read_index(self) -> dict[bytes, int]:
        """The row of each key. A truncated file loses its last rows, which are extracted again."""
        if (states := list(map(get_file_state, (self.keys_path, self.data_path)))) != self._states:
            keys = np.fromfile(self.keys_path, _KEY_TYPE).tolist() if all(states) else []
            keys = keys and keys[: self.data_path.stat().st_size // self.row_bytes]
            self._states, self._row_count = states, len(keys)
            self._index = dict(zip(keys, count(), strict=False))
        return self._index

    def append(self, rows: Rows) -> None:
        """The data is on disk before its keys. Whatever a killed writer left is overwritten."""
        index = self.read_index()
        keys = [key for key in rows if key not in index]
        with self.data_path.open("ab") as data_file, self.keys_path.open("ab") as keys_file:
            keys_file.truncate(self._row_count * _KEY_TYPE.itemsize)
            data_file.truncate(self._row_count * self.row_bytes)
            data_file.writelines(rows[key].data for key in keys)
            data_file.flush()
            os.fsync(data_file.fileno())
            keys_file.write(np.array(keys, _KEY_TYPE).tobytes())


class FeatureStore:
    """The features of one unchanged image tower. Several processes may fill it at once."""

    def __init__(self, backbone: Backbone, feature_names: Sequence[str]) -> None:
        self.tower, self.feature_names = backbone.image, feature_names
        self._references = {}
        with suppress(Exception):  # A plugin's tower need not have `patches`, or tensor blocks.
            small_names = self.tower.list_feature_names().intersection(SMALL_FEATURES)
            self._references = encode_reference_image(backbone, [*feature_names, *small_names])
        self._references = self._references or encode_reference_image(backbone, feature_names)
        self._description = f"{backbone.name} features, {self.tower.runtime.precision}"
        self._columns: dict[str, _Column] = {}
        key = compute_fingerprint(FORMAT, hash_encoder(backbone))
        # The key misses a change to a library, for example. The reference image reveals it.
        entries = (CacheEntry("features", f"{key}-{variant}") for variant in count())
        self.entry = next(filter(self._matches_references, entries))

    def count_missing(self, images: ImageSet) -> tuple[int, int]:
        """The number of images to encode, and of bytes to store."""
        keys = self._find_missing(images).keys()
        columns = [self._get_column(name, images) for name in self._references]
        return len(keys), sum(len(keys - c.read_index().keys()) * c.row_bytes for c in columns)

    def open_source(
        self, images: ImageSet, on_batch: Callable[[int], None] = lambda count: None
    ) -> ArraySource:
        """Extract the missing features, and return a view of the rows of `images`."""
        while self._find_missing(images):
            # A process with the same images waits for the result. Others extract concurrently.
            job = compute_fingerprint(images.hashes, images.suffix)
            with acquire_lock(
                self.entry.directory.with_name(f"{self.entry.name}-{job}.lock"), self._description
            ):
                self._extract_features(images, on_batch)
        arrays, row_indices = {}, {}
        for name in self.feature_names:
            column = self._get_column(name, images)
            index = column.read_index()
            row_indices[name] = np.array([index[key.encode()] for key in images.hashes])
            shape = (int(row_indices[name].max()) + 1, *column.shape)
            arrays[name] = np.memmap(column.data_path, np.float16, "r", shape=shape)
        return ArraySource(arrays, self.tower.runtime, row_indices, images.view_count)

    def _matches_references(self, entry: CacheEntry) -> bool:
        return all(
            is_close(actual, np.load(path), self.tower.runtime.precision)
            for name, actual in self._references.items()
            if (path := entry.directory / f"{name}.reference.npy").exists()
        )

    def _get_column(self, name: str, images: ImageSet) -> _Column:
        shape, name = self._references[name].shape[1:], name + images.suffix
        return self._columns.setdefault(name, _Column(self.entry.directory, name, shape))

    def _find_missing(self, images: ImageSet) -> dict[bytes, str]:
        """The file of each hash that lacks one of `feature_names`."""
        indexes = [self._get_column(name, images).read_index() for name in self.feature_names]
        files = dict(zip(map(str.encode, images.hashes), images.files, strict=True))
        missing = set().union(*(files.keys() - index.keys() for index in indexes))
        return {key: file for key, file in files.items() if key in missing}

    @torch.no_grad()
    def _extract_features(self, images: ImageSet, on_batch: Callable[[int], None]) -> None:
        missing, runtime = self._find_missing(images), self.tower.runtime
        size = get_batch_size(runtime)
        # An image's augmentation depends on its content, and not on its position in a split.
        seeds = [int(key, 16) << 8 | images.view_index for key in missing]
        batches = self.tower.preprocessing.batches(
            [*missing.values()], size, images.augmentation, seeds=seeds
        )
        pending, pending_bytes = defaultdict[str, Rows](dict), 0
        deadline = time.monotonic() + COMMIT_SECONDS
        try:
            with show_progress_bar("Extracting", len(missing)) as advance:
                for keys, pixels in zip(batched(missing, size, strict=False), batches, strict=True):
                    for name, x in self.tower.encode(
                        runtime.send(pixels), self._references
                    ).items():
                        x = x.half().contiguous()
                        if x.abs().amax().isfinite():
                            pending[name].update(zip(keys, x.cpu().numpy(), strict=True))
                            pending_bytes += x.nbytes
                        elif name in self.feature_names:
                            raise BenchError(
                                f"The {name!r} features are NaN or too large for float16."
                            )
                    if pending_bytes > _COMMIT_BYTES or time.monotonic() > deadline:
                        self._commit_rows(pending, images)
                        pending.clear()
                        pending_bytes, deadline = 0, time.monotonic() + COMMIT_SECONDS
                    advance(len(keys))
                    on_batch(len(keys))
        finally:
            self._commit_rows(pending, images)

    def _commit_rows(self, pending: Mapping[str, Rows], images: ImageSet) -> None:
        with self.entry.locked(self._description) as directory:
            if not self._matches_references(self.entry):
                raise BenchError(f"Another process stored other features in {directory}. Retry.")
            for name, rows in pending.items():
                if not (path := directory / f"{name}.reference.npy").exists():
                    with atomic_write(path) as file:
                        np.save(file, self._references[name])
                self._get_column(name, images).append(rows)
