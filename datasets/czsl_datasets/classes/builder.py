"""Shared by the class dataset readers: selects validation classes and builds the `Dataset`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from czsl_bench import BenchError, Dataset, Samples, Split, Vocabulary
from czsl_bench.data import Indices
from czsl_bench.utils import format_items
from czsl_datasets.custom.splitter import shuffle_items
from czsl_datasets.formats.aliases import read_aliases


def build_class_dataset(
    root: Path,
    names: Sequence[str],
    images: Samples,
    seen_indices: Indices,
    test_indices: Indices,
    unseen: Indices,
    val_classes: Indices | None,
) -> Dataset:
    """`seen_indices` selects the train and val `images`. `val_classes` is drawn if it is None."""
    vocabulary, labels = Vocabulary.of_classes(names), images.labels
    if len(leaked := seen_indices[np.isin(labels[seen_indices], unseen)]):
        examples = (f"{images.describe(i)} of {names[labels[i]]}" for i in leaked.tolist())
        raise BenchError(f"{root} has training images of unseen classes: {format_items(examples)}.")
    seen = np.unique(labels[seen_indices])
    if len(unexpected := np.setdiff1d(labels[test_indices], np.union1d(seen, unseen))):
        raise BenchError(
            f"{root} has test images of classes that are neither unseen nor in training: "
            f"{format_items(map(vocabulary.name, unexpected.tolist()))}."
        )
    notes: tuple[str, ...] = ()
    if val_classes is None:
        val_classes = _choose_val_classes(root, seen, len(unseen))
        notes = (f"It names no validation classes, so {len(val_classes):,} seen ones were drawn.",)
    elif len(unexpected := np.setdiff1d(val_classes, seen)):
        classes = format_items(map(vocabulary.name, unexpected.tolist()))
        raise BenchError(f"{root} has validation classes that are not seen ones: {classes}.")

    is_val = np.isin(labels[seen_indices], val_classes)
    split_indices: Mapping[Split, Indices] = {
        "train": seen_indices[~is_val],
        "val": seen_indices[is_val],
        "test": test_indices,
    }
    pairs = {split: np.unique(labels[indices]) for split, indices in split_indices.items()}
    pairs["test"] = np.union1d(pairs["test"], unseen)
    samples = {split: images.take(indices) for split, indices in split_indices.items()}
    dataset = Dataset(root.name, vocabulary, pairs, samples, root, notes=notes)
    return replace(dataset, aliases=read_aliases(root, vocabulary))


def _choose_val_classes(root: Path, seen: Indices, unseen_count: int) -> Indices:
    """Draw the same fraction of `seen` as the unseen classes are of all classes."""
    if len(seen) < 4:
        raise BenchError(f"{root} needs four seen classes: two to train on and two to validate.")
    count = np.clip(round(len(seen) * unseen_count / (len(seen) + unseen_count)), 2, len(seen) // 2)
    return np.array(shuffle_items(seen.tolist(), Random(0))[:count])
