"""Score matrices as `.npy` files: reducing one to a digest, and writing one."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from czsl_bench.data.constants import Setting, Split
from czsl_bench.data.dataset import Dataset, Indices
from czsl_bench.data.npy import make_npy_header
from czsl_bench.data.settings import get_setting
from czsl_bench.protocol.digest import NO_PAIR, Digest, TopK
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import atomic_write

Matrix = NDArray[Any]
ScoreSink = Callable[[Indices, NDArray[np.float32]], None]
"""Takes the candidates [n] and their scores [B, n] for the next images."""

_SPAN_BYTES = 32 << 20  # Per thread task. Remapping the file for each task frees its pages.
_BLOCK_BYTES = 4 << 20  # The row buffer's size, small enough to stay in the CPU cache.
_MAX_THREADS = 8  # Enough to saturate the memory bus.


def digest_matrix(
    scores: Matrix | Path, dataset: Dataset, split: Split, setting: Setting, top_k: int
) -> Digest:
    matrix = open_matrix(scores)
    pairs = _infer_column_pairs(matrix, dataset, split, setting)
    candidates = dataset.candidates(setting, split)
    seen = pairs.searchsorted(candidates.seen)
    unseen = None if get_setting(setting).is_open else pairs.searchsorted(candidates.unseen)
    # [seen or unseen, image, rank]. Threads fill separate rows.
    values = np.full((2, len(matrix), top_k), -np.inf)
    columns = np.zeros(values.shape, np.int64)

    dtype = np.dtype(np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64)
    step = max(_BLOCK_BYTES // (len(pairs) * dtype.itemsize), 1)
    span = step * (_SPAN_BYTES // _BLOCK_BYTES)
    seen_offsets = np.arange(step)[:, None] * len(pairs) + seen  # In the flattened buffer.

    def digest_span(span_start: int) -> None:
        source, buffer = np.asarray(open_matrix(scores)), np.empty((step, len(pairs)), dtype)
        for start in range(span_start, min(span_start + span, len(source)), step):
            rows = slice(start, start + step)
            block = buffer[: len(source[rows])]
            block[:] = source[rows]
            offsets = seen_offsets[: len(block)]
            _pop_best(block.take(offsets), values[0, rows], columns[0, rows])
            # In the open world, masking the few seen columns beats gathering all the others.
            block.ravel()[offsets] = -np.inf
            unseen_scores = block if unseen is None else block.take(unseen, 1)
            _pop_best(unseen_scores, values[1, rows], columns[1, rows])

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        list(pool.map(digest_span, range(0, len(matrix), span)))
    unseen_pairs = pairs if unseen is None else candidates.unseen
    best_seen = TopK.from_scores(values[0], np.append(candidates.seen, NO_PAIR)[columns[0]], top_k)
    return Digest.from_top_k(
        dataset, split, best_seen, TopK.from_scores(values[1], unseen_pairs[columns[1]], top_k)
    )


def _pop_best(scores: Matrix, values: Matrix, columns: Indices) -> None:
    """Move each row's best scores to `values`. NaN ranks first, and ties go to the lower column.

    `select_top_columns` is not used: torch's overhead per call is too high for blocks this small.
    """
    rows = np.arange(len(scores))
    for rank in range(min(values.shape[1], scores.shape[1])):
        columns[:, rank] = best = scores.argmax(1)
        values[:, rank] = scores[rows, best]
        scores[rows, best] = -np.inf


@contextmanager
def open_matrix_writer(
    path: Path, dataset: Dataset, split: Split, setting: Setting, bias: float = 0.0
) -> Iterator[ScoreSink]:
    """Write a matrix that `digest_matrix` reads, with −∞ for pairs that are not candidates."""
    is_listed = get_setting(setting).has_listed_candidates
    columns = dataset.listed_pairs if is_listed else np.arange(dataset.vocabulary.pair_count)
    biases = np.where(np.isin(columns, dataset.pairs["train"]), 0, bias).astype(np.float32)

    def write_rows(pairs: Indices, scores: NDArray[np.float32]) -> None:
        rows = np.full((len(scores), len(columns)), -np.inf, np.float32)
        rows[:, columns.searchsorted(pairs)] = scores
        file.write((rows + biases).data)

    with atomic_write(path) as file:
        file.write(make_npy_header((len(dataset.samples[split]), len(columns)), np.float32))
        yield write_rows


def open_matrix(scores: Matrix | Path) -> Matrix:
    if not isinstance(scores, Path):
        return scores
    try:
        return np.lib.format.open_memmap(scores, mode="r")
    except ValueError as error:
        raise BenchError(
            f"{scores} is not a whole .npy file of numbers. Save the matrix with numpy.save."
        ) from error


def _infer_column_pairs(
    matrix: Matrix, dataset: Dataset, split: Split, setting: Setting
) -> Indices:
    """Return the pair that each column scores, inferred from the shape of `matrix`."""
    if matrix.dtype.kind not in "fiub":
        raise BenchError(f"Scores must be real numbers, not {matrix.dtype}.")
    image_count, vocabulary = len(dataset.samples[split]), dataset.vocabulary
    full_layout = "all pairs, attribute-major" if vocabulary.is_compositional else "all classes"
    layouts = {full_layout: np.arange(vocabulary.pair_count)}
    if get_setting(setting).has_listed_candidates:
        layouts["the listed pairs"] = dataset.listed_pairs
    elif not get_setting(setting).has_seen_candidates:
        layouts["the unseen classes"] = dataset.candidates(setting, split).unseen
    for columns in layouts.values():
        if matrix.shape == (image_count, len(columns)):
            return columns
    shapes = ", or ".join(
        f"{(image_count, len(pairs))} for {name}" for name, pairs in layouts.items()
    )
    raise BenchError(
        f"The scores have shape {matrix.shape}. The {split} split of {dataset.name} needs a row "
        f"for each image: {shapes}."
    )
