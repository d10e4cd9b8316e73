"""The faults that a dataset can have."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from czsl_bench.audit.scans import Scan, scan_features, scan_images
from czsl_bench.data.constants import SPLITS, Split
from czsl_bench.data.dataset import COUNT_TOLERANCE, Dataset
from czsl_bench.utils.errors import BenchError, format_items

Scans = Mapping[Split, Sequence[Scan | None]]


@dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    items: Sequence[str]
    remedy: str | None = None
    """How to fix the fault. A finding with a remedy prevents a run."""

    def __str__(self) -> str:
        return f"{self.title} ({len(self.items):,}): {format_items(self.items, 5, '; ')}."


def scan_splits(dataset: Dataset, splits: Sequence[Split]) -> Scans:
    by_split = {split: dataset.samples[split] for split in splits}
    if dataset.has_ready_features:
        return {split: scan_features(samples.features or {}) for split, samples in by_split.items()}
    file_names = [name for samples in by_split.values() for name in samples.file_names]
    scans = iter(scan_images(dataset.image_dir, file_names))
    return {split: list(islice(scans, len(samples))) for split, samples in by_split.items()}


def find_faults(dataset: Dataset, splits: Sequence[Split], scans: Scans) -> list[Finding]:
    """Return the non-empty findings in `splits`. Other splits are not read."""
    findings = [*_find_image_faults(dataset, scans), *_find_label_faults(dataset, splits)]
    return [finding for finding in findings if finding.items]


def _find_image_faults(dataset: Dataset, scans: Scans) -> Iterator[Finding]:
    def describe_sample(split: Split, index: int) -> str:
        return f"{dataset.samples[split].describe(index)} in {split}"

    missing, unreadable = [], []
    first_occurrence: dict[str, tuple[Split, int]] = {}
    copies: dict[str, list[tuple[Split, int]]] = defaultdict(list)
    for split, split_scans in scans.items():
        for index, scan in enumerate(split_scans):
            if scan is None:
                missing.append(describe_sample(split, index))
            elif not scan.picture:
                unreadable.append(describe_sample(split, index))
            elif scan.picture in first_occurrence:
                copies[scan.picture].append((split, index))
            else:
                first_occurrence[scan.picture] = split, index
    groups = [[first_occurrence[picture], *rest] for picture, rest in copies.items()]

    def list_duplicates(across_splits: bool) -> list[str]:
        selected = (group for group in groups if (group[0][0] != group[-1][0]) == across_splits)
        return [
            format_items((describe_sample(*sample) for sample in group), 4, " = ")
            for group in selected
        ]

    # A published dataset may lack images, provided that each split has at least one.
    allows_missing = dataset.published and all(any(split_scans) for split_scans in scans.values())
    restore_remedy = f"Put the files in {dataset.image_dir}, or remove their rows."
    yield Finding("missing", "Missing images", missing, None if allows_missing else restore_remedy)
    remedy = (
        "Replace or delete the files." if allows_missing else "Replace them, or remove their rows."
    )
    title = "Features with NaN or infinity" if dataset.has_ready_features else "Unreadable images"
    yield Finding("unreadable", title, unreadable, remedy)
    remedy = f"Keep each in one split{_suggest_resplit(dataset)}."
    title = "Pictures in more than one split"
    allows_leaks = dataset.published and (dataset.benchmark or not _reuses_files(dataset, scans))
    yield Finding("leak", title, list_duplicates(True), None if allows_leaks else remedy)
    yield Finding("repeat", "Pictures repeated within a split", list_duplicates(False))


def _suggest_resplit(dataset: Dataset) -> str:
    can_split = dataset.vocabulary.is_compositional and not dataset.has_ready_features
    return ", or let `czsl-bench dataset split` make one" if can_split else ""


def _reuses_files(dataset: Dataset, splits: Iterable[Split]) -> bool:
    """Whether two splits share more than `COUNT_TOLERANCE` of their files, as in a bad rebuild."""
    files = [set(dataset.samples[split].ids) for split in splits]
    return any(len(a & b) > COUNT_TOLERANCE * len(b) for a, b in combinations(files, 2))


def _find_label_faults(dataset: Dataset, splits: Sequence[Split]) -> Iterator[Finding]:
    vocabulary, samples = dataset.vocabulary, dataset.samples
    faults = []
    for split in splits:
        try:
            dataset.check(split)
        except BenchError as error:
            faults.append(str(error).rstrip("."))
    remedy = f"Correct the split{_suggest_resplit(dataset)}."
    yield Finding("unscorable", "Splits that cannot be used", faults, remedy)

    empty_pairs = [
        f"{vocabulary.name(pair)} in {split}"
        for split in splits
        for pair in np.setdiff1d(dataset.pairs[split], samples[split].labels).tolist()
    ]
    yield Finding("empty-pair", f"Listed {vocabulary.nouns} without an image", empty_pairs)
    if not vocabulary.is_compositional:
        return

    trained = vocabulary.primitives(samples["train"].labels)
    untrained = [
        f"the {primitive_type} {names[index]}"
        for primitive_type, names, seen in zip(
            ("attribute", "object"), (vocabulary.attrs, vocabulary.objs), trained, strict=True
        )
        for index in np.setdiff1d(np.arange(len(names)), seen)
    ]
    yield Finding("untrained", "Primitives in no training image", untrained)

    non_candidates = [
        f"{samples[split].describe(index)} in {split}"
        for split in splits
        if split in SPLITS[1:]
        for listed in [np.union1d(dataset.pairs["train"], dataset.pairs[split])]
        for index in np.flatnonzero(~np.isin(samples[split].labels, listed)).tolist()
    ]
    yield Finding("no-candidate", "Images whose pair is no closed-world candidate", non_candidates)
