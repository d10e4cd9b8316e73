"""Implements `czsl-bench dataset split`."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from czsl_bench import SPLITS, BenchError, Dataset, load_dataset
from czsl_bench.audit import validate_dataset
from czsl_bench.utils import format_bytes, log, show_progress_bar, wrap_write_errors
from czsl_datasets import TABLE_SUFFIXES, layout_detection, standard_layout
from czsl_datasets.custom import pair_directories, table
from czsl_datasets.custom.image_set import ImageSet, normalise_name
from czsl_datasets.custom.splitter import SplitConfig
from czsl_datasets.formats.aliases import write_aliases
from czsl_datasets.rows import Row, collect_pair_lists


def split_dataset(
    source: str | Path,
    out: str | Path,
    *,
    seed: int = SplitConfig.seed,
    unseen: float = SplitConfig.unseen,
    held_out: float = SplitConfig.held_out,
) -> Dataset:
    """Make a new split of a table, of pair directories or of any dataset, in the directory `out`.

    `out` is written atomically, in the standard layout, with copies of the images.
    """
    config, out = SplitConfig(seed, unseen, held_out), Path(out).expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise BenchError(f"{out} exists and is not an empty directory. Choose another --out.")
    image_set, aliases = _read_source(source)
    image_set = image_set.assign_splits(config)
    dataset = validate_dataset(image_set.to_dataset()).dataset
    for note in image_set.notes:
        log.info(note)

    files = {row.image: image_set.root / image_set.files[row.image] for row in image_set.rows}
    if external := [name for name in files if os.path.isabs(name) or ".." in name.split("/")]:
        raise BenchError(f"The image {external[0]} lies outside its dataset's directory.")
    size = sum(file.stat().st_size for file in files.values())
    with wrap_write_errors(out), TemporaryDirectory(dir=out.parent, prefix=".") as temporary:
        if size > shutil.disk_usage(temporary).free:
            raise BenchError(f"The disk of {out} has no space for {format_bytes(size)} of images.")
        staging = Path(temporary, "staging")
        standard_layout.write_annotations(
            staging, collect_pair_lists(image_set.rows), image_set.rows
        )
        write_aliases(staging, {**aliases, **dataset.aliases})
        with show_progress_bar("Copying images", len(files)) as advance:
            for name, file in files.items():
                destination = staging / "images" / name
                destination.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, destination)
                advance(1)
        staging.replace(out)
    return standard_layout.read_dataset(out)


def _read_source(source: str | Path) -> tuple[ImageSet, dict[str, str]]:
    """Return the images, and any aliases that `aliases.tsv` in their root does not provide."""
    path = Path(source).expanduser().resolve()
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return table.read_image_set(path), {}
    if layout_detection.uses_pair_directories(path):
        return pair_directories.read_image_set(path), {}

    dataset = load_dataset(source)
    if dataset.has_ready_features or not dataset.vocabulary.is_compositional:
        raise BenchError(f"{dataset.name} has no images of attribute-object pairs to split.")
    if dataset.published:
        dataset = validate_dataset(dataset).dataset  # Drops missing images.
    vocabulary, rows = dataset.vocabulary, []
    files: dict[str, str] = {}
    for samples in (dataset.samples[split] for split in SPLITS):
        files |= dict(zip(samples.ids, samples.file_names, strict=True))
        attrs, objs = vocabulary.primitives(samples.labels)
        for image, attr, obj in zip(samples.ids, attrs, objs, strict=True):
            pair = normalise_name(vocabulary.attrs[attr]), normalise_name(vocabulary.objs[obj])
            rows.append(Row(image, *pair, ""))
    image_set = ImageSet(f"{dataset.name}, split anew", dataset.image_dir, rows, files)
    return image_set, {normalise_name(name): alias for name, alias in dataset.aliases.items()}
