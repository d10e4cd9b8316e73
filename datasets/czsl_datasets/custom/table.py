"""Reads a table with the columns image, attribute, object and optionally split."""

from pathlib import Path

from czsl_bench import Dataset
from czsl_datasets.custom.image_set import ImageSet, normalise_name
from czsl_datasets.formats.columns import IMAGE_COLUMN, read_columns
from czsl_datasets.image_paths import find_images
from czsl_datasets.rows import Row

_COLUMNS = {
    **IMAGE_COLUMN,
    "attribute": r"attr(ibute)?s?|state|adjective",
    "object": r"obj(ect)?s?|noun",
}
_GENERIC_STEMS = {
    "annotations",
    "data",
    "dataset",
    "images",
    "index",
    "labels",
    "metadata",
    "table",
}


def read_dataset(path: str | Path) -> Dataset:
    return read_image_set(Path(path)).to_dataset()


def read_image_set(path: Path) -> ImageSet:
    rows = [
        Row(image, normalise_name(attr), normalise_name(obj), split, number)
        for number, (image, attr, obj), split in read_columns(path, _COLUMNS)
    ]
    files = find_images(path.parent, [row.image for row in rows])
    distinct: dict[tuple[str, ...], Row] = {}
    for row, (image, _) in zip(rows, files, strict=True):
        if row.set != "NA":
            distinct.setdefault((image, *row[1:4]), Row(image, *row[1:]))
    name = path.parent.name if path.stem.lower() in _GENERIC_STEMS else path.stem
    return ImageSet(name or path.stem, path.parent, list(distinct.values()), dict(files))
