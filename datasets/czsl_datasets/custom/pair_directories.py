"""Reads directories named by pair, such as `red shoe/` or `train/navy blue+shirt/`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from czsl_bench import BenchError
from czsl_bench.data import NamedPair
from czsl_bench.utils import format_items, log
from czsl_datasets import TABLE_SUFFIXES
from czsl_datasets.custom.image_set import ImageSet, normalise_name
from czsl_datasets.formats.aliases import ALIASES_FILE
from czsl_datasets.formats.columns import SPLIT_NAMES
from czsl_datasets.rows import Row

_IMAGE_FILENAME = re.compile(
    r".*\.(jpe?g|jpe|jfif|png|gif|bmp|tiff?|webp|avif|hei[cf]|jp2|p[bgpn]m)", re.IGNORECASE
)


def read_image_set(root: Path) -> ImageSet:
    image_root = root / "images" if (root / "images").is_dir() else root
    children = list_subdirectories(image_root)
    splits = {d: SPLIT_NAMES[d.name.lower()] for d in children if d.name.lower() in SPLIT_NAMES}
    rows: list[Row] = []
    ignored = []
    for parent, split in (splits or {image_root: ""}).items():
        for directory in list_subdirectories(parent):
            pair = _parse_pair(directory.name)
            for file in sorted(_walk_files(directory)):
                if not _IMAGE_FILENAME.fullmatch(file):
                    ignored.append(file)
                elif pair is None:
                    raise _make_ambiguous_name_error(root, directory)
                else:
                    image_id = file[len(str(image_root)) + 1 :].replace(os.sep, "/")
                    rows.append(Row(image_id, *pair, split))
        ignored += [str(file) for file in parent.iterdir() if _IMAGE_FILENAME.fullmatch(file.name)]
    if not rows:
        raise BenchError(
            f"{root} is not in the standard layout, and has no directories of images that are "
            f"named by pair, such as 'red shoe'.{_format_hint(root)}"
        )
    if splits:
        ignored += [str(directory) for directory in children if directory not in splits]
    if ignored:
        log.info(f"Ignored, as not an image in a pair's directory: {format_items(ignored)}")
    prefix = "" if image_root == root else "images/"
    return ImageSet(root.name, root, rows, {row.image: prefix + row.image for row in rows})


def _parse_pair(name: str) -> NamedPair | None:
    parts = re.split(r"\+" if "+" in name else r"[\s_]+", name)
    match [normalise_name(part.strip("_")) for part in parts]:
        case [attr, obj] if attr and obj:
            return attr, obj
    return None


def _make_ambiguous_name_error(root: Path, directory: Path) -> BenchError:
    return BenchError(
        f"The name of {directory} does not tell its attribute from its object. Use two words, such "
        f"as 'red shoe' or 'red_shoe', or a plus sign, as in 'navy blue+shirt'.{_format_hint(root)}"
    )


def _format_hint(root: Path) -> str:
    tables = [
        f for f in root.iterdir() if f.suffix.lower() in TABLE_SUFFIXES and f.name != ALIASES_FILE
    ]
    table_hint = (
        f" If the labels are in a table, give its path: {format_items(tables)}." if tables else ""
    )
    return f"{table_hint} A dataset of classes needs unseen.txt."


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in ("__MACOSX", "Thumbs.db", "desktop.ini")


def list_subdirectories(parent: Path) -> list[Path]:
    with os.scandir(parent) as entries:
        return sorted(Path(e.path) for e in entries if e.is_dir() and _is_visible(e.name))


def list_image_files(directory: Path) -> list[str]:
    return sorted(filter(_IMAGE_FILENAME.fullmatch, _walk_files(directory)))


def _walk_files(directory: Path) -> Iterator[str]:
    for parent, subdirectories, files in os.walk(directory):
        subdirectories[:] = filter(_is_visible, subdirectories)
        yield from (os.path.join(parent, name) for name in filter(_is_visible, files))
