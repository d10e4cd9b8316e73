"""A custom set of labelled images, with or without a split."""

import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from czsl_bench import Dataset
from czsl_bench.audit import scan_images
from czsl_datasets.benchmarks.identification import disambiguate_name
from czsl_datasets.custom.splitter import SplitConfig, split_rows
from czsl_datasets.rows import Row, build_dataset, collect_pair_lists


@lru_cache(1 << 16)
def normalise_name(text: str) -> str:
    """Return a name that is valid in the standard layout: `Navy  Blue` becomes `navy_blue`."""
    return "_".join(unicodedata.normalize("NFC", text).lower().split())


@dataclass(frozen=True)
class ImageSet:
    name: str
    root: Path
    rows: list[Row]
    """`Row.set` is empty if the source has no split."""
    files: dict[str, str]
    """By image id, the path relative to `root`."""
    notes: tuple[str, ...] = ()

    def assign_splits(self, config: SplitConfig) -> Self:
        """Return a copy with a new split, and with one row for each set of duplicate images."""
        scans = scan_images(self.root, list(self.files.values()))
        # An unreadable file is keyed by its id, so it is kept for the audit to report.
        content_keys = {
            image: (scan and scan.picture) or image
            for image, scan in zip(self.files, scans, strict=True)
        }
        rows = split_rows(self.rows, content_keys, config)
        notes = self.notes
        if duplicates := len(self.rows) - len(rows):
            notes += (f"Rows left out, since they repeat another row's picture: {duplicates:,}.",)
        return replace(self, rows=rows, notes=notes)

    def to_dataset(self) -> Dataset:
        image_set = self
        if not any(row.set for row in self.rows):
            image_set = self.assign_splits(SplitConfig())
            note = "It has no split, so it got the one that `dataset split` makes by default."
            image_set = replace(image_set, notes=(note, *image_set.notes))
        files = [self.files[row.image] for row in image_set.rows]
        dataset = build_dataset(
            self.name, self.root, image_set.rows, collect_pair_lists(image_set.rows), files
        )
        return disambiguate_name(replace(dataset, notes=image_set.notes))
