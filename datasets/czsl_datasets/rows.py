"""Labelled images as rows: the intermediate form between the readers and `Dataset`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from czsl_bench import SPLITS, Dataset, Samples, Split, Vocabulary
from czsl_bench.data import NamedPair
from czsl_datasets.formats.aliases import read_aliases

PairLists = Mapping[Split, Collection[NamedPair]]


class Row(NamedTuple):
    image: str
    attr: str
    obj: str
    set: str
    """The split name; any other value excludes the image."""
    row_number: int = 0
    """The 1-based row number in the source file, or 0 if there is no such file."""


def collect_pair_lists(rows: Sequence[Row]) -> PairLists:
    """Return the sorted pairs that have at least one image, by split."""
    triples = {(row.set, row.attr, row.obj) for row in rows}
    return {split: sorted((a, o) for name, a, o in triples if name == split) for split in SPLITS}


def build_dataset(
    name: str, root: Path, rows: Sequence[Row], pair_lists: PairLists, files: Sequence[str]
) -> Dataset:
    """`files` has each row's image path, relative to `root`. Aliases are read from `root`."""
    vocabulary = Vocabulary.of([pair for pairs in pair_lists.values() for pair in pairs])

    def build_samples(split: Split) -> Samples:
        indices = [index for index, row in enumerate(rows) if row.set == split]
        selected = [rows[index] for index in indices]
        is_numbered = selected and selected[0].row_number
        return Samples(
            ids=tuple(row.image for row in selected),
            labels=vocabulary.encode((row.attr, row.obj) for row in selected),
            files=tuple(files[index] for index in indices),
            rows=tuple(row.row_number for row in selected) if is_numbered else None,
        )

    return Dataset(
        name=name,
        vocabulary=vocabulary,
        pairs={split: np.unique(vocabulary.encode(pair_lists[split])) for split in SPLITS},
        samples={split: build_samples(split) for split in SPLITS},
        image_dir=root,
        aliases=read_aliases(root, vocabulary),
    )
