"""The directory layout that public CZSL code shares. `docs/datasets.md` describes it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from czsl_bench import SPLITS, BenchError, Dataset, Split
from czsl_bench.data import NamedPair
from czsl_datasets.benchmarks.identification import identify_benchmark
from czsl_datasets.formats.pickles import read_pickle
from czsl_datasets.formats.sheets import read_text
from czsl_datasets.image_paths import locate_images
from czsl_datasets.rows import PairLists, Row, build_dataset

PAIR_LISTS = "compositional-split-natural"
METADATA = f"metadata_{PAIR_LISTS}.t7"
METADATA_KEYS = ("image", "attr", "obj", "set")

# Candidate image directories, each with the metadata key that holds the paths under it.
# The MIT-States and UT-Zappos archives may be unpacked in the dataset's directory or in its parent.
_IMAGE_DIRECTORIES = {
    "images": "image",
    "release_dataset/images": "image",
    "_images": "_image",
    "ut-zap50k-images": "_image",
    "images/ut-zap50k-images": "_image",
    "../release_dataset/images": "image",
    "../ut-zap50k-images": "_image",
}
SIBLING_DIRECTORIES = {path.split("/")[1] for path in _IMAGE_DIRECTORIES if path.startswith("../")}


def matches_layout(directory: Path) -> bool:
    return (directory / METADATA).exists() or (directory / PAIR_LISTS).exists()


def read_dataset(path: str | Path, benchmark_name: str | None = None) -> Dataset:
    """`benchmark_name` is given when the user requested the dataset by name."""
    root = Path(path)
    required = [METADATA, *(f"{PAIR_LISTS}/{split}_pairs.txt" for split in SPLITS)]
    if missing := [name for name in required if not (root / name).is_file()]:
        raise BenchError(f"{root} is not in the standard layout. It lacks {', '.join(missing)}.")
    pair_lists, plus_separated = _read_pair_lists(root / PAIR_LISTS)
    listed_pairs = {pair for pairs in pair_lists.values() for pair in pairs}
    entries = read_pickle(root / METADATA)
    labelled = [r for r in _parse_rows(entries, root / METADATA) if "NA" not in (r.attr, r.set)]
    rows = [row for row in labelled if (row.attr, row.obj) in listed_pairs]

    names = {"image": [row.image for row in rows]}
    names["_image"] = [str(entries[row.row_number - 1].get("_image", row.image)) for row in rows]
    files = locate_images(
        root, {directory: names[key] for directory, key in _IMAGE_DIRECTORIES.items()}
    )
    dataset = build_dataset(root.name, root, rows, pair_lists, files)
    if unlisted_count := len(labelled) - len(rows):
        note = f"Rows left out, since their pair is in no list: {unlisted_count:,}."
        dataset = replace(dataset, notes=(note,))
    return identify_benchmark(dataset, benchmark_name or ("vaw-czsl" if plus_separated else None))


def write_annotations(root: Path, pair_lists: PairLists, rows: Sequence[Row]) -> None:
    """Write the pair lists and the metadata file, but not the images."""
    import torch

    (root / PAIR_LISTS).mkdir(parents=True)
    for split, pairs in pair_lists.items():
        lines = "".join(f"{attr} {obj}\n" for attr, obj in pairs)
        (root / PAIR_LISTS / f"{split}_pairs.txt").write_text(lines, encoding="utf-8")
    with (root / METADATA).open("wb") as file:
        torch.save([dict(zip(METADATA_KEYS, row, strict=False)) for row in rows], file)


def _read_pair_lists(directory: Path) -> tuple[PairLists, bool]:
    """Return the pair lists, and whether their separator is `+`, as in VAW-CZSL."""
    paths = {split: directory / f"{split}_pairs.txt" for split in SPLITS}
    texts = {split: read_text(path).splitlines() for split, path in paths.items()}
    plus_separated = all("+" in line for lines in texts.values() for line in lines if line.strip())
    pair_lists: dict[Split, list[NamedPair]] = {split: [] for split in SPLITS}
    for split, lines in texts.items():
        for number, line in enumerate(lines, 1):
            match [name.strip() for name in line.split("+" if plus_separated else None)]:
                case [attr, obj] if attr and obj:
                    pair_lists[split].append((attr, obj))
                case names if any(names):
                    raise BenchError(
                        f"{paths[split]}, line {number}: expected an attribute and an object with "
                        f"a {'+' if plus_separated else 'space'} between them, not {line[:60]!r}."
                    )
        if not pair_lists[split]:
            raise BenchError(f"{paths[split]} lists no pair.")
    return pair_lists, plus_separated


def _parse_rows(entries: Any, path: Path) -> list[Row]:
    if not isinstance(entries, list | tuple) or not all(type(entry) is dict for entry in entries):
        raise BenchError(
            f"{path} holds other or more than plain data. It must be a list of dictionaries of "
            "strings, written by torch.save; code in it is never run."
        )
    try:
        rows = [
            Row(str(entry["image"]), str(entry["attr"]), str(entry["obj"]), str(entry["set"]), n)
            for n, entry in enumerate(entries, 1)
        ]
    except KeyError:
        raise BenchError(f"Every row of {path} needs {', '.join(METADATA_KEYS)}.") from None
    for row in rows:
        if row.set not in (*SPLITS, "NA"):
            raise BenchError(
                f"{path}, row {row.row_number}: {row.set!r} is not train, val, test or NA."
            )
    return rows
