"""Reads a custom class dataset: a directory with `unseen.txt`. See `docs/classes.md`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from czsl_bench import BenchError, Dataset, Samples
from czsl_bench.data import Indices
from czsl_bench.utils import SHEET_SUFFIXES, format_items
from czsl_datasets.classes.builder import build_class_dataset
from czsl_datasets.classes.registry import identify_benchmark
from czsl_datasets.classes.tables import SEMANTICS_DIRECTORY, ClassIndex, read_class_vectors
from czsl_datasets.custom.image_set import normalise_name
from czsl_datasets.custom.pair_directories import list_image_files, list_subdirectories
from czsl_datasets.custom.splitter import shuffle_items
from czsl_datasets.formats.columns import IMAGE_COLUMN, read_columns
from czsl_datasets.formats.sheets import read_text
from czsl_datasets.image_paths import find_images
from czsl_datasets.rows import Row

UNSEEN_FILE, VAL_FILE, FEATURES_FILE = "unseen.txt", "val.txt", "features.npy"
_CLASS_COLUMN = {"class": r"(class|label|category|species)(es|s|name|id)?"}
_TEST_INTERVAL = 5


def matches_layout(directory: Path) -> bool:
    return (directory / UNSEEN_FILE).exists()


def read_dataset(path: str | Path) -> Dataset:
    root = Path(path)
    features = _read_features(root / FEATURES_FILE) if (root / FEATURES_FILE).exists() else None
    rows, files = _read_labels(root, features)
    names = sorted({row.obj for row in rows if row.set != "NA"})
    label_by_name = {name: index for index, name in enumerate(names)}
    is_numbered = rows[0].row_number and features is None
    images = Samples(
        ids=tuple(row.image for row in rows),
        labels=np.array([label_by_name.get(row.obj, -1) for row in rows], np.int64),
        features=None if features is None else {"pooled": features},
        files=files,
        rows=tuple(row.row_number for row in rows) if is_numbered else None,
    )
    unseen = _read_class_list(root / UNSEEN_FILE, names)
    splits = np.array([row.set for row in rows])
    if not rows[0].set:
        splits = _assign_default_splits(images, unseen)
    seen_indices = np.flatnonzero(np.isin(splits, ["train", "val"]))
    test_indices = np.flatnonzero(np.isin(splits, "test"))
    val_classes = _read_val_classes(root, rows, names)
    dataset = build_class_dataset(
        root, names, images, seen_indices, test_indices, unseen, val_classes
    )
    return identify_benchmark(replace(dataset, class_vectors=read_class_vectors(root, names)))


def _read_labels(
    root: Path, features: NDArray[Any] | None
) -> tuple[list[Row], tuple[str, ...] | None]:
    """Return one row per image, with its class as `obj`, and the paths (None with `features`)."""
    tables = [f for f in sorted(root.glob("labels.*")) if f.suffix.lower() in SHEET_SUFFIXES]
    if len(tables) > 1:
        raise BenchError(f"{root} has several tables of labels: {format_items(tables)}. Keep one.")
    if not tables and features is None:
        return _read_class_directories(root)
    if not tables:
        raise BenchError(f"{root} needs labels.csv, with the class of each row of {FEATURES_FILE}.")

    (table,), required = tables, _CLASS_COLUMN | (IMAGE_COLUMN if features is None else {})
    rows = [
        Row("".join(image), "", normalise_name(name), split, number)
        for number, (name, *image), split in read_columns(table, required)
    ]
    if features is None:
        ids, files = zip(*find_images(root, [row.image for row in rows]), strict=True)
    elif len(features) == len(rows):
        ids, files = tuple(f"{FEATURES_FILE}[{index}]" for index in range(len(rows))), None
    else:
        raise BenchError(f"{table} has {len(rows):,} labels for {len(features):,} features.")
    return [row._replace(image=image_id) for row, image_id in zip(rows, ids, strict=True)], files


def _read_class_directories(root: Path) -> tuple[list[Row], tuple[str, ...]]:
    image_root = next((d for d in list_subdirectories(root) if d.name.lower() == "images"), root)
    rows, files = [], []
    for directory in list_subdirectories(image_root):
        if directory != root / SEMANTICS_DIRECTORY:
            for file in list_image_files(directory):
                image_id = os.path.relpath(file, image_root).replace(os.sep, "/")
                rows.append(Row(image_id, "", normalise_name(directory.name), ""))
                files.append(os.path.relpath(file, root))
    if not rows:
        raise BenchError(f"{root} needs labels.csv, or a directory of images for each class.")
    return rows, tuple(files)


def _read_features(path: Path) -> NDArray[Any]:
    try:
        features = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise BenchError(f"{path} is not a whole .npy file. Write it with numpy.save.") from error
    if features.ndim != 2 or features.dtype.kind not in "biuf":
        raise BenchError(f"{path} must be a matrix of real numbers, with a row for each image.")
    with np.errstate(over="ignore"):  # The audit reports values that overflow to infinity.
        return np.asarray(features, np.float32)


def _read_class_list(path: Path, names: Sequence[str]) -> Indices:
    index = ClassIndex(names)
    lines = [text for line in read_text(path).splitlines() if (text := line.strip(' \t",;'))]
    if missing := [line for line in lines if index.find_class(line) is None]:
        raise BenchError(
            f"{path} must have a class a line. No image is of: {format_items(missing)}."
        )
    if not lines:
        raise BenchError(f"{path} lists no class.")
    return np.unique(np.array([index.find_class(line) for line in lines]))


def _read_val_classes(root: Path, rows: Sequence[Row], names: Sequence[str]) -> Indices | None:
    """Return the validation classes from `val.txt` or the split column; None if neither has any."""
    if (root / VAL_FILE).exists():
        return _read_class_list(root / VAL_FILE, names)
    val_names = {row.obj for row in rows if row.set == "val"}
    if overlap := val_names & {row.obj for row in rows if row.set == "train"}:
        raise BenchError(
            f"{root} has classes with both train and val rows: {format_items(sorted(overlap))}. "
            "Validation holds out whole classes."
        )
    return np.searchsorted(names, sorted(val_names)) if val_names else None


def _assign_default_splits(images: Samples, unseen: Indices) -> NDArray[np.str_]:
    """Assign to test all images of `unseen` classes, and every fifth image of each seen class."""
    splits, counts = np.full(len(images), "train"), np.zeros(images.labels.max() + 1, np.int64)
    for index in shuffle_items(sorted(range(len(images)), key=images.ids.__getitem__), Random(0)):
        counts[label := images.labels[index]] += 1
        if counts[label] % _TEST_INTERVAL == 0:
            splits[index] = "test"
    return np.where(np.isin(images.labels, unseen), "test", splits)
