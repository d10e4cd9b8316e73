"""Validates a dataset before a run uses it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from czsl_bench.audit.findings import Finding, find_faults, scan_splits
from czsl_bench.data.constants import SPLITS, Split
from czsl_bench.data.dataset import COUNT_TOLERANCE, Dataset
from czsl_bench.utils.errors import BenchError
from czsl_bench.utils.files import compute_fingerprint


@dataclass(frozen=True)
class ValidatedDataset:
    dataset: Dataset
    """The dataset without the samples whose image files are missing."""
    fingerprint: str
    """A few missing images do not change a standard benchmark's fingerprint or results table."""
    image_hashes: dict[Split, list[str]]
    """For each validated split, the content hash of each image or of its precomputed features."""
    findings: Sequence[Finding]
    """The faults that do not prevent a run."""

    @cached_property
    def contents(self) -> dict[Split, str]:
        return {split: compute_fingerprint(hashes) for split, hashes in self.image_hashes.items()}

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings to record: the reader's notes, and each finding with its first items."""
        return *self.dataset.notes, *map(str, self.findings)

    def summarise_warnings(self) -> list[str]:
        """Return the warnings to log: the reader's notes, and each finding's item count."""
        counts = [f"{finding.title}: {len(finding.items):,}." for finding in self.findings]
        summary = " ".join([*counts, "`czsl-bench dataset check` lists them."])
        return [*self.dataset.notes, summary] if counts else list(self.dataset.notes)


def validate_dataset(dataset: Dataset, splits: Sequence[Split] = SPLITS) -> ValidatedDataset:
    """Raise `BenchError` if `dataset` leaks or cannot be scored. Only `splits` are read."""
    scans = scan_splits(dataset, splits)
    findings = find_faults(dataset, splits, scans)
    raise_for_findings(dataset.name, findings)
    available = drop_missing_images(dataset)
    for split in splits:
        available.check(split)
    return ValidatedDataset(
        available,
        (dataset if available.benchmark else available).fingerprint,
        {split: [scan.content for scan in scans[split] if scan] for split in splits},
        findings,
    )


def raise_for_findings(name: str, findings: Sequence[Finding]) -> None:
    if faults := [f"{finding} {finding.remedy}" for finding in findings if finding.remedy]:
        hint = "`czsl-bench dataset check` lists every fault."
        raise BenchError("\n".join([f"{name} cannot be used as it is.", *faults, hint]))


def drop_missing_images(dataset: Dataset) -> Dataset:
    """Drop a published dataset's missing images. Beyond `COUNT_TOLERANCE` it becomes a variant."""
    if not dataset.published or dataset.has_ready_features:
        return dataset
    indices = {s: np.flatnonzero(list(map(os.path.isfile, dataset.image_files(s)))) for s in SPLITS}
    fractions = [len(kept) / len(dataset.samples[s]) for s, kept in indices.items() if len(kept)]
    if min(fractions, default=1) == 1:
        return dataset
    samples = {
        split: split_samples.take(indices[split]) if len(indices[split]) else split_samples
        for split, split_samples in dataset.samples.items()
    }
    available = replace(dataset, samples=samples)
    if dataset.benchmark and min(fractions) < 1 - COUNT_TOLERANCE:
        return available.as_variant_of(dataset.benchmark, "many of its images are absent")
    return available
