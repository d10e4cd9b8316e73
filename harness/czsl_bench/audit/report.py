"""`czsl-bench dataset check`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from czsl_bench.audit.findings import Finding, find_faults, scan_splits
from czsl_bench.audit.validation import drop_missing_images
from czsl_bench.data.constants import SPLITS, Split
from czsl_bench.data.dataset import Dataset
from czsl_bench.plugins.registry import load_dataset


@dataclass(frozen=True)
class DatasetReport:
    name: str
    """The name that a run would record."""
    sizes: dict[str, int]
    """The number of attributes and objects, or of classes."""
    sources: dict[str, int]
    """The vector width of each semantic source that the dataset provides."""
    counts: pd.DataFrame
    """One row per split, with its counts of seen and unseen pairs and images."""
    notes: tuple[str, ...]
    findings: list[Finding]

    @property
    def usable(self) -> bool:
        return not any(finding.remedy for finding in self.findings)


def check_dataset(dataset: str | Path | Dataset) -> DatasetReport:
    """Count a dataset's pairs and images, read every image, and list the faults."""
    data = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    vocabulary = data.vocabulary
    findings = find_faults(data, SPLITS, scan_splits(data, SPLITS))
    sizes = {"classes": len(vocabulary.objs)}
    if vocabulary.is_compositional:
        sizes = {"attributes": len(vocabulary.attrs), "objects": len(vocabulary.objs)}
    sources = {name: vectors.shape[1] for name, vectors in data.class_vectors.items()}
    available = drop_missing_images(data)
    counts = pd.DataFrame(_count_split(data, split) for split in SPLITS)
    return DatasetReport(available.name, sizes, sources, counts, available.notes, findings)


def _count_split(dataset: Dataset, split: Split) -> dict[str, object]:
    pair_is_seen = np.isin(dataset.pairs[split], dataset.seen_by(split))
    image_is_seen = dataset.shows_seen_pair(split)
    return {
        "split": split,
        f"seen_{dataset.vocabulary.nouns}": pair_is_seen.sum(),
        f"unseen_{dataset.vocabulary.nouns}": (~pair_is_seen).sum(),
        "seen_images": image_is_seen.sum(),
        "unseen_images": (~image_is_seen).sum(),
    }
