"""The samples to fit on and to score, for each evaluated split.

Pairs are always fitted on the training split. Classes are fitted on it for validation, and again
with the validation classes for the test.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from czsl_bench.data.constants import SPLITS, Setting, Split
from czsl_bench.data.dataset import Dataset, Indices, Samples
from czsl_bench.data.settings import get_setting
from czsl_bench.utils.errors import BenchError

SplitIndices = Mapping[Split, Indices]

_HOLD_OUT_EVERY = 5


@dataclass(frozen=True)
class Fold:
    dataset: Dataset
    """Its training split is the data to fit on. For classes, only that and the scored split
    are filled, and only with ids and labels."""
    origins: Mapping[Split, SplitIndices]
    """For each split of the fold, the indices of its samples in the original dataset's splits."""


def make_fold(dataset: Dataset, setting: Setting, split: Split) -> Fold:
    all_indices = {name: np.arange(len(samples)) for name, samples in dataset.samples.items()}
    if dataset.vocabulary.is_compositional:
        return Fold(dataset, {name: {name: indices} for name, indices in all_indices.items()})

    protocol = get_setting(setting)
    fitted: dict[Split, Indices] = {"train": all_indices["train"]}
    scored: dict[Split, Indices] = {split: all_indices[split]}
    if split == "test":
        fitted["val"] = all_indices["val"]
        if not protocol.has_seen_candidates:
            scored["test"] = np.flatnonzero(~dataset.shows_seen_pair("test"))
    elif protocol.is_calibrated:
        # The calibration needs images of seen classes that the model was not fitted on.
        held_out = _rank_within_class(dataset.samples["train"].labels) % _HOLD_OUT_EVERY == 1
        fitted["train"] = np.flatnonzero(~held_out)
        scored = {"train": np.flatnonzero(held_out), **scored}

    origins: dict[Split, SplitIndices] = {"train": fitted, split: scored}
    samples = {name: _gather_samples(dataset, origins.get(name, {})) for name in SPLITS}
    pairs = {name: np.unique(split_samples.labels) for name, split_samples in samples.items()}
    pairs[split] = np.union1d(pairs[split], dataset.pairs[split])
    fold = Fold(replace(dataset, pairs=pairs, samples=samples), origins)
    if protocol.is_calibrated and not np.isin(samples[split].labels, pairs["train"]).any():
        raise BenchError(f"gzsl needs {split} images of seen classes, and {dataset.name} has none.")
    return fold


def _gather_samples(dataset: Dataset, origins: SplitIndices) -> Samples:
    parts = [(dataset.samples[split], indices) for split, indices in origins.items()]
    ids = tuple(samples.ids[index] for samples, indices in parts for index in indices.tolist())
    labels = [samples.labels[indices] for samples, indices in parts]
    return Samples(ids, np.concatenate([np.empty(0, np.int64), *labels]))


def _rank_within_class(labels: Indices) -> Indices:
    """Return, for each image, the number of earlier images with the same label."""
    order = labels.argsort(kind="stable")
    return order.argsort() - labels[order].searchsorted(labels)
