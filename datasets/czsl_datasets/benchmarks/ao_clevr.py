"""Reads AO-CLEVr's original release: many splits, each stored as three pickles."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from czsl_bench import BenchError, Dataset, Split
from czsl_bench.data import NamedPair
from czsl_datasets.formats.pickles import read_pickle
from czsl_datasets.image_paths import locate_images
from czsl_datasets.rows import Row, build_dataset

PICKLE_DIRECTORY = "metadata_pickles"
DEFAULT_PICKLE = "metadata_ao_clevr__VT_random__comp_seed_5000__seen_seed_0__train.pkl"
"""The default split of the authors' code."""

_PICKLE_NAME = re.compile(
    r"(metadata_ao_clevr__(\w\w)_random__comp_seed_(\d+)__seen_seed_(\d+)__)\w+\.pkl"
)
_SUFFIXES: dict[Split, str] = {"train": "train.pkl", "val": "valid.pkl", "test": "test.pkl"}


def read_dataset(path: str | Path) -> Dataset:
    """Read the train, val and test pickles of the split that the pickle `path` belongs to."""
    path = Path(path)
    if (match := _PICKLE_NAME.fullmatch(path.name)) is None:
        raise BenchError(
            f"{path} must keep the name that its authors gave it, such as {DEFAULT_PICKLE}."
        )
    pair_lists: dict[Split, list[NamedPair]] = {}
    rows: list[Row] = []
    for split, suffix in _SUFFIXES.items():
        file = path.with_name(match[1] + suffix)
        content = read_pickle(file)
        try:
            unseen = content[f"unseen_closed_{split}_pairs"] if split != "train" else ()
            pair_lists[split] = [_check_pair(*pair) for pair in (*content["seen_pairs"], *unseen)]
            entries = content[f"{split}_data"]
            rows += [
                Row(str(image), *_check_pair(attr, obj), split) for image, attr, obj in entries
            ]
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise BenchError(f"{file} is not a split of AO-CLEVr ({error!r}).") from error
        pair_lists[split] += {(row.attr, row.obj) for row in rows if row.set == split != "train"}

    root, names = path.parent.parent, [row.image for row in rows]
    directories = "images", "aoclevr_images", "aoclevr_images/images"
    files = locate_images(root, dict.fromkeys(directories, names))
    name = "ao-clevr-{}-{}-{}".format(*match.groups()[1:])
    dataset = build_dataset(name, root, rows, pair_lists, files)
    return replace(dataset, benchmark="ao-clevr", published=True)


def _check_pair(attr: Any, obj: Any) -> NamedPair:
    if not isinstance(attr, str) or not isinstance(obj, str):
        raise TypeError("a name is not text")
    return attr, obj
