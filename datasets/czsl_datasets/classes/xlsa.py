"""The layout of Xian et al.'s xlsa17: `res101.mat`, and a `NAME_splits.mat` for each source."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from czsl_bench import BenchError, Dataset, Samples, Vectors
from czsl_bench.data import Indices
from czsl_bench.utils import format_items
from czsl_datasets.classes.builder import build_class_dataset
from czsl_datasets.classes.registry import identify_benchmark
from czsl_datasets.classes.tables import read_class_vectors

FEATURES_FILE, SPLITS_FILE = "res101.mat", "att_splits.mat"
_SPLIT_KEYS = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
_FOLD_KEYS = ("train_loc", "val_loc")

Variables = dict[str, NDArray[Any]]


def matches_layout(directory: Path) -> bool:
    return (directory / SPLITS_FILE).exists() or (directory / FEATURES_FILE).exists()


def check_files(root: Path) -> None:
    if missing := [name for name in (FEATURES_FILE, SPLITS_FILE) if not (root / name).is_file()]:
        raise BenchError(f"{root} is not in the xlsa17 layout. It lacks {format_items(missing)}.")


def read_dataset(path: str | Path) -> Dataset:
    root = Path(path)
    check_files(root)
    splits = _load_variables(
        root / SPLITS_FILE, ["att", *_SPLIT_KEYS], ["allclasses_names", *_FOLD_KEYS]
    )
    names = _get_class_names(splits)
    sources = {
        file.name.removesuffix("_splits.mat"): _read_source(file, names)
        for file in sorted(root.glob("[!.]*_splits.mat"))
    }
    images = _read_samples(root / FEATURES_FILE, len(names))
    indices = {
        key: _to_zero_based(splits[key], len(images), f"{key} in {root / SPLITS_FILE}", "images")
        for key in (*_SPLIT_KEYS, *_FOLD_KEYS)
        if key in splits
    }
    _check_overlaps(indices, images.labels, names, root / SPLITS_FILE)

    seen_indices, test_seen, test_unseen = (indices[key] for key in _SPLIT_KEYS)
    val_indices = np.intersect1d(indices.get("val_loc", []), seen_indices).astype(np.int64)
    val_classes = np.unique(images.labels[val_indices]) if len(val_indices) else None
    test_indices, unseen = np.append(test_seen, test_unseen), np.unique(images.labels[test_unseen])
    dataset = build_class_dataset(
        root, names, images, seen_indices, test_indices, unseen, val_classes
    )
    notes = dataset.notes
    if leaked_count := sum(
        np.isin(indices[key], test_seen).sum() for key in _FOLD_KEYS if key in indices
    ):
        notes += (f"Test images in train_loc and val_loc, and left out of them: {leaked_count:,}.",)
    vectors = sources | read_class_vectors(root, names)
    return identify_benchmark(replace(dataset, class_vectors=vectors, notes=notes))


def _load_variables(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Variables:
    from scipy.io import loadmat, matlab

    try:
        variables: Variables = loadmat(path, variable_names=[*required, *optional])
    except NotImplementedError:
        raise BenchError(f"{path} is in MATLAB's v7.3 format. Save it with -v7.") from None
    except (matlab.MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error) as error:
        raise BenchError(f"{path} is truncated, damaged or no MATLAB file ({error}).") from error
    for key in required:
        if key not in variables:
            raise BenchError(f"{path} has no variable {key}.")
        if not isinstance(variables[key], np.ndarray) or variables[key].dtype.kind not in "biuf":
            raise BenchError(f"{key} in {path} must be a dense matrix of real numbers.")
    return variables


def _get_class_names(variables: Variables) -> list[str]:
    if "allclasses_names" not in variables:
        return [str(number) for number in range(1, variables["att"].shape[1] + 1)]
    cells = variables["allclasses_names"].ravel()
    return ["".join(map(str, np.ravel(cell))).strip() for cell in cells]


def _read_source(path: Path, names: Sequence[str]) -> Vectors:
    """Return the file's `att` as [classes, width], in the order of `names`."""
    variables = _load_variables(path, ["att"], ["allclasses_names"])
    vectors = variables["att"]
    if vectors.shape[1:] != (len(names),):
        raise BenchError(
            f"att in {path} has shape {vectors.shape}. It needs a column for each of the "
            f"{len(names):,} classes of {SPLITS_FILE}."
        )
    if "allclasses_names" in variables and (source_names := _get_class_names(variables)) != names:
        if sorted(source_names) != sorted(set(names)):
            raise BenchError(f"{path} names other classes than {SPLITS_FILE} does.")
        vectors = vectors[:, [source_names.index(name) for name in names]]
    return np.ascontiguousarray(vectors.T, np.float32)


def _read_samples(path: Path, class_count: int) -> Samples:
    variables = _load_variables(path, ["features", "labels"])
    labels = _to_zero_based(variables["labels"], class_count, f"labels in {path}", "classes")
    if variables["features"].shape[1:] != labels.shape:
        raise BenchError(
            f"features in {path} has shape {variables['features'].shape}. It needs a column for "
            f"each of the {len(labels):,} labels."
        )
    with np.errstate(over="ignore"):  # The audit reports values that overflow to infinity.
        features = variables.pop("features").T.astype(np.float32, order="C", copy=False)
    ids = tuple(f"image {number}" for number in range(1, len(labels) + 1))
    return Samples(ids, labels, {"pooled": features})


def _to_zero_based(numbers: NDArray[Any], count: int, location: str, noun: str) -> Indices:
    numbers = numbers.ravel()
    if len(invalid := np.unique(numbers[~np.isin(numbers, np.arange(1, count + 1))])):
        raise BenchError(
            f"{location} must count the {noun} from 1 to {count:,}: {format_items(invalid)}."
        )
    return numbers.astype(np.int64) - 1


def _check_overlaps(
    indices: dict[str, Indices], labels: Indices, names: Sequence[str], path: Path
) -> None:
    """`train_loc` and `val_loc` may overlap `test_seen_loc`, as they do in the 2018 release."""
    disjoint_keys = [
        *combinations(_SPLIT_KEYS, 2),
        *((key, "test_unseen_loc") for key in _FOLD_KEYS),
    ]
    for first, second in (keys for keys in disjoint_keys if set(keys) <= indices.keys()):
        if len(shared := np.intersect1d(indices[first], indices[second])):
            raise BenchError(
                f"{path}: {first} and {second} share images: {format_items(shared + 1)}."
            )
    for first, second in (
        keys for keys in (_FOLD_KEYS, _SPLIT_KEYS[1:]) if set(keys) <= indices.keys()
    ):
        if len(shared := np.intersect1d(labels[indices[first]], labels[indices[second]])):
            classes = format_items(names[index] for index in shared.tolist())
            raise BenchError(f"{path}: {first} and {second} share classes: {classes}.")
