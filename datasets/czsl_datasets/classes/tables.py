"""A table as a semantic source: one vector per class row, or a child-parent hierarchy."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from czsl_bench import BenchError, Semantics, Vectors, as_words
from czsl_bench.utils import SHEET_SUFFIXES, format_items
from czsl_datasets.classes.hierarchy import build_ancestor_vectors, find_parent_column
from czsl_datasets.custom.image_set import normalise_name
from czsl_datasets.formats.sheets import (
    WORKBOOK_SUFFIXES,
    NumberedRow,
    format_cell,
    iter_table_candidates,
)

SEMANTICS_DIRECTORY = "semantics"
_PROBED_ROWS = 200
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)

TextRows = Iterator[tuple[int, list[str]]]


class ClassIndex:
    """Finds a class index by normalised name, or else by its words if they are unique."""

    def __init__(self, names: Sequence[str]) -> None:
        self._by_name = {normalise_name(name): index for index, name in enumerate(names)}
        counts = Counter(map(as_words, self._by_name))
        self._by_words = {
            w: i for name, i in self._by_name.items() if counts[w := as_words(name)] == 1
        }

    def find_class(self, text: str) -> int | None:
        name = normalise_name(text)
        return self._by_name.get(name, self._by_words.get(as_words(name)))


def read_class_vectors(root: Path, names: Sequence[str]) -> dict[str, Vectors]:
    """Return the vectors of each table in `root`'s `semantics` directory, by file stem."""
    directory = root / SEMANTICS_DIRECTORY
    files = sorted(file for file in root.glob(f"{SEMANTICS_DIRECTORY}/[!.~]*") if file.is_file())
    if unsupported := [file.name for file in files if file.suffix.lower() not in SHEET_SUFFIXES]:
        raise BenchError(
            f"{directory} takes CSV, TSV or Excel tables: {format_items(unsupported)}."
        )
    if duplicates := [stem for stem, n in Counter(file.stem for file in files).items() if n > 1]:
        raise BenchError(f"{directory} has several tables named {format_items(duplicates)}.")
    return {file.stem: TableVectors(file).vectors(names, {}) for file in files}


class TableVectors(Semantics):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def vectors(self, names: Sequence[str], aliases: Mapping[str, str]) -> Vectors:
        """Return [classes, width]. Rows of no class in `names`, such as a title, are ignored."""
        index = ClassIndex(names)
        separator, head, rest = self._select_candidate(index)
        first_rows = [cells for _, cells in self._format_rows(iter(head))]
        rows = self._format_rows(chain(head, rest))
        has_numbers = any(_NUMBER.fullmatch(cell) for cells in first_rows for cell in cells[1:])
        if not has_numbers or find_parent_column(first_rows) is not None:
            return build_ancestor_vectors(
                self.path, [cells for _, cells in rows], names, index.find_class
            )

        by_label: dict[int | None, Vectors] = {}
        for number, (name, *cells) in rows:
            if (label := index.find_class(name)) is not None:
                location = f"{self.path}, row {number}"
                vector = _parse_vector(cells, separator, location)
                if len(vector) != (width := len(next(iter(by_label.values()), vector))):
                    raise BenchError(
                        f"{location} has {len(vector):,} numbers, and others {width:,}."
                    )
                if not np.array_equal(by_label.setdefault(label, vector), vector):
                    raise BenchError(f"{location}: an earlier row gives {name} another vector.")
        if missing := [name for name in names if index.find_class(name) not in by_label]:
            raise BenchError(
                f"No row of {self.path} starts with: {format_items(missing)}. "
                "The names must be in the first column."
            )
        return np.stack([by_label[index.find_class(name)] for name in names])

    def _select_candidate(
        self, index: ClassIndex
    ) -> tuple[str, list[NumberedRow], Iterator[NumberedRow]]:
        """Select the separator or sheet whose first rows have the most class names and numbers.

        Return its name, its first `_PROBED_ROWS` rows, and an iterator over the remaining rows.
        """
        candidates, with_classes = [], []
        for name, lines in iter_table_candidates(self.path):
            head = list(islice(lines, _PROBED_ROWS))
            prefixes = [[str(c).removesuffix(".0") for c in row[:2]] for _, row in head if row[1:]]
            class_count = sum(
                any(index.find_class(cell) is not None for cell in prefix) for prefix in prefixes
            )
            number_count = sum(bool(_NUMBER.fullmatch(second)) for _, second in prefixes)
            candidates.append(((class_count, number_count, len(prefixes)), name, head, lines))
            with_classes += [name] * bool(class_count)
        if len(with_classes) > 1 and self.path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise BenchError(
                f"{self.path} has classes in {format_items(with_classes)}. Keep one sheet."
            )
        return max(candidates, key=lambda candidate: candidate[0])[1:]

    def _format_rows(self, lines: Iterator[NumberedRow]) -> TextRows:
        for number, cells in lines:
            location = f"{self.path}, row {number}"
            texts = [format_cell(cell, location) for cell in cells]
            while texts and not texts[-1]:
                texts.pop()
            if texts:
                yield number, texts


def _parse_vector(cells: list[str], separator: str, location: str) -> Vectors:
    if separator == "semicolon":  # Spreadsheets use it in locales with a decimal comma.
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, np.float64).astype(np.float32)
    except ValueError as error:
        raise BenchError(f"{location} must be a name and its numbers ({error}).") from None
    if not np.isfinite(vector).all():
        raise BenchError(f"{location} has NaN or infinity.")
    if len(vector) < 2:
        raise BenchError(
            f"{location} must have two or more numbers. "
            "A hierarchy of numbered nodes needs the header child, parent."
        )
    return vector
