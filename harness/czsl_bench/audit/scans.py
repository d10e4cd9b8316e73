"""Cached hashes of image files. A file is read again only after it changes."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL
from numpy.typing import NDArray

from czsl_bench.cache.entries import CacheEntry
from czsl_bench.data.decoder import DECODER_VERSION, DECODING_ERRORS, create_parallel_map, open_rgb
from czsl_bench.utils.files import atomic_write, compute_fingerprint, get_file_state
from czsl_bench.utils.progress import show_progress_bar

_FILES_PER_TASK = 32
_MAX_THREADS = 16


class Scan(NamedTuple):
    content: str
    """Hash of the file's bytes. Unlike decoded pixels, it is the same on every machine."""
    picture: str
    """Hash of the pixels, independent of format and tags. Empty if the file does not decode."""


def scan_images(directory: Path, names: Sequence[str]) -> list[Scan | None]:
    """Return the scan of each of `names` under `directory`, or None for a missing file."""
    root = os.path.join(directory.resolve(), "")
    entry = CacheEntry("scans", compute_fingerprint(root, DECODER_VERSION, PIL.__version__))
    states = {name: get_file_state(os.path.join(root, name)) for name in names}
    cached = _read_cached_scans(entry)
    if stale := [n for n, state in states.items() if state and cached.get(n, [""])[0] != state]:
        scanned: dict[str, list[str]] = {}

        def scan_chunk(start: int) -> int:
            chunk = stale[start : start + _FILES_PER_TASK]
            for name in chunk:
                scanned[name] = [states[name], *_scan(os.path.join(root, name))]
            return len(chunk)

        try:
            with (
                show_progress_bar("Reading images", len(stale)) as advance,
                create_parallel_map(min(os.cpu_count() or 1, _MAX_THREADS)) as parallel_map,
            ):
                for count in parallel_map(scan_chunk, range(0, len(stale), _FILES_PER_TASK)):
                    advance(count)
        finally:
            with entry.locked(f"hashes of the images in {root}"):
                cached |= _read_cached_scans(entry) | scanned
                with atomic_write(entry.directory / "scans.json") as file:
                    file.write(json.dumps(cached).encode())
    return [Scan(*cached[name][1:]) if states[name] else None for name in names]


def scan_features(features: Mapping[str, NDArray[Any]]) -> list[Scan]:
    """Hash each sample's precomputed features. `picture` is empty if any value is not finite."""
    arrays = [np.ascontiguousarray(features[name]) for name in sorted(features)]
    hashes = [hashlib.sha256(b"".join(rows)).hexdigest()[:24] for rows in zip(*arrays, strict=True)]
    with np.errstate(invalid="ignore"):
        sums = [array.sum(tuple(range(1, array.ndim)), np.float64) for array in arrays]
        finite = np.isfinite(np.sum(sums, 0)).tolist()
    return [
        Scan(digest, digest * is_finite) for digest, is_finite in zip(hashes, finite, strict=True)
    ]


def _read_cached_scans(entry: CacheEntry) -> dict[str, list[str]]:
    with suppress(FileNotFoundError):
        return json.loads((entry.directory / "scans.json").read_bytes())
    return {}


def _scan(path: str) -> Scan:
    with open(path, "rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()[:24]
        try:
            image = open_rgb(file)
        except DECODING_ERRORS:
            return Scan(content, "")
    return Scan(content, f"{image.width}-{hashlib.sha256(image.tobytes()).hexdigest()[:24]}")
