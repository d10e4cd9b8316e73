"""Detects the layout of a dataset directory, and dispatches to its reader."""

from pathlib import Path

from czsl_bench import BenchError, Dataset
from czsl_bench.utils import format_items
from czsl_datasets import standard_layout
from czsl_datasets.benchmarks import ao_clevr
from czsl_datasets.classes import custom as custom_classes, xlsa
from czsl_datasets.custom import pair_directories


def read_dataset(path: str | Path, benchmark_name: str | None = None) -> Dataset:
    root = Path(path)
    if layout_root := find_standard_layout(root):
        return standard_layout.read_dataset(layout_root, benchmark_name)
    for reader in (xlsa, custom_classes):
        if reader.matches_layout(root):
            return reader.read_dataset(root)
    if (root / ao_clevr.PICKLE_DIRECTORY).is_dir():
        return ao_clevr.read_dataset(root / ao_clevr.PICKLE_DIRECTORY / ao_clevr.DEFAULT_PICKLE)
    if benchmark_name:
        return standard_layout.read_dataset(root)  # Raises, naming the missing files.
    return pair_directories.read_image_set(root).to_dataset()


def uses_pair_directories(root: Path) -> bool:
    other_layouts = (
        xlsa.matches_layout(root),
        custom_classes.matches_layout(root),
        (root / ao_clevr.PICKLE_DIRECTORY).is_dir(),
    )
    return root.is_dir() and not any(other_layouts) and not find_standard_layout(root)


def find_standard_layout(root: Path) -> Path | None:
    """Return `root`, or its child (as unzipping often creates), if it has the standard layout."""
    if standard_layout.matches_layout(root):
        return root
    nested = sorted(file.parent for file in root.glob(f"[!.]*/{standard_layout.METADATA}"))
    if len(nested) > 1:
        raise BenchError(f"{root} holds several datasets. Choose one: {format_items(nested)}.")
    others = {
        path.name for path in pair_directories.list_subdirectories(root) if path not in nested
    }
    if nested and (others := others - standard_layout.SIBLING_DIRECTORIES):
        raise BenchError(
            f"{root} holds the dataset {nested[0].name} beside {format_items(sorted(others))}. "
            f"For that dataset give {nested[0]}; for the rest, move it away."
        )
    return nested[0] if nested else None
